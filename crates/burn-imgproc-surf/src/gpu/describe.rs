//! Descriptors, in two launches. One window can have a thousand times as many samples as another,
//! so the first launch balances the load by computing only one row of a patch in each cube.

use cubecl::prelude::*;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::device::launch::{allocate_tensor, get_launch_size, select_address_type};
use imgproc_kernels::device::types::F32;

use super::common::{bind_scale_space, bind_table, bind_words, fits_webgpu_minimum, slice_from};
use crate::math::descriptor::{
    compute_descriptor_value, compute_inverse_norm, compute_patch_pixel, get_overlap,
    get_sample_range, get_window, sum_window_column,
};
use crate::math::scale_space::ScaleSpace;
use crate::math::table::PATCH_SIDE;
use crate::options::SurfOptions;

/// Half of all windows are at most this wide.
const UNITS_PER_PATCH_ROW: usize = 64;

const MAX_DESCRIPTOR_LEN: usize = 128;

/// The patches of this many keypoints take 58 MB.
const MAX_BATCH_LEN: usize = 1 << 15;

const _: () = assert!(fits_webgpu_minimum(UNITS_PER_PATCH_ROW, UNITS_PER_PATCH_ROW));
const _: () = assert!(fits_webgpu_minimum(MAX_DESCRIPTOR_LEN, MAX_DESCRIPTOR_LEN));

pub fn compute_descriptors(
    client: &KernelClient,
    keypoints: &TensorHandle,
    quads: &TensorHandle,
    scale_space: ScaleSpace,
    options: SurfOptions,
) -> TensorHandle {
    let [image_count, row_count, _] = keypoints.shape().dims();
    let (keypoint_count, descriptor_len) = (image_count * row_count, options.descriptor_len());
    let descriptors = allocate_tensor(client, [image_count, row_count, descriptor_len], F32);
    let patches =
        allocate_tensor(client, [MAX_BATCH_LEN.min(keypoint_count), PATCH_SIDE, PATCH_SIDE], F32);
    let address_type = select_address_type(quads, &descriptors);
    for batch_start in (0..keypoint_count).step_by(MAX_BATCH_LEN) {
        let batch_len = MAX_BATCH_LEN.min(keypoint_count - batch_start);
        let (cube_count, cube_dim) =
            get_launch_size(client, batch_len * PATCH_SIDE, UNITS_PER_PATCH_ROW);
        patch_kernel::launch(
            client,
            cube_count,
            cube_dim,
            address_type,
            PatchParamsLaunch {
                keypoints: bind_words(keypoints),
                quads: bind_words(quads),
                scale_space: bind_scale_space(scale_space, quads),
                batch_start,
                batch_len,
                row_count,
            },
            bind_words(&patches),
            options.upright,
        );
        let (cube_count, cube_dim) = get_launch_size(client, batch_len, descriptor_len);
        descriptor_kernel::launch(
            client,
            cube_count,
            cube_dim,
            address_type,
            DescriptorParamsLaunch {
                patches: bind_words(&patches),
                table: bind_table(client, scale_space),
                batch_start,
                batch_len,
            },
            bind_words(&descriptors),
            descriptor_len,
        );
    }
    descriptors
}

#[derive(CubeType, CubeLaunch)]
struct PatchParams {
    keypoints: Box<[f32]>,
    quads: Box<[u32]>,
    scale_space: ScaleSpace,
    batch_start: usize,
    batch_len: usize,
    /// The number of keypoints for each image.
    row_count: usize,
}

/// Area averaging. Each cube computes one row of one patch, in chunks of the window's columns:
///
/// 1. Each unit sums the samples of one column into shared memory.
/// 2. One unit for each pixel of the row adds the columns that the pixel overlaps.
///
/// There are barriers, so surplus cubes repeat the last row. For the largest keypoint, a unit's
/// loops have about 17,000 iterations in total, which is within `MAX_WGPU_LOOP_ITERATIONS`.
#[cube(launch, address_type = "dynamic")]
fn patch_kernel(params: &PatchParams, patches: &mut [f32], #[comptime] upright: bool) {
    let mut column_sums = Shared::<[u32]>::new_slice(UNITS_PER_PATCH_ROW);
    let (unit, cube) = (UNIT_POS as usize, min(CUBE_POS, params.batch_len * PATCH_SIDE - 1));
    let (keypoint, patch_row) = (params.batch_start + cube / PATCH_SIDE, cube % PATCH_SIDE);
    let scale_space = &params.scale_space;
    let window = get_window(&params.keypoints, keypoint, scale_space, upright);
    let image_start = keypoint / params.row_count * scale_space.height * scale_space.width;
    let quads = slice_from::<u32>(&params.quads, image_start);
    let (start, end) = get_sample_range(window.side, unit);
    let mut weighted_sum = 0u32;
    for chunk_start in range_stepped(0usize, window.side, UNITS_PER_PATCH_ROW) {
        if chunk_start + unit < window.side {
            column_sums[unit] =
                sum_window_column(quads, scale_space, &window, patch_row, chunk_start + unit);
        }
        sync_cube();
        if unit < PATCH_SIDE {
            for column in max(start, chunk_start)..min(end, chunk_start + UNITS_PER_PATCH_ROW) {
                weighted_sum +=
                    get_overlap(window.side, unit, column) * column_sums[column - chunk_start];
            }
        }
        sync_cube();
    }
    if unit < PATCH_SIDE {
        patches[cube * PATCH_SIDE + unit] = compute_patch_pixel(weighted_sum, window.side);
    }
}

#[derive(CubeType, CubeLaunch)]
struct DescriptorParams {
    patches: Box<[f32]>,
    table: Box<[u32]>,
    batch_start: usize,
    batch_len: usize,
}

/// Each cube computes one descriptor from its patch.
///
/// 1. Each unit computes one value into shared memory.
/// 2. Each unit computes the norm of all values, and stores its normalized value.
///
/// There is a barrier, so surplus cubes repeat the last descriptor.
#[cube(launch, address_type = "dynamic")]
fn descriptor_kernel(params: &DescriptorParams, descriptors: &mut [f32], #[comptime] len: usize) {
    let mut values = Shared::<[f32]>::new_slice(len);
    let (unit, cube) = (UNIT_POS as usize, min(CUBE_POS, params.batch_len - 1));
    let patch = slice_from::<f32>(&params.patches, cube * PATCH_SIDE * PATCH_SIDE);
    let is_extended = comptime!(len == MAX_DESCRIPTOR_LEN);
    values[unit] = compute_descriptor_value(patch, &params.table, unit, is_extended);
    sync_cube();
    descriptors[(params.batch_start + cube) * len + unit] =
        values[unit] * compute_inverse_norm(&values, len);
}
