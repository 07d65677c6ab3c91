//! The warp kernel for large planar images, which samples a copy of its source pixels in shared
//! memory.

use cubecl::prelude::*;
use imgproc_plan::ops::warp::{WarpLayout, WarpPlan};
use imgproc_plan::point::compute_tap_weight;

use super::layers::{LayerParams, Layers};
use super::pixel::{PixelBlueprint, narrow_sample, warp_pixel};
use super::positions::{
    Coordinates, PositionKind, Sampler, get_position, is_below, load_coordinate_set,
};
use super::select::select_max_vector_size;
use super::tiling::{TILE_WIDTH, TileShape, Tiling, UNITS_PER_CUBE};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_buffer_len, select_address_type_for_lens};
use crate::device::types::VECTOR_BYTES;
use crate::primitives::image::Image;
use crate::primitives::load::VectorFormat;
use crate::primitives::math::clear_top_bit;

/// The number of source pixels for each row of a unit. The bounding box of a tile of 32 × 32 that
/// is rotated by 45 degrees fits.
const SOURCE_PIXELS_PER_ROW: usize = 3 * UNITS_PER_CUBE;

/// Each row takes registers for the weights of its taps. With 8, a unit needs twice the registers,
/// and an H200 takes 6 to 30% longer.
const MAX_ROWS_PER_UNIT: usize = 4;

/// The channels of a unit share its positions and weights. More would leave fewer cubes to balance
/// among the multiprocessors.
const MAX_CHANNELS_PER_UNIT: usize = 16;

/// The shared memory of the bounding box, which is as large as the alignment of the tile.
const BOUNDS_BYTES: usize = VECTOR_BYTES;

/// The index of a vector that a unit does not copy.
const NO_VECTOR: usize = 0x7fff_ffff;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct TileBlueprint {
    kind: PositionKind,
    pixel: PixelBlueprint,
    rows_per_unit: usize,
    vector_size: usize,
    /// The number of vectors that each unit copies to shared memory.
    vectors_per_unit: usize,
}

/// The output has no padding.
pub(super) fn warp_shared_tile(
    client: &KernelClient,
    input: &Image,
    layout: &WarpLayout,
    coordinates: &Coordinates,
    plan: &WarpPlan,
) -> Image {
    let (elem, size, groups) = (input.tensor.dtype, coordinates.output_size, &layout.groups);
    let output = input.empty_like(client, size, elem, 1);
    let (tap_count, vector_size) =
        (plan.filter.tap_count(), select_max_vector_size(elem, &client.limits));
    let max_row_count = (client.limits.max_shared_memory_bytes - BOUNDS_BYTES)
        / (SOURCE_PIXELS_PER_ROW * elem.size());
    let rows_per_unit = 1 << max_row_count.min(MAX_ROWS_PER_UNIT).ilog2();
    let vectors_per_unit =
        (rows_per_unit * SOURCE_PIXELS_PER_ROW).div_ceil(vector_size * UNITS_PER_CUBE);
    let shape = TileShape::new(size, TILE_WIDTH, rows_per_unit, 1).without_lanes();
    let layers = Layers::new(groups, &shape, size, [1, MAX_CHANNELS_PER_UNIT]);
    let (cube_count, cube_dim, tiling) = shape.bind(client, size, layers.count);
    let format = VectorFormat::new(&client.limits, elem, 1);
    let lens =
        [get_buffer_len(&input.tensor), get_buffer_len(&output.tensor), coordinates.buffer_len()];
    // SAFETY: each vector that is loaded contains a pixel of the image, and selection has checked
    // that the buffer holds all of such a vector. A pixel reads the tile only if its taps are in
    // it, and each store is guarded.
    unsafe {
        warp_tile_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens(lens),
            vector_size,
            format.bind(&input.tensor),
            format.bind(&input.tensor),
            coordinates.bind_buffer(),
            bind_buffer(&output.tensor.handle, elem.size()),
            coordinates.bind_sampler([groups.rows.len, groups.columns.len], layout.groups_per_set),
            tiling,
            layers.bind(false, InputScalar::new(plan.fill, elem)),
            TileBlueprint {
                kind: coordinates.kind,
                pixel: PixelBlueprint { tap_count, channels_per_step: 4 / tap_count, format, elem },
                rows_per_unit,
                vector_size,
                vectors_per_unit,
            },
            [elem, coordinates.elem],
        );
    }
    output
}

/// The part of the input that a cube copies to shared memory.
#[derive(CubeType)]
struct SourceBox {
    top: u32,
    /// The first column, which starts a vector.
    left: u32,
    row_count: u32,
    vectors_per_row: u32,
    /// The distance between rows in shared memory, in vectors. It is odd, so that the pixels of a
    /// column are in different banks.
    pitch: u32,
}

