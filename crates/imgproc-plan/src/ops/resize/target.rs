//! The ways to specify an output size.

use serde::{Deserialize, Serialize};

/// The output size, or the rule that computes it from the source size.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{Target, prelude::*};
///
/// # let device = Device::flex();
/// let image = Tensor::<2>::zeros([5, 8], &device);
/// assert_eq!(image.clone().resize(Target::Shortest(3)).dims(), [3, 4]);
/// assert_eq!(image.clone().resize(Target::Fit([3, 3])).dims(), [2, 3]);
/// assert_eq!(image.resize(Target::FitDown([3, 3])).dims(), [1, 3]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Target {
    /// This height and width.
    Size([usize; 2]),
    /// The height and width times these factors.
    Scale([f64; 2]),
    /// The shorter side becomes this, and the other is rounded down, as in torchvision.
    Shortest(usize),
    /// The shorter side becomes `shortest` unless the other would exceed `longest`, as in DETR.
    ShortestWithin {
        /// The target length of the shorter side.
        shortest: usize,
        /// The limit on the longer side.
        longest: usize,
    },
    /// The largest size with the same aspect ratio within this one, rounded, as in Ultralytics.
    Fit([usize; 2]),
    /// As `Fit`, but rounded down, as for Hugging Face's `max_height` and `max_width`.
    FitDown([usize; 2]),
    /// Within this size, by one scale that also determines the source coordinates, as ONNX's `not_larger`.
    NotLarger([usize; 2]),
    /// Covering this size in the same way, as ONNX's `not_smaller`.
    NotSmaller([usize; 2]),
    /// This depth, height and width of a volume.
    VolumeSize([usize; 3]),
    /// The depth, height and width of a volume times these factors.
    VolumeScale([f64; 3]),
    /// A volume with another voxel spacing. Both spacings are `[z, y, x]`, in the same unit.
    Spacing {
        /// The spacing of the input.
        source: [f64; 3],
        /// The spacing of the output.
        output: [f64; 3],
        /// The size of the output. With `None`, it is the one nearest to the extent of the input.
        size: Option<[usize; 3]>,
    },
}

impl Target {
    /// The number of axes that are resized: 2, or 3 for a volume.
    pub fn axis_count(self) -> usize {
        match self {
            Self::VolumeSize(_) | Self::VolumeScale(_) | Self::Spacing { .. } => 3,
            _ => 2,
        }
    }

    /// The scale of both axes as `[numerator, denominator]`, if this target has one.
    pub(super) fn get_common_scale(self, extent: [f64; 2]) -> Option<[f64; 2]> {
        let (Self::NotLarger(bounds) | Self::NotSmaller(bounds)) = self else { return None };
        let [y, x] = [0, 1].map(|axis| [bounds[axis] as f64, extent[axis]]);
        Some(if (y[0] * x[1] < x[0] * y[1]) == matches!(self, Self::NotLarger(_)) { y } else { x })
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::Scale([1.0; 2])
    }
}

/// The direction in which a side is rounded to a multiple. The result is at least one multiple.
///
/// # Example
///
/// ```
/// use burn_imgproc::{MultipleRounding, prelude::*};
///
/// let resize = Resize::scale(1.0).only_shrink().multiple_of(32);
/// let size = |rounding| resize.clone().multiple_rounding(rounding).output_size([500, 650]);
/// assert_eq!(size(MultipleRounding::Nearest), Ok([512, 640]));
/// assert_eq!(size(MultipleRounding::Down), Ok([480, 640]));
/// assert_eq!(size(MultipleRounding::Up), Ok([512, 672]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MultipleRounding {
    /// To the nearest multiple, and to the even one on a tie, as Python's `round` does.
    Nearest,
    /// To the largest multiple that is not above the side.
    Down,
    /// To the smallest multiple that is not below the side.
    Up,
}
