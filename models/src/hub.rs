//! Finds a model in the Hugging Face Hub cache, or downloads it.

use std::path::{Path, PathBuf};

use burn::store::{ModuleStore, SafetensorsStore, SafetensorsStoreError};
use burn_imgproc::extension::hub::{
    FormatCheck, Repository, check_config_format, get_snapshot_directory, is_offline,
    parse_model_name,
};

use crate::error::{BoxedError, Error};
use crate::files::{CONFIG_FILENAME, WEIGHTS_FILENAME};

/// Returns a cache directory with the config, the weights and the JSON files `extra_filenames` of
/// `model`, all from one commit.
///
/// A complete snapshot in the cache is used without network access. Otherwise the config is
/// downloaded first, and the weights only if `validate_config` accepts the config's path.
pub(crate) fn fetch_snapshot(
    model: &str,
    extra_filenames: &[&'static str],
    validate_config: impl Fn(&Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let (owner, name) = parse_model_name(model).ok_or_else(|| Error::Name(model.into()))?;
    let create_error = |file, source| Error::Hub { model: model.into(), file, source };
    let repository =
        Repository::new(owner, name).map_err(|error| create_error(CONFIG_FILENAME, error))?;

    let missing_filename =
        match find_cached_snapshot(&repository, extra_filenames, &validate_config) {
            Ok(directory) => return Ok(directory),
            Err(filename) => filename,
        };
    if is_offline() {
        if let Ok(config_path) = repository.find_cached_file(CONFIG_FILENAME, "main") {
            validate_config(&config_path)?;
        }
        let reason = "`HF_HUB_OFFLINE` is set, and the cache has no usable copy of the file";
        return Err(create_error(missing_filename, reason.into()));
    }
    let _lock = repository.lock().map_err(|error| create_error(missing_filename, error.into()))?;
    // The previous holder of the lock may have downloaded the model.
    if let Ok(directory) = find_cached_snapshot(&repository, extra_filenames, &validate_config) {
        return Ok(directory);
    }

    let config_path = repository
        .download_config(CONFIG_FILENAME)
        .map_err(|error| create_error(CONFIG_FILENAME, error))?;
    validate_config(&config_path)?;
    let directory = get_snapshot_directory(&config_path);
    let commit = directory.file_name().unwrap_or_default().to_string_lossy();
    for (filename, check_format) in list_files(extra_filenames) {
        let result = repository.download_checked_file(filename, &commit, check_format);
        result.map_err(|error| create_error(filename, error))?;
    }
    Ok(directory)
}

/// Returns the cached snapshot of `main`, or the name of its first missing or invalid file.
fn find_cached_snapshot(
    repository: &Repository,
    extra_filenames: &[&'static str],
    validate_config: impl Fn(&Path) -> Result<(), Error>,
) -> Result<PathBuf, &'static str> {
    let config_path =
        repository.find_cached_file(CONFIG_FILENAME, "main").map_err(|_| CONFIG_FILENAME)?;
    validate_config(&config_path).map_err(|_| CONFIG_FILENAME)?;
    let directory = get_snapshot_directory(&config_path);
    for (filename, check_format) in list_files(extra_filenames) {
        check_format(&directory.join(filename)).map_err(|_| filename)?;
    }
    Ok(directory)
}

/// The files of a snapshot other than its config, with the weights last.
fn list_files(
    extra_filenames: &[&'static str],
) -> impl Iterator<Item = (&'static str, FormatCheck)> {
    let json_files = extra_filenames.iter().map(|&name| (name, check_config_format as FormatCheck));
    json_files.chain([(WEIGHTS_FILENAME, check_weights_format as FormatCheck)])
}

/// Checks that the file has a safetensors header that matches its length. It reads no tensor data.
fn check_weights_format(path: &Path) -> Result<(), BoxedError> {
    match SafetensorsStore::from_file(path).keys() {
        // `Other` reports a dtype that Burn lacks. The file is intact, so it stays in the cache.
        Ok(_) | Err(SafetensorsStoreError::Other(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
