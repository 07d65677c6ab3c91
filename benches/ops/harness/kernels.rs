//! Calling `imgproc-kernels` directly, for a step that the tensor API cannot run alone.

use burn::backend::{BackendTensor, DispatchKindConversion, DispatchTensor};
use burn::prelude::*;
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{Cube, CubeBackend};

/// `tensor` as the backend below fusion takes it.
pub fn resolve_floats(tensor: Tensor<4>) -> CubeTensor {
    let backend_tensor =
        <DispatchTensor as DispatchKindConversion<Cube>>::try_into_backend(tensor.into_dispatch());
    let Ok(BackendTensor::Float(fused)) = backend_tensor else {
        panic!("`tensor` is not on a CubeCL device without autodiff")
    };
    fused.client.clone().resolve_tensor_float::<CubeBackend>(fused)
}
