//! The size rules of `transformers`' image processors.

use serde::Deserialize;

use super::recipes::Sizing;
use super::settings::Settings;
use crate::Result;
use crate::ops::preprocess::frame_steps::Prefilter;
use crate::ops::preprocess::options::{Canvas, PreprocessOptions};
use crate::ops::preprocess::presets::PADDLE_DETECTOR_MULTIPLE;
use crate::ops::preprocess::size_rule::{SideLimit, SideRounding, SizeRule};
use crate::ops::resize::{MultipleRounding, Target};

/// From this shortest edge on, ConvNeXt resizes to a square instead of cropping.
const CONVNEXT_MIN_UNCROPPED_SIDE: usize = 384;
const DETR_DEFAULT_MAX_SIZE: usize = 1333;
const YOLOS_MULTIPLE: usize = 16;
const LEVIT_SCALE: f64 = 256.0 / 224.0;
/// With `use_square_size`, CLIP takes the side from its own default `size`, not from the config.
const CLIP_SQUARE_SIDE: usize = 224;

/// The forms of `size`, `crop_size`, `pad_size` and `patch_size`.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, a height and a width, or a size object")]
enum Size {
    Side(usize),
    Pair([usize; 2]),
    Fields(SizeDict),
}

/// `transformers`' `SizeDict`. Its unused fields are absent or `null`.
#[derive(Deserialize)]
struct SizeDict {
    height: Option<usize>,
    width: Option<usize>,
    shortest_edge: Option<usize>,
    longest_edge: Option<usize>,
    max_height: Option<usize>,
    max_width: Option<usize>,
    #[serde(flatten)]
    other_fields: Settings,
}

impl SizeDict {
    /// Returns `None` unless the fields are exactly one of the supported combinations.
    fn to_target(&self) -> Option<Target> {
        self.other_fields.reject_unknown_keys(&[]).ok()?;
        let edges = [self.shortest_edge, self.longest_edge];
        match ([self.height, self.width], edges, [self.max_height, self.max_width]) {
            ([Some(height), Some(width)], [None, None], [None, None]) => {
                Some(Target::Size([height, width]))
            }
            ([None, None], [Some(shortest), longest], [None, None]) => {
                Some(create_edge_target(shortest, longest))
            }
            ([None, None], [None, None], [Some(height), Some(width)]) => {
                Some(Target::FitDown([height, width]))
            }
            _ => None,
        }
    }
}

fn create_edge_target(shortest: usize, longest: Option<usize>) -> Target {
    match longest {
        Some(longest) => Target::ShortestWithin { shortest, longest },
        None => Target::Shortest(shortest),
    }
}

