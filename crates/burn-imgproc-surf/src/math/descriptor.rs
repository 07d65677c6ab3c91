//! Descriptors. A rotated window around a keypoint is sampled bilinearly, and shrunk to a patch by
//! area averaging. The descriptor holds sums of the patch's gradients in 4 × 4 subregions.
//!
//! Lengths along the window are scaled so that a sample is `PATCH_SIDE` wide and a pixel of the
//! patch is `Window::side` wide. Their overlaps are then integers.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;
use imgproc_plan::compute_sine;

use super::orientation::{UPRIGHT_ANGLE, get_region, is_valid_region};
use super::quad::extract_pixel;
use super::rounding::round_ties_even;
use super::scale_space::ScaleSpace;
use super::table::{PATCH_SIDE, get_patch_weight};
use crate::field::{ANGLE, FIELD_COUNT};

/// The fractional bits of a fixed-point offset. The integer bits span one row of the largest patch.
const FRACTION_BITS: i32 = 22;
const FIXED_ONE: f32 = (1 << FRACTION_BITS) as f32;

/// The low bits that a bilinear weight omits, so that the products fit an i32.
const DROPPED_BITS: i32 = 11;
const WEIGHT_ROUNDING: i32 = 1 << (DROPPED_BITS - 1);
const WEIGHT_ONE: i32 = 1 << (FRACTION_BITS - DROPPED_BITS);
const PRODUCT_ONE: u32 = (WEIGHT_ONE * WEIGHT_ONE) as u32;
const PRODUCT_ROUNDING: i32 = WEIGHT_ONE * WEIGHT_ONE / 2;

#[cfg_attr(feature = "gpu", derive(CubeType))]
pub struct Window {
    /// The number of samples along a side, or zero for a keypoint without a descriptor.
    pub side: usize,
    /// With `y`, the position of the first sample.
    x: f32,
    y: f32,
    cos: f32,
    sin: f32,
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_window(
    keypoints: &[f32],
    row: usize,
    scale_space: &ScaleSpace,
    upright: bool,
) -> Window {
    let (region, stored_angle) = (get_region(keypoints, row), keypoints[row * FIELD_COUNT + ANGLE]);
    let angle = if upright { UPRIGHT_ANGLE } else { stored_angle };
    // The exact product is often an integer, and must not round to just below it.
    let side = (region.size * 2.8 + 0.001).floor();
    let (radius, cos, sin) = (0.5 * (side - 1.0), compute_sine(angle + 90.0), compute_sine(angle));
    let (x, y) = (region.x - radius * (cos - sin), region.y - radius * (sin + cos));
    let is_valid =
        is_valid_region(&region, scale_space) && stored_angle >= 0.0 && stored_angle <= 360.0;
    Window {
        side: if is_valid { side as usize } else { 0usize },
        x: if upright { round_ties_even(x) } else { x },
        y: if upright { round_ties_even(y) } else { y },
        cos,
        sin,
    }
}

/// The intensity at a fixed-point offset from pixel `(x, y)`: bilinear if all four pixels are in the
/// image, and otherwise nearest. A GPU converts floats to integers at a quarter of its full rate.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn sample_intensity(
    quads: &[u32],
    scale_space: &ScaleSpace,
    x: i32,
    y: i32,
    offset_x: i32,
    offset_y: i32,
) -> u32 {
    let (max_x, max_y) = (scale_space.width as i32 - 1, scale_space.height as i32 - 1);
    let mut left = x + (offset_x >> FRACTION_BITS);
    let mut top = y + (offset_y >> FRACTION_BITS);
    let mut weight_x = (offset_x >> DROPPED_BITS) & (WEIGHT_ONE - 1);
    let mut weight_y = (offset_y >> DROPPED_BITS) & (WEIGHT_ONE - 1);
    if left as u32 >= max_x as u32 || top as u32 >= max_y as u32 {
        left = (left + 2 * weight_x / WEIGHT_ONE).clamp(0, max_x);
        top = (top + 2 * weight_y / WEIGHT_ONE).clamp(0, max_y);
        weight_x = 0;
        weight_y = 0;
    }
    let quad = quads[top as usize * scale_space.width + left as usize];
    let (top_left, top_right) = (extract_pixel(quad, 0usize), extract_pixel(quad, 1usize));
    let (bottom_left, bottom_right) = (extract_pixel(quad, 2usize), extract_pixel(quad, 3usize));
    let upper = top_left * WEIGHT_ONE + weight_x * (top_right - top_left);
    let lower = bottom_left * WEIGHT_ONE + weight_x * (bottom_right - bottom_left);
    (upper * WEIGHT_ONE + weight_y * (lower - upper) + PRODUCT_ROUNDING) as u32 / PRODUCT_ONE
}

