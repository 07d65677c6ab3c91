//! The vertical pass for long windows. A unit computes a group of four output rows, so that it loads
//! a source row once for all of them. It processes the source rows in blocks of four.

use cubecl::prelude::*;
use imgproc_plan::Taps;

use crate::device::types::Record;
use crate::primitives::math::create_zeros;

/// The number of output rows in a group and of source rows in a block: the lanes of a record.
pub const GROUP_LEN: usize = 4;

/// A block is a record of source row indices, and then a record of weights for each of those rows.
pub const RECORDS_PER_BLOCK: usize = 1 + GROUP_LEN;

/// Appends to `table` a header `[first record, end record, out-of-bounds mask, 0]` for each group,
/// and then the blocks.
///
/// With `has_row_pairs`, each half of a block is an even row and the next row. The last row of an
/// odd height is paired with itself.
pub fn encode_row_groups(taps: &Taps, has_row_pairs: bool, table: &mut Vec<[u32; 4]>) {
    let (first_header, height) = (table.len(), taps.output_len());
    table.resize(first_header + height.div_ceil(GROUP_LEN), [0; 4]);
    let mut rows = Vec::new();
    for (group, top) in (0..height).step_by(GROUP_LEN).enumerate() {
        let iterate_windows = || (top..height.min(top + GROUP_LEN)).map(|y| taps.window(y));
        rows.clear();
        rows.extend(iterate_windows().flat_map(|window| window.span()));
        if has_row_pairs {
            let to_pair = |row: &usize| [row & !1, (row | 1).min(taps.source_len() - 1)];
            rows = rows.iter().flat_map(to_pair).collect();
        }
        rows.sort_unstable();
        rows.dedup();
        // Adjacent groups then read their common rows at the same time, while those are cached.
        if group % 2 == 1 && !has_row_pairs {
            rows.reverse();
        }

        let first_record = table.len() as u32;
        for block in rows.chunks(GROUP_LEN) {
            // A partial block loads its last row again, with zero weights.
            table.push(std::array::from_fn(|slot| block[slot.min(block.len() - 1)] as u32));
            table.extend((0..GROUP_LEN).map(|slot| {
                let mut weights = [0; GROUP_LEN];
                for (weight, window) in weights.iter_mut().zip(iterate_windows()) {
                    let tap = block.get(slot).and_then(|row| row.checked_sub(window.first));
                    *weight =
                        tap.and_then(|tap| window.weights.get(tap)).map_or(0, |w| w.to_bits());
                }
                weights
            }));
        }
        let windows = iterate_windows().enumerate();
        let mask = windows.map(|(y, window)| u32::from(window.weights.is_empty()) << y).sum();
        table[first_header + group] = [first_record, table.len() as u32, mask, 0];
    }
}

/// One unit's accumulators for a group: `GROUP_LEN` rows of `lane_count` values.
#[derive(CubeType)]
pub struct RowGroup {
    sums: Array<f32>,
    first_record: usize,
    end_record: usize,
    out_of_bounds_mask: u32,
    #[cube(comptime)]
    lane_count: usize,
}

#[cube]
impl RowGroup {
    pub fn new(header: Record, #[comptime] lane_count: usize) -> RowGroup {
        let sums = create_zeros(comptime!(GROUP_LEN * lane_count));
        RowGroup {
            sums,
            first_record: header.extract(0usize) as usize,
            end_record: header.extract(1usize) as usize,
            out_of_bounds_mask: header.extract(2usize),
            lane_count,
        }
    }

    pub fn block_count(&self) -> usize {
        (self.end_record - self.first_record) / RECORDS_PER_BLOCK
    }

    /// The indices of the source rows of a block.
    pub fn load_row_indices(&self, table: &[Record], block: usize) -> Record {
        table[self.first_record + block * RECORDS_PER_BLOCK]
    }

    /// Accumulates a block, given `lane_count` values for each of its rows. Values with a zero
    /// weight are skipped, unless `is_always_finite`.
    pub fn accumulate_block(
        &mut self,
        table: &[Record],
        block: usize,
        values: &Array<f32>,
        #[comptime] is_always_finite: bool,
    ) {
        let lane_count = comptime!(self.lane_count);
        #[unroll]
        for slot in 0..GROUP_LEN {
            let weights = table[self.first_record + block * RECORDS_PER_BLOCK + 1 + slot];
            #[unroll]
            for y in 0..GROUP_LEN {
                let weight = f32::reinterpret(weights.extract(y));
                if is_always_finite || weight != 0.0 {
                    #[unroll]
                    for lane in 0..lane_count {
                        self.sums[y * lane_count + lane] +=
                            weight * values[slot * lane_count + lane];
                    }
                }
            }
        }
    }

    pub fn get_sum(&self, #[comptime] y: usize, #[comptime] lane: usize) -> f32 {
        self.sums[comptime!(y * self.lane_count + lane)]
    }

    /// Whether row `y` of the group takes the fill value.
    pub fn is_out_of_bounds(&self, #[comptime] y: usize) -> bool {
        self.out_of_bounds_mask & comptime!(1u32 << y) != 0
    }
}