/// Sets the target or the size rule of `options`, for a config with `do_resize`.
pub(super) fn set_size(
    options: &mut PreprocessOptions,
    settings: &Settings,
    sizing: Sizing,
) -> Result<()> {
    let resize = &mut options.resize;
    let mut set_multiple = |multiple, rounding| {
        (resize.multiple, resize.multiple_rounding) = (multiple, Some(rounding));
    };
    let create_side_rule = |limit, rounding, min_side, max_side| {
        Some(SizeRule::Side { limit, rounding, min_side, max_side })
    };
    match sizing {
        Sizing::Common => resize.target = parse_target(settings)?,
        Sizing::MaxSize => resize.target = parse_target_with_max_size(settings)?,
        Sizing::MaxSizeInPatches => match parse_target_with_max_size(settings)? {
            Target::ShortestWithin { shortest, longest } => {
                set_multiple(Some(YOLOS_MULTIPLE), MultipleRounding::Down);
                options.size_rule = Some(SizeRule::ShortestWithin { shortest, longest });
            }
            target => resize.target = target,
        },
        Sizing::ShortestEdge => resize.target = Target::Shortest(parse_shortest_edge(settings)?),
        Sizing::EnlargedShortestEdge => {
            resize.target = match parse_target(settings)? {
                target @ Target::Size(_) => target,
                _ => {
                    Target::Shortest((LEVIT_SCALE * parse_shortest_edge(settings)? as f64) as usize)
                }
            }
        }
        Sizing::CropFraction => {
            resize.target = match parse_target(settings)? {
                target if settings.get::<f64>("crop_pct")?.is_none() => target,
                Target::Size([height, width]) if height != width => Target::Size([
                    divide_by_crop_pct(height, settings)?,
                    divide_by_crop_pct(width, settings)?,
                ]),
                Target::Size([side, _]) => Target::Shortest(divide_by_crop_pct(side, settings)?),
                _ => {
                    Target::Shortest(divide_by_crop_pct(parse_shortest_edge(settings)?, settings)?)
                }
            }
        }
        Sizing::CropFractionOrSquare => match parse_shortest_edge(settings)? {
            side @ CONVNEXT_MIN_UNCROPPED_SIDE.. => resize.target = Target::Size([side; 2]),
            side => {
                resize.target = Target::Shortest(divide_by_crop_pct(side, settings)?);
                options.canvas = Canvas::Crop([side; 2]);
            }
        },
        Sizing::Unchanged => {}
        Sizing::LongestEdge => {
            let [_, side] = parse_edges(settings)?;
            let side = side.ok_or_else(|| settings.create_error("size", "a `longest_edge`"))?;
            let limit = SideLimit::Longest(side);
            options.size_rule = create_side_rule(limit, SideRounding::HalfUp, 1, None);
        }
        Sizing::LongestWithMinSize => {
            let limit = SideLimit::Longest(parse_square_side(settings, "size")?);
            let min_side = settings.get_required("min_size")?;
            options.size_rule = create_side_rule(limit, SideRounding::HalfEven, min_side, None);
        }
        Sizing::ShrinkToPatches => {
            let size = match parse_edges(settings)? {
                [_, Some(side)] => [side; 2],
                _ => parse_exact_size(settings, "size")?,
            };
            set_multiple(Some(parse_square_side(settings, "patch_size")?), MultipleRounding::Up);
            resize.only_shrink = true;
            options.size_rule = Some(SizeRule::Fit(size, SideRounding::Down));
        }
        Sizing::ClosestScale => {
            options.size_rule = Some(SizeRule::ClosestScale {
                size: parse_exact_size(settings, "size")?,
                keeps_aspect_ratio: settings.is_enabled("keep_aspect_ratio")?,
                multiple: settings.get_required("ensure_multiple_of")?,
            });
        }
        Sizing::Thumbnail => {
            let [height, width] = parse_document_size(settings)?;
            let target = Target::Shortest(height.min(width));
            match settings.is_enabled("do_thumbnail")? {
                true => options.prefilter = Some(Prefilter::Resize(target)),
                false => resize.target = target,
            }
        }
        Sizing::PixelBudget | Sizing::VideoPixelBudget => {
            options.size_rule = Some(parse_pixel_budget(settings, sizing)?);
        }
        Sizing::PatchBudget => {
            options.size_rule = Some(SizeRule::PatchBudget {
                patch_size: settings.get_required("patch_size")?,
                max_patch_count: settings.get_required("max_num_patches")?,
            });
        }
        Sizing::SideLimit => {
            let side = settings.get_required("limit_side_len")?;
            let limit = match settings.get_required::<String>("limit_type")?.as_str() {
                "max" => SideLimit::LongestAtMost(side),
                "min" => SideLimit::ShortestAtLeast(side),
                "resize_long" => SideLimit::Longest(side),
                _ => return Err(settings.create_error("limit_type", "max, min or resize_long")),
            };
            set_multiple(Some(PADDLE_DETECTOR_MULTIPLE), MultipleRounding::Nearest);
            let max_side = settings.get("max_side_limit")?;
            options.size_rule = create_side_rule(limit, SideRounding::Down, 1, max_side);
        }
        Sizing::ResizeShort => match settings.get("resize_short")? {
            Some(side) => {
                set_multiple(settings.get("size_divisor")?, MultipleRounding::Up);
                let limit = SideLimit::Shortest(side);
                options.size_rule = create_side_rule(limit, SideRounding::HalfEven, 1, None);
            }
            None => resize.target = parse_target(settings)?,
        },
        Sizing::TextLine => {
            options.size_rule = Some(SizeRule::TextLine {
                size: parse_exact_size(settings, "size")?,
                max_width: settings.get("max_image_width")?,
                follows_widest: true,
            });
        }
    }
    Ok(())
}

