//! The rectangle kernel and its launch.

use std::sync::Arc;

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_plan::ops::morph::MorphPlan;

use super::column::{ColumnReader, Source, bind_source, reflect_negative};
use super::config::{RUN_LEN, RectBlueprint, RectConfig};
use crate::device::KernelClient;
use crate::device::launch::{
    bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::ops::morph::keys::SIGN_BIT;
use crate::primitives::image::Image;
use crate::primitives::load::extract_packed;
use crate::primitives::math::{clear_top_bit, create_zeros, is_nan};
use crate::primitives::store::insert_packed;
use crate::primitives::view::{View, bind_view};

/// The gradient for `input`. `plan` must pass `supports_rect_backward`.
pub fn run_rect_kernel(
    client: &KernelClient,
    input: &Image,
    gradient: &Image,
    plan: &Arc<MorphPlan>,
) -> Image {
    let (stage, elem) = (&plan.stages[0], input.tensor.dtype);
    let config = RectConfig::new(plan, &input.layout, &client.limits);
    let input_gradient = input.empty_like(client, plan.input_size, elem, 1);
    let layout = input_gradient.layout.to_planar();
    let unit_count = config.blueprint.unit_count();
    let (cube_count, cube_dim) =
        get_launch_size(client, config.cubes_per_strip * config.strip_count, unit_count);
    let lens = [input, gradient, &input_gradient].map(|image| get_buffer_len(&image.tensor));
    let address_type = select_address_type_for_lens(lens)
        .max(select_address_type_for_lens([config.cubes_per_strip * unit_count]));
    let [output_offset_y, output_offset_x] =
        [0, 1].map(|axis| stage.footprint.halo()[axis][0] as i32 - plan.origin[axis] as i32);
    // SAFETY: `morph_backward` checked the shapes. A `ColumnReader` clamps its coordinates, and the
    // store checks its own. `RectBlueprint` pads the shared buffers for the windows of the last run.
    unsafe {
        rect_backward_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            address_type,
            bind_source(input),
            bind_source(gradient),
            bind_buffer(&input_gradient.tensor.handle, elem.size()),
            RectParamsLaunch {
                view: bind_view(&layout),
                image_count: layout.image_count(),
                padded_width: config.padded_width,
                strip_count: config.strip_count,
                strip_height: config.strip_height as i32,
                output_offset_y,
                output_offset_x,
                sign_bit: if stage.is_erosion { SIGN_BIT } else { 0 },
                constant_bits: (plan.border_constant().unwrap_or(0.0) as f32).to_bits(),
                constant_mask: if plan.border_constant().is_some() { u32::MAX } else { 0 },
            },
            config.blueprint,
            elem,
        );
    }
    input_gradient
}

#[derive(CubeType, CubeLaunch)]
struct RectParams {
    /// The strides of the result.
    view: View,
    image_count: usize,
    padded_width: FastDivmod<usize>,
    strip_count: FastDivmod<usize>,
    strip_height: i32,
    /// The coordinates of an output, minus those in the input of its window's top left corner.
    output_offset_y: i32,
    output_offset_x: i32,
    /// `SIGN_BIT` for an erosion, whose argmin is the argmax of the negated values.
    sign_bit: u32,
    /// The border's constant, as an f32.
    constant_bits: u32,
    /// All bits if the border is a constant, and otherwise none.
    constant_mask: u32,
}

