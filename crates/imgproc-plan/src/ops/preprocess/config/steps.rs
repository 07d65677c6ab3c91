//! Converts the settings of an image processor of `transformers` to options. The results follow its
//! default backend, torchvision.

use super::classes::resolve_class;
use super::outputs::ProcessorConfig;
use super::recipes::{Padding, Patches, Recipe, Resampling, Sizing};
use super::settings::Settings;
use super::sizes::{
    parse_document_size, parse_edges, parse_exact_size, parse_shortest_edge, parse_square_side,
    set_size,
};
use crate::Result;
use crate::ops::preprocess::channels::OutputChannels;
use crate::ops::preprocess::frame_steps::{FrameOrientation, FramePadding, Prefilter};
use crate::ops::preprocess::options::{Align, Canvas, Fill, PreprocessOptions};
use crate::ops::preprocess::patches::PatchLayout;
use crate::ops::preprocess::size_rule::SizeRule;
use crate::ops::resize::{Convention, Coordinates, Filter, Rounding, Target};

/// For a class that has no default.
const DEFAULT_CROP_SIZE: [usize; 2] = [224; 2];

pub(super) fn parse_processor(config: &Settings) -> Result<ProcessorConfig> {
    let (recipe, settings) = &resolve_class(config)?;
    let mut options = PreprocessOptions::default();
    if settings.is_enabled("do_align_long_axis")? {
        options.rotate_to = FrameOrientation::from_size(parse_document_size(settings)?);
    }
    add_resize(&mut options, settings, recipe)?;
    if recipe.has_center_crop && settings.is_enabled("do_center_crop")? {
        add_center_crop(&mut options, settings)?;
    }
    if settings.is_enabled("do_pad")? {
        add_padding(&mut options, settings, recipe.padding)?;
    }
    set_values(&mut options, settings, recipe)?;
    if let Some(order) = recipe.patches {
        (options.patches, options.fill) = (Some(parse_patches(settings, order)?), Fill::Zero);
    }
    Ok(ProcessorConfig::new(options, recipe.outputs))
}

fn add_resize(options: &mut PreprocessOptions, settings: &Settings, recipe: &Recipe) -> Result<()> {
    if settings.is_enabled("do_thumbnail")? {
        options.size_rule = Some(SizeRule::Thumbnail(parse_document_size(settings)?));
    }
    if settings.is_enabled("do_resize")? {
        set_size(options, settings, recipe.sizing)?;
        if let Some(rounding) = recipe.divisor_rounding {
            options.resize.multiple = settings.get("size_divisor")?.filter(|&divisor| divisor > 0);
            options.resize.multiple_rounding = Some(rounding);
        }
    } else if options.size_rule.is_none() {
        return Ok(());
    }
    set_filter(options, settings, recipe)?;
    // Between its two resizes, Donut clamps the overshoot of these filters.
    if recipe.sizing == Sizing::Thumbnail
        && options.prefilter.is_some()
        && matches!(options.resize.filter, Filter::Bicubic | Filter::Lanczos3)
    {
        return Err(settings.create_error("resample", "0, 2 or 4 with `do_thumbnail`"));
    }
    Ok(())
}

