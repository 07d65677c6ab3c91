//! The column table for long windows. Its layout lets consecutive units read consecutive records.

use cubecl::prelude::*;

use crate::device::types::Record;

/// The number of weights in a record.
pub const CHUNK_LEN: usize = 4;

/// A window as a kernel reads it, which may have zero weights at either end.
pub struct PaddedWindow {
    pub first: usize,
    /// The bits of each weight.
    pub weights: Vec<u32>,
}

/// Encodes a matrix with one column for each window. Row 0 has `[first sample, length, 0, 0]`, and
/// each further row has one chunk of weights.
pub fn encode_column_windows(windows: &[PaddedWindow]) -> Vec<[u32; 4]> {
    let chunk_counts = windows.iter().map(|window| window.weights.len().div_ceil(CHUNK_LEN));
    let mut table = vec![[0; 4]; (1 + chunk_counts.max().unwrap_or(0)) * windows.len()];
    for (index, PaddedWindow { first, weights }) in windows.iter().enumerate() {
        table[index] = [*first as u32, weights.len() as u32, 0, 0];
        for (row, chunk) in (1..).zip(weights.chunks(CHUNK_LEN)) {
            table[row * windows.len() + index][..chunk.len()].copy_from_slice(chunk);
        }
    }
    table
}

/// A [`PaddedWindow`] on the device.
#[derive(CubeType)]
pub struct ColumnWindow {
    pub first: usize,
    pub len: usize,
    index: usize,
    window_count: usize,
}

#[cube]
impl ColumnWindow {
    /// The window whose header is `table[index]`, in a matrix of `window_count` columns.
    pub fn new(table: &[Record], index: usize, window_count: usize) -> ColumnWindow {
        let header = table[index];
        let (first, len) = (header.extract(0usize) as usize, header.extract(1usize) as usize);
        ColumnWindow { first, len, index, window_count }
    }

    pub fn chunk_count(&self) -> usize {
        (self.len + comptime!(CHUNK_LEN - 1)) / CHUNK_LEN
    }

    pub fn load_weights(&self, table: &[Record], chunk: usize) -> Record {
        table[self.index + (chunk + 1) * self.window_count]
    }
}
