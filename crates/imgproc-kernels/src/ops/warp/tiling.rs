//! The division of output images among cubes and units.
//!
//! A cube computes a rectangular tile, because the source pixels of a rectangle are close together at
//! any rotation, and so share cache lines.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::device::KernelClient;
use crate::device::launch::get_launch_size;

pub(super) const UNITS_PER_CUBE: usize = 256;

/// The preferred width of the tile of a warp: one plane stores one contiguous run of a row.
pub(super) const TILE_WIDTH: usize = 32;

/// The arrangement of the units of a cube. The counts of units are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TileShape {
    /// The number of units along a row.
    pub column_count: usize,
    /// The number of units along a column.
    pub row_count: usize,
    /// The number of consecutive rows that one unit computes.
    pub rows_per_unit: usize,
    /// The number of units that share the channels of one pixel.
    pub lane_count: usize,
    /// Whether those units are consecutive, as the channels of interleaved pixels are.
    pub has_adjacent_lanes: bool,
}

impl TileShape {
    /// The shape for outputs of `size`, with at least `min_lane_count` adjacent lanes. It is
    /// `preferred_width` wide unless the output is narrower, or too low for the other units. Units
    /// that the output has no pixels for become further lanes.
    pub fn new(
        [height, width]: [usize; 2],
        preferred_width: usize,
        rows_per_unit: usize,
        min_lane_count: usize,
    ) -> Self {
        let pixel_count = UNITS_PER_CUBE / min_lane_count;
        let [max_row_count, max_column_count] =
            [height.div_ceil(rows_per_unit), width].map(usize::next_power_of_two);
        let row_count =
            max_row_count.min(pixel_count / preferred_width.min(max_column_count).min(pixel_count));
        let column_count = max_column_count.min(pixel_count / row_count);
        let lane_count = UNITS_PER_CUBE / (row_count * column_count);
        let has_adjacent_lanes = min_lane_count > 1;
        Self { column_count, row_count, rows_per_unit, lane_count, has_adjacent_lanes }
    }

    /// Turns rows into lanes, up to `max_lane_count`, while over an eighth of the rows of the tiles are
    /// beyond `height`.
    pub fn fit_height(mut self, height: usize, max_lane_count: usize) -> Self {
        while !self.has_adjacent_lanes
            && self.row_count > 1
            && 2 * self.lane_count <= max_lane_count
            && 7 * height.next_multiple_of(self.row_count * self.rows_per_unit) > 8 * height
        {
            (self.row_count, self.lane_count) = (self.row_count / 2, self.lane_count * 2);
        }
        self
    }

    /// The same width with a single lane, for a kernel whose units compute whole pixels.
    pub fn without_lanes(self) -> Self {
        Self { row_count: self.row_count * self.lane_count, lane_count: 1, ..self }
    }

    /// The numbers of rows and columns of tiles that cover an output of `size`.
    pub fn count_tiles(&self, [height, width]: [usize; 2]) -> [usize; 2] {
        [height.div_ceil(self.row_count * self.rows_per_unit), width.div_ceil(self.column_count)]
    }

    /// The launch size and the kernel argument for `layer_count` outputs of `size`.
    pub fn bind(
        &self,
        client: &KernelClient,
        size: [usize; 2],
        layer_count: usize,
    ) -> (CubeCount, CubeDim, TilingLaunch) {
        let [tile_row_count, tile_column_count] = self.count_tiles(size);
        let cube_count = layer_count * tile_row_count * tile_column_count;
        let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
        let [column_bits, row_bits, lane_bits] =
            [self.column_count, self.row_count, self.lane_count].map(usize::ilog2);
        let (column_shift, lane_shift) =
            if self.has_adjacent_lanes { (lane_bits, 0) } else { (0, column_bits + row_bits) };
        let tiling = TilingLaunch {
            tile_column_count,
            tile_row_count,
            column_shift,
            row_shift: column_shift + column_bits,
            lane_shift,
            column_count: self.column_count as u32,
            row_count: self.row_count as u32,
            lane_count: self.lane_count as u32,
            rows_per_unit: self.rows_per_unit as u32,
            height: size[0] as u32,
            width: size[1] as u32,
            layer_count,
        };
        (cube_count, cube_dim, tiling)
    }
}

/// A [`TileShape`] on the device, with the outputs that it covers. A *layer* is one such output.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Tiling {
    tile_column_count: FastDivmod<usize>,
    tile_row_count: FastDivmod<usize>,
    column_shift: u32,
    /// Without adjacent lanes, this is the logarithm of `column_count`.
    pub row_shift: u32,
    lane_shift: u32,
    pub column_count: u32,
    row_count: u32,
    pub lane_count: u32,
    pub rows_per_unit: u32,
    pub height: u32,
    pub width: u32,
    pub layer_count: usize,
}

/// The outputs of one unit. Any of the indices may be beyond the output.
#[derive(CubeType)]
pub(super) struct WorkItem {
    pub layer: usize,
    /// The first row of the cube's tile.
    pub tile_top: u32,
    /// The first column of the cube's tile.
    pub tile_left: u32,
    /// The first row of the unit.
    pub top: u32,
    pub column: u32,
    pub lane: u32,
}

#[cube]
impl Tiling {
    /// The outputs of the calling unit.
    pub fn locate_unit(&self) -> WorkItem {
        let (outer_index, tile_column) = self.tile_column_count.div_mod(CUBE_POS);
        let (layer, tile_row) = self.tile_row_count.div_mod(outer_index);
        let tile_top = tile_row as u32 * self.row_count * self.rows_per_unit;
        let tile_left = tile_column as u32 * self.column_count;
        let row_in_tile = (UNIT_POS >> self.row_shift) & (self.row_count - 1);
        WorkItem {
            layer,
            tile_top,
            tile_left,
            top: tile_top + row_in_tile * self.rows_per_unit,
            column: tile_left + ((UNIT_POS >> self.column_shift) & (self.column_count - 1)),
            lane: (UNIT_POS >> self.lane_shift) & (self.lane_count - 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_height_trades_idle_rows_for_lanes() {
        for (height, max_lane_count, expected) in
            [(19, 8, [2, 4]), (19, 2, [4, 2]), (1080, 8, [8, 1])]
        {
            let shape = TileShape::new([height, 23], 32, 2, 1).fit_height(height, max_lane_count);
            assert_eq!([shape.row_count, shape.lane_count], expected);
        }
    }

    #[test]
    fn tile_shape_uses_every_unit_and_follows_the_output() {
        for (size, min_lane_count, expected) in [
            ([1080, 1920], 1, [32, 8, 1]),
            ([1, 5000], 1, [256, 1, 1]),
            ([5000, 3], 1, [4, 64, 1]),
            ([7, 7], 1, [8, 4, 8]),
            ([1080, 1920], 16, [16, 1, 16]),
        ] {
            let shape = TileShape::new(size, 32, 2, min_lane_count);
            assert_eq!([shape.column_count, shape.row_count, shape.lane_count], expected);
        }
    }
}
