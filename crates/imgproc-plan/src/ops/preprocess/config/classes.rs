//! Finds the class of a config, and the settings that an instance of that class has.
//!
//! Each Python class reads a fixed set of keys and ignores all others. So the keys of other classes
//! are removed here, and the parser can then read every key for every class.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::recipes::{RECIPES, Recipe};
use super::settings::Settings;
use crate::{Error, Result};

/// The keys of the base class, and metadata. A config without a processor type may have no others,
/// because they may change the pixels in the class that the config was written for.
const COMMON_KEYS: &[&str] = &[
    "_processor_class",
    "_valid_processor_keys",
    "crop_size",
    "data_format",
    "default_to_square",
    "device",
    "disable_grouping",
    "do_center_crop",
    "do_convert_annotations",
    "do_convert_rgb",
    "do_normalize",
    "do_pad",
    "do_rescale",
    "do_resize",
    "format",
    "image_mean",
    "image_seq_length",
    "image_std",
    "input_data_format",
    "pad_size",
    "processor_class",
    "resample",
    "rescale_factor",
    "return_segmentation_masks",
    "return_tensors",
    "size",
    "transformers_version",
];

/// Keys whose default also applies to a `null`.
const NON_NULL_KEYS: &[&str] =
    &["crop_size", "image_mean", "image_std", "resample", "rescale_factor", "size"];

/// An entry of `defaults.json`, which `tests/fixtures/processors.py` generates.
#[derive(Deserialize)]
struct ClassDefaults {
    model_types: Vec<String>,
    /// It has every key that the class adds to the common ones.
    defaults: Settings,
}

static DEFAULTS: LazyLock<BTreeMap<String, ClassDefaults>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("defaults.json")).expect("the table of defaults is valid")
});

/// Returns the name of the Python class. `feature_extractor_type` is the older key.
pub(super) fn get_processor_type(config: &Settings) -> Result<Option<String>> {
    Ok(config.get("image_processor_type")?.or(config.get("feature_extractor_type")?))
}

/// The name of the class that `transformers` uses for a model of `model_type`, if it is supported.
pub(super) fn find_processor_type(model_type: &str) -> Option<String> {
    let mut classes = DEFAULTS.iter();
    let (name, _) = classes.find(|(_, class)| class.model_types.iter().any(|t| t == model_type))?;
    Some(format!("{name}ImageProcessor"))
}

/// The steps of the class of `config`, and its settings with their defaults.
pub(super) fn resolve_class(config: &Settings) -> Result<(&'static Recipe, Settings)> {
    let processor_type = match get_processor_type(config)? {
        Some(processor_type) => processor_type,
        None if config.contains_key("size") => {
            config.reject_unknown_keys(COMMON_KEYS)?;
            "ViT".into()
        }
        None => {
            let allowed = "timm's config.json or Hugging Face's preprocessor_config.json";
            let value = "an object without `size` or `image_processor_type`";
            return Err(Error::new("`json`", value, allowed));
        }
    };
    let suffixes = ["Fast", "Pil", "ImageProcessor", "FeatureExtractor"];
    let name = suffixes.into_iter().fold(processor_type.as_str(), str::trim_end_matches);
    let Some((_, recipe)) = RECIPES.iter().find(|(names, _)| names.contains(&name)) else {
        let allowed = "one of the supported processors, which docs/processors.md lists";
        return Err(Error::new("`image_processor_type`", processor_type, allowed));
    };
    let settings = merge_settings(config, recipe, &DEFAULTS[name].defaults)?;
    for flag in recipe.unsupported_flags {
        if settings.is_enabled(flag)? {
            return Err(settings.create_error(flag, "false for this processor"));
        }
    }
    Ok((recipe, settings))
}

fn merge_settings(config: &Settings, recipe: &Recipe, defaults: &Settings) -> Result<Settings> {
    let mut settings = defaults.clone();
    for (key, value) in config.iter() {
        let is_read = COMMON_KEYS.contains(&key)
            || recipe.extra_keys.contains(&key)
            || defaults.contains_key(key);
        if is_read && !(value.is_null() && NON_NULL_KEYS.contains(&key)) {
            settings.insert(key, value.clone());
        }
    }
    if let Some(alias) = recipe.alias
        && (alias.has_priority || !config.contains_key(alias.key))
        && let Some(value) = config.get(alias.old_key)?
    {
        settings.insert(alias.key, value);
        // The older keys for `size` always give the side of a square.
        if alias.key == "size" {
            settings.insert("default_to_square", true.into());
        }
    }
    // MaskFormer applies `max_size` to its default `size` too, which DETR does not.
    if recipe.divisor_rounding.is_some()
        && !config.contains_key("size")
        && settings.get::<usize>("max_size")?.is_some()
    {
        let size: Settings = defaults.get_required("size")?;
        settings.insert("size", size.get_required("shortest_edge")?);
    }
    for (key, value) in Settings::parse(recipe.fixed_settings)?.iter() {
        settings.insert(key, value.clone());
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recipes_and_defaults_have_the_same_classes() {
        let mut names: Vec<_> = RECIPES.iter().flat_map(|(names, _)| *names).collect();
        names.sort();
        assert_eq!(names, DEFAULTS.keys().collect::<Vec<_>>());
    }
}
