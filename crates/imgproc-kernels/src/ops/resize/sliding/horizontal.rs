//! The horizontal pass of the sliding-window kernel.

use cubecl::prelude::*;
use imgproc_plan::ops::resize::Rounding;

use super::blueprint::{SlidingBlueprint, SlidingParams};
use super::sample_run::{LANE_COUNT, OUT_OF_BOUNDS_BIT};
use crate::device::types::Record;
use crate::ops::resize::tables::Tables;
use crate::primitives::load::{extract_lane, load_vector};
use crate::primitives::math::{clear_top_bit, is_finite};
use crate::primitives::store::quantize;
use crate::primitives::view::View;

/// The offsets and weights of one unit's columns, in registers.
#[derive(CubeType)]
pub struct HorizontalPass {
    /// The offset of each tap in row 0, in loads.
    offsets: Array<usize>,
    weights: Array<f32>,
    pub is_out_of_bounds: Array<bool>,
    /// The index of each vector that the unit reads from a row of the column table.
    table_indices: Array<usize>,
    table_pitch: usize,
    /// The offset and the weight of each slice of a volume that a sample sums.
    slice_offsets: Sequence<usize>,
    slice_weights: Sequence<f32>,
    #[cube(comptime)]
    blueprint: SlidingBlueprint,
}

#[cube]
impl HorizontalPass {
    /// Loads the weights for one vector of an output row. An item of the column table has the
    /// entries of `E` lanes.
    pub fn new<E: Size>(
        tables: &Tables<Vector<u32, E>>,
        view: &View,
        params: &SlidingParams,
        image_index: usize,
        vector_index: usize,
        #[comptime] blueprint: SlidingBlueprint,
    ) -> HorizontalPass {
        let (pixel_count, run_len) = comptime!((blueprint.pixel_count(), blueprint.run.len));
        let entries_per_item = E::value();
        let mut offsets = Array::<usize>::new(comptime!(pixel_count * run_len));
        let mut weights = Array::<f32>::new(comptime!(pixel_count * run_len));
        let mut is_out_of_bounds = Array::<bool>::new(pixel_count);
        let mut table_indices = Array::<usize>::new(comptime!(pixel_count / entries_per_item));
        let image_offset = view.get_image_offset(image_index);
        let table_pitch = (tables.entries.count + comptime!(LANE_COUNT - 1)) / LANE_COUNT
            * comptime!(LANE_COUNT / entries_per_item);
        #[unroll]
        for item in 0..comptime!(pixel_count / entries_per_item) {
            let mut x = vector_index * comptime!(blueprint.lane_count);
            let mut start = image_offset;
            if comptime!(blueprint.has_strided_lanes || entries_per_item == 1) {
                let (pixel, channel) = match comptime!(blueprint.has_strided_lanes) {
                    true => params.locate_strided_vector(vector_index),
                    false => params
                        .channel_count_divisor
                        .div_mod(min(x + item, params.output_row_len - 1)),
                };
                x = pixel;
                start += channel * view.channel_stride;
            }
            let (entry, sample_offset) = tables.entries.find_entry(x);
            table_indices[item] = entry / entries_per_item;
            let first_samples = tables.columns[table_indices[item]];
            #[unroll]
            for tap in 0..run_len {
                let weight_bits =
                    tables.columns[table_indices[item] + comptime!(tap + 1) * table_pitch];
                #[unroll]
                for i in 0..entries_per_item {
                    let first_sample = first_samples.extract(i) & comptime!(!OUT_OF_BOUNDS_BIT);
                    let sample = first_sample as usize + sample_offset + tap;
                    let offset = match comptime!(blueprint.pixel_stride) {
                        Some(stride) => start + sample * stride,
                        None => start + min(sample, params.last_source_column) * view.column_stride,
                    };
                    offsets[(item + i) * run_len + tap] =
                        offset / comptime!(blueprint.load_format.lanes);
                    weights[(item + i) * run_len + tap] = f32::reinterpret(weight_bits.extract(i));
                    is_out_of_bounds[item + i] = first_samples.extract(i) >= OUT_OF_BOUNDS_BIT;
                }
            }
        }
        let (mut slice_offsets, mut slice_weights) =
            (Sequence::<usize>::new(), Sequence::<f32>::new());
        #[unroll]
        for tap in 0..comptime!(blueprint.depth_tap_count) {
            let first = image_index % params.output_depth * comptime!(blueprint.depth_tap_count);
            let record = tables.rows[params.first_depth_record + first + tap];
            slice_offsets.push(record.extract(0usize) as usize * params.slice_stride);
            slice_weights.push(f32::reinterpret(record.extract(1usize)));
        }
        HorizontalPass {
            offsets,
            weights,
            is_out_of_bounds,
            table_indices,
            table_pitch,
            slice_offsets,
            slice_weights,
            blueprint,
        }
    }

