//! Statistics of each image, column or row. Tasks merge in a fixed order, so results are deterministic.

use std::ops::Range;

use imgproc_plan::ops::reduce::{ReducePlan, Statistic, StatisticSet};
use rayon::prelude::*;

use super::accumulator::Accumulator;
use super::input::{Input, Reader};
use super::lanes::{DEFAULT_FLUSH_INTERVAL, LaneAccumulators, MAX_LANE_COUNT};
use super::layout::ReductionLayout;
use super::run::sum_channels;
use crate::primitives::image::split_range;
use crate::primitives::memory::{allocate_zeroed, ensure_len};
use crate::primitives::sample::Sample;
use crate::primitives::storage::{Storage, widen_run};
use crate::primitives::tensor::{DataType, OwnedTensor};
use crate::primitives::tiles::MIN_VALUES_PER_TASK;

/// A task's first runs often hold a new extremum, whose position must be searched, so tasks are long.
const TARGET_VALUES_PER_TASK: usize = 8 * MIN_VALUES_PER_TASK;

/// With fewer pixels in a task, merging its accumulators would be over 5% of the work.
const MIN_PIXELS_PER_TASK: usize = 4096;

/// In pixels. Without prefetching, column sums of wide u8 images took twice as long.
const PREFETCH_DISTANCE: usize = 4;

/// The requested statistics, in the order of [`Statistic::ALL`]. They keep the input's memory order.
pub fn compute_statistics<T: Storage>(input: Input<T>, plan: &ReducePlan) -> Vec<OwnedTensor> {
    let (layout, tracked) = (&ReductionLayout::new(input, plan.scope), plan.requested.to_tracked());
    let (output_count, pixel_count) = (layout.output_count(), layout.pixels_per_output());
    let lanes_per_group = match layout.vectorizes_across_lanes || layout.is_interleaved() {
        true => layout.lanes.len.div_ceil(layout.lanes.len.div_ceil(MAX_LANE_COUNT)),
        false => 1,
    };
    let outputs_per_task =
        (MIN_VALUES_PER_TASK / pixel_count).max(1).next_multiple_of(lanes_per_group);
    let pixels_per_task = MIN_PIXELS_PER_TASK.max(TARGET_VALUES_PER_TASK / lanes_per_group);
    let pixel_ranges: Vec<_> = split_range(0..pixel_count, pixels_per_task).collect();

    let mut buffers: Vec<_> =
        plan.requested.iter().map(|_| allocate_zeroed(output_count)).collect();
    let mut remaining = OutputSlices(
        plan.requested.iter().zip(buffers.iter_mut().map(Vec::as_mut_slice)).collect(),
    );
    let tasks: Vec<_> = split_range(0..output_count, outputs_per_task)
        .map(|outputs| (remaining.split_off_front(outputs.len()), outputs))
        .collect();
    tasks.into_par_iter().for_each(|(mut slices, outputs)| match &pixel_ranges[..] {
        [pixels] => reduce_outputs(layout, outputs, pixels.clone(), tracked, &mut slices),
        _ => {
            let compute_partials = |pixels: &Range<usize>| {
                let mut partials = Vec::new();
                reduce_outputs(layout, outputs.clone(), pixels.clone(), tracked, &mut partials);
                partials
            };
            let mut totals = vec![Accumulator::EMPTY; outputs.len()];
            for partials in pixel_ranges.par_iter().map(compute_partials).collect::<Vec<_>>() {
                totals.iter_mut().zip(partials).for_each(|(total, partial)| total.merge(&partial));
            }
            slices.append_outputs(totals.len(), |index| totals[index]);
        }
    });

    let to_tensor = |(statistic, words)| layout.create_statistic(plan, statistic, words);
    plan.requested.iter().zip(buffers).map(to_tensor).collect()
}

/// Receives the accumulators of consecutive outputs.
trait Sink {
    fn append_outputs(&mut self, count: usize, get_accumulator: impl Fn(usize) -> Accumulator);
}

impl Sink for Vec<Accumulator> {
    fn append_outputs(&mut self, count: usize, get_accumulator: impl Fn(usize) -> Accumulator) {
        self.extend((0..count).map(get_accumulator));
    }
}

/// For each requested statistic, the part of its buffer that is not written yet.
struct OutputSlices<'a>(Vec<(Statistic, &'a mut [u32])>);

impl OutputSlices<'_> {
    fn split_off_front(&mut self, count: usize) -> Self {
        let front = self.0.iter_mut().map(|(statistic, words)| {
            (*statistic, words.split_off_mut(..count).expect("`count` outputs remain"))
        });
        Self(front.collect())
    }
}

