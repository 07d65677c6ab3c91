//! Responses, and the keypoints at their peaks.

use imgproc_cpu::primitives::memory::allocate_zeroed;
use rayon::prelude::*;

use super::common::{get_integral_len, get_table};
use crate::field::FIELD_COUNT;
use crate::math::hessian::{compute_response, get_response_index};
use crate::math::peaks::{
    Key, ScaleSpaceIndex, WORDS_PER_KEY, is_in_mask, is_peak, refine_peak, unpack_key,
};
use crate::math::scale_space::ScaleSpace;
use crate::math::table::{get_filter, get_octave};

pub fn compute_responses(integrals: &[u32], scale_space: &ScaleSpace) -> Vec<f32> {
    let (table, integral_len) = (&get_table(scale_space)[..], get_integral_len(scale_space));
    let response_count = scale_space.response_count();
    let mut responses = allocate_zeroed(integrals.len() / integral_len * response_count);
    let images = responses.par_chunks_mut(response_count).zip(integrals.par_chunks(integral_len));
    images.for_each(|(responses, integral)| {
        for octave in (0..scale_space.octave_count).map(|index| get_octave(table, index)) {
            let [start, end] = [0, scale_space.layer_count + 2]
                .map(|layer| get_response_index(scale_space, &octave, layer, 0, 0));
            let rows = responses[start..end].par_chunks_mut(octave.width).enumerate();
            rows.for_each(|(index, responses)| {
                let (layer, row) = (index / octave.height, index % octave.height);
                let filter = get_filter(table, octave.index, layer);
                for (column, response) in responses.iter_mut().enumerate() {
                    *response =
                        compute_response(integral, scale_space, &octave, &filter, row, column);
                }
            });
        }
    });
    responses
}

/// Returns the sorted keys and their count for each image.
pub fn find_peaks(
    responses: &[f32],
    integrals: &[u32],
    mask_integrals: Option<&[u32]>,
    scale_space: &ScaleSpace,
    threshold: f32,
) -> (Vec<u32>, Vec<i32>) {
    let (table, integral_len) = (&get_table(scale_space)[..], get_integral_len(scale_space));
    let detect_in_image = |(image, output): (usize, &mut [u32])| {
        let responses = &responses[image * scale_space.response_count()..];
        let integral = &integrals[image * integral_len..];
        let mask = mask_integrals.map(|masks| &masks[image * integral_len % masks.len()..]);
        let mut keys = Vec::new();
        for octave in (0..scale_space.octave_count).map(|index| get_octave(table, index)) {
            let compute_key = |position: ScaleSpaceIndex| {
                let key = refine_peak(responses, integral, table, scale_space, &octave, &position);
                let covers_key =
                    |mask| is_in_mask(mask, table, scale_space, &octave, &position, &key);
                let words = [key.response, key.size_and_octave, key.y, key.x_and_sign];
                (key.response != 0 && mask.is_none_or(covers_key)).then_some(words)
            };
            let rows = octave.height..(scale_space.layer_count + 1) * octave.height;
            keys.par_extend(rows.into_par_iter().flat_map_iter(|index| {
                let (layer, row) = (index / octave.height, index % octave.height);
                (0..octave.width)
                    .map(move |column| ScaleSpaceIndex { layer, row, column })
                    .filter(|position| {
                        is_peak(responses, table, scale_space, &octave, position, threshold)
                    })
                    .filter_map(compute_key)
            }));
        }
        keys.par_sort_unstable_by(|a, b| b.cmp(a));
        output[..keys.len() * WORDS_PER_KEY].copy_from_slice(keys.as_flattened());
        keys.len() as i32
    };
    let words_per_image = scale_space.key_capacity() * WORDS_PER_KEY;
    let mut keys = vec![0; integrals.len() / integral_len * words_per_image];
    let key_counts =
        keys.par_chunks_mut(words_per_image).enumerate().map(detect_in_image).collect();
    (keys, key_counts)
}

/// Returns the keypoint table and the count for each image.
pub fn unpack_keypoints(
    keys: &[u32],
    key_counts: &[i32],
    row_count: usize,
) -> (Vec<f32>, Vec<i32>) {
    let keys = keys.as_chunks().0;
    let mut keypoints = vec![0.0; key_counts.len() * row_count * FIELD_COUNT];
    for (image, keys) in keys.chunks(keys.len() / key_counts.len()).enumerate() {
        for (row, words) in keys[..row_count].iter().enumerate() {
            let [response, size_and_octave, y, x_and_sign] = *words;
            let key = Key { response, size_and_octave, y, x_and_sign };
            let is_valid = row < key_counts[image] as usize;
            unpack_key(&key, is_valid, &mut keypoints, image * row_count + row);
        }
    }
    (keypoints, key_counts.iter().map(|&count| count.min(row_count as i32)).collect())
}
