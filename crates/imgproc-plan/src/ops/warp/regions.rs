//! The transform of a warped crop from its region, shared by the CPU routine and the kernel.
//!
//! A *record* describes one crop in [`RECORD_LEN`] values: the rows of the matrix from the crop to
//! the frame, and then the fields whose indices are the constants here.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

use super::projection::{
    Projection, compose_projections, create_scaling, create_triple, get_corner_orientation,
    get_relative_point, invalidate_unless, is_invertible, map_square_to_points, project_point,
    read_matrix, resolve_matrix, write_projection,
};
use crate::compute_sine;
use crate::point::is_valid_position;

/// The index of the first column and row of the content, which is the crop without its padding.
pub const CONTENT_START: usize = 9;
/// The index of the column and row after the content.
pub const CONTENT_END: usize = 11;
/// The index of the numbers of samples along the width and the height of one pixel of the crop.
pub const SAMPLE_COUNTS: usize = 13;
/// The number of values in a record.
pub const RECORD_LEN: usize = 15;

/// The maximum number of samples along each side of a pixel of an antialiased crop.
pub const MAX_SAMPLE_COUNT: usize = 64;
const MAX_SAMPLE_COUNT_F32: f32 = MAX_SAMPLE_COUNT as f32;

/// A shrink ratio this close above an integer counts as that integer, so that rounding errors do
/// not decide the number of samples.
const RATIO_TOLERANCE: f32 = 1e-2;

pub(super) const ROTATED_BOX_LEN: usize = 5;
pub(super) const QUADRILATERAL_LEN: usize = 8;

/// The options of warped crops as run-time values, so that one kernel serves all of them.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct RegionGeometry {
    /// The number of values of a region: 5 for a rotated box, 8 for a quadrilateral, and 6 or 9 for
    /// a matrix.
    pub region_len: usize,
    /// Nonzero if a matrix maps the crop to the frame.
    pub is_inverse: u32,
    /// The height of a crop.
    pub height: f32,
    /// The width of a crop.
    pub width: f32,
    /// Nonzero if a box or a quadrilateral keeps its aspect ratio.
    pub keeps_aspect_ratio: u32,
    /// The fraction of the padding that precedes the content.
    pub leading_padding_fraction: f32,
    /// Nonzero if the angle of a box is reduced to at most 45 degrees.
    pub is_upright: u32,
    /// Nonzero if the longer side of a box becomes its width.
    pub is_landscape: u32,
    /// Nonzero if a pixel averages several samples where the crop shrinks.
    pub is_antialiased: u32,
}

/// The offset of sample `index` from the center of its pixel, which has `1 / inverse_count` of them.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn get_sample_offset(index: usize, inverse_count: f32) -> f32 {
    (index as f32 + 0.5) * inverse_count - 0.5
}

#[cfg_attr(feature = "cube", cube)]
fn compute_length(x: f32, y: f32) -> f32 {
    (x * x + y * y).sqrt()
}

/// Writes the content of a region with sides of `width` and `height` to `record`. Returns the
/// transform from the crop to a square whose corners 0 and 1 are the outer corners of the content.
#[cfg_attr(feature = "cube", cube)]
fn fit_content(
    width: f32,
    height: f32,
    geometry: &RegionGeometry,
    record: &mut [f32],
) -> Projection {
    let ratio = (height / geometry.height).max(width / geometry.width);
    let mut content_width = geometry.width;
    let mut content_height = geometry.height;
    if geometry.keeps_aspect_ratio != 0 && is_valid_position(width + height) && ratio > 0.0 {
        content_width = (width / ratio + 0.5).floor().clamp(1.0, geometry.width);
        content_height = (height / ratio + 0.5).floor().clamp(1.0, geometry.height);
    }
    let left = ((geometry.width - content_width) * geometry.leading_padding_fraction).floor();
    let top = ((geometry.height - content_height) * geometry.leading_padding_fraction).floor();
    write_content(left, top, content_width, content_height, record);
    let (scale_x, scale_y) = (1.0f32 / content_width, 1.0f32 / content_height);
    create_scaling(scale_x, scale_y, (0.5f32 - left) * scale_x, (0.5f32 - top) * scale_y)
}

#[cfg_attr(feature = "cube", cube)]
fn write_content(left: f32, top: f32, width: f32, height: f32, record: &mut [f32]) {
    record[CONTENT_START] = left;
    record[CONTENT_START + 1] = top;
    record[CONTENT_END] = left + width;
    record[CONTENT_END + 1] = top + height;
}

