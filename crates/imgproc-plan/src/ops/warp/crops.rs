//! The options and the plan of warped crops.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::options::{RemapOptions, WarpFilter, validate_warp_size};
use super::plan::validate_border;
use super::regions::{QUADRILATERAL_LEN, ROTATED_BOX_LEN, RegionGeometry};
use crate::ops::preprocess::crops::Fit;
use crate::ops::preprocess::{
    CHANNEL_COUNT, Fill, FrameSet, Normalization, NormalizationPlan, PreprocessOptions,
};
use crate::point::{NearestTie, SampleRule};
use crate::{Border, Error, Result, validate_equal, validate_that};

/// Which side of a rotated box becomes the top of its crop. A rectangle has four descriptions, a
/// quarter turn apart, and `minAreaRect` may return any of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BoxOrientation {
    /// The box's own width and angle.
    #[default]
    AsGiven,
    /// The description whose angle is above -45 and at most 45 degrees.
    Upright,
    /// The description whose width is the longer side, and whose angle is above -90 and at most 90
    /// degrees. This suits lines of text.
    Landscape,
}

/// The meaning of the values of one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RegionFormat {
    /// The center, the width, the height and the angle in degrees.
    RotatedBox,
    /// Four points.
    Quadrilateral,
    /// The rows of a matrix.
    Matrix {
        /// 2 or 3.
        row_count: usize,
        /// Whether it maps the crop to the frame.
        is_inverse: bool,
    },
}

/// The geometry and the filter of warped crops.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WarpCropOptions {
    /// The height and width of each crop. The default is 112 × 112.
    pub size: [usize; 2],
    /// The interpolation filter.
    pub filter: WarpFilter,
    /// Whether a pixel of a crop that shrinks its region is the mean of several samples.
    pub antialias: bool,
    /// What is read outside the frame. `None` selects the fill value of the preprocessing, and a
    /// constant is an intensity from 0 to 255 that replaces that fill value.
    pub border: Option<Border>,
    /// How a rotated box or a quadrilateral is scaled to `size`.
    pub fit: Fit,
    /// Which side of a rotated box becomes the top of its crop.
    pub orientation: BoxOrientation,
}

impl Default for WarpCropOptions {
    fn default() -> Self {
        Self {
            size: [112, 112],
            filter: RemapOptions::default().filter,
            antialias: false,
            border: None,
            fit: Fit::Stretch,
            orientation: BoxOrientation::AsGiven,
        }
    }
}

/// The validated warped crops of one batch of frames.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WarpCropPlan {
    /// The frames.
    pub frames: Arc<FrameSet>,
    /// The number of regions in each frame.
    pub regions_per_frame: usize,
    /// The options.
    pub options: WarpCropOptions,
    format: RegionFormat,
    normalization: NormalizationPlan,
}

impl WarpCropOptions {
    /// Validates the options for `frames` and their regions. `values` gives the channel order, the
    /// normalization and the fill value.
    pub fn plan(
        self,
        frames: Arc<FrameSet>,
        regions_per_frame: usize,
        format: RegionFormat,
        values: &PreprocessOptions,
    ) -> Result<WarpCropPlan> {
        validate_warp_size("`size`", self.size)?;
        frames.sizes().try_for_each(|size| validate_warp_size("the size of `frames`", size))?;
        let mut values = *values;
        let constant = self.border.map(validate_border).transpose()?;
        if let (Some(Border::Constant(_)), Some(intensity)) = (self.border, constant) {
            if !(0.0..=255.0).contains(&intensity) {
                return Err(Error::new("the constant of `border`", intensity, "from 0 to 255"));
            }
            values.fill = Fill::Level([intensity.round_ties_even() as u8; CHANNEL_COUNT]);
        }
        let normalization = NormalizationPlan::new(&values, frames.format())?;
        Ok(WarpCropPlan { frames, regions_per_frame, options: self, format, normalization })
    }
}

impl WarpCropPlan {
    /// Checks a decoded plan for tensors of frames and of regions with these shapes.
    pub fn validate(&self, frame_shape: &[usize], region_shape: &[usize]) -> Result<()> {
        let Self { frames, regions_per_frame, options, format, .. } = self.clone();
        frames.validate(frame_shape)?;
        let mut expected = vec![frames.sizes().len(), regions_per_frame];
        options.plan(frames, regions_per_frame, format, &PreprocessOptions::default())?;
        match format {
            RegionFormat::RotatedBox => expected.push(ROTATED_BOX_LEN),
            RegionFormat::Quadrilateral => expected.extend([4, 2]),
            RegionFormat::Matrix { row_count, .. } => {
                validate_that(matches!(row_count, 2 | 3), "`row_count`", row_count, "2 or 3")?;
                expected.extend([row_count, 3]);
            }
        }
        validate_equal("the shape of `regions`", region_shape, &expected)
    }

    /// The shape of the output.
    pub fn output_shape(&self) -> [usize; 4] {
        let [height, width] = self.options.size;
        [self.frames.sizes().len() * self.regions_per_frame, CHANNEL_COUNT, height, width]
    }

    /// The normalization of each channel of a frame.
    pub fn normalizations(&self) -> [Normalization; CHANNEL_COUNT] {
        self.normalization.channels()
    }

    /// Whether the last row of a crop's matrix is used.
    pub fn is_perspective(&self) -> bool {
        matches!(
            self.format,
            RegionFormat::Quadrilateral | RegionFormat::Matrix { row_count: 3, .. }
        )
    }

    /// The border mode, and the ties of the nearest filter, as in a warp.
    pub fn rule(&self) -> SampleRule {
        SampleRule::new(self.options.border.unwrap_or(Border::Constant(0.0)), NearestTie::Even)
    }

    /// The argument of [`write_record()`](super::write_record()).
    pub fn geometry(&self) -> RegionGeometry {
        let WarpCropOptions { size: [height, width], antialias, fit, orientation, .. } =
            self.options;
        let (region_len, is_inverse) = match self.format {
            RegionFormat::RotatedBox => (ROTATED_BOX_LEN, false),
            RegionFormat::Quadrilateral => (QUADRILATERAL_LEN, false),
            RegionFormat::Matrix { row_count, is_inverse } => (3 * row_count, is_inverse),
        };
        RegionGeometry {
            region_len,
            is_inverse: is_inverse.into(),
            height: height as f32,
            width: width as f32,
            keeps_aspect_ratio: u32::from(fit != Fit::Stretch),
            leading_padding_fraction: if fit == Fit::Centre { 0.5 } else { 0.0 },
            is_upright: u32::from(orientation == BoxOrientation::Upright),
            is_landscape: u32::from(orientation == BoxOrientation::Landscape),
            is_antialiased: antialias.into(),
        }
    }
}
