//! The rotation of frames. It has a launch of its own, because a resampling kernel would have to read
//! or write columns, which does not coalesce.

use std::sync::Arc;

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::preprocess::{CHANNEL_COUNT, FrameSet, PreprocessPlan};

use crate::device::launch::{allocate_tensor, bind_buffer, get_launch_size, select_address_type};
use crate::device::types::{Record, U8};
use crate::device::{KernelClient, get_tables};
use crate::primitives::frames::{FrameConfig, FrameReader, bind_frame_reader, load_frame_pixel};
use crate::primitives::image::Image;

/// A plane reads or writes one row of a tile.
const TILE_SIDE: usize = 32;
const UNITS_PER_CUBE: usize = 256;
const ROWS_PER_STEP: usize = UNITS_PER_CUBE / TILE_SIDE;
/// With an odd pitch, the values of a column are in different banks of shared memory.
const TILE_PITCH: usize = TILE_SIDE + 1;

/// Converts `frames` to the `rotated` frames of `plan`, which have one word for each pixel. The
/// channels keep their order.
pub(super) fn rotate_frames(
    client: &KernelClient,
    frames: &Image,
    plan: &Arc<PreprocessPlan>,
    rotated: &FrameSet,
) -> TensorHandle {
    // The key differs in type from that of the plan's other tables.
    let (frame_table, tiles_per_frame) = &*get_tables(client, [plan.clone()], |uploader| {
        let count_tiles = |size: [usize; 2]| size.map(|side| side.div_ceil(TILE_SIDE));
        let tile_counts = plan.frames().sizes().map(count_tiles);
        let layouts = rotated.frame_layouts().iter().zip(tile_counts.clone()).enumerate();
        let records: Vec<_> = layouts
            .map(|(index, (layout, [_, column_count]))| {
                [layout.offset / 4, plan.is_rotated(index).into(), column_count, 0]
                    .map(|v| v as u32)
            })
            .collect();
        (uploader.upload(&records), tile_counts.map(|[y, x]| y * x).fold(0, usize::max))
    });
    let output = allocate_tensor(client, [rotated.byte_count()], U8);
    let frame_count = rotated.frame_layouts().len();
    let (cube_count, cube_dim) =
        get_launch_size(client, frame_count * tiles_per_frame, UNITS_PER_CUBE);
    let item_type = client.limits.get_storage_type(U8);
    rotate_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(&frames.tensor, &output),
        bind_buffer(&frames.tensor.handle, item_type.size()),
        bind_buffer(&output.handle, 4),
        bind_frame_reader(client, frames, plan.frames()),
        RotateParamsLaunch {
            frame_table: bind_buffer(frame_table, 4),
            tiles_per_frame: *tiles_per_frame,
            frame_count,
        },
        FrameConfig::new(&client.limits, plan.frames().format()),
        item_type,
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct RotateParams {
    /// For each frame, `[first output word, 1 if it is rotated, tiles in a row, 0]`.
    frame_table: Box<[Record]>,
    /// The tile count of the largest frame.
    tiles_per_frame: FastDivmod<usize>,
    frame_count: usize,
}

/// A tiled transposition. A cube has one tile of one frame.
///
/// 1. It loads the rows of the tile into shared memory, with one word for each pixel.
/// 2. It stores the tile's columns from the bottom up as rows, or its rows if the frame is not rotated.
///
/// There is a barrier between them, so idle units must not return early.
#[cube(launch, address_type = "dynamic")]
fn rotate_kernel<I: Numeric>(
    frames: &[I],
    output: &mut [u32],
    reader: &FrameReader,
    params: &RotateParams,
    #[comptime] config: FrameConfig,
    #[define(I)] _item_type: ElemType,
) {
    let mut tile = Shared::<[u32]>::new_slice(comptime!(TILE_SIDE * TILE_PITCH));
    let (cube_frame, tile_index) = params.tiles_per_frame.div_mod(CUBE_POS);
    let frame_index = min(cube_frame, params.frame_count - 1);
    let (frame, record) = (reader.get_frame(frame_index), params.frame_table[frame_index]);
    let height = select(cube_frame < params.frame_count, frame.height as usize, 0usize);
    let (width, tiles_per_row) = (frame.width as usize, record.extract(2usize) as usize);
    let top = tile_index / tiles_per_row * TILE_SIDE;
    let left = tile_index % tiles_per_row * TILE_SIDE;
    let (first_line, lane) = (UNIT_POS as usize / TILE_SIDE, UNIT_POS as usize % TILE_SIDE);

    #[unroll]
    for step in 0..comptime!(TILE_SIDE / ROWS_PER_STEP) {
        let line = first_line + step * ROWS_PER_STEP;
        if top + line < height && left + lane < width {
            let row = frame.get_row_offsets(top + line);
            let pixel = load_frame_pixel::<I>(frames, reader, &row, left + lane, config);
            let mut word = 0u32;
            #[unroll]
            for channel in 0..CHANNEL_COUNT {
                word |=
                    u32::cast_from(pixel.extract(channel) + 0.5) << comptime!(8 * channel as u32);
            }
            tile[line * TILE_PITCH + lane] = word;
        }
    }
    sync_cube();

    let is_rotated = record.extract(1usize) != 0;
    #[unroll]
    for step in 0..comptime!(TILE_SIDE / ROWS_PER_STEP) {
        let line = first_line + step * ROWS_PER_STEP;
        let tile_y = select(is_rotated, comptime!(TILE_SIDE - 1) - lane, line);
        let tile_x = select(is_rotated, line, lane);
        let (y, x) = (top + tile_y, left + tile_x);
        if y < height && x < width {
            let index = select(is_rotated, x * height + (height - 1 - y), y * width + x);
            output[record.extract(0usize) as usize + index] = tile[tile_y * TILE_PITCH + tile_x];
        }
    }
}
