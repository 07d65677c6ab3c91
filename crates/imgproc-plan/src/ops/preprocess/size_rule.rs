//! Rules for the size of a resized frame that a [`Target`] cannot express.

use serde::{Deserialize, Serialize};

use crate::ops::resize::Target;
use crate::{Error, MAX_SIDE, Result, validate_size};

/// Qwen2-VL's limit on the ratio of the longer side to the shorter one.
const MAX_BUDGET_ASPECT_RATIO: f64 = 200.0;

/// The interval and the precision of SigLIP 2's bisection. They decide sizes, so they must not change.
const PATCH_SCALE_BOUNDS: [f64; 2] = [PATCH_SCALE_PRECISION / 10.0, 100.0];
const PATCH_SCALE_PRECISION: f64 = 1e-5;

/// A rule that computes the size of a resized frame, instead of the `target` of the resize.
/// `only_shrink` and `multiple` of the resize still apply to its result.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum SizeRule {
    /// Scales both axes by the factor that `limit` gives, as SAM and PaddleOCR's detector do.
    Side {
        /// The requirement on one side.
        limit: SideLimit,
        /// The rounding of each scaled side.
        rounding: SideRounding,
        /// A shorter side is stretched to this length.
        min_side: usize,
        /// If the longer side exceeds this, both sides are scaled again.
        max_side: Option<usize>,
    },
    /// The largest size with the frame's aspect ratio within this size, as in timm's `border` mode.
    Fit([usize; 2], SideRounding),
    /// The smallest size with the frame's aspect ratio that covers this size, as in timm.
    Cover([usize; 2], SideRounding),
    /// Scales toward `size`, and rounds each side to the nearest multiple, as DPT does.
    ClosestScale {
        /// The height and width.
        size: [usize; 2],
        /// Whether both axes take the factor that is closer to 1.
        keeps_aspect_ratio: bool,
        /// The multiple. If it is not an integer, the result is then rounded down.
        multiple: f64,
    },
    /// As [`Target::ShortestWithin`], except that a portrait frame which exceeds `longest` is
    /// resized even if it keeps its width, as in YOLOS.
    ShortestWithin {
        /// The target length of the shorter side.
        shortest: usize,
        /// The limit on the longer side.
        longest: usize,
    },
    /// Shrinks a frame until its longer side is within this size, as Donut does.
    Thumbnail([usize; 2]),
    /// Rounds each side to a multiple, with a pixel count within a range: Qwen2-VL's `smart_resize`.
    /// A frame with an aspect ratio above 200 is an error.
    #[doc(alias = "smart_resize")]
    PixelBudget {
        /// A frame with fewer pixels is enlarged.
        min_pixels: f64,
        /// A frame with more pixels is shrunk.
        max_pixels: f64,
        /// The multiple.
        multiple: usize,
        /// Whether a frame with a side below `multiple` is enlarged first, as in GLM-4V.
        enlarges_short_side: bool,
    },
    /// The largest size with at most `max_patch_count` whole patches, as in SigLIP 2.
    PatchBudget {
        /// The side of a patch.
        patch_size: usize,
        /// The limit on the number of patches.
        max_patch_count: usize,
    },
    /// A fixed height, and the width that keeps the aspect ratio, as in PaddleOCR's recognizer.
    TextLine {
        /// The height, and the width of a batch of short lines.
        size: [usize; 2],
        /// A wider line is squeezed to this width.
        max_width: Option<usize>,
        /// Whether all frames take the size of the widest one, as in `transformers`.
        follows_widest: bool,
    },
}

/// A requirement on one side of a frame, which determines the scale of both axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SideLimit {
    /// The longer side becomes this: PaddleOCR's `resize_long`.
    Longest(usize),
    /// A frame is shrunk if its longer side is above this: PaddleOCR's `max`.
    LongestAtMost(usize),
    /// The shorter side becomes this.
    Shortest(usize),
    /// A frame is enlarged if its shorter side is below this: PaddleOCR's `min`.
    ShortestAtLeast(usize),
}

