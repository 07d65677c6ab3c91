//! Conversions between Burn's `CubeTensor` and the arguments of `imgproc-kernels`.

use burn::backend::cubecl::dtype_to_storage_type;
use burn::backend::fusion::{self, NoOp};
use burn::backend::{
    BackendTensor, DispatchDevice, DispatchKindConversion, DispatchTensor, StreamId,
};
use burn::tensor::{DType, Device, Tensor};
use burn_cubecl::kernel::{into_contiguous, untile};
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{Cube, CubeBackend, CubeDevice};
use burn_ir::{BackendIr, InitOperationIr, OperationIr};
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::ops::layout::{AxisOrder, reorder_bytes};
use imgproc_plan::Result;

use super::image::{Image, ImageKind, Optional};

/// The device on which an op launches its kernels and returns its outputs.
pub struct KernelContext {
    /// The first argument of the ops of `imgproc-kernels`.
    pub client: KernelClient,
    device: CubeDevice,
}

impl KernelContext {
    /// The context for the device of `input`.
    pub fn new(input: &CubeTensor) -> Self {
        Self { client: KernelClient::new(input.client.clone()), device: input.device.clone() }
    }

    /// A kernel's `output` as a tensor of `dtype`.
    pub fn wrap(&self, output: TensorHandle, dtype: DType) -> CubeTensor {
        let client = (*self.client).clone();
        CubeTensor::new(client, output.handle, *output.metadata, self.device.clone(), dtype)
    }
}

/// `device`, if it is a local CubeCL device.
pub fn get_cube_device(device: &Device) -> Option<CubeDevice> {
    match device.clone().without_autodiff().as_dispatch() {
        DispatchDevice::Cube(device) => Some(device.clone()),
        _ => None,
    }
}

/// The client of `device`, if it is a local CubeCL device.
pub fn get_client(device: &Device) -> Option<KernelClient> {
    get_cube_device(device).map(|device| KernelClient::new(device.client()))
}

/// Passes `tensor` to Burn's fusion, on the current stream. It gets the autodiff setting of `device`.
pub fn register_tensor<const D: usize, K: ImageKind>(
    tensor: CubeTensor,
    device: &Device,
) -> Tensor<D, K> {
    let client = fusion::get_client::<CubeBackend>(&tensor.device);
    let (shape, dtype) = (tensor.meta.shape().clone(), tensor.dtype);
    // `CubeBackend` has one tensor type, so this handle serves all three kinds.
    let handle = CubeBackend::float_tensor_handle(tensor);
    let ir = OperationIr::Init(InitOperationIr::create(shape, dtype, || {
        client.register_tensor_handle(handle)
    }));
    let tensor = client.register(StreamId::current(), ir, NoOp::<CubeBackend>::new()).remove(0);
    let tensor = match Image::<Cube>::new(tensor) {
        Image::Float(tensor) => BackendTensor::Float(tensor),
        Image::Int(tensor) => BackendTensor::Int(tensor),
        Image::Bool(tensor) => BackendTensor::Bool(tensor),
    };
    let tensor = Tensor::from_dispatch(
        <DispatchTensor as DispatchKindConversion<Cube>>::from_backend(tensor),
    );
    if device.is_autodiff() { Tensor::from_inner(tensor) } else { tensor }
}

/// `tensor` as a kernel input, with its strides.
pub fn into_handle(tensor: CubeTensor) -> TensorHandle {
    let CubeTensor { handle, meta, dtype, .. } = untile(tensor);
    TensorHandle { handle, metadata: meta, dtype: dtype_to_storage_type(dtype) }
}

/// `tensor` as a contiguous kernel input. It copies a strided tensor, so use it for small ones.
pub fn into_dense_handle(tensor: CubeTensor) -> TensorHandle {
    into_handle(into_contiguous(tensor))
}

/// `tensor` as a kernel input, if it is present.
pub fn into_optional_handle(tensor: Optional<CubeBackend>) -> Option<TensorHandle> {
    tensor.into_inner().map(into_handle)
}

/// Runs an `op` of `imgproc-kernels` that has one output, of `dtype`.
pub fn launch(
    input: CubeTensor,
    dtype: DType,
    op: impl FnOnce(&KernelClient, TensorHandle) -> TensorHandle,
) -> CubeTensor {
    let context = KernelContext::new(&input);
    context.wrap(op(&context.client, into_handle(input)), dtype)
}

/// Runs an `op` of `imgproc-kernels` whose output has the dtype and the axes of `image`.
///
/// Where Burn cannot copy the output (u8 on WGSL), it gets exactly the memory order of `image`. So
/// a permutation that makes the input downloadable does the same for the output.
pub fn map_image(
    image: Image<CubeBackend>,
    op: impl FnOnce(&KernelClient, TensorHandle) -> TensorHandle,
) -> Image<CubeBackend> {
    image.map(|tensor: CubeTensor| {
        let dtype = tensor.dtype;
        launch(tensor, dtype, |client, input| {
            if dtype != DType::U8 || client.limits.has_u8 {
                return op(client, input);
            }
            let order = AxisOrder::new(input.shape(), input.strides());
            reorder_bytes(client, op(client, input), &order)
        })
    })
}

pub(super) fn validate_tensor(device: &CubeDevice, shape: &[usize], dtype: DType) -> Result<()> {
    KernelClient::new(device.client()).validate_tensor(shape, dtype_to_storage_type(dtype))
}
