//! The device code of the streaming kernel.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_plan::ops::resize::Rounding;

use super::schedule::COMPLETION_FLAG;
use crate::device::types::Record;
use crate::ops::resize::column_windows::ColumnWindow;
use crate::ops::resize::gather::blueprint::{GatherBlueprint, LoadParams};
use crate::ops::resize::gather::horizontal::{SourceColumn, sum_block};
use crate::ops::resize::row_groups::{GROUP_LEN, RECORDS_PER_BLOCK};
use crate::primitives::frames::ChannelNormalization;
use crate::primitives::math::create_zeros;
use crate::primitives::store::quantize_to_u8;
use crate::primitives::view::View;

/// The row table starts with these records for each strip of each frame:
///
/// 1. `[first block record, end block record, first output row record, end output row record]`
/// 2. `[frame index, start of the column table, output width, output length of the frame]`
/// 3. `[frame offset, pitch, start of the frame's output over image_alignment, 0]`
/// 4. the chroma layout
///
/// The record of an output row is `[output offset, 1 if it is padding, 0, 0]`. The header of a column
/// window continues with the column's output offset and the weight of the border.
pub const RECORDS_PER_STRIP: usize = 4;

#[derive(CubeType, CubeLaunch)]
pub struct StreamingParams {
    /// At least the output width of every frame.
    pub units_per_strip: FastDivmod<usize>,
    pub strip_count: usize,
    /// The output of each frame starts on a multiple of this.
    pub image_alignment: usize,
    /// With `has_border`, its value in each channel, on the scale of the sums.
    pub border: Sequence<f32>,
    /// One for each value that is stored for a pixel. They cycle through the channels.
    pub normalizations: Sequence<ChannelNormalization>,
}

/// Where one unit stores its results.
#[derive(CubeType)]
struct OutputColumn {
    image_start: usize,
    image_len: u32,
    offset: u32,
    is_padding: bool,
}

/// Separable resampling of frames that computes the horizontal pass once for each source row.
///
/// A unit computes one output column of a strip of rows. It has accumulators for the next four.
///
/// 1. For each block of source rows, it computes the horizontal pass.
/// 2. It adds each row to the accumulators. If that completes the oldest output, it stores it and
///    shifts the accumulators.
/// 3. After the last block, it stores the remaining outputs.
///
/// Output addresses come from tables, so frames can differ in output size and can be split into
/// patches. There are no barriers. All windows must be within the input.
#[cube(launch_unchecked, address_type = "dynamic")]
pub fn streaming_kernel<I: Numeric, O: Numeric>(
    input: &[I],
    output: &mut [O],
    rows: &[Record],
    columns: &[Record],
    view: &View,
    params: &StreamingParams,
    load_params: &LoadParams,
    #[comptime] blueprint: GatherBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let channel_count = comptime!(blueprint.channel_count);
    let (strip_index, x) = params.units_per_strip.div_mod(ABSOLUTE_POS);
    if strip_index >= params.strip_count {
        terminate!();
    }
    let strip_record = strip_index * RECORDS_PER_STRIP;
    let (ranges, image) = (rows[strip_record], rows[strip_record + 1]);
    let layout = rows[strip_record + 2];
    let width = image.extract(2usize) as usize;
    if x >= width {
        terminate!();
    }
    let window_index = image.extract(1usize) as usize + x;
    let window = ColumnWindow::new(columns, window_index, width);
    let header = columns[window_index];
    let frame_offset = layout.extract(0usize) as usize;
    let source = SourceColumn {
        start: view.get_image_offset(image.extract(0usize) as usize)
            + frame_offset
            + window.first * view.column_stride,
        row_stride: view.row_stride + layout.extract(1usize) as usize,
        frame_offset,
        chroma_record: strip_record + 3,
    };
    let column = OutputColumn {
        image_start: layout.extract(2usize) as usize * params.image_alignment,
        image_len: image.extract(3usize),
        offset: header.extract(2usize),
        is_padding: window.len == 0,
    };
    let mut border_sums = Sequence::<f32>::new();
    if comptime!(blueprint.has_border) {
        #[unroll]
        for channel in 0..channel_count {
            border_sums.push(params.border[channel] * f32::reinterpret(header.extract(3usize)));
        }
    }

    let mut accumulators = create_zeros(comptime!(GROUP_LEN * channel_count));
    let mut output_record = ranges.extract(2usize) as usize;
    let first_record = ranges.extract(0usize) as usize;
    for block in 0..(ranges.extract(1usize) as usize - first_record) / RECORDS_PER_BLOCK {
        let block_record = first_record + block * RECORDS_PER_BLOCK;
        let slots = rows[block_record];
        let sums = sum_block::<I>(
            input,
            rows,
            columns,
            view,
            load_params,
            &source,
            &window,
            slots & Record::new(comptime!(COMPLETION_FLAG - 1)),
            &border_sums,
            blueprint,
        );
        // Compilers do not move loads across the conditional stores, so these are issued together.
        let mut slot_weights = Sequence::<Record>::new();
        #[unroll]
        for slot in 0..GROUP_LEN {
            slot_weights.push(rows[block_record + 1 + slot]);
        }
        #[unroll]
        for slot in 0..GROUP_LEN {
            let weights = slot_weights[slot];
            #[unroll]
            for channel in 0..channel_count {
                let mut value = sums[comptime!(slot * channel_count + channel)];
                // Relative to the border, the rows of the border are zero and need no weights.
                if comptime!(blueprint.has_border) {
                    value -= params.border[channel];
                }
                #[unroll]
                for y in 0..GROUP_LEN {
                    accumulators[comptime!(y * channel_count + channel)] +=
                        f32::reinterpret(weights.extract(y)) * value;
                }
            }
            if slots.extract(slot) >= COMPLETION_FLAG {
                let row = rows[output_record];
                store_oldest::<O>(output, &mut accumulators, row, &column, params, blueprint);
                output_record += 1;
            }
        }
    }
    for index in 0..ranges.extract(3usize) as usize - output_record {
        let row = rows[output_record + index];
        store_oldest::<O>(output, &mut accumulators, row, &column, params, blueprint);
    }
}

/// Rounds, normalizes and stores the oldest pending output, and shifts the accumulators.
#[cube]
fn store_oldest<O: Numeric>(
    output: &mut [O],
    accumulators: &mut Array<f32>,
    row: Record,
    column: &OutputColumn,
    params: &StreamingParams,
    #[comptime] blueprint: GatherBlueprint,
) {
    let channel_count = comptime!(blueprint.channel_count);
    let offset = row.extract(0usize) + column.offset;
    if offset < column.image_len {
        let is_padding = column.is_padding || row.extract(1usize) != 0;
        let start = column.image_start + offset as usize;
        #[unroll]
        for i in 0..comptime!(params.normalizations.len()) {
            let channel = comptime!(i % channel_count);
            let mut value = accumulators[channel];
            if comptime!(blueprint.has_border) {
                value += params.border[channel];
            }
            value *= comptime!(blueprint.intensity_scale());
            if comptime!(blueprint.rounding != Rounding::Never) {
                value = quantize_to_u8(value);
            }
            let normalization = &params.normalizations[i];
            output[start + normalization.offset] =
                O::cast_from(normalization.apply(value, is_padding));
        }
    }
    #[unroll]
    for i in 0..comptime!(GROUP_LEN * channel_count) {
        if comptime!(i < (GROUP_LEN - 1) * channel_count) {
            accumulators[i] = accumulators[comptime!(i + channel_count)];
        } else {
            accumulators[i] = 0.0;
        }
    }
}
