//! The device code of the sliding-window kernel.

use cubecl::prelude::*;
use imgproc_plan::ops::resize::Rounding;

use super::blueprint::{SlidingBlueprint, SlidingParams, UNITS_PER_CUBE};
use super::epilogue::{Epilogue, EpilogueParams};
use super::horizontal::HorizontalPass;
use super::sample_run::OUT_OF_BOUNDS_BIT;
use super::strips::{BATCH_LEN, get_records_per_row};
use crate::device::types::Record;
use crate::ops::resize::tables::Tables;
use crate::primitives::math::clear_top_bit;
use crate::primitives::store::{insert_packed, quantize};
use crate::primitives::view::View;

/// Separable resampling with a sliding window of rows in registers, horizontal pass first.
///
/// A unit computes one vector of output columns in one strip of rows. In a volume, each sample
/// is the weighted sum of the same pixel in a few slices.
///
/// 1. The cube copies the records of its strip to shared memory, and each unit loads its horizontal
///    weights into registers.
/// 2. Each unit loads a batch of source rows and appends their horizontal sums to its window.
/// 3. After each row of the batch, it computes the output rows that end there, applies the
///    epilogue and stores them. It repeats from 2 until it reads a zero record.
///
/// Step 1 has a barrier, so idle units return only after it. `I`, `A` and `O` are the types of
/// loads, registers and stores, and `V`, `N` and `W` their vector sizes. `E` and `X` are the vector sizes
/// of the column table and of the addend.
#[cube(launch_unchecked, address_type = "dynamic")]
pub fn sliding_window_kernel<
    I: Numeric,
    A: Numeric,
    O: Numeric,
    V: Size,
    N: Size,
    W: Size,
    E: Size,
    X: Size,
