//! All statistics from one read of the input. No sum depends on the order in which cubes run, so the
//! outputs have the same bits on every run.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::reduce::ReducePlan;
use imgproc_plan::{Error, Pixel, Result};

use super::double_precision::launch_f64_statistics;
use super::layout::ReduceProblem;
use super::outputs::{Output, OutputBuffers, StatisticTensors};
use super::reader::{Batch, Input, Reader};
use super::select::statistics::{
    StatisticsAlgorithm, StatisticsBlueprint, StatisticsSelection, UNITS_PER_CUBE,
    select_statistics,
};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_buffer_len, select_address_type_for_lens};
use crate::primitives::reduce::{
    Accumulator, AccumulatorConfig, Extremum, INVALID_INDEX, UnitGroups,
};

/// The requested statistics of the pixels of `image` where `mask`, of the same shape, is nonzero.
pub fn compute_statistics(
    client: &KernelClient,
    image: &TensorHandle,
    mask: Option<&TensorHandle>,
    plan: &ReducePlan,
) -> StatisticTensors {
    let selection = select_statistics(&ReduceProblem::new(image, mask), plan, &client.limits);
    launch_statistics(client, image, mask, plan, &selection)
}

/// [`compute_statistics`] with the given `algorithm`.
///
/// # Errors
///
/// If `algorithm` is `SinglePass`, and one unit group does not read all pixels of an output value.
pub fn compute_statistics_with(
    client: &KernelClient,
    image: &TensorHandle,
    mask: Option<&TensorHandle>,
    plan: &ReducePlan,
    algorithm: StatisticsAlgorithm,
) -> Result<StatisticTensors> {
    let mut selection = select_statistics(&ReduceProblem::new(image, mask), plan, &client.limits);
    if algorithm == StatisticsAlgorithm::SinglePass && selection.partials_per_output() > 1 {
        return Err(Error::new("`algorithm`", "SinglePass", "TwoPass for an input of this size"));
    }
    selection.blueprint.algorithm = algorithm;
    Ok(launch_statistics(client, image, mask, plan, &selection))
}

fn launch_statistics(
    client: &KernelClient,
    image: &TensorHandle,
    mask: Option<&TensorHandle>,
    plan: &ReducePlan,
    selection: &StatisticsSelection,
) -> StatisticTensors {
    let StatisticsSelection { layout, partition, blueprint } = selection;
    let outputs = OutputBuffers::allocate(client, plan, image);
    if plan.pixel == Pixel::F64 {
        launch_f64_statistics(client, image, mask, plan.requested, selection, &outputs);
        return outputs.to_tensors(image.shape());
    }
    let partial_count = selection.partial_count();
    let partial_word_count = blueprint.accumulator.word_count() * partial_count;
    let partials = (blueprint.algorithm == StatisticsAlgorithm::TwoPass)
        .then(|| client.empty(partial_word_count * size_of::<u32>()));
    let address_type = select_address_type_for_lens([
        get_buffer_len(image),
        mask.map_or(0, get_buffer_len),
        partial_word_count,
        outputs.max_buffer_len(),
    ]);
    let (image_format, mask_format) = (layout.load.image, layout.load.mask_format());
    let (cube_count, cube_dim) = partition.get_launch_size(client);
    reduce_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        image_format.vector_size(),
        mask_format.vector_size(),
        layout.bind_input(image, mask),
        outputs.bind(partials.as_ref().unwrap_or(&outputs.words), layout),
        ReduceParamsLaunch {
            unit_groups: partition.bind(),
            pixels_per_item: layout.pixels_per_item,
            partial_count,
        },
        *blueprint,
        [image_format.item, mask_format.item, outputs.float_type],
    );
    if let Some(partials) = partials {
        let partition = selection.partition_second_pass();
        let (cube_count, cube_dim) = partition.get_launch_size(client);
        merge_partials_kernel::launch(
            client,
            cube_count,
            cube_dim,
            address_type,
            bind_buffer(&partials, 4),
            outputs.bind(&outputs.words, layout),
            partition.bind(),
            blueprint.accumulator,
            outputs.float_type,
        );
    }
    outputs.to_tensors(image.shape())
}

