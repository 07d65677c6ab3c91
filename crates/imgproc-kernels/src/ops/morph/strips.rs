//! The division of the output rows into strips, and the table of input rows that each strip reads.

use imgproc_plan::Border;
use imgproc_plan::ops::morph::Pass;

use super::reader::{LoadConfig, MAX_SHARED_RECORD_COUNT};
use crate::device::launch::FULL_OCCUPANCY_UNIT_COUNT;

/// The height of a strip: at most `max_height`, and less if that raises occupancy. The strip and
/// the `row_delay` rows of its halo are a whole number of batches, which fit the shared row table.
pub fn select_strip_height(
    image_height: usize,
    load: LoadConfig,
    row_delay: usize,
    units_per_band: usize,
    max_height: usize,
) -> usize {
    let packed_height = image_height.div_ceil(load.format.strip_count);
    let occupancy_height = (packed_height * units_per_band / FULL_OCCUPANCY_UNIT_COUNT)
        .max(row_delay.max(load.batch_height));
    let table_height = MAX_SHARED_RECORD_COUNT / load.records_per_batch() * load.batch_height;
    let max_height = max_height.min(table_height - row_delay).min(occupancy_height);
    let height = packed_height.div_ceil(packed_height.div_ceil(max_height));
    (height + row_delay).next_multiple_of(load.batch_height) - row_delay
}

#[derive(Clone, Copy, Debug)]
pub struct StripLayout {
    /// The number of output rows in a strip.
    pub height: usize,
    /// The number of input rows that are read above a strip.
    top_halo: usize,
    pub band_count: usize,
    /// The number of batches that the row table has for each band.
    pub batch_count: usize,
}

impl StripLayout {
    /// Strips of at most `max_height` rows, which read `up` more rows above and `down` below.
    pub fn new(pass: &Pass, load: LoadConfig, max_height: usize, [up, down]: [usize; 2]) -> Self {
        let height = max_height.min(pass.output_size[0]);
        Self {
            height,
            top_halo: up,
            band_count: pass.output_size[0].div_ceil(height * load.format.strips_per_image()),
            batch_count: (height + up + down).div_ceil(load.batch_height),
        }
    }

    /// The words of `LoadParams::row_table`.
    pub fn build_row_table(&self, pass: &Pass, border: Border, load: LoadConfig) -> Vec<u32> {
        let (strip_count, strips_per_image) =
            (load.format.strip_count, load.format.strips_per_image());
        let (input_height, words_per_batch) = (pass.input_size[0], 4 * load.records_per_batch());
        let last_used_row = self.top_halo + self.height + pass.halo()[0][1] - 1;

        let mut table = vec![0; self.band_count * self.batch_count * words_per_batch];
        for (index, words) in table.chunks_mut(words_per_batch).enumerate() {
            let (band, batch) = (index / self.batch_count, index % self.batch_count);
            for entry in 0..load.rows_per_batch() {
                let strip = band * strips_per_image + entry % strips_per_image;
                let strip_start = (strip * self.height).min(pass.output_size[0] - self.height);
                let row = (batch * load.batch_height + entry / strip_count).min(last_used_row);
                let y = (pass.origin[0] + strip_start + row) as isize - self.top_halo as isize;
                // A row without a source loads the edge row, which is cached, and is then replaced.
                let edge_row = if y < 0 { 0 } else { input_height - 1 };
                let source_row = border.get_source_index(y, input_height);
                words[0] |= u32::from(source_row.is_none()) << entry;
                words[4 + entry] = source_row.unwrap_or(edge_row) as u32;
            }
        }
        table
    }
}