/// The backward pass of a horizontal line followed by a vertical line, whose argmax is the first
/// one in the row-major order of the rectangle.
///
/// A cube slides down a strip. The rows of all images are concatenated, each with its halos. Each
/// unit has one column in the vertical passes, and one run in the horizontal passes. For each batch:
///
/// 1. Each unit writes the keys of its column to the first tile.
/// 2. It finds the horizontal maxima of its run, and writes them to the second tile. Their indices
///    go to a ring buffer.
/// 3. It finds the vertical argmax of its column of those maxima, and adds each output's gradient
///    to the sum of that row. The sums that no later window contains replace the maxima in the tile.
/// 4. It adds each such sum to the pixel of its run that the ring buffer selects, and writes the
///    totals to the first tile.
/// 5. It stores its column of the totals.
///
/// The order of additions and the rounding between the passes are those of two separate lines.
///
/// Out-of-bounds pixels have the lowest key, unless the border is a constant. A replicated or
/// reflected pixel after the end of an axis follows its source in the window, so it is never the
/// first argmax. A replicated pixel before the start is equivalent to pixel 0. So only negative
/// coordinates of a reflecting border need a source index.
///
/// Barriers follow steps 1 to 4, so idle units must not return early.
#[allow(clippy::needless_range_loop, reason = "kernels have no iterators")]
#[cube(launch_unchecked, address_type = "dynamic")]
fn rect_backward_kernel<F: Float>(
    input: &Source<F>,
    gradient: &Source<F>,
    input_gradient: &mut [F],
    params: &RectParams,
    #[comptime] blueprint: RectBlueprint,
    #[define(F)] _elem: ElemType,
) {
    let (halo_height, halo_width) = comptime!((blueprint.halo_height, blueprint.halo_width));
    let (channel_count, output_width) =
        comptime!((blueprint.coalesced_channel_count, blueprint.output_width()));
    let (tile_height, second_tile) = comptime!((blueprint.tile_height(), blueprint.tile_len()));
    let (row_pitch, reflection_sum) =
        comptime!((channel_count * blueprint.tile_pitch(), blueprint.reflection_sum));
    let mut tiles = Shared::<[u32]>::new_aligned_slice(comptime!(2 * second_tile), 16usize);
    let mut ring = Shared::<[u32]>::new_aligned_slice(comptime!(blueprint.ring_len()), 16usize);

    let unit = UNIT_POS as usize;
    let (cube_in_strip, strip) = params.strip_count.div_mod(CUBE_POS);
    let first_column = cube_in_strip * output_width;
    let (column, channel) = (unit / channel_count, unit % channel_count);
    let column_start = clear_top_bit(channel * comptime!(blueprint.tile_pitch()) + column);
    let (image_group, x) = params.padded_width.div_mod(first_column + column);
    let image_index = image_group * channel_count + channel;
    let has_output =
        column < output_width && x < input.width as usize && image_index < params.image_count;
    let store_offset = params.view.get_image_offset(image_index) + x * params.view.column_stride;

    let (tile_row, run_column) = (unit % tile_height, unit / tile_height * RUN_LEN);
    // The last factor shows the compiler that the run starts on a four-word vector.
    let run_start =
        clear_top_bit((tile_row * comptime!(blueprint.tile_pitch() / 4) + run_column / 4) * 4);
    let (_run_group, run_x) = params.padded_width.div_mod(first_column + run_column);

    let (window_x, clamped_index) =
        (x as i32 - comptime!(halo_width as i32), min(image_index, params.image_count - 1));
    let mut input_reader = ColumnReader::<F>::new(input, clamped_index, window_x, reflection_sum);
    let mut gradient_reader = ColumnReader::<F>::new(
        gradient,
        clamped_index,
        window_x + params.output_offset_x,
        comptime!(None::<i32>),
    );
    let fill_key =
        encode_key(f32::reinterpret(params.constant_bits), params.sign_bit) & params.constant_mask;

    // The rows of the current vertical windows. The first `halo_height` are from earlier batches.
    let mut row_maxima = Array::<u32>::new(comptime!(halo_height + RUN_LEN));
    let mut row_sums = create_zeros(comptime!(halo_height + RUN_LEN));
    #[unroll]
    for i in 0..halo_height {
        row_maxima[i] = 0;
    }

    let (row_delay, batch_height) = comptime!((halo_height as i32, RUN_LEN as i32));
    let strip_y = strip as i32 * params.strip_height;
    let strip_height = min(params.strip_height, input.height - strip_y);
    let batch_count = (strip_height + comptime!(2 * row_delay + batch_height - 1)) / batch_height;
    let first_y = strip_y - comptime!(2 * row_delay);
    input_reader.prefetch_batch(input, first_y + row_delay);
    gradient_reader.prefetch_batch(gradient, first_y + params.output_offset_y);
    for batch in 0..batch_count as usize {
        // The first row of the vertical windows, and of the rows that this batch completes.
        let y = first_y + batch as i32 * batch_height;
        let has_next_batch = batch + 1 < batch_count as usize;

        let mut keys = Array::<u32>::new(RUN_LEN);
        #[unroll]
        for row in 0..RUN_LEN {
            keys[row] = encode_key(input_reader.get_value(row), params.sign_bit);
        }
        input_reader.fill_out_of_bounds(input, y + row_delay, fill_key, &mut keys);
        #[unroll]
        for row in 0..RUN_LEN {
            tiles[column_start + row * row_pitch] = keys[row];
        }
        if has_next_batch {
            input_reader.prefetch_batch(input, y + comptime!(row_delay + batch_height));
        }
        sync_cube();

        let completed_row = batch * tile_height + tile_row;
        if run_column < comptime!(output_width + halo_width) {
            let mut window = Array::<u32>::new(comptime!(halo_width + RUN_LEN));
            #[unroll]
            for i in 0..comptime!(halo_width + RUN_LEN) {
                window[i] = tiles[run_start + i];
            }
            let start = run_x as i32 - comptime!(halo_width as i32);
            let horizontal = WindowMaxima::new(&window, start, halo_width, reflection_sum);
            #[unroll]
            for i in 0..RUN_LEN {
                tiles[run_start + comptime!(second_tile + i)] = horizontal.keys[i];
            }
            let row = completed_row + comptime!(halo_height * channel_count);
            let ring_start = get_ring_index(row, run_column, blueprint);
            #[unroll]
            for word_index in 0..comptime!(RUN_LEN / 4) {
                let mut word = 0u32;
                #[unroll]
                for i in 0..4usize {
                    word = insert_packed(word, horizontal.indices[word_index * 4 + i], i, 8usize);
                }
                ring[ring_start + word_index] = word;
            }
        }
        sync_cube();

        let mut gradient_bits = Array::<u32>::new(RUN_LEN);
        #[unroll]
        for row in 0..RUN_LEN {
            row_maxima[halo_height + row] =
                tiles[column_start + comptime!(second_tile + row * row_pitch)];
            gradient_bits[row] = u32::reinterpret(gradient_reader.get_value(row));
        }
        let output_y = y + params.output_offset_y;
        gradient_reader.fill_out_of_bounds(gradient, output_y, 0u32, &mut gradient_bits);
        if has_next_batch {
            gradient_reader.prefetch_batch(gradient, output_y + batch_height);
        }
        let vertical = WindowMaxima::new(&row_maxima, y, halo_height, reflection_sum);
        #[unroll]
        for first_row in 0..RUN_LEN {
            let value = f32::reinterpret(gradient_bits[first_row]);
            #[unroll]
            for tap in 0..comptime!(halo_height + 1) {
                let row = comptime!(first_row + tap);
                row_sums[row] =
                    add_if_argmax(row_sums[row], value, vertical.indices[first_row], row);
            }
            tiles[column_start + comptime!(second_tile + first_row * row_pitch)] =
                u32::reinterpret(f32::cast_from(F::cast_from(row_sums[first_row])));
        }
        #[unroll]
        for row in 0..comptime!(halo_height + RUN_LEN) {
            if comptime!(row < halo_height) {
                row_maxima[row] = row_maxima[row + RUN_LEN];
                row_sums[row] = row_sums[row + RUN_LEN];
            } else {
                row_sums[row] = 0.0;
            }
        }
        sync_cube();

        if run_column < output_width && y + batch_height > strip_y {
            let ring_start = get_ring_index(completed_row, run_column, blueprint);
            let mut words = Array::<u32>::new(comptime!((halo_width + RUN_LEN).div_ceil(4)));
            #[unroll]
            for i in 0..comptime!((halo_width + RUN_LEN).div_ceil(4)) {
                words[i] = ring[ring_start + i];
            }
            let mut totals = create_zeros(RUN_LEN);
            #[unroll]
            for window in 0..comptime!(halo_width + RUN_LEN) {
                let value = f32::reinterpret(tiles[run_start + comptime!(second_tile + window)]);
                let argmax_index =
                    extract_packed(words[comptime!(window / 4)], comptime!(window % 4), 8usize);
                #[unroll]
                for i in 0..RUN_LEN {
                    if comptime!((i..=i + halo_width).contains(&window)) {
                        // The argmax index counts from the first column of the window's own run.
                        let index = comptime!(i + halo_width - window / RUN_LEN * RUN_LEN);
                        totals[i] = add_if_argmax(totals[i], value, argmax_index, index);
                    }
                }
            }
            #[unroll]
            for i in 0..RUN_LEN {
                tiles[run_start + i] = u32::reinterpret(totals[i]);
            }
        }
        sync_cube();

        if has_output {
            let mut totals = Sequence::<F>::new();
            #[unroll]
            for row in 0..RUN_LEN {
                totals.push(F::cast_from(f32::reinterpret(tiles[column_start + row * row_pitch])));
            }
            if y >= strip_y && y + batch_height <= strip_y + strip_height {
                let start = store_offset + y as usize * params.view.row_stride;
                #[unroll]
                for row in 0..RUN_LEN {
                    input_gradient[start + row * params.view.row_stride] = totals[row];
                }
            } else {
                #[unroll]
                for row in 0..RUN_LEN {
                    let row_y = y + comptime!(row as i32);
                    if row_y >= strip_y && row_y < strip_y + strip_height {
                        input_gradient[store_offset + row_y as usize * params.view.row_stride] =
                            totals[row];
                    }
                }
            }
        }
    }
}

