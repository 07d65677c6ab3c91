//! The launches of top-k: a sort of tiles, merges, and the outputs.

use cubecl::std::tensor::TensorHandle;
use imgproc_plan::PairedAxis;
use imgproc_plan::ops::sort::{KeyFormat, KeyFormatLaunch, SortPlan};

use super::kernels::{
    OutputParamsLaunch, RowsLaunch, TileParamsLaunch, sort_tiles_kernel, write_outputs_kernel,
};
use super::select::{get_run_shape, select_tile_len};
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::I32;
use crate::primitives::sorted_runs::SortedRuns;
use crate::primitives::view::bind_axes;

const OUTPUT_UNITS_PER_CUBE: usize = 256;

/// Fewer axes are padded to this count, so that most layouts share one kernel.
const MIN_ROW_AXIS_COUNT: usize = 2;

/// The values and the i32 indices of `plan`, both contiguous. `input` has any strides, and the
/// output is not empty.
pub fn top_k(
    client: &KernelClient,
    input: &TensorHandle,
    plan: &SortPlan,
) -> (TensorHandle, TensorHandle) {
    let runs = sort_tiles(client, input, plan).merge(client, plan.k);
    let values = allocate_tensor(client, plan.output_shape(), input.dtype);
    let indices = allocate_tensor(client, plan.output_shape(), I32);
    let value_count = plan.row_count() * plan.k;
    let values_per_unit = size_of::<u32>().div_ceil(input.dtype.size());
    let cube_count = value_count.div_ceil(values_per_unit * OUTPUT_UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, OUTPUT_UNITS_PER_CUBE);
    write_outputs_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([get_buffer_len(input), runs.shape.word_count()]),
        runs.shape.words_per_entry,
        bind_rows(input, plan),
        runs.bind(),
        OutputParamsLaunch {
            inner_len_divisor: plan.inner_len(),
            k_divisor: plan.k,
            inner_len: plan.inner_len(),
            k: plan.k,
            value_count,
            values_per_unit,
        },
        bind_buffer(&values.handle, 4),
        bind_buffer(&indices.handle, 4),
    );
    (values, indices)
}

fn sort_tiles(client: &KernelClient, input: &TensorHandle, plan: &SortPlan) -> SortedRuns {
    let shape = get_run_shape(plan, input.dtype.size(), &client.limits);
    let runs = SortedRuns::allocate(client, shape);
    let tile_len = select_tile_len(&client.limits);
    let block_len = plan.row_len().next_power_of_two().min(tile_len);
    let slot_count = shape.run_count() * block_len;
    let (cube_count, cube_dim) =
        get_launch_size(client, slot_count.div_ceil(tile_len), tile_len / 2);
    let KeyFormat { sign_mask, infinity, order_mask } = plan.key_format();
    sort_tiles_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([get_buffer_len(input), shape.word_count(), slot_count]),
        shape.words_per_entry,
        bind_rows(input, plan),
        TileParamsLaunch {
            key_format: KeyFormatLaunch { sign_mask, infinity, order_mask },
            runs_per_row: shape.runs_per_segment,
            run_count: shape.run_count(),
            row_len: plan.row_len(),
            block_shift: block_len.ilog2() as usize,
            capacity: shape.capacity,
        },
        runs.bind(),
        tile_len,
    );
    runs
}

fn bind_rows(input: &TensorHandle, plan: &SortPlan) -> RowsLaunch {
    let mut axes = plan.get_row_axes(input.strides().iter().map(|&stride| stride as isize));
    axes.resize(axes.len().max(MIN_ROW_AXIS_COUNT), PairedAxis::SINGLE);
    RowsLaunch {
        words: bind_buffer(&input.handle, 4),
        axes: bind_axes(axes.iter().map(|axis| (axis.len, axis.strides[0] as usize))),
        stride: input.strides()[plan.axis],
        bit_count: 8 * input.dtype.size(),
        word_shift: size_of::<u32>().div_ceil(input.dtype.size()).ilog2() as usize,
    }
}
