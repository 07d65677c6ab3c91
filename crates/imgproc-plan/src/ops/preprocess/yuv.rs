//! Conversion from YUV to RGB, shared by the CPU routines and the kernels.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};

/// The color space of a YUV frame. A pixel takes the U and V of its 2 × 2 block, as in OpenCV.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{Format, Matrix, Yuv, YuvRange, prelude::*};
///
/// # let device = Device::flex();
/// let nv12 = Format::Nv12(Yuv { matrix: Matrix::Bt601, range: YuvRange::Limited });
/// let red = Frames::upload_as(nv12, [([81, 81, 81, 81, 90, 240], [2, 2])], &device).unwrap();
/// let rgb = Preprocess::new([1, 1]).scale(1.0).forward(red).images;
/// assert_eq!(rgb.into_data(), TensorData::from([[[[254f32]], [[0.0]], [[0.0]]]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[doc(alias = "YCbCr", alias = "ColorSpace")]
pub struct Yuv {
    /// The weights of red, green and blue in Y.
    pub matrix: Matrix,
    /// The range of Y, U and V.
    pub range: YuvRange,
}

/// The color matrix (matrix coefficients) of a YUV frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias = "ColorMatrix", alias = "MatrixCoefficients")]
#[non_exhaustive]
pub enum Matrix {
    /// Standard definition, JPEG and most webcams. OpenCV assumes it, with the limited range.
    Bt601,
    /// High definition.
    Bt709,
    /// Ultra-high definition, with non-constant luminance.
    Bt2020,
}

/// The range of the values of a YUV frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum YuvRange {
    /// 16 to 235 for Y, and 16 to 240 for U and V, as in video. A Y below 16 is black.
    Limited,
    /// 0 to 255, as in JPEG.
    Full,
}

/// The coefficients of a conversion to RGB values from 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct YuvCoefficients {
    /// The Y of black.
    pub black_luma: f32,
    /// The coefficient of Y in all three channels.
    pub luma_gain: f32,
    /// The coefficient of V in red.
    pub red_v: f32,
    /// The coefficient of U in green.
    pub green_u: f32,
    /// The coefficient of V in green.
    pub green_v: f32,
    /// The coefficient of U in blue.
    pub blue_u: f32,
}

impl Yuv {
    /// The coefficients of the conversion to RGB.
    pub fn coefficients(self) -> YuvCoefficients {
        let (red, blue) = match self.matrix {
            Matrix::Bt601 => (0.299, 0.114),
            Matrix::Bt709 => (0.2126, 0.0722),
            Matrix::Bt2020 => (0.2627, 0.0593),
        };
        let (black_luma, luma_span, chroma_span) = match self.range {
            YuvRange::Limited => (16.0, 219.0, 224.0),
            YuvRange::Full => (0.0, 255.0, 255.0),
        };
        let [red_v, blue_u] = [red, blue].map(|weight| 2.0 * (1.0 - weight) / chroma_span);
        let [green_v, green_u] = [red * red_v, blue * blue_u].map(|term| term / (red + blue - 1.0));
        YuvCoefficients { black_luma, luma_gain: 1.0 / luma_span, red_v, green_u, green_v, blue_u }
    }
}

/// The U and V of gray.
pub const NEUTRAL_CHROMA: f32 = 128.0;

/// The terms of the conversion that the pixels of a 2 × 2 block share.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct ChromaTerms {
    red: f32,
    green: f32,
    blue: f32,
}

/// The terms for a block whose chroma, minus [`NEUTRAL_CHROMA`], is `u` and `v`.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_chroma_terms(coefficients: &YuvCoefficients, u: f32, v: f32) -> ChromaTerms {
    let base = -(coefficients.luma_gain * coefficients.black_luma);
    ChromaTerms {
        red: base + coefficients.red_v * v,
        green: base + coefficients.green_u * u + coefficients.green_v * v,
        blue: base + coefficients.blue_u * u,
    }
}

/// The red, green and blue of a pixel, from 0 to 1.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn convert_to_rgb(
    coefficients: &YuvCoefficients,
    chroma: &ChromaTerms,
    luma: f32,
) -> (f32, f32, f32) {
    let luma = luma.max(coefficients.black_luma);
    (
        (coefficients.luma_gain * luma + chroma.red).clamp(0.0, 1.0),
        (coefficients.luma_gain * luma + chroma.green).clamp(0.0, 1.0),
        (coefficients.luma_gain * luma + chroma.blue).clamp(0.0, 1.0),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yuv_rejects_unknown_fields() {
        let parse = serde_json::from_str::<Yuv>;
        assert!(parse(r#"{"matrix": "bt601", "range": "full"}"#).is_ok());
        assert!(parse(r#"{"matrix": "bt601", "range": "full", "bits": 8}"#).is_err());
    }
}