/// The rows that fit the tile, of the taps whose first ones have these `bounds`: the maxima of the
/// complement of the column, of the column, and then of the same for the row.
#[cube]
fn get_source_box(bounds: &[Atomic<u32>], #[comptime] blueprint: TileBlueprint) -> SourceBox {
    let (tap_count, vector_size) =
        comptime!((blueprint.pixel.tap_count as u32, blueprint.vector_size as u32));
    let (max_left, max_top) = (bounds[1].load(), bounds[3].load());
    let (left, top) = (min(!bounds[0].load(), max_left), min(!bounds[2].load(), max_top));
    let vectors_per_row = (max_left + tap_count - 1) / vector_size - left / vector_size + 1;
    let pitch = vectors_per_row | 1;
    let capacity = comptime!((blueprint.vectors_per_unit * UNITS_PER_CUBE) as u32);
    let row_count = min(max_top + tap_count - top, capacity / pitch);
    SourceBox {
        top,
        left: left / vector_size * vector_size,
        row_count: select(bounds[0].load() == 0, 0u32, row_count),
        vectors_per_row,
        pitch,
    }
}

/// The weighted sum of `values`, which are the taps along one axis.
#[cube]
fn sum_taps(values: &Sequence<f32>, fraction: f32, #[comptime] tap_count: usize) -> f32 {
    let mut sum = values[0usize];
    if comptime!(tap_count == 2) {
        // This form needs no register for the first weight.
        sum = sum - sum * fraction + values[1usize] * fraction;
    } else {
        sum *= compute_tap_weight(fraction, 0usize, tap_count);
        #[unroll]
        for tap in 1..tap_count {
            sum += values[tap] * compute_tap_weight(fraction, tap, tap_count);
        }
    }
    sum
}

/// Loads the vectors at `indices` of the channel that starts at value `start`.
#[cube]
fn load_vectors<I: Numeric, V: Size>(
    vectors: &[Vector<I, V>],
    start: usize,
    indices: &Array<usize>,
    registers: &mut Array<Vector<I, V>>,
    #[comptime] blueprint: TileBlueprint,
) {
    #[unroll]
    for slot in 0..comptime!(blueprint.vectors_per_unit) {
        if indices[slot] != NO_VECTOR {
            registers[slot] = vectors[start / comptime!(blueprint.vector_size) + indices[slot]];
        }
    }
}

