//! Partitioning an output among threads: each image into bands of rows, and those into strips.

use rayon::prelude::*;

/// The minimum number of values, read and written, that amortizes sending a task to another thread.
pub const MIN_VALUES_PER_TASK: usize = 1 << 16;

pub struct Tiles {
    /// The row count of an image.
    pub height: usize,
    /// The row count of a band.
    pub band: usize,
    /// The row length of each strip, in values.
    pub strips: Vec<usize>,
}

impl Tiles {
    /// Calls `work` in parallel with the image, band and strip indices of each tile, and its rows.
    /// `input_value_count` is the number of values that are read to produce one image.
    pub fn for_each<T: Send>(
        &self,
        output: &mut [T],
        input_value_count: usize,
        work: impl Fn([usize; 3], Vec<&mut [T]>) + Sync,
    ) {
        let row_len = self.row_len();
        let image_value_count = self.height * row_len + input_value_count;
        let bands_per_task =
            (MIN_VALUES_PER_TASK * self.height.div_ceil(self.band)).div_ceil(image_value_count);
        let images = output.par_chunks_mut(self.height * row_len).enumerate();
        images.with_min_len(MIN_VALUES_PER_TASK.div_ceil(image_value_count)).for_each(
            |(image, rows)| {
                let bands = rows.par_chunks_mut(self.band * row_len).enumerate();
                bands.with_min_len(bands_per_task).for_each(|(band, rows)| {
                    let strips = self.split_into_strips(rows).into_par_iter().enumerate();
                    strips.for_each(|(strip, rows)| work([image, band, strip], rows));
                });
            },
        );
    }

    /// The rows of a `band` in each strip.
    pub fn split_into_strips<'a, T>(&self, band: &'a mut [T]) -> Vec<Vec<&'a mut [T]>> {
        let mut rows: Vec<_> = band.chunks_exact_mut(self.row_len()).collect();
        let strip = |&len: &usize| {
            let parts = rows.iter_mut().map(|row| row.split_off_mut(..len));
            parts.map(|part| part.expect("the strips sum to the row length")).collect()
        };
        self.strips.iter().map(strip).collect()
    }

    fn row_len(&self) -> usize {
        self.strips.iter().sum()
    }
}
