//! The options of warps, grid sampling and remapping.

use serde::{Deserialize, Serialize};

use crate::{Border, Error, Result};

/// The maximum height or width of the input or the output of a warp. Positions are f32, which
/// cannot tell larger indices apart.
pub const MAX_WARP_SIDE: usize = 1 << 24;

/// Rejects a `size` with a side of zero or above [`MAX_WARP_SIDE`].
pub fn validate_warp_size(argument: &str, size: [usize; 2]) -> Result<()> {
    if size.iter().all(|side| (1..=MAX_WARP_SIDE).contains(side)) {
        return Ok(());
    }
    let allowed = format_args!("from 1 to {MAX_WARP_SIDE} on each side");
    Err(Error::new(argument, format_args!("{size:?}"), allowed))
}

/// The interpolation filter of a warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias("Interpolation", "InterpolationFlags"))]
#[non_exhaustive]
pub enum WarpFilter {
    /// The nearest pixel. It copies values, so it also works on labels and masks.
    Nearest,
    /// Linear interpolation of 2 × 2 pixels.
    #[default]
    Bilinear,
    /// Cubic interpolation of 4 × 4 pixels, with the coefficient -0.75 of OpenCV and PyTorch.
    Bicubic,
}

impl WarpFilter {
    /// The number of pixels that the filter reads along each axis.
    pub fn tap_count(self) -> usize {
        match self {
            Self::Nearest => 1,
            Self::Bilinear => 2,
            Self::Bicubic => 4,
        }
    }
}

/// The options of an affine or a perspective warp. The defaults are OpenCV's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WarpOptions {
    /// The height and width of the output. `None` keeps the size of the input.
    pub size: Option<[usize; 2]>,
    /// The interpolation filter.
    pub filter: WarpFilter,
    /// What is read outside the image: any mode except `Border::Ignore`.
    pub border: Border,
    /// Whether the matrices map the output to the input, as with OpenCV's `WARP_INVERSE_MAP`.
    pub inverse: bool,
}

impl Default for WarpOptions {
    fn default() -> Self {
        let RemapOptions { filter, border } = RemapOptions::default();
        Self { size: None, filter, border, inverse: false }
    }
}

/// The options of remapping. The defaults are bilinear, with a constant border of zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemapOptions {
    /// The interpolation filter.
    pub filter: WarpFilter,
    /// What is read outside the image: any mode except `Border::Ignore`.
    pub border: Border,
}

impl Default for RemapOptions {
    fn default() -> Self {
        Self { filter: WarpFilter::Bilinear, border: Border::Constant(0.0) }
    }
}

/// What grid sampling reads outside the image: PyTorch's `padding_mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GridPadding {
    /// Zero.
    #[default]
    Zeros,
    /// The nearest edge pixel.
    Border,
    /// The mirror image about the positions -1 and 1.
    Reflection,
}

/// The options of grid sampling. The defaults are PyTorch's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GridSampleOptions {
    /// The interpolation filter: PyTorch's `mode`.
    pub filter: WarpFilter,
    /// What is read outside the image.
    pub padding: GridPadding,
    /// Whether -1 and 1 are the centers of the outermost pixels. Otherwise they are their edges.
    pub align_corners: bool,
}
