//! The search for the two nearest descriptors, and the tests of a match.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;
use imgproc_plan::is_nan;

use crate::field::{ANGLE, FIELD_COUNT, LAPLACIAN};

/// Greater than the squared distance between any two descriptors.
const MAX_DISTANCE: f32 = 1e37;

/// The two nearest candidates so far. Distances are squared.
#[cfg_attr(feature = "gpu", derive(CubeType))]
pub struct Nearest {
    /// The row of the nearest candidate, or -1 if there is none.
    pub row: i32,
    pub distance: f32,
    pub second_distance: f32,
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn start_search() -> Nearest {
    Nearest { row: -1, distance: MAX_DISTANCE, second_distance: MAX_DISTANCE }
}

/// At equal distances, the lower row is nearer. A NaN distance is ignored.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn add_candidate(nearest: &mut Nearest, row: i32, distance: f32) {
    let is_number = !is_nan(distance);
    if is_number
        && (distance < nearest.distance || (distance == nearest.distance && row < nearest.row))
    {
        nearest.second_distance = nearest.distance;
        nearest.distance = distance;
        nearest.row = row;
    } else if is_number && distance < nearest.second_distance {
        nearest.second_distance = distance;
    }
}

#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn has_descriptor(keypoints: &[f32], row: usize) -> bool {
    let angle = keypoints[row * FIELD_COUNT + ANGLE];
    !is_nan(angle) && angle >= 0.0
}

/// `nearest.row` if it passes the ratio test and the sign test, and otherwise -1. That row is
/// relative to row `first_candidate` of `candidate_keypoints`.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn select_match(
    nearest: &Nearest,
    query_sign: f32,
    candidate_keypoints: &[f32],
    first_candidate: usize,
    ratio: f32,
    same_sign: bool,
) -> i32 {
    let candidate = first_candidate + nearest.row.max(0) as usize;
    let candidate_sign = candidate_keypoints[candidate * FIELD_COUNT + LAPLACIAN];
    let passes_ratio = ratio > 1.0 || nearest.distance < ratio * ratio * nearest.second_distance;
    if passes_ratio && (!same_sign || query_sign * candidate_sign >= 0.0) {
        nearest.row
    } else {
        -1i32
    }
}

/// The cross-check: `rows[index]` if `reverse_rows` maps it back, and otherwise -1. They hold
/// `query_count` and `candidate_count` matches for each image.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn select_mutual_match(
    rows: &[i32],
    reverse_rows: &[i32],
    index: usize,
    query_count: usize,
    candidate_count: usize,
) -> i32 {
    let row = rows[index];
    let reverse_row = reverse_rows[index / query_count * candidate_count + row.max(0) as usize];
    if reverse_row == (index % query_count) as i32 { row } else { -1i32 }
}
