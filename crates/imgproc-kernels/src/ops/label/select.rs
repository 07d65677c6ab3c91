//! The shape of the tiles that are labeled in shared memory.

use imgproc_plan::Foreground;
use imgproc_plan::ops::label::LabelPlan;

use crate::device::DeviceLimits;
use crate::primitives::bitmask::WORD_LEN;

/// The parents of a tile fill the shared memory that WebGPU guarantees.
pub const NODES_PER_TILE: usize = DeviceLimits::WEBGPU_MINIMUM.max_shared_memory_bytes / 4;

/// The preferred base-2 logarithms of the sides of a tile: slices, rows and words.
const IMAGE_TILE_SHIFTS: [usize; 3] = [0, 5, 3];
const VOLUME_TILE_SHIFTS: [usize; 3] = [3, 3, 2];

/// The maximum number of runs in a word.
pub fn get_max_run_count(foreground: Foreground, pixel_count: usize) -> usize {
    if foreground == Foreground::Labels { pixel_count } else { pixel_count.div_ceil(2) }
}

/// The base-2 logarithms of the sides of a tile, for a bitmask of `shape`. A tile has one unit for
/// each word. Where the input is smaller than a preferred side, the tile grows along another axis.
pub fn select_tile_shifts(plan: &LabelPlan, shape: [usize; 3]) -> [usize; 3] {
    let unit_count = NODES_PER_TILE / get_max_run_count(plan.foreground, WORD_LEN);
    let preferred = if plan.batch.size[0] > 1 { VOLUME_TILE_SHIFTS } else { IMAGE_TILE_SHIFTS };
    let covering = shape.map(|len| len.next_power_of_two().ilog2() as usize);
    let (mut shifts, mut remaining) = ([0; 3], unit_count.ilog2() as usize);
    for limits in [preferred, covering] {
        for axis in [2, 1, 0] {
            let step = (limits[axis].min(covering[axis]) - shifts[axis]).min(remaining);
            shifts[axis] += step;
            remaining -= step;
        }
    }
    shifts[0] += remaining;
    shifts
}

#[cfg(test)]
mod tests {
    use imgproc_plan::ops::label::Connectivity;

    use super::*;

    #[test]
    fn select_tile_shifts_fills_cube_for_any_shape() {
        let select =
            |shape @ [slice_count, height, width]: [usize; 3], connectivity, foreground| {
                let plan = LabelPlan::new(&shape, connectivity, foreground).unwrap();
                select_tile_shifts(&plan, [slice_count, height, width.div_ceil(WORD_LEN)])
            };
        let select_for_mask = |shape| select(shape, Connectivity::Eight, Foreground::Nonzero);
        assert_eq!(select_for_mask([16, 2160, 3840]), IMAGE_TILE_SHIFTS);
        assert_eq!(select_for_mask([5000, 28, 28]), [3, 5, 0]);
        assert_eq!(select_for_mask([1, 1, 1 << 20]), [0, 0, 8]);
        assert_eq!(select_for_mask([1, 1, 1]), [8, 0, 0]);
        assert_eq!(select([384, 512, 512], Connectivity::Six, Foreground::Labels), [2, 3, 2]);
    }
}
