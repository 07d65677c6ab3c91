//! The ops on CubeCL runtimes.

use std::sync::Arc;

use burn::backend::cubecl::dtype_to_storage_type;
use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::preprocess as kernels;
use imgproc_plan::ops::preprocess::PreprocessPlan;
use imgproc_plan::ops::preprocess::crops::CropPlan;

use super::backend::PreprocessOps;
use crate::extension::Image;
use crate::extension::cube::{KernelContext, into_dense_handle, into_handle, launch};

impl PreprocessOps for CubeBackend {
    fn preprocess(frames: CubeTensor, plan: Arc<PreprocessPlan>, dtype: DType) -> Image<Self> {
        let elem = dtype_to_storage_type(dtype);
        Image::new(launch(into_readable_frames(frames), dtype, |client, input| {
            kernels::preprocess(client, input, &plan, elem)
        }))
    }

    fn crop_boxes(
        frames: CubeTensor,
        boxes: CubeTensor,
        plan: CropPlan,
        dtype: DType,
    ) -> (CubeTensor, CubeTensor) {
        let (context, elem) = (KernelContext::new(&frames), dtype_to_storage_type(dtype));
        let (frames, boxes) = (into_handle(into_readable_frames(frames)), into_dense_handle(boxes));
        let (images, mapping) = kernels::crop_boxes(&context.client, frames, &boxes, &plan, elem);
        (context.wrap(images, dtype), context.wrap(mapping, DType::F32))
    }
}

/// Stacked frames may have any strides, but concatenated frames must be contiguous.
pub(crate) fn into_readable_frames(frames: CubeTensor) -> CubeTensor {
    if frames.meta.shape().len() == 1 { into_contiguous(frames) } else { frames }
}
