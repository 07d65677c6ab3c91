//! Allocates the output and the carries, and launches the passes.

use cubecl::ir::IntKind;
use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::integral::{IntegralPlan, OutputType, Sums};
use imgproc_plan::{Layout, with_size};

use super::accumulator::AdderLaunch;
use super::kernel::{
    Blueprint, IntegralBuffersLaunch, IntegralParamsLaunch, Pass, integral_kernel,
};
use super::select::{
    AccumulatorType, DEFAULT_COLUMNS_PER_UNIT, IntegralProblem, Tiling, select_columns_per_unit,
    select_rows_per_column_sum_batch, select_tiling,
};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::device::types::{F32, F64, I32, U32, VECTOR_BYTES};
use crate::primitives::image::Image;
use crate::primitives::load::VectorFormat;
use crate::primitives::view::bind_view;

const I64: ElemType = ElemType::Int(IntKind::I64);

/// The integral images of `input`, whose image size is `plan.source`. The output is planar.
pub fn integral(client: &KernelClient, input: TensorHandle, plan: &IntegralPlan) -> TensorHandle {
    let (output_elem, elem, component_count) = match plan.output_type() {
        OutputType::F64 => (F64, F64, 1),
        OutputType::F32 if plan.sums == Sums::PairedF32 => (F32, F32, 2),
        OutputType::F32 => (F32, F64, 1),
        OutputType::I32 => (I32, I32, 1),
        OutputType::U32 => (U32, U32, 1),
        OutputType::I64 => (I64, I64, 1),
    };
    let input = Image::new(input);
    let columns_per_unit = select_columns_per_unit(&input.layout);
    let supports_lanes = |&lanes: &usize| {
        input.layout.channels.len == 1
            && input.has_aligned_rows(lanes)
            && input.row_len().is_multiple_of(lanes)
            && VectorFormat::supports_lane_count(&client.limits, input.tensor.dtype, lanes)
    };
    let lanes = [columns_per_unit, DEFAULT_COLUMNS_PER_UNIT].into_iter().find(supports_lanes);
    let problem = IntegralProblem {
        layout: input.layout.to_planar(),
        input_format: VectorFormat::new(&client.limits, input.tensor.dtype, lanes.unwrap_or(1)),
        accumulator: AccumulatorType { elem, component_count },
        output_elem: Some(output_elem),
        is_padded: plan.padded,
        columns_per_unit,
    };
    let shape = with_size(input.tensor.shape(), plan.size());
    let strides = problem.layout.to_dense(plan.size(), problem.output_pitch()).get_strides(&shape);
    TensorHandle::new(
        integrate(client, &problem, &input.tensor.handle),
        shape,
        strides,
        output_elem,
    )
}

/// The buffers of a launch. [`Pass`] says what the carries hold.
struct Buffers<'a> {
    input: &'a Handle,
    output: Handle,
    column_carries: Handle,
    /// The strides of images, tile rows and columns.
    column_carry_strides: [usize; 3],
    row_carries: Handle,
    row_carry_pitch: usize,
}

