//! The Hub client reads its settings from the environment, so each load runs in a child process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use burn::tensor::{DType, Device};
use burn_imgproc::Preprocess;
use burn_imgproc_models::Classifier;
use tempfile::TempDir;

use crate::mock_hub::{
    CONFIG_FILENAME, Fault, MockHub, PREPROCESSOR_FILENAME, WEIGHTS_FILENAME, format_commit_hash,
    format_etag,
};
use crate::support::{WEIGHTS, format_error_chain};

const MODEL_VARIABLE: &str = "IMGPROC_TEST_MODEL";
/// The child process loads only the preprocessing of this model.
const PROCESSOR_MODEL: &str = "owner/processor";
const REPOSITORY_DIRECTORY: &str = "models--owner--name";
const HTML_ERROR_PAGE: &str = "<html><body>Service Unavailable</body></html>";
const JSON_ERROR_PAGE: &str = r#"{"error": "Access denied"}"#;

/// The entry point of the child process. It reports on standard error.
#[test]
#[ignore = "the other tests run it in a child process"]
fn run_child_process() {
    let Ok(model) = std::env::var(MODEL_VARIABLE) else { return };
    eprintln!("started");
    if model == PROCESSOR_MODEL {
        return match Preprocess::from_pretrained(model) {
            Ok(preprocess) => eprintln!("loaded {:?}", preprocess.options.canvas),
            Err(error) => eprintln!("failed: {error}"),
        };
    }
    match Classifier::load(&model, DType::F32, &Device::flex()) {
        Ok(classifier) => eprintln!("loaded {}", classifier.labels[0]),
        Err(error) => eprintln!("failed: {}", format_error_chain(&error)),
    }
}

/// A mock Hub and an empty cache.
struct Fixture {
    hub: MockHub,
    home_directory: TempDir,
    offline_value: &'static str,
    model: &'static str,
}

/// A child process that has started to load the model.
struct PendingLoad {
    child: Child,
    stderr: BufReader<std::process::ChildStderr>,
}

impl PendingLoad {
    fn wait_for_report(mut self) -> String {
        let report = std::io::read_to_string(&mut self.stderr).unwrap();
        assert!(self.child.wait().unwrap().success(), "{report}");
        report.trim().into()
    }
}

impl Drop for PendingLoad {
    fn drop(&mut self) {
        // Both are no-ops if the child has already been waited for.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Fixture {
    fn new() -> Self {
        Self {
            hub: MockHub::start(),
            home_directory: TempDir::new().unwrap(),
            offline_value: "0",
            model: "owner/name",
        }
    }

    fn with_cached_model() -> Self {
        let fixture = Self::new();
        assert_eq!(fixture.load_model(), "loaded commit 0");
        fixture.hub.with_state(|state| state.requests.clear());
        fixture
    }

    fn start_load(&self) -> PendingLoad {
        // No token, proxy or cache directory of the user reaches the child.
        let inherited_variables = std::env::vars_os().filter(|(name, _)| {
            let name = name.to_string_lossy().to_uppercase();
            !["HF_", "HUGGINGFACE_", "_PROXY"].iter().any(|part| name.contains(part))
        });
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["hub::run_child_process", "--exact", "--ignored", "--no-capture"])
            .env_clear()
            .envs(inherited_variables)
            .env(MODEL_VARIABLE, self.model)
            .env("HF_ENDPOINT", format!("http://{}", self.hub.address))
            .env("HF_HOME", self.home_directory.path())
            .env("HF_HUB_OFFLINE", self.offline_value)
            .env("NO_PROXY", "127.0.0.1")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (mut load, mut line) = (PendingLoad { child, stderr }, String::new());
        load.stderr.read_line(&mut line).unwrap();
        assert_eq!(line.trim(), "started");
        load
    }

    fn load_model(&self) -> String {
        self.start_load().wait_for_report()
    }

