//! Parses the preprocessing configs of timm and of Hugging Face's `transformers`.

mod classes;
mod files;
mod outputs;
mod recipes;
mod settings;
mod sizes;
mod steps;
mod timm;

pub use files::resolve_config;
pub use outputs::{MetadataTensor, ProcessorConfig};
pub use timm::TimmInputSize;

use super::options::PreprocessOptions;
use crate::{Error, Result};
use settings::Settings;

impl ProcessorConfig {
    /// Parses the text of timm's `config.json`, or of Hugging Face's `preprocessor_config.json` or
    /// `processor_config.json`. `input_size` applies only to timm.
    ///
    /// # Errors
    ///
    /// `json` is none of these, or it has an invalid value, an unsupported processor or an
    /// unsupported setting. The error names the key.
    pub fn parse(json: &str, input_size: TimmInputSize) -> Result<Self> {
        let config = Settings::parse(json)?;
        let parse_timm = |pretrained_cfg: &Settings| {
            timm::parse_options(pretrained_cfg, &config, input_size).map(|o| Self::new(o, &[]))
        };
        if let Some(image_processor) = config.get("image_processor")? {
            steps::parse_processor(&image_processor)
        } else if let Some(pretrained_cfg) = config.get("pretrained_cfg")? {
            parse_timm(&pretrained_cfg)
        } else if classes::get_processor_type(&config)?.is_some() {
            steps::parse_processor(&config)
        } else if config.contains_key("input_size") || config.contains_key("architecture") {
            // Older versions of timm wrote the keys of `pretrained_cfg` at the top level.
            parse_timm(&config)
        } else if config.contains_key("model_type") {
            Err(Error::new("`json`", "a model's config.json", "its preprocessor_config.json"))
        } else {
            steps::parse_processor(&config)
        }
    }
}

impl PreprocessOptions {
    /// The options of [`ProcessorConfig::parse`], with the training size of a timm model.
    ///
    /// # Errors
    ///
    /// As for that function.
    pub fn from_config(json: &str) -> Result<Self> {
        ProcessorConfig::parse(json, TimmInputSize::Train).map(|config| config.options)
    }
}