/// How a scaled side is rounded to whole pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SideRounding {
    /// Down, as by Python's `int`.
    Down,
    /// To the nearest integer, and to the even one on a tie, as by Python's `round`.
    HalfEven,
    /// To the nearest integer, and up on a tie.
    HalfUp,
}

impl SideRounding {
    fn round_side(self, side: f64) -> f64 {
        let rounded = match self {
            Self::Down => side.floor(),
            Self::HalfEven => side.round_ties_even(),
            Self::HalfUp => (side + 0.5).floor(),
        };
        rounded.max(1.0)
    }
}

impl SizeRule {
    /// The ratio of width to height that determines the width of a batch of text lines.
    pub(super) fn get_batch_aspect_ratio(self, sizes: impl Iterator<Item = [usize; 2]>) -> f64 {
        let get_ratio = |[height, width]: [usize; 2]| width as f64 / height as f64;
        match self {
            Self::TextLine { follows_widest: true, .. } => {
                let widest = sizes.reduce(|a, b| if b[1] > a[1] { b } else { a });
                widest.map_or(0.0, get_ratio)
            }
            _ => sizes.map(get_ratio).fold(0.0, f64::max),
        }
    }

    /// The target for a source of `extent`.
    ///
    /// The arithmetic is in f64 and in each library's order, since its roundings decide sizes.
    pub(super) fn get_target(self, extent: [f64; 2], batch_aspect_ratio: f64) -> Result<Target> {
        self.validate_parameters()?;
        let [height, width] = extent;
        let (short_side, long_side) = (height.min(width), height.max(width));
        let size = match self {
            Self::Side { limit, rounding, min_side, max_side } => {
                let scale = match limit {
                    SideLimit::Longest(side) => side as f64 / long_side,
                    SideLimit::LongestAtMost(side) => (side as f64 / long_side).min(1.0),
                    SideLimit::Shortest(side) => side as f64 / short_side,
                    SideLimit::ShortestAtLeast(side) => (side as f64 / short_side).max(1.0),
                };
                let size = extent.map(|len| rounding.round_side(len * scale));
                let scale =
                    max_side.map_or(1.0, |side| (side as f64 / size[0].max(size[1])).min(1.0));
                size.map(|len| rounding.round_side(len * scale).max(min_side as f64))
            }
            Self::Fit(size, rounding) | Self::Cover(size, rounding) => {
                let [y, x] = [0, 1].map(|axis| extent[axis] / size[axis] as f64);
                let ratio = if matches!(self, Self::Fit(..)) { y.max(x) } else { y.min(x) };
                extent.map(|len| rounding.round_side(len / ratio))
            }
            Self::ClosestScale { size, keeps_aspect_ratio, multiple } => {
                let mut scales @ [y, x] = [0, 1].map(|axis| size[axis] as f64 / extent[axis]);
                if keeps_aspect_ratio {
                    scales = [if (1.0 - x).abs() < (1.0 - y).abs() { x } else { y }; 2];
                }
                [0, 1].map(|axis| {
                    (scales[axis] * extent[axis] / multiple).round_ties_even() * multiple
                })
            }
            Self::ShortestWithin { shortest, longest } => {
                if width >= height || height / width * shortest as f64 <= longest as f64 {
                    return Ok(Target::ShortestWithin { shortest, longest });
                }
                let exact_width = longest as f64 * width / height;
                [exact_width * height / width, exact_width.round_ties_even()]
            }
            Self::Thumbnail(size) => {
                let clipped = [0, 1].map(|axis| extent[axis].min(size[axis] as f64));
                [0, 1].map(|axis| match extent[axis] < long_side {
                    true => (extent[axis] * clipped[1 - axis] / long_side).max(1.0),
                    false => clipped[axis],
                })
            }
            Self::PixelBudget { min_pixels, max_pixels, multiple, enlarges_short_side } => {
                let multiple = multiple as f64;
                let scale = if enlarges_short_side { multiple / short_side } else { 1.0 };
                let extent = extent.map(|len| (len * scale.max(1.0)).floor());
                fit_pixel_budget(extent, [min_pixels, max_pixels], multiple)?
            }
            Self::PatchBudget { patch_size, max_patch_count } => {
                fit_patch_budget(extent, patch_size as f64, max_patch_count as f64)
            }
            Self::TextLine { size, max_width, follows_widest } => {
                let [line_height, min_width] = size.map(|side| side as f64);
                let ratio = if follows_widest { batch_aspect_ratio } else { width / height };
                let batch_width = line_height * batch_aspect_ratio.max(min_width / line_height);
                let max_width = batch_width.min(max_width.unwrap_or(usize::MAX) as f64);
                [line_height, (line_height * ratio).ceil().min(max_width)]
            }
        };
        Ok(Target::Size(size.map(|side| side as usize)))
    }

