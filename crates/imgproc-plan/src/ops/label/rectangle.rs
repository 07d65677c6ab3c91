//! The minimum-area rectangle around a region, shared by the CPU and the kernels.
//!
//! A point is one word, whose numeric order is raster order. Geometric predicates are exact in i32.
#![cfg_attr(
    feature = "cube",
    allow(missing_docs, reason = "`#[cube]` generates undocumented items")
)]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

/// The entry of a row without pixels in a list of left points. It is above every point.
pub const NO_LEFT_POINT: u32 = u32::MAX;

/// The entry of a row without pixels in a list of right points. It is below every point.
pub const NO_RIGHT_POINT: u32 = 0;

/// A rectangle replaces the best one only if its area is below this fraction. Areas are rounded to
/// f32, so without a margin, the device's division would decide between equal areas.
const TIE_MARGIN: f32 = 0.999_998;

const DEGREES_PER_RADIAN: f32 = 180.0 / std::f32::consts::PI;

/// The word for a pixel, whose coordinates are below 2¹⁵ - 1.
#[cfg_attr(feature = "cube", cube)]
pub fn encode_point(y: u32, x: u32) -> u32 {
    0x8000_0000u32 | (y << 16) | x
}

#[cfg_attr(feature = "cube", cube)]
fn get_x(point: u32) -> i32 {
    (point & 0x7fff) as i32
}

#[cfg_attr(feature = "cube", cube)]
fn get_y(point: u32) -> i32 {
    ((point >> 16) & 0x7fff) as i32
}

/// The dot product of `(x, y)` with the vector from `start` to `end`.
#[cfg_attr(feature = "cube", cube)]
fn compute_dot_product(start: u32, end: u32, x: i32, y: i32) -> i32 {
    (get_x(end) - get_x(start)) * x + (get_y(end) - get_y(start)) * y
}

/// One half of Andrew's monotone chain, in place. It returns the number of vertices.
#[cfg_attr(feature = "cube", cube)]
fn reduce_to_chain(points: &mut [u32], start: usize, len: usize, is_left: bool) -> usize {
    let mut count = 0usize;
    let mut index = 0usize;
    while index < len {
        let point = points[start + index];
        let is_present = point != NO_LEFT_POINT && point != NO_RIGHT_POINT;
        let mut is_concave = false;
        if is_present && count >= 2 {
            let (first, middle) = (points[start + count - 2], points[start + count - 1]);
            let (x, y) = (get_x(point) - get_x(first), get_y(point) - get_y(first));
            let offset = compute_dot_product(first, middle, y, -x);
            is_concave = (is_left && offset >= 0) || (!is_left && offset <= 0);
        }
        if is_concave {
            count -= 1;
        } else {
            if is_present {
                points[start + count] = point;
                count += 1;
            }
            index += 1;
        }
    }
    count
}

/// A strictly convex polygon: down the left chain, and then up the right one.
#[cfg_attr(feature = "cube", derive(CubeType))]
struct Hull {
    left_start: usize,
    left_count: usize,
    /// The index after the last vertex of the right chain.
    right_end: usize,
    vertex_count: usize,
}

#[cfg_attr(feature = "cube", cube)]
fn get_vertex(points: &[u32], hull: &Hull, index: usize) -> u32 {
    let vertex = index % hull.vertex_count;
    let mut offset = hull.left_start + vertex;
    if vertex >= hull.left_count {
        offset = hull.right_end + hull.left_count - 1 - vertex;
    }
    points[offset]
}

/// The first vertex from `start` on that is farthest in the direction `(x, y)`.
#[cfg_attr(feature = "cube", cube)]
fn advance_caliper(points: &[u32], hull: &Hull, start: usize, x: i32, y: i32) -> usize {
    let mut index = start;
    while compute_dot_product(
        get_vertex(points, hull, index),
        get_vertex(points, hull, index + 1),
        x,
        y,
    ) > 0
    {
        index += 1;
    }
    index
}

