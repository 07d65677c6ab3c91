//! Finds the preprocessing config of a pretrained model.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use imgproc_plan::ops::preprocess::resolve_config;
use imgproc_plan::{Error, Result};

use crate::extension::read_text;

/// Returns the text of the preprocessing config of `model`, for
/// [`Preprocess::from_config`](crate::Preprocess::from_config) or
/// [`ProcessorConfig::parse`](crate::ProcessorConfig::parse).
///
/// `model` is a config file, a directory, or with the Cargo feature `hub` a name on the Hugging Face
/// Hub. As in `transformers`, the config is the first of these:
///
/// 1. `config.json`, if it is timm's.
/// 2. The `image_processor` object of `processor_config.json`.
/// 3. `preprocessor_config.json`.
///
/// If it does not name its processor, the `model_type` of `config.json` selects one.
///
/// # Errors
///
/// - `model` has none of these files, or one cannot be read or downloaded, or is not a JSON object.
/// - `model_type` is needed and has no supported processor.
pub fn read_pretrained_config(model: impl AsRef<Path>) -> Result<String> {
    let model = model.as_ref();
    let config = if model.is_dir() {
        resolve_config(|filename| match read_text(&model.join(filename)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.map(Some).map_err(|error| create_file_error(model, filename, error)),
        })?
    } else if model.exists() || model.extension().is_some_and(|extension| extension == "json") {
        let create_read_error = |error| create_error(model, format!("a readable file: {error}"));
        Some(read_text(model).map_err(create_read_error)?)
    } else {
        fetch_hub_config(model)?
    };
    let allowed =
        "a model with preprocessor_config.json, processor_config.json or timm's config.json";
    config.ok_or_else(|| create_error(model, allowed))
}

fn create_error(model: &Path, allowed: impl Display) -> Error {
    Error::new("`model`", model.display(), allowed)
}

fn create_file_error(model: &Path, filename: &str, cause: impl Display) -> Error {
    create_error(model, format_args!("a model whose {filename} can be read: {cause}"))
}

#[cfg(not(feature = "hub"))]
fn fetch_hub_config(model: &Path) -> Result<Option<String>> {
    Err(create_error(model, "a file or a directory; a Hub name needs the Cargo feature `hub`"))
}

/// Reads all files from the commit of the first one that exists.
#[cfg(feature = "hub")]
fn fetch_hub_config(model: &Path) -> Result<Option<String>> {
    use crate::extension::hub::{
        BoxedError, Repository, get_snapshot_directory, is_offline, parse_model_name,
    };

    let Some((owner, name)) = model.to_str().and_then(parse_model_name) else {
        return Err(create_error(model, "a file, a directory, or a Hub name such as owner/name"));
    };
    let repository = Repository::new(owner, name)
        .map_err(|error| create_error(model, format_args!("available on the Hub: {error}")))?;
    let mut revision = String::from("main");
    let mut fetch_file = |filename| -> std::result::Result<_, BoxedError> {
        let Some(path) = repository.fetch_optional_config(filename, &revision)? else {
            return Ok(None);
        };
        let directory = get_snapshot_directory(&path);
        revision = directory.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Some(read_text(&path)?))
    };
    let config = resolve_config(|filename| {
        fetch_file(filename).map_err(|error| create_file_error(model, filename, error))
    })?;
    if config.is_none() && is_offline() {
        return Err(create_error(model, "in the Hub cache, because `HF_HUB_OFFLINE` is set"));
    }
    Ok(config)
}
