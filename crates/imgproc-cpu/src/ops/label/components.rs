//! Run-based connected-component labeling with a union-find forest.

use bytemuck::Pod;
use imgproc_plan::ops::label::LabelPlan;
use rayon::prelude::*;

use crate::primitives::memory::allocate_zeroed;
use crate::primitives::runs::{Run, RunReader};
use crate::primitives::tensor::{OwnedTensor, TensorView};
use crate::primitives::tiles::MIN_VALUES_PER_TASK;

/// The i32 labels of `input`, with its shape, and the number of components in each image.
pub fn label(input: TensorView, plan: &LabelPlan) -> (OwnedTensor, OwnedTensor) {
    let (reader, batch) = (RunReader::new(input, plan.foreground), plan.batch);
    let mut labels = allocate_zeroed::<u32>(batch.image_count * batch.pixel_count());
    let label_image = |(image_index, image): (usize, &mut [u32])| {
        let components = LabeledRuns::new(&reader, image_index, plan);
        components.fill_runs(image, |_, label| Some(label));
        components.count as u32
    };
    let counts: Vec<u32> = split_images(&mut labels, plan).map(label_image).collect();
    (
        OwnedTensor::from_row_major(labels, input.shape),
        OwnedTensor::from_row_major(counts, [batch.image_count]),
    )
}

/// The images of a row-major `output`, with their indices.
pub(super) fn split_images<'a, T: Send>(
    output: &'a mut [T],
    plan: &LabelPlan,
) -> impl IndexedParallelIterator<Item = (usize, &'a mut [T])> + use<'a, T> {
    let pixel_count = plan.batch.pixel_count();
    let images = output.par_chunks_mut(pixel_count).enumerate();
    images.with_min_len(MIN_VALUES_PER_TASK.div_ceil(pixel_count))
}

/// The runs of one image in raster order, with their labels.
pub(super) struct LabeledRuns {
    runs: Vec<Run>,
    labels: Vec<u32>,
    /// The index of the first run of each row, and then the number of runs.
    row_starts: Vec<u32>,
    /// The number of components.
    pub count: usize,
}

impl LabeledRuns {
    pub fn new(reader: &RunReader, image_index: usize, plan: &LabelPlan) -> Self {
        let [depth, height, _] = plan.batch.size;
        // For each preceding row with neighbours: its offsets, and whether diagonal ones connect.
        let offsets = || plan.connectivity.preceding_offsets();
        let neighbour_rows: Vec<_> = (offsets().filter(|&[_, _, dx]| dx == 0))
            .map(|[dz, dy, _]| (dz, dy, u32::from(offsets().any(|offset| offset == [dz, dy, 1]))))
            .collect();
        let (mut runs, mut parents, mut row_starts) = (Vec::new(), Vec::new(), vec![0]);
        for row in 0..depth * height {
            reader.read_runs(image_index * depth * height + row, &mut runs);
            parents.extend(parents.len() as u32..runs.len() as u32);
            row_starts.push(runs.len() as u32);
            for &(dz, dy, tolerance) in &neighbour_rows {
                let (z, y) = (
                    (row / height).wrapping_add_signed(dz),
                    (row % height).wrapping_add_signed(dy),
                );
                if z < depth && y < height {
                    let rows = [row, z * height + y]
                        .map(|row| [row_starts[row] as usize, row_starts[row + 1] as usize]);
                    merge_rows(&runs, rows, tolerance, &mut parents);
                }
            }
        }
        // A parent precedes its children, so it already holds its label.
        let mut count = 0;
        for index in 0..parents.len() {
            let parent = parents[index] as usize;
            count += usize::from(parent == index);
            parents[index] = if parent == index { count as u32 } else { parents[parent] };
        }
        Self { runs, labels: parents, row_starts, count }
    }

    /// The runs of a row of the image, with their labels.
    pub fn get_row(&self, row: usize) -> impl Iterator<Item = (&Run, u32)> {
        let indices = self.row_starts[row] as usize..self.row_starts[row + 1] as usize;
        self.runs[indices.clone()].iter().zip(self.labels[indices].iter().copied())
    }

    /// Fills each run in `image` with the value that `get_value` returns for it and its label.
    pub fn fill_runs<T: Pod + Send>(
        &self,
        image: &mut [T],
        get_value: impl Fn(&Run, u32) -> Option<T> + Sync,
    ) {
        let width = image.len() / (self.row_starts.len() - 1);
        let rows = image.par_chunks_mut(width).enumerate();
        rows.with_min_len(MIN_VALUES_PER_TASK.div_ceil(width)).for_each(|(row, pixels)| {
            for (run, label) in self.get_row(row) {
                if let Some(value) = get_value(run, label) {
                    pixels[run.columns()].fill(value);
                }
            }
        });
    }
}

/// Merges the sets of equal-valued runs of two rows that overlap after one is extended by
/// `tolerance` on both sides. `rows` has the start and end index of each row's runs.
fn merge_rows(runs: &[Run], rows: [[usize; 2]; 2], tolerance: u32, parents: &mut [u32]) {
    let [[start, end], [mut other_start, other_end]] = rows;
    for (index, run) in (start..).zip(&runs[start..end]) {
        while other_start < other_end && runs[other_start].end + tolerance <= run.start {
            other_start += 1;
        }
        let others = (other_start..).zip(&runs[other_start..other_end]);
        for (other_index, other) in
            others.take_while(|(_, other)| other.start < run.end + tolerance)
        {
            if other.value == run.value {
                let [a, b] = [index, other_index].map(|node| find_root(parents, node));
                parents[a.max(b)] = a.min(b) as u32;
            }
        }
    }
}

/// The root of `node`, with path halving.
#[inline(always)]
fn find_root(parents: &mut [u32], mut node: usize) -> usize {
    while parents[node] as usize != node {
        parents[node] = parents[parents[node] as usize];
        node = parents[node] as usize;
    }
    node
}