#[derive(CubeType, CubeLaunch)]
struct ReduceParams {
    unit_groups: UnitGroups,
    pixels_per_item: usize,
    partial_count: usize,
}

/// Merges `batch` into a unit's `accumulators`. For accumulator `i`, the first item of the batch
/// starts at pixel `first_pixel + pixel_offsets[i]`, and items are `pixel_step` apart.
#[cube]
fn accumulate_batch(
    accumulators: &mut Sequence<Accumulator>,
    batch: &Batch<f32>,
    pixel_offsets: &Sequence<usize>,
    first_pixel: usize,
    pixel_step: usize,
    #[comptime] blueprint: StatisticsBlueprint,
) {
    let accumulator_count = comptime!(accumulators.len());
    let values_per_item = comptime!((blueprint.load.image.lanes / accumulator_count) as u32);
    #[unroll]
    for i in 0..accumulator_count {
        let mut values = Sequence::<f32>::new();
        let mut is_selected = Sequence::<bool>::new();
        #[unroll]
        for j in 0..comptime!(batch.values.len() / accumulator_count) {
            values.push(batch.values[comptime!(j * accumulator_count + i)]);
            is_selected.push(batch.is_selected[comptime!(j * accumulator_count + i)]);
        }
        let mut partial = Accumulator::from_values(
            &values,
            &is_selected,
            blueprint.is_integer,
            blueprint.accumulator,
        );
        let start = (first_pixel + pixel_offsets[i]) as u32;
        #[unroll]
        for j in 0..2usize {
            let extremum = comptime!(Extremum::ALL[j]);
            let index = partial.get_position(extremum);
            let pixel =
                start + index / values_per_item * pixel_step as u32 + index % values_per_item;
            partial.set_position(extremum, select(index == INVALID_INDEX, INVALID_INDEX, pixel));
        }
        accumulators.index_mut(i).merge(&partial);
    }
}