impl Sink for OutputSlices<'_> {
    #[inline(always)]
    fn append_outputs(&mut self, count: usize, get_accumulator: impl Fn(usize) -> Accumulator) {
        for (statistic, remaining) in &mut self.0 {
            let words = remaining.split_off_mut(..count).expect("`count` outputs remain");
            // Each statistic has its own loop, which computes no other statistic and vectorizes.
            macro_rules! write_statistic {
                ($($name:ident)*) => {
                    match statistic {
                        $(Statistic::$name => for (index, word) in words.iter_mut().enumerate() {
                            *word = get_accumulator(index).finalize(Statistic::$name);
                        })*
                        other => unreachable!("the CPU accumulator has no {other:?}"),
                    }
                };
            }
            write_statistic!(Sum Mean Variance Min Max MinAt MaxAt Nonzero Count);
        }
    }
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn reduce_outputs<S: macerator::Simd, T: Storage, K: Sink>(
    layout: &ReductionLayout<'_, T>,
    outputs: Range<usize>,
    pixels: Range<usize>,
    tracked: StatisticSet,
    sink: &mut K,
) {
    let (reader, groups) =
        (&mut layout.create_reader(), layout.split_into_groups(outputs, MAX_LANE_COUNT));
    if layout.vectorizes_across_lanes {
        let (lanes, buffer) = (&mut bytemuck::zeroed_box(), &mut Vec::new());
        for group in groups {
            reduce_across_lanes(
                layout,
                reader,
                (group.clone(), pixels.clone()),
                tracked,
                lanes,
                buffer,
            );
            sink.append_outputs(group.len(), |lane| lanes.get_accumulator(lane));
        }
    } else {
        let (accumulators, buffer) = (&mut Vec::new(), &mut Vec::new());
        for group in groups {
            reduce_along_rows(
                layout,
                reader,
                (group, pixels.clone()),
                tracked,
                accumulators,
                buffer,
            );
            sink.append_outputs(accumulators.len(), |lane| accumulators[lane]);
        }
    }
}

#[inline(always)]
fn reduce_along_rows<T: Storage>(
    layout: &ReductionLayout<T>,
    reader: &mut Reader<T>,
    (group, pixels): (Range<usize>, Range<usize>),
    tracked: StatisticSet,
    accumulators: &mut Vec<Accumulator>,
    buffer: &mut Vec<f32>,
) {
    use Statistic::{Count, Sum};
    accumulators.clear();
    accumulators.resize(group.len(), Accumulator::EMPTY);
    let is_channel_sum = (2..=4).contains(&group.len())
        && tracked.iter().all(|statistic| matches!(statistic, Sum | Count));
    for (start, run) in layout.split_into_runs(layout.get_start(group.start), pixels) {
        // Summing interleaved channels is less work than deinterleaving them.
        if is_channel_sum
            && let Some(bytes) = layout.get_interleaved_bytes(start, group.len(), run.len())
        {
            for (accumulator, sum) in accumulators.iter_mut().zip(sum_channels(bytes, group.len()))
            {
                accumulator.merge(&Accumulator {
                    count: run.len() as u32,
                    sum: sum.into(),
                    ..Accumulator::EMPTY
                });
            }
            continue;
        }
        for (lane, accumulator) in accumulators.iter_mut().enumerate() {
            let (values, to_original_index) =
                reader.read_selected(layout.lanes.advance(start, lane), layout.columns, run.len());
            let to_pixel_index = |index| run.start + to_original_index(index);
            match size_of::<T>() {
                1 => accumulator.accumulate(
                    bytemuck::cast_slice::<T, u8>(values),
                    to_pixel_index,
                    tracked,
                ),
                _ => {
                    let values =
                        widen_run(layout.dtype(), values, ensure_len(buffer, values.len()));
                    accumulator.accumulate(values, to_pixel_index, tracked);
                }
            }
        }
    }
}

#[inline(always)]
fn reduce_across_lanes<T: Storage>(
    layout: &ReductionLayout<T>,
    reader: &mut Reader<T>,
    (group, pixels): (Range<usize>, Range<usize>),
    tracked: StatisticSet,
    lanes: &mut LaneAccumulators,
    buffer: &mut Vec<f32>,
) {
    // If an f32 sum overflows, a second attempt adds each pixel directly to the f64 sum.
    let can_overflow = matches!(layout.dtype(), DataType::F32 | DataType::BF16)
        && tracked.contains(Statistic::Sum);
    for flush_interval in [DEFAULT_FLUSH_INTERVAL, 1] {
        lanes.clear(group.len());
        for (start, run) in layout.split_into_runs(layout.get_start(group.start), pixels.clone()) {
            for (column, pixel_index) in run.enumerate() {
                layout.prefetch_lanes(
                    layout.columns.advance(start, column + PREFETCH_DISTANCE),
                    group.len(),
                );
                let (values, flags) = reader.read_all(
                    layout.columns.advance(start, column),
                    layout.lanes,
                    group.len(),
                );
                let step = (pixel_index as i32, flush_interval, tracked);
                match size_of::<T>() {
                    1 => {
                        accumulate_lanes(lanes, bytemuck::cast_slice::<T, u8>(values), flags, step)
                    }
                    4 => {
                        accumulate_lanes(lanes, bytemuck::cast_slice::<T, f32>(values), flags, step)
                    }
                    _ => {
                        let values =
                            widen_run(layout.dtype(), values, ensure_len(buffer, values.len()));
                        accumulate_lanes(lanes, values, flags, step);
                    }
                }
            }
        }
        if !can_overflow || lanes.has_finite_sums(group.len()) {
            break;
        }
    }
}

/// Adds one pixel to each lane that `flags` selects.
#[inline(always)]
fn accumulate_lanes(
    lanes: &mut LaneAccumulators,
    values: &[impl Sample],
    flags: Option<&[u8]>,
    (pixel_index, flush_interval, tracked): (i32, i32, StatisticSet),
) {
    match flags {
        Some(flags) => {
            let flags = &flags[..values.len()];
            lanes.accumulate(values, |lane| flags[lane] != 0, pixel_index, flush_interval, tracked);
        }
        None => lanes.accumulate(values, |_| true, pixel_index, flush_interval, tracked),
    }
}