>(
    input: &[Vector<I, V>],
    output: &mut [Vector<O, W>],
    tables: &Tables<Vector<u32, E>>,
    view: &View,
    params: &SlidingParams,
    epilogue_params: &EpilogueParams<O, X>,
    #[comptime] blueprint: SlidingBlueprint,
    #[define(I, A, O)] _types: [ElemType; 3],
) {
    let (batch_len, lane_count, tap_count) =
        comptime!((blueprint.batch_len, blueprint.lane_count, blueprint.vertical_tap_count));
    let records_per_row = comptime!(get_records_per_row(tap_count));
    let count_mask =
        comptime!(if blueprint.has_out_of_bounds { !OUT_OF_BOUNDS_BIT } else { u32::MAX });

    // Adjacent cubes process adjacent strips, so their common rows come from the cache.
    let (cube_in_strip, strip_index) = params.strip_count.div_mod(CUBE_POS);
    let unit = UNIT_POS as usize;
    let (image_index, vector_index) =
        params.vectors_per_row.div_mod(cube_in_strip * CUBE_DIM as usize + unit);
    let mut prefetched_records = Sequence::<Record>::new();
    #[unroll]
    for i in 0..comptime!(blueprint.records_per_unit) {
        let index = min(unit + comptime!(i * UNITS_PER_CUBE), params.records_per_strip - 1);
        prefetched_records.push(tables.rows[strip_index * params.records_per_strip + index]);
    }
    let horizontal =
        HorizontalPass::new::<E>(tables, view, params, image_index, vector_index, blueprint);
    // From global memory, the records of each output row would wait for the level 2 cache.
    let mut strip =
        Shared::<[Record]>::new_slice(comptime!(blueprint.records_per_unit * UNITS_PER_CUBE));
    #[unroll]
    for i in 0..comptime!(blueprint.records_per_unit) {
        strip[unit + comptime!(i * UNITS_PER_CUBE)] = prefetched_records[i];
    }
    sync_cube();
    if image_index >= params.image_count {
        terminate!();
    }

    let mut window = Array::<Vector<A, N>>::new(comptime!(tap_count - 1 + batch_len));
    #[unroll]
    for tap in 1..tap_count {
        window[tap - 1] = Vector::new(A::from_int(0));
    }
    let mut row_records = Array::<Record>::new(records_per_row);
    let mut record_index = 1 + params.batches_per_strip;
    load_row_records(&strip, record_index, &mut row_records, records_per_row);
    let top = strip[0].extract(0usize) as usize;
    let mut epilogue = Epilogue::<O, N>::new::<X>(
        epilogue_params,
        params,
        image_index,
        vector_index,
        top,
        strip[0].extract(1usize),
        blueprint,
    );
    let mut output_index = (image_index * params.output_height + top) * params.output_pitch;
    if comptime!(blueprint.has_strided_lanes) {
        let (x, channel) = params.locate_strided_vector(vector_index);
        output_index += x * params.channel_count + channel;
    } else {
        output_index += vector_index;
    }
    let mut loaded_row_count = 0u32;
    loop {
        let row_indices = strip[1 + loaded_row_count as usize / BATCH_LEN];
        let batch = horizontal.compute_batch::<I, V, A, E>(
            input,
            &tables.columns,
            view,
            params,
            row_indices,
        );
        #[unroll]
        for slot in 0..batch_len {
            let mut row = Vector::<A, N>::empty();
            #[unroll]
            for lane in 0..lane_count {
                row.insert(lane, batch[slot * lane_count + lane]);
            }
            window[tap_count - 1 + slot] = row;
        }
        #[unroll]
        for slot in 0..batch_len {
            loaded_row_count += 1;
            while row_records[0].extract(0usize) & count_mask == loaded_row_count {
                let mut values = interpolate_rows::<A, N>(&window, &row_records, slot, blueprint);
                if comptime!(blueprint.has_out_of_bounds) {
                    #[unroll]
                    for lane in 0..lane_count {
                        let is_out_of_bounds = row_records[0].extract(0usize) >= OUT_OF_BOUNDS_BIT
                            || horizontal.is_out_of_bounds
                                [comptime!(lane % blueprint.pixel_count())];
                        let fill = A::cast_from(params.fill);
                        values.insert(lane, select(is_out_of_bounds, fill, values.extract(lane)));
                    }
                }
                values = epilogue.apply::<A, X>(epilogue_params, values);
                if comptime!(blueprint.is_output_packed) {
                    let mut word = 0u32;
                    #[unroll]
                    for lane in 0..lane_count {
                        word =
                            insert_packed(word, u32::cast_from(values.extract(lane)), lane, 8usize);
                    }
                    output[output_index] = Vector::cast_from(word);
                } else if comptime!(blueprint.has_strided_lanes) {
                    #[unroll]
                    for lane in 0..lane_count {
                        output[output_index + lane * params.channel_count] =
                            Vector::cast_from(values.extract(lane));
                    }
                } else {
                    output[output_index] = Vector::cast_from(values);
                }
                output_index += params.output_pitch;
                record_index += records_per_row;
                load_row_records(&strip, record_index, &mut row_records, records_per_row);
            }
        }
        if row_records[0].extract(0usize) == 0 {
            break;
        }
        #[unroll]
        for tap in 1..tap_count {
            window[tap - 1] = window[tap - 1 + batch_len];
        }
    }
}

/// The vertical pass over the rows of `window` from `first_row`, with the weights in `row_records`.
#[cube]
fn interpolate_rows<A: Numeric, N: Size>(
    window: &Array<Vector<A, N>>,
    row_records: &Array<Record>,
    #[comptime] first_row: usize,
    #[comptime] blueprint: SlidingBlueprint,
) -> Vector<A, N> {
    let mut values = window[first_row];
    if comptime!(!blueprint.is_copy) {
        let mut sums = Vector::<f32, N>::new(0.0f32);
        #[unroll]
        for tap in 0..comptime!(blueprint.vertical_tap_count) {
            let weight =
                f32::reinterpret(row_records[(tap + 1) / 4].extract(comptime!((tap + 1) % 4)));
            if comptime!(blueprint.is_always_finite) || weight != 0.0 {
                sums += Vector::new(weight) * Vector::cast_from(window[first_row + tap]);
            }
        }
        if comptime!(blueprint.rounding != Rounding::Never) {
            #[unroll]
            for lane in 0..N::value() {
                sums.insert(lane, quantize(sums.extract(lane), comptime!(blueprint.rounded_elem)));
            }
        }
        values = Vector::cast_from(sums);
    }
    values
}

#[cube]
fn load_row_records(
    strip: &Shared<[Record]>,
    record_index: usize,
    row_records: &mut Array<Record>,
    #[comptime] record_count: usize,
) {
    #[unroll]
    for i in 0..record_count {
        row_records[i] = strip[clear_top_bit(record_index) + i];
    }
}
