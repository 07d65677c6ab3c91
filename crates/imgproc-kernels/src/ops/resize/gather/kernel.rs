//! The device code of the gather kernel.

use cubecl::prelude::*;
use imgproc_plan::ops::resize::Rounding;

use super::blueprint::{GatherBlueprint, GatherParams, LoadParams};
use super::horizontal::{SourceColumn, sum_block};
use crate::device::types::Record;
use crate::ops::resize::column_windows::ColumnWindow;
use crate::ops::resize::row_groups::{GROUP_LEN, RowGroup};
use crate::ops::resize::tables::Tables;
use crate::primitives::frames::ChannelNormalization;
use crate::primitives::store::quantize;
use crate::primitives::view::View;

/// Separable resampling directly from global memory, horizontal pass first.
///
/// A unit computes one output column, for one channel or a whole pixel, in one group of rows.
///
/// 1. For each block of source rows, it computes the horizontal pass and accumulates the results
///    with the vertical weights.
/// 2. It rounds, normalizes and stores the rows of the group.
///
/// There are no barriers. All windows must be within the input.
#[cube(launch_unchecked, address_type = "dynamic")]
pub fn gather_kernel<I: Numeric, O: Numeric>(
    input: &[I],
    output: &mut [O],
    tables: &Tables<Record>,
    view: &View,
    params: &GatherParams,
    load_params: &LoadParams,
    normalizations: Sequence<ChannelNormalization>,
    #[comptime] blueprint: GatherBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let channel_count = comptime!(blueprint.channel_count);
    let (outer_index, unit_in_row) = params.units_per_row.div_mod(ABSOLUTE_POS);
    let (image_index, group_index) = params.group_count.div_mod(outer_index);
    if image_index >= params.image_count {
        terminate!();
    }
    let (x, first_channel) = params.units_per_pixel.div_mod(unit_in_row);
    let frame = tables.rows[min(image_index, params.last_frame_index)];
    let (entry, sample_offset) = tables.entries.find_entry(x);
    let window_index = frame.extract(1usize) as usize + entry;
    let window = ColumnWindow::new(&tables.columns, window_index, tables.entries.count);
    let group_header = tables.rows[frame.extract(0usize) as usize + group_index];
    let mut group = RowGroup::new(group_header, channel_count);

    let frame_offset = frame.extract(2usize) as usize;
    let source = SourceColumn {
        start: view.get_image_offset(image_index)
            + frame_offset
            + (window.first + sample_offset) * view.column_stride
            + first_channel * view.channel_stride,
        row_stride: view.row_stride + frame.extract(3usize) as usize,
        frame_offset,
        chroma_record: params.last_frame_index + 1 + image_index,
    };
    let border_sums = Sequence::<f32>::new();
    for block in 0..group.block_count() {
        let sums = sum_block::<I>(
            input,
            &tables.rows,
            &tables.columns,
            view,
            load_params,
            &source,
            &window,
            group.load_row_indices(&tables.rows, block),
            &border_sums,
            blueprint,
        );
        group.accumulate_block(&tables.rows, block, &sums, blueprint.is_always_finite);
    }

    let top = group_index * GROUP_LEN;
    let output_start = image_index * params.output_image_stride
        + top * params.output_row_stride
        + x * params.output_column_stride
        + first_channel;
    let intensity_scale = comptime!(blueprint.intensity_scale());
    #[unroll]
    for y in 0..GROUP_LEN {
        if top + y < params.output_height {
            let is_out_of_bounds = window.len == 0 || group.is_out_of_bounds(y);
            #[unroll]
            for channel in 0..channel_count {
                let normalization = &normalizations[channel];
                let mut value = group.get_sum(y, channel) * intensity_scale;
                if comptime!(blueprint.rounding != Rounding::Never) {
                    value = quantize(value, comptime!(blueprint.rounded_elem));
                }
                let value = normalization.apply(value, is_out_of_bounds);
                output[output_start + y * params.output_row_stride + normalization.offset] =
                    O::cast_from(value);
            }
        }
    }
}
