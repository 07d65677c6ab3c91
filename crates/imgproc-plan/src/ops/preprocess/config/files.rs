//! Selects the preprocessing config among the files of a model, as `AutoImageProcessor` does.

use super::classes::{find_processor_type, get_processor_type};
use super::settings::Settings;
use crate::{Error, Result};

/// The text of a model's preprocessing config, or `None` if the model has none.
///
/// `read_file` returns the text of a file of the model, or `None` if it does not exist. If the config
/// does not name its processor, the result names the one that the model's `config.json` implies.
///
/// # Errors
///
/// `read_file` fails, a file is not a JSON object, or the model type has no supported processor.
pub fn resolve_config(
    mut read_file: impl FnMut(&'static str) -> Result<Option<String>>,
) -> Result<Option<String>> {
    let model_json = read_file("config.json")?;
    // Python writes `NaN` and `Infinity` into some, so an error matters only if the file is needed.
    let model_config = model_json.as_deref().map(Settings::parse);
    let has_key = |key| matches!(&model_config, Some(Ok(config)) if config.contains_key(key));
    if has_key("pretrained_cfg") {
        return Ok(model_json);
    }
    let mut read_settings =
        |filename| read_file(filename)?.as_deref().map(Settings::parse).transpose();
    let mut config = match read_settings("processor_config.json")? {
        Some(processor) => processor.get::<Settings>("image_processor")?,
        None => None,
    };
    if config.is_none() {
        config = read_settings("preprocessor_config.json")?;
    }
    // Older versions of timm wrote `architecture` and no `pretrained_cfg`.
    let Some(mut config) = config else {
        return Ok(model_json.filter(|_| has_key("architecture")));
    };
    if get_processor_type(&config)?.is_none()
        && let Some(model_config) = model_config
        && let Some(processor_type) = infer_processor_type(&model_config?)?
    {
        config.insert("image_processor_type", processor_type.into());
    }
    Ok(Some(serde_json::to_string(&config).expect("a JSON object serializes")))
}

fn infer_processor_type(model_config: &Settings) -> Result<Option<String>> {
    if let Some(processor_type) = model_config.get("image_processor_type")? {
        return Ok(Some(processor_type));
    }
    let Some(model_type) = model_config.get::<String>("model_type")? else { return Ok(None) };
    let allowed = "one with a supported processor, which docs/processors.md lists";
    let processor_type = find_processor_type(&model_type);
    processor_type.map(Some).ok_or_else(|| Error::new("`model_type`", model_type, allowed))
}
