//! Presets for the conventions of other libraries.

use serde::{Deserialize, Serialize};

use super::modes::Filter;

/// A preset: the library whose results a resize reproduces.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[1.0, 2.0, 3.0, 4.0]], &device);
/// let halve = |like| row.clone().resize(Resize::to([1, 2]).nearest().like(like)).into_data();
/// assert_eq!(halve(Convention::OpenCv), TensorData::from([[1f32, 3.0]]));
/// assert_eq!(halve(Convention::Pillow), TensorData::from([[2f32, 4.0]]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[doc(alias = "preset")]
#[non_exhaustive]
pub enum Convention {
    /// Pillow's filters and `Lanczos4`, with an `Area` of fractional pixels, PyTorch's meaning of a
    /// scale, and exact source coordinates.
    #[default]
    Standard,
    /// `Image.resize`, and `ImageOps.scale` for a scale.
    Pillow,
    /// `cv::resize`.
    OpenCv,
    /// `torch.nn.functional.interpolate`.
    Torch,
    /// The resize layer of OpenCV's cuda4dnn backend.
    Cuda4dnn,
    /// ONNX's `Resize` with its default attributes, as ONNX Runtime computes it.
    Onnx,
}

impl Convention {
    pub(super) fn get_filters(self) -> &'static [Filter] {
        use Filter::*;
        match self {
            Self::Standard => &[Nearest, Bilinear, Bicubic, Lanczos3, Lanczos4, Area],
            Self::Pillow => &[Nearest, Bilinear, Bicubic, Lanczos3, Area],
            Self::OpenCv => &[Nearest, Bilinear, Bicubic, Lanczos4, Area],
            Self::Torch => &[Nearest, Bilinear, Bicubic, Area],
            Self::Cuda4dnn => &[Nearest, Bilinear],
            Self::Onnx => &[Nearest, Bilinear, Bicubic],
        }
    }

    /// Rounds the `product` of a side and a scale to the side of the output.
    pub(super) fn round_scaled_side(self, product: f64) -> f64 {
        match self {
            Self::Pillow | Self::OpenCv => product.round_ties_even(),
            _ => product.floor(),
        }
    }
}