/// The first pass of a deterministic two-pass reduction, or a complete single-pass one.
///
/// 1. Each unit accumulates a strided range of items in registers, with batches of vector loads.
/// 2. If runs are unaligned, it adds their heads and tails with scalar loads.
/// 3. Each unit group merges its accumulators in shared memory, in a fixed order.
/// 4. In a single pass, rank 0 of the group writes the statistics. Otherwise `output.words` holds
///    `partial_count` accumulators for `merge_partials_kernel`, and rank 0 writes its own.
///
/// Step 3 has barriers, so idle units must not return early.
#[cube(launch, address_type = "dynamic")]
fn reduce_kernel<I: Numeric, M: Numeric, E: Numeric, V: Size, W: Size>(
    input: &Input<I, V, M, W>,
    output: &mut Output<E>,
    params: &ReduceParams,
    #[comptime] blueprint: StatisticsBlueprint,
    #[define(I, M, E)] _types: [ElemType; 3],
) {
    let (load, config) = comptime!((blueprint.load, blueprint.accumulator));
    let accumulator_count = comptime!(if load.reduces_across_lanes { 1 } else { load.image.lanes });
    let groups = &params.unit_groups;
    let work = groups.get_work(UNIT_POS as usize);
    let reader = Reader::new::<I, V, M, W>(input, &work, load);
    let mut accumulators = Sequence::<Accumulator>::new();
    let mut pixel_offsets = Sequence::<usize>::new();
    #[unroll]
    for i in 0..accumulator_count {
        accumulators.push(Accumulator::new(config));
        pixel_offsets.push((work.vector_index * accumulator_count + i) / output.outputs_per_group);
    }

    let (step, end_item, mut item) = (groups.group_size, work.end_item, work.first_item);
    let item_len = params.pixels_per_item * comptime!(load.image.lanes / accumulator_count);
    while item + comptime!(load.batch_len - 1) * step < end_item {
        let batch = reader.read_batch::<I, V, M, W, f32>(input, item, step, end_item, true);
        accumulate_batch(
            &mut accumulators,
            &batch,
            &pixel_offsets,
            item * item_len,
            step * item_len,
            blueprint,
        );
        item += comptime!(load.batch_len) * step;
    }
    if item < end_item {
        let batch = reader.read_batch::<I, V, M, W, f32>(input, item, step, end_item, false);
        accumulate_batch(
            &mut accumulators,
            &batch,
            &pixel_offsets,
            item * item_len,
            step * item_len,
            blueprint,
        );
    }

    if comptime!(load.is_unaligned) {
        // The positions so far count only body values.
        #[unroll]
        for i in 0..2usize {
            let extremum = comptime!(Extremum::ALL[i]);
            let index = accumulators[0usize].get_position(extremum);
            if comptime!(config.tracked.contains(extremum.position)) && index != INVALID_INDEX {
                let pixel = reader.locate_body_value(&input.unaligned_runs, index as usize);
                accumulators.index_mut(0usize).set_position(extremum, pixel as u32);
            }
        }
        let (start, end, scalar_step) =
            groups.get_strided_range(&work, input.unaligned_runs.scalar_count);
        for index in range_stepped(start, end, scalar_step) {
            let (batch, pixel) = reader.read_scalar::<I, V, M, W, f32>(input, index);
            accumulate_batch(&mut accumulators, &batch, &pixel_offsets, pixel, 0usize, blueprint);
        }
    }

    let mut shared = Shared::<[u32]>::new_slice(comptime!(config.word_count() * UNITS_PER_CUBE));
    #[unroll]
    for i in 0..accumulator_count {
        accumulators.index_mut(i).merge_group(
            &mut shared,
            work.rank,
            groups.group_size,
            groups.tile_width,
        );
        let index = work.vector_index * accumulator_count + i;
        if work.rank == 0 && end_item > 0 {
            if comptime!(blueprint.algorithm == StatisticsAlgorithm::SinglePass) {
                output.write(&accumulators[i], work.output_group, index);
            } else {
                let chunk = work.output_group * groups.chunk_count + work.chunk;
                let partial_index = chunk * groups.vectors_per_item * accumulator_count + index;
                accumulators[i].store(&mut output.words, partial_index, params.partial_count);
            }
        }
    }
}

/// The second pass, whose items are the `partials` of `reduce_kernel`, in one chunk.
///
/// 1. Each unit merges a strided range of the partials of one output value.
/// 2. Each unit group merges its accumulators in shared memory, and rank 0 writes the statistics.
#[cube(launch, address_type = "dynamic")]
fn merge_partials_kernel<E: Numeric>(
    partials: &[u32],
    output: &mut Output<E>,
    groups: &UnitGroups,
    #[comptime] config: AccumulatorConfig,
    #[define(E)] _type: ElemType,
) {
    let work = groups.get_work(UNIT_POS as usize);
    let partial_count = groups.output_group_count * groups.item_count * groups.vectors_per_item;
    let mut accumulator = Accumulator::new(config);
    for item in range_stepped(work.first_item, work.end_item, groups.group_size) {
        let index = (work.output_group * groups.item_count + item) * groups.vectors_per_item
            + work.vector_index;
        accumulator.merge(&Accumulator::load(partials, index, partial_count, config));
    }
    let mut shared = Shared::<[u32]>::new_slice(comptime!(config.word_count() * UNITS_PER_CUBE));
    accumulator.merge_group(&mut shared, work.rank, groups.group_size, groups.tile_width);
    if work.rank == 0 && work.end_item > 0 {
        output.write(&accumulator, work.output_group, work.vector_index);
    }
}
