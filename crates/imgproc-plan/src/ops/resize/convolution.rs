//! One axis of a blur as a convolution, in which all outputs have the same weights.

use super::filter_kernel::gaussian;

/// A convolution with zeros outside the image, whose outputs near the border are then scaled so that
/// their weights sum to 1.
#[derive(Clone, Debug)]
pub struct Convolution {
    /// `2 * radius + 1` symmetric weights. None is zero.
    pub weights: Vec<f32>,
    /// The factor of each output. The outputs that are at least `radius` from both borders share
    /// entry `radius`.
    pub scales: Vec<f32>,
}

impl Convolution {
    /// A Gaussian along an axis of `len` samples. `max_radius` must be less than `len`.
    pub(super) fn gaussian(sigma: f64, max_radius: usize, len: usize) -> Self {
        let get_weight = |distance: usize| gaussian(distance as f64, sigma);
        // The sum from the middle of the centre tap up to each distance.
        let half_sums: Vec<f64> = (0..=max_radius)
            .scan(-0.5, |sum, distance| {
                *sum += get_weight(distance);
                Some(*sum)
            })
            .collect();
        let total = 2.0 * half_sums[max_radius];
        let normalize_weight = |distance: usize| (get_weight(distance) / total) as f32;
        // Zero weights are omitted, because zero times infinity is NaN.
        let radius =
            (1..=max_radius).take_while(|&distance| normalize_weight(distance) > 0.0).count();
        let last = (len - 1).min(2 * radius);
        let get_scale = |index: usize| {
            total / (half_sums[index.min(radius)] + half_sums[(last - index).min(radius)])
        };
        Self {
            weights: (0..=2 * radius).map(|tap| normalize_weight(tap.abs_diff(radius))).collect(),
            scales: (0..=last).map(|index| get_scale(index) as f32).collect(),
        }
    }

    /// The number of taps on each side of the centre.
    pub fn radius(&self) -> usize {
        self.weights.len() / 2
    }
}
