//! The ops on CubeCL runtimes.

use burn::backend::cubecl::dtype_to_storage_type;
use burn::backend::ops::FloatTensorOps;
use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::{cast, into_contiguous};
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::ops::warp as kernels;
use imgproc_plan::ops::warp::{EstimatePlan, PositionSource, RoiPlan, WarpCropPlan, WarpPlan};

use super::backend::WarpOps;
use crate::extension::cube::{KernelContext, into_dense_handle, into_handle, launch, map_image};
use crate::extension::{Image, Optional};
use crate::ops::preprocess::into_readable_cube_frames;

/// A grid may have any strides, but matrices must be contiguous.
fn into_coordinates(tensor: Optional<CubeBackend>, plan: &WarpPlan) -> Option<TensorHandle> {
    let is_grid = matches!(plan.source, PositionSource::Grid(_));
    tensor.into_inner().map(if is_grid { into_handle } else { into_dense_handle })
}

impl WarpOps for CubeBackend {
    fn warp(images: Image<Self>, coordinates: Optional<Self>, plan: WarpPlan) -> Image<Self> {
        let coordinates = into_coordinates(coordinates, &plan);
        map_image(images, |client, input| kernels::warp(client, input, coordinates, &plan))
    }

    fn warp_image_backward(
        gradient: CubeTensor,
        coordinates: Optional<Self>,
        plan: WarpPlan,
        input_size: [usize; 2],
    ) -> CubeTensor {
        let (dtype, coordinates) = (gradient.dtype, into_coordinates(coordinates, &plan));
        launch(into_contiguous(gradient), dtype, |client, gradient| {
            kernels::compute_image_gradient(client, &gradient, coordinates, &plan, input_size)
        })
    }

    fn warp_grid_backward(
        gradient: CubeTensor,
        images: CubeTensor,
        grid: CubeTensor,
        plan: WarpPlan,
    ) -> CubeTensor {
        let (shape, dtype) = (grid.meta.shape().clone(), grid.dtype);
        let (images, grid) = (into_dense_handle(images), into_handle(grid));
        let mut sums = launch(into_contiguous(gradient), DType::F32, |client, gradient| {
            kernels::compute_grid_gradient(client, &gradient, &images, grid, &plan)
        });
        if sums.meta.shape()[1] > 1 {
            sums = Self::float_sum_dim(sums, 1);
        }
        Self::float_reshape(cast(sums, dtype), shape)
    }

    fn resolve_matrices(matrices: CubeTensor, is_inverse: bool) -> CubeTensor {
        launch(into_contiguous(matrices), DType::F32, |client, matrices| {
            kernels::resolve_matrices(client, &matrices, is_inverse)
        })
    }

    fn warp_crops(
        frames: CubeTensor,
        regions: CubeTensor,
        plan: WarpCropPlan,
        dtype: DType,
    ) -> (CubeTensor, CubeTensor) {
        let (context, elem) = (KernelContext::new(&frames), dtype_to_storage_type(dtype));
        let (frames, regions) =
            (into_handle(into_readable_cube_frames(frames)), into_dense_handle(regions));
        let (images, records) = kernels::warp_crops(&context.client, frames, &regions, &plan, elem);
        (context.wrap(images, dtype), context.wrap(records, DType::F32))
    }

    fn estimate_transforms(
        source: CubeTensor,
        target: CubeTensor,
        plan: EstimatePlan,
    ) -> CubeTensor {
        launch(into_contiguous(source), DType::F32, |client, source| {
            kernels::estimate_transforms(client, &source, &into_dense_handle(target), &plan)
        })
    }

    fn roi_align(features: CubeTensor, boxes: CubeTensor, plan: RoiPlan) -> CubeTensor {
        let dtype = features.dtype;
        launch(features, dtype, |client, features| {
            kernels::roi_align(client, &features, &into_dense_handle(boxes), &plan)
        })
    }

    fn roi_align_backward(gradient: CubeTensor, boxes: CubeTensor, plan: RoiPlan) -> CubeTensor {
        let dtype = gradient.dtype;
        launch(into_contiguous(gradient), dtype, |client, gradient| {
            kernels::compute_roi_gradient(client, &gradient, &into_dense_handle(boxes), &plan)
        })
    }
}
