//! 3 × 3 matrices on points `(x, y, 1)`, shared by the CPU routines and the kernels.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

use crate::point::{INVALID_POSITION, is_valid_position};

/// The number of values in a [`Projection`].
pub const MATRIX_LEN: usize = 9;

/// A matrix is singular if its determinant is at most this fraction of the total magnitude of the
/// determinant's terms. That is a few rounding errors of f32, so the rest is noise.
pub const MIN_RELATIVE_DETERMINANT: f32 = 5e-7;

/// A vector of homogeneous coordinates, or a row of a matrix.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct Triple {
    /// The first value.
    pub x: f32,
    /// The second value.
    pub y: f32,
    /// The third value.
    pub w: f32,
}

/// An affine or a perspective transform.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct Projection {
    /// The row that gives the numerator of x.
    pub x: Triple,
    /// The row that gives the numerator of y.
    pub y: Triple,
    /// The row that gives the denominator.
    pub w: Triple,
}

/// The product of `row` and the point `(x, y, 1)`.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn apply_row(row: &Triple, x: f32, y: f32) -> f32 {
    row.y * y + (row.x * x + row.w)
}

/// The image of the point `(x, y)`. The last row is ignored unless `is_perspective`.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn project_point(matrix: &Projection, x: f32, y: f32, is_perspective: bool) -> (f32, f32) {
    let mut scale = 1.0f32;
    if is_perspective {
        scale = 1.0f32 / apply_row(&matrix.w, x, y);
    }
    (apply_row(&matrix.x, x, y) * scale, apply_row(&matrix.y, x, y) * scale)
}

#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
fn read_triple(values: &[f32], start: usize) -> Triple {
    Triple { x: values[start], y: values[start + 1], w: values[start + 2] }
}

/// Matrix `index` of `values`, in which each has `row_count` rows: 2 or 3.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn read_matrix(values: &[f32], index: usize, row_count: usize) -> Projection {
    let start = 3 * row_count * index;
    let last = read_triple(values, start + 3 * row_count - 3);
    let has_last_row = row_count == 3;
    Projection {
        x: read_triple(values, start),
        y: read_triple(values, start + 3),
        w: Triple {
            x: if has_last_row { last.x } else { 0.0f32 },
            y: if has_last_row { last.y } else { 0.0f32 },
            w: if has_last_row { last.w } else { 1.0f32 },
        },
    }
}

/// Writes `row` to `values`, from index `start`.
#[cfg_attr(feature = "cube", cube)]
pub fn write_triple(row: &Triple, values: &mut [f32], start: usize) {
    values[start] = row.x;
    values[start + 1] = row.y;
    values[start + 2] = row.w;
}

/// Writes the rows of `matrix` to `values`, from index `start`.
#[cfg_attr(feature = "cube", cube)]
pub fn write_projection(matrix: &Projection, values: &mut [f32], start: usize) {
    write_triple(&matrix.x, values, start);
    write_triple(&matrix.y, values, start + 3);
    write_triple(&matrix.w, values, start + 6);
}

#[cfg_attr(feature = "cube", cube)]
fn compute_dot(a: &Triple, b: &Triple) -> f32 {
    a.x * b.x + a.y * b.y + a.w * b.w
}

#[cfg_attr(feature = "cube", cube)]
fn compute_cross(a: &Triple, b: &Triple) -> Triple {
    Triple { x: a.y * b.w - a.w * b.y, y: a.w * b.x - a.x * b.w, w: a.x * b.y - a.y * b.x }
}

/// The product of `row` and `matrix`.
#[cfg_attr(feature = "cube", cube)]
fn multiply_row(row: &Triple, matrix: &Projection) -> Triple {
    Triple {
        x: row.x * matrix.x.x + row.y * matrix.y.x + row.w * matrix.w.x,
        y: row.x * matrix.x.y + row.y * matrix.y.y + row.w * matrix.w.y,
        w: row.x * matrix.x.w + row.y * matrix.y.w + row.w * matrix.w.w,
    }
}

/// The transform that applies `first`, and then `second`.
#[cfg_attr(feature = "cube", cube)]
pub fn compose_projections(first: &Projection, second: &Projection) -> Projection {
    Projection {
        x: multiply_row(&second.x, first),
        y: multiply_row(&second.y, first),
        w: multiply_row(&second.w, first),
    }
}

/// The transform that scales each axis, and then adds `(shift_x, shift_y)`.
#[cfg_attr(feature = "cube", cube)]
pub fn create_scaling(scale_x: f32, scale_y: f32, shift_x: f32, shift_y: f32) -> Projection {
    Projection {
        x: create_triple(scale_x, 0.0f32, shift_x),
        y: create_triple(0.0f32, scale_y, shift_y),
        w: create_triple(0.0f32, 0.0f32, 1.0f32),
    }
}

/// A [`Triple`] of values that may be constants.
#[cfg_attr(feature = "cube", cube)]
pub fn create_triple(x: f32, y: f32, w: f32) -> Triple {
    Triple { x, y, w }
}

/// Whether `matrix` is finite and not singular.
#[cfg_attr(feature = "cube", cube)]
pub fn is_invertible(matrix: &Projection) -> bool {
    let (a, b, c) = (&matrix.x, &matrix.y, &matrix.w);
    // Each value is a factor of some term, so this is not finite if a value is not.
    let magnitude = c.x.abs() * ((a.y * b.w).abs() + (a.w * b.y).abs())
        + c.y.abs() * ((a.w * b.x).abs() + (a.x * b.w).abs())
        + c.w.abs() * ((a.x * b.y).abs() + (a.y * b.x).abs());
    let determinant = compute_dot(c, &compute_cross(a, b));
    is_valid_position(magnitude) && determinant.abs() > magnitude * MIN_RELATIVE_DETERMINANT + 1e-30
}

