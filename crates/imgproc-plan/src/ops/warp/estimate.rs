//! Transforms from corresponding points, shared by the CPU routine and the kernel.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};

use super::projection::{
    Projection, compose_projections, create_scaling, create_triple, get_corner_orientation,
    get_relative_point, invert_projection, is_invertible, map_square_to_points, select_projection,
    write_projection, write_triple,
};

/// The maximum number of points of one transform. One unit loops over them 3 times, and Mesa's
/// software driver ends its loops after 65,535 iterations.
pub const MAX_POINT_COUNT: usize = 1 << 14;

/// The estimation of a batch of transforms. Points are contiguous f32 pairs `(x, y)`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct EstimatePlan {
    /// The number of transforms.
    pub transform_count: usize,
    /// The number of points of each transform.
    pub point_count: usize,
    /// The number of rows of a matrix: 2 for a similarity, and 3 for a homography.
    pub row_count: usize,
    /// The distance between the target points of consecutive transforms. It is 0 if they share them.
    pub target_stride: usize,
}

/// The similarity with the least squared error. With points as complex numbers, its factor is the
/// covariance of the targets and the sources over the variance of the sources.
#[cfg_attr(feature = "cube", cube)]
fn fit_similarity(
    source: &[f32],
    source_start: usize,
    target: &[f32],
    target_start: usize,
    point_count: usize,
) -> Projection {
    let (source_x, source_y) = compute_relative_mean(source, source_start, point_count);
    let (target_x, target_y) = compute_relative_mean(target, target_start, point_count);
    let mut variance = 0.0f32;
    let mut dot = 0.0f32;
    let mut cross = 0.0f32;
    for index in 0..point_count {
        let (from_x, from_y) = get_relative_point(source, source_start, index);
        let (to_x, to_y) = get_relative_point(target, target_start, index);
        let (x, y) = (from_x - source_x, from_y - source_y);
        variance += x * x + y * y;
        dot += x * (to_x - target_x) + y * (to_y - target_y);
        cross += x * (to_y - target_y) - y * (to_x - target_x);
    }
    let (a, b) = (dot / variance, cross / variance);
    let (mean_x, mean_y) = (source[source_start] + source_x, source[source_start + 1] + source_y);
    Projection {
        x: create_triple(a, -b, target[target_start] + target_x - (a * mean_x - b * mean_y)),
        y: create_triple(b, a, target[target_start + 1] + target_y - (b * mean_x + a * mean_y)),
        w: create_triple(0.0f32, 0.0f32, 1.0f32),
    }
}

/// The mean of the points, relative to the first. So equal points have a variance of exactly zero.
#[cfg_attr(feature = "cube", cube)]
fn compute_relative_mean(points: &[f32], start: usize, point_count: usize) -> (f32, f32) {
    let mut sum_x = 0.0f32;
    let mut sum_y = 0.0f32;
    for index in 1..point_count {
        let (x, y) = get_relative_point(points, start, index);
        sum_x += x;
        sum_y += y;
    }
    (sum_x / point_count as f32, sum_y / point_count as f32)
}

/// The homography between two quadrilaterals, by way of the unit square. Its last value is 1, unless
/// that value is close to zero.
#[cfg_attr(feature = "cube", cube)]
fn fit_homography(
    source: &[f32],
    source_start: usize,
    target: &[f32],
    target_start: usize,
) -> Projection {
    let to_square = invert_projection(&map_square_to_points(source, source_start));
    let relative = compose_projections(&to_square, &map_square_to_points(target, target_start));
    let before = create_scaling(1.0f32, 1.0f32, -source[source_start], -source[source_start + 1]);
    let after = create_scaling(1.0f32, 1.0f32, target[target_start], target[target_start + 1]);
    let matrix = compose_projections(&compose_projections(&before, &relative), &after);
    let scale = if matrix.w.w.abs() > 1e-6 { 1.0f32 / matrix.w.w } else { 1.0f32 };
    let scaling = Projection {
        x: create_triple(scale, 0.0f32, 0.0f32),
        y: create_triple(0.0f32, scale, 0.0f32),
        w: create_triple(0.0f32, 0.0f32, scale),
    };
    compose_projections(&matrix, &scaling)
}

/// Writes transform `index` to `matrices`. Points that determine none give a matrix of zeros.
#[cfg_attr(feature = "cube", cube)]
pub fn write_estimate(
    source: &[f32],
    target: &[f32],
    index: usize,
    plan: &EstimatePlan,
    matrices: &mut [f32],
) {
    let (source_start, target_start) = (2 * index * plan.point_count, index * plan.target_stride);
    let zeros = Projection {
        x: create_triple(0.0f32, 0.0f32, 0.0f32),
        y: create_triple(0.0f32, 0.0f32, 0.0f32),
        w: create_triple(0.0f32, 0.0f32, 0.0f32),
    };
    if plan.row_count == 2 {
        let fitted = fit_similarity(source, source_start, target, target_start, plan.point_count);
        let matrix = select_projection(is_invertible(&fitted), &fitted, &zeros);
        write_triple(&matrix.x, matrices, 6 * index);
        write_triple(&matrix.y, matrices, 6 * index + 3);
    } else {
        let mut turns = 1i32;
        for corner in 0..4usize {
            turns *= get_corner_orientation(source, source_start, corner)
                * get_corner_orientation(target, target_start, corner);
        }
        let fitted = fit_homography(source, source_start, target, target_start);
        write_projection(&select_projection(turns != 0, &fitted, &zeros), matrices, 9 * index);
    }
}
