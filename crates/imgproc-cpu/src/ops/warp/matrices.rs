//! Routines that compute matrices.

use imgproc_plan::ops::warp::{
    EstimatePlan, MATRIX_LEN, read_matrix, resolve_matrix, write_estimate, write_projection,
};

use crate::primitives::tensor::OwnedTensor;

/// The f32 matrices `[N, R, 3]` that map the `source` points to the `target` points.
pub fn estimate_transforms(source: &[f32], target: &[f32], plan: &EstimatePlan) -> OwnedTensor {
    let shape = [plan.transform_count, plan.row_count, 3];
    let mut matrices = vec![0.0f32; shape.iter().product()];
    for index in 0..plan.transform_count {
        write_estimate(source, target, index, plan, &mut matrices);
    }
    OwnedTensor::from_row_major(matrices, shape)
}

/// The transforms `[S, 3, 3]` from the output to the input, for `matrices` of `row_count` rows.
pub fn resolve_matrices(matrices: &[f32], row_count: usize, is_inverse: bool) -> OwnedTensor {
    let count = matrices.len() / (3 * row_count);
    let mut output = vec![0.0f32; count * MATRIX_LEN];
    for index in 0..count {
        let resolved = resolve_matrix(&read_matrix(matrices, index, row_count), is_inverse);
        write_projection(&resolved, &mut output, index * MATRIX_LEN);
    }
    OwnedTensor::from_row_major(output, [count, 3, 3])
}