fn integrate(client: &KernelClient, problem: &IntegralProblem, input: &Handle) -> Handle {
    let tiling @ Tiling { tile_row_count, tile_column_count, .. } =
        select_tiling(problem, &client.limits);
    let (image_count, height) = (problem.layout.image_count(), problem.layout.rows.len);
    let (pitch, accumulator_size) = (problem.output_pitch(), problem.accumulator.size());
    let row_carry_pitch = get_carry_pitch(tile_column_count);
    let allocate_carries =
        |len: usize, is_used| client.empty(if is_used { len } else { 1 } * accumulator_size);
    let output_len = image_count * (height + usize::from(problem.is_padded)) * pitch;
    let output_item_size = problem.output_elem.map_or(accumulator_size, |elem| elem.size());
    let mut buffers = Buffers {
        input,
        column_carries: allocate_carries(image_count * tile_row_count * pitch, tile_row_count > 1),
        column_carry_strides: [tile_row_count * pitch, pitch, 1],
        row_carries: allocate_carries(
            image_count * height * row_carry_pitch,
            tile_column_count > 1,
        ),
        row_carry_pitch,
        output: client.empty(output_len * output_item_size),
    };
    if tile_row_count > 1 || tile_column_count > 1 {
        launch_pass(client, Pass::SumTiles, problem, &tiling, &buffers);
    }

    let integrate_tile_sums = |tile_sums: Handle, shape: &[usize], strides: &[usize]| {
        let accumulator @ AccumulatorType { elem, component_count } = problem.accumulator;
        let problem = IntegralProblem {
            layout: Layout::new(shape, strides.iter().map(|&stride| stride as isize)).to_planar(),
            input_format: VectorFormat::new(&client.limits, elem, component_count),
            accumulator,
            output_elem: None,
            is_padded: false,
            columns_per_unit: DEFAULT_COLUMNS_PER_UNIT,
        };
        integrate(client, &problem, &tile_sums)
    };
    if tile_row_count > 1 {
        // Each column is an image of one row, so that columns are not added to each other.
        buffers.column_carries = integrate_tile_sums(
            buffers.column_carries,
            &[image_count, pitch, 1, tile_row_count - 1],
            &[tile_row_count * pitch, 1, 0, pitch],
        );
        let column_stride = get_carry_pitch(tile_row_count - 1);
        buffers.column_carry_strides = [pitch * column_stride, 1, column_stride];
    }
    if tile_column_count > 1 {
        buffers.row_carries = integrate_tile_sums(
            buffers.row_carries,
            &[image_count, height, tile_column_count - 1],
            &[height * row_carry_pitch, row_carry_pitch, 1],
        );
        buffers.row_carry_pitch = get_carry_pitch(tile_column_count - 1);
    }
    launch_pass(client, Pass::Integrate, problem, &tiling, &buffers);
    buffers.output
}

fn get_carry_pitch(width: usize) -> usize {
    width.next_multiple_of(DEFAULT_COLUMNS_PER_UNIT)
}

fn launch_pass(
    client: &KernelClient,
    pass: Pass,
    problem: &IntegralProblem,
    tiling: &Tiling,
    buffers: &Buffers,
) {
    let IntegralProblem { layout, input_format, accumulator, .. } = problem;
    let &Tiling { units_per_cube, tile_column_count, group_size, .. } = tiling;
    // No tile needs the column sums of the last tile row.
    let sums_only_columns = pass == Pass::SumTiles && tile_column_count == 1;
    let tile_row_count = tiling.tile_row_count - usize::from(sums_only_columns);
    let rows_per_batch = match sums_only_columns {
        true => select_rows_per_column_sum_batch(problem),
        false => tiling.rows_per_batch,
    };
    let unit_count = layout.image_count() * tile_row_count * tile_column_count * group_size;
    let (cube_count, cube_dim) =
        get_launch_size(client, unit_count.div_ceil(units_per_cube), units_per_cube);
    let output_item = problem.output_elem.unwrap_or(accumulator.elem);
    let output_vector_size =
        problem.output_elem.map_or(accumulator.component_count, |elem| VECTOR_BYTES / elem.size());
    let [carry_image_stride, carry_tile_row_stride, carry_column_stride] =
        buffers.column_carry_strides;
    integral_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([
            buffers.input.size_in_used() as usize,
            buffers.output.size() as usize / output_item.size(),
        ]),
        input_format.vector_size(),
        accumulator.component_count,
        output_vector_size,
        bind_buffer(buffers.input, input_format.item.size()),
        IntegralBuffersLaunch {
            column_carries: bind_buffer(&buffers.column_carries, accumulator.elem.size()),
            row_carries: bind_buffer(&buffers.row_carries, accumulator.elem.size()),
            output: bind_buffer(&buffers.output, output_item.size()),
        },
        IntegralParamsLaunch {
            view: bind_view(layout),
            image_count: layout.image_count(),
            height: layout.rows.len,
            width: layout.columns.len,
            tile_row_count,
            tile_height: tiling.tile_height,
            tile_column_count,
            units_per_tile: tiling.units_per_tile,
            group_size,
            output_pitch: problem.output_pitch(),
            carry_image_stride,
            carry_tile_row_stride,
            carry_column_stride,
            row_carry_pitch: buffers.row_carry_pitch,
        },
        AdderLaunch { opaque_zero: 0 },
        Blueprint {
            pass,
            input_format: *input_format,
            integrates_accumulators: problem.output_elem.is_none(),
            is_padded: problem.is_padded,
            has_column_carries: tiling.tile_row_count > 1,
            has_row_carries: tile_column_count > 1,
            units_per_cube,
            rows_per_batch,
            columns_per_unit: problem.columns_per_unit,
            coalesced_channel_count: tiling.coalesced_channel_count,
        },
        [input_format.item, accumulator.elem, output_item],
    );
}
