//! A client's connection to a WebSocket server, which reports a lost server.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use burn::backend::StreamId;
use burn::remote::RemoteHost;
use burn::tensor::{DType, Device, Tensor, TensorData};

use super::error::ServerError;
use crate::extension::{ImageKind, validate_dtype};

/// The time between probes of a server, while a call waits for it.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);

/// A server that does not respond to a probe within this time is lost. Other threads than those of its
/// sessions respond, so a long op does not delay the response.
const PROBE_TIMEOUT: Duration = Duration::from_secs(15);

/// The first device of a WebSocket server.
///
/// Burn waits without limit for a server that is suspended or disconnected, and its errors do not name the
/// server. [`read`](Self::read) and [`run`](Self::run) return an error that does.
#[derive(Clone, Debug)]
pub struct Connection {
    endpoint: Endpoint,
    device: Device,
}

#[derive(Clone, Debug)]
struct Endpoint {
    url: String,
    address: SocketAddr,
}

impl Connection {
    /// Connects to `url`, which is `ws://HOST:PORT`.
    ///
    /// Burn keeps one session for each URL and token. After that session has ended, this process
    /// cannot open it again.
    ///
    /// # Errors
    ///
    /// - The server is unreachable, or rejects `token`.
    /// - It does not serve the ops of this version of the crate.
    pub fn open(url: &str, token: Option<&str>) -> Result<Self, ServerError> {
        let endpoint = Endpoint::find(url)?;
        let host = RemoteHost::websocket(&format!("ws://{}", endpoint.address));
        let host = token.into_iter().fold(host, RemoteHost::with_credential);
        let device = spawn_work(move || Device::remote_options(&host).init())
            .recv_timeout(PROBE_TIMEOUT)
            .map_err(|_| endpoint.create_error("it did not open a session in time"))?
            .unwrap_or_else(|payload| resume_unwind(payload))
            .map_err(|cause| endpoint.create_error(cause))?;
        let connection = Self { endpoint, device: device.clone() };
        let result = connection.run(move || validate_dtype(&device, DType::F32))?;
        result.map_err(|cause| connection.endpoint.create_error(cause))?;
        Ok(connection)
    }

    /// The remote device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Downloads `tensor`.
    ///
    /// # Errors
    ///
    /// If the server is lost, or if an op that computes `tensor` has failed.
    pub fn read<const D: usize, K: ImageKind + Send + 'static>(
        &self,
        tensor: Tensor<D, K>,
    ) -> Result<TensorData, ServerError> {
        self.run(move || tensor.try_into_data())?.or_else(|cause| {
            self.check()?;
            Err(self.endpoint.create_error(cause.reason()))
        })
    }

    /// Runs `work` on another thread, and waits for it while the server responds. If the server is
    /// suspended or disconnected, that thread stays blocked.
    ///
    /// # Errors
    ///
    /// If the server stops responding, or if `work` panics after the session has ended.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ServerError> {
        self.wait_for(work)?.or_else(|payload| {
            self.check()?;
            resume_unwind(payload)
        })
    }

    /// Waits for the queued ops, and checks that the session is still open.
    ///
    /// # Errors
    ///
    /// If the server is lost or has closed the session, or if its device has failed.
    pub fn check(&self) -> Result<(), ServerError> {
        let device = self.device.clone();
        let cause = match self.wait_for(move || device.sync())? {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(cause)) => cause.reason().to_owned(),
            Err(_) => "Burn's client has panicked".into(),
        };
        self.endpoint.probe_or_fail()?;
        Err(self.endpoint.create_error(format_args!("the session failed ({cause}); see its log")))
    }

    fn wait_for<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<std::thread::Result<T>, ServerError> {
        let results = spawn_work(work);
        loop {
            match results.recv_timeout(PROBE_INTERVAL) {
                Ok(result) => return Ok(result),
                Err(_) => self.endpoint.probe_or_fail()?,
            }
        }
    }
}

/// Runs `work` on a new thread, but on the caller's stream, which keeps the order of their ops.
fn spawn_work<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Receiver<std::thread::Result<T>> {
    let (stream, (sender, receiver)) = (StreamId::current(), channel());
    std::thread::spawn(move || {
        sender.send(catch_unwind(AssertUnwindSafe(|| stream.executes(work)))).is_ok()
    });
    receiver
}

impl Endpoint {
    /// The first address of `url` at which a server responds.
    fn find(url: &str) -> Result<Self, ServerError> {
        let authority = url.strip_prefix("ws://").map(|rest| rest.trim_end_matches('/'));
        let authority =
            authority.ok_or_else(|| ServerError::new(url, "expected ws://HOST:PORT"))?;
        let create_error =
            |cause| ServerError::new(url, format_args!("it is unreachable ({cause})"));
        let mut last_error = io::Error::from(ErrorKind::NotFound);
        for address in authority.to_socket_addrs().map_err(create_error)? {
            match probe_address(address) {
                Ok(()) => return Ok(Self { url: url.into(), address }),
                Err(cause) => last_error = cause,
            }
        }
        Err(create_error(last_error))
    }

    fn probe_or_fail(&self) -> Result<(), ServerError> {
        probe_address(self.address)
            .map_err(|cause| self.create_error(format_args!("it is lost ({cause})")))
    }

    fn create_error(&self, reason: impl std::fmt::Display) -> ServerError {
        ServerError::new(&self.url, reason)
    }
}

/// Waits for any response to an HTTP request. A connection alone proves nothing, because the system
/// accepts it for a suspended process too.
fn probe_address(address: SocketAddr) -> io::Result<()> {
    let mut stream = TcpStream::connect_timeout(&address, PROBE_TIMEOUT)?;
    stream.set_read_timeout(Some(PROBE_TIMEOUT))?;
    stream.write_all(b"HEAD / HTTP/1.0\r\n\r\n")?;
    stream.read_exact(&mut [0]).map_err(|cause| match cause.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            io::Error::other(format!("no response within {} s", PROBE_TIMEOUT.as_secs()))
        }
        _ => cause,
    })
}