/// The angle of `(x, y)` in degrees, for `x ≥ 0` and `y > 0`. A shader's `atan2` may have only 11
/// correct bits, so this is a Taylor series about the nearest multiple of 45°.
#[cfg_attr(feature = "cube", cube)]
fn compute_angle(x: f32, y: f32) -> f32 {
    let mut base = 45.0f32;
    let mut tangent = (y - x) / (y + x);
    if y < 0.414 * x {
        base = 0.0;
        tangent = y / x;
    } else if x < 0.414 * y {
        base = 90.0;
        tangent = -x / y;
    }
    let square = tangent * tangent;
    let mut series = 0.0f32;
    for term in 0..9u32 {
        series = 1.0 / (17 - 2 * term) as f32 - square * series;
    }
    base + DEGREES_PER_RADIAN * tangent * series
}

/// Writes OpenCV's `minAreaRect` of a region to the 5 values of `output` from `output_start`:
/// center x, center y, width, height, and an angle from -90 up to 0 degrees.
///
/// `points` has two lists of `len` entries from `start`, each in raster order and with at least one
/// point. The first includes the leftmost pixel of each row, and the second the rightmost. They are
/// overwritten with the convex hull, on which the method of rotating calipers tries each edge.
#[cfg_attr(feature = "cube", cube)]
pub fn fit_rectangle(
    points: &mut [u32],
    start: usize,
    len: usize,
    output: &mut [f32],
    output_start: usize,
) {
    let left_count = reduce_to_chain(points, start, len, true);
    let mut right_start = start + len;
    let mut right_end = right_start + reduce_to_chain(points, right_start, len, false);
    if points[right_end - 1] == points[start + left_count - 1] {
        right_end -= 1;
    }
    if right_start < right_end && points[right_start] == points[start] {
        right_start += 1;
    }
    let vertex_count = left_count + right_end - right_start;
    let hull = Hull { left_start: start, left_count, right_end, vertex_count };

    let mut center_x = get_x(points[start]) as f32;
    let mut center_y = get_y(points[start]) as f32;
    let mut width = 0.0f32;
    let mut height = 0.0f32;
    let mut axis_x = 1i32;
    let mut axis_y = 0i32;
    let mut min_area = 1e30f32;
    let mut front = 1usize;
    let mut opposite = 0usize;
    let mut back = 0usize;
    if vertex_count > 1 {
        for edge in 0..vertex_count {
            let (origin, end) =
                (get_vertex(&*points, &hull, edge), get_vertex(&*points, &hull, edge + 1));
            let (x, y) = (get_x(end) - get_x(origin), get_y(end) - get_y(origin));
            front = advance_caliper(&*points, &hull, front.max(edge + 1), x, y);
            opposite = advance_caliper(&*points, &hull, opposite.max(front), y, -x);
            back = advance_caliper(&*points, &hull, back.max(opposite), -x, -y);
            let front_extent =
                compute_dot_product(origin, get_vertex(&*points, &hull, front), x, y);
            let back_extent = compute_dot_product(origin, get_vertex(&*points, &hull, back), x, y);
            let normal_extent =
                compute_dot_product(origin, get_vertex(&*points, &hull, opposite), y, -x) as f32;
            let (extent, squared_len) =
                ((front_extent - back_extent) as f32, (x * x + y * y) as f32);
            let area = extent * normal_extent / squared_len;
            if area < min_area * TIE_MARGIN {
                let parallel_offset = (front_extent + back_extent) as f32 / (2.0 * squared_len);
                let normal_offset = normal_extent / (2.0 * squared_len);
                center_x =
                    get_x(origin) as f32 + parallel_offset * x as f32 + normal_offset * y as f32;
                center_y =
                    get_y(origin) as f32 + parallel_offset * y as f32 - normal_offset * x as f32;
                width = extent / squared_len.sqrt();
                height = normal_extent / squared_len.sqrt();
                axis_x = x;
                axis_y = y;
                min_area = area;
            }
        }
    }

    // Of the rectangle's four axis directions, one has x ≥ 0 and y < 0.
    let is_width_axis = axis_x == 0 || (axis_x > 0 && axis_y < 0) || (axis_x < 0 && axis_y > 0);
    let (abs_x, abs_y) = ((axis_x as f32).abs(), (axis_y as f32).abs());
    output[output_start] = center_x;
    output[output_start + 1] = center_y;
    if is_width_axis {
        output[output_start + 2] = width;
        output[output_start + 3] = height;
        output[output_start + 4] = -compute_angle(abs_x, abs_y);
    } else {
        output[output_start + 2] = height;
        output[output_start + 3] = width;
        output[output_start + 4] = -compute_angle(abs_y, abs_x);
    }
}
