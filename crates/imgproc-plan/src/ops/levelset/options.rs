//! The options of a level-set segmentation, and their validation.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A voxel is in the mask where φ is above this.
pub const MASK_THRESHOLD: f64 = 0.5;

/// Smoothing keeps the taps at which the Gaussian's density is at least this.
const MIN_TAP_DENSITY: f64 = 0.01;

/// In voxels. Above this, that rule gives a radius below σ, and from 40 voxels no taps.
const MAX_SIGMA: f64 = 24.0;

/// The options of CMTK's `levelset`, with its defaults.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{LevelSetOptions, prelude::*};
///
/// # let device = Device::flex();
/// let square = Tensor::<2>::zeros([40, 40], &device).slice_fill([8..32, 8..32], 1.0);
/// let defaults = LevelSet::new([1.0, 1.0]).options;
/// let options = LevelSetOptions { iterations: 3, force_iterations: true, ..defaults };
/// assert_eq!(LevelSet { options }.forward(square).iterations.into_scalar::<i32>(), 3);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LevelSetOptions {
    /// The size of a voxel along the last two axes, or the last three.
    pub spacing: Vec<f64>,
    /// The σ of the Gaussian that smooths φ, in the unit of `spacing`. Zero disables smoothing.
    pub sigma: f64,
    /// The time step.
    pub delta: f64,
    /// φ is clamped to ±`threshold`, which must be above 0.5.
    pub threshold: f64,
    /// The maximum number of iterations.
    pub iterations: usize,
    /// Whether to continue after the number of foreground voxels has converged.
    pub force_iterations: bool,
    /// The scale factor for the radius of the initial sphere.
    pub sphere_scale: f64,
}

impl Default for LevelSetOptions {
    fn default() -> Self {
        Self {
            spacing: vec![1.0; 3],
            sigma: 2.0,
            delta: 0.1,
            threshold: 1.0,
            iterations: 100,
            force_iterations: false,
            sphere_scale: 1.0,
        }
    }
}

impl LevelSetOptions {
    /// The σ and the radius of the smoothing along each axis of a volume of `size`, in voxels. An
    /// image is a volume with a depth of 1.
    ///
    /// # Errors
    ///
    /// - `delta`, `sphere_scale` or a `spacing` is not positive and finite.
    /// - `threshold` is not finite and above 0.5.
    /// - `sigma` is negative, or above 24 voxels along an axis.
    pub fn compute_smoothing(&self, size: [usize; 3]) -> Result<([f64; 3], [usize; 3])> {
        for (name, value, lower_bound) in [
            ("`delta`", self.delta, 0.0),
            ("`threshold`", self.threshold, MASK_THRESHOLD),
            ("`sphere_scale`", self.sphere_scale, 0.0),
        ]
        .into_iter()
        .chain(self.spacing.iter().map(|&spacing| ("`spacing`", spacing, 0.0)))
        {
            if !(value > lower_bound && (value as f32).is_finite()) {
                return Err(Error::new(
                    name,
                    value,
                    format_args!("a finite number above {lower_bound}"),
                ));
            }
        }
        let sigmas: [f64; 3] =
            std::array::from_fn(|axis| match self.spacing.iter().nth_back(2 - axis) {
                Some(spacing) if size[axis] > 1 => self.sigma / spacing,
                _ => 0.0,
            });
        if !(self.sigma >= 0.0 && sigmas.iter().all(|&sigma| sigma <= MAX_SIGMA)) {
            return Err(Error::new(
                "`sigma`",
                self.sigma,
                format_args!("from 0 to {MAX_SIGMA} times the smallest `spacing`"),
            ));
        }
        let compute_radius = |sigma: f64| {
            let peak = 1.0 / (sigma * TAU.sqrt());
            (sigma * (2.0 * (peak / MIN_TAP_DENSITY).ln()).sqrt()) as usize
        };
        Ok((sigmas, sigmas.map(|sigma| if sigma > 0.0 { compute_radius(sigma) } else { 0 })))
    }

    /// For each row of a volume of `size`, half the width of the initial sphere in that row, or -1
    /// if the row does not intersect the sphere.
    pub fn compute_sphere_half_widths(&self, size @ [depth, height, _]: [usize; 3]) -> Vec<i32> {
        let radius = self.sphere_scale * (size.iter().sum::<usize>() / 6) as f64;
        let square_offsets =
            |len: usize| (0..len).map(move |index| (index.abs_diff(len / 2) as f64).powi(2));
        let to_half_width = |square: f64| if square < 0.0 { -1 } else { square.sqrt() as i32 };
        square_offsets(depth)
            .flat_map(|z| {
                square_offsets(height).map(move |y| to_half_width(radius * radius - z - y))
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smoothing_radius_matches_cmtk() {
        let compute_radius = |sigma| {
            LevelSetOptions { sigma, ..Default::default() }
                .compute_smoothing([9; 3])
                .ok()
                .map(|(_, radii)| radii[0])
        };
        let actual = [0.0, 0.3, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 24.0].map(compute_radius);
        assert_eq!(actual, [0, 0, 1, 2, 4, 8, 14, 21, 24].map(Some));
        assert_eq!([39.0, -1.0, f64::NAN].map(compute_radius), [None; 3]);
    }
}
