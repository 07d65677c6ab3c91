//! The warp kernel for u8 images whose rows are dense, with up to four interleaved channels.

use cubecl::prelude::*;
use imgproc_plan::ops::warp::WarpPlan;

use super::positions::{
    Coordinates, PositionKind, Sampler, get_position, is_below, load_coordinate_set,
};
use super::tiling::{TILE_WIDTH, TileShape, Tiling, UNITS_PER_CUBE, WorkItem};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_buffer_len, select_address_type_for_lens};
use crate::device::types::U8;
use crate::primitives::image::Image;
use crate::primitives::load::{VectorFormat, extract_packed, funnel_shift_right};
use crate::primitives::point::interpolate;
use crate::primitives::store::{insert_packed, quantize_ties_even, round_ties_even};
use crate::primitives::view::{View, bind_view};

const WORD_BYTES: usize = 4;

/// The loads of this many pixels are in flight together, and they share the setup of their unit.
/// On an H100, 4 take 4% longer, and 2 take 20% longer.
const ROWS_PER_UNIT: usize = 8;

type Word = Vector<u32, Const<1>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct BytesBlueprint {
    kind: PositionKind,
    tap_count: usize,
    channel_count: usize,
    has_u64: bool,
    /// Whether rounding needs a clamp, so that the compiler cannot reorder its addition.
    allows_fast_math: bool,
    /// The format that reads one byte out of a word.
    format: VectorFormat,
}

/// The number of words that hold two adjacent pixels, at any alignment.
fn count_pair_words(channel_count: usize) -> usize {
    (2 * channel_count + WORD_BYTES - 1).div_ceil(WORD_BYTES)
}

#[derive(CubeType, CubeLaunch)]
struct BytesParams {
    view: View,
    /// The words of a pair of pixels that starts before this column all start within its row.
    interior_width: f32,
    /// The number of words of an output row.
    output_pitch: usize,
}

/// The output's rows are padded to whole words.
pub(super) fn warp_bytes(
    client: &KernelClient,
    input: &Image,
    coordinates: &Coordinates,
    plan: &WarpPlan,
) -> Image {
    let (layout, size @ [height, width]) = (&input.layout, coordinates.output_size);
    let (image_count, channel_count) = (layout.image_count(), layout.channels.len);
    let output = input.empty_like(client, size, U8, WORD_BYTES);
    // With at least 4 columns, each row of a tile has whole words.
    let shape = TileShape::new([height, width.max(WORD_BYTES)], TILE_WIDTH, ROWS_PER_UNIT, 1);
    let (cube_count, cube_dim, tiling) = shape.without_lanes().bind(client, size, image_count);
    let margin = (WORD_BYTES * (count_pair_words(channel_count) - 1)).div_ceil(channel_count);
    let input_size = [layout.rows.len, layout.columns.len];
    let lens =
        [get_buffer_len(&input.tensor), get_buffer_len(&output.tensor), coordinates.buffer_len()];
    // SAFETY: each word that is loaded contains a byte of the image, the pixels of a grid that are
    // loaded are clamped to existing ones, and each store is guarded.
    unsafe {
        warp_bytes_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens(lens),
            bind_buffer(&input.tensor.handle, WORD_BYTES),
            coordinates.bind_buffer(),
            bind_buffer(&output.tensor.handle, WORD_BYTES),
            coordinates.bind_sampler(input_size, image_count / coordinates.set_count),
            tiling,
            BytesParamsLaunch {
                view: bind_view(layout),
                interior_width: input_size[1].saturating_sub(margin) as f32,
                output_pitch: output.pitch() / WORD_BYTES,
            },
            BytesBlueprint {
                kind: coordinates.kind,
                tap_count: plan.filter.tap_count(),
                channel_count,
                has_u64: client.limits.has_u64,
                allows_fast_math: client.limits.allows_fast_math(),
                format: VectorFormat::new(&client.limits, U8, WORD_BYTES).to_scalar(),
            },
            coordinates.elem,
        );
    }
    output
}

