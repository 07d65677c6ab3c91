//! Direct implementations of the definitions, in f64.

use burn::tensor::DType;
use burn_imgproc::Scope;
use burn_imgproc::prelude::*;

use super::input::Input;
use crate::support::Host;

/// The selected pixels of the output at `[n, c, y, x]`, each with its `[y, x]`, in row-major order.
fn list_pixels(input: &Input, scope: Scope, [n, c, y, x]: [usize; 4]) -> Vec<(f64, [usize; 2])> {
    let [.., height, width] = input.image.shape;
    let (rows, columns) = match scope {
        Scope::Image => (0..height, 0..width),
        Scope::Column => (0..height, x..x + 1),
        Scope::Row => (y..y + 1, 0..width),
        other => panic!("no reference for {other:?}"),
    };
    let indices = rows.flat_map(|y| columns.clone().map(move |x| [n, c, y, x]));
    indices
        .filter(|&index| input.is_selected(index))
        .map(|index| (input.image.get(index), [index[2], index[3]]))
        .collect()
}

pub fn compute_statistic(input: &Input, scope: Scope, statistic: Statistic) -> Host {
    let [n, c, height, width] = input.image.shape;
    let shape = match (scope, statistic) {
        (Scope::Image, Statistic::MinAt | Statistic::MaxAt) => [n, c, 1, 2],
        (Scope::Image, _) => [n, c, 1, 1],
        (Scope::Column, _) => [n, c, 1, width],
        _ => [n, c, height, 1],
    };
    Host::from_fn(shape, |index| {
        let pixels = list_pixels(input, scope, index);
        let (values, count) = (pixels.iter().map(|pixel| pixel.0), pixels.len() as f64);
        let mean = values.clone().sum::<f64>() / count;
        let find_extremum = |sign: f64| {
            let maximum =
                values.clone().map(|value| sign * value).fold(f64::NEG_INFINITY, f64::max);
            let first_nan = pixels.iter().find(|pixel| pixel.0.is_nan());
            first_nan.or(pixels.iter().find(|pixel| sign * pixel.0 == maximum))
        };
        let axis = match scope {
            Scope::Image => index[3],
            Scope::Column => 0,
            _ => 1,
        };
        match statistic {
            Statistic::Sum => values.sum(),
            Statistic::Mean => mean,
            Statistic::Variance => values.map(|value| (value - mean).powi(2)).sum::<f64>() / count,
            Statistic::Min => find_extremum(-1.0).map_or(f64::INFINITY, |pixel| pixel.0),
            Statistic::Max => find_extremum(1.0).map_or(f64::NEG_INFINITY, |pixel| pixel.0),
            Statistic::MinAt => find_extremum(-1.0).map_or(-1.0, |pixel| pixel.1[axis] as f64),
            Statistic::MaxAt => find_extremum(1.0).map_or(-1.0, |pixel| pixel.1[axis] as f64),
            Statistic::Nonzero => values.filter(|&value| value != 0.0).count() as f64,
            Statistic::Count => count,
            other => panic!("no reference for {other:?}"),
        }
    })
}

/// In integers, for a range and values that are multiples of 2⁻⁶⁰.
pub fn compute_histogram(input: &Input, bins: usize, range: [f64; 2]) -> Host {
    let to_fixed_point = |value: f64| (value * 2f64.powi(60)) as i128;
    let ([n, c, ..], [low, high]) = (input.image.shape, range.map(to_fixed_point));
    let mut counts = Host::from_fn([n, c, 1, bins], |_| 0.0);
    for image in 0..n * c {
        for (value, _) in list_pixels(input, Scope::Image, [image / c, image % c, 0, 0]) {
            if range[0] <= value && value <= range[1] {
                let bin = (to_fixed_point(value) - low) * bins as i128 / (high - low);
                counts.values[image * bins + (bin as usize).min(bins - 1)] += 1.0;
            }
        }
    }
    counts
}

/// The reference value of a statistic, and its tolerance. Sums are accurate to 1e-6 of the sum of the
/// magnitudes of their terms, variances to a relative 4e-6, and all others exactly. For f64, the
/// tolerances are 10⁷ times smaller.
pub struct Expectation {
    values: Host,
    tolerances: Vec<f64>,
}

impl Expectation {
    pub fn new(input: &Input, scope: Scope, statistic: Statistic) -> Self {
        let mut values = compute_statistic(input, scope, statistic);
        let (scales, relative_tolerance) = match statistic {
            Statistic::Sum | Statistic::Mean => {
                let mut magnitudes = input.clone();
                magnitudes.image.values.iter_mut().for_each(|value| *value = value.abs());
                (compute_statistic(&magnitudes, scope, statistic).values, 1e-6)
            }
            Statistic::Variance => (values.values.clone(), 4e-6),
            _ => (values.values.clone(), 0.0),
        };
        let is_f64 = input.dtype == DType::F64;
        let relative_tolerance = relative_tolerance * if is_f64 { 1e-7 } else { 1.0 };
        // A value beyond the range of f32 rounds to an infinity.
        for value in
            values.values.iter_mut().filter(|value| !is_f64 && (**value as f32).is_infinite())
        {
            *value = f64::INFINITY.copysign(*value);
        }
        Self {
            values,
            tolerances: scales.into_iter().map(|scale| scale * relative_tolerance).collect(),
        }
    }

    #[track_caller]
    pub fn assert_matches(&self, actual: &Host, context: impl std::fmt::Debug) {
        actual.assert_within(&self.values, |index| self.tolerances[index], context);
    }
}