    fn validate_parameters(self) -> Result<()> {
        use SideLimit::{Longest, LongestAtMost, Shortest, ShortestAtLeast};
        let lengths = match self {
            Self::Side { limit, max_side, .. } => {
                let (Longest(side) | LongestAtMost(side) | Shortest(side) | ShortestAtLeast(side)) =
                    limit;
                [side, max_side.unwrap_or(1)]
            }
            Self::Fit(size, _) | Self::Cover(size, _) | Self::Thumbnail(size) => size,
            Self::ClosestScale { size, .. } | Self::TextLine { size, .. } => size,
            Self::ShortestWithin { shortest, longest } => [shortest, longest],
            Self::PixelBudget { multiple, .. } => [multiple; 2],
            Self::PatchBudget { patch_size, max_patch_count } => [patch_size, max_patch_count],
        };
        let has_valid_floats = match self {
            Self::ClosestScale { multiple, .. } => multiple > 0.0,
            Self::PixelBudget { min_pixels, max_pixels, .. } => {
                min_pixels >= 0.0 && max_pixels > 0.0
            }
            _ => true,
        };
        if has_valid_floats && validate_size("", lengths).is_ok() {
            return Ok(());
        }
        let allowed = format_args!("a rule with positive values, and lengths up to {MAX_SIDE}");
        Err(Error::new("`size_rule`", format_args!("{self:?}"), allowed))
    }
}

fn fit_pixel_budget(
    extent @ [height, width]: [f64; 2],
    [min_pixels, max_pixels]: [f64; 2],
    multiple: f64,
) -> Result<[f64; 2]> {
    if height.max(width) / height.min(width) > MAX_BUDGET_ASPECT_RATIO {
        let allowed = format_args!("within an aspect ratio of {MAX_BUDGET_ASPECT_RATIO}");
        return Err(Error::new("the size of a frame", format_args!("{extent:?}"), allowed));
    }
    let rounded = extent.map(|len| (len / multiple).round_ties_even() * multiple);
    Ok(if rounded[0] * rounded[1] > max_pixels {
        let ratio = (height * width / max_pixels).sqrt();
        extent.map(|len| (len / ratio / multiple).floor().max(1.0) * multiple)
    } else if rounded[0] * rounded[1] < min_pixels {
        let scale = (min_pixels / (height * width)).sqrt();
        extent.map(|len| (len * scale / multiple).ceil() * multiple)
    } else {
        rounded
    })
}

fn fit_patch_budget(extent: [f64; 2], patch_size: f64, max_patch_count: f64) -> [f64; 2] {
    let get_grid_size = |scale: f64| extent.map(|len| (len * scale / patch_size).ceil().max(1.0));
    let [mut low, mut high] = PATCH_SCALE_BOUNDS;
    while high - low >= PATCH_SCALE_PRECISION {
        let middle = (low + high) / 2.0;
        let [row_count, column_count] = get_grid_size(middle);
        *if row_count * column_count <= max_patch_count { &mut low } else { &mut high } = middle;
    }
    get_grid_size(low).map(|count| count * patch_size)
}
