//! The Hessian determinant, approximated with box filters.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;

use super::box_sum::compute_box_sum;
use super::scale_space::ScaleSpace;
use super::table::{BoxFilter, Octave};

/// The index in the integral image of the top left corner of the filter at `(row, column)`.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_filter_corner(
    scale_space: &ScaleSpace,
    octave: &Octave,
    filter: &BoxFilter,
    row: usize,
    column: usize,
) -> usize {
    ((row - filter.radius) * scale_space.pitch + column - filter.radius) << octave.index
}

/// Whether `(row, column)` is at least `margin` positions from each edge of `octave`.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn is_interior(octave: &Octave, margin: usize, row: usize, column: usize) -> bool {
    row.min(column) >= margin && row + margin < octave.height && column + margin < octave.width
}

/// Dxx or Dyy. `stride` is the integral image's stride along the derivative's axis, and
/// `cross_stride` its stride along the other axis.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn compute_second_derivative(
    integral: &[u32],
    filter: &BoxFilter,
    corner: usize,
    stride: usize,
    cross_stride: usize,
) -> f32 {
    let (start, lobe_offset) =
        (corner + filter.two_ninths * cross_stride, filter.side / 3 * stride);
    let cross_offset = (filter.side - 2 * filter.two_ninths) * cross_stride;
    let middle_lobe = compute_box_sum(integral, start + lobe_offset, lobe_offset, cross_offset);
    let all_lobes = compute_box_sum(integral, start, 3 * lobe_offset, cross_offset);
    (all_lobes - 3 * middle_lobe) as f32 * filter.dxx_scale
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn compute_dxy(integral: &[u32], filter: &BoxFilter, corner: usize, pitch: usize) -> f32 {
    let (top_left, lobe_side) = (corner + filter.one_ninth * (pitch + 1), filter.side / 3);
    let lobe_distance = lobe_side + filter.two_ninths - filter.one_ninth;
    let (height_offset, bottom_left) = (lobe_side * pitch, top_left + lobe_distance * pitch);
    let top = compute_box_sum(integral, top_left, height_offset, lobe_side)
        - compute_box_sum(integral, top_left + lobe_distance, height_offset, lobe_side);
    let bottom = compute_box_sum(integral, bottom_left, height_offset, lobe_side)
        - compute_box_sum(integral, bottom_left + lobe_distance, height_offset, lobe_side);
    (top - bottom) as f32 * filter.dxy_scale
}

/// The determinant at `(row, column)`, or zero where the filter extends beyond the image.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn compute_response(
    integral: &[u32],
    scale_space: &ScaleSpace,
    octave: &Octave,
    filter: &BoxFilter,
    row: usize,
    column: usize,
) -> f32 {
    let mut determinant = 0.0f32;
    if is_interior(octave, filter.radius, row, column) {
        let corner = get_filter_corner(scale_space, octave, filter, row, column);
        let dxx = compute_second_derivative(integral, filter, corner, 1usize, scale_space.pitch);
        let dyy = compute_second_derivative(integral, filter, corner, scale_space.pitch, 1usize);
        let dxy = compute_dxy(integral, filter, corner, scale_space.pitch);
        determinant = dxx * dyy - 0.81 * dxy * dxy;
    }
    determinant
}

/// The index of a response among those of one image.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_response_index(
    scale_space: &ScaleSpace,
    octave: &Octave,
    layer: usize,
    row: usize,
    column: usize,
) -> usize {
    octave.first_position * (scale_space.layer_count + 2)
        + (layer * octave.height + row) * octave.width
        + column
}
