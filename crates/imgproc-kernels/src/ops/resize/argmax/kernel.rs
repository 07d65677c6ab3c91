//! The device code of the argmax kernel.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::tables::WindowConfig;
use crate::device::types::Record;
use crate::ops::resize::tables::Tables;
use crate::primitives::math::{create_zeros, is_nan};
use crate::primitives::store::insert_packed;
use crate::primitives::view::View;

pub const UNITS_PER_CUBE: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArgmaxBlueprint {
    pub config: WindowConfig,
    /// Whether the loops over a window are unrolled.
    pub is_unrolled: bool,
    /// The number of classes that a unit interpolates at once.
    pub batch_len: usize,
    /// Whether a unit processes several runs, because one batch has all classes.
    pub has_several_runs: bool,
    /// Whether units pack their u8 labels into words, on a device without u8.
    pub is_output_packed: bool,
    /// Whether NaN must be detected by its bits.
    pub allows_fast_math: bool,
}

#[derive(CubeType, CubeLaunch)]
pub struct ArgmaxParams {
    pub units_per_row: FastDivmod<usize>,
    pub units_per_column: FastDivmod<usize>,
    pub runs_per_unit: usize,
    pub image_count: usize,
    pub height: usize,
    pub width: usize,
    pub run_count: usize,
    pub class_count: usize,
    pub class_stride: usize,
    pub depth: usize,
    pub depth_run_count: usize,
    pub first_column_record: usize,
    pub first_column_weight: usize,
    pub slice_stride: usize,
}

/// Separable resampling fused with an argmax over classes.
///
/// A unit computes one output column in one or more runs of rows. In a volume, it has one run of
/// slices and one of columns. For each run of rows:
///
/// 1. For each batch of classes, it computes the horizontal pass once for all rows of the run, then
///    the vertical pass and that along the depth, and updates each output's maximum.
/// 2. If the output is packed, it exchanges labels with three other units through shared memory.
/// 3. It stores the labels.
///
/// Step 2 has barriers, so idle units must not return early.
#[cube(launch_unchecked, address_type = "dynamic")]
pub fn argmax_kernel<I: Numeric, O: Numeric, N: Size>(
    logits: &[Vector<I, N>],
    output: &mut [O],
    tables: &Tables<f32>,
    view: &View,
    params: &ArgmaxParams,
    #[comptime] blueprint: ArgmaxBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let run_len = comptime!(blueprint.config.run_len);
    let weights_per_run = comptime!(blueprint.config.tap_counts[0] * run_len);
    let (outer_index, unit_in_row) = params.units_per_row.div_mod(ABSOLUTE_POS);
    let (mut image_index, unit_in_column) = params.units_per_column.div_mod(outer_index);
    let (slice_count, column_count) =
        comptime!((blueprint.config.slice_count(), blueprint.config.column_count));
    let mut depth = WindowRecord { record: Record::new(0u32), first_weight: 0usize };
    depth.record.insert(3usize, 1u32);
    let (mut column_record, mut column_weight, mut left) = (unit_in_row, unit_in_row, unit_in_row);
    let mut start = 0usize;
    if comptime!(blueprint.config.depth.is_some()) {
        let depth_run = image_index % params.depth_run_count;
        image_index /= params.depth_run_count;
        depth.record = tables.rows[params.run_count + depth_run];
        depth.first_weight = params.run_count * weights_per_run
            + depth_run * comptime!(blueprint.config.depth_tap_count() * slice_count);
        column_weight *= comptime!(blueprint.config.tap_counts[1] * column_count);
    } else {
        let (entry, sample_offset) = tables.entries.find_entry(unit_in_row);
        column_record = entry;
        column_weight = entry;
        start = sample_offset * view.column_stride;
    }
    start += view.get_image_offset(min(image_index, params.image_count - 1));
    let horizontal = WindowRecord {
        record: tables.rows[params.first_column_record + column_record],
        first_weight: params.first_column_weight + column_weight,
    };
    if comptime!(column_count > 1) {
        left = horizontal.record.extract(2usize) as usize;
    }
    let runs_per_unit =
        if comptime!(blueprint.has_several_runs) { params.runs_per_unit } else { 1usize.runtime() };
    for run_in_unit in 0..runs_per_unit {
        let run = min(unit_in_column * runs_per_unit + run_in_unit, params.run_count - 1);
        let vertical =
            WindowRecord { record: tables.rows[run], first_weight: run * weights_per_run };
        let mut labels = compute_labels::<I, N>(
            logits,
            tables,
            view,
            params,
            start,
            &depth,
            &vertical,
            &horizontal,
            blueprint,
        );
        if comptime!(blueprint.is_output_packed) {
            pack_labels(&mut labels, comptime!(slice_count * run_len));
        }
        let labels_per_item = comptime!(if blueprint.is_output_packed { 4usize } else { 1 });
        let end_row = vertical.record.extract(3usize) as usize;
        #[unroll]
        for i in 0..comptime!(slice_count * run_len) {
            let z = depth.record.extract(2usize) as usize + comptime!(i / run_len);
            let y = vertical.record.extract(2usize) as usize + comptime!(i % run_len);
            let is_in_run = y < end_row && z < depth.record.extract(3usize) as usize;
            if image_index < params.image_count && is_in_run && left % labels_per_item == 0 {
                let row = (image_index * params.depth + z) * params.height + y;
                let first_index = (row * params.width + left) / labels_per_item;
                #[unroll]
                for column in 0..column_count {
                    if comptime!(column == 0)
                        || left + column < horizontal.record.extract(3usize) as usize
                    {
                        output[first_index + column] =
                            O::cast_from(labels[comptime!(i * column_count + column)]);
                    }
                }
            }
        }
    }
}

