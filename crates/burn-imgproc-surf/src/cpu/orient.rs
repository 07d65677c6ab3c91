//! Orientation assignment.

use macerator::Simd;
use rayon::prelude::*;

use super::common::{get_integral_len, get_table};
use crate::field::{ANGLE, FIELD_COUNT, NO_ANGLE};
use crate::math::orientation::{
    ENTRY_LEN, Region, SAMPLE_COUNT, UPRIGHT_ANGLE, WINDOW_COUNT, get_region, is_valid_region,
    sample_gradient, select_dominant_angle, sum_window,
};
use crate::math::scale_space::ScaleSpace;

pub fn assign_orientations(
    keypoints: &mut [f32],
    integrals: &[u32],
    scale_space: &ScaleSpace,
    upright: bool,
) {
    let (table, integral_len) = (&get_table(scale_space)[..], get_integral_len(scale_space));
    let row_count = keypoints.len() / FIELD_COUNT / (integrals.len() / integral_len);
    keypoints.par_chunks_mut(FIELD_COUNT).enumerate().for_each(|(index, keypoint)| {
        let region = get_region(keypoint, 0);
        let integral = &integrals[index / row_count * integral_len..];
        keypoint[ANGLE] = match is_valid_region(&region, scale_space) {
            false => NO_ANGLE,
            true if upright => UPRIGHT_ANGLE,
            true => compute_angle(integral, table, scale_space, &region),
        };
    });
}

#[macerator::with_simd]
fn compute_angle<S: Simd>(
    integral: &[u32],
    table: &[u32],
    scale_space: &ScaleSpace,
    region: &Region,
) -> f32 {
    let mut samples = [0.0; ENTRY_LEN * SAMPLE_COUNT];
    for index in 0..SAMPLE_COUNT {
        sample_gradient(integral, table, scale_space, region, index, &mut samples);
    }
    let mut windows = [0.0; ENTRY_LEN * WINDOW_COUNT];
    for index in 0..WINDOW_COUNT {
        sum_window(&samples, index, &mut windows);
    }
    select_dominant_angle(&windows)
}
