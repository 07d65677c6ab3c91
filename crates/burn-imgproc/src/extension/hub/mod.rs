//! Finds the files of a model in the Hugging Face Hub cache, or downloads them.
//!
//! hf-hub 1.0 does the transfers and maintains the cache layout. This module adds what it lacks:
//!
//! - It sends a request even for a cached file, and ignores `HF_HUB_OFFLINE`.
//! - It does not check the status of the GET response, so it caches error pages as files.
//! - It waits at most 10 s for a concurrent download of the same file, and then repeats it.

mod progress;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use hf_hub::{HFClientSync, HFError, HFRepositorySync, HFResult, RepoTypeModel};
use serde_json::{Map, Value};

use super::text::read_text;
use progress::DownloadProgressBar;

/// Any error of a download.
pub type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Rejects a file that is an error page or is corrupt.
pub type FormatCheck = fn(&Path) -> Result<(), BoxedError>;

/// Splits `owner/name`.
pub fn parse_model_name(model: &str) -> Option<(&str, &str)> {
    let is_valid = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    model.split_once('/').filter(|(owner, name)| is_valid(owner) && is_valid(name))
}

/// Accepts the same values of `HF_HUB_OFFLINE` as the Python client.
pub fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| matches!(value.to_lowercase().as_str(), "1" | "on" | "true" | "yes"))
}

/// Returns the `snapshots/<commit>` directory of a cached file.
pub fn get_snapshot_directory(path: &Path) -> PathBuf {
    path.parent().expect("a cached file is in a snapshot directory").into()
}

/// A model repository and its local cache.
pub struct Repository {
    client: HFRepositorySync<RepoTypeModel>,
    cache_directory: PathBuf,
}

impl Repository {
    /// Reads the location of the Hub and of the cache from the environment. It sends no request.
    pub fn new(owner: &str, name: &str) -> Result<Self, BoxedError> {
        let client = hf_hub::HFClient::new()?;
        let cache_directory = client.cache_dir().into();
        Ok(Self { client: HFClientSync::from_inner(client)?.model(owner, name), cache_directory })
    }

    /// Returns the path of a file of `revision` in the cache, without network access.
    pub fn find_cached_file(&self, filename: &str, revision: &str) -> Result<PathBuf, BoxedError> {
        let request = self.client.download_file().filename(filename).revision(revision);
        Ok(request.local_files_only(true).send()?)
    }

    /// Returns a JSON file of `revision` from the cache, or downloads it. The result is `None` if the
    /// repository has no such file, or if it is not cached and `HF_HUB_OFFLINE` is set.
    pub fn fetch_optional_config(
        &self,
        filename: &'static str,
        revision: &str,
    ) -> Result<Option<PathBuf>, BoxedError> {
        let is_absent = |error: &BoxedError| {
            matches!(error.downcast_ref(), Some(HFError::EntryNotFound { .. }))
        };
        match self.find_cached_file(filename, revision) {
            Ok(path) if check_config_format(&path).is_ok() => Ok(Some(path)),
            Err(error) if is_absent(&error) => Ok(None),
            _ if is_offline() => Ok(None),
            _ => match self.download_checked_file(filename, revision, check_config_format) {
                Err(error) if is_absent(&error) => Ok(None),
                result => result.map(Some),
            },
        }
    }

    /// Blocks until no other thread or process uses this library to download the model. The lock is
    /// released when the file is dropped or the process exits.
    pub fn lock(&self) -> io::Result<File> {
        let repository_directory =
            format!("models--{}--{}", self.client.owner(), self.client.name());
        let directory = self.cache_directory.join(".locks").join(repository_directory);
        fs::create_dir_all(&directory)?;
        let file = File::create(directory.join("burn-imgproc.lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// Downloads a JSON file of `main`, even if it is cached: for an unchanged config, hf-hub would
    /// keep the cached commit, whose weights may no longer exist.
    pub fn download_config(&self, filename: &'static str) -> Result<PathBuf, BoxedError> {
        let path = self.download_file(filename, "main", true)?;
        self.evict_if_invalid(path, check_config_format)
    }

    /// Downloads a file of `commit`, unless the cache has a valid blob for it.
    pub fn download_checked_file(
        &self,
        filename: &'static str,
        commit: &str,
        check_format: FormatCheck,
    ) -> Result<PathBuf, BoxedError> {
        let path = self.download_file(filename, commit, false)?;
        self.evict_if_invalid(path, check_format).or_else(|_| {
            // The first call may have returned an error page that an earlier run cached.
            let path = self.download_file(filename, commit, true)?;
            self.evict_if_invalid(path, check_format)
        })
    }

    fn download_file(
        &self,
        filename: &'static str,
        revision: &str,
        force_download: bool,
    ) -> HFResult<PathBuf> {
        loop {
            let request = self.client.download_file().filename(filename).revision(revision);
            let request = request.force_download(force_download);
            match request.progress(DownloadProgressBar::new(filename)).send() {
                // Another program, such as the Python client, is still downloading the file.
                Err(HFError::CacheLockTimeout { .. }) => {}
                result => return result,
            }
        }
    }

    /// Deletes the snapshot entry `path` and its blob if `check_format` fails, so that no other
    /// user of the cache reads them.
    fn evict_if_invalid(
        &self,
        path: PathBuf,
        check_format: FormatCheck,
    ) -> Result<PathBuf, BoxedError> {
        let Err(error) = check_format(&path) else { return Ok(path) };
        let blob_path = path.canonicalize()?;
        fs::remove_file(&path)?;
        // On Windows the entry is a copy. A link that the user created may lead out of the cache.
        if blob_path.exists() && blob_path.starts_with(self.cache_directory.canonicalize()?) {
            fs::remove_file(blob_path)?;
        }
        Err(format!("the response is an error page or a corrupt file: {error}").into())
    }
}

/// Checks that the file is a JSON object other than the Hub's `{"error": ..}` response.
pub fn check_config_format(path: &Path) -> Result<(), BoxedError> {
    match serde_json::from_str::<Map<String, Value>>(&read_text(path)?)?.get("error") {
        Some(message) => Err(message.to_string().into()),
        None => Ok(()),
    }
}