#[cfg_attr(feature = "cube", cube)]
fn write_rotated_box(regions: &[f32], start: usize, geometry: &RegionGeometry, record: &mut [f32]) {
    let (given_width, given_height) = (regions[start + 2], regions[start + 3]);
    let given_angle = regions[start + 4];
    // Each quarter turn swaps the sides, and leaves the same rectangle.
    let mut quarter_turns = 0.0f32;
    if geometry.is_upright != 0 {
        quarter_turns = ((given_angle + 44.99) / 90.0).floor();
    }
    if geometry.is_landscape != 0 {
        let swap = if given_height > given_width { 1.0f32 } else { 0.0f32 };
        quarter_turns = swap + 2.0 * ((given_angle - swap * 90.0 + 89.99) / 180.0).floor();
    }
    let keeps_sides = (quarter_turns * 0.5).floor() == quarter_turns * 0.5;
    let width = if keeps_sides { given_width } else { given_height };
    let height = if keeps_sides { given_height } else { given_width };
    let angle = given_angle - quarter_turns * 90.0;
    let (cos, sin) = (compute_sine(angle + 90.0), compute_sine(angle));
    let left = regions[start] - (width * cos - height * sin) * 0.5;
    let top = regions[start + 1] - (width * sin + height * cos) * 0.5;
    let from_square = Projection {
        x: create_triple(width * cos, -height * sin, left),
        y: create_triple(width * sin, height * cos, top),
        w: create_triple(0.0f32, 0.0f32, 1.0f32),
    };
    let is_valid = is_invertible(&from_square) && width.min(height) > 0.0;
    let matrix = compose_projections(&fit_content(width, height, geometry, record), &from_square);
    write_projection(&invalidate_unless(is_valid, &matrix), record, 0usize);
}

#[cfg_attr(feature = "cube", cube)]
fn write_quadrilateral(
    regions: &[f32],
    start: usize,
    geometry: &RegionGeometry,
    record: &mut [f32],
) {
    let mut total_turn = 0i32;
    for corner in 0..4usize {
        total_turn += get_corner_orientation(regions, start, corner);
    }
    let (right_x, right_y) = get_relative_point(regions, start, 1usize);
    let (far_x, far_y) = get_relative_point(regions, start, 2usize);
    let (down_x, down_y) = get_relative_point(regions, start, 3usize);
    let width =
        compute_length(right_x, right_y).max(compute_length(far_x - down_x, far_y - down_y));
    let height =
        compute_length(down_x, down_y).max(compute_length(far_x - right_x, far_y - right_y));
    let to_square = fit_content(width, height, geometry, record);
    let relative = compose_projections(&to_square, &map_square_to_points(regions, start));
    let shift = create_scaling(1.0f32, 1.0f32, regions[start], regions[start + 1]);
    let is_convex = total_turn == 4 || total_turn == -4;
    let matrix = invalidate_unless(is_convex, &compose_projections(&relative, &shift));
    write_projection(&matrix, record, 0usize);
}

/// The number of samples for a pixel that spans `(x, y)` in the frame.
#[cfg_attr(feature = "cube", cube)]
fn count_samples(x: f32, y: f32) -> f32 {
    let ratio = compute_length(x, y);
    let count = (ratio - RATIO_TOLERANCE).ceil().clamp(1.0, MAX_SAMPLE_COUNT_F32);
    if is_valid_position(ratio) { count } else { 1.0f32 }
}

/// Writes the `record` of region `index`. The matrix of an invalid region gives invalid positions.
#[cfg_attr(feature = "cube", cube)]
pub fn write_record(regions: &[f32], index: usize, geometry: &RegionGeometry, record: &mut [f32]) {
    let start = index * geometry.region_len;
    if geometry.region_len == ROTATED_BOX_LEN {
        write_rotated_box(regions, start, geometry, record);
    } else if geometry.region_len == QUADRILATERAL_LEN {
        write_quadrilateral(regions, start, geometry, record);
    } else {
        let matrix = read_matrix(regions, index, geometry.region_len / 3);
        write_projection(&resolve_matrix(&matrix, geometry.is_inverse != 0), record, 0usize);
        write_content(0.0f32, 0.0f32, geometry.width, geometry.height, record);
    }
    record[SAMPLE_COUNTS] = 1.0f32;
    record[SAMPLE_COUNTS + 1] = 1.0f32;
    if geometry.is_antialiased != 0 {
        // The shrink ratios are those at the center of the content.
        let matrix = Projection {
            x: create_triple(record[0], record[1], record[2]),
            y: create_triple(record[3], record[4], record[5]),
            w: create_triple(record[6], record[7], record[8]),
        };
        let x = (record[CONTENT_START] + record[CONTENT_END] - 1.0) * 0.5;
        let y = (record[CONTENT_START + 1] + record[CONTENT_END + 1] - 1.0) * 0.5;
        let (source_x, source_y) = project_point(&matrix, x, y, true);
        let scale = 1.0f32 / (matrix.w.x * x + matrix.w.y * y + matrix.w.w);
        record[SAMPLE_COUNTS] = count_samples(
            (matrix.x.x - source_x * matrix.w.x) * scale,
            (matrix.y.x - source_y * matrix.w.x) * scale,
        );
        record[SAMPLE_COUNTS + 1] = count_samples(
            (matrix.x.y - source_x * matrix.w.y) * scale,
            (matrix.y.y - source_y * matrix.w.y) * scale,
        );
    }
}

/// One normalized channel of a pixel of a crop. `sum` is the weighted sum of the intensities in the
/// frame, and `weight` the sum of their weights. The fill value has the remaining weight.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn normalize_sample(sum: f32, weight: f32, gain: f32, bias: f32, fill: f32) -> f32 {
    // The bicubic filter overshoots the range of the intensities.
    let intensity = sum.max(0.0f32).min(weight.max(1.0f32) * 255.0);
    intensity * gain + (bias * weight + fill * (1.0f32 - weight))
}
