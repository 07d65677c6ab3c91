//! The compile-time and run-time arguments of the shared-tile kernel.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::device::DeviceLimits;
use crate::device::types::VECTOR_BYTES;
use crate::ops::resize::row_groups::GROUP_LEN;

/// The source values of a row that one cube loads. Half as many were up to 6% slower, and twice as
/// many up to 20%.
const VALUES_PER_CUBE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedTileBlueprint {
    /// The source values of a row that one unit sums in the vertical pass.
    pub lane_count: usize,
    /// The number of units in a cube.
    pub unit_count: usize,
}

impl SharedTileBlueprint {
    pub fn new(elem: ElemType, limits: &DeviceLimits) -> Self {
        // On wgpu, vectors longer than its native ones were up to 25% slower.
        let lane_count = (VECTOR_BYTES / elem.size()).min(limits.max_vector_size);
        Self { lane_count, unit_count: VALUES_PER_CUBE / lane_count }
    }

    /// The number of f32 values in a row of shared memory.
    pub fn shared_tile_pitch(self) -> usize {
        self.unit_count * self.lane_count
    }

    /// The number of f32 values in shared memory.
    pub fn shared_tile_len(self) -> usize {
        GROUP_LEN * self.shared_tile_pitch()
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct SharedTileParams {
    pub units_per_tile_divisor: FastDivmod<usize>,
    pub units_per_tile: usize,
    pub tiles_per_cube: usize,
    /// The number of tiles in a row.
    pub tile_count: FastDivmod<usize>,
    /// The index of the first tile's record in the row table.
    pub first_tile_record: usize,
    /// The number of row groups in an image.
    pub group_count: FastDivmod<usize>,
    pub channel_count_divisor: FastDivmod<usize>,
    pub channel_count: usize,
    pub image_count: usize,
    pub output_height: usize,
    pub output_pitch: usize,
    pub fill: f32,
}
