//! RoIAlign: its options, and the sample positions that the CPU routine and the kernels share.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};

use super::options::validate_warp_size;
use crate::point::{NearestTie, SampleRule, is_valid_position};
use crate::{Border, Error, Extent, Layout, Result, validate_equal, validate_that};

/// The maximum number of samples along each side of a bin. It bounds the time for a box of any size,
/// and Mesa's software driver ends a unit's loops after 65,535 iterations.
pub const MAX_SAMPLING_RATIO: usize = 240;
const MAX_SAMPLING_RATIO_F32: f32 = MAX_SAMPLING_RATIO as f32;

/// How RoIAlign combines the samples of a bin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RoiPooling {
    /// The mean of the samples, as in torchvision.
    #[default]
    Average,
    /// ONNX's mode `max`: the largest product of a pixel and its bilinear weight, over all samples.
    /// It has no gradient.
    MaxWeightedTap,
}

/// The options of RoIAlign. The defaults are torchvision's, with a size of 7 × 7.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoiAlignOptions {
    /// The height and width of each output, in bins.
    pub size: [usize; 2],
    /// The factor from the coordinates of a box to those of the features.
    pub spatial_scale: f64,
    /// The number of samples along each side of a bin, at most 240. With 0, it is the side of the
    /// bin in pixels, rounded up, and at most 240.
    pub sampling_ratio: usize,
    /// Whether the center of a pixel is at its index plus 0.5 in the coordinates of a box. Otherwise
    /// it is at its index, and the sides of a box are at least 1.
    pub aligned: bool,
    /// How the samples of a bin are combined.
    pub pooling: RoiPooling,
}

impl Default for RoiAlignOptions {
    fn default() -> Self {
        let pooling = RoiPooling::Average;
        Self { size: [7, 7], spatial_scale: 1.0, sampling_ratio: 0, aligned: false, pooling }
    }
}

/// A validated RoIAlign. Its boxes are contiguous f32.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoiPlan {
    /// The shape of the features.
    pub feature_shape: [usize; 4],
    /// The shape of the output.
    pub output_shape: [usize; 4],
    /// How the samples of a bin are combined.
    pub pooling: RoiPooling,
    /// The argument of [`locate_roi()`].
    pub geometry: RoiGeometry,
}

/// The options of RoIAlign as run-time values, so that one kernel serves all of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct RoiGeometry {
    /// The number of consecutive boxes of each image. With 0, a box starts with its image's index.
    pub boxes_per_image: usize,
    /// The number of images.
    pub image_count: f32,
    /// The number of rows of bins.
    pub row_count: f32,
    /// The number of columns of bins.
    pub column_count: f32,
    /// See [`RoiAlignOptions::spatial_scale`].
    pub spatial_scale: f32,
    /// See [`RoiAlignOptions::sampling_ratio`].
    pub sampling_ratio: f32,
    /// Nonzero if [`RoiAlignOptions::aligned`].
    pub is_aligned: u32,
}

impl RoiAlignOptions {
    /// Validates the options for `box_count` boxes. See [`RoiGeometry::boxes_per_image`].
    pub fn plan(
        &self,
        feature_shape @ [image_count, channel_count, height, width]: [usize; 4],
        box_count: usize,
        boxes_per_image: usize,
    ) -> Result<RoiPlan> {
        let Self { size, spatial_scale, sampling_ratio, aligned, pooling } = *self;
        validate_warp_size("the size of `features`", [height, width])?;
        validate_warp_size("`size`", size)?;
        if !(spatial_scale as f32).is_finite() {
            return Err(Error::new("`spatial_scale`", spatial_scale, "finite as f32"));
        }
        if sampling_ratio > MAX_SAMPLING_RATIO {
            let allowed = format_args!("at most {MAX_SAMPLING_RATIO}");
            return Err(Error::new("`sampling_ratio`", sampling_ratio, allowed));
        }
        let geometry = RoiGeometry {
            boxes_per_image,
            image_count: image_count as f32,
            row_count: size[0] as f32,
            column_count: size[1] as f32,
            spatial_scale: spatial_scale as f32,
            sampling_ratio: sampling_ratio as f32,
            is_aligned: aligned.into(),
        };
        let output_shape = [box_count, channel_count, size[0], size[1]];
        Ok(RoiPlan { feature_shape, output_shape, pooling, geometry })
    }
}

impl RoiPlan {
    /// Checks a decoded plan for boxes of `box_shape`.
    pub fn validate(&self, box_shape: &[usize]) -> Result<()> {
        let [box_count, _, height, width] = self.output_shape;
        let RoiGeometry { boxes_per_image, spatial_scale, sampling_ratio, is_aligned, .. } =
            self.geometry;
        let options = RoiAlignOptions {
            size: [height, width],
            spatial_scale: spatial_scale.into(),
            sampling_ratio: sampling_ratio as usize,
            aligned: is_aligned != 0,
            pooling: self.pooling,
        };
        let expected = options.plan(self.feature_shape, box_count, boxes_per_image)?;
        validate_equal("the plan", *self, expected)?;
        let is_valid = match *box_shape {
            [count, 5] => [count, boxes_per_image] == [box_count, 0],
            [image_count, count, 4] => {
                [image_count, count, image_count * count]
                    == [self.feature_shape[0], boxes_per_image, box_count]
            }
            _ => false,
        };
        validate_that(is_valid, "the shape of `boxes`", box_shape, "that of the plan")
    }