/// Interpolation of whole pixels, which are read and written as 32-bit words. A unit computes some
/// consecutive rows of one column.
///
/// 1. It finds the source position of each of its pixels.
/// 2. If the filter is bilinear and all taps are inside the image, it loads each pair of taps as
///    words. Otherwise it applies the border mode, and loads each byte separately.
/// 3. It writes each pixel to a word of a tile in shared memory.
/// 4. After a barrier, the cube removes the unused bytes of those words, and stores the tile.
#[cube(launch_unchecked, address_type = "dynamic")]
fn warp_bytes_kernel<G: Float>(
    input: &[Word],
    coordinates: &[G],
    output: &mut [u32],
    sampler: &Sampler,
    tiling: &Tiling,
    params: &BytesParams,
    #[comptime] blueprint: BytesBlueprint,
    #[define(G)] _grid_type: ElemType,
) {
    let (kind, row_count) = comptime!((blueprint.kind, ROWS_PER_UNIT));
    let mut tile = Shared::<[u32]>::new_slice(comptime!(row_count * UNITS_PER_CUBE));
    let item = tiling.locate_unit();
    // Units beyond the output repeat one of its pixels, because all must reach the barrier.
    let image = min(item.layer, tiling.layer_count - 1);
    let column = min(item.column, tiling.width - 1);
    let set = load_coordinate_set::<G>(coordinates, sampler, image, kind);
    let start = params.view.get_image_offset(image);
    let tile_index =
        (item.top - item.tile_top) * tiling.column_count + item.column - item.tile_left;

    let mut remaining_rows = comptime!(row_count as u32).runtime();
    if comptime!(blueprint.tap_count == 2) {
        let last_y = (sampler.height - 1) as f32;
        let mut xs = Array::<f32>::new(row_count);
        let mut ys = Array::<f32>::new(row_count);
        let mut is_interior = true;
        #[unroll]
        for i in 0..row_count {
            let row = min(item.top + i as u32, tiling.height - 1);
            let (x, y) = get_position::<G>(coordinates, sampler, &set, row, column, kind);
            is_interior = is_interior && is_below(x, params.interior_width) && is_below(y, last_y);
            xs[i] = x;
            ys[i] = y;
        }
        if is_interior {
            #[unroll]
            for i in 0..row_count {
                tile[(tile_index + i as u32 * tiling.column_count) as usize] =
                    interpolate_interior(input, params, start, xs[i], ys[i], blueprint);
            }
            remaining_rows = 0u32;
        }
    }
    for i in 0..remaining_rows {
        let row = min(item.top + i, tiling.height - 1);
        let (x, y) = get_position::<G>(coordinates, sampler, &set, row, column, kind);
        tile[(tile_index + i * tiling.column_count) as usize] =
            interpolate_pixel(input, sampler, params, start, x, y, blueprint);
    }
    sync_cube();
    if item.layer < tiling.layer_count {
        store_tile(&tile, output, tiling, params, &item, blueprint);
    }
}

/// The bilinear sample at `(x, y)`, in the interior of the image at byte `start`.
#[cube]
fn interpolate_interior(
    input: &[Word],
    params: &BytesParams,
    start: usize,
    x: f32,
    y: f32,
    #[comptime] blueprint: BytesBlueprint,
) -> u32 {
    let channel_count = comptime!(blueprint.channel_count);
    let word_count = comptime!(count_pair_words(channel_count));
    let (left, top) = (u32::cast_from(x), u32::cast_from(y));
    let (fraction_x, fraction_y) = (x - left as f32, y - top as f32);
    let first_byte = start + top as usize * params.view.row_stride + left as usize * channel_count;
    let mut row_values = Array::<f32>::new(comptime!(2 * channel_count));
    #[unroll]
    for row in 0..2usize {
        let byte_index = first_byte + row * params.view.row_stride;
        let shift = u32::cast_from(byte_index % WORD_BYTES) * 8;
        let mut words = Array::<u32>::new(word_count);
        #[unroll]
        for i in 0..word_count {
            words[i] = input[byte_index / WORD_BYTES + i].extract(0usize);
        }
        #[unroll]
        for i in 1..word_count {
            words[i - 1] = funnel_shift_right(words[i - 1], words[i], shift, blueprint.has_u64);
        }
        #[unroll]
        for channel in 0..channel_count {
            let first = get_byte(&words, channel);
            let second = get_byte(&words, comptime!(channel + channel_count));
            row_values[comptime!(row * channel_count + channel)] =
                first + fraction_x * (second - first);
        }
    }
    let mut pixel = 0u32;
    #[unroll]
    for channel in 0..channel_count {
        let (upper, lower) = (row_values[channel], row_values[comptime!(channel_count + channel)]);
        let value = upper + fraction_y * (lower - upper);
        let intensity = if comptime!(blueprint.allows_fast_math) {
            quantize_ties_even(value, comptime!(U8))
        } else {
            round_ties_even(value)
        };
        // With a sum instead of `insert_packed`, the compiler subtracts the biases of all channels at once.
        pixel += u32::reinterpret(intensity) * comptime!(1u32 << (8 * channel));
    }
    pixel
}