/// A key above 0 with the order of `value`, or the reverse order if `sign_bit` is set. Unlike in the
/// forward pass, both zeros have one key, and so have all NaNs, because they tie.
#[cube]
fn encode_key(value: f32, sign_bit: u32) -> u32 {
    let bits = u32::reinterpret(value) ^ sign_bit;
    let key = select(bits >= SIGN_BIT, !bits + 1, bits | SIGN_BIT);
    select(is_nan(value), 0xffff_ffffu32, key)
}

/// The index in the ring buffer of the run at `column`. `row` counts the rows of all tiles so far.
#[cube]
fn get_ring_index(row: usize, column: usize, #[comptime] blueprint: RectBlueprint) -> usize {
    let ring_row = row % comptime!(blueprint.ring_height() * blueprint.coalesced_channel_count);
    // The last factor shows the compiler that the run starts on a two-word vector.
    clear_top_bit((ring_row * comptime!(blueprint.ring_pitch() / 2) + column / 8) * 2)
}

#[cube]
fn add_if_argmax(sum: f32, value: f32, argmax_index: u32, #[comptime] index: usize) -> f32 {
    select(argmax_index == comptime!(index as u32), sum + value, sum)
}

/// The maximum key of each of `RUN_LEN` consecutive windows, and the index of its first occurrence.
#[derive(CubeType)]
struct WindowMaxima {
    keys: Array<u32>,
    indices: Array<u32>,
}

