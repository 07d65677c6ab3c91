//! The passes of the distance transform, which work in the output.

use imgproc_plan::ops::distance::{DistancePlan, INFINITE_COST};
use rayon::prelude::*;

use super::envelope::Envelope;
use crate::primitives::image::split_range;
use crate::primitives::memory::allocate_zeroed;
use crate::primitives::runs::{Run, RunReader};
use crate::primitives::tensor::{OwnedTensor, TensorView};
use crate::primitives::tiles::{MIN_VALUES_PER_TASK, Tiles};

/// The columns that a task transposes together: two cache lines of each row.
const STRIP_WIDTH: usize = 32;

/// The f32 distances of `input`, which has 8-bit or 32-bit values, and the i32 indices of the
/// nearest sites if `plan.has_indices`. Both have its shape, in row-major order.
pub fn compute_distances(
    input: TensorView,
    plan: &DistancePlan,
) -> (OwnedTensor, Option<OwnedTensor>) {
    let len = plan.batch.image_count * plan.batch.pixel_count();
    let mut costs = allocate_zeroed::<f32>(len);
    let mut indices = allocate_zeroed::<i32>(if plan.has_indices { len } else { 0 });
    run_row_pass(&RunReader::new(input, plan.sites), plan, &mut costs, &mut indices);
    for axis in (plan.last_axis()..2).rev() {
        run_column_pass(plan, axis, &mut costs, &mut indices);
    }
    (
        OwnedTensor::from_row_major(costs, input.shape),
        plan.has_indices.then(|| OwnedTensor::from_row_major(indices, input.shape)),
    )
}

/// Pairs each chunk of `costs` with that of `indices`, which is empty if `indices` is.
fn split_together<'a>(
    costs: &'a mut [f32],
    indices: &'a mut [i32],
    chunk_len: usize,
) -> Vec<(&'a mut [f32], &'a mut [i32])> {
    let index_chunks =
        indices.chunks_mut(chunk_len).chain(std::iter::repeat_with(Default::default));
    costs.chunks_mut(chunk_len).zip(index_chunks).collect()
}

fn run_row_pass(reader: &RunReader, plan: &DistancePlan, costs: &mut [f32], indices: &mut [i32]) {
    let (width, scale) = (plan.batch.size[2], plan.get_scale(2));
    let band_height = MIN_VALUES_PER_TASK.div_ceil(width);
    let bands = split_together(costs, indices, band_height * width).into_par_iter().enumerate();
    bands.for_each(|(band, (costs, indices))| {
        let mut runs = Vec::new();
        for (row_index, (costs, indices)) in
            (band * band_height..).zip(split_together(costs, indices, width))
        {
            runs.clear();
            reader.read_runs(row_index, &mut runs);
            let row_start = (row_index * width % plan.batch.pixel_count()) as i32;
            fill_row(&runs, scale, row_start, costs, indices);
        }
    });
}

/// Fills a row, whose `costs` are zero, from the runs of its sites.
fn fill_row(runs: &[Run], scale: f32, row_start: i32, costs: &mut [f32], indices: &mut [i32]) {
    if runs.is_empty() {
        costs.fill(INFINITE_COST);
        return indices.fill(-1);
    }
    // The pixels that are nearest to each run end halfway to the next one.
    let mut start = 0;
    for (index, run) in runs.iter().enumerate() {
        let end = runs
            .get(index + 1)
            .map_or(costs.len(), |next| (run.end + next.start).div_ceil(2) as usize);
        let find_nearest = |x: i32| x.max(run.start as i32).min(run.end as i32 - 1);
        for (x, cost) in (start as i32..).zip(&mut costs[start..end]) {
            *cost = ((x - find_nearest(x)) as f32).powi(2) * scale;
        }
        for (x, index) in (start as i32..).zip(indices.get_mut(start..end).unwrap_or_default()) {
            *index = row_start + find_nearest(x);
        }
        start = end;
    }
}

fn run_column_pass(plan: &DistancePlan, axis: usize, costs: &mut [f32], indices: &mut [i32]) {
    let (len, row_len) = (plan.batch.size[axis], plan.batch.size[axis + 1..].iter().product());
    let strips = split_range(0..row_len, STRIP_WIDTH).map(|strip| strip.len()).collect();
    let tiles = Tiles { height: len, band: len, strips };
    let blocks = split_together(costs, indices, len * row_len).into_par_iter();
    blocks.with_min_len(MIN_VALUES_PER_TASK.div_ceil(len * row_len)).for_each(
        |(costs, indices)| {
            let strips = tiles.split_into_strips(costs).into_par_iter();
            (strips.zip(tiles.split_into_strips(indices)))
                .with_min_len(MIN_VALUES_PER_TASK.div_ceil(len * STRIP_WIDTH))
                .for_each_init(StripBuffers::default, |buffers, (mut costs, mut indices)| {
                    buffers.minimize_strip(plan, axis, &mut costs, &mut indices);
                });
        },
    );
}

#[derive(Default)]
struct StripBuffers {
    envelope: Envelope,
    transposed_costs: Vec<f32>,
    column_indices: Vec<i32>,
}

impl StripBuffers {
    fn minimize_strip(
        &mut self,
        plan: &DistancePlan,
        axis: usize,
        costs: &mut [&mut [f32]],
        indices: &mut [&mut [i32]],
    ) {
        // An odd pitch spreads the columns over the sets of the cache.
        let (len, pitch) = (costs.len(), costs.len() | 17);
        self.transposed_costs.resize(pitch * costs[0].len(), 0.0);
        for (y, row) in costs.iter().enumerate() {
            let columns = self.transposed_costs.chunks_exact_mut(pitch);
            columns.zip(row.iter()).for_each(|(column, &cost)| column[y] = cost);
        }
        for (x, column) in self.transposed_costs.chunks_exact_mut(pitch).enumerate() {
            self.column_indices.clear();
            self.column_indices.extend(indices.iter().map(|row| row[x]));
            self.envelope.minimize(&mut column[..len], |y, nearest_y| {
                if plan.has_indices {
                    indices[y][x] = self.column_indices[nearest_y];
                }
            });
        }
        let (scale, is_last) = (plan.get_scale(axis), axis == plan.last_axis());
        let finish_minimum = |minimum: f32| match (is_last, minimum < INFINITE_COST) {
            (true, true) => minimum.sqrt() * scale,
            (true, false) => f32::INFINITY,
            (false, true) => minimum * scale,
            (false, false) => INFINITE_COST,
        };
        self.transposed_costs.iter_mut().for_each(|cost| *cost = finish_minimum(*cost));
        for (y, row) in costs.iter_mut().enumerate() {
            let columns = self.transposed_costs.chunks_exact(pitch);
            row.iter_mut().zip(columns).for_each(|(cost, column)| *cost = column[y]);
        }
    }
}
