//! Orientation assignment.

use cubecl::prelude::*;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::device::launch::{allocate_tensor, get_launch_size, select_address_type};
use imgproc_kernels::device::types::F32;

use super::common::{bind_scale_space, bind_table, bind_words, fits_webgpu_minimum, get_integral};
use crate::field::{ANGLE, FIELD_COUNT, NO_ANGLE};
use crate::math::orientation::{
    ENTRY_LEN, SAMPLE_COUNT, UPRIGHT_ANGLE, WINDOW_COUNT, get_region, is_valid_region,
    sample_gradient, select_dominant_angle, sum_window,
};
use crate::math::scale_space::ScaleSpace;

/// At least one unit for each window.
const UNITS_PER_CUBE: usize = WINDOW_COUNT.next_multiple_of(32);
const SAMPLES_LEN: usize = ENTRY_LEN * SAMPLE_COUNT;
const WINDOWS_LEN: usize = ENTRY_LEN * WINDOW_COUNT;

const _: () = assert!(fits_webgpu_minimum(UNITS_PER_CUBE, SAMPLES_LEN + WINDOWS_LEN));

pub fn assign_orientations(
    client: &KernelClient,
    keypoints: &TensorHandle,
    integrals: &TensorHandle,
    scale_space: ScaleSpace,
    upright: bool,
) -> TensorHandle {
    let shape @ [image_count, row_count, _] = keypoints.shape().dims();
    let (output, keypoint_count) = (allocate_tensor(client, shape, F32), image_count * row_count);
    let (cube_count, cube_dim) = get_launch_size(client, keypoint_count, UNITS_PER_CUBE);
    orientation_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(integrals, &output),
        OrientationParamsLaunch {
            keypoints: bind_words(keypoints),
            integrals: bind_words(integrals),
            table: bind_table(client, scale_space),
            scale_space: bind_scale_space(scale_space, integrals),
            keypoint_count,
            row_count,
        },
        bind_words(&output),
        upright,
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct OrientationParams {
    keypoints: Box<[f32]>,
    integrals: Box<[u32]>,
    table: Box<[u32]>,
    scale_space: ScaleSpace,
    keypoint_count: usize,
    /// The number of keypoints for each image.
    row_count: usize,
}

/// Each cube orients one keypoint. With `upright`, only step 3 runs.
///
/// 1. The units sample the gradients of the disc into shared memory.
/// 2. Each unit sums one window, and one unit then selects the dominant angle.
/// 3. The units copy the keypoint's row, with that angle.
///
/// There are barriers, so surplus cubes repeat the last keypoint.
#[cube(launch, address_type = "dynamic")]
fn orientation_kernel(params: &OrientationParams, output: &mut [f32], #[comptime] upright: bool) {
    let mut samples = Shared::<[f32]>::new_slice(SAMPLES_LEN);
    let mut windows = Shared::<[f32]>::new_slice(WINDOWS_LEN);
    let (unit, keypoint) = (UNIT_POS as usize, min(CUBE_POS, params.keypoint_count - 1));
    let (scale_space, region) = (&params.scale_space, get_region(&params.keypoints, keypoint));
    let is_valid = is_valid_region(&region, scale_space);
    let mut angle = select(is_valid, UPRIGHT_ANGLE, NO_ANGLE);
    if comptime!(!upright) {
        if is_valid {
            for index in range_stepped(unit, SAMPLE_COUNT, UNITS_PER_CUBE) {
                let image = keypoint / params.row_count;
                let integral = get_integral(&params.integrals, scale_space, image);
                sample_gradient(integral, &params.table, scale_space, &region, index, &mut samples);
            }
        }
        sync_cube();
        if is_valid && unit < WINDOW_COUNT {
            sum_window(&samples, unit, &mut windows);
        }
        sync_cube();
        if is_valid && unit == ANGLE {
            angle = select_dominant_angle(&windows);
        }
    }
    if unit < FIELD_COUNT {
        let index = keypoint * FIELD_COUNT + unit;
        output[index] = select(unit == ANGLE, angle, params.keypoints[index]);
    }
}
