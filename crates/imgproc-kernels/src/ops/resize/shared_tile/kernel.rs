//! The device code of the shared-tile kernel.

use cubecl::prelude::*;

use super::blueprint::{SharedTileBlueprint, SharedTileParams};
use crate::device::types::{Record, VECTOR_BYTES};
use crate::ops::resize::column_windows::{CHUNK_LEN, ColumnWindow};
use crate::ops::resize::row_groups::{GROUP_LEN, RowGroup};
use crate::ops::resize::tables::Tables;
use crate::primitives::math::{clear_top_bit, is_finite};
use crate::primitives::store::quantize;
use crate::primitives::view::View;

/// Separable resampling through shared memory, vertical pass first.
///
/// A group of units computes one tile of columns in one group of output rows.
///
/// 1. Each unit computes the vertical pass for `lane_count` source values of a row, with coalesced
///    loads, and writes the sums to shared memory.
/// 2. Each unit computes the horizontal pass for a strided range of the tile's outputs. Its
///    scattered reads are cheap in shared memory.
///
/// A barrier separates the phases, so idle units must not return early. Input rows must be dense.
/// Outputs are rounded and clamped to `rounded_elem`, unless that is a float.
#[cube(launch_unchecked, address_type = "dynamic")]
pub fn shared_tile_kernel<I: Numeric, O: Numeric, V: Size>(
    input: &[Vector<I, V>],
    output: &mut [O],
    tables: &Tables<Record>,
    view: &View,
    params: &SharedTileParams,
    #[comptime] blueprint: SharedTileBlueprint,
    #[comptime] rounded_elem: ElemType,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let lane_count = comptime!(blueprint.lane_count);
    let vector_size = V::value();
    let load_count = comptime!(lane_count / vector_size);
    let shared_pitch = comptime!(blueprint.shared_tile_pitch());
    let mut shared_tile =
        Shared::<[f32]>::new_aligned_slice(comptime!(blueprint.shared_tile_len()), VECTOR_BYTES);

    let (tile_in_cube, rank) = params.units_per_tile_divisor.div_mod(UNIT_POS as usize);
    let (outer_index, tile_index) =
        params.tile_count.div_mod(CUBE_POS * params.tiles_per_cube + tile_in_cube);
    let (image_index, group_index) = params.group_count.div_mod(outer_index);
    let tile = tables.rows[params.first_tile_record + tile_index];
    let (source_start, source_end) = (tile.extract(2usize) as usize, tile.extract(3usize) as usize);
    let shared_start = tile_in_cube * params.units_per_tile * lane_count;

    let mut group = RowGroup::new(tables.rows[group_index], lane_count);
    let first_value = source_start + rank * vector_size;
    if image_index < params.image_count && first_value < source_end {
        let image_offset = view.get_image_offset(image_index);
        let mut starts = Array::<usize>::new(load_count);
        #[unroll]
        for i in 0..load_count {
            starts[i] = image_offset + min(first_value + i * params.units_per_tile, source_end - 1);
        }
        let mut vectors = Array::<Vector<I, V>>::new(comptime!(GROUP_LEN * load_count));
        let block_count = group.block_count();
        if block_count > 0 {
            // Values are prefetched one block ahead, and row indices two blocks ahead.
            let mut next_rows = group.load_row_indices(&tables.rows, min(1, block_count - 1));
            let first_rows = group.load_row_indices(&tables.rows, 0);
            load_block::<I, V>(input, view, &starts, first_rows, &mut vectors, load_count);
            for block in 0..block_count {
                let mut values = Array::<f32>::new(comptime!(GROUP_LEN * lane_count));
                #[unroll]
                for i in 0..comptime!(GROUP_LEN * lane_count) {
                    values[i] = f32::cast_from(
                        vectors[i / vector_size].extract(comptime!(i % vector_size)),
                    );
                }
                let prefetched_rows =
                    group.load_row_indices(&tables.rows, min(block + 2, block_count - 1));
                load_block::<I, V>(input, view, &starts, next_rows, &mut vectors, load_count);
                next_rows = prefetched_rows;
                group.accumulate_block(&tables.rows, block, &values, false);
            }
        }
        #[unroll]
        for i in 0..load_count {
            let start =
                clear_top_bit(shared_start + (rank + i * params.units_per_tile) * vector_size);
            #[unroll]
            for y in 0..GROUP_LEN {
                #[unroll]
                for lane in 0..vector_size {
                    shared_tile[start + comptime!(y * shared_pitch + lane)] =
                        group.get_sum(y, comptime!(i + lane));
                }
            }
        }
    }
    sync_cube();

    if image_index < params.image_count {
        let top = group_index * GROUP_LEN;
        for index_in_row in range_stepped(
            tile.extract(0usize) as usize + rank,
            tile.extract(1usize) as usize,
            params.units_per_tile,
        ) {
            let (x, channel) = params.channel_count_divisor.div_mod(index_in_row);
            let (entry, sample_offset) = tables.entries.find_entry(x);
            let channel_count = params.channel_count;
            let window = ColumnWindow::new(
                &tables.columns,
                entry * channel_count + channel,
                tables.entries.count * channel_count,
            );
            let first_chunk = (shared_start + window.first + sample_offset * channel_count
                - source_start)
                / CHUNK_LEN;
            let mut sums = sum_window(
                &shared_tile,
                &tables.columns,
                &window,
                first_chunk,
                shared_pitch,
                false,
            );
            // A zero weight times an infinity or NaN is NaN, so such a sum is computed again.
            if !is_finite(sums.vector_sum()) {
                sums = sum_window(
                    &shared_tile,
                    &tables.columns,
                    &window,
                    first_chunk,
                    shared_pitch,
                    true,
                );
            }
            #[unroll]
            for y in 0..GROUP_LEN {
                if top + y < params.output_height {
                    let is_out_of_bounds = window.len == 0 || group.is_out_of_bounds(y);
                    let value = select(
                        is_out_of_bounds,
                        params.fill,
                        quantize(sums.extract(y), rounded_elem),
                    );
                    let row = image_index * params.output_height + top + y;
                    output[row * params.output_pitch + index_in_row] = O::cast_from(value);
                }
            }
        }
    }
}

