//! The detector's options and their validation.

use burn::tensor::DType;
use burn_imgproc::extension::get_numeric_pixel_type;
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::math::intensity::IntensityMapping;
use crate::math::scale_space::{
    MAX_LAYER_COUNT, MAX_OCTAVE_COUNT, MAX_SIZE, ScaleSpace, get_filter_side,
};

/// The options of OpenCV's SURF, with its defaults.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SurfOptions {
    /// The value that the Hessian determinant must exceed, for intensities from 0 to 255.
    #[doc(alias = "hessianThreshold")]
    pub threshold: f32,
    /// The number of octaves, from 1 to 7.
    #[doc(alias = "nOctaves")]
    pub octaves: usize,
    /// The number of layers of each octave that are searched for keypoints, from 1 to 8.
    #[doc(alias = "nOctaveLayers")]
    pub layers: usize,
    /// Whether a descriptor has 128 values instead of 64.
    pub extended: bool,
    /// Whether to skip orientation assignment (U-SURF). Every angle is then 270°.
    pub upright: bool,
    /// The maximum number of keypoints in an image; the strongest are kept. If it is set, detection
    /// does not synchronize with the device.
    pub max_features: Option<usize>,
    /// The values of black and white. Float images require it, and u8 images ignore it.
    pub range: Option<[f32; 2]>,
}

impl Default for SurfOptions {
    fn default() -> Self {
        Self {
            threshold: 100.0,
            octaves: 4,
            layers: 3,
            extended: false,
            upright: false,
            max_features: None,
            range: None,
        }
    }
}

impl SurfOptions {
    /// The number of values in a descriptor.
    pub fn descriptor_len(&self) -> usize {
        if self.extended { 128 } else { 64 }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let Self { threshold, octaves, layers, max_features, .. } = *self;
        if !(0.0..=f32::MAX).contains(&threshold) {
            return Err(Error::new("`threshold`", threshold, "finite and at least 0"));
        }
        for (parameter, count, max_count) in [
            ("`octaves`", octaves, MAX_OCTAVE_COUNT),
            ("`layers`", layers, MAX_LAYER_COUNT),
            ("`max_features`", max_features.unwrap_or(1), i32::MAX as usize),
        ] {
            if !(1..=max_count).contains(&count) {
                return Err(Error::new(parameter, count, format_args!("from 1 to {max_count}")));
            }
        }
        match get_filter_side(octaves - 1, layers + 1) {
            ..=MAX_SIZE => Ok(()),
            side => Err(Error::new(
                "the largest filter for `octaves` and `layers`",
                format_args!("{side} pixels wide ({octaves} octaves, {layers} layers)"),
                format_args!("at most {MAX_SIZE} pixels wide"),
            )),
        }
    }

    /// Validates the options, and returns the scale space of a batch of this shape.
    pub(crate) fn get_scale_space(&self, [_, size @ ..]: [usize; 3]) -> Result<ScaleSpace> {
        self.validate().map(|()| ScaleSpace::new(size, self.octaves, self.layers))
    }

    /// Validates `dtype` and `self.range`, and returns the conversion of such images to 8 bits.
    pub(crate) fn get_intensity_mapping(&self, dtype: DType) -> Result<IntensityMapping> {
        if get_numeric_pixel_type(dtype)? == imgproc_plan::Pixel::Byte {
            return Ok(IntensityMapping::IDENTITY);
        }
        let Some([black, white]) = self.range else {
            let allowed = "set for images other than u8, for example to [0, 1] or [0, 255]";
            return Err(Error::new("`range`", "`None`", allowed));
        };
        let scale = 255.0 / (white - black);
        if !(scale.is_normal() && scale > 0.0) {
            let range = format_args!("[{black}, {white}]");
            return Err(Error::new("`range`", range, "two finite numbers in increasing order"));
        }
        Ok(IntensityMapping { black, scale })
    }
}
