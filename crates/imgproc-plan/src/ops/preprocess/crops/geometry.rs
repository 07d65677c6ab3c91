//! The position of a box in its frame and in its crop, shared by the CPU routine and the kernel.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

use crate::common::float::is_finite;

/// The length of a row of a mapping table. A row holds four `[y, x]` pairs: the origin, the ratio,
/// and the start and end of the content.
pub const MAPPING_LEN: usize = 8;

/// A box with a shorter side is empty.
const MIN_BOX_SIDE: f32 = 1e-3;

/// A sample this close before an edge of the frame, in output pixels, is on that edge. So rounding
/// errors do not decide whether it is visible.
const EDGE_TOLERANCE: f32 = 1e-3;

/// The options of crops as run-time values, so that one kernel serves all of them.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct CropGeometry {
    /// The index of the vertical value in each pair of a box.
    pub y_index: usize,
    /// The coefficient of a box's second pair in its start. That of the first pair is 1.
    pub start_second_coefficient: f32,
    /// The coefficient of a box's first pair in its end.
    pub end_first_coefficient: f32,
    /// The coefficient of a box's second pair in its end.
    pub end_second_coefficient: f32,
    /// The height of a crop.
    pub height: f32,
    /// The width of a crop.
    pub width: f32,
    /// Nonzero if a box keeps its aspect ratio.
    pub keeps_aspect_ratio: u32,
    /// The fraction of the padding that precedes the content.
    pub leading_padding_fraction: f32,
    /// The [`SampleGrid::shift`] of the coordinate mode.
    pub sample_shift: f32,
    /// The [`SampleGrid::phase`] of the coordinate mode.
    pub sample_phase: f32,
    /// 1 if the outermost samples lie on the centers of the outermost pixels of a box, and else 0.
    pub corner_inset: f32,
    /// Nonzero if the only output of an axis samples the first pixel of a box.
    pub pins_single_output: u32,
    /// 0.5 if sample positions are floored, which moves them by half an output pixel, and else 0.
    pub floor_bias: f32,
    /// How far a box may extend beyond its frame, as a fraction of the frame's longer side.
    pub margin_fraction: f32,
}

/// One axis of a box that is clipped to its frame and the margin around it.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct CropAxis {
    /// The start of the box in the frame.
    pub start: f32,
    /// The length of the box in the frame.
    pub extent: f32,
    /// The start of the content in the crop.
    pub offset: f32,
    /// The length of the content in the crop. It is zero for an empty box.
    pub len: f32,
    /// The first output of the content that samples the frame. Those before it are padding.
    pub visible_start: f32,
    /// The end of the outputs of the content that sample the frame.
    pub visible_end: f32,
}

/// The sample positions along one axis. Measured from the start of the box, output `i` samples at
/// `shift + (i + phase) * extent / len`. Pixel centers lie at odd multiples of 0.5 in the frame.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct SampleGrid {
    /// An offset in source pixels.
    pub shift: f32,
    /// An offset in output pixels.
    pub phase: f32,
    /// The numerator of the distance between samples.
    pub extent: f32,
    /// The denominator of the distance between samples: an integer of at least 1.
    pub len: f32,
}

/// The start and extent of one axis of a box. The extent is zero if a value is not finite.
#[cfg_attr(feature = "cube", cube)]
fn clip_to_frame(
    first: f32,
    second: f32,
    geometry: &CropGeometry,
    side: f32,
    margin: f32,
) -> (f32, f32) {
    let is_valid = is_finite(first) && is_finite(second) && first.abs() + second.abs() < 1e30;
    let (low, high) = (0.0f32 - margin, side + margin);
    let start = (first + geometry.start_second_coefficient * second).clamp(low, high);
    let end = (geometry.end_first_coefficient * first + geometry.end_second_coefficient * second)
        .clamp(low, high);
    (if is_valid { start } else { 0.0f32 }, if is_valid { end - start } else { 0.0f32 })
}

