//! The tables and the launch of the shared-tile kernel.

use cubecl::prelude::ElemType;
use imgproc_plan::ops::resize::Step;
use imgproc_plan::{Taps, Window};

use super::blueprint::{SharedTileBlueprint, SharedTileParamsLaunch};
use super::kernel::shared_tile_kernel;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type};
use crate::device::{KernelClient, TableUploader};
use crate::ops::resize::column_windows::{CHUNK_LEN, PaddedWindow, encode_column_windows};
use crate::ops::resize::problem::{OutputSpec, ResizeProblem};
use crate::ops::resize::row_groups::{GROUP_LEN, encode_row_groups};
use crate::ops::resize::tables::TableHandles;
use crate::primitives::image::Image;
use crate::primitives::view::bind_view;

/// The shared-tile kernel with its tables on the device.
pub struct SharedTile {
    /// The row table has the row groups, and then the tiles.
    tables: TableHandles,
    first_tile_record: usize,
    tile_count: usize,
    units_per_tile: usize,
    blueprint: SharedTileBlueprint,
    rounded_elem: ElemType,
}

impl SharedTile {
    /// Chooses the tile width that needs the fewest units, and uploads the tables.
    pub fn new(
        uploader: &mut TableUploader,
        problem: &ResizeProblem,
        blueprint @ SharedTileBlueprint { lane_count, unit_count }: SharedTileBlueprint,
    ) -> Self {
        let (Step { rows, columns, .. }, channel_count) =
            (problem.step, problem.input.channel_count);
        let try_tile_width = |units_per_tile: usize| {
            let capacity = units_per_tile * lane_count;
            Some((units_per_tile, split_into_tiles(columns, channel_count, lane_count, capacity)?))
        };
        let (units_per_tile, tiles) = (2..=unit_count.ilog2())
            .rev()
            .filter_map(|log| try_tile_width(1 << log))
            .min_by_key(|(units_per_tile, tiles)| units_per_tile * tiles.len())
            .expect("a window fits in a cube");
        let mut row_table = Vec::new();
        encode_row_groups(rows, false, &mut row_table);
        let first_tile_record = row_table.len();
        row_table.extend(&tiles);
        let column_table = encode_column_windows(&pad_windows(columns, channel_count));
        let tables = TableHandles::upload(uploader, &row_table, &column_table, columns);
        Self {
            tables,
            first_tile_record,
            tile_count: tiles.len(),
            units_per_tile,
            blueprint,
            rounded_elem: problem.rounded_elem(),
        }
    }

    /// Resizes `input`, whose size must be the source size of the tables.
    pub fn resize(&self, client: &KernelClient, input: &Image, spec: OutputSpec) -> Image {
        let SharedTileBlueprint { lane_count, unit_count } = self.blueprint;
        let output = input.empty_like(client, spec.size, spec.elem, 1);
        let (image_count, channel_count) = (input.layout.image_count(), input.layout.channels.len);
        let group_count = spec.size[0].div_ceil(GROUP_LEN);
        let tiles_per_cube = unit_count / self.units_per_tile;
        let cube_count = (image_count * group_count * self.tile_count).div_ceil(tiles_per_cube);
        let (cube_count, cube_dim) = get_launch_size(client, cube_count, unit_count);
        let vector_size = if input.supports_vector_loads(lane_count) { lane_count } else { 1 };
        let elem = input.tensor.dtype;
        // SAFETY: tiles and groups are within the source, whose size the caller has checked, and
        // vectors are loaded only if they are within the buffer. The source range of a tile fits in
        // its part of shared memory. Writes are to existing rows of existing images.
        unsafe {
            shared_tile_kernel::launch_unchecked(
                client,
                cube_count,
                cube_dim,
                select_address_type(&input.tensor, &output.tensor),
                vector_size,
                bind_buffer(&input.tensor.handle, elem.size()),
                bind_buffer(&output.tensor.handle, spec.elem.size()),
                self.tables.bind(),
                bind_view(&input.layout),
                SharedTileParamsLaunch {
                    units_per_tile_divisor: self.units_per_tile,
                    units_per_tile: self.units_per_tile,
                    tiles_per_cube,
                    tile_count: self.tile_count,
                    first_tile_record: self.first_tile_record,
                    group_count,
                    channel_count_divisor: channel_count,
                    channel_count,
                    image_count,
                    output_height: spec.size[0],
                    output_pitch: output.pitch(),
                    fill: spec.fill,
                },
                self.blueprint,
                self.rounded_elem,
                [elem, spec.elem],
            );
        }
        output
    }
}

/// Splits a row into tiles `[output start, output end, source start, source end]`, counted in
/// values, each as long as `capacity` allows. It returns `None` if one window exceeds `capacity`.
fn split_into_tiles(
    columns: &Taps,
    channel_count: usize,
    lane_count: usize,
    capacity: usize,
) -> Option<Vec<[u32; 4]>> {
    let fits = |start: usize, end: usize| end.saturating_sub(start) <= capacity;
    let mut tiles: Vec<[usize; 4]> = Vec::new();
    for (x, window) in columns.windows().enumerate() {
        let span = window.span();
        let [start, end] = match span.is_empty() {
            true => [usize::MAX, 0],
            false => {
                [span.start * channel_count / lane_count * lane_count, span.end * channel_count]
            }
        };
        match tiles.last_mut() {
            Some([output_start, output_end, source_start, source_end])
                if fits(start.min(*source_start), end.max(*source_end))
                    && *output_end - *output_start < capacity =>
            {
                *output_end += channel_count;
                (*source_start, *source_end) = (start.min(*source_start), end.max(*source_end));
            }
            _ if fits(start, end) => {
                tiles.push([x * channel_count, (x + 1) * channel_count, start, end]);
            }
            _ => return None,
        }
    }
    let encode_tile = |[output_start, output_end, source_start, source_end]: [usize; 4]| {
        [output_start, output_end, source_start.min(source_end), source_end].map(|i| i as u32)
    };
    Some(tiles.into_iter().map(encode_tile).collect())
}

/// For each channel of each entry, a window over the interleaved values of a row that starts on a
/// multiple of `CHUNK_LEN`. The values of other channels have zero weights.
fn pad_windows(columns: &Taps, channel_count: usize) -> Vec<PaddedWindow> {
    let pad_window = |window: Window, channel: usize| {
        let start = window.first * channel_count + channel;
        let mut weights = Vec::new();
        for (tap, weight) in window.weights.iter().enumerate() {
            weights.resize(start % CHUNK_LEN + tap * channel_count, 0);
            weights.push(weight.to_bits());
        }
        PaddedWindow { first: start - start % CHUNK_LEN, weights }
    };
    columns
        .entries()
        .flat_map(|window| (0..channel_count).map(move |channel| pad_window(window, channel)))
        .collect()
}
