//! Decoding and intersection of boxes. The CPU routine and the kernels share this.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

use crate::common::trigonometry::compute_sine;

/// Replaces a zero divisor whose quotient is clamped or is not used.
const MIN_DIVISOR: f32 = 1e-30;

/// A box format as run-time values, so that one kernel serves all formats.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct BoxEncoding {
    /// The index of the vertical value in each pair of a box.
    pub y_index: usize,
    /// Nonzero if the second pair is a size that must become a corner.
    pub has_size: u32,
    /// Nonzero if the first pair is a center that must become a corner.
    pub has_center: u32,
}

/// Two `(x, y)` pairs: the corners of an axis-aligned box, or the center and the size of a rotated
/// box.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct BoxPairs {
    /// The left edge, or the x of the center.
    pub first_x: f32,
    /// The top edge, or the y of the center.
    pub first_y: f32,
    /// The right edge, or the width.
    pub second_x: f32,
    /// The bottom edge, or the height.
    pub second_y: f32,
}

/// The direction of a rotated box's width.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct BoxRotation {
    /// The cosine of the angle.
    pub cosine: f32,
    /// The sine of the angle.
    pub sine: f32,
}

#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
fn decode_axis(first: f32, second: f32, encoding: &BoxEncoding) -> (f32, f32) {
    let start = if encoding.has_center != 0 { first - 0.5 * second } else { first };
    let extent = if encoding.has_center != 0 { 0.5 * second } else { second };
    let end = if encoding.has_size != 0 { first + extent } else { second };
    (start, end)
}

/// Converts the pairs of a prediction to those of a detection.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn decode_box(pairs: &BoxPairs, encoding: &BoxEncoding) -> BoxPairs {
    let (first_x, second_x) = decode_axis(pairs.first_x, pairs.second_x, encoding);
    let (first_y, second_y) = decode_axis(pairs.first_y, pairs.second_y, encoding);
    BoxPairs { first_x, first_y, second_x, second_y }
}

/// The rotation by `degrees`.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_rotation(degrees: f32) -> BoxRotation {
    BoxRotation { cosine: compute_sine(degrees + 90.0), sine: compute_sine(degrees) }
}

/// The area of an axis-aligned box.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_aligned_area(corners: &BoxPairs) -> f32 {
    (corners.second_x - corners.first_x) * (corners.second_y - corners.first_y)
}

/// The area of a rotated box.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_rotated_area(pairs: &BoxPairs) -> f32 {
    pairs.second_x * pairs.second_y
}

/// The area that two axis-aligned boxes share.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn intersect_aligned_boxes(a: &BoxPairs, b: &BoxPairs) -> f32 {
    let width = a.second_x.min(b.second_x) - a.first_x.max(b.first_x);
    let height = a.second_y.min(b.second_y) - a.first_y.max(b.first_y);
    width.max(0.0) * height.max(0.0)
}

/// The integral of `x dy` along an edge, with each point clamped to `±limit_x` and `±limit_y`.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
fn integrate_clamped_edge(x0: f32, y0: f32, x1: f32, y1: f32, limit_x: f32, limit_y: f32) -> f32 {
    let (start_y, end_y) = (y0.max(-limit_y).min(limit_y), y1.max(-limit_y).min(limit_y));
    let inverse_rise = if start_y == end_y { 0.0f32 } else { 1.0f32 / (y1 - y0) };
    let start_x = x0 + (x1 - x0) * ((start_y - y0) * inverse_rise);
    let end_x = x0 + (x1 - x0) * ((end_y - y0) * inverse_rise);
    let (low, high) = (start_x.min(end_x), start_x.max(end_x));
    let span = (high - low).max(MIN_DIVISOR);
    let fraction_below = (-limit_x - low).max(0.0).min(span) / span;
    let fraction_above = (high - limit_x).max(0.0).min(span) / span;
    let mean_inside = 0.5 * (low.max(-limit_x).min(limit_x) + high.max(-limit_x).min(limit_x));
    let mean = limit_x * (fraction_above - fraction_below)
        + mean_inside * (1.0 - fraction_below - fraction_above);
    mean * (end_y - start_y)
}

/// The area that two rotated boxes share. It is 0 if a side is not positive.
///
/// In the coordinates of `a`, clamping the outline of `b` to `a` gives a curve that encloses the
/// intersection, and Green's theorem gives its area. This is continuous in the corners, so parallel
/// and coincident edges are not special cases.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn intersect_rotated_boxes(
    a: &BoxPairs,
    a_rotation: &BoxRotation,
    b: &BoxPairs,
    b_rotation: &BoxRotation,
) -> f32 {
    let (dx, dy) = (b.first_x - a.first_x, b.first_y - a.first_y);
    let x = dx * a_rotation.cosine + dy * a_rotation.sine;
    let y = dy * a_rotation.cosine - dx * a_rotation.sine;
    let cosine = b_rotation.cosine * a_rotation.cosine + b_rotation.sine * a_rotation.sine;
    let sine = b_rotation.sine * a_rotation.cosine - b_rotation.cosine * a_rotation.sine;
    let (limit_x, limit_y) = (0.5 * a.second_x, 0.5 * a.second_y);
    let (half_width, half_height) = (0.5 * b.second_x, 0.5 * b.second_y);
    let (ux, uy) = (half_width * cosine, half_width * sine);
    let (vx, vy) = (-half_height * sine, half_height * cosine);
    // The separating axis test. Without it, rounding would give disjoint boxes a small area.
    let overlaps = x.abs() < limit_x + ux.abs() + vx.abs()
        && y.abs() < limit_y + uy.abs() + vy.abs()
        && (x * cosine + y * sine).abs()
            < half_width + limit_x * cosine.abs() + limit_y * sine.abs()
        && (y * cosine - x * sine).abs()
            < half_height + limit_x * sine.abs() + limit_y * cosine.abs();
    let mut area = 0.0f32;
    if overlaps && limit_x.min(limit_y) > 0.0 && half_width.min(half_height) > 0.0 {
        let (x0, y0, x1, y1) = (x - ux - vx, y - uy - vy, x + ux - vx, y + uy - vy);
        let (x2, y2, x3, y3) = (x + ux + vx, y + uy + vy, x - ux + vx, y - uy + vy);
        let integral = integrate_clamped_edge(x0, y0, x1, y1, limit_x, limit_y)
            + integrate_clamped_edge(x1, y1, x2, y2, limit_x, limit_y)
            + integrate_clamped_edge(x2, y2, x3, y3, limit_x, limit_y)
            + integrate_clamped_edge(x3, y3, x0, y0, limit_x, limit_y);
        area = integral.min(compute_rotated_area(a)).min(compute_rotated_area(b));
    }
    area
}
