//! Privatized histograms. A cube counts in shared memory, with up to one copy of the counters for each
//! bank, so that the time does not depend on the image. If the counters do not fit there, it counts
//! one range of the bins, or it counts in the output.
//!
//! Counter 0 takes the dropped values. Counter `i + 1` is for bin `i` of the cube's range, or for the
//! u8 value `i`.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::detect::to_score_key;
use imgproc_plan::ops::reduce::{BinEdges, HistogramPlan};
use imgproc_plan::{Error, Result, with_size};

use super::layout::ReduceProblem;
use super::reader::{Batch, Input, Reader};
use super::select::histogram::{
    HistogramAlgorithm, HistogramBlueprint, HistogramSelection, configure_histogram,
    select_histogram,
};
use crate::device::launch::{
    bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::{F32, F64, I32};
use crate::device::{KernelClient, TableUploader, get_tables};
use crate::primitives::math::is_nan_as_f32;
use crate::primitives::reduce::UnitGroups;
use crate::primitives::view::Axes;

const CLEAR_UNITS_PER_CUBE: usize = 256;

/// [`BinEdges`] on the device.
struct EdgeTable {
    edges: Handle,
    scale: f64,
    offset: f64,
}

impl EdgeTable {
    fn upload<F: bytemuck::Pod + Into<f64>>(
        uploader: &mut TableUploader,
        BinEdges { edges, scale, offset }: BinEdges<F>,
    ) -> Self {
        Self { edges: uploader.upload(&edges), scale: scale.into(), offset: offset.into() }
    }
}

/// The `[.., 1, bins]` histograms of the pixels of `image` where `mask`, of the same shape, is nonzero.
pub fn compute_histogram(
    client: &KernelClient,
    image: &TensorHandle,
    mask: Option<&TensorHandle>,
    plan: &HistogramPlan,
) -> TensorHandle {
    let selection =
        select_histogram(&ReduceProblem::new(image, mask), plan.bin_count, &client.limits);
    launch_histogram(client, image, mask, plan, &selection)
}

/// [`compute_histogram`] with the given `algorithm`.
///
/// # Errors
///
/// If `algorithm` does not support the dtype of `image`, or this number of bins on this device.
pub fn compute_histogram_with(
    client: &KernelClient,
    image: &TensorHandle,
    mask: Option<&TensorHandle>,
    plan: &HistogramPlan,
    algorithm: HistogramAlgorithm,
) -> Result<TensorHandle> {
    let problem = ReduceProblem::new(image, mask);
    let Some(selection) = configure_histogram(&problem, plan.bin_count, algorithm, &client.limits)
    else {
        let allowed = format_args!("one that supports {} bins of {}", plan.bin_count, image.dtype);
        return Err(Error::new("`algorithm`", format_args!("{algorithm:?}"), allowed));
    };
    Ok(launch_histogram(client, image, mask, plan, &selection))
}

fn launch_histogram(
    client: &KernelClient,
    image: &TensorHandle,
    mask: Option<&TensorHandle>,
    plan: &HistogramPlan,
    HistogramSelection { layout, partition, blueprint, range_count }: &HistogramSelection,
) -> TensorHandle {
    let edge_type = if image.dtype == F64 { F64 } else { F32 };
    let table = get_tables(client, (*plan, edge_type), |uploader| match edge_type {
        F64 => EdgeTable::upload(uploader, plan.compute_f64_edges()),
        _ => EdgeTable::upload(uploader, plan.compute_edges()),
    });
    let output_shape = with_size(image.shape(), [1, plan.bin_count]);
    let output_len: usize = output_shape.iter().product();
    let counts = client.empty(output_len * size_of::<i32>());
    let address_type = select_address_type_for_lens([
        get_buffer_len(image),
        mask.map_or(0, get_buffer_len),
        output_len,
    ]);
    if blueprint.adds_to_output {
        let (cube_count, cube_dim) = get_launch_size(
            client,
            output_len.div_ceil(CLEAR_UNITS_PER_CUBE),
            CLEAR_UNITS_PER_CUBE,
        );
        clear_kernel::launch(client, cube_count, cube_dim, address_type, bind_buffer(&counts, 4));
    }
    let (image_format, mask_format) = (layout.load.image, layout.load.mask_format());
    let (cube_count, cube_dim) =
        get_launch_size(client, partition.cube_count() * range_count, partition.units_per_cube);
    histogram_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        image_format.vector_size(),
        mask_format.vector_size(),
        layout.bind_input(image, mask),
        HistogramParamsLaunch {
            edges: bind_buffer(&table.edges, edge_type.size()),
            bin_count: plan.bin_count,
            scale: InputScalar::new(table.scale, edge_type),
            offset: InputScalar::new(table.offset, edge_type),
            max_estimate_error: InputScalar::new(plan.get_max_estimate_error(), edge_type),
            range_count: *range_count,
            bins_per_range: plan.bin_count.div_ceil(*range_count),
            unit_groups: partition.bind(),
            output_axes: layout.bind_output_axes(),
        },
        bind_buffer(&counts, 4),
        *blueprint,
        [image_format.item, mask_format.item, edge_type],
    );
    TensorHandle::new_contiguous(output_shape, counts, I32)
}

