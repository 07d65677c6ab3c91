//! Filters that keep or fill whole components.
//!
//! Each component gets a *weight*: its area, or whether it is marked or on the border.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Foreground;
use imgproc_plan::ops::label::{Criterion, FilterPlan, RegionPlan};

use super::accumulate::{MeasureInputs, accumulate_records};
use super::components::label_slices;
use super::measure::Measure;
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::device::types::Record;
use crate::primitives::quads::{
    ItemGrid, QUAD_LEN, SliceView, Slices, bind_grid, load_quad, store_quad,
};
use crate::primitives::store::pack_if_needed;

const UNITS_PER_CUBE: usize = 256;

/// The radix of the selection. Each unit clears one counter.
const DIGIT_COUNT: usize = UNITS_PER_CUBE;

/// The number of weights that a unit of the selection loads before it counts them.
const WEIGHTS_PER_BATCH: usize = 8;

/// Applies the filter to `input`. The output has its shape and dtype. `markers` is the second mask
/// of [`Criterion::Marked`].
pub fn filter_components(
    client: &KernelClient,
    input: TensorHandle,
    markers: Option<TensorHandle>,
    plan: &FilterPlan,
) -> TensorHandle {
    let (elem, input, markers) = (input.dtype, Slices::new(input), markers.map(Slices::new));
    let (labels, counts) = label_slices(client, &input, &plan.labeling);
    let table =
        RegionPlan { batch: plan.labeling.batch, capacity: plan.labeling.max_component_count() };
    let (measure, [min_weight, max_weight]) = match plan.criterion {
        Criterion::MinArea(area) => (Measure::Area, [area as u32, u32::MAX]),
        Criterion::Largest(_) => (Measure::Area, [0, u32::MAX]),
        Criterion::Interior => (Measure::Border(table.batch.axis_count), [0, 0]),
        Criterion::Marked => (Measure::Marker, [1, u32::MAX]),
    };
    let inputs = MeasureInputs { labels: &labels, values: markers.as_ref(), extrema: None };
    let weights = accumulate_records(client, inputs, &table, measure);
    let cutoffs = match plan.criterion {
        Criterion::Largest(rank) => Some(select_cutoffs(client, &weights, &counts, &table, rank)),
        _ => None,
    };

    let (output, shape) = (input.allocate_like(client, elem), input.size_in_quads());
    let cube_count = shape.iter().product::<usize>().div_ceil(UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
    write_filtered_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([input.buffer_len(), labels.buffer_len()]),
        input.vector_size(),
        output.vector_size(),
        input.bind_words(),
        WriteFilteredParamsLaunch {
            view: input.bind_view(),
            labels: labels.bind_words(),
            weights: bind_buffer(&weights, 4),
            cutoffs: bind_buffer(cutoffs.as_ref().unwrap_or(&weights), 4),
            has_cutoffs: cutoffs.is_some().into(),
            grid: bind_grid(shape),
            depth: table.batch.size[0],
            capacity: table.capacity,
            min_weight,
            max_weight,
            fill_value: (plan.labeling.foreground == Foreground::Zero).into(),
        },
        output.bind_words(),
    );
    pack_if_needed(client, output.0, elem).tensor
}

/// For each image, the weight and the label of the last of its `rank` highest-weighted components.
fn select_cutoffs(
    client: &KernelClient,
    weights: &Handle,
    counts: &TensorHandle,
    table: &RegionPlan,
    rank: usize,
) -> Handle {
    let image_count = table.batch.image_count;
    let cutoffs = client.empty(8 * image_count);
    let (cube_count, cube_dim) = get_launch_size(client, image_count, UNITS_PER_CUBE);
    select_cutoffs_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([table.row_count()]),
        SelectParamsLaunch {
            weights: bind_buffer(weights, 4),
            counts: bind_buffer(&counts.handle, 4),
            image_count,
            capacity: table.capacity,
            digits_per_word: table.batch.pixel_count().ilog2() / 8 + 1,
            rank: rank as u32,
        },
        bind_buffer(&cutoffs, 4),
    );
    cutoffs
}

#[derive(CubeType, CubeLaunch)]
struct SelectParams {
    weights: Box<[u32]>,
    counts: Box<[u32]>,
    image_count: usize,
    capacity: usize,
    /// The number of bytes that a weight or a label can occupy.
    digits_per_word: u32,
    rank: u32,
}