/// The inverse of an invertible `matrix`.
#[cfg_attr(feature = "cube", cube)]
pub fn invert_projection(matrix: &Projection) -> Projection {
    let first = compute_cross(&matrix.y, &matrix.w);
    let second = compute_cross(&matrix.w, &matrix.x);
    let third = compute_cross(&matrix.x, &matrix.y);
    let determinant = compute_dot(&matrix.w, &third);
    Projection {
        x: Triple { x: first.x / determinant, y: second.x / determinant, w: third.x / determinant },
        y: Triple { x: first.y / determinant, y: second.y / determinant, w: third.y / determinant },
        w: Triple { x: first.w / determinant, y: second.w / determinant, w: third.w / determinant },
    }
}

#[cfg_attr(feature = "cube", cube)]
fn select_triple(condition: bool, a: &Triple, b: &Triple) -> Triple {
    Triple {
        x: if condition { a.x } else { b.x },
        y: if condition { a.y } else { b.y },
        w: if condition { a.w } else { b.w },
    }
}

/// `a` if `condition` holds, and otherwise `b`.
#[cfg_attr(feature = "cube", cube)]
pub fn select_projection(condition: bool, a: &Projection, b: &Projection) -> Projection {
    Projection {
        x: select_triple(condition, &a.x, &b.x),
        y: select_triple(condition, &a.y, &b.y),
        w: select_triple(condition, &a.w, &b.w),
    }
}

/// `matrix` if `is_valid`, and otherwise a transform that gives only invalid positions.
#[cfg_attr(feature = "cube", cube)]
pub fn invalidate_unless(is_valid: bool, matrix: &Projection) -> Projection {
    let invalid = create_scaling(0.0f32, 0.0f32, INVALID_POSITION, INVALID_POSITION);
    select_projection(is_valid, matrix, &invalid)
}

/// The transform from the output to the input, which is `matrix` itself if `is_inverse`. For a
/// matrix that is not invertible, it gives only invalid positions.
#[cfg_attr(feature = "cube", cube)]
pub fn resolve_matrix(matrix: &Projection, is_inverse: bool) -> Projection {
    let resolved = select_projection(is_inverse, matrix, &invert_projection(matrix));
    invalidate_unless(is_invertible(matrix), &resolved)
}

/// The transform from the corners `(0, 0)`, `(1, 0)`, `(1, 1)` and `(0, 1)` to the four points from
/// index `start` of `points`, relative to the first of them. It is not invertible if three of the
/// points are on a line.
#[cfg_attr(feature = "cube", cube)]
pub fn map_square_to_points(points: &[f32], start: usize) -> Projection {
    let (right_x, right_y) = get_relative_point(points, start, 1usize);
    let (far_x, far_y) = get_relative_point(points, start, 2usize);
    let (down_x, down_y) = get_relative_point(points, start, 3usize);
    // The far corner gives two linear equations for the denominator's coefficients. Their right
    // side is the deviation from a parallelogram.
    let (skew_x, skew_y) = (far_x - right_x - down_x, far_y - right_y - down_y);
    let (first_x, first_y) = (right_x - far_x, right_y - far_y);
    let (second_x, second_y) = (down_x - far_x, down_y - far_y);
    let determinant = first_x * second_y - first_y * second_x;
    let slope_x = (skew_x * second_y - skew_y * second_x) / determinant;
    let slope_y = (first_x * skew_y - first_y * skew_x) / determinant;
    let (right_w, down_w) = (slope_x + 1.0, slope_y + 1.0);
    Projection {
        x: create_triple(right_x * right_w, down_x * down_w, 0.0f32),
        y: create_triple(right_y * right_w, down_y * down_w, 0.0f32),
        w: create_triple(slope_x, slope_y, 1.0f32),
    }
}

/// Point `index` of the points from index `start` of `points`, relative to the first of them.
#[cfg_attr(feature = "cube", cube)]
pub fn get_relative_point(points: &[f32], start: usize, index: usize) -> (f32, f32) {
    (points[start + 2 * index] - points[start], points[start + 2 * index + 1] - points[start + 1])
}

/// The turn at corner `index` of the quadrilateral from index `start` of `points`: 1 if it is
/// clockwise on the screen, -1 if it is counterclockwise, and 0 if it is straight or not finite.
#[cfg_attr(feature = "cube", cube)]
pub fn get_corner_orientation(points: &[f32], start: usize, index: usize) -> i32 {
    let (corner, next) = (start + 2 * index, start + 2 * ((index + 1) % 4));
    let previous = start + 2 * ((index + 3) % 4);
    let first = (points[next] - points[corner]) * (points[previous + 1] - points[corner + 1]);
    let second = (points[next + 1] - points[corner + 1]) * (points[previous] - points[corner]);
    let magnitude = first.abs() + second.abs();
    let mut turn = 0i32;
    if is_valid_position(magnitude) && (first - second).abs() > magnitude * MIN_RELATIVE_DETERMINANT
    {
        turn = if first > second { 1i32 } else { -1i32 };
    }
    turn
}
