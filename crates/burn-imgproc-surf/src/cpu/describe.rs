//! Descriptors.

use macerator::Simd;
use rayon::prelude::*;

use super::common::get_table;
use crate::field::FIELD_COUNT;
use crate::math::descriptor::{
    Window, compute_descriptor_value, compute_inverse_norm, compute_patch_pixel, get_overlap,
    get_sample_range, get_window, sum_window_column,
};
use crate::math::scale_space::ScaleSpace;
use crate::math::table::PATCH_SIDE;
use crate::options::SurfOptions;

pub fn compute_descriptors(
    keypoints: &[f32],
    quads: &[u32],
    scale_space: &ScaleSpace,
    options: &SurfOptions,
) -> Vec<f32> {
    let (table, descriptor_len) = (&get_table(scale_space)[..], options.descriptor_len());
    let pixel_count = scale_space.height * scale_space.width;
    let row_count = keypoints.len() / FIELD_COUNT / (quads.len() / pixel_count);
    let mut descriptors = vec![0.0; keypoints.len() / FIELD_COUNT * descriptor_len];
    descriptors.par_chunks_mut(descriptor_len).enumerate().for_each(|(keypoint, descriptor)| {
        let window = get_window(keypoints, keypoint, scale_space, options.upright);
        if window.side > 0 {
            let quads = &quads[keypoint / row_count * pixel_count..];
            let patch = compute_patch(quads, scale_space, &window);
            for (index, value) in descriptor.iter_mut().enumerate() {
                *value = compute_descriptor_value(&patch, table, index, options.extended);
            }
            let scale = compute_inverse_norm(descriptor, descriptor_len);
            descriptor.iter_mut().for_each(|value| *value *= scale);
        }
    });
    descriptors
}

#[macerator::with_simd]
fn compute_patch<S: Simd>(quads: &[u32], scale_space: &ScaleSpace, window: &Window) -> Vec<f32> {
    let mut patch = Vec::with_capacity(PATCH_SIDE * PATCH_SIDE);
    let mut column_sums = vec![0; window.side];
    for patch_row in 0..PATCH_SIDE {
        for (column, sum) in column_sums.iter_mut().enumerate() {
            *sum = sum_window_column(quads, scale_space, window, patch_row, column);
        }
        for pixel in 0..PATCH_SIDE {
            let (start, end) = get_sample_range(window.side, pixel);
            let terms = (start..end)
                .map(|column| get_overlap(window.side, pixel, column) * column_sums[column]);
            patch.push(compute_patch_pixel(terms.sum(), window.side));
        }
    }
    patch
}
