//! Filters that keep or fill whole components.

use std::cmp::Reverse;

use bytemuck::Pod;
use imgproc_plan::Foreground;
use imgproc_plan::ops::label::{Criterion, FilterPlan};
use rayon::prelude::*;

use super::components::{LabeledRuns, split_images};
use crate::primitives::memory::allocate_zeroed;
use crate::primitives::runs::{Run, RunReader};
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// Applies the filter to `input`. The output has its shape and dtype. `markers` is the second mask
/// of [`Criterion::Marked`].
pub fn filter_components(
    input: TensorView,
    markers: Option<TensorView>,
    plan: &FilterPlan,
) -> OwnedTensor {
    match input.dtype.to_unsigned() {
        DataType::U8 => filter_typed(input, markers, plan, |value| value as u8),
        _ => filter_typed(input, markers, plan, |value| value as u32),
    }
}

fn filter_typed<T: Pod + Send>(
    input: TensorView,
    markers: Option<TensorView>,
    plan: &FilterPlan,
    narrow: impl Fn(u64) -> T + Sync,
) -> OwnedTensor {
    let (labeling, batch) = (&plan.labeling, plan.labeling.batch);
    let (reader, originals) =
        (RunReader::new(input, labeling.foreground), RunReader::new(input, Foreground::Labels));
    let markers = markers.map(|markers| RunReader::new(markers, Foreground::Nonzero));
    let mut output = allocate_zeroed::<T>(batch.image_count * batch.pixel_count());
    split_images(&mut output, labeling).for_each(|(image_index, image)| {
        let components = LabeledRuns::new(&reader, image_index, labeling);
        let first_row = image_index * batch.size[0] * batch.size[1];
        let is_selected = select_components(&components, markers.as_ref(), first_row, plan);
        components.fill_runs(image, |run, label| {
            is_selected[label as usize - 1].then(|| narrow(run.value))
        });
        if labeling.foreground == Foreground::Zero {
            let mut runs = Vec::new();
            for (row_index, pixels) in (first_row..).zip(image.chunks_mut(batch.size[2])) {
                originals.read_runs(row_index, &mut runs);
                runs.drain(..).for_each(|run| pixels[run.columns()].fill(narrow(run.value)));
            }
        }
    });
    OwnedTensor::from_row_major(output, input.shape)
}

/// Whether each component meets the criterion. `first_row` is the image's first row in the batch.
fn select_components(
    components: &LabeledRuns,
    markers: Option<&RunReader>,
    first_row: usize,
    plan: &FilterPlan,
) -> Vec<bool> {
    let (batch, mut marker_runs) = (plan.labeling.batch, Vec::<Run>::new());
    let [depth, height, width] = batch.size;
    // The area of each component, or its number of runs that are marked or on the border.
    let mut weights = vec![0u32; components.count];
    for row in 0..depth * height {
        marker_runs.clear();
        if let Some(markers) = markers {
            markers.read_runs(first_row + row, &mut marker_runs);
        }
        let is_border_row = [0, height - 1].contains(&(row % height))
            || (batch.axis_count == 3 && [0, depth - 1].contains(&(row / height)));
        for (run, label) in components.get_row(row) {
            weights[label as usize - 1] += match plan.criterion {
                Criterion::MinArea(_) | Criterion::Largest(_) => run.end - run.start,
                Criterion::Interior => {
                    (is_border_row || run.start == 0 || run.end as usize == width).into()
                }
                Criterion::Marked => {
                    let next = marker_runs.partition_point(|marker| marker.end <= run.start);
                    marker_runs.get(next).is_some_and(|marker| marker.start < run.end).into()
                }
            };
        }
    }
    let keys = || weights.iter().copied().map(Reverse).zip(0u32..);
    match plan.criterion {
        Criterion::Largest(count) if count < weights.len() => {
            let first_rejected = *keys().collect::<Vec<_>>().select_nth_unstable(count).1;
            keys().map(|key| key < first_rejected).collect()
        }
        Criterion::Largest(_) => vec![true; weights.len()],
        Criterion::MinArea(area) => weights.iter().map(|&weight| weight as usize >= area).collect(),
        Criterion::Interior => weights.iter().map(|&weight| weight == 0).collect(),
        Criterion::Marked => weights.iter().map(|&weight| weight > 0).collect(),
    }
}