/// The half-open range of samples that `pixel` of the patch overlaps, along one axis.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_sample_range(side: usize, pixel: usize) -> (usize, usize) {
    (pixel * side / PATCH_SIDE, ((pixel + 1) * side + PATCH_SIDE - 1) / PATCH_SIDE)
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_overlap(side: usize, pixel: usize, sample: usize) -> u32 {
    let end = ((pixel + 1) * side).min((sample + 1) * PATCH_SIDE);
    (end - (pixel * side).max(sample * PATCH_SIDE)) as u32
}

/// The weighted sum of the samples in `column` of the window that `patch_row` overlaps.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn sum_window_column(
    quads: &[u32],
    scale_space: &ScaleSpace,
    window: &Window,
    patch_row: usize,
    column: usize,
) -> u32 {
    let (start, end) = get_sample_range(window.side, patch_row);
    let x = window.x + column as f32 * window.cos - start as f32 * window.sin;
    let y = window.y + column as f32 * window.sin + start as f32 * window.cos;
    let (step_x, step_y) = (-((window.sin * FIXED_ONE) as i32), (window.cos * FIXED_ONE) as i32);
    let (left, top) = (x.floor() as i32, y.floor() as i32);
    let mut offset_x = ((x - x.floor()) * FIXED_ONE) as i32 + WEIGHT_ROUNDING;
    let mut offset_y = ((y - y.floor()) * FIXED_ONE) as i32 + WEIGHT_ROUNDING;
    let mut sum = 0u32;
    for sample in start..end {
        sum += get_overlap(window.side, patch_row, sample)
            * sample_intensity(quads, scale_space, left, top, offset_x, offset_y);
        offset_x += step_x;
        offset_y += step_y;
    }
    sum
}

/// A pixel of the patch, from its weighted sum. OpenCV rounds ties to even, except that it rounds
/// them up when it shrinks by exactly 2.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn compute_patch_pixel(weighted_sum: u32, side: usize) -> f32 {
    let area = (side * side).max(1) as u32;
    let intensity = (weighted_sum + area / 2) / area;
    let rounds_to_even = 2 * (weighted_sum % area) == area && side != 2 * PATCH_SIDE;
    (if rounds_to_even { intensity - intensity % 2 } else { intensity }) as f32
}

/// Value `index` of a descriptor, before normalization. Each subregion has the sums of dx, dy, |dx|
/// and |dy|. An extended descriptor splits each sum by the sign of the other derivative.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn compute_descriptor_value(patch: &[f32], table: &[u32], index: usize, extended: bool) -> f32 {
    let (subregion, component) = (if extended { index / 8 } else { index / 4 }, index % 8);
    let sums_dy = if extended { component >= 4 } else { component % 2 == 1 };
    let is_absolute = if extended { component % 2 == 1 } else { component % 4 >= 2 };
    let mut sum = 0.0f32;
    for sample in 0..25usize {
        let (row, column) = (subregion / 4 * 5 + sample / 5, subregion % 4 * 5 + sample % 5);
        let corner = row * PATCH_SIDE + column;
        let diagonal = patch[corner + PATCH_SIDE + 1] - patch[corner];
        let antidiagonal = patch[corner + 1] - patch[corner + PATCH_SIDE];
        let (dx, dy) = (diagonal + antidiagonal, diagonal - antidiagonal);
        let (derivative, other) = (if sums_dy { dy } else { dx }, if sums_dy { dx } else { dy });
        // CubeCL cannot compare booleans in SPIR-V.
        let is_negative = other < 0.0;
        let has_selected_sign = if component % 4 >= 2 { is_negative } else { !is_negative };
        if !extended || has_selected_sign {
            let term = if is_absolute { derivative.abs() } else { derivative };
            sum += term * get_patch_weight(table, row, column);
        }
    }
    sum
}

/// The factor that gives the first `len` of `values` an L2 norm of 1.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn compute_inverse_norm(values: &[f32], len: usize) -> f32 {
    let mut sum_of_squares = 0.0f32;
    for index in 0..len {
        sum_of_squares += values[index] * values[index];
    }
    1.0 / (sum_of_squares.sqrt() + f32::EPSILON)
}
