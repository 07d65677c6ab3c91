//! A sequence of fused iterations, and the state that each volume keeps between them.

use serde::{Deserialize, Serialize};

use super::options::LevelSetOptions;
use crate::ops::resize::gaussian;
use crate::{Result, validate_that};

/// The maximum smoothing radius of the GPU kernel. A larger window would not fit its registers.
pub const MAX_KERNEL_RADIUS: usize = 8;

/// The number of iterations between the host's checks whether all volumes have stopped. Each check
/// synchronizes with the device.
pub const CONVERGENCE_CHECK_INTERVAL: usize = 16;

/// The index of an integer in a volume's progress record. Each is zero before the first iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProgressField {
    /// The number of foreground voxels in the last iteration.
    InsideCount,
    /// The number of background voxels in the last iteration.
    OutsideCount,
    /// The number of completed iterations.
    IterationCount,
    /// 1 after the volume has stopped.
    HasStopped,
}

impl ProgressField {
    /// The number of fields in a record.
    pub const COUNT: usize = 4;
}

/// A sequence of fused iterations.
///
/// An update needs the means of the whole volume. So the state between iterations is the smoothed
/// φ, and each iteration starts by applying the update of the previous one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LevelSetPlan {
    /// The Gaussian taps along the depth, the height and the width.
    pub taps: [Vec<f32>; 3],
    /// The time step.
    pub delta: f32,
    /// The bound on the magnitude of φ.
    pub threshold: f32,
    /// The number of iterations.
    pub iteration_count: usize,
    /// Whether a volume continues after its foreground count has converged.
    pub force_iterations: bool,
    /// Whether the last update is applied after the iterations, which ends the run.
    pub applies_final_update: bool,
}

impl LevelSetPlan {
    /// The plan of a complete run. `axes` has the σ and the radius for each of three axes.
    pub fn new(options: &LevelSetOptions, axes: &[(f64, usize)]) -> Self {
        let compute_taps = |(sigma, radius): (f64, usize)| {
            let compute_tap = |index: usize| gaussian(index as f64 - radius as f64, sigma) as f32;
            (0..=2 * radius).map(compute_tap).collect()
        };
        Self {
            taps: [0, 1, 2].map(|axis| compute_taps(axes[axis])),
            delta: options.delta as f32,
            threshold: options.threshold as f32,
            iteration_count: options.iterations,
            force_iterations: options.force_iterations,
            applies_final_update: true,
        }
    }

    /// Checks a decoded plan.
    pub fn validate(&self) -> Result<()> {
        let lens = self.taps.each_ref().map(Vec::len);
        validate_that(lens.iter().all(|len| len % 2 == 1), "the tap counts", lens, "odd")?;
        let (count, max_count) = (self.iteration_count, CONVERGENCE_CHECK_INTERVAL);
        let allowed = format_args!("at most {max_count} in one call");
        validate_that(count <= max_count, "`iteration_count`", count, allowed)
    }

    /// The largest smoothing radius of the three axes.
    pub fn max_radius(&self) -> usize {
        self.taps.iter().fold(0, |radius, taps| radius.max(taps.len() / 2))
    }
}