#[cfg_attr(feature = "cube", cube)]
fn fit_to_crop(
    start: f32,
    extent: f32,
    ratio: f32,
    side: f32,
    geometry: &CropGeometry,
    has_area: bool,
) -> CropAxis {
    let scaled_len = (extent / ratio + 0.5).floor().clamp(1.0, side);
    let len = if geometry.keeps_aspect_ratio != 0 { scaled_len } else { side };
    let offset = ((side - len) * geometry.leading_padding_fraction).floor();
    let content_len = if has_area { len } else { 0.0f32 };
    CropAxis {
        start,
        extent,
        offset: if has_area { offset } else { 0.0f32 },
        len: content_len,
        visible_start: content_len.min(0.0f32),
        visible_end: content_len,
    }
}

/// The number of outputs of `axis` whose sample positions are before `position` in the frame.
#[cfg_attr(feature = "cube", cube)]
fn count_outputs_before(axis: &CropAxis, geometry: &CropGeometry, position: f32) -> f32 {
    let grid = get_sample_grid(axis, geometry);
    let index = (position - axis.start - grid.shift) * grid.len / grid.extent.max(MIN_BOX_SIDE);
    (index - grid.phase - EDGE_TOLERANCE).ceil().clamp(0.0, axis.len)
}

/// `axis`, without the outputs whose sample positions are outside a frame of length `side`.
#[cfg_attr(feature = "cube", cube)]
fn hide_outside(axis: &CropAxis, geometry: &CropGeometry, side: f32) -> CropAxis {
    let mut visible_start = 0.0f32;
    let mut visible_end = axis.visible_end;
    if geometry.margin_fraction > 0.0 {
        if axis.start < 0.0 {
            visible_start = count_outputs_before(axis, geometry, 0.0f32);
        }
        if axis.start + axis.extent > side {
            visible_end = count_outputs_before(axis, geometry, side);
        }
    }
    let (start, extent, offset, len) = (axis.start, axis.extent, axis.offset, axis.len);
    CropAxis { start, extent, offset, len, visible_start, visible_end }
}

/// The vertical and the horizontal axis of box `index`, in a frame of the given size.
#[cfg_attr(feature = "cube", cube)]
pub fn locate_box(
    boxes: &[f32],
    index: usize,
    geometry: &CropGeometry,
    frame_height: f32,
    frame_width: f32,
) -> (CropAxis, CropAxis) {
    let (y, x) = (4 * index + geometry.y_index, 4 * index + 1 - geometry.y_index);
    let margin = frame_height.max(frame_width) * geometry.margin_fraction;
    let (top, height) = clip_to_frame(boxes[y], boxes[y + 2], geometry, frame_height, margin);
    let (left, width) = clip_to_frame(boxes[x], boxes[x + 2], geometry, frame_width, margin);
    let ratio = (height / geometry.height).max(width / geometry.width);
    let has_area = height.min(width) >= MIN_BOX_SIDE;
    let rows = fit_to_crop(top, height, ratio, geometry.height, geometry, has_area);
    let columns = fit_to_crop(left, width, ratio, geometry.width, geometry, has_area);
    (hide_outside(&rows, geometry, frame_height), hide_outside(&columns, geometry, frame_width))
}

/// The sample positions of `axis`.
#[cfg_attr(feature = "cube", cube)]
pub fn get_sample_grid(axis: &CropAxis, geometry: &CropGeometry) -> SampleGrid {
    let is_pinned = axis.len <= 1.0 && geometry.pins_single_output != 0;
    let inset = if is_pinned { 0.0f32 } else { geometry.corner_inset };
    SampleGrid {
        shift: if is_pinned { 0.5f32 } else { geometry.sample_shift },
        phase: if is_pinned { 0.0f32 } else { geometry.sample_phase },
        extent: axis.extent - inset,
        len: axis.len.max(1.0) - inset,
    }
}

/// Writes one axis of a row of a mapping table, starting at `mapping[index]`.
#[cfg_attr(feature = "cube", cube)]
pub fn write_mapping(axis: &CropAxis, geometry: &CropGeometry, mapping: &mut [f32], index: usize) {
    let grid = get_sample_grid(axis, geometry);
    let ratio = if axis.len > 0.0 && grid.extent > 0.0 { grid.extent / grid.len } else { 1.0f32 };
    let shift = grid.shift + (grid.phase - 0.5) * ratio + geometry.floor_bias * (ratio - 1.0);
    mapping[index] = axis.start + shift - axis.offset * ratio;
    mapping[index + 2] = ratio;
    mapping[index + 4] = axis.offset + axis.visible_start;
    mapping[index + 6] = axis.offset + axis.visible_end;
}
