//! The warp kernel for every dtype and layout.

use cubecl::prelude::*;
use imgproc_plan::ops::warp::{WarpFilter, WarpLayout, WarpPlan};

use super::layers::{ChannelRange, LayerParams, Layers};
use super::pixel::{PixelBlueprint, narrow_sample, warp_pixel};
use super::positions::{
    CoordinateSet, Coordinates, PositionKind, Sampler, get_position, is_below, load_coordinate_set,
};
use super::select::{select_vector_size, to_vector_layout};
use super::tiling::{TILE_WIDTH, TileShape, Tiling, WorkItem};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_buffer_len, select_address_type_for_lens};
use crate::device::types::F64;
use crate::primitives::image::Image;
use crate::primitives::load::{VectorFormat, load_vector};
use crate::primitives::math::clear_top_bit;

/// The maximum number of units that share the interleaved channels of a pixel: one plane.
const MAX_LANE_COUNT: usize = 32;

/// The number of samples whose loads a unit has in flight together, to hide their latency.
const MIN_SAMPLES_PER_STEP: usize = 4;

/// With this many channels, computing the taps is a small part of a unit's work. More would only
/// leave fewer cubes to balance among the multiprocessors.
const MAX_CHANNELS_PER_UNIT: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ValuesBlueprint {
    kind: PositionKind,
    pixel: PixelBlueprint,
    /// The number of rows of a unit. With more than one, the kernel has a path for the interior.
    rows_per_unit: usize,
    /// Whether the stride of the columns is 1, so that two taps share an address register.
    has_unit_stride: bool,
}

/// The output has the storage type of the input, and no padding.
pub(super) fn warp_values(
    client: &KernelClient,
    input: &Image,
    layout: &WarpLayout,
    coordinates: &Coordinates,
    plan: &WarpPlan,
) -> Image {
    let (elem, size) = (input.tensor.dtype, coordinates.output_size);
    let storage_type = client.limits.get_storage_type(elem);
    let output = input.empty_like(client, size, storage_type, 1);
    let vector_size = select_vector_size(&input.layout, elem, &client.limits);
    let groups = to_vector_layout(&layout.groups, vector_size);
    let channel_count = groups.channels.len;

    // Three channels are too few to divide, and one unit reads all of their bytes.
    let has_lanes = layout.is_interleaved() && (vector_size > 1 || channel_count > 3);
    let min_lane_count = match has_lanes && channel_count > 1 {
        true => (channel_count / 2).next_power_of_two().clamp(2, MAX_LANE_COUNT),
        false => 1,
    };
    let has_interior_path = plan.filter == WarpFilter::Bilinear && !has_lanes && elem != F64;
    let channels_per_step = match plan.filter {
        WarpFilter::Bicubic => 1,
        _ if channel_count == 1 => 1,
        _ if channel_count.is_multiple_of(3) && !has_lanes => 3,
        _ => 2,
    };
    let rows_per_unit =
        if has_interior_path { MIN_SAMPLES_PER_STEP.div_ceil(channels_per_step) } else { 1 };
    let shape = TileShape::new(size, TILE_WIDTH, rows_per_unit, min_lane_count)
        .fit_height(size[0], channel_count / MAX_CHANNELS_PER_UNIT);
    // In a small output most planes take both paths, which doubles the cost of the taps.
    let is_narrow = size[1] <= 2 * TILE_WIDTH;
    let max_channels_per_unit = if is_narrow { 2 } else { 1 } * MAX_CHANNELS_PER_UNIT;
    // With one lane, bytes are read out of words only where the device has no u8.
    let format = VectorFormat::new(&client.limits, elem, 1);
    let layers = Layers::new(&groups, &shape, size, [channels_per_step, max_channels_per_unit]);
    let (cube_count, cube_dim, tiling) = shape.bind(client, size, layers.count);
    let lens =
        [get_buffer_len(&input.tensor), get_buffer_len(&output.tensor), coordinates.buffer_len()];
    // SAFETY: the index of each tap is within its axis, the rows and channels that are loaded are
    // clamped to existing ones, and each store is guarded.
    unsafe {
        warp_values_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens(lens),
            vector_size,
            format.bind(&input.tensor),
            coordinates.bind_buffer(),
            bind_buffer(&output.tensor.handle, storage_type.size()),
            coordinates.bind_sampler([groups.rows.len, groups.columns.len], layout.groups_per_set),
            tiling,
            layers.bind(layout.is_interleaved(), InputScalar::new(plan.fill, storage_type)),
            ValuesBlueprint {
                kind: coordinates.kind,
                pixel: PixelBlueprint {
                    tap_count: plan.filter.tap_count(),
                    channels_per_step,
                    format,
                    elem,
                },
                rows_per_unit,
                has_unit_stride: has_interior_path && groups.columns.stride == 1,
            },
            [storage_type, coordinates.elem],
        );
    }
    output
}

