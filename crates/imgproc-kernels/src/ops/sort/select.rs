//! The tiles and runs of top-k.

use imgproc_plan::ops::sort::SortPlan;

use crate::device::DeviceLimits;
use crate::primitives::sorted_runs::RunShape;

/// A tile of twice as many entries of four words fits the shared memory that WebGPU guarantees.
const MAX_UNITS_PER_CUBE: usize = 512;

/// The number of entries that a cube sorts: two for each unit.
pub fn select_tile_len(limits: &DeviceLimits) -> usize {
    2 << limits.max_units_per_cube.min(MAX_UNITS_PER_CUBE).ilog2()
}

/// The runs that the tiles of an input of `value_bytes` become.
pub fn get_run_shape(plan: &SortPlan, value_bytes: usize, limits: &DeviceLimits) -> RunShape {
    let tile_len = select_tile_len(limits);
    RunShape {
        segment_count: plan.row_count(),
        runs_per_segment: plan.row_len().div_ceil(tile_len),
        capacity: plan.k.min(tile_len),
        words_per_entry: if value_bytes == 8 { 4 } else { 2 },
    }
}

/// The length in words of the largest scratch buffer of [`top_k`](super::top_k).
pub fn get_scratch_word_count(plan: &SortPlan, value_bytes: usize, limits: &DeviceLimits) -> usize {
    get_run_shape(plan, value_bytes, limits).get_max_word_count(plan.k)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn select_tile_len_fits_cube_and_shared_memory() {
        assert_eq!(select_tile_len(&DeviceLimits::H100), 1024);
        assert_eq!(select_tile_len(&DeviceLimits::WEBGPU_MINIMUM), 512);
    }
}
