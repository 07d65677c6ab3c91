//! The pass over the volumes of one iteration.

use cubecl::prelude::*;
use imgproc_plan::ops::levelset::ProgressField;

use super::params::{Input, Tiling, get_accumulator_config};
use super::select::{ACCUMULATOR_WORD_COUNT, Tile, UNITS_PER_CUBE};
use crate::primitives::math::{clear_top_bit, create_zeros};
use crate::primitives::reduce::Accumulator;

/// The Gaussian taps along each axis.
#[derive(CubeType, CubeLaunch)]
pub struct Taps {
    pub z: Sequence<f32>,
    pub y: Sequence<f32>,
    pub x: Sequence<f32>,
}

#[derive(CubeType, CubeLaunch)]
pub struct SmoothOutput {
    pub phi: Box<[f32]>,
    /// For each cube, the accumulators of the foreground and of the background.
    pub partials: Box<[u32]>,
}

/// The sum of those taps around `center` that are within `0..len`.
#[cube]
fn sum_taps_in_bounds(taps: &Sequence<f32>, center: usize, len: usize) -> f32 {
    let mut sum = 0.0f32;
    #[unroll]
    for tap in 0..comptime!(taps.len()) {
        sum += select(center + tap - comptime!(taps.len() / 2) < len, taps[tap], 0.0f32);
    }
    sum
}