/// The record of a window, and the index of its first weight.
#[derive(CubeType)]
struct WindowRecord {
    record: Record,
    first_weight: usize,
}

#[cube]
impl WindowRecord {
    fn get_sample_index(&self, tap: usize) -> usize {
        min(self.record.extract(0usize) as usize + tap, self.record.extract(1usize) as usize)
    }
}

/// The labels of the runs of slices, rows and columns, in that order.
#[cube]
#[expect(clippy::too_many_arguments, reason = "the arguments all have different types or roles")]
fn compute_labels<I: Numeric, N: Size>(
    logits: &[Vector<I, N>],
    tables: &Tables<f32>,
    view: &View,
    params: &ArgmaxParams,
    start: usize,
    depth: &WindowRecord,
    vertical: &WindowRecord,
    horizontal: &WindowRecord,
    #[comptime] blueprint: ArgmaxBlueprint,
) -> Array<u32> {
    let (config, batch_len) = comptime!((blueprint.config, blueprint.batch_len));
    let (run_area, slice_count) = comptime!((config.run_area(), config.slice_count()));
    let output_count = comptime!(slice_count * run_area);
    let is_depth_unrolled = comptime!(blueprint.is_unrolled || config.depth_tap_count() == 1);
    let mut maxima = Array::<f32>::new(output_count);
    let mut labels = Array::<u32>::new(output_count);
    #[unroll]
    for pixel in 0..output_count {
        maxima[pixel] = f32::MIN;
        labels[pixel] = 0;
    }
    let class_count = if comptime!(blueprint.has_several_runs) {
        batch_len.runtime()
    } else {
        params.class_count
    };
    for batch_start in range_stepped(0, class_count, batch_len) {
        // The last batch may repeat classes, which cannot exceed the maximum again.
        let first_class = min(batch_start, class_count - batch_len);
        let class_start = start + first_class * params.class_stride;
        let mut sums = create_zeros(comptime!(output_count * batch_len));
        #[unroll(is_depth_unrolled)]
        for k in 0..comptime!(config.depth_tap_count()) {
            let slice_start = class_start + depth.get_sample_index(k) * params.slice_stride;
            let slice_sums = interpolate_slice::<I, N>(
                logits,
                tables,
                view,
                params,
                slice_start,
                vertical,
                horizontal,
                blueprint,
            );
            #[unroll]
            for slice in 0..slice_count {
                if comptime!(config.depth.is_none()) {
                    #[unroll]
                    for i in 0..comptime!(batch_len * run_area) {
                        sums[i] = slice_sums[i];
                    }
                } else {
                    let weight = tables.columns[depth.first_weight + k * slice_count + slice];
                    if comptime!(!config.has_zero_weights[0]) || weight != 0.0 {
                        #[unroll]
                        for i in 0..comptime!(batch_len * run_area) {
                            let (class, pixel) = comptime!((i / run_area, i % run_area));
                            sums[comptime!((class * slice_count + slice) * run_area + pixel)] +=
                                weight * slice_sums[i];
                        }
                    }
                }
            }
        }
        #[unroll]
        for i in 0..comptime!(batch_len * output_count) {
            let (class, pixel) = comptime!((i / output_count, i % output_count));
            let mut is_greater = sums[i] > maxima[pixel];
            if comptime!(blueprint.allows_fast_math) {
                is_greater = is_greater && !is_nan(sums[i]);
            }
            maxima[pixel] = select(is_greater, sums[i], maxima[pixel]);
            labels[pixel] = select(is_greater, (first_class + class) as u32, labels[pixel]);
        }
    }
    labels
}

