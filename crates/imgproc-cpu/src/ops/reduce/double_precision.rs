//! Statistics and histograms of f64 images, with f64 arithmetic.

use std::ops::Range;

use imgproc_plan::ops::reduce::{HistogramPlan, ReducePlan, Scope, Statistic};
use rayon::prelude::*;

use super::accumulator::Accumulator;
use super::histogram::count_in_parallel;
use super::input::{Input, Reader};
use super::layout::ReductionLayout;
use crate::primitives::image::split_range;
use crate::primitives::tensor::OwnedTensor;
use crate::primitives::tiles::MIN_VALUES_PER_TASK;

/// The requested statistics, in the order of [`Statistic::ALL`]. The floats are f64.
pub fn compute_statistics(input: Input<f64>, plan: &ReducePlan) -> Vec<OwnedTensor> {
    let (layout, tracked) = (&ReductionLayout::new(input, plan.scope), plan.requested.to_tracked());
    let pixel_count = layout.pixels_per_output();
    let pixel_ranges: Vec<_> = split_range(0..pixel_count, MIN_VALUES_PER_TASK).collect();
    let reduce_range = |reader: &mut Reader<f64>, index: usize| {
        let (output, pixels) =
            (index / pixel_ranges.len(), &pixel_ranges[index % pixel_ranges.len()]);
        let mut accumulator = Accumulator::EMPTY;
        for (start, run) in layout.split_into_runs(layout.get_start(output), pixels.clone()) {
            let (values, to_original_index) =
                reader.read_selected(start, layout.columns, run.len());
            accumulator.accumulate(values, |index| run.start + to_original_index(index), tracked);
        }
        accumulator
    };
    let mut partials: Vec<_> = (0..layout.output_count() * pixel_ranges.len())
        .into_par_iter()
        .with_min_len(MIN_VALUES_PER_TASK.div_ceil(pixel_count))
        .map_init(|| layout.create_reader(), reduce_range)
        .collect();
    for partials in partials.chunks_mut(pixel_ranges.len()) {
        let (total, later) = partials.split_first_mut().expect("an output has pixels");
        later.iter().for_each(|partial| total.merge(partial));
    }

    let create_tensor = |statistic: Statistic| {
        let totals = partials.iter().step_by(pixel_ranges.len());
        if statistic.is_float() {
            let values = totals.map(|total| total.finalize_float(statistic)).collect();
            layout.create_output(values, 1, plan.get_output_size(statistic))
        } else {
            layout.create_statistic(
                plan,
                statistic,
                totals.map(|total| total.finalize(statistic)).collect(),
            )
        }
    };
    plan.requested.iter().map(create_tensor).collect()
}

/// The counts of each image.
pub fn compute_histogram(input: Input<f64>, plan: &HistogramPlan) -> OwnedTensor {
    let (layout, edges) =
        (&ReductionLayout::new(input, Scope::Image), plan.compute_f64_edges().edges);
    let count_pixels =
        |reader: &mut Reader<f64>, image_index: usize, pixels: Range<usize>, counts: &mut [u32]| {
            for (start, run) in layout.split_into_runs(layout.get_start(image_index), pixels) {
                for value in reader.read_selected(start, layout.columns, run.len()).0 {
                    // NaN is before the first edge, and so has no bin.
                    let bin = edges.partition_point(|edge| edge <= value).wrapping_sub(1);
                    if let Some(count) = counts.get_mut(bin) {
                        *count += 1;
                    }
                }
            }
        };
    count_in_parallel(layout, plan.bin_count, || layout.create_reader(), count_pixels)
}
