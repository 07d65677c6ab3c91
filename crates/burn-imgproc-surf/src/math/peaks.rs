//! Non-maximum suppression and subpixel refinement, which turn responses into keypoints.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;

use super::box_sum::compute_box_sum;
use super::hessian::{
    compute_second_derivative, get_filter_corner, get_response_index, is_interior,
};
use super::rounding::round_ties_even;
use super::scale_space::ScaleSpace;
use super::table::{Octave, get_filter};
use crate::field::{ANGLE, FIELD_COUNT, LAPLACIAN, NO_ANGLE, OCTAVE, RESPONSE, SIZE, X, Y};

/// The number of fields in a [`Key`].
pub const WORDS_PER_KEY: usize = 4;

/// The coordinates of a response in its octave.
#[cfg_attr(feature = "gpu", derive(CubeType))]
pub struct ScaleSpaceIndex {
    pub layer: usize,
    pub row: usize,
    pub column: usize,
}

/// A keypoint as a sort key. The descending lexicographic order of the fields is OpenCV's order.
#[cfg_attr(feature = "gpu", derive(CubeType))]
pub struct Key {
    /// The bits of the response, or zero for a rejected peak.
    pub response: u32,
    /// The size, shifted left by 8, and the octave.
    pub size_and_octave: u32,
    /// The bits of y.
    pub y: u32,
    /// The inverted bits of x, shifted left by 1, and a 1 for a positive Laplacian.
    pub x_and_sign: u32,
}

/// Whether a response exceeds `threshold` and its 26 neighbours.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn is_peak(
    responses: &[f32],
    table: &[u32],
    scale_space: &ScaleSpace,
    octave: &Octave,
    position: &ScaleSpaceIndex,
    threshold: f32,
) -> bool {
    let index =
        get_response_index(scale_space, octave, position.layer, position.row, position.column);
    let (row_stride, layer_stride) = (octave.width, octave.height * octave.width);
    let response = responses[index];
    let mut is_peak = response > threshold;
    if is_peak {
        let margin = get_filter(table, octave.index, position.layer + 1).radius + 1;
        is_peak = is_interior(octave, margin, position.row, position.column);
    }
    // Most positions fail in their own layer.
    if is_peak {
        is_peak = response > get_neighbour_max(responses, index, row_stride);
    }
    if is_peak {
        let (below, above) = (index - layer_stride, index + layer_stride);
        let max_below = get_neighbour_max(responses, below, row_stride).max(responses[below]);
        let max_above = get_neighbour_max(responses, above, row_stride).max(responses[above]);
        is_peak = response > max_above.max(max_below);
    }
    is_peak
}

/// The maximum of the 8 neighbours of `index` in its layer.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn get_neighbour_max(responses: &[f32], index: usize, row_stride: usize) -> f32 {
    let (above, below) = (index - row_stride, index + row_stride);
    let left = responses[above - 1].max(responses[index - 1]).max(responses[below - 1]);
    let right = responses[above + 1].max(responses[index + 1]).max(responses[below + 1]);
    left.max(right).max(responses[above]).max(responses[below])
}

/// The first and second central differences along the axis with `stride`.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn compute_differences(responses: &[f32], index: usize, stride: usize) -> (f32, f32) {
    let (previous, next) = (responses[index - stride], responses[index + stride]);
    ((next - previous) * 0.5, previous - 2.0 * responses[index] + next)
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn compute_mixed_difference(responses: &[f32], index: usize, outer: usize, inner: usize) -> f32 {
    let next = responses[index + outer + inner] - responses[index + outer - inner];
    (next - responses[index - outer + inner] + responses[index - outer - inner]) * 0.25
}

/// The offset from `index` to the maximum of a fitted quadratic, in columns, rows and layers.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn compute_peak_offset(
    responses: &[f32],
    index: usize,
    row_stride: usize,
    layer_stride: usize,
) -> (f32, f32, f32) {
    let (x, xx) = compute_differences(responses, index, 1usize);
    let (y, yy) = compute_differences(responses, index, row_stride);
    let (s, ss) = compute_differences(responses, index, layer_stride);
    let xy = compute_mixed_difference(responses, index, row_stride, 1usize);
    let xs = compute_mixed_difference(responses, index, layer_stride, 1usize);
    let ys = compute_mixed_difference(responses, index, layer_stride, row_stride);
    // The cofactors of the symmetric matrix of second differences.
    let (a, b, c) = (yy * ss - ys * ys, ys * xs - xy * ss, xy * ys - yy * xs);
    let (d, e, f) = (xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy);
    let determinant = xx * a + xy * b + xs * c;
    let scale = if determinant == 0.0 { 0.0f32 } else { -1.0f32 / determinant };
    (
        scale * (a * x + b * y + c * s),
        scale * (b * x + d * y + e * s),
        scale * (c * x + e * y + f * s),
    )
}

