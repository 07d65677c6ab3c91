//! The op on CubeCL runtimes.

use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::ops::layout::{self as kernels, AxisOrder};
use imgproc_plan::with_size;

use super::backend::LayoutOps;
use crate::extension::Image;
use crate::extension::cube::launch;

impl LayoutOps for CubeBackend {
    fn reorder_bytes(bytes: CubeTensor) -> CubeTensor {
        let order = AxisOrder::row_major(bytes.meta.shape().len());
        launch(bytes, DType::U8, |client, input| kernels::reorder_bytes(client, input, &order))
    }

    fn widen_bytes(images: CubeTensor) -> CubeTensor {
        launch(images, DType::I32, kernels::widen_bytes)
    }

    fn narrow_to_bytes(images: CubeTensor) -> CubeTensor {
        launch(into_contiguous(images), DType::U8, kernels::narrow_to_bytes)
    }

    fn stack_slices(volumes: Image<Self>) -> Image<Self> {
        volumes.map(|tensor: CubeTensor| {
            let (shape, dtype) = (tensor.meta.shape().to_vec(), tensor.dtype);
            let &[depth, height, width] = shape.last_chunk().expect("a volume has three axes");
            let &[slice_stride, row_stride, _] =
                tensor.meta.strides().last_chunk().expect("so do its strides");
            let tensor = match dtype {
                _ if depth == 1 || slice_stride == height * row_stride => tensor,
                DType::U8 => Self::reorder_bytes(tensor),
                _ => into_contiguous(tensor),
            };
            launch(tensor, dtype, |_, input| {
                let mut strides = input.strides().to_vec();
                if height == 1 {
                    strides[shape.len() - 2] = strides[shape.len() - 3];
                }
                TensorHandle::new(
                    input.handle,
                    with_size(&shape, [1, depth * height, width]),
                    strides,
                    input.dtype,
                )
            })
        })
    }
}