fn parse_target(settings: &Settings) -> Result<Target> {
    if settings.is_enabled("use_square_size")? {
        return Ok(Target::Size([CLIP_SQUARE_SIDE; 2]));
    }
    match settings.get_required("size")? {
        Size::Side(side) if settings.is_enabled("default_to_square")? => {
            Ok(Target::Size([side; 2]))
        }
        Size::Side(side) => Ok(Target::Shortest(side)),
        Size::Pair(size) => Ok(Target::Size(size)),
        Size::Fields(fields) => fields.to_target().ok_or_else(|| {
            let allowed = "`height` and `width`, `max_height` and `max_width`, \
                or `shortest_edge` with an optional `longest_edge`";
            settings.create_error("size", allowed)
        }),
    }
}

fn parse_target_with_max_size(settings: &Settings) -> Result<Target> {
    let Size::Side(side) = settings.get_required("size")? else { return parse_target(settings) };
    let max_size = match settings.contains_key("max_size") {
        true => settings.get("max_size")?,
        false => Some(DETR_DEFAULT_MAX_SIZE),
    };
    Ok(create_edge_target(side, max_size))
}

/// Returns `shortest_edge` and `longest_edge` of `size`.
pub(super) fn parse_edges(settings: &Settings) -> Result<[Option<usize>; 2]> {
    Ok(match settings.get_required("size")? {
        Size::Fields(fields) => [fields.shortest_edge, fields.longest_edge],
        Size::Side(side) if !settings.is_enabled("default_to_square")? => [Some(side), None],
        _ => [None; 2],
    })
}

pub(super) fn parse_shortest_edge(settings: &Settings) -> Result<usize> {
    let [side, _] = parse_edges(settings)?;
    side.ok_or_else(|| settings.create_error("size", "a `shortest_edge` for this processor"))
}

pub(super) fn parse_exact_size(settings: &Settings, key: &str) -> Result<[usize; 2]> {
    match settings.get_required(key)? {
        Size::Side(side) => Ok([side; 2]),
        Size::Pair(size) => Ok(size),
        Size::Fields(fields) => match fields.to_target() {
            Some(Target::Size(size)) => Ok(size),
            _ => Err(settings.create_error(key, "a height and a width")),
        },
    }
}

pub(super) fn parse_square_side(settings: &Settings, key: &str) -> Result<usize> {
    match parse_exact_size(settings, key)? {
        [height, width] if height == width => Ok(height),
        _ => Err(settings.create_error(key, "square for this processor")),
    }
}

/// Donut's `size`, in which a pair is the width and then the height.
pub(super) fn parse_document_size(settings: &Settings) -> Result<[usize; 2]> {
    match settings.get_required("size")? {
        Size::Pair([width, height]) => Ok([height, width]),
        _ => parse_exact_size(settings, "size"),
    }
}

fn divide_by_crop_pct(side: usize, settings: &Settings) -> Result<usize> {
    match settings.get_required::<f64>("crop_pct")? {
        crop_pct if crop_pct > 0.0 => Ok((side as f64 / crop_pct) as usize),
        _ => Err(settings.create_error("crop_pct", "positive")),
    }
}

fn parse_pixel_budget(settings: &Settings, sizing: Sizing) -> Result<SizeRule> {
    let is_video = sizing == Sizing::VideoPixelBudget;
    let frame_count = if is_video { settings.get_required("temporal_patch_size")? } else { 1.0 };
    let parse_bound = |key, edge: Option<usize>| {
        let allowed = "a `shortest_edge` and a `longest_edge`, which are pixel counts";
        let bound = settings.get(key)?.or(edge).map(|count| count as f64 / frame_count);
        bound.ok_or_else(|| settings.create_error("size", allowed))
    };
    let [shortest, longest] = parse_edges(settings)?;
    let mut multiple = 1usize;
    for key in ["patch_size", "merge_size", "patch_expand_factor"] {
        multiple = multiple.saturating_mul(settings.get(key)?.unwrap_or(1));
    }
    Ok(SizeRule::PixelBudget {
        min_pixels: parse_bound("min_pixels", shortest)?,
        max_pixels: parse_bound("max_pixels", longest)?,
        multiple,
        enlarges_short_side: is_video,
    })
}
