//! Calling `imgproc-kernels` directly, to force a kernel or to lower the device's limits.

use burn::backend::DispatchKindConversion;
use burn::backend::DispatchTensor;
use burn::prelude::*;
use burn::tensor::DType;
use burn_cubecl::ops::into_data_sync;
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{Cube, CubeBackend};
use burn_imgproc::ImageKind;
use burn_imgproc::extension::cube::{into_handle, launch};
use burn_imgproc::extension::has_kernels;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::{DeviceLimits, KernelClient};
use imgproc_kernels::ops::layout::{AxisOrder, reorder_bytes};

use super::host::Host;

/// The test devices that run kernels, with their names.
pub fn gpu_devices() -> impl Iterator<Item = &'static (&'static str, Device)> {
    burn_imgproc_workspace::devices().iter().filter(|(_, device)| has_kernels(device))
}

/// `client` with the shared memory, cube size and vector size of a minimal WebGPU device, and
/// with planes of 64 units.
pub fn to_webgpu_minimum(client: &KernelClient) -> KernelClient {
    let (mut client, minimum) = (client.clone(), DeviceLimits::WEBGPU_MINIMUM);
    client.limits.max_shared_memory_bytes = minimum.max_shared_memory_bytes;
    client.limits.max_units_per_cube = minimum.max_units_per_cube;
    client.limits.plane_size = DeviceLimits::PLANE_64.plane_size;
    client.limits.max_vector_size = minimum.max_vector_size;
    client.limits.multiprocessor_count = minimum.multiprocessor_count;
    client
}

/// Runs `op` on `input`, and downloads its output, which has rank 4 and `output_dtype`.
pub fn run_kernel<const D: usize, K: ImageKind>(
    input: Tensor<D, K>,
    output_dtype: DType,
    op: impl FnOnce(&KernelClient, TensorHandle) -> TensorHandle,
) -> Host {
    let data = into_data_sync(launch(resolve(input), output_dtype, |client, input| {
        let output = op(client, input);
        match output_dtype {
            DType::U8 => reorder_bytes(client, output, &AxisOrder::row_major(4)),
            _ => output,
        }
    }));
    Host { shape: data.shape().dims(), values: data.iter::<f64>().collect() }
}

/// `tensor` as a further input of the `op` of [`run_kernel`].
pub fn resolve_handle<const D: usize, K: ImageKind>(tensor: Tensor<D, K>) -> TensorHandle {
    into_handle(resolve(tensor))
}

/// `tensor` as the backend below fusion takes it.
pub fn resolve<const D: usize, K: ImageKind>(tensor: Tensor<D, K>) -> CubeTensor {
    use burn::backend::BackendTensor::{Bool, Float, Int};
    let backend_tensor =
        <DispatchTensor as DispatchKindConversion<Cube>>::try_into_backend(tensor.into_dispatch());
    let Ok(Float(fused) | Int(fused) | Bool(fused)) = backend_tensor else {
        panic!("the tensor is not on a CubeCL device without autodiff")
    };
    // `CubeBackend` has one tensor type, so the float accessor serves all three kinds.
    fused.client.clone().resolve_tensor_float::<CubeBackend>(fused)
}
