//! The first and the last kernel of top-k. They read and write values as words, so they serve every
//! dtype: entries of two words hold keys of up to 32 bits, and entries of four words keys of 64.
//!
//! The last word of an entry is the complement of the value's index, which makes the sort stable.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_plan::ops::sort::{KeyFormat, compute_sort_key};

use crate::primitives::sorted_runs::sort_blocks;
use crate::primitives::view::Axes;

/// The input.
#[derive(CubeType, CubeLaunch)]
pub struct Rows {
    pub words: Box<[u32]>,
    /// The axes that enumerate the rows.
    pub axes: Axes,
    /// The stride along a row.
    pub stride: usize,
    /// The size of a value.
    pub bit_count: usize,
    /// The base 2 logarithm of the number of values in a word.
    pub word_shift: usize,
}

#[cube]
impl Rows {
    /// The bits of a value, starting at the top of the first of two words.
    fn load_bits(&self, row: usize, index: usize, #[comptime] is_wide: bool) -> (u32, u32) {
        let offset = self.axes.get_offset(row) + index * self.stride;
        let mut high = 0u32;
        let mut low = 0u32;
        if comptime!(is_wide) {
            high |= self.words[2 * offset + 1];
            low |= self.words[2 * offset];
        } else {
            let word_index = offset >> self.word_shift;
            let position = (offset - (word_index << self.word_shift)) * self.bit_count;
            high |= (self.words[word_index] >> position as u32) << (32 - self.bit_count) as u32;
        }
        (high, low)
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct TileParams {
    pub key_format: KeyFormat,
    pub runs_per_row: FastDivmod<usize>,
    pub run_count: usize,
    pub row_len: usize,
    /// The base 2 logarithm of the length of a block.
    pub block_shift: usize,
    pub capacity: usize,
}

/// Sorts tiles in shared memory. A tile has several short rows, or one part of a long row. Each of
/// those is a block, and becomes a run.
///
/// 1. Each unit loads two values as entries. Slots beyond a row hold zeros, which sort last.
/// 2. The cube sorts each block.
/// 3. Each unit stores its two slots, if they are within the capacity of the run.
#[cube(launch, address_type = "dynamic")]
pub fn sort_tiles_kernel<N: Size>(
    rows: &Rows,
    params: &TileParams,
    runs: &mut [Vector<u32, N>],
    #[comptime] tile_len: usize,
) {
    let word_count = N::value();
    let mut tile = Shared::<[Vector<u32, N>]>::new_slice(tile_len);
    let block_len = 1usize << params.block_shift;
    #[unroll]
    for half in 0..2usize {
        let slot = UNIT_POS as usize + comptime!(half * tile_len / 2);
        let run = (CUBE_POS * tile_len + slot) >> params.block_shift;
        let (row, run_in_row) = params.runs_per_row.div_mod(run);
        let index = run_in_row * block_len + (slot & (block_len - 1));
        let mut entry = Vector::<u32, N>::new(0u32);
        if run < params.run_count && index < params.row_len {
            let (high, low) = rows.load_bits(row, index, comptime!(word_count == 4));
            let (key_high, key_low) = compute_sort_key(high, low, &params.key_format);
            entry.insert(0usize, key_high);
            entry.insert(1usize, key_low);
            entry.insert(comptime!(word_count - 1), index as u32 ^ u32::MAX);
        }
        tile[slot] = entry;
    }
    sort_blocks::<N>(&mut tile, tile_len.runtime(), block_len);
    #[unroll]
    for half in 0..2usize {
        let slot = UNIT_POS as usize + comptime!(half * tile_len / 2);
        let run = (CUBE_POS * tile_len + slot) >> params.block_shift;
        let (rank, header) = (slot & (block_len - 1), run * (params.capacity + 1));
        if run < params.run_count && rank < params.capacity {
            runs[header + 1 + rank] = tile[slot];
            if rank == 0 {
                let remaining_len = params.row_len - params.runs_per_row.modulo(run) * block_len;
                runs[header] = Vector::new(min(remaining_len, params.capacity) as u32);
            }
        }
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct OutputParams {
    pub inner_len_divisor: FastDivmod<usize>,
    pub k_divisor: FastDivmod<usize>,
    pub inner_len: usize,
    pub k: usize,
    pub value_count: usize,
    pub values_per_unit: usize,
}

/// Writes the indices of the merged runs, and copies the values at those indices from the input.
/// A unit writes whole words, so it takes several values of under 32 bits.
#[cube(launch, address_type = "dynamic")]
pub fn write_outputs_kernel<N: Size>(
    rows: &Rows,
    runs: &[Vector<u32, N>],
    params: &OutputParams,
    values: &mut [u32],
    indices: &mut [u32],
) {
    let word_count = N::value();
    let first = ABSOLUTE_POS * params.values_per_unit;
    if first >= params.value_count {
        terminate!();
    }
    let mut word = 0u32;
    for position in first..min(first + params.values_per_unit, params.value_count) {
        let (line, inner) = params.inner_len_divisor.div_mod(position);
        let (outer, rank) = params.k_divisor.div_mod(line);
        let row = outer * params.inner_len + inner;
        let entry = runs[row * (params.k + 1) + 1 + rank];
        let index = entry.extract(comptime!(word_count - 1)) ^ u32::MAX;
        indices[position] = index;
        let (high, low) = rows.load_bits(row, index as usize, comptime!(word_count == 4));
        if comptime!(word_count == 4) {
            values[2 * position] = low;
            values[2 * position + 1] = high;
        } else {
            word |= high >> (32 - (position - first + 1) * rows.bit_count) as u32;
        }
    }
    if comptime!(word_count == 2) {
        values[ABSOLUTE_POS] = word;
    }
}