#[cube(launch, address_type = "dynamic")]
fn clear_kernel(counts: &mut [u32]) {
    if ABSOLUTE_POS < counts.len() {
        counts[ABSOLUTE_POS] = 0;
    }
}

/// `edges`, `scale` and `offset` are those of [`BinEdges`].
#[derive(CubeType, CubeLaunch)]
struct HistogramParams<E: Float> {
    edges: Box<[E]>,
    bin_count: usize,
    scale: InputScalar,
    offset: InputScalar,
    max_estimate_error: InputScalar,
    range_count: usize,
    bins_per_range: usize,
    unit_groups: UnitGroups,
    output_axes: Axes,
}

/// One unit's view of its cube's counters.
#[derive(CubeType)]
struct PrivatizedHistogram<E: Float> {
    counters: Shared<[Atomic<u32>]>,
    shared_edges: Shared<[E]>,
    copy_index: usize,
    /// The first bin of the cube's range, and its offset in the output.
    first_bin: usize,
    output_offset: usize,
    /// The lower edge of bin 0.
    origin: E,
    /// The edges of the cube's range.
    first_edge: E,
    last_edge: E,
    /// With `GlobalBins`, consecutive increments of one counter become one atomic addition.
    pending_counter: usize,
    pending_count: u32,
    #[cube(comptime)]
    blueprint: HistogramBlueprint,
}

#[cube]
impl<E: Float> PrivatizedHistogram<E> {
    fn count_batch<A: Numeric>(
        &mut self,
        batch: &Batch<A>,
        params: &HistogramParams<E>,
        counts: &mut [Atomic<u32>],
    ) {
        let copy_count = comptime!(self.blueprint.copy_count);
        let counts_intensities =
            comptime!(self.blueprint.algorithm == HistogramAlgorithm::SharedIntensities);
        let mut counter_indices = Sequence::<usize>::new();
        #[unroll]
        for i in 0..comptime!(batch.values.len()) {
            if counts_intensities {
                counter_indices.push(select(
                    batch.is_selected[i],
                    usize::cast_from(batch.values[i]) + 1,
                    0usize,
                ));
            } else {
                counter_indices.push(self.find_counter(
                    E::cast_from(batch.values[i]),
                    batch.is_selected[i],
                    params,
                ));
            }
        }
        let mut copy_index = self.copy_index;
        if comptime!(counts_intensities && self.blueprint.load.image.lanes == 1) {
            // This adds zero. Without this dependency, CUDA's compiler moves each load to its use,
            // which serializes the loads.
            let mut combined_bits = 0usize;
            #[unroll]
            for i in 0..comptime!(counter_indices.len()) {
                combined_bits |= counter_indices[i];
            }
            copy_index += combined_bits & (params.bin_count >> 31);
        }
        #[unroll]
        for i in 0..comptime!(counter_indices.len()) {
            if comptime!(self.blueprint.algorithm == HistogramAlgorithm::SharedBinRanges) {
                // Most values are in other ranges, and would contend for counter 0.
                if counter_indices[i] > 0 {
                    self.counters[counter_indices[i]].fetch_add(1);
                }
            } else if comptime!(copy_count > 0) {
                self.counters[counter_indices[i] * copy_count + copy_index].fetch_add(1);
            } else {
                if counter_indices[i] != self.pending_counter {
                    self.flush_pending(counts);
                }
                self.pending_counter = counter_indices[i];
                self.pending_count += 1;
            }
        }
    }

