//! Orientation assignment. Haar wavelets sample the gradient in a disc around a keypoint. Its angle
//! is that of the longest sum of the gradients in a sliding window of 60°.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;
use imgproc_plan::is_finite;

use super::box_sum::compute_box_sum;
use super::rounding::round_ties_even;
use super::scale_space::{MAX_SIZE, ScaleSpace};
use super::table::{DISC_SIDE, get_disc_weight};
use super::trigonometry::compute_atan2;
use crate::field::{FIELD_COUNT, SIZE, X, Y};

pub const SAMPLE_COUNT: usize = DISC_SIDE * DISC_SIDE;
pub const WINDOW_COUNT: usize = 72;

/// The number of values for a sample or a window. The first two are the gradient, with x to the
/// right and y upwards.
pub const ENTRY_LEN: usize = 3;

/// The angle of every keypoint of U-SURF.
pub const UPRIGHT_ANGLE: f32 = 270.0;

/// The angle of a sample outside the disc or the image. It is in no window.
const INVALID_SAMPLE_ANGLE: f32 = 1000.0;
const MAX_KEYPOINT_SIZE: f32 = MAX_SIZE as f32;

/// The position and the size of a keypoint.
#[cfg_attr(feature = "gpu", derive(CubeType))]
pub struct Region {
    pub x: f32,
    pub y: f32,
    pub size: f32,
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn get_region(keypoints: &[f32], row: usize) -> Region {
    let start = row * FIELD_COUNT;
    Region { x: keypoints[start + X], y: keypoints[start + Y], size: keypoints[start + SIZE] }
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn get_scale(region: &Region) -> f32 {
    region.size * (1.2f32 / 9.0)
}

/// Half of the side of a wavelet.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
fn get_wavelet_radius(region: &Region) -> f32 {
    round_ties_even(2.0 * get_scale(region))
}

/// Whether a keypoint can be oriented and described. It is false for NaN and for padding rows.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn is_valid_region(region: &Region, scale_space: &ScaleSpace) -> bool {
    let max_wavelet_side = (scale_space.height.min(scale_space.width) + 1) as f32;
    is_finite(region.size)
        && is_finite(region.x)
        && is_finite(region.y)
        && 2.0 * get_wavelet_radius(region) <= max_wavelet_side
        && region.size >= 2.0
        && region.size <= MAX_KEYPOINT_SIZE
        && region.x.abs() + region.y.abs() < 1e7
}

/// Writes entry `index` of `samples`: the weighted gradient and its angle.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn sample_gradient(
    integral: &[u32],
    table: &[u32],
    scale_space: &ScaleSpace,
    region: &Region,
    index: usize,
    samples: &mut [f32],
) {
    let offset_x: f32 = (index / DISC_SIDE) as f32 - 6.0;
    let offset_y: f32 = (index % DISC_SIDE) as f32 - 6.0;
    let (scale, radius) = (get_scale(region), get_wavelet_radius(region));
    let left: f32 = round_ties_even(region.x + offset_x * scale - (radius - 0.5));
    let top = round_ties_even(region.y + offset_y * scale - (radius - 0.5));
    let ends_in_image = left + 2.0 * radius <= scale_space.width as f32
        && top + 2.0 * radius <= scale_space.height as f32;
    let mut dx = 0.0f32;
    let mut dy = 0.0f32;
    samples[ENTRY_LEN * index + 2] = INVALID_SAMPLE_ANGLE;
    if offset_x * offset_x + offset_y * offset_y <= 36.0 && left.min(top) >= 0.0 && ends_in_image {
        let corner = top as usize * scale_space.pitch + left as usize;
        let half_width = radius as usize;
        let half_height = half_width * scale_space.pitch;
        let total = compute_box_sum(integral, corner, 2 * half_height, 2 * half_width);
        let weight =
            get_disc_weight(table, index / DISC_SIDE, index % DISC_SIDE) / (2.0 * radius * radius);
        let left_half = compute_box_sum(integral, corner, 2 * half_height, half_width);
        dx = (total - 2 * left_half) as f32 * weight;
        let top_half = compute_box_sum(integral, corner, half_height, 2 * half_width);
        dy = (2 * top_half - total) as f32 * weight;
        samples[ENTRY_LEN * index + 2] = round_ties_even(compute_atan2(dy, dx));
    }
    samples[ENTRY_LEN * index] = dx;
    samples[ENTRY_LEN * index + 1] = dy;
}

/// Writes entry `index` of `windows`: the sum of its gradients, and the squared norm of that sum,
/// or -1 if the window has no samples.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn sum_window(samples: &[f32], index: usize, windows: &mut [f32]) {
    let mut dx = 0.0f32;
    let mut dy = 0.0f32;
    let mut count = 0.0f32;
    for sample in 0..SAMPLE_COUNT {
        let difference = (samples[ENTRY_LEN * sample + 2] - 5.0 * index as f32).abs();
        let weight = (difference.min((360.0 - difference).abs()) < 30.0) as u32 as f32;
        dx += weight * samples[ENTRY_LEN * sample];
        dy += weight * samples[ENTRY_LEN * sample + 1];
        count += weight;
    }
    windows[ENTRY_LEN * index] = dx;
    windows[ENTRY_LEN * index + 1] = dy;
    windows[ENTRY_LEN * index + 2] = if count > 0.0 { dx * dx + dy * dy } else { -1.0f32 };
}

/// The angle of the first window with the largest norm, or -1 if all windows are empty.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn select_dominant_angle(windows: &[f32]) -> f32 {
    let mut best_start = 0usize;
    let mut max_norm = windows[2];
    for index in 1..WINDOW_COUNT {
        if windows[ENTRY_LEN * index + 2] > max_norm {
            best_start = ENTRY_LEN * index;
            max_norm = windows[ENTRY_LEN * index + 2];
        }
    }
    if max_norm < 0.0 {
        -1.0f32
    } else {
        compute_atan2(-windows[best_start + 1], windows[best_start])
    }
}
