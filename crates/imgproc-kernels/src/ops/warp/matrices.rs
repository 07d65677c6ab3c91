//! Kernels in which each unit computes one matrix.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::warp::{
    EstimatePlan, EstimatePlanLaunch, MATRIX_LEN, read_matrix, resolve_matrix, write_estimate,
    write_projection,
};

use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, get_launch_size, select_address_type,
    select_address_type_for_lens,
};
use crate::device::types::F32;

const UNITS_PER_CUBE: usize = 64;

/// The transforms from the output to the input, for contiguous f32 `matrices` of shape `[S, 2, 3]` or
/// `[S, 3, 3]`. Each has three rows.
pub fn resolve_matrices(
    client: &KernelClient,
    matrices: &TensorHandle,
    is_inverse: bool,
) -> TensorHandle {
    let (matrix_count, row_count) = (matrices.shape()[0], matrices.shape()[1]);
    let output = allocate_tensor(client, [matrix_count, 3, 3], F32);
    let (cube_count, cube_dim) =
        get_launch_size(client, matrix_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    resolve_matrices_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(matrices, &output),
        ResolveParamsLaunch {
            matrices: bind_buffer(&matrices.handle, 4),
            matrix_count,
            row_count,
            is_inverse: is_inverse.into(),
        },
        bind_buffer(&output.handle, 4),
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct ResolveParams {
    matrices: Box<[f32]>,
    matrix_count: usize,
    row_count: usize,
    is_inverse: u32,
}

#[cube(launch, address_type = "dynamic")]
fn resolve_matrices_kernel(params: &ResolveParams, output: &mut [f32]) {
    if ABSOLUTE_POS < params.matrix_count {
        let matrix = read_matrix(&params.matrices, ABSOLUTE_POS, params.row_count);
        let resolved = resolve_matrix(&matrix, params.is_inverse != 0);
        write_projection(&resolved, output, ABSOLUTE_POS * MATRIX_LEN);
    }
}

/// The f32 matrices `[N, R, 3]` that map the `source` points to the `target` points.
pub fn estimate_transforms(
    client: &KernelClient,
    source: &TensorHandle,
    target: &TensorHandle,
    plan: &EstimatePlan,
) -> TensorHandle {
    let EstimatePlan { transform_count, point_count, row_count, target_stride } = *plan;
    let matrices = allocate_tensor(client, [transform_count, row_count, 3], F32);
    let (cube_count, cube_dim) =
        get_launch_size(client, transform_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    estimate_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([source, target, &matrices].map(get_buffer_len)),
        PointPairsLaunch {
            source: bind_buffer(&source.handle, 4),
            target: bind_buffer(&target.handle, 4),
        },
        EstimatePlanLaunch { transform_count, point_count, row_count, target_stride },
        bind_buffer(&matrices.handle, 4),
    );
    matrices
}

#[derive(CubeType, CubeLaunch)]
struct PointPairs {
    source: Box<[f32]>,
    target: Box<[f32]>,
}

#[cube(launch, address_type = "dynamic")]
fn estimate_kernel(points: &PointPairs, plan: &EstimatePlan, matrices: &mut [f32]) {
    if ABSOLUTE_POS < plan.transform_count {
        write_estimate(&points.source, &points.target, ABSOLUTE_POS, plan, matrices);
    }
}