    fn find_counter(&self, value: E, is_selected: bool, params: &HistogramParams<E>) -> usize {
        let compares_bits = comptime!(self.blueprint.tests_nan_bits);
        // CubeCL compiles `&&` to a branch if an operand is a call, so the operands are variables.
        let is_above_first = is_at_least::<E>(value, self.first_edge, compares_bits);
        let is_above_last = is_at_least::<E>(value, self.last_edge, compares_bits);
        let mut is_in_range = is_selected && is_above_first && !is_above_last;
        if comptime!(self.blueprint.tests_nan_bits) {
            is_in_range = is_in_range && !is_nan_as_f32::<E>(value);
        }
        let position = (value - self.origin) * params.scale.get::<E>() + params.offset.get::<E>();
        let estimate = select(is_in_range, position, E::from_int(0));
        let edge_index = u32::cast_from(estimate);
        if comptime!(self.blueprint.algorithm == HistogramAlgorithm::SharedBins) {
            let edge = self.shared_edges[edge_index as usize];
            let is_above = is_at_least::<E>(value, edge, compares_bits);
            edge_index as usize + usize::cast_from(is_in_range && is_above)
        } else {
            // Scattered loads of edges would limit the speed, so a value that is clearly on one side
            // of its edge loads edge 0 instead, which it is not below.
            let distance = estimate - E::cast_from(edge_index) - E::new(0.5f32);
            let max_error = params.max_estimate_error.get::<E>();
            let edge = params.edges[select(distance.abs() <= max_error, edge_index, 0u32) as usize];
            let (may_be_above, is_above) =
                (distance >= -max_error, is_at_least::<E>(value, edge, compares_bits));
            let counter = edge_index as usize + usize::cast_from(may_be_above && is_above);
            select(is_in_range, counter - self.first_bin, 0usize)
        }
    }

    fn flush_pending(&mut self, counts: &mut [Atomic<u32>]) {
        if self.pending_counter > 0 {
            counts[self.output_offset + self.pending_counter - 1].fetch_add(self.pending_count);
        }
        self.pending_count = 0;
    }

    /// The cube's count in `bin` for `channel`, one of the tile's channels that divide the copies.
    fn sum_copies(&self, params: &HistogramParams<E>, bin: usize, channel: usize) -> u32 {
        let copy_count = comptime!(self.blueprint.copy_count);
        let channel_count = params.unit_groups.tile_width;
        let (mut start, mut end) = (bin, bin + 1);
        if comptime!(self.blueprint.algorithm == HistogramAlgorithm::SharedIntensities) {
            start =
                u32::cast_from(clamp(f32::cast_from(params.edges[bin]), 0.0f32, 256.0f32).ceil())
                    as usize;
            end = u32::cast_from(
                clamp(f32::cast_from(params.edges[bin + 1]), 0.0f32, 256.0f32).ceil(),
            ) as usize;
        }
        let (copies_per_channel, mut total) = (copy_count / channel_count, 0u32);
        for counter in start + 1..end + 1 {
            // Neighbouring units start at different copies, which avoids bank conflicts.
            let mut copy = counter % copies_per_channel;
            for _ in 0..copies_per_channel {
                total +=
                    self.counters[counter * copy_count + copy * channel_count + channel].load();
                copy = select(copy + 1 == copies_per_channel, 0usize, copy + 1);
            }
        }
        total
    }
}

/// `value >= edge`. A shader may read a subnormal f32 as zero, which `compares_bits` prevents.
#[cube]
fn is_at_least<E: Float>(value: E, edge: E, #[comptime] compares_bits: bool) -> bool {
    let bit_count = E::size_bits();
    if comptime!(compares_bits && bit_count == 32) {
        to_score_key(f32::cast_from(value)) >= to_score_key(f32::cast_from(edge))
    } else {
        value >= edge
    }
}