/// Radix selection in the order of descending weight, and then ascending label. A cube has one
/// image. For each byte of the weight and then of the label, from the most significant:
///
/// 1. The cube counts that byte's values among the components that match the cutoff so far.
/// 2. Each unit finds the value whose components include the remaining rank.
///
/// The loop has barriers, so surplus cubes repeat the last image.
#[cube(launch, address_type = "dynamic")]
fn select_cutoffs_kernel(params: &SelectParams, cutoffs: &mut [u32]) {
    let histogram = Shared::<[Atomic<u32>]>::new_slice(DIGIT_COUNT);
    let (unit, image_index) = (UNIT_POS as usize, min(CUBE_POS, params.image_count - 1));
    let (count, start) = (params.counts[image_index] as usize, image_index * params.capacity);
    let mut rank = min(params.rank, count as u32);
    let mut weight_cutoff = 0u32;
    let mut label_cutoff = 0u32;
    for step in 0..2 * params.digits_per_word {
        let is_weight = step < params.digits_per_word;
        let shift = 8 * (params.digits_per_word - 1 - step % params.digits_per_word);
        let prefix = select(is_weight, weight_cutoff, label_cutoff) >> shift;
        // Bins are in the order of selection, so the digits of weights are reversed.
        let reversal = select(is_weight, 255u32, 0u32);
        histogram[unit].store(0u32);
        sync_cube();
        for first in range_stepped(unit, count, comptime!(WEIGHTS_PER_BATCH * UNITS_PER_CUBE)) {
            let mut weights = Sequence::<u32>::new();
            #[unroll]
            for i in 0..WEIGHTS_PER_BATCH {
                weights.push(
                    params.weights[start + min(first + comptime!(i * UNITS_PER_CUBE), count - 1)],
                );
            }
            #[unroll]
            for i in 0..WEIGHTS_PER_BATCH {
                let (index, weight) = (first + comptime!(i * UNITS_PER_CUBE), weights[i]);
                let digit = (select(is_weight, weight, index as u32 + 1) >> shift) ^ prefix;
                if index < count && digit < 256 && (is_weight || weight == weight_cutoff) {
                    histogram[(digit ^ reversal) as usize].fetch_add(1u32);
                }
            }
        }
        sync_cube();
        let mut bin = 0u32;
        while bin < 255 && histogram[bin as usize].load() < rank {
            rank -= histogram[bin as usize].load();
            bin += 1;
        }
        weight_cutoff |= select(is_weight, (bin ^ reversal) << shift, 0u32);
        label_cutoff |= select(is_weight, 0u32, bin << shift);
        sync_cube();
    }
    if unit == 0 {
        cutoffs[2 * image_index] = weight_cutoff;
        cutoffs[2 * image_index + 1] = label_cutoff;
    }
}

#[derive(CubeType, CubeLaunch)]
struct WriteFilteredParams {
    view: SliceView,
    labels: Box<[Record]>,
    weights: Box<[u32]>,
    /// The output of [`select_cutoffs_kernel`], which replaces `min_weight` if `has_cutoffs` is 1.
    cutoffs: Box<[u32]>,
    has_cutoffs: u32,
    grid: ItemGrid,
    depth: usize,
    capacity: usize,
    min_weight: u32,
    max_weight: u32,
    /// It is ORed with the values of selected components.
    fill_value: u32,
}

/// Each unit copies one quad of the input, and clears or fills the pixels of components.
#[cube(launch, address_type = "dynamic")]
fn write_filtered_kernel<V: Size, W: Size>(
    input: &[Vector<u32, V>],
    params: &WriteFilteredParams,
    output: &mut [Vector<u32, W>],
) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (slice, y, quad_column) = params.grid.get_coordinates(ABSOLUTE_POS);
    let row_offset = params.view.get_row_offset(slice, y);
    let values = load_quad::<V>(input, &params.view, row_offset, quad_column * QUAD_LEN);
    let (labels, image_index) = (params.labels[ABSOLUTE_POS], slice / params.depth);
    let mut min_weight = params.min_weight;
    let mut max_tied_label = 0xffff_ffffu32;
    if params.has_cutoffs != 0 {
        min_weight = params.cutoffs[2 * image_index];
        max_tied_label = params.cutoffs[2 * image_index + 1];
    }
    let mut results = Sequence::<u32>::new();
    #[unroll]
    for i in 0..QUAD_LEN {
        let (label, value) = (labels.extract(i), values[i]);
        let weight =
            params.weights[image_index * params.capacity + (max(label, 1u32) - 1) as usize];
        let is_selected = (weight > min_weight
            || (weight == min_weight && label <= max_tied_label))
            && weight <= params.max_weight;
        results.push(select(
            label == 0,
            value,
            select(is_selected, value | params.fill_value, 0u32),
        ));
    }
    store_quad::<W>(output, ABSOLUTE_POS, &results, comptime!(params.view.bit_count));
}
