//! The tile of the level-set kernels, as a pure function of the problem and the device limits.

use imgproc_plan::ops::levelset::MAX_KERNEL_RADIUS;

use crate::device::DeviceLimits;
use crate::device::launch::FULL_OCCUPANCY_UNIT_COUNT;

pub const UNITS_PER_CUBE: usize = 256;

/// The number of words in the accumulator of one region: its sum and its count.
pub const ACCUMULATOR_WORD_COUNT: usize = 2;

/// A unit adds its slices sequentially, so more would reduce the precision of its sums.
const MAX_SLICES_PER_CUBE: usize = 64;

/// The shape of the tile that a cube moves through a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LevelSetAlgorithm {
    /// 32 × 32 voxels of each slice.
    SquareTile,
    /// 16 × 32 voxels of each slice, which fits 16 KiB of shared memory at every radius.
    HalfTile,
    /// 256 voxels of each row, for a depth of 1. The rows take the role of slices.
    RowTile,
}

/// The part of each slice that a cube computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub width: usize,
    pub rows_per_unit: usize,
}

impl Tile {
    pub fn height(self) -> usize {
        UNITS_PER_CUBE / self.width * self.rows_per_unit
    }

    /// The height and the width with the halo for these numbers of taps.
    pub fn get_halo_size(
        self,
        vertical_tap_count: usize,
        horizontal_tap_count: usize,
    ) -> (usize, usize) {
        (self.height() + vertical_tap_count - 1, self.width + horizontal_tap_count - 1)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LevelSetProblem {
    /// `[N, D, H, W]`.
    pub shape: [usize; 4],
    /// For the depth, the height and the width.
    pub tap_counts: [usize; 3],
}

/// The tiling of the volumes. Slices, rows and columns here are those of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LevelSetSelection {
    pub tile: Tile,
    /// The tensor axes that are the kernels' volumes, slices, rows and columns.
    pub axis_order: [usize; 4],
    pub tile_column_count: usize,
    pub tile_row_count: usize,
    pub slices_per_cube: usize,
    pub cubes_per_volume: usize,
}

/// The fastest algorithm that supports the problem. There is one if no radius exceeds
/// [`MAX_KERNEL_RADIUS`].
pub fn select_level_set(
    problem: &LevelSetProblem,
    limits: &DeviceLimits,
) -> Option<LevelSetSelection> {
    use LevelSetAlgorithm::*;
    let preferred = if problem.shape[1] == 1 { RowTile } else { SquareTile };
    [preferred, HalfTile]
        .into_iter()
        .find_map(|algorithm| configure_level_set(problem, algorithm, limits))
}

/// The tiling for `algorithm`, if it supports the shape, and its registers and shared memory fit the
/// device.
pub fn configure_level_set(
    problem: &LevelSetProblem,
    algorithm: LevelSetAlgorithm,
    limits: &DeviceLimits,
) -> Option<LevelSetSelection> {
    // The registers of `resident_cube_count` cubes fit in one multiprocessor.
    let (width, rows_per_unit, resident_cube_count, axis_order) = match algorithm {
        LevelSetAlgorithm::SquareTile => (32, 4, 2, [0, 1, 2, 3]),
        LevelSetAlgorithm::HalfTile => (32, 2, 2, [0, 1, 2, 3]),
        // Exchanging the depth and the height keeps the outputs' layout only for one slice.
        LevelSetAlgorithm::RowTile if problem.shape[1] > 1 => return None,
        LevelSetAlgorithm::RowTile => (UNITS_PER_CUBE, 1, 6, [0, 2, 1, 3]),
    };
    let tile = Tile { width, rows_per_unit };
    let [volume_count, depth, height, width] = axis_order.map(|axis| problem.shape[axis]);
    let tap_counts = [1, 2, 3].map(|axis| problem.tap_counts[axis_order[axis] - 1]);
    if tap_counts.iter().any(|tap_count| tap_count / 2 > MAX_KERNEL_RADIUS)
        || count_shared_bytes(tile, tap_counts) > limits.max_shared_memory_bytes
    {
        return None;
    }

    let (tile_column_count, tile_row_count) =
        (width.div_ceil(tile.width), height.div_ceil(tile.height()));
    let count_cubes = |slices_per_cube: usize| {
        tile_column_count * tile_row_count * depth.div_ceil(slices_per_cube)
    };
    // Cubes run in waves, each of which takes one step for every slice of a cube and of its halo.
    let multiprocessor_count =
        limits.multiprocessor_count.unwrap_or(FULL_OCCUPANCY_UNIT_COUNT >> 10);
    let cubes_per_wave = resident_cube_count * multiprocessor_count;
    let count_steps = |&slices_per_cube: &usize| {
        let wave_count = (volume_count * count_cubes(slices_per_cube)).div_ceil(cubes_per_wave);
        wave_count * (slices_per_cube + tap_counts[0])
    };
    let slices_per_cube = (1..=depth.min(MAX_SLICES_PER_CUBE)).min_by_key(count_steps)?;
    Some(LevelSetSelection {
        tile,
        axis_order,
        tile_column_count,
        tile_row_count,
        slices_per_cube,
        cubes_per_volume: count_cubes(slices_per_cube),
    })
}

/// The size of the three shared arrays of `smooth_kernel`.
fn count_shared_bytes(
    tile: Tile,
    [_, vertical_tap_count, horizontal_tap_count]: [usize; 3],
) -> usize {
    let (halo_height, halo_width) = tile.get_halo_size(vertical_tap_count, horizontal_tap_count);
    let word_count = (halo_height * halo_width).next_multiple_of(UNITS_PER_CUBE)
        + halo_height * tile.width
        + ACCUMULATOR_WORD_COUNT * UNITS_PER_CUBE;
    word_count * size_of::<u32>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_tile(depth: usize, radius: usize, limits: &DeviceLimits) -> Option<Tile> {
        let tap_count = 2 * radius + 1;
        let tap_counts = [if depth == 1 { 1 } else { tap_count }, tap_count, tap_count];
        let problem = LevelSetProblem { shape: [1, depth, 256, 256], tap_counts };
        let tile = select_level_set(&problem, limits)?.tile;
        let tap_counts = if depth == 1 { [tap_count, 1, tap_count] } else { tap_counts };
        assert!(
            count_shared_bytes(tile, tap_counts) <= limits.max_shared_memory_bytes,
            "{problem:?}"
        );
        Some(tile)
    }

    #[test]
    fn selection_halves_tile_only_when_shared_memory_is_too_small() {
        for radius in 0..=MAX_KERNEL_RADIUS {
            let heights = [DeviceLimits::H100, DeviceLimits::WEBGPU_MINIMUM]
                .map(|limits| select_tile(256, radius, &limits).map(Tile::height));
            assert_eq!(
                heights,
                [Some(32), Some(if radius < 7 { 32 } else { 16 })],
                "radius {radius}"
            );
        }
    }

    #[test]
    fn selection_uses_row_tile_for_images_and_rejects_large_radius() {
        for limits in DeviceLimits::PROFILES {
            assert_eq!(select_tile(1, MAX_KERNEL_RADIUS, &limits).map(Tile::height), Some(1));
            assert_eq!(select_tile(1, MAX_KERNEL_RADIUS + 1, &limits), None);
            assert_eq!(select_tile(256, MAX_KERNEL_RADIUS + 1, &limits), None);
        }
    }
}