fn set_filter(options: &mut PreprocessOptions, settings: &Settings, recipe: &Recipe) -> Result<()> {
    let resize = &mut options.resize;
    let is_antialiased = recipe.resampling == Resampling::Antialiased;
    // PyTorch's antialiased filters equal Pillow's, so its preset serves for those that it lacks.
    (resize.filter, resize.like) = match settings.get_required::<u8>("resample")? {
        0 => (Filter::Nearest, Convention::Torch),
        2 => (Filter::Bilinear, Convention::Torch),
        3 => (Filter::Bicubic, Convention::Torch),
        1 if is_antialiased => (Filter::Lanczos3, Convention::Pillow),
        4 if is_antialiased => (Filter::Area, Convention::Pillow),
        _ if is_antialiased => return Err(settings.create_error("resample", "from 0 to 4")),
        _ => return Err(settings.create_error("resample", "0, 2 or 3 for this processor")),
    };
    resize.antialias = Some(is_antialiased);
    resize.coordinates = Some(match recipe.resampling {
        Resampling::AlignedCorners => Coordinates::AlignCorners,
        _ => Coordinates::HalfPixel,
    });
    resize.rounding = Some(match recipe.resampling {
        Resampling::PlainRoundedOnce => Rounding::Once,
        _ => Rounding::EachPass,
    });
    for key in recipe.float_keys {
        if settings.is_enabled(key)? {
            resize.rounding = Some(Rounding::Never);
        }
    }
    if recipe.resampling == Resampling::Blurred {
        // Otherwise the two axes differ in σ, and the backends disagree on which has which.
        parse_square_side(settings, "size")?;
        if !settings.is_enabled("do_pad")? {
            return Err(settings.create_error("do_pad", "true for this processor"));
        }
        options.prefilter = Some(Prefilter::Gaussian);
    }
    Ok(())
}

fn add_center_crop(options: &mut PreprocessOptions, settings: &Settings) -> Result<()> {
    let crop_size = parse_optional_size(settings, "crop_size")?.unwrap_or(DEFAULT_CROP_SIZE);
    // ConvNeXt's resize may have cropped already. Two center crops equal the second one alone if it
    // removes an even number of pixels, because its offset is then not rounded.
    if let Canvas::Crop([side, _]) = options.canvas
        && crop_size.iter().any(|&crop_side| crop_side > side || (side - crop_side) % 2 == 1)
    {
        let allowed = format!("{side}, or smaller by an even number, after the crop by `crop_pct`");
        return Err(settings.create_error("crop_size", &allowed));
    }
    options.canvas = Canvas::Crop(crop_size);
    Ok(())
}

fn add_padding(
    options: &mut PreprocessOptions,
    settings: &Settings,
    padding: Padding,
) -> Result<()> {
    const BLACK: Fill = Fill::Level([0; 3]);
    let parse_mean_color = || {
        let mean = settings.get_per_channel("image_mean", [0.5; 3]);
        mean.map(|mean| Fill::Level(mean.map(|value| (value * 255.0) as u8)))
    };
    let crop_size = if let Canvas::Crop(size) = options.canvas { Some(size) } else { None };
    let is_resized = settings.is_enabled("do_resize")?;
    let mut pad_frames = |frame_padding, fill| {
        (options.frame_padding, options.fill) = (Some(frame_padding), fill);
        Ok(())
    };
    let (canvas, align, fill) = match padding {
        Padding::None => return Ok(()),
        Padding::FrameBlackSquare => return pad_frames(FramePadding::SquareTopLeft, BLACK),
        Padding::FrameMirror => {
            return pad_frames(FramePadding::SquareRootMargin, Fill::Reflect101);
        }
        Padding::MeanSquare if !is_resized => {
            return pad_frames(FramePadding::SquareCentered, parse_mean_color()?);
        }
        Padding::FrameMeanSquare => {
            pad_frames(FramePadding::SquareCentered, parse_mean_color()?)?;
            // An oversized crop would add black, and there is only one fill value.
            let resized_size = match options.resize.target {
                Target::Size(size) => size,
                Target::Shortest(side) => [side; 2],
                _ => [0; 2],
            };
            if crop_size.is_some_and(|size| size[0] > resized_size[0] || size[1] > resized_size[1])
            {
                return Err(settings.create_error("crop_size", "within `size` with `do_pad`"));
            }
            return Ok(());
        }
        Padding::Batch => match (parse_optional_size(settings, "pad_size")?, crop_size) {
            // All crops have one size, so only a different `pad_size` would add padding.
            (Some(pad_size), Some(crop_size)) if pad_size != crop_size => {
                return Err(settings.create_error("pad_size", "absent or equal to `crop_size`"));
            }
            (_, Some(_)) => return Ok(()),
            (size, None) => {
                (size.map_or(Canvas::PadToMultiple(1), Canvas::Pad), Align::TopLeft, Fill::Zero)
            }
        },
        Padding::MinPadSize => {
            let pad_size = parse_exact_size(settings, "pad_size")?;
            if !is_resized || pad_size[0] != parse_exact_size(settings, "size")?[0] {
                return Err(settings.create_error("pad_size", "as high as the resized frames"));
            }
            (Canvas::PadToAtLeast(pad_size), Align::TopLeft, Fill::Zero)
        }
        Padding::MinEdges => {
            let (height, [_, width]) = (parse_shortest_edge(settings)?, parse_edges(settings)?);
            (Canvas::PadToAtLeast([height, width.unwrap_or(height)]), Align::TopLeft, BLACK)
        }
        Padding::CenteredMultiple => match settings.get("size_divisor")? {
            Some(divisor) => (Canvas::PadToMultiple(divisor), Align::Centre, Fill::Zero),
            None => return Ok(()),
        },
        Padding::MirroredMultiple => {
            let divisor = settings.get_required("size_divisor")?;
            (Canvas::PadToNextMultiple(divisor), Align::TopLeft, Fill::Reflect)
        }
        Padding::CenteredSize => {
            (Canvas::Crop(parse_document_size(settings)?), Align::CentreFloor, BLACK)
        }
        Padding::Letterbox if !is_resized => return Ok(()),
        Padding::Letterbox => {
            let size = parse_exact_size(settings, "size")?;
            options.resize.target = Target::FitDown(size);
            (Canvas::Crop(size), Align::Centre, BLACK)
        }
        Padding::MeanSquare => {
            let side = parse_square_side(settings, "size")?;
            (Canvas::Pad([side; 2]), Align::Centre, parse_mean_color()?)
        }
    };
    if crop_size.is_some() {
        return Err(
            settings.create_error("do_center_crop", "false with `do_pad` for this processor")
        );
    }
    (options.canvas, options.align, options.fill) = (canvas, align, fill);
    Ok(())
}

