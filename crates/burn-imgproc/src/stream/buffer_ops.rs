//! Copies of whole tensors, to and from the buffers of a recording.

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::{Backend, Dispatch, DispatchTensor, TensorMetadata, backend_extension};
use burn::tensor::DType;
use burn_cubecl::kernel::{into_contiguous, untile};
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{Cube, CubeBackend};
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::ops::layout::{AxisOrder, copy_bytes, reorder_bytes};

use super::capture_mode::relax_current_thread;
use crate::extension::Image;
use crate::extension::autodiff::{into_inner_image, into_untracked};
use crate::extension::cube::launch;
use crate::extension::fusion::{ToSpec, queue_cube_op};

#[backend_extension(Cube, Autodiff)]
trait BufferOps: Backend {
    /// A copy of `source` on the current stream. It has the strides of `source`, or else row-major
    /// strides without padding.
    fn copy_tensor(#[extension_type] source: Image<Self>, keeps_strides: bool) -> Image<Self>;

    /// Writes `source` to the buffer of `destination`, which is a row-major copy of an equal shape.
    fn overwrite(
        #[extension_type] destination: Image<Self>,
        #[extension_type] source: Image<Self>,
    ) -> Image<Self>;
}

/// See [`BufferOps::copy_tensor`].
pub fn copy_tensor(source: DispatchTensor, keeps_strides: bool) -> DispatchTensor {
    match source.shape().contains(&0) {
        true => source,
        false => Dispatch::copy_tensor(Image::new(source), keeps_strides).into_inner(),
    }
}

/// See [`BufferOps::overwrite`].
pub fn overwrite(destination: DispatchTensor, source: DispatchTensor) -> DispatchTensor {
    match source.shape().contains(&0) {
        true => destination,
        false => Dispatch::overwrite(Image::new(destination), Image::new(source)).into_inner(),
    }
}

fn into_row_major(tensor: CubeTensor) -> CubeTensor {
    let order = AxisOrder::row_major(tensor.meta.shape().len());
    match tensor.dtype {
        DType::U8 => {
            launch(tensor, DType::U8, |client, input| reorder_bytes(client, input, &order))
        }
        _ => into_contiguous(tensor),
    }
}

/// Copies the bytes from the first value of `source` to its last, and returns `destination`.
fn copy_span(source: &CubeTensor, allocate: impl FnOnce(usize) -> CubeTensor) -> CubeTensor {
    // This runs on the thread of Burn's fusion, which waits for the device when it tunes a kernel.
    relax_current_thread(&source.client);
    let axes = source.meta.shape().iter().zip(source.meta.strides().iter());
    let byte_count =
        (1 + axes.map(|(len, stride)| (len - 1) * stride).sum::<usize>()) * source.dtype.size();
    let destination = allocate(byte_count);
    copy_bytes(
        &KernelClient::new(source.client.clone()),
        &source.handle,
        &destination.handle,
        byte_count,
    );
    destination
}

impl BufferOps for CubeBackend {
    fn copy_tensor(source: Image<Self>, keeps_strides: bool) -> Image<Self> {
        source.map(|source: CubeTensor| {
            let source = if keeps_strides { untile(source) } else { into_row_major(source) };
            copy_span(&source, |byte_count| {
                let (client, device) = (source.client.clone(), source.device.clone());
                let handle = client.empty(byte_count);
                CubeTensor::new(client, handle, (*source.meta).clone(), device, source.dtype)
            })
        })
    }

    fn overwrite(destination: Image<Self>, source: Image<Self>) -> Image<Self> {
        destination
            .map(|destination| copy_span(&into_row_major(source.into_inner()), |_| destination))
    }
}

impl BufferOps for Cube {
    fn copy_tensor(source: Image<Self>, keeps_strides: bool) -> Image<Self> {
        let outputs = vec![Some(source.to_spec())];
        queue_cube_op(
            "imgproc::copy_tensor",
            source,
            keeps_strides,
            outputs,
            CubeBackend::copy_tensor,
        )
    }

    fn overwrite(destination: Image<Self>, source: Image<Self>) -> Image<Self> {
        let outputs = vec![Some(destination.to_spec())];
        queue_cube_op("imgproc::overwrite", (destination, source), (), outputs, |(to, from), ()| {
            CubeBackend::overwrite(to, from)
        })
    }
}

impl<B: Backend + BufferOps, C: CheckpointStrategy> BufferOps for Autodiff<B, C> {
    fn copy_tensor(source: Image<Self>, keeps_strides: bool) -> Image<Self> {
        into_untracked(B::copy_tensor(into_inner_image(source), keeps_strides))
    }

    fn overwrite(destination: Image<Self>, source: Image<Self>) -> Image<Self> {
        into_untracked(B::overwrite(into_inner_image(destination), into_inner_image(source)))
    }
}
