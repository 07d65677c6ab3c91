//! Reduces a label map to a record for each region.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::FastDivmod;
use imgproc_plan::ops::label::RegionPlan;

use super::measure::{
    BLOCK_HEIGHT, Measure, accumulate_block, accumulate_value, get_exponent, merge_record,
};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::primitives::load::load_bits;
use crate::primitives::quads::{ItemGrid, QUAD_LEN, SliceView, Slices, bind_grid, load_quad};
use crate::primitives::store::allocate_zeros;

const UNITS_PER_CUBE: usize = 256;

/// With this many slots, the largest record fits the shared memory that WebGPU guarantees.
const CACHE_SLOT_COUNT: usize = 128;

/// The number of rows that a unit reads. On an H100, half or twice as many take 6 to 18% longer on noise.
const STRIP_HEIGHT: usize = 8 * BLOCK_HEIGHT;

/// The inputs of a [`Measure`].
#[derive(Clone, Copy)]
pub struct MeasureInputs<'a> {
    /// An i32 label map.
    pub labels: &'a Slices,
    /// The second image, if the measure reads values.
    pub values: Option<&'a Slices>,
    /// The records of [`Measure::Extrema`], for [`Measure::Sum`].
    pub extrema: Option<&'a Handle>,
}

/// A record for each row of the table. For [`Measure::Boxes`], the largest label of each image
/// follows them.
pub fn accumulate_records(
    client: &KernelClient,
    MeasureInputs { labels, values, extrema }: MeasureInputs,
    plan: &RegionPlan,
    measure: Measure,
) -> Handle {
    let max_labels_start = plan.row_count() * measure.word_count();
    let word_count = max_labels_start + plan.batch.image_count;
    let records = allocate_zeros(client, word_count);
    let [slice_count, height, quads_per_row] = labels.size_in_quads();
    let shape = [slice_count, height.div_ceil(STRIP_HEIGHT), quads_per_row];
    let cube_count = shape.iter().product::<usize>().div_ceil(UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
    let values = values.unwrap_or(labels);
    accumulate_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([labels.buffer_len(), values.buffer_len(), word_count]),
        labels.vector_size(),
        labels.bind_words(),
        AccumulateParamsLaunch {
            label_view: labels.bind_view(),
            values: values.bind_words(),
            value_view: values.bind_scalar_view(),
            extrema: extrema.map_or_else(|| labels.bind_words(), |extrema| bind_buffer(extrema, 4)),
            grid: bind_grid(shape),
            depth_divisor: plan.batch.size[0],
            depth: plan.batch.size[0],
            height,
            capacity: plan.capacity as u32,
            max_labels_start,
        },
        bind_buffer(&records, 4),
        measure,
    );
    records
}

#[derive(CubeType, CubeLaunch)]
struct AccumulateParams {
    label_view: SliceView,
    values: Box<[u32]>,
    value_view: SliceView,
    extrema: Box<[u32]>,
    /// The strips of each slice.
    grid: ItemGrid,
    depth_divisor: FastDivmod<usize>,
    depth: usize,
    height: usize,
    capacity: u32,
    max_labels_start: usize,
}

/// Merges `record` into row `key - 1` of the table, through the cube's direct-mapped cache if the
/// slot is free or has that key. A slot is a key, or zero, followed by a record.
#[cube]
fn flush_record(
    cache: &mut [Atomic<u32>],
    records: &mut [Atomic<u32>],
    key: u32,
    record: &Array<u32>,
    #[comptime] measure: Measure,
) {
    let word_count = comptime!(measure.word_count());
    let slot = key as usize % CACHE_SLOT_COUNT * comptime!(word_count + 1);
    // A weak exchange may fail without cause, so only a nonzero result identifies the slot's key.
    let mut slot_key = 0u32;
    while slot_key == 0 {
        slot_key = cache[slot].compare_exchange_weak(0u32, key);
    }
    if slot_key == key {
        merge_record(cache, slot + 1, record, measure);
    } else {
        merge_record(records, (key - 1) as usize * word_count, record, measure);
    }
}

