//! A copy of planar channels to interleaved ones.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;

use super::quads::{ItemGrid, bind_grid};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type};

const UNITS_PER_CUBE: usize = 256;

/// The number of pixels of a tile.
const TILE_LEN: usize = 64;

/// The channels of one pixel of a tile fill one cache line.
const TILE_DEPTH_BYTES: usize = 128;

/// The float tensor `[N, C, H, W]`, which may have any strides, with `[N, H, W, C]` memory.
pub fn interleave_channels(client: &KernelClient, input: &TensorHandle) -> TensorHandle {
    let (shape @ [image_count, channel_count, height, width], elem) =
        (input.shape().dims(), input.dtype);
    let (area, tile_depth) = (height * width, TILE_DEPTH_BYTES / elem.size());
    let handle = client.empty(image_count * area * channel_count * elem.size());
    let strides = [area * channel_count, 1, width * channel_count, channel_count];
    let output = TensorHandle::new(handle, shape, strides, elem);
    let tiles = [image_count, area.div_ceil(TILE_LEN), channel_count.div_ceil(tile_depth)];
    let (cube_count, cube_dim) = get_launch_size(client, tiles.iter().product(), UNITS_PER_CUBE);
    // SAFETY: the pixels and channels that are loaded are clamped, and each store is guarded.
    unsafe {
        interleave_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            select_address_type(input, &output),
            bind_buffer(&input.handle, elem.size()),
            bind_buffer(&output.handle, elem.size()),
            InterleaveParamsLaunch {
                tiles: bind_grid(tiles),
                width,
                area,
                channel_count,
                image_stride: input.strides()[0],
                channel_stride: input.strides()[1],
                row_stride: input.strides()[2],
                column_stride: input.strides()[3],
                tile_depth,
            },
            elem,
        );
    }
    output
}

#[derive(CubeType, CubeLaunch)]
struct InterleaveParams {
    tiles: ItemGrid,
    width: FastDivmod<usize>,
    area: usize,
    channel_count: usize,
    image_stride: usize,
    channel_stride: usize,
    row_stride: usize,
    column_stride: usize,
    /// The number of channels of a tile.
    #[cube(comptime)]
    tile_depth: usize,
}

/// A tiled transposition.
///
/// 1. Consecutive units load consecutive pixels of a channel into shared memory.
/// 2. After a barrier, consecutive units store consecutive channels of a pixel.
#[cube(launch_unchecked, address_type = "dynamic")]
fn interleave_kernel<F: Numeric>(
    input: &[F],
    output: &mut [F],
    params: &InterleaveParams,
    #[define(F)] _elem: ElemType,
) {
    if CUBE_POS >= params.tiles.item_count {
        terminate!();
    }
    let depth = comptime!(params.tile_depth);
    // One word of padding puts the pixels of a channel in different banks.
    let pitch = comptime!(depth + depth / 32);
    let step_count = comptime!(TILE_LEN * depth / UNITS_PER_CUBE);
    let mut tile = Shared::<[F]>::new_slice(comptime!(TILE_LEN * pitch));
    let (image, pixel_tile, channel_tile) = params.tiles.get_coordinates(CUBE_POS);
    let (unit, first_pixel, first_channel) =
        (UNIT_POS as usize, pixel_tile * TILE_LEN, channel_tile * depth);

    let (y, x) = params.width.div_mod(min(first_pixel + unit % TILE_LEN, params.area - 1));
    let start = image * params.image_stride + y * params.row_stride + x * params.column_stride;
    #[unroll]
    for step in 0..step_count {
        let slot = unit / TILE_LEN + comptime!(step * UNITS_PER_CUBE / TILE_LEN);
        let channel = min(first_channel + slot, params.channel_count - 1);
        tile[unit % TILE_LEN * pitch + slot] = input[start + channel * params.channel_stride];
    }
    sync_cube();

    let channel = first_channel + unit % depth;
    #[unroll]
    for step in 0..step_count {
        let slot = unit / depth + comptime!(step * UNITS_PER_CUBE / depth);
        if channel < params.channel_count && first_pixel + slot < params.area {
            let pixel = image * params.area + first_pixel + slot;
            output[pixel * params.channel_count + channel] = tile[slot * pitch + unit % depth];
        }
    }
}