/// Loads a unit's values in each row of a block.
#[cube]
fn load_block<I: Numeric, V: Size>(
    input: &[Vector<I, V>],
    view: &View,
    starts: &Array<usize>,
    row_indices: Record,
    vectors: &mut Array<Vector<I, V>>,
    #[comptime] load_count: usize,
) {
    #[unroll]
    for slot in 0..GROUP_LEN {
        let row_offset = row_indices.extract(slot) as usize * view.row_stride;
        #[unroll]
        for i in 0..load_count {
            vectors[slot * load_count + i] = input[(row_offset + starts[i]) / V::value()];
        }
    }
}

/// The horizontal pass for each row of a group. `window` starts at chunk `first_chunk` of a row of
/// `shared_tile`.
#[cube]
fn sum_window(
    shared_tile: &Shared<[f32]>,
    columns: &[Record],
    window: &ColumnWindow,
    first_chunk: usize,
    #[comptime] shared_pitch: usize,
    #[comptime] skips_zero_weights: bool,
) -> Vector<f32, Const<GROUP_LEN>> {
    let mut sums = Vector::<f32, Const<GROUP_LEN>>::new(0.0f32);
    for chunk in 0..window.chunk_count() {
        let weights = window.load_weights(columns, chunk);
        let start = clear_top_bit((first_chunk + chunk) * CHUNK_LEN);
        #[unroll]
        for y in 0..GROUP_LEN {
            let mut sum = sums.extract(y);
            #[unroll]
            for tap in 0..CHUNK_LEN {
                let weight = f32::reinterpret(weights.extract(tap));
                let mut value = shared_tile[start + comptime!(y * shared_pitch + tap)];
                if comptime!(skips_zero_weights) {
                    value = select(weight == 0.0, 0f32, value);
                }
                sum += weight * value;
            }
            sums.insert(y, sum);
        }
    }
    sums
}