/// The key of a peak, with subpixel coordinates. A peak is rejected if its offset is zero, or above
/// 1 on any axis.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn refine_peak(
    responses: &[f32],
    integral: &[u32],
    table: &[u32],
    scale_space: &ScaleSpace,
    octave: &Octave,
    position: &ScaleSpaceIndex,
) -> Key {
    let index =
        get_response_index(scale_space, octave, position.layer, position.row, position.column);
    let (dx, dy, ds) =
        compute_peak_offset(responses, index, octave.width, octave.height * octave.width);
    let max_offset = dx.abs().max(dy.abs()).max(ds.abs());

    let filter = get_filter(table, octave.index, position.layer);
    let (step, side) = ((1usize << octave.index) as f32, filter.side as f32);
    let x = (position.column - filter.radius) as f32 * step + (side - 1.0) * 0.5 + dx * step;
    let y = (position.row - filter.radius) as f32 * step + (side - 1.0) * 0.5 + dy * step;
    let size = round_ties_even(side + 6.0 * step * ds) as u32;
    // With a positive determinant, Dxx has the sign of the Laplacian.
    let corner = get_filter_corner(scale_space, octave, &filter, position.row, position.column);
    let is_dark =
        compute_second_derivative(integral, &filter, corner, 1usize, scale_space.pitch) > 0.0;
    let is_accepted = max_offset > 0.0 && max_offset <= 1.0;
    Key {
        response: if is_accepted { responses[index].to_bits() } else { 0u32 },
        size_and_octave: (size << 8) | octave.index as u32,
        y: y.to_bits(),
        x_and_sign: ((x.to_bits() ^ u32::MAX) << 1) | is_dark as u32,
    }
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn decode_coordinates(key: &Key) -> (f32, f32) {
    (f32::from_bits((key.x_and_sign ^ u32::MAX) >> 1), f32::from_bits(key.y))
}

/// Whether a mask covers the centre of a keypoint and at least half of its filter.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn is_in_mask(
    mask_integral: &[u32],
    table: &[u32],
    scale_space: &ScaleSpace,
    octave: &Octave,
    position: &ScaleSpaceIndex,
    key: &Key,
) -> bool {
    let (filter, pitch) = (get_filter(table, octave.index, position.layer), scale_space.pitch);
    let (x, y) = decode_coordinates(key);
    let corner = get_filter_corner(scale_space, octave, &filter, position.row, position.column);
    let covered_area =
        compute_box_sum(mask_integral, corner, filter.side * pitch, filter.side) as usize;
    let centre = round_ties_even(y) as usize * pitch + round_ties_even(x) as usize;
    2 * covered_area >= filter.side * filter.side
        && compute_box_sum(mask_integral, centre, pitch, 1usize) != 0
}

/// Writes `row` of `keypoints`: the fields of `key` if it `is_valid`, and otherwise padding.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn unpack_key(key: &Key, is_valid: bool, keypoints: &mut [f32], row: usize) {
    let start = row * FIELD_COUNT;
    for field in 0..FIELD_COUNT {
        keypoints[start + field] = 0.0;
    }
    keypoints[start + ANGLE] = NO_ANGLE;
    if is_valid {
        let (x, y) = decode_coordinates(key);
        keypoints[start + X] = x;
        keypoints[start + Y] = y;
        keypoints[start + SIZE] = (key.size_and_octave >> 8) as f32;
        keypoints[start + RESPONSE] = f32::from_bits(key.response);
        keypoints[start + OCTAVE] = (key.size_and_octave & 0xff) as f32;
        keypoints[start + LAPLACIAN] = 2.0 * (key.x_and_sign & 1) as f32 - 1.0;
    }
}
