//! The inference transform that `timm.data.create_transform` builds from a `pretrained_cfg`.

use serde::Deserialize;

use super::settings::Settings;
use crate::Result;
use crate::ops::preprocess::normalization::{IMAGENET_MEAN, IMAGENET_STD};
use crate::ops::preprocess::options::{Align, Canvas, Fill, PreprocessOptions};
use crate::ops::preprocess::size_rule::{SideRounding, SizeRule};
use crate::ops::resize::{Convention, Filter, ResizeOptions, Target};

/// The fields of timm's `PretrainedCfg`, which rejects other keys too, and the keys that a config
/// without `pretrained_cfg` has beside them. Those that `parse_options` does not read describe the
/// network, its labels or its source.
const KNOWN_KEYS: &[&str] = &[
    "architecture",
    "classifier",
    "crop_mode",
    "crop_pct",
    "custom_load",
    "description",
    "file",
    "first_conv",
    "fixed_input_size",
    "global_pool",
    "hf_hub_filename",
    "hf_hub_id",
    "input_size",
    "interpolation",
    "label_descriptions",
    "label_names",
    "label_offset",
    "labels",
    "license",
    "mean",
    "min_input_size",
    "notes",
    "num_classes",
    "num_features",
    "origin_url",
    "paper_ids",
    "paper_name",
    "pool_size",
    "source",
    "state_dict",
    "std",
    "tag",
    "test_crop_pct",
    "test_input_size",
    "test_pool_size",
    "url",
];

const DEFAULT_CROP_PCT: f64 = 0.875;

/// Which of the two input sizes of a timm model to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimmInputSize {
    /// `input_size` and `crop_pct`, as in timm by default.
    #[default]
    Train,
    /// `test_input_size` and `test_crop_pct` where the config has them: timm's `use_test_size`.
    Test,
}

/// `config` is the top-level object that contains `pretrained_cfg`.
pub(super) fn parse_options(
    pretrained_cfg: &Settings,
    config: &Settings,
    input_size: TimmInputSize,
) -> Result<PreprocessOptions> {
    pretrained_cfg.reject_unknown_keys(KNOWN_KEYS)?;
    let select_key = |train_key, test_key| {
        let has_test_value = pretrained_cfg
            .iter()
            .any(|(key, value)| key == test_key && !value.is_null() && value.as_f64() != Some(0.0));
        if input_size == TimmInputSize::Test && has_test_value { test_key } else { train_key }
    };
    let model_args = config.get("model_args")?.unwrap_or_default();
    let size_key = select_key("input_size", "test_input_size");
    let crop_size = parse_input_size(pretrained_cfg, size_key, &model_args)?;
    let crop_pct = parse_crop_pct(pretrained_cfg, select_key("crop_pct", "test_crop_pct"))?;
    let size @ [height, width] = crop_size.map(|side| (side as f64 / crop_pct) as usize);

    let filter = parse_filter(pretrained_cfg)?;
    let mut options = PreprocessOptions {
        resize: ResizeOptions { filter, like: Convention::Pillow, ..Default::default() },
        canvas: Canvas::Crop(crop_size),
        align: Align::Torchvision,
        mean: pretrained_cfg.get_per_channel("mean", IMAGENET_MEAN)?,
        std: pretrained_cfg.get_per_channel("std", IMAGENET_STD)?,
        ..Default::default()
    };
    match pretrained_cfg.get::<String>("crop_mode")?.unwrap_or_default().as_str() {
        "" | "center" if height == width => options.resize.target = Target::Shortest(height),
        "" | "center" => options.size_rule = Some(SizeRule::Cover(size, SideRounding::HalfEven)),
        "squash" => options.resize.target = Target::Size(size),
        "border" => {
            options.size_rule = Some(SizeRule::Fit(size, SideRounding::HalfEven));
            let color = options.mean.map(|mean| (255.0 * mean).round_ties_even() as u8);
            options.fill = Fill::Level(color);
        }
        _ => return Err(pretrained_cfg.create_error("crop_mode", "center, squash or border")),
    }
    Ok(options)
}

/// Returns the network's `[height, width]`. Since timm 1.1, `model_args` can override `input_size`.
fn parse_input_size(
    pretrained_cfg: &Settings,
    key: &str,
    model_args: &Settings,
) -> Result<[usize; 2]> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number, or a height and a width")]
    enum ImageSize {
        Square(usize),
        Pair([usize; 2]),
    }

    let [channel_count, height, width] = pretrained_cfg.get(key)?.unwrap_or([3, 224, 224]);
    match model_args.get::<usize>("in_chans")? {
        Some(3) => {}
        Some(_) => return Err(model_args.create_error("in_chans", "3")),
        None if channel_count == 3 => {}
        None => return Err(pretrained_cfg.create_error(key, "[3, height, width]")),
    }
    let has_fixed_size = pretrained_cfg.get_flag("fixed_input_size", false)?
        && model_args.get("strict_img_size")? != Some(false)
        && !model_args.get_flag("dynamic_img_size", false)?
        && !model_args.get_flag("use_naflex", false)?;
    Ok(match model_args.get("img_size")?.filter(|_| has_fixed_size) {
        Some(ImageSize::Square(side)) => [side; 2],
        Some(ImageSize::Pair(size)) => size,
        None => [height, width],
    })
}

fn parse_crop_pct(pretrained_cfg: &Settings, key: &str) -> Result<f64> {
    match pretrained_cfg.get::<f64>(key)? {
        None | Some(0.0) => Ok(DEFAULT_CROP_PCT),
        Some(crop_pct) if crop_pct > 0.0 => Ok(crop_pct),
        Some(_) => Err(pretrained_cfg.create_error(key, "positive")),
    }
}

fn parse_filter(pretrained_cfg: &Settings) -> Result<Filter> {
    match pretrained_cfg.get::<String>("interpolation")?.unwrap_or_default().as_str() {
        "nearest" => Ok(Filter::Nearest),
        "bilinear" => Ok(Filter::Bilinear),
        "" | "bicubic" => Ok(Filter::Bicubic),
        "lanczos" => Ok(Filter::Lanczos3),
        "box" => Ok(Filter::Area),
        _ => {
            let allowed = "nearest, bilinear, bicubic, lanczos or box";
            Err(pretrained_cfg.create_error("interpolation", allowed))
        }
    }
}