/// A separable 3-D Gaussian with a sliding window across slices, fused with the previous update of φ
/// and with the first pass of a reduction of the data. For each slice of its tile and halo, a cube:
///
/// 1. applies the pending update to the prefetched φ, stores it in shared memory, and prefetches the
///    next slice;
/// 2. filters horizontally, into a second shared array;
/// 3. filters vertically, and adds the result to the partial sums of the slices in its registers;
/// 4. writes the slice that is now complete, and adds its data to the accumulator of each region.
///
/// Then the cube merges its accumulators for `progress_kernel`. A stopped volume's φ is copied.
/// Coordinates before the volume wrap around, so one comparison tests both bounds.
#[cube(launch_unchecked, address_type = "dynamic")]
pub fn smooth_kernel<I: Numeric>(
    input: &Input<I>,
    tiling: &Tiling,
    taps: &Taps,
    output: &mut SmoothOutput,
    #[comptime] tile: Tile,
    #[define(I)] _type: ElemType,
) {
    let (tile_width, rows_per_unit) = comptime!((tile.width, tile.rows_per_unit));
    let window_len = comptime!(taps.z.len());
    let (halo_height, halo_width) = comptime!(tile.get_halo_size(taps.y.len(), taps.x.len()));
    let load_count = comptime!((halo_height * halo_width).div_ceil(UNITS_PER_CUBE));
    let mut shared_tile = Shared::<[f32]>::new_slice(comptime!(load_count * UNITS_PER_CUBE));
    let mut filtered_rows = Shared::<[f32]>::new_slice(comptime!(halo_height * tile_width));
    let mut shared_partials =
        Shared::<[u32]>::new_slice(comptime!(ACCUMULATOR_WORD_COUNT * UNITS_PER_CUBE));

    let (origin, unit) = (tiling.get_origin(tile), UNIT_POS as usize);
    let volume = origin.volume;
    let (column, row) = (unit % tile_width, unit / tile_width * rows_per_unit);
    let is_running = input.load_progress(volume, comptime!(ProgressField::HasStopped)) == 0;
    let update = input.load_pending_update(volume);

    // A voxel outside the volume is loaded from offset 0, and replaced by zero.
    let mut is_in_bounds = Sequence::<bool>::new();
    let mut phi_offsets = Sequence::<usize>::new();
    let mut data_offsets = Sequence::<usize>::new();
    #[unroll]
    for load in 0..load_count {
        let index = load * UNITS_PER_CUBE + unit;
        let y = origin.y + index / halo_width - comptime!(taps.y.len() / 2);
        let x = origin.x + index % halo_width - comptime!(taps.x.len() / 2);
        let is_valid =
            y < tiling.height && x < tiling.width && index < comptime!(halo_height * halo_width);
        is_in_bounds.push(is_valid);
        phi_offsets.push(select(is_valid, input.phi_strides.get_offset(volume, y, x), 0usize));
        data_offsets.push(select(is_valid, input.data_strides.get_offset(volume, y, x), 0usize));
    }
    let mut row_scales = Sequence::<f32>::new();
    #[unroll]
    for i in 0..rows_per_unit {
        row_scales.push(
            1.0 / (sum_taps_in_bounds(&taps.y, origin.y + row + i, tiling.height)
                * sum_taps_in_bounds(&taps.x, origin.x + column, tiling.width)),
        );
    }
    let config = comptime!(get_accumulator_config());
    let mut window = create_zeros(comptime!(window_len * rows_per_unit));
    let mut inside = Accumulator::new(config);
    let mut outside = Accumulator::new(config);

    let mut prefetched_phi = Array::<f32>::new(load_count);
    let mut prefetched_data = Array::<I>::new(load_count);
    let first_z = origin.z - comptime!(window_len / 2);
    #[unroll]
    for load in 0..load_count {
        let z = select(first_z < tiling.depth, first_z, 0usize);
        prefetched_phi[load] = input.phi[phi_offsets[load] + z * input.phi_strides.slice];
        prefetched_data[load] = input.data[data_offsets[load] + z * input.data_strides.slice];
    }
    let tile_start = clear_top_bit(unit / tile_width * halo_width + column);
    let filtered_start = clear_top_bit(row * tile_width + column);

    for step in 0..tiling.slices_per_cube + comptime!(window_len - 1) {
        let z = first_z + step;
        let next_z = select(z + 1 < tiling.depth, z + 1, 0usize);
        #[unroll]
        for load in 0..load_count {
            let updated = update.apply(prefetched_phi[load], f32::cast_from(prefetched_data[load]));
            shared_tile[clear_top_bit(unit) + comptime!(load * UNITS_PER_CUBE)] =
                select(is_in_bounds[load] && z < tiling.depth, updated, 0.0f32);
        }
        #[unroll]
        for load in 0..load_count {
            prefetched_phi[load] = input.phi[phi_offsets[load] + next_z * input.phi_strides.slice];
            prefetched_data[load] =
                input.data[data_offsets[load] + next_z * input.data_strides.slice];
        }
        // Slice `z` is the last one in the window of slice `output_z`.
        let (output_z, x) = (z - comptime!(window_len / 2), origin.x + column);
        let has_output = output_z - origin.z < tiling.slices_per_cube
            && output_z < tiling.depth
            && x < tiling.width;
        let mut values = Sequence::<f32>::new();
        #[unroll]
        for i in 0..rows_per_unit {
            let y = origin.y + row + i;
            let offset =
                input.data_strides.get_offset(volume, y, x) + output_z * input.data_strides.slice;
            values.push(f32::cast_from(
                input.data[select(has_output && y < tiling.height, offset, 0usize)],
            ));
        }
        sync_cube();

        #[unroll]
        for block in 0..comptime!((halo_height * tile_width).div_ceil(UNITS_PER_CUBE)) {
            let block_row = comptime!(block * UNITS_PER_CUBE / tile_width);
            if block_row + unit / tile_width < halo_height {
                let mut sum = 0.0f32;
                #[unroll]
                for tap in 0..comptime!(taps.x.len()) {
                    sum += taps.x[tap]
                        * shared_tile[tile_start + comptime!(block_row * halo_width + tap)];
                }
                filtered_rows[clear_top_bit(unit) + comptime!(block * UNITS_PER_CUBE)] = sum;
            }
        }
        sync_cube();

        let slice_scale = 1.0 / sum_taps_in_bounds(&taps.z, output_z, tiling.depth);
        let mut is_inside = Sequence::<bool>::new();
        let mut is_outside = Sequence::<bool>::new();
        #[unroll]
        for i in 0..rows_per_unit {
            let mut filtered = 0.0f32;
            #[unroll]
            for tap in 0..comptime!(taps.y.len()) {
                filtered +=
                    taps.y[tap] * filtered_rows[filtered_start + comptime!((i + tap) * tile_width)];
            }
            // Entry `tap` of the window is the partial sum of slice `output_z + tap`.
            #[unroll]
            for tap in 0..window_len {
                let partial_sum = if comptime!(tap + 1 < window_len) {
                    window[comptime!((tap + 1) * rows_per_unit + i)]
                } else {
                    0.0f32.runtime()
                };
                window[comptime!(tap * rows_per_unit + i)] = partial_sum + taps.z[tap] * filtered;
            }
            let (y, smoothed) = (origin.y + row + i, window[i] * row_scales[i] * slice_scale);
            let is_output = has_output && y < tiling.height;
            is_inside.push(is_output && smoothed > 0.0);
            is_outside.push(is_output && smoothed <= 0.0);
            if is_output {
                let offset = tiling.get_dense_offset(volume, output_z, y, x);
                if is_running {
                    output.phi[offset] = smoothed;
                } else {
                    output.phi[offset] = input.phi[input.phi_strides.get_offset(volume, y, x)
                        + output_z * input.phi_strides.slice];
                }
            }
        }
        inside.merge(&Accumulator::from_values(&values, &is_inside, false, config));
        outside.merge(&Accumulator::from_values(&values, &is_outside, false, config));
    }

    inside.merge_group(&mut shared_partials, unit, UNITS_PER_CUBE, 1usize);
    outside.merge_group(&mut shared_partials, unit, UNITS_PER_CUBE, 1usize);
    if unit == 0 {
        let partial_count = 2 * tiling.volume_count * tiling.cubes_per_volume;
        inside.store(&mut output.partials, 2 * origin.cube_index, partial_count);
        outside.store(&mut output.partials, 2 * origin.cube_index + 1, partial_count);
    }
}
