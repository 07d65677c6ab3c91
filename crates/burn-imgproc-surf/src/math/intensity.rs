//! Quantization to 8 bits, on which OpenCV's SURF is defined.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;
use imgproc_plan::is_nan;

/// Maps a pixel value `v` to the intensity `(v - black) * scale`.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "gpu", derive(CubeType, CubeLaunch))]
pub struct IntensityMapping {
    pub black: f32,
    pub scale: f32,
}

impl IntensityMapping {
    pub const IDENTITY: Self = Self { black: 0.0, scale: 1.0 };
}

/// The intensity of `value`, rounded and clamped to 0..=255. NaN gives 0.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn quantize_intensity(value: f32, mapping: &IntensityMapping) -> u32 {
    let intensity = (value - mapping.black) * mapping.scale;
    (if !is_nan(value) && intensity > 0.0 { intensity.min(255.0) + 0.5 } else { 0.0f32 }) as u32
}
