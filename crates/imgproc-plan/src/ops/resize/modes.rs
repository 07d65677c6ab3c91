//! The enums and the region of a resize.

use serde::{Deserialize, Serialize};

/// The interpolation filter.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.0, 8.0, 16.0, 24.0]], &device);
/// let halve = |filter| row.clone().resize(Resize::to([1, 2]).filter(filter)).into_data();
/// assert_eq!(halve(Filter::Nearest), TensorData::from([[8f32, 24.0]]));
/// assert_eq!(halve(Filter::Area), TensorData::from([[4f32, 20.0]]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias = "interpolation")]
#[non_exhaustive]
pub enum Filter {
    /// Nearest neighbor: one sample, unchanged.
    Nearest,
    /// The triangle filter.
    #[default]
    Bilinear,
    /// Keys' cubic filter.
    Bicubic,
    /// The windowed sinc of three lobes, as in Pillow.
    Lanczos3,
    /// The windowed sinc of four lobes, as in OpenCV.
    Lanczos4,
    /// The mean over the area that an output covers. Pillow and PyTorch count whole pixels only.
    Area,
}

/// The coordinate transformation: the source coordinate of output `i`, for `m` outputs, `n` source
/// samples and `r` source pixels per output pixel.
///
/// These are the values of ONNX's `coordinate_transformation_mode`.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{Coordinates, prelude::*};
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.0, 8.0, 16.0]], &device);
/// let at = |mode| row.clone().resize(Resize::to([1, 2]).antialias(false).coordinates(mode));
/// assert_eq!(at(Coordinates::HalfPixel).into_data(), TensorData::from([[2f32, 14.0]]));
/// assert_eq!(at(Coordinates::AlignCorners).into_data(), TensorData::from([[0f32, 16.0]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias = "coordinate_transformation_mode")]
#[non_exhaustive]
pub enum Coordinates {
    /// `(i + 0.5) r - 0.5`.
    HalfPixel,
    /// As `HalfPixel`, but centred where `m r` differs from `n`.
    HalfPixelSymmetric,
    /// `(i + 0.5) r`, which ONNX calls `tf_half_pixel_for_nn`.
    HalfPixelUnshifted,
    /// As `HalfPixel`, but a single output is at 0.
    PytorchHalfPixel,
    /// `i (n - 1) / (m - 1)`.
    AlignCorners,
    /// `i r`.
    Asymmetric,
    /// Evenly from `start (n - 1)` to `end (n - 1)`, which may run backwards or leave the image.
    CropAndResize {
        /// The coordinate of the first output, from 0 to 1 across the image, as `[y, x]`.
        start: [f64; 2],
        /// The coordinate of the last output.
        end: [f64; 2],
        /// The value of outputs outside the image.
        extrapolation: f64,
    },
}

/// How [`Filter::Nearest`] rounds a source coordinate: ONNX's `nearest_mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NearestMode {
    /// The closer sample, and the lower on a tie.
    RoundPreferFloor,
    /// The closer sample, and the higher on a tie.
    RoundPreferCeil,
    /// The lower sample.
    Floor,
    /// The higher sample.
    Ceil,
}

/// When integers are rounded, halves upwards, and clamped to the range of their dtype. Floats never
/// are.
///
/// # Example
///
/// ```
/// use burn::{prelude::*, tensor::DType};
/// use burn_imgproc::{Rounding, prelude::*};
///
/// # let device = Device::flex();
/// let bytes = Tensor::<2, Int>::from_data([[0u8, 1], [0, 0]], (&device, DType::U8));
/// let mean = |rounding| bytes.clone().resize(Resize::to([1, 1]).rounding(rounding)).into_data();
/// assert_eq!(mean(Rounding::EachPass), TensorData::from([[1u8]])); // 0.5 rounds up in each pass.
/// assert_eq!(mean(Rounding::Once), TensorData::from([[0u8]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rounding {
    /// After the horizontal pass and again after the vertical one, as in Pillow.
    EachPass,
    /// After both passes, as in OpenCV and ONNX.
    Once,
    /// Only where the result is itself an integer.
    Never,
}

/// A region of interest (ROI): a rectangle within an image, in pixels from its top left corner. Fractions are allowed.
///
/// As with Pillow's `box`, a filter reads the source pixels around the region.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.0, 8.0, 16.0, 24.0]], &device);
/// let part = Resize::scale(1.0).region([0.0, 0.5], [1.0, 2.0]); // The scale is of the region.
/// assert_eq!(row.resize(part).into_data(), TensorData::from([[4f32, 12.0]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[doc(alias = "roi")]
pub struct Region {
    /// The top left corner, as `[y, x]`.
    pub origin: [f64; 2],
    /// The height and width.
    pub size: [f64; 2],
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn region_rejects_unknown_fields() {
        let parse = serde_json::from_str::<Region>;
        assert!(parse(r#"{"origin": [0, 0], "size": [1, 1]}"#).is_ok());
        assert!(parse(r#"{"origin": [0, 0], "size": [1, 1], "end": 8}"#).is_err());
    }
}
