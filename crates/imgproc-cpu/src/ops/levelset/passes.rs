//! The two passes of an iteration over one volume: within the slices, and then across them.

use imgproc_plan::ops::levelset::PhiUpdate;
use rayon::prelude::*;

use super::smoothing::AxisSmoothing;
use crate::primitives::image::{Image, SingleImage};
use crate::primitives::storage::Storage;
use crate::primitives::weighted_sum::compute_weighted_sum;

/// With fewer rows in a task, the halo rows that are smoothed twice would be a larger share.
const ROWS_PER_TASK: usize = 64;
const LANE_COUNT: usize = 16;

/// The sum of the data in the foreground or the background, and its number of voxels.
#[derive(Clone, Copy)]
pub struct RegionTotals {
    pub sum: f64,
    pub count: f64,
}

pub struct Volume<'a, T> {
    pub data: &'a Image<'a, T>,
    /// The index in `data` of the volume's slice 0.
    pub first_slice: usize,
    pub size: [usize; 3],
    pub axes: &'a [AxisSmoothing<'a>; 3],
}

/// One task's rows of slice `z`, from row `first_row`.
struct RowBlock<'a, T> {
    data: SingleImage<'a, T>,
    z: usize,
    first_row: usize,
    output: &'a mut [f32],
}

impl<T: Storage> Volume<'_, T> {
    fn split_into_blocks<'a>(
        &'a self,
        output: &'a mut [f32],
    ) -> impl ParallelIterator<Item = RowBlock<'a, T>> {
        let [_, height, width] = self.size;
        output.par_chunks_mut(height * width).enumerate().flat_map(move |(z, slice)| {
            slice.par_chunks_mut(ROWS_PER_TASK * width).enumerate().map(move |(index, output)| {
                RowBlock {
                    data: self.data.get_image(self.first_slice + z),
                    z,
                    first_row: index * ROWS_PER_TASK,
                    output,
                }
            })
        })
    }

    /// Applies `update` to `phi` as it is read, and smooths it horizontally and vertically.
    pub fn smooth_within_slices(&self, phi: &[f32], update: PhiUpdate, output: &mut [f32]) {
        self.split_into_blocks(output).for_each_init(Vec::new, |filtered_rows, block| {
            smooth_block_within_slice(self, phi, update, block, filtered_rows);
        });
    }

    /// Smooths `input` along the depth, and returns the totals of the foreground and the background.
    pub fn smooth_across_slices(&self, input: &[f32], output: &mut [f32]) -> [RegionTotals; 2] {
        // The partials are added in order, so that the result does not depend on the threads.
        let partials: Vec<_> = self
            .split_into_blocks(output)
            .map(|block| smooth_block_across_slices(self, input, block))
            .collect();
        [0, 1].map(|region| RegionTotals {
            sum: partials.iter().map(|partial| partial[region].sum).sum(),
            count: partials.iter().map(|partial| partial[region].count).sum(),
        })
    }

    pub fn apply_update(&self, phi: &mut [f32], update: PhiUpdate) {
        let width = self.size[2];
        self.split_into_blocks(phi).for_each(|RowBlock { data, first_row, output, .. }| {
            let mut buffer = vec![0.0; width];
            for (y, row) in (first_row..).zip(output.chunks_mut(width)) {
                update_row(update, row, data.read_row(y, 0..width, &mut buffer));
            }
        });
    }
}

#[inline(always)]
fn update_row(update: PhiUpdate, phi: &mut [f32], values: &[f32]) {
    phi.iter_mut().zip(values).for_each(|(phi, &value)| *phi = update.apply(*phi, value));
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn smooth_block_within_slice<S: macerator::Simd, T: Storage>(
    volume: &Volume<'_, T>,
    phi: &[f32],
    update: PhiUpdate,
    block: RowBlock<'_, T>,
    filtered_rows: &mut Vec<f32>,
) {
    let ([_, height, width], [_, vertical, horizontal]) = (volume.size, volume.axes);
    let halo_start = block.first_row.saturating_sub(vertical.radius);
    let halo_end = height.min(block.first_row + ROWS_PER_TASK + vertical.radius);
    filtered_rows.resize((halo_end - halo_start) * width, 0.0);
    let (mut padded, mut buffer) = (vec![0.0; width + 2 * horizontal.radius], vec![0.0; width]);
    for (y, filtered) in (halo_start..).zip(filtered_rows.chunks_mut(width)) {
        let row = &mut padded[horizontal.radius..][..width];
        row.copy_from_slice(&phi[(block.z * height + y) * width..][..width]);
        update_row(update, row, block.data.read_row(y, 0..width, &mut buffer));
        compute_weighted_sum(padded.windows(width).zip(horizontal.taps.iter().copied()), filtered);
        filtered.iter_mut().zip(&horizontal.scales).for_each(|(sum, scale)| *sum *= scale);
    }
    for (y, output) in (block.first_row..).zip(block.output.chunks_mut(width)) {
        vertical.combine_rows(y, |row| &filtered_rows[(row - halo_start) * width..], output);
    }
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn smooth_block_across_slices<S: macerator::Simd, T: Storage>(
    volume: &Volume<'_, T>,
    input: &[f32],
    block: RowBlock<'_, T>,
) -> [RegionTotals; 2] {
    let [_, height, width] = volume.size;
    let (mut sums, mut inside_count, mut buffer) = ([[0.0f64; LANE_COUNT]; 2], 0, vec![0.0; width]);
    for (y, output) in (block.first_row..).zip(block.output.chunks_mut(width)) {
        volume.axes[0].combine_rows(block.z, |z| &input[(z * height + y) * width..], output);
        inside_count += output.iter().map(|&phi| u32::from(phi > 0.0)).sum::<u32>() as usize;
        let mut add_chunk = |phi: &[f32], values: &[f32]| {
            for (lane, (&phi, &value)) in phi.iter().zip(values).enumerate() {
                sums[0][lane] += f64::from(if phi > 0.0 { value } else { 0.0 });
                sums[1][lane] += f64::from(if phi > 0.0 { 0.0 } else { value });
            }
        };
        let (phi_chunks, phi_tail) = output.as_chunks::<LANE_COUNT>();
        let (value_chunks, value_tail) =
            block.data.read_row(y, 0..width, &mut buffer).as_chunks::<LANE_COUNT>();
        phi_chunks.iter().zip(value_chunks).for_each(|(phi, values)| add_chunk(phi, values));
        add_chunk(phi_tail, value_tail);
    }
    let counts = [inside_count, block.output.len() - inside_count];
    [0, 1]
        .map(|region| RegionTotals { sum: sums[region].iter().sum(), count: counts[region] as f64 })
}
