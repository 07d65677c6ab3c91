//! The update and the stopping rule of a fused iteration, shared by the CPU and the kernels.
#![cfg_attr(
    feature = "cube",
    allow(missing_docs, reason = "`#[cube]` generates undocumented items")
)]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

/// In a kernel this is one instruction, where `if` is a branch.
#[cfg(not(feature = "cube"))]
fn select(condition: bool, then: f32, or_else: f32) -> f32 {
    if condition { then } else { or_else }
}

/// The update of φ that is pending from a volume's last iteration.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct PhiUpdate {
    inside_mean: f32,
    outside_mean: f32,
    outside_step: f32,
    inside_step: f32,
    bound: f32,
}

#[cfg_attr(feature = "cube", cube)]
impl PhiUpdate {
    /// `ratio` is the foreground's voxel count divided by the background's. If `is_first`, no
    /// iteration has run, and the update is the identity.
    pub fn new(
        inside_mean: f32,
        outside_mean: f32,
        ratio: f32,
        is_first: bool,
        delta: f32,
        threshold: f32,
    ) -> PhiUpdate {
        PhiUpdate {
            inside_mean,
            outside_mean,
            outside_step: select(is_first, 0.0f32, -delta * ratio),
            inside_step: select(is_first, 0.0f32, delta / ratio),
            bound: select(is_first, f32::MAX, threshold),
        }
    }

    /// Moves φ towards the region whose mean is nearer to the voxel's `value`.
    #[inline(always)]
    pub fn apply(&self, phi: f32, value: f32) -> f32 {
        let is_outside = (value - self.inside_mean).abs() > (value - self.outside_mean).abs();
        (phi + select(is_outside, self.outside_step, self.inside_step))
            .clamp(-self.bound, self.bound)
    }
}

/// Whether a volume has converged, or has an empty foreground or background. Before the first
/// iteration, the foreground count is taken as 1, as in CMTK.
#[cfg_attr(feature = "cube", cube)]
pub fn should_stop(
    previous_inside_count: u32,
    inside_count: u32,
    outside_count: u32,
    is_forced: bool,
) -> bool {
    (!is_forced && inside_count == previous_inside_count.max(1))
        || inside_count == 0
        || outside_count == 0
}
