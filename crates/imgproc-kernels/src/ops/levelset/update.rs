//! The kernel that applies the last update of a run.

use cubecl::prelude::*;

use super::params::{Input, Tiling};
use super::select::Tile;

/// Writes φ with its pending update to `output`. Each unit handles the voxels that it has in
/// `smooth_kernel`.
#[cube(launch, address_type = "dynamic")]
pub fn update_kernel<I: Numeric>(
    input: &Input<I>,
    tiling: &Tiling,
    output: &mut [f32],
    #[comptime] tile: Tile,
    #[define(I)] _type: ElemType,
) {
    let (origin, unit) = (tiling.get_origin(tile), UNIT_POS as usize);
    let volume = origin.volume;
    let update = input.load_pending_update(volume);
    let x = origin.x + unit % comptime!(tile.width);
    for z in origin.z..min(origin.z + tiling.slices_per_cube, tiling.depth) {
        #[unroll]
        for i in 0..comptime!(tile.rows_per_unit) {
            let y = origin.y + unit / comptime!(tile.width) * comptime!(tile.rows_per_unit) + i;
            if y < tiling.height && x < tiling.width {
                let value = input.data
                    [input.data_strides.get_offset(volume, y, x) + z * input.data_strides.slice];
                let phi = input.phi
                    [input.phi_strides.get_offset(volume, y, x) + z * input.phi_strides.slice];
                output[tiling.get_dense_offset(volume, z, y, x)] =
                    update.apply(phi, f32::cast_from(value));
            }
        }
    }
}
