//! Point sampling and matrices in f64, from their definitions.

use burn_imgproc::RoiAlignOptions;
use burn_imgproc::prelude::*;

use crate::support::Host;

pub type Rows = [[f64; 3]; 3];

pub fn project(rows: &Rows, [x, y]: [f64; 2]) -> [f64; 2] {
    let [u, v, w] = rows.map(|[a, b, c]| a * x + b * y + c);
    [u / w, v / w]
}

/// Gauss-Jordan elimination with partial pivoting.
pub fn invert(rows: Rows) -> Rows {
    let mut augmented: [[f64; 6]; 3] = std::array::from_fn(|row| {
        std::array::from_fn(|i| if i < 3 { rows[row][i] } else { f64::from(i - 3 == row) })
    });
    for column in 0..3 {
        augmented[column..].sort_by(|a, b| b[column].abs().total_cmp(&a[column].abs()));
        let pivot = augmented[column].map(|value| value / augmented[column][column]);
        augmented = augmented.map(|row| std::array::from_fn(|i| row[i] - row[column] * pivot[i]));
        augmented[column] = pivot;
    }
    augmented.map(|row| [row[3], row[4], row[5]])
}

fn find_source(mut index: i64, len: i64, border: Border) -> Option<usize> {
    while !(0..len).contains(&index) {
        index = match border {
            Border::Replicate => index.clamp(0, len - 1),
            Border::Wrap => index - index.signum() * len,
            Border::Reflect if index < 0 => -1 - index,
            Border::Reflect => 2 * len - 1 - index,
            Border::Reflect101 if len == 1 => 0,
            Border::Reflect101 if index < 0 => -index,
            Border::Reflect101 => 2 * len - 2 - index,
            _ => return None,
        };
    }
    Some(index as usize)
}

fn evaluate_filter(filter: WarpFilter, offset: f64) -> f64 {
    let d = offset.abs();
    match filter {
        WarpFilter::Nearest => f64::from((-0.5..0.5).contains(&offset)),
        WarpFilter::Bilinear => (1.0 - d).max(0.0),
        _ if d < 1.0 => 1.25 * d.powi(3) - 2.25 * d * d + 1.0,
        _ if d < 2.0 => -0.75 * (d.powi(3) - 5.0 * d * d + 8.0 * d - 4.0),
        _ => 0.0,
    }
}

/// The value of channel `c` of image `n` at `(x, y)`.
pub fn sample(
    image: &Host,
    [n, c]: [usize; 2],
    [x, y]: [f64; 2],
    filter: WarpFilter,
    border: Border,
) -> f64 {
    let fill = if let Border::Constant(value) = border { value } else { 0.0 };
    let mut sum = 0.0;
    for row in y.floor() as i64 - 1..y.floor() as i64 + 3 {
        for column in x.floor() as i64 - 1..x.floor() as i64 + 3 {
            let weight = evaluate_filter(filter, y - row as f64)
                * evaluate_filter(filter, x - column as f64);
            if weight != 0.0 {
                let source_y = find_source(row, image.shape[2] as i64, border);
                let source = source_y.zip(find_source(column, image.shape[3] as i64, border));
                sum += weight * source.map_or(fill, |(y, x)| image.get([n, c, y, x]));
            }
        }
    }
    sum
}

/// The images of `size` whose pixel `(x, y)` in image `n` samples `locate(n, [x, y])`.
pub fn warp_images(
    image: &Host,
    [height, width]: [usize; 2],
    filter: WarpFilter,
    border: Border,
    locate: impl Fn(usize, [usize; 2]) -> [f64; 2],
) -> Host {
    Host::from_fn([image.shape[0], image.shape[1], height, width], |[n, c, y, x]| {
        sample(image, [n, c], locate(n, [x, y]), filter, border)
    })
}

/// Asserts that each value of `actual` is within `tolerance` of what `compute` gives for some shift
/// of the positions by at most `max_shift` pixels, which is the rounding error of f32.
#[track_caller]
pub fn assert_within_shift(
    actual: &Host,
    max_shift: f64,
    tolerance: f64,
    compute: impl Fn([f64; 2]) -> Host,
    context: impl std::fmt::Debug,
) {
    let expected = compute([0.0; 2]);
    let corners = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]];
    let shifted = corners.map(|corner| compute(corner.map(|sign| sign * max_shift)));
    let get_tolerance = |index: usize| {
        let changes =
            shifted.iter().map(|host| (host.values[index] - expected.values[index]).abs());
        tolerance + changes.fold(0.0, f64::max)
    };
    actual.assert_within(&expected, get_tolerance, context);
}

/// Average RoIAlign, for `boxes` with rows `(image index, left, top, right, bottom)`.
pub fn pool_boxes(features: &Host, boxes: &[[f64; 5]], options: RoiAlignOptions) -> Host {
    let shape = [boxes.len(), features.shape[1], options.size[0], options.size[1]];
    Host::from_fn(shape, |[index, c, row, column]| {
        let corners = boxes[index].map(|value| value * options.spatial_scale);
        let list_positions = |axis: usize, bin: usize| -> Vec<Option<f64>> {
            let (start, extent) = (corners[2 - axis], corners[4 - axis] - corners[2 - axis]);
            let (start, extent) =
                if options.aligned { (start - 0.5, extent) } else { (start, extent.max(1.0)) };
            let bin_size = extent / options.size[axis] as f64;
            let count = if options.sampling_ratio > 0 {
                options.sampling_ratio
            } else {
                bin_size.ceil() as usize
            };
            let locate = |i| start + bin_size * (bin as f64 + (i as f64 + 0.5) / count as f64);
            let range = -1.0..=features.shape[2 + axis] as f64;
            (0..count)
                .map(|i| Some(locate(i)).filter(|position| range.contains(position)))
                .collect()
        };
        let (ys, xs) = (list_positions(0, row), list_positions(1, column));
        let positions =
            ys.iter().flatten().flat_map(|&y| xs.iter().flatten().map(move |&x| [x, y]));
        let image = [boxes[index][0] as usize, c];
        let samples = positions
            .map(|point| sample(features, image, point, WarpFilter::Bilinear, Border::Replicate));
        samples.sum::<f64>() / (ys.len() * xs.len()).max(1) as f64
    })
}
