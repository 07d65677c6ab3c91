//! Brute-force matching.

use macerator::Simd;
use rayon::prelude::*;

use crate::field::{FIELD_COUNT, LAPLACIAN};
use crate::math::nearest::{
    Nearest, add_candidate, has_descriptor, select_match, select_mutual_match, start_search,
};

/// Returns the matching row and the nearest distance for each query.
pub fn find_nearest(
    [query_keypoints, query_descriptors]: [&[f32]; 2],
    [candidate_keypoints, candidate_descriptors]: [&[f32]; 2],
    image_count: usize,
    ratio: f32,
    same_sign: bool,
) -> (Vec<i32>, Vec<f32>) {
    let descriptor_len = query_descriptors.len() / (query_keypoints.len() / FIELD_COUNT);
    let [query_count, candidate_count] =
        [query_keypoints, candidate_keypoints].map(|table| table.len() / FIELD_COUNT / image_count);
    let match_query = |(query, descriptor): (usize, &[f32])| {
        let first_candidate = query / query_count * candidate_count;
        let candidates = &candidate_descriptors[first_candidate * descriptor_len..];
        let is_comparable = |row| {
            has_descriptor(query_keypoints, query)
                && has_descriptor(candidate_keypoints, first_candidate + row)
        };
        let candidates = &candidates[..candidate_count * descriptor_len];
        let nearest = search_candidates(descriptor, candidates, is_comparable);
        let sign = query_keypoints[query * FIELD_COUNT + LAPLACIAN];
        let row =
            select_match(&nearest, sign, candidate_keypoints, first_candidate, ratio, same_sign);
        (row, nearest.distance.sqrt())
    };
    query_descriptors.par_chunks(descriptor_len).enumerate().map(match_query).unzip()
}

#[macerator::with_simd]
fn search_candidates<S: Simd, P: Fn(usize) -> bool>(
    query: &[f32],
    candidates: &[f32],
    is_comparable: P,
) -> Nearest {
    const LANE_COUNT: usize = 8;
    let mut nearest = start_search();
    let candidates = candidates.chunks(query.len()).enumerate();
    for (row, candidate) in candidates.filter(|&(row, _)| is_comparable(row)) {
        let mut squares = [0.0; LANE_COUNT];
        let query_vectors = query.as_chunks::<LANE_COUNT>().0.iter();
        for (a, b) in query_vectors.zip(candidate.as_chunks::<LANE_COUNT>().0) {
            for lane in 0..LANE_COUNT {
                squares[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]);
            }
        }
        add_candidate(&mut nearest, row as i32, squares.iter().sum());
    }
    nearest
}

pub fn keep_mutual_matches(rows: &[i32], reverse_rows: &[i32], image_count: usize) -> Vec<i32> {
    let [query_count, candidate_count] = [rows, reverse_rows].map(|rows| rows.len() / image_count);
    (0..rows.len())
        .map(|index| select_mutual_match(rows, reverse_rows, index, query_count, candidate_count))
        .collect()
}