#[cube]
impl WindowMaxima {
    /// Van Herk's algorithm for windows of `halo + 1` of `keys`, the first of which has the
    /// coordinate `start`. Each window is a suffix that ends at a pivot, and a prefix after it.
    fn new(
        keys: &Array<u32>,
        start: i32,
        #[comptime] halo: usize,
        #[comptime] reflection_sum: Option<i32>,
    ) -> WindowMaxima {
        let mut maxima =
            WindowMaxima { keys: Array::<u32>::new(RUN_LEN), indices: Array::<u32>::new(RUN_LEN) };
        #[unroll]
        for i in 0..RUN_LEN {
            maxima.keys[i] = keys[i];
            maxima.indices[i] = u32::new(comptime!(i as i64));
        }
        #[unroll]
        for group in 0..comptime!(RUN_LEN.div_ceil(halo + 1)) {
            let first = comptime!(group * (halo + 1));
            let pivot = comptime!((first + halo).min(RUN_LEN - 1));
            #[unroll]
            for distance in 0..comptime!(pivot - first) {
                let next = comptime!(pivot - distance);
                let (key, index) = (maxima.keys[next], maxima.indices[next]);
                maxima.append(comptime!(next - 1), key, index);
            }
            let mut prefix = WindowMaxima {
                keys: Array::<u32>::new(1usize),
                indices: Array::<u32>::new(1usize),
            };
            #[unroll]
            for distance in 0..halo {
                let last = comptime!(pivot + 1 + distance);
                let index = u32::new(comptime!(last as i64));
                if comptime!(distance == 0) {
                    prefix.keys[0] = keys[last];
                    prefix.indices[0] = index;
                } else {
                    prefix.append(0usize, keys[last], index);
                }
                if comptime!(last >= first + halo) {
                    maxima.append(comptime!(last - halo), prefix.keys[0], prefix.indices[0]);
                }
            }
        }
        if comptime!(reflection_sum.is_some()) {
            #[unroll]
            for i in 0..RUN_LEN {
                let coordinate = start + maxima.indices[i] as i32;
                maxima.indices[i] = (reflect_negative(coordinate, reflection_sum) - start) as u32;
            }
        }
        maxima
    }

    /// Extends window `window` by later keys, whose first maximum is `key` at `index`.
    fn append(&mut self, #[comptime] window: usize, key: u32, index: u32) {
        self.indices[window] = select(key > self.keys[window], index, self.indices[window]);
        self.keys[window] = max(key, self.keys[window]);
    }
}