/// A privatized histogram of one chunk of one tile of channels, for one range of bins.
///
/// 1. The cube clears its shared counters and, for `SharedBins`, copies the bin edges.
/// 2. Each unit counts a strided range of items, with batches of vector loads.
/// 3. If runs are unaligned, it counts their heads and tails with scalar loads.
/// 4. Each unit sums the copies of some bins, and stores or adds them to `counts`.
///
/// `GlobalBins` omits steps 1 and 4. If `blueprint.adds_to_output`, `counts` must be zero.
/// `E` is the type of the bin edges.
#[cube(launch, address_type = "dynamic")]
fn histogram_kernel<I: Numeric, M: Numeric, E: Float, V: Size, W: Size>(
    input: &Input<I, V, M, W>,
    params: &HistogramParams<E>,
    counts: &mut [Atomic<u32>],
    #[comptime] blueprint: HistogramBlueprint,
    #[define(I, M, E)] _types: [ElemType; 3],
) {
    let (counter_count, copy_count) = comptime!((blueprint.counter_count, blueprint.copy_count));
    let counts_intensities =
        comptime!(blueprint.algorithm == HistogramAlgorithm::SharedIntensities);
    let has_shared_edges = comptime!(blueprint.algorithm == HistogramAlgorithm::SharedBins);
    let has_ranges = comptime!(blueprint.algorithm == HistogramAlgorithm::SharedBinRanges);
    let (unit, unit_count) = (UNIT_POS as usize, CUBE_DIM as usize);
    let (mut cube_index, mut bin_count) = (CUBE_POS, params.bin_count);
    let mut first_bin = 0usize;
    if has_ranges {
        // The cubes of one chunk are adjacent, so all but one of them read it from the cache.
        cube_index = CUBE_POS / params.range_count;
        first_bin = CUBE_POS % params.range_count * params.bins_per_range;
        bin_count = min(params.bins_per_range, params.bin_count - first_bin);
    }
    let groups = &params.unit_groups;
    let work = groups.get_work_in_cube(cube_index, unit);
    let image_index = work.output_group * groups.vectors_per_item + work.vector_index;
    let mut histogram = PrivatizedHistogram::<E> {
        counters: Shared::<[Atomic<u32>]>::new_slice(comptime!(
            (counter_count * copy_count).max(1)
        )),
        shared_edges: Shared::<[E]>::new_slice(comptime!(if has_shared_edges {
            counter_count
        } else {
            1usize
        })),
        copy_index: unit % max(copy_count / groups.tile_width * groups.tile_width, 1),
        first_bin,
        output_offset: params.output_axes.get_offset(image_index) * params.bin_count + first_bin,
        origin: params.edges[0],
        first_edge: params.edges[first_bin],
        last_edge: params.edges[first_bin + bin_count],
        pending_counter: 0,
        pending_count: 0,
        blueprint,
    };
    if comptime!(copy_count > 0) {
        let used_count = if counts_intensities { counter_count.runtime() } else { bin_count + 1 };
        for index in range_stepped(unit, used_count * copy_count, unit_count) {
            histogram.counters[index].store(0);
        }
        if has_shared_edges {
            for index in range_stepped(unit, bin_count + 1, unit_count) {
                histogram.shared_edges[index] = params.edges[index];
            }
        }
        sync_cube();
    }

    let reader = Reader::new::<I, V, M, W>(input, &work, blueprint.load);
    let (step, end_item, mut item) = (groups.group_size, work.end_item, work.first_item);
    while item + comptime!(blueprint.load.batch_len - 1) * step < end_item {
        let batch = reader.read_batch::<I, V, M, W, I>(input, item, step, end_item, true);
        histogram.count_batch::<I>(&batch, params, counts);
        item += comptime!(blueprint.load.batch_len) * step;
    }
    if item < end_item {
        let batch = reader.read_batch::<I, V, M, W, I>(input, item, step, end_item, false);
        histogram.count_batch::<I>(&batch, params, counts);
    }

    if comptime!(blueprint.load.is_unaligned) {
        let (start, end, scalar_step) =
            groups.get_strided_range(&work, input.unaligned_runs.scalar_count);
        for index in range_stepped(start, end, scalar_step) {
            let (batch, _) = reader.read_scalar::<I, V, M, W, M>(input, index);
            histogram.count_batch::<M>(&batch, params, counts);
        }
    }

    if comptime!(copy_count == 0) {
        histogram.flush_pending(counts);
    } else {
        sync_cube();
        if end_item > 0 {
            for bin in range_stepped(work.rank, bin_count, step) {
                let total = if has_ranges {
                    histogram.counters[bin + 1].load()
                } else {
                    histogram.sum_copies(params, bin, unit % groups.tile_width)
                };
                if comptime!(!blueprint.adds_to_output) {
                    counts[histogram.output_offset + bin].store(total);
                } else if total > 0 {
                    counts[histogram.output_offset + bin].fetch_add(total);
                }
            }
        }
    }
}
