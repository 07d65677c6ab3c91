//! The iteration loop of each volume.

use imgproc_plan::ops::levelset::{LevelSetPlan, PhiUpdate, ProgressField, should_stop};
use rayon::prelude::*;

use super::passes::Volume;
use super::smoothing::AxisSmoothing;
use crate::primitives::image::Image;
use crate::primitives::memory::allocate_zeroed;
use crate::primitives::storage::Storage;

type ProgressRecord = [i32; ProgressField::COUNT];

/// The state of a batch of volumes between iterations, in row-major order.
pub struct LevelSetState<'a> {
    /// `[N, D, H, W]`: the initial φ, and after an iteration the smoothed φ.
    pub phi: &'a mut [f32],
    /// Each volume's foreground and background means.
    pub means: &'a mut [f32],
    /// Each volume's record of [`ProgressField`]s.
    pub progress: &'a mut [i32],
}

/// The images of `data` are slices, and each volume has `depth` of them.
pub fn run_iterations<T: Storage>(
    data: &Image<T>,
    depth: usize,
    state: LevelSetState,
    plan: &LevelSetPlan,
) {
    let size = [depth, data.layout.rows.len, data.layout.columns.len];
    let axes = &[0, 1, 2].map(|axis| AxisSmoothing::new(&plan.taps[axis], size[axis]));
    let records =
        state.means.as_chunks_mut().0.par_iter_mut().zip(state.progress.as_chunks_mut().0);
    let volumes = state.phi.par_chunks_mut(size.iter().product()).zip(records).enumerate();
    volumes.for_each(|(index, (phi, (means, progress)))| {
        let volume = Volume { data, first_slice: index * depth, size, axes };
        let mut intermediate =
            allocate_zeroed(if plan.iteration_count > 0 { phi.len() } else { 0 });
        for _ in 0..plan.iteration_count {
            if progress[ProgressField::HasStopped as usize] == 0 {
                volume.smooth_within_slices(
                    phi,
                    get_pending_update(plan, *means, progress),
                    &mut intermediate,
                );
                let regions = volume.smooth_across_slices(&intermediate, phi);
                *means = regions.map(|region| (region.sum / region.count) as f32);
                record_iteration(progress, regions.map(|region| region.count as i32), plan);
            }
        }
        if plan.applies_final_update {
            volume.apply_update(phi, get_pending_update(plan, *means, progress));
        }
    });
}

fn record_iteration(
    progress: &mut ProgressRecord,
    [inside_count, outside_count]: [i32; 2],
    plan: &LevelSetPlan,
) {
    let [previous_inside_count, _, iteration_count, _] = *progress;
    let has_stopped = should_stop(
        previous_inside_count as u32,
        inside_count as u32,
        outside_count as u32,
        plan.force_iterations,
    );
    *progress = [inside_count, outside_count, iteration_count + 1, has_stopped.into()];
}

fn get_pending_update(
    plan: &LevelSetPlan,
    means: [f32; 2],
    progress: &ProgressRecord,
) -> PhiUpdate {
    let [inside_count, outside_count, iteration_count, _] = *progress;
    let ratio = inside_count as f32 / outside_count as f32;
    PhiUpdate::new(means[0], means[1], ratio, iteration_count == 0, plan.delta, plan.threshold)
}
