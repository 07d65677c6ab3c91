//! The pixel formats of frames.

use serde::{Deserialize, Serialize};

use super::yuv::Yuv;

/// The number of channels that are read from a frame, and the number of output channels.
pub const CHANNEL_COUNT: usize = 3;

/// The pixel format of a frame. Every format is read as red, green and blue.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{Format, prelude::*};
///
/// # let device = Device::flex();
/// let pixel = Frames::upload_as(Format::Bgra, [([30, 20, 10, 255], [1, 1])], &device).unwrap();
/// let rgb = Preprocess::new([1, 1]).scale(1.0).forward(pixel).images;
/// assert_eq!(rgb.into_data(), TensorData::from([[[[10f32]], [[20.0]], [[30.0]]]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias = "PixelFormat")]
#[non_exhaustive]
pub enum Format {
    /// Three bytes per pixel: red, green and blue.
    Rgb,
    /// Three bytes per pixel: blue, green and red, as in OpenCV.
    Bgr,
    /// Four bytes per pixel: red, green, blue and an alpha that is ignored.
    Rgba,
    /// Four bytes per pixel: blue, green, red and an alpha that is ignored.
    Bgra,
    /// Grayscale, with one byte per pixel.
    #[doc(alias = "Gray", alias = "Grayscale")]
    Grey,
    /// A Y plane, then a plane with an interleaved U and V for each block of 2 × 2 pixels.
    Nv12(Yuv),
    /// A Y plane, then a U plane and a V plane with one value for each block of 2 × 2 pixels.
    #[doc(alias = "Yuv420p")]
    I420(Yuv),
}

impl Format {
    /// The number of bytes per pixel in the first plane.
    pub fn pixel_bytes(self) -> usize {
        match self {
            Self::Rgb | Self::Bgr => 3,
            Self::Rgba | Self::Bgra => 4,
            Self::Grey | Self::Nv12(_) | Self::I420(_) => 1,
        }
    }

    /// For a YUV format, its color space and the stride in bytes between consecutive U values.
    pub fn chroma(self) -> Option<(Yuv, usize)> {
        match self {
            Self::Nv12(yuv) => Some((yuv, 2)),
            Self::I420(yuv) => Some((yuv, 1)),
            _ => None,
        }
    }

    pub(super) fn is_blue_first(self) -> bool {
        matches!(self, Self::Bgr | Self::Bgra)
    }
}