/// Byte `index` of `words`.
#[cube]
fn get_byte(words: &Array<u32>, #[comptime] index: usize) -> f32 {
    let word = words[comptime!(index / WORD_BYTES)];
    f32::cast_from(extract_packed(word, comptime!(index % WORD_BYTES), 8usize))
}

/// The sample at any `(x, y)`, of the image at byte `start`.
#[cube]
fn interpolate_pixel(
    input: &[Word],
    sampler: &Sampler,
    params: &BytesParams,
    start: usize,
    x: f32,
    y: f32,
    #[comptime] blueprint: BytesBlueprint,
) -> u32 {
    let footprint = sampler.get_footprint(x, y, blueprint.tap_count);
    let every_channel = comptime!(0x0101_0101u32 >> (32 - 8 * blueprint.channel_count));
    let mut pixel = u32::cast_from(sampler.fill) * every_channel;
    if footprint.is_covered() {
        let fill_term = Vector::<f32, Const<1>>::new(footprint.get_fill_term(sampler.fill));
        pixel = 0u32;
        #[unroll]
        for channel in 0..comptime!(blueprint.channel_count) {
            let sum = interpolate::<u32, f32, Const<1>>(
                input,
                start + channel,
                &params.view,
                &footprint,
                fill_term,
                blueprint.tap_count,
                blueprint.format,
            );
            let intensity = quantize_ties_even(sum.extract(0usize), comptime!(U8));
            pixel = insert_packed(pixel, u32::reinterpret(intensity), channel, 8usize);
        }
    }
    pixel
}

/// Stores the pixels of `tile` as dense words. Consecutive units store consecutive words.
#[cube]
fn store_tile(
    tile: &Shared<[u32]>,
    output: &mut [u32],
    tiling: &Tiling,
    params: &BytesParams,
    item: &WorkItem,
    #[comptime] blueprint: BytesBlueprint,
) {
    let channel_count = comptime!(blueprint.channel_count as u32);
    let word_count = comptime!(ROWS_PER_UNIT as u32 * channel_count * UNITS_PER_CUBE as u32 / 4);
    let words_per_row = tiling.column_count / 4 * channel_count;
    let first_word = item.tile_left / 4 * channel_count;
    let first_row = item.layer * tiling.height as usize + item.tile_top as usize;
    #[unroll]
    for step in 0..comptime!((word_count as usize).div_ceil(UNITS_PER_CUBE)) {
        let word_index = UNIT_POS + comptime!((step * UNITS_PER_CUBE) as u32);
        let pixel_index = word_index * 4 / channel_count;
        let skipped_bits = (word_index * 4 - pixel_index * channel_count) * 8;
        let row = pixel_index >> tiling.row_shift;
        let column = (first_word + word_index - row * words_per_row) as usize;
        let is_in_output = item.tile_top + row < tiling.height && column < params.output_pitch;
        if word_index < word_count && is_in_output {
            let mut word = tile[pixel_index as usize] >> skipped_bits;
            #[unroll]
            for i in 1..comptime!(WORD_BYTES.div_ceil(blueprint.channel_count)) {
                let bit_offset = comptime!(8 * i as u32 * channel_count);
                word |= tile[pixel_index as usize + i] << (bit_offset - skipped_bits);
            }
            output[(first_row + row as usize) * params.output_pitch + column] = word;
        }
    }
}