    #[track_caller]
    fn assert_load_fails(&self, expected: &str) {
        let report = self.load_model();
        assert!(report.starts_with("failed") && report.contains(expected), "{report}");
    }

    fn set_fault(&self, fault: Option<(&'static str, Fault)>) {
        self.hub.with_state(|state| state.fault = fault);
    }

    fn get_cache_path(&self, relative_path: &str) -> PathBuf {
        self.home_directory.path().join("hub").join(relative_path)
    }

    fn get_blob_path(&self, filename: &str) -> PathBuf {
        self.get_cache_path(&format!("{REPOSITORY_DIRECTORY}/blobs/{}", format_etag(filename, 0)))
    }

    fn get_snapshot_path(&self, filename: &str) -> PathBuf {
        let commit = format_commit_hash(0);
        self.get_cache_path(&format!("{REPOSITORY_DIRECTORY}/snapshots/{commit}/{filename}"))
    }
}

#[test]
fn load_succeeds_after_a_failed_download() {
    for (filename, fault) in [
        (WEIGHTS_FILENAME, Fault::ErrorPage(503, HTML_ERROR_PAGE)),
        (WEIGHTS_FILENAME, Fault::Truncation),
        (CONFIG_FILENAME, Fault::ErrorPage(403, HTML_ERROR_PAGE)),
        (CONFIG_FILENAME, Fault::ErrorPage(403, JSON_ERROR_PAGE)),
        (CONFIG_FILENAME, Fault::Truncation),
    ] {
        let fixture = Fixture::new();
        fixture.set_fault(Some((filename, fault)));
        fixture.assert_load_fails(&format!("downloading its {filename}"));
        // Other programs share the cache, so no error page may remain in it.
        assert!(!fixture.get_blob_path(filename).exists(), "{filename}");
        assert!(!fixture.get_snapshot_path(filename).is_symlink(), "{filename}");

        fixture.set_fault(None);
        assert_eq!(fixture.load_model(), "loaded commit 0", "{filename}");
    }
}

#[test]
fn load_replaces_a_corrupt_cached_file() {
    let fixture = Fixture::with_cached_model();
    for (filename, content) in [
        (WEIGHTS_FILENAME, HTML_ERROR_PAGE.as_bytes()),
        (WEIGHTS_FILENAME, &WEIGHTS[..WEIGHTS.len() / 2]),
        (WEIGHTS_FILENAME, b""),
        (CONFIG_FILENAME, HTML_ERROR_PAGE.as_bytes()),
        (CONFIG_FILENAME, br#"{"message": "Too many requests"}"#),
    ] {
        fs::write(fixture.get_snapshot_path(filename), content).unwrap();
        assert_eq!(fixture.load_model(), "loaded commit 0", "{filename}");
    }
    // The intact weights were not downloaded again when the config was replaced.
    assert_eq!(fixture.hub.with_state(|state| state.count_requests("GET", WEIGHTS_FILENAME)), 3);
}

/// Without a request, the Hub's answer cannot matter: an error status, or none at all.
#[test]
fn load_of_cached_model_sends_no_request() {
    let mut fixture = Fixture::with_cached_model();
    for offline_value in ["0", "1"] {
        fixture.offline_value = offline_value;
        assert_eq!(fixture.load_model(), "loaded commit 0");
    }
    assert_eq!(fixture.hub.with_state(|state| state.requests.clone()), []);
}

#[test]
fn load_offline_of_incomplete_model_fails_without_a_request() {
    let mut fixture = Fixture::with_cached_model();
    for (offline_value, filename) in [("1", WEIGHTS_FILENAME), ("True", CONFIG_FILENAME)] {
        fixture.offline_value = offline_value;
        fs::remove_file(fixture.get_snapshot_path(filename)).unwrap();
        fixture.assert_load_fails(&format!("{filename} from the Hub failed: `HF_HUB_OFFLINE`"));
    }
    assert_eq!(fixture.hub.with_state(|state| state.requests.clone()), []);
}

#[test]
fn load_takes_both_files_from_one_commit_when_main_moves() {
    let fixture = Fixture::new();
    fixture.set_fault(Some((CONFIG_FILENAME, Fault::Stall)));
    let load = fixture.start_load();
    fixture.hub.wait_until(|state| state.count_requests("GET", CONFIG_FILENAME) == 1);
    fixture.hub.with_state(|state| (state.commit_number, state.fault) = (1, None));
    assert_eq!(load.wait_for_report(), "loaded commit 0");
    assert!(fixture.get_blob_path(WEIGHTS_FILENAME).exists());

    // An incomplete snapshot is replaced with the latest commit.
    fs::remove_file(fixture.get_snapshot_path(WEIGHTS_FILENAME)).unwrap();
    assert_eq!(fixture.load_model(), "loaded commit 1");
}

#[test]
fn load_of_unsupported_model_does_not_download_weights() {
    let fixture = Fixture::new();
    let config = r#"{"architecture": "vit_base_patch16_224"}"#;
    fixture.set_fault(Some((CONFIG_FILENAME, Fault::ErrorPage(200, config))));
    fixture.assert_load_fails("`architecture` is \"vit_base_patch16_224\"");
    assert_eq!(fixture.hub.with_state(|state| state.count_requests("HEAD", WEIGHTS_FILENAME)), 0);
}

#[test]
fn concurrent_first_loads_share_one_download() {
    let fixture = Fixture::new();
    fixture.set_fault(Some((WEIGHTS_FILENAME, Fault::Stall)));
    let first_load = fixture.start_load();
    fixture.hub.wait_until(|state| state.count_requests("GET", WEIGHTS_FILENAME) == 1);
    let second_load = fixture.start_load();
    fixture.set_fault(None);
    for load in [first_load, second_load] {
        assert_eq!(load.wait_for_report(), "loaded commit 0");
    }
    assert_eq!(fixture.hub.with_state(|state| state.count_requests("GET", WEIGHTS_FILENAME)), 1);
}

/// Takes 10 s, which is hf-hub's fixed lock timeout.
#[test]
fn load_waits_beyond_the_lock_timeout_for_another_program() {
    let fixture = Fixture::new();
    let lock_directory = fixture.get_cache_path(&format!(".locks/{REPOSITORY_DIRECTORY}"));
    fs::create_dir_all(&lock_directory).unwrap();
    let lock_path = lock_directory.join(format!("{}.lock", format_etag(WEIGHTS_FILENAME, 0)));
    let lock = File::create(lock_path).unwrap();
    lock.lock().unwrap();

    let load = fixture.start_load();
    // The second HEAD request follows the timeout of the first attempt.
    fixture.hub.wait_until(|state| state.count_requests("HEAD", WEIGHTS_FILENAME) >= 2);
    lock.unlock().unwrap();
    assert_eq!(load.wait_for_report(), "loaded commit 0");
}

#[test]
fn from_pretrained_downloads_only_configs_and_then_uses_cache() {
    let mut fixture = Fixture { model: PROCESSOR_MODEL, offline_value: "1", ..Fixture::new() };
    fixture.assert_load_fails("HF_HUB_OFFLINE");
    fixture.offline_value = "0";
    let fault = (PREPROCESSOR_FILENAME, Fault::ErrorPage(200, HTML_ERROR_PAGE));
    fixture.hub.with_state(|state| state.fault = Some(fault));
    fixture.assert_load_fails("error page");

    fixture.hub.with_state(|state| state.fault = None);
    assert_eq!(fixture.load_model(), "loaded Crop([32, 32])");
    let requests = fixture.hub.with_state(|state| std::mem::take(&mut state.requests));
    assert!(requests.iter().all(|request| request.filename != WEIGHTS_FILENAME));
    assert_eq!(fixture.load_model(), "loaded Crop([32, 32])");
    assert_eq!(fixture.hub.with_state(|state| state.requests.clone()), []);
}