/// A segmented reduction with three levels: registers, shared memory and global atomics.
///
/// 1. The cube clears its cache of records.
/// 2. Each unit loads the blocks of a strip that is one quad wide. For each distinct label of a
///    block, it updates a record in registers, which it flushes to the cache when the label changes.
/// 3. The cube merges its cache into `records`, which must start as zeros.
///
/// There are barriers between the steps, so surplus units take part with an empty strip.
#[cube(launch, address_type = "dynamic")]
fn accumulate_kernel<V: Size>(
    labels: &[Vector<u32, V>],
    params: &AccumulateParams,
    records: &mut [Atomic<u32>],
    #[comptime] measure: Measure,
) {
    let word_count = comptime!(measure.word_count());
    // The last word is the largest label of the cube's first image.
    let max_label_slot = comptime!(CACHE_SLOT_COUNT * (word_count + 1));
    let mut cache = Shared::<[Atomic<u32>]>::new_slice(comptime!(max_label_slot + 1));
    let (unit, last_item) = (UNIT_POS as usize, params.grid.item_count - 1);
    #[unroll]
    for step in 0..comptime!((max_label_slot + 1).div_ceil(UNITS_PER_CUBE)) {
        let index = unit + comptime!(step * UNITS_PER_CUBE);
        if index <= max_label_slot {
            cache[index].store(0u32);
        }
    }
    sync_cube();

    let (slice, strip, quad_column) = params.grid.get_coordinates(min(ABSOLUTE_POS, last_item));
    let (image_index, z) = params.depth_divisor.div_mod(slice);
    let (top, x) = (strip * STRIP_HEIGHT, quad_column * QUAD_LEN);
    let bottom = select(ABSOLUTE_POS <= last_item, min(top + STRIP_HEIGHT, params.height), top);
    let (first_key, capacity) = (image_index as u32 * params.capacity, params.capacity);
    let slice_offset = params.label_view.get_row_offset(slice, 0usize);
    let mut size = Sequence::<u32>::new();
    size.push(params.depth as u32);
    size.push(params.height as u32);
    size.push(params.label_view.width as u32);
    let mut record = Array::<u32>::new(word_count);
    #[unroll]
    for word in 0..word_count {
        record[word] = 0u32;
    }
    let mut label = 0u32;
    let mut max_label = 0u32;
    for y in range_stepped(top, bottom, BLOCK_HEIGHT) {
        let mut block = Array::<u32>::new(comptime!(BLOCK_HEIGHT * QUAD_LEN));
        #[unroll]
        for row in 0..BLOCK_HEIGHT {
            let row_offset =
                slice_offset + min(y + row, bottom - 1) * params.label_view.strides.row_stride;
            let quad = load_quad::<V>(labels, &params.label_view, row_offset, x);
            #[unroll]
            for i in 0..QUAD_LEN {
                block[comptime!(row * QUAD_LEN + i)] = quad[i];
            }
        }
        // Rows past the bottom repeat the last one, so they add no labels.
        let valid_pixels = 0xffff_ffffu32 >> (32 - QUAD_LEN * min(bottom - y, BLOCK_HEIGHT)) as u32;
        let mut origin = Sequence::<u32>::new();
        origin.push(z as u32);
        origin.push(y as u32);
        origin.push(x as u32);
        let mut has_pixels = true;
        while has_pixels {
            let mut pixels = 0u32;
            let mut next_label = 0u32;
            #[unroll]
            for i in 0..comptime!(BLOCK_HEIGHT * QUAD_LEN) {
                if block[i] == label {
                    pixels |= comptime!(1u32 << i);
                    block[i] = 0u32;
                }
                next_label = max(next_label, block[i]);
            }
            pixels &= valid_pixels;
            // The subtraction wraps for the background.
            let is_in_table = label - 1 < capacity;
            if is_in_table && pixels != 0 {
                if comptime!(measure.reads_values()) {
                    let mut exponent = 0u32;
                    if comptime!(measure == Measure::Sum) {
                        let start = 2 * (first_key + label - 1) as usize;
                        exponent = get_exponent(params.extrema[start], params.extrema[start + 1]);
                    }
                    let strides = &params.value_view.strides;
                    let block_offset = params.value_view.get_row_offset(slice, y);
                    while pixels != 0 {
                        let bit = pixels.trailing_zeros() as usize;
                        pixels &= pixels - 1;
                        let index = block_offset
                            + bit / QUAD_LEN * strides.row_stride
                            + (x + bit % QUAD_LEN) * strides.column_stride;
                        let bit_count = comptime!(params.value_view.bit_count);
                        let bits = load_bits::<u32>(&params.values, index, bit_count);
                        accumulate_value(&mut record, bits, exponent, measure);
                    }
                } else {
                    accumulate_block(&mut record, pixels, &origin, &size, measure);
                }
            }
            has_pixels = next_label != 0;
            if has_pixels {
                if is_in_table {
                    flush_record(&mut cache, records, first_key + label, &record, measure);
                }
                #[unroll]
                for word in 0..word_count {
                    record[word] = 0u32;
                }
                label = next_label;
                max_label = max(max_label, select(label < 0x8000_0000u32, label, 0u32));
            }
        }
    }
    if label - 1 < capacity {
        flush_record(&mut cache, records, first_key + label, &record, measure);
    }
    if comptime!(matches!(measure, Measure::Boxes(_))) {
        let (first_slice, _, _) = params.grid.get_coordinates(min(ABSOLUTE_POS - unit, last_item));
        if max_label != 0 {
            if params.depth_divisor.div(first_slice) == image_index {
                cache[max_label_slot].fetch_max(max_label);
            } else {
                records[params.max_labels_start + image_index].fetch_max(max_label);
            }
        }
    }
    sync_cube();

    if unit < CACHE_SLOT_COUNT {
        let slot = unit * comptime!(word_count + 1);
        let key = cache[slot].load();
        if key != 0 {
            #[unroll]
            for word in 0..word_count {
                record[word] = cache[slot + comptime!(word + 1)].load();
            }
            merge_record(records, (key - 1) as usize * word_count, &record, measure);
        }
    }
    if comptime!(matches!(measure, Measure::Boxes(_))) {
        let cube_max_label = cache[max_label_slot].load();
        if unit == 0 {
            records[params.max_labels_start + image_index].fetch_max(cube_max_label);
        }
    }
}