/// Interpolation from shared memory. A unit computes some consecutive rows of one column, for a
/// range of channels. `vectors` and `input` are the same buffer.
///
/// 1. Each unit finds the taps of its pixels, and the cube finds the bounding box of those that need
///    no border mode.
/// 2. For each channel, the cube copies that box to shared memory with vector loads, and
///    interpolates from it. The loads for the next channel are in flight meanwhile.
/// 3. Each unit computes its other pixels from global memory: those at the border, and those below
///    the rows that fit.
///
/// Steps 1 and 2 have barriers, so units beyond the output take part without pixels.
#[cube(launch_unchecked, address_type = "dynamic")]
fn warp_tile_kernel<I: Numeric, G: Float, V: Size>(
    vectors: &[Vector<I, V>],
    input: &[Vector<I, Const<1>>],
    coordinates: &[G],
    output: &mut [Vector<I, Const<1>>],
    sampler: &Sampler,
    tiling: &Tiling,
    params: &LayerParams,
    #[comptime] blueprint: TileBlueprint,
    #[define(I, G)] _types: [ElemType; 2],
) {
    let (kind, tap_count) = comptime!((blueprint.kind, blueprint.pixel.tap_count));
    let (row_count, slot_count, vector_size) =
        comptime!((blueprint.rows_per_unit, blueprint.vectors_per_unit, blueprint.vector_size));
    let item = tiling.locate_unit();
    if item.layer >= tiling.layer_count {
        terminate!();
    }
    let tile_len = comptime!(slot_count * UNITS_PER_CUBE * vector_size);
    let mut tile = Shared::<[I]>::new_aligned_slice(tile_len, VECTOR_BYTES);
    let bounds = Shared::<[Atomic<u32>]>::new_slice(4usize);
    if UNIT_POS < 4 {
        bounds[UNIT_POS as usize].store(0u32);
    }
    sync_cube();

    let channels = params.get_channels(&item, 1u32);
    let set = load_coordinate_set::<G>(coordinates, sampler, channels.group, kind);
    let column = min(item.column, tiling.width - 1);
    let (margin, last_tap) = comptime!(((tap_count / 2 - 1) as f32, tap_count as u32 - 1));
    let end_x = (max(sampler.width, last_tap) - last_tap) as f32;
    let end_y = (max(sampler.height, last_tap) - last_tap) as f32;
    let mut xs = Array::<f32>::new(row_count);
    let mut ys = Array::<f32>::new(row_count);
    let mut unit_bounds = Array::<u32>::new(4usize);
    #[unroll]
    for side in 0..4usize {
        unit_bounds[side] = 0u32;
    }
    let has_all_rows =
        item.top + comptime!(row_count as u32) <= tiling.height && item.column < tiling.width;
    let mut output_rows = 0u32;
    let mut tile_rows = 0u32;
    #[unroll]
    for i in 0..row_count {
        let row = item.top + i as u32;
        let (x, y) = get_position::<G>(
            coordinates,
            sampler,
            &set,
            min(row, tiling.height - 1),
            column,
            kind,
        );
        let is_in_output = row < tiling.height && item.column < tiling.width;
        let is_interior =
            has_all_rows && is_below(x - margin, end_x) && is_below(y - margin, end_y);
        xs[i] = select(is_interior, x - margin, 0.0f32);
        ys[i] = select(is_interior, y - margin, 0.0f32);
        let (left, top) = (u32::cast_from(xs[i]), u32::cast_from(ys[i]));
        unit_bounds[0usize] = max(unit_bounds[0usize], select(is_interior, !left, 0u32));
        unit_bounds[1usize] = max(unit_bounds[1usize], left);
        unit_bounds[2usize] = max(unit_bounds[2usize], select(is_interior, !top, 0u32));
        unit_bounds[3usize] = max(unit_bounds[3usize], top);
        output_rows |= u32::cast_from(is_in_output) << i as u32;
        tile_rows |= u32::cast_from(is_interior) << i as u32;
    }
    #[unroll]
    for side in 0..4usize {
        bounds[side].fetch_max(unit_bounds[side]);
    }
    sync_cube();

    let source = get_source_box(&bounds, blueprint);
    let pitch = select(source.row_count > last_tap, source.pitch as usize * vector_size, 0usize);
    let mut offsets = Array::<usize>::new(row_count);
    #[unroll]
    for i in 0..row_count {
        let (left, top) = (u32::cast_from(xs[i]), u32::cast_from(ys[i]));
        if top + last_tap >= source.top + source.row_count {
            tile_rows &= comptime!(!(1u32 << i));
        }
        let offset = (top - source.top) as usize * pitch + (left - source.left) as usize;
        offsets[i] = select(tile_rows & comptime!(1u32 << i) != 0, offset, 0usize);
        xs[i] -= left as f32;
        ys[i] -= top as f32;
    }
    let view = &params.view;
    let mut indices = Array::<usize>::new(slot_count);
    let mut registers = Array::<Vector<I, V>>::new(slot_count);
    #[unroll]
    for slot in 0..slot_count {
        let index = UNIT_POS + comptime!((slot * UNITS_PER_CUBE) as u32);
        let (row, vector) = (index / source.pitch, index % source.pitch);
        let start = (source.top + row) as usize * view.row_stride + source.left as usize;
        let is_copied = row < source.row_count && vector < source.vectors_per_row;
        indices[slot] = select(is_copied, start / vector_size + vector as usize, NO_VECTOR);
        registers[slot] = Vector::<I, V>::new(I::from_int(0));
    }

    let first_start = channels.input_start + channels.first * view.channel_stride;
    load_vectors::<I, V>(vectors, first_start, &indices, &mut registers, blueprint);
    let output_start = channels.output_start + item.top as usize * params.output_row_stride;
    for channel in channels.first..select(pitch > 0, channels.end, 0usize) {
        sync_cube();
        #[unroll]
        for slot in 0..slot_count {
            if indices[slot] != NO_VECTOR {
                let start = (UNIT_POS as usize + comptime!(slot * UNITS_PER_CUBE)) * vector_size;
                #[unroll]
                for lane in 0..vector_size {
                    tile[start + lane] = registers[slot].extract(lane);
                }
            }
        }
        sync_cube();
        if channel + 1 < channels.end {
            let start = channels.input_start + (channel + 1) * view.channel_stride;
            load_vectors::<I, V>(vectors, start, &indices, &mut registers, blueprint);
        }
        // A branch for each row would serialize their loads. Step 3 overwrites the other rows.
        if tile_rows != 0 {
            #[unroll]
            for i in 0..row_count {
                let mut row_sums = Sequence::<f32>::new();
                #[unroll]
                for tap_row in 0..tap_count {
                    let start = clear_top_bit(offsets[i] + tap_row * pitch);
                    let mut values = Sequence::<f32>::new();
                    #[unroll]
                    for tap in 0..tap_count {
                        values.push(f32::cast_from(tile[start + tap]));
                    }
                    row_sums.push(sum_taps(&values, xs[i], tap_count));
                }
                let sum = Vector::<f32, Const<1>>::new(sum_taps(&row_sums, ys[i], tap_count));
                let index = output_start
                    + channel * params.output_channel_stride
                    + i * params.output_row_stride;
                output[index] = narrow_sample::<I, Const<1>>(sum, blueprint.pixel.elem);
            }
        }
    }

    let mut remaining_rows = output_rows & !tile_rows;
    while remaining_rows != 0 {
        let row = item.top + remaining_rows.trailing_zeros();
        remaining_rows &= remaining_rows - 1;
        let (x, y) = get_position::<G>(coordinates, sampler, &set, row, column, kind);
        warp_pixel::<I, Const<1>>(
            input,
            output,
            sampler,
            params,
            &channels,
            x,
            y,
            row,
            blueprint.pixel,
        );
    }
}