/// The runs of rows and columns in the slice at `start`, for each class of a batch.
#[cube]
#[expect(clippy::too_many_arguments, reason = "the arguments all have different types or roles")]
fn interpolate_slice<I: Numeric, N: Size>(
    logits: &[Vector<I, N>],
    tables: &Tables<f32>,
    view: &View,
    params: &ArgmaxParams,
    start: usize,
    vertical: &WindowRecord,
    horizontal: &WindowRecord,
    #[comptime] blueprint: ArgmaxBlueprint,
) -> Array<f32> {
    let (config, is_unrolled, batch_len) =
        comptime!((blueprint.config, blueprint.is_unrolled, blueprint.batch_len));
    let (run_len, vertical_tap_count, horizontal_tap_count) =
        comptime!((config.run_len, config.tap_counts[0], config.tap_counts[1]));
    let vector_size = N::value();
    let column_count = comptime!(config.column_count);
    let weight_stride = if comptime!(config.depth.is_some()) {
        column_count.runtime()
    } else {
        tables.entries.count
    };
    let mut sums = create_zeros(comptime!(batch_len * config.run_area()));
    #[unroll(is_unrolled)]
    for j in 0..vertical_tap_count {
        let row_start = start + vertical.get_sample_index(j) * view.row_stride;
        let mut row_sums = create_zeros(comptime!(batch_len * column_count));
        #[unroll(is_unrolled)]
        for i in 0..horizontal_tap_count {
            let index =
                (row_start + horizontal.get_sample_index(i) * view.column_stride) / vector_size;
            let mut samples = Sequence::<f32>::new();
            #[unroll]
            for class in 0..batch_len {
                let vector = logits[index + comptime!(class / vector_size) * params.class_stride];
                samples.push(f32::cast_from(vector.extract(comptime!(class % vector_size))));
            }
            #[unroll]
            for column in 0..column_count {
                let weight = tables.columns[horizontal.first_weight + i * weight_stride + column];
                if comptime!(!config.has_zero_weights[2]) || weight != 0.0 {
                    #[unroll]
                    for class in 0..batch_len {
                        row_sums[comptime!(class * column_count + column)] +=
                            weight * samples[class];
                    }
                }
            }
        }
        #[unroll]
        for row in 0..run_len {
            let weight = tables.columns[vertical.first_weight + j * run_len + row];
            if comptime!(!config.has_zero_weights[1]) || weight != 0.0 {
                #[unroll]
                for i in 0..comptime!(batch_len * column_count) {
                    let (class, column) = comptime!((i / column_count, i % column_count));
                    sums[comptime!((class * run_len + row) * column_count + column)] +=
                        weight * row_sums[i];
                }
            }
        }
    }
    sums
}

/// Replaces each label with the word that holds the labels of four adjacent units.
#[cube]
fn pack_labels(labels: &mut Array<u32>, #[comptime] run_len: usize) {
    let mut shared = Shared::<[u32]>::new_slice(comptime!(run_len * UNITS_PER_CUBE));
    let unit = UNIT_POS as usize;
    sync_cube();
    #[unroll]
    for row in 0..run_len {
        shared[row * UNITS_PER_CUBE + unit] = labels[row];
    }
    sync_cube();
    #[unroll]
    for row in 0..run_len {
        let first_index = row * UNITS_PER_CUBE + unit - unit % 4;
        let mut word = 0u32;
        #[unroll]
        for i in 0..4usize {
            word = insert_packed(word, shared[first_index + i], i, 8usize);
        }
        labels[row] = word;
    }
}
