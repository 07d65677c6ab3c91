//! The files in a model's directory.

use std::path::Path;

use crate::error::Error;

pub(crate) const CONFIG_FILENAME: &str = "config.json";
pub(crate) const PREPROCESSOR_FILENAME: &str = "preprocessor_config.json";
pub(crate) const WEIGHTS_FILENAME: &str = "model.safetensors";

/// Reads a config file as UTF-8, or in the encoding that its byte order mark specifies.
///
/// # Errors
///
/// The file cannot be read or is larger than 64 MiB.
pub fn read_text(path: &Path) -> Result<String, Error> {
    burn_imgproc::extension::read_text(path).map_err(|error| Error::file(path, error))
}
