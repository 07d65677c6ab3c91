//! The arguments that the level-set kernels share.

use cubecl::prelude::*;
use imgproc_plan::ops::levelset::{PhiUpdate, ProgressField};
use imgproc_plan::ops::reduce::Statistic;

use super::select::Tile;
use crate::primitives::reduce::AccumulatorConfig;

/// The accumulator of one region. The smoothing kernel has no registers for overflow handling, so a
/// volume whose sum overflows stops, and the caller repeats the run with scaled data.
pub fn get_accumulator_config() -> AccumulatorConfig {
    let tracked = [Statistic::Sum, Statistic::Count].into_iter().collect();
    AccumulatorConfig { tracked, handles_overflow: false, allows_fast_math: false }
}

/// The index of `field` of the record of `volume` in a progress buffer.
#[cube]
pub fn get_progress_index(volume: usize, #[comptime] field: ProgressField) -> usize {
    volume * ProgressField::COUNT + comptime!(field as usize)
}

/// The data, and the state after the previous iteration.
#[derive(CubeType, CubeLaunch)]
pub struct Input<I: Numeric> {
    pub data: Box<[I]>,
    pub phi: Box<[f32]>,
    pub means: Box<[f32]>,
    pub progress: Box<[u32]>,
    pub data_strides: VolumeStrides,
    pub phi_strides: VolumeStrides,
    pub delta: f32,
    pub threshold: f32,
}

#[cube]
impl<I: Numeric> Input<I> {
    pub fn load_progress(&self, volume: usize, #[comptime] field: ProgressField) -> u32 {
        self.progress[get_progress_index(volume, field)]
    }

    /// The update of the previous iteration, which `phi` does not include yet.
    pub fn load_pending_update(&self, volume: usize) -> PhiUpdate {
        let is_first = self.load_progress(volume, comptime!(ProgressField::IterationCount)) == 0;
        let ratio =
            f32::cast_from(self.load_progress(volume, comptime!(ProgressField::InsideCount)))
                / f32::cast_from(
                    self.load_progress(volume, comptime!(ProgressField::OutsideCount)),
                );
        let (inside_mean, outside_mean) = (self.means[2 * volume], self.means[2 * volume + 1]);
        PhiUpdate::new(inside_mean, outside_mean, ratio, is_first, self.delta, self.threshold)
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct VolumeStrides {
    pub volume: usize,
    pub slice: usize,
    pub row: usize,
    pub column: usize,
}

#[cube]
impl VolumeStrides {
    /// The buffer offset of a voxel of slice 0.
    pub fn get_offset(&self, volume: usize, y: usize, x: usize) -> usize {
        volume * self.volume + y * self.row + x * self.column
    }
}

/// The shape of the volumes and their division among cubes.
#[derive(CubeType, CubeLaunch)]
pub struct Tiling {
    pub volume_count: usize,
    pub depth: usize,
    pub height: usize,
    pub width: usize,
    pub tile_column_count: usize,
    pub tile_row_count: usize,
    pub cubes_per_volume: usize,
    pub slices_per_cube: usize,
}

/// The first voxel of a cube's tile.
#[derive(CubeType)]
pub struct TileOrigin {
    pub cube_index: usize,
    pub volume: usize,
    pub z: usize,
    pub y: usize,
    pub x: usize,
}

#[cube]
impl Tiling {
    /// The origin of this cube's tile. Extra cubes repeat the last tile.
    pub fn get_origin(&self, #[comptime] tile: Tile) -> TileOrigin {
        let cube_index = min(CUBE_POS, self.volume_count * self.cubes_per_volume - 1);
        let index = cube_index % self.cubes_per_volume;
        TileOrigin {
            cube_index,
            volume: cube_index / self.cubes_per_volume,
            z: index / (self.tile_column_count * self.tile_row_count) * self.slices_per_cube,
            y: index / self.tile_column_count % self.tile_row_count * comptime!(tile.height()),
            x: index % self.tile_column_count * comptime!(tile.width),
        }
    }

    /// The offset of a voxel in an output, which is dense in the kernels' axis order.
    pub fn get_dense_offset(&self, volume: usize, z: usize, y: usize, x: usize) -> usize {
        ((volume * self.depth + z) * self.height + y) * self.width + x
    }
}
