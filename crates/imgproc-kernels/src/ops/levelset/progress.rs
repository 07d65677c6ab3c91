//! The kernel that computes each volume's means and counts, and decides whether it stops.

use cubecl::prelude::*;
use imgproc_plan::ops::levelset::{ProgressField, should_stop};
use imgproc_plan::ops::reduce::Statistic;

use super::params::{get_accumulator_config, get_progress_index};
use super::select::{ACCUMULATOR_WORD_COUNT, UNITS_PER_CUBE};
use crate::primitives::math::is_finite;
use crate::primitives::reduce::Accumulator;

#[derive(CubeType, CubeLaunch)]
pub struct ProgressInput {
    /// The two accumulators of each cube of `smooth_kernel`.
    pub partials: Box<[u32]>,
    pub means: Box<[f32]>,
    pub progress: Box<[u32]>,
    pub volume_count: usize,
    pub cubes_per_volume: usize,
    /// 0 or 1.
    pub force_iterations: u32,
}

#[derive(CubeType, CubeLaunch)]
pub struct ProgressOutput {
    pub means: Box<[f32]>,
    pub progress: Box<[u32]>,
}

/// The second pass of the reduction that `smooth_kernel` starts, with one cube for each volume.
///
/// 1. For each region, each unit merges a strided range of the partials, and the cube merges those.
/// 2. Unit 0 writes the next means and progress record. A stopped volume keeps its previous ones.
#[cube(launch)]
pub fn progress_kernel(input: &ProgressInput, output: &mut ProgressOutput) {
    let (unit, volume) = (UNIT_POS as usize, min(CUBE_POS, input.volume_count - 1));
    let config = comptime!(get_accumulator_config());
    let partial_count = 2 * input.volume_count * input.cubes_per_volume;
    let mut shared = Shared::<[u32]>::new_slice(comptime!(ACCUMULATOR_WORD_COUNT * UNITS_PER_CUBE));
    let mut means = Sequence::<f32>::new();
    let mut counts = Sequence::<u32>::new();
    #[unroll]
    for region in 0..2usize {
        let mut accumulator = Accumulator::new(config);
        for cube in range_stepped(unit, input.cubes_per_volume, UNITS_PER_CUBE) {
            let index = 2 * (volume * input.cubes_per_volume + cube) + region;
            accumulator.merge(&Accumulator::load(&input.partials, index, partial_count, config));
        }
        accumulator.merge_group(&mut shared, unit, UNITS_PER_CUBE, 1usize);
        means.push(f32::reinterpret(accumulator.finalize(comptime!(Statistic::Mean))));
        counts.push(accumulator.finalize(comptime!(Statistic::Count)));
    }
    if unit == 0 {
        let inside_index = get_progress_index(volume, comptime!(ProgressField::InsideCount));
        let outside_index = get_progress_index(volume, comptime!(ProgressField::OutsideCount));
        let iteration_index = get_progress_index(volume, comptime!(ProgressField::IterationCount));
        let stopped_index = get_progress_index(volume, comptime!(ProgressField::HasStopped));
        let is_running = input.progress[stopped_index] == 0;
        #[unroll]
        for region in 0..2usize {
            let index = 2 * volume + region;
            output.means[index] = select(is_running, means[region], input.means[index]);
        }
        let (inside_count, outside_count) = (counts[0usize], counts[1usize]);
        let previous_inside_count = input.progress[inside_index];
        output.progress[inside_index] = select(is_running, inside_count, previous_inside_count);
        output.progress[outside_index] =
            select(is_running, outside_count, input.progress[outside_index]);
        output.progress[iteration_index] =
            input.progress[iteration_index] + u32::cast_from(is_running);
        let is_forced = input.force_iterations != 0;
        let has_ended = should_stop(previous_inside_count, inside_count, outside_count, is_forced);
        // Stopping keeps an overflowed mean in the state, where the caller detects it.
        let has_finite_means = is_finite(means[0usize]) && is_finite(means[1usize]);
        output.progress[stopped_index] =
            u32::cast_from(!is_running || has_ended || !has_finite_means);
    }
}
