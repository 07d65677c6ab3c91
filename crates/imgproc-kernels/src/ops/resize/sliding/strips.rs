//! The row table of the sliding-window kernel: which source rows a unit loads, and after which of
//! them it computes each output row.

use imgproc_plan::Taps;

use super::blueprint::UNITS_PER_CUBE;
use super::sample_run::OUT_OF_BOUNDS_BIT;

/// The number of source rows that a unit loads at once: the lanes of a record.
pub const BATCH_LEN: usize = 4;

/// A cube keeps the records of its strip in shared memory.
const MAX_RECORDS_PER_STRIP: usize = 4 * UNITS_PER_CUBE;

/// This applies to long windows. With half as many, a blur was up to 17% slower.
const MAX_BATCHES_PER_STRIP: usize = 20;

/// The number of records for one output row. They hold the number of source rows that are loaded
/// before it, and then weights for the last `tap_count` of those.
pub const fn get_records_per_row(tap_count: usize) -> usize {
    (1 + tap_count).div_ceil(4)
}

/// The output rows, split into strips.
pub struct StripTable {
    /// For each strip: `[first output row, output row count, 0, 0]`, a record of source row indices
    /// for each batch, the records of its output rows, and zeros.
    pub records: Vec<[u32; 4]>,
    pub records_per_strip: usize,
    pub batches_per_strip: usize,
}

/// The maximum numbers of batches and of output rows in a strip.
///
/// Short strips write memory in a more sequential order, which gains 3% for f32. Narrower types and
/// longer windows are instruction-bound, and gain up to 25% from less setup and overlap.
fn get_strip_limits(tap_count: usize, output_elem_bytes: usize) -> (usize, usize) {
    match (tap_count, output_elem_bytes) {
        (1, 4..) => (1, 3),
        (2, 4..) => (1, 4),
        (1, _) => (1, 8),
        (2, 2) => (2, 16),
        (..=4, 4..) => (3, 24),
        (..=4, _) => (8, 64),
        _ => {
            let row_record_count = MAX_RECORDS_PER_STRIP - 1 - MAX_BATCHES_PER_STRIP;
            (MAX_BATCHES_PER_STRIP, row_record_count / get_records_per_row(tap_count) - 1)
        }
    }
}

/// Encodes `rows`, whose windows are at most `tap_count` long.
pub fn encode_strips(rows: &Taps, tap_count: usize, output_elem_bytes: usize) -> StripTable {
    let (batches_per_strip, max_row_count) = get_strip_limits(tap_count, output_elem_bytes);
    let (height, words_per_row) = (rows.output_len(), 4 * get_records_per_row(tap_count));
    let mut strips = Vec::new();
    let mut y = 0;
    while y < height {
        let (top, mut loaded_rows, mut row_words) = (y, Vec::new(), Vec::new());
        // The number of most recently loaded rows that are consecutive and still in registers.
        let mut resident_count = 0;
        while y < height.min(top + max_row_count) {
            let window = rows.window(y);
            let span = window.span();
            let next_row = loaded_rows.last().map_or(0, |last| last + 1);
            let is_continuation =
                span.is_empty() || (next_row - resident_count..=next_row).contains(&span.start);
            let missing =
                if is_continuation { next_row.min(span.end) } else { span.start }..span.end;
            if loaded_rows.len() + missing.len() > batches_per_strip * BATCH_LEN {
                break;
            }
            resident_count =
                tap_count.min(missing.len() + if is_continuation { resident_count } else { 0 });
            loaded_rows.extend(missing);

            row_words.resize(row_words.len() + words_per_row, 0);
            let words = &mut row_words[(y - top) * words_per_row..];
            words[0] = loaded_rows.len().max(1) as u32
                | if span.is_empty() { OUT_OF_BOUNDS_BIT } else { 0 };
            for (row, weight) in span.zip(window.weights) {
                words[tap_count - (loaded_rows[loaded_rows.len() - 1] - row)] = weight.to_bits();
            }
            y += 1;
        }
        loaded_rows.resize(batches_per_strip * BATCH_LEN, loaded_rows.last().copied().unwrap_or(0));
        let header = [top, y - top, 0, 0].into_iter().chain(loaded_rows).map(|field| field as u32);
        strips.push(header.chain(row_words).collect::<Vec<_>>());
    }
    let words_per_strip = strips.iter().map(Vec::len).max().unwrap_or(0) + words_per_row;
    strips.iter_mut().for_each(|strip| strip.resize(words_per_strip, 0));
    StripTable {
        records: strips.concat().as_chunks().0.into(),
        records_per_strip: words_per_strip / 4,
        batches_per_strip,
    }
}

#[cfg(test)]
mod tests {
    use imgproc_plan::ops::resize::{ResizeOptions, Samples, Target};

    use super::*;
    use crate::device::DeviceLimits;

    #[test]
    fn longest_strips_fit_minimum_shared_memory() {
        let options = ResizeOptions { target: Target::Size([1000, 1]), ..Default::default() };
        let [rows, _] = options.plan([2, 1], Samples::Float).unwrap().build_taps();
        for tap_count in 2..=32 {
            for elem_bytes in [1, 2, 4] {
                let record_count = encode_strips(&rows, tap_count, elem_bytes).records_per_strip;
                let shared_bytes = 16 * record_count.next_power_of_two();
                assert!(shared_bytes <= DeviceLimits::WEBGPU_MINIMUM.max_shared_memory_bytes);
            }
        }
    }
}
