//! An HTTP server on loopback that serves models as the Hugging Face Hub does.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::support::{WEIGHTS, create_config};

pub const CONFIG_FILENAME: &str = "config.json";
pub const WEIGHTS_FILENAME: &str = "model.safetensors";
pub const PREPROCESSOR_FILENAME: &str = "preprocessor_config.json";

/// `owner/name` is a timm model. Any other name is a model of `transformers` with these configs.
const MODEL_CONFIG: &str = r#"{"model_type": "resnet"}"#;
const PREPROCESSOR_CONFIG: &str = r#"{"size": 32}"#;

/// Only ends a test that would otherwise hang.
const WAIT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: String,
    pub revision: String,
    pub filename: String,
}

/// How the server answers the GET requests for one file.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Sends this status and body.
    ErrorPage(u16, &'static str),
    /// Closes the connection after half of the body.
    Truncation,
    /// Sends nothing until the fault is cleared.
    Stall,
}

#[derive(Default)]
pub struct State {
    pub requests: Vec<Request>,
    /// A file name and its fault.
    pub fault: Option<(&'static str, Fault)>,
    /// The number of the commit that `main` refers to. It is also the config's first label.
    pub commit_number: usize,
}

impl State {
    pub fn count_requests(&self, method: &str, filename: &str) -> usize {
        let is_match =
            |request: &&Request| request.method == method && request.filename == filename;
        self.requests.iter().filter(is_match).count()
    }
}

#[derive(Clone)]
pub struct MockHub {
    pub address: SocketAddr,
    state: Arc<(Mutex<State>, Condvar)>,
}

pub fn format_commit_hash(commit_number: usize) -> String {
    format!("{commit_number:040}")
}

pub fn format_etag(filename: &str, commit_number: usize) -> String {
    format!("etag-{filename}-{commit_number}")
}

impl MockHub {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let server = hub.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                // An I/O error means that the client disconnected, which its test then reports.
                thread::spawn(move || server.handle_connection(stream));
            }
        });
        hub
    }

    pub fn with_state<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let result = action(&mut self.state.0.lock().unwrap());
        self.state.1.notify_all();
        result
    }

    pub fn wait_until(&self, condition: impl Fn(&State) -> bool) {
        let (state, changed) = &*self.state;
        let is_pending = |state: &mut State| !condition(state);
        let result = changed.wait_timeout_while(state.lock().unwrap(), WAIT_TIMEOUT, is_pending);
        let timed_out = result.unwrap().1.timed_out();
        assert!(!timed_out, "the expected request did not arrive");
    }

    fn handle_connection(&self, mut stream: TcpStream) -> io::Result<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        // For example, `GET /owner/name/resolve/main/config.json HTTP/1.1`.
        let parts: Vec<_> = head.iter().take(1).flat_map(|line| line.split([' ', '/'])).collect();
        let [method, "", _, name, "resolve", revision, filename, ..] = parts[..] else {
            return Ok(());
        };

        let (fault, commit_number) = self.with_state(|state| {
            let [method, revision, filename] = [method, revision, filename].map(String::from);
            let fault = state.fault.filter(|(name, _)| method == "GET" && *name == filename);
            let commit_number = revision.parse().unwrap_or(state.commit_number);
            state.requests.push(Request { method, revision, filename });
            (fault.map(|(_, fault)| fault), commit_number)
        });
        if fault == Some(Fault::Stall) {
            self.wait_until(|state| state.fault.is_none());
        }

        let config = create_config(json!({"label_names": [format!("commit {commit_number}")]}));
        let (status, body) = match fault {
            Some(Fault::ErrorPage(status, body)) => (status, body.as_bytes()),
            _ if filename == CONFIG_FILENAME && name != "name" => (200, MODEL_CONFIG.as_bytes()),
            _ if filename == CONFIG_FILENAME => (200, config.as_bytes()),
            _ if filename == WEIGHTS_FILENAME => (200, &WEIGHTS[..]),
            _ if filename == PREPROCESSOR_FILENAME => (200, PREPROCESSOR_CONFIG.as_bytes()),
            _ => (404, &b""[..]),
        };
        write!(
            stream,
            "HTTP/1.1 {status} Mock\r\nConnection: close\r\nContent-Length: {}\r\n\
             ETag: \"{}\"\r\nX-Repo-Commit: {}\r\n\r\n",
            body.len(),
            format_etag(filename, commit_number),
            format_commit_hash(commit_number),
        )?;
        match (method, fault) {
            ("HEAD", _) => Ok(()),
            (_, Some(Fault::Truncation)) => stream.write_all(&body[..body.len() / 2]),
            _ => stream.write_all(body),
        }
    }
}