    /// The layout of features with `strides`, whose channels may be planar, and whether those
    /// channels are interleaved.
    pub fn get_feature_layout(&self, strides: [isize; 4]) -> (Layout, bool) {
        let [images, channels, rows, columns] = std::array::from_fn(|axis| Extent {
            len: self.feature_shape[axis],
            stride: strides[axis],
        });
        let is_interleaved = Layout::new(&self.feature_shape, strides).channels.len > 1;
        (Layout { batch_axes: vec![images], rows, columns, channels }, is_interleaved)
    }

    /// The strides of a dense output.
    pub fn get_output_strides(&self, is_interleaved: bool) -> [usize; 4] {
        let [_, channel_count, height, width] = self.output_shape;
        let box_stride = channel_count * height * width;
        match is_interleaved {
            true => [box_stride, 1, width * channel_count, channel_count],
            false => [box_stride, height * width, width, 1],
        }
    }

    /// The rule for the taps of a sample.
    pub fn rule(&self) -> SampleRule {
        SampleRule::new(Border::Replicate, NearestTie::Even)
    }
}

/// The samples of a box along one axis.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct RoiAxis {
    start: f32,
    bin_size: f32,
    sample_spacing: f32,
    /// The number of samples along a bin. It is zero for an invalid box.
    pub sample_count: usize,
}

/// The samples of a box.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct Roi {
    /// The index of its image, which is zero for an invalid box.
    pub image_index: usize,
    /// The vertical axis.
    pub rows: RoiAxis,
    /// The horizontal axis.
    pub columns: RoiAxis,
    /// The weight of each sample in the mean of its bin.
    pub sample_weight: f32,
}

#[cfg_attr(feature = "cube", cube)]
fn locate_axis(
    first: f32,
    last: f32,
    bin_count: f32,
    is_valid: bool,
    geometry: &RoiGeometry,
) -> RoiAxis {
    let offset = if geometry.is_aligned != 0 { 0.5f32 } else { 0.0f32 };
    let start = first * geometry.spatial_scale - offset;
    let extent = (last - first) * geometry.spatial_scale;
    let side = if geometry.is_aligned != 0 { extent } else { extent.max(1.0f32) };
    let bin_size = side / bin_count;
    // A GPU's division is not exact, so the product decides whether to round up.
    let nearest_count = (bin_size + 0.5).floor();
    let adaptive_count =
        if nearest_count * bin_count < side { nearest_count + 1.0 } else { nearest_count };
    let requested_count =
        if geometry.sampling_ratio > 0.0 { geometry.sampling_ratio } else { adaptive_count };
    let count = if is_valid { requested_count.clamp(0.0, MAX_SAMPLING_RATIO_F32) } else { 0.0f32 };
    RoiAxis {
        start,
        bin_size,
        sample_spacing: bin_size / count.max(1.0f32),
        sample_count: count as usize,
    }
}

/// The samples of box `index`. A box with a non-finite value or without an image has none.
#[cfg_attr(feature = "cube", cube)]
pub fn locate_roi(boxes: &[f32], index: usize, geometry: &RoiGeometry) -> Roi {
    let has_image_index = geometry.boxes_per_image == 0;
    let start = if has_image_index { 5 * index + 1 } else { 4 * index };
    let (left, top) = (boxes[start], boxes[start + 1]);
    let (right, bottom) = (boxes[start + 2], boxes[start + 3]);
    let magnitude = left.abs() + top.abs() + right.abs() + bottom.abs();
    let mut is_valid = is_valid_position(magnitude * geometry.spatial_scale);
    let mut image_index = 0usize;
    if has_image_index {
        let value = boxes[start - 1];
        is_valid =
            is_valid && is_valid_position(value) && value >= 0.0 && value < geometry.image_count;
        if is_valid {
            image_index = value as usize;
        }
    } else {
        image_index = index / geometry.boxes_per_image;
    }
    let rows = locate_axis(top, bottom, geometry.row_count, is_valid, geometry);
    let columns = locate_axis(left, right, geometry.column_count, is_valid, geometry);
    let sample_weight = 1.0f32 / ((rows.sample_count * columns.sample_count) as f32).max(1.0f32);
    Roi { image_index, rows, columns, sample_weight }
}

/// The position of `sample` of `bin`, clamped to an axis of `len` pixels, and whether it is at most
/// one pixel from the center of a pixel. Other samples are zero.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn locate_roi_sample(axis: &RoiAxis, bin: usize, sample: usize, len: f32) -> (f32, bool) {
    let position =
        axis.start + bin as f32 * axis.bin_size + (sample as f32 + 0.5) * axis.sample_spacing;
    (position.max(0.0f32).min(len - 1.0), position >= -1.0f32 && position <= len)
}