/// Interpolation directly from global memory. A unit computes some consecutive rows of one column,
/// for a range of channels. Indices count vectors of `V` interleaved channels.
///
/// 1. It finds the source position of each of its pixels.
/// 2. If all their taps are inside the image, it needs no border logic, and interpolates all pixels
///    together. Only the bilinear filter has this path.
/// 3. Otherwise it applies the border mode to the taps of one pixel at a time.
///
/// On both paths, the taps and weights of a pixel are computed once for all channels. There are no
/// barriers.
#[cube(launch_unchecked, address_type = "dynamic")]
fn warp_values_kernel<I: Numeric, G: Float, V: Size>(
    input: &[Vector<I, V>],
    coordinates: &[G],
    output: &mut [Vector<I, V>],
    sampler: &Sampler,
    tiling: &Tiling,
    params: &LayerParams,
    #[comptime] blueprint: ValuesBlueprint,
    #[define(I, G)] _types: [ElemType; 2],
) {
    let (kind, rows_per_unit) = comptime!((blueprint.kind, blueprint.rows_per_unit));
    let item = tiling.locate_unit();
    if item.layer >= tiling.layer_count || item.top >= tiling.height || item.column >= tiling.width
    {
        terminate!();
    }
    let channels = params.get_channels(&item, tiling.lane_count);
    let set = load_coordinate_set::<G>(coordinates, sampler, channels.group, kind);

    let mut end_row = min(item.top + comptime!(rows_per_unit as u32), tiling.height);
    if comptime!(rows_per_unit > 1) {
        let is_done = warp_interior::<I, G, V>(
            input,
            coordinates,
            output,
            sampler,
            tiling,
            params,
            &item,
            &set,
            &channels,
            blueprint,
        );
        end_row = select(is_done, 0u32, end_row);
    }
    for row in item.top..end_row {
        let (x, y) = get_position::<G>(coordinates, sampler, &set, row, item.column, kind);
        warp_pixel::<I, V>(input, output, sampler, params, &channels, x, y, row, blueprint.pixel);
    }
}

/// Computes all pixels of the unit, if it has all its rows and all their taps are inside the image.
/// Returns whether it did.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a struct cannot hold the kernel's buffers")]
fn warp_interior<I: Numeric, G: Float, V: Size>(
    input: &[Vector<I, V>],
    coordinates: &[G],
    output: &mut [Vector<I, V>],
    sampler: &Sampler,
    tiling: &Tiling,
    params: &LayerParams,
    item: &WorkItem,
    set: &CoordinateSet,
    channels: &ChannelRange,
    #[comptime] blueprint: ValuesBlueprint,
) -> bool {
    let (row_count, step_len) =
        comptime!((blueprint.rows_per_unit, blueprint.pixel.channels_per_step));
    let (last_x, last_y) = ((sampler.width - 1) as f32, (sampler.height - 1) as f32);
    let mut xs = Array::<f32>::new(row_count);
    let mut ys = Array::<f32>::new(row_count);
    let mut is_interior = item.top + comptime!(row_count as u32) <= tiling.height;
    #[unroll]
    for i in 0..row_count {
        let mut row = item.top + i as u32;
        if comptime!(blueprint.kind == PositionKind::Grid) {
            row = min(row, tiling.height - 1);
        }
        let (x, y) = get_position::<G>(coordinates, sampler, set, row, item.column, blueprint.kind);
        is_interior = is_interior && is_below(x, last_x) && is_below(y, last_y);
        xs[i] = x;
        ys[i] = y;
    }
    if is_interior {
        let view = &params.view;
        let column_stride = if comptime!(blueprint.has_unit_stride) {
            1usize.runtime()
        } else {
            view.column_stride
        };
        let mut offsets = Array::<usize>::new(row_count);
        #[unroll]
        for i in 0..row_count {
            let (left, top) = (u32::cast_from(xs[i]), u32::cast_from(ys[i]));
            offsets[i] = top as usize * view.row_stride + left as usize * column_stride;
            xs[i] -= left as f32;
            ys[i] -= top as f32;
        }
        let output_start = channels.output_start + item.top as usize * params.output_row_stride;
        for first in range_stepped(channels.first, channels.end, channels.step * step_len) {
            let mut sums = Array::<Vector<f32, V>>::new(comptime!(step_len * row_count));
            #[unroll]
            for slot in 0..step_len {
                let channel = min(first + slot * channels.step, channels.end - 1);
                let start = channels.input_start + channel * view.channel_stride;
                #[unroll]
                for i in 0..row_count {
                    let mut sum = Vector::<f32, V>::new(0.0f32);
                    #[unroll]
                    for tap_row in 0..2usize {
                        let index = clear_top_bit(start + offsets[i] + tap_row * view.row_stride);
                        let left = load_vector::<I, V>(input, index, blueprint.pixel.format);
                        let right = load_vector::<I, V>(
                            input,
                            index + column_stride,
                            blueprint.pixel.format,
                        );
                        let weight = if comptime!(tap_row == 0) { 1.0f32 - ys[i] } else { ys[i] };
                        sum += Vector::<f32, V>::cast_from(left)
                            * Vector::new(weight * (1.0f32 - xs[i]));
                        sum += Vector::<f32, V>::cast_from(right) * Vector::new(weight * xs[i]);
                    }
                    sums[comptime!(slot * row_count + i)] = sum;
                }
            }
            #[unroll]
            for slot in 0..step_len {
                let channel = first + slot * channels.step;
                let start = output_start + channel * params.output_channel_stride;
                if comptime!(slot == 0) || channel < channels.end {
                    #[unroll]
                    for i in 0..row_count {
                        output[start + i * params.output_row_stride] = narrow_sample::<I, V>(
                            sums[comptime!(slot * row_count + i)],
                            blueprint.pixel.elem,
                        );
                    }
                }
            }
        }
    }
    is_interior
}