fn set_values(options: &mut PreprocessOptions, settings: &Settings, recipe: &Recipe) -> Result<()> {
    let is_rescaled = settings.is_enabled("do_rescale")?;
    options.scale = if is_rescaled { settings.get_required("rescale_factor")? } else { 1.0 };
    let parse_std = || settings.get_per_channel("image_std", [1.0; 3]);
    if settings.is_enabled("do_normalize")? {
        options.mean = settings.get_per_channel("image_mean", [0.0; 3])?;
        options.std = parse_std()?;
    }
    // EfficientNet can subtract 1 after the rescaling, and divide by `image_std` again at the end.
    if is_rescaled && settings.is_enabled("rescale_offset")? {
        options.mean = options.mean.map(|mean| mean + 1.0);
    }
    if settings.is_enabled("include_top")? {
        let std = parse_std()?;
        options.std = [0, 1, 2].map(|channel| options.std[channel] * std[channel]);
    }
    options.swap_channels = settings.is_enabled("do_flip_channel_order")?;
    if options.swap_channels && !recipe.normalizes_flipped {
        options.mean.reverse();
        options.std.reverse();
    }
    if settings.is_enabled("do_grayscale")? {
        options.channels = OutputChannels::RepeatedGray;
    }
    Ok(())
}

fn parse_patches(settings: &Settings, order: Patches) -> Result<PatchLayout> {
    let is_merged = matches!(order, Patches::Merged | Patches::MergedChannelsLast);
    Ok(PatchLayout {
        size: settings.get_required("patch_size")?,
        merge_size: if is_merged { settings.get_required("merge_size")? } else { 1 },
        temporal_size: settings.get("temporal_patch_size")?.unwrap_or(1),
        channels_last: matches!(order, Patches::MergedChannelsLast | Patches::Padded),
        padded_count: settings.get("max_num_patches")?,
    })
}

fn parse_optional_size(settings: &Settings, key: &str) -> Result<Option<[usize; 2]>> {
    let value = settings.get::<serde_json::Value>(key)?;
    value.map(|_| parse_exact_size(settings, key)).transpose()
}