    /// Computes the unit's lanes for each source row of a batch.
    pub fn compute_batch<I: Numeric, V: Size, A: Numeric, E: Size>(
        &self,
        input: &[Vector<I, V>],
        table: &[Vector<u32, E>],
        view: &View,
        params: &SlidingParams,
        row_indices: Record,
    ) -> Array<A> {
        let blueprint = comptime!(self.blueprint);
        let (batch_len, lane_count, run) =
            comptime!((blueprint.batch_len, blueprint.lane_count, blueprint.run));
        let (format, lanes_per_load) =
            comptime!((blueprint.load_format, blueprint.load_format.lanes));
        let mut values = Array::<A>::new(comptime!(batch_len * lane_count));
        let mut sums = Array::<f32>::new(comptime!(batch_len * lane_count));
        // This is finite only if all loaded samples are.
        let mut checksum = 0f32;
        #[unroll]
        for i in 0..comptime!(batch_len * lane_count) {
            let row_offset = row_indices.extract(comptime!(i / lane_count)) as usize
                * (view.row_stride / lanes_per_load);
            let lane = comptime!(i % lane_count);
            let first_weight = comptime!(lane / lanes_per_load * run.len);
            let first_offset = comptime!(if run.is_shared { 0 } else { first_weight });
            sums[i] = 0.0;
            #[unroll]
            for tap in 0..comptime!(run.len) {
                let mut sample = 0.0f32;
                #[unroll]
                for slice in 0..comptime!(blueprint.depth_tap_count.max(1)) {
                    let row_start = self.add_slice_offset(row_offset, slice);
                    let input_index = match comptime!(blueprint.pixel_stride) {
                        Some(stride) => {
                            clear_top_bit(row_start + self.offsets[first_offset])
                                + comptime!(tap * stride / lanes_per_load)
                        }
                        None => row_start + self.offsets[first_offset + tap],
                    };
                    let vector = load_vector::<I, V>(input, input_index, format);
                    values[i] =
                        extract_lane::<I, V, A>(vector, comptime!(lane % lanes_per_load), format);
                    sample = self.add_slice_term(sample, f32::cast_from(values[i]), slice);
                }
                sums[i] += self.weights[comptime!(first_weight + tap)] * sample;
            }
            if comptime!(lane == 0 || !run.is_shared) {
                checksum += sums[i];
            }
        }
        if comptime!(!blueprint.is_copy) {
            // A zero weight times an infinity or NaN is NaN, so such sums are computed again.
            if comptime!(!blueprint.is_always_finite) && !is_finite(checksum) {
                self.sum_nonzero_taps::<I, V, E>(
                    input,
                    table,
                    view,
                    params,
                    row_indices,
                    &mut sums,
                );
            }
            #[unroll]
            for i in 0..comptime!(batch_len * lane_count) {
                let is_rounded = comptime!(blueprint.rounding == Rounding::EachPass);
                values[i] = A::cast_from(if is_rounded {
                    quantize(sums[i], comptime!(blueprint.rounded_elem))
                } else {
                    sums[i]
                });
            }
        }
        values
    }

    fn add_slice_offset(&self, index: usize, #[comptime] slice: usize) -> usize {
        if comptime!(self.blueprint.depth_tap_count == 0) {
            index
        } else {
            index + self.slice_offsets[slice]
        }
    }

    /// `sum`, which has the earlier slices, plus the term of `slice`.
    fn add_slice_term(&self, sum: f32, value: f32, #[comptime] slice: usize) -> f32 {
        if comptime!(self.blueprint.depth_tap_count == 0) {
            value
        } else if comptime!(slice == 0) {
            self.slice_weights[slice] * value
        } else {
            sum + self.slice_weights[slice] * value
        }
    }

    /// Recomputes `sums` without the taps of zero weight. It reloads samples and weights, so that it
    /// adds no register pressure to the common path.
    fn sum_nonzero_taps<I: Numeric, V: Size, E: Size>(
        &self,
        input: &[Vector<I, V>],
        table: &[Vector<u32, E>],
        view: &View,
        params: &SlidingParams,
        row_indices: Record,
        sums: &mut Array<f32>,
    ) {
        let blueprint = comptime!(self.blueprint);
        let (batch_len, lane_count, run) =
            comptime!((blueprint.batch_len, blueprint.lane_count, blueprint.run));
        #[unroll]
        for i in 0..comptime!(batch_len * lane_count) {
            sums[i] = 0.0;
        }
        let (entries_per_item, lanes_per_load) =
            (E::value(), comptime!(blueprint.load_format.lanes));
        for tap in 0..params.run_len {
            #[unroll]
            for lane in 0..lane_count {
                let pixel = comptime!(lane / lanes_per_load);
                let weight_bits = table
                    [self.table_indices[pixel / entries_per_item] + (tap + 1) * self.table_pitch];
                let weight =
                    f32::reinterpret(weight_bits.extract(comptime!(pixel % entries_per_item)));
                let first_offset = comptime!(if run.is_shared { 0 } else { pixel * run.len });
                if weight != 0.0 {
                    #[unroll]
                    for slot in 0..batch_len {
                        let row_offset = row_indices.extract(slot) as usize * view.row_stride;
                        let offset = (row_offset + tap * view.column_stride) / lanes_per_load;
                        let mut sample = 0.0f32;
                        #[unroll]
                        for slice in 0..comptime!(blueprint.depth_tap_count.max(1)) {
                            let vector = input
                                [self.add_slice_offset(self.offsets[first_offset] + offset, slice)];
                            let value =
                                f32::cast_from(vector.extract(comptime!(lane % lanes_per_load)));
                            sample = self.add_slice_term(sample, value, slice);
                        }
                        sums[slot * lane_count + lane] += weight * sample;
                    }
                }
            }
        }
    }
}
