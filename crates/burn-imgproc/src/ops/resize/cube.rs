//! The ops on CubeCL runtimes.

use std::sync::Arc;

use burn::backend::cubecl::dtype_to_storage_type;
use burn::tensor::{DType, Shape};
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::resize as kernels;
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};

use super::backend::ResizeOps;
use crate::extension::Image;
use crate::extension::cube::{launch, map_image};

impl ResizeOps for CubeBackend {
    fn resize(image: Image<Self>, plan: Arc<ResizePlan>) -> Image<Self> {
        map_image(image, |client, input| kernels::resize(client, input, &plan))
    }

    fn resize_argmax(logits: CubeTensor, plan: ResizePlan, _: Shape, dtype: DType) -> CubeTensor {
        launch(logits, dtype, |client, logits| {
            kernels::resize_argmax(client, logits, &plan, dtype_to_storage_type(dtype))
        })
    }

    fn resize_volume(volume: Image<Self>, plan: Arc<VolumeResizePlan>) -> Image<Self> {
        map_image(volume, |client, input| kernels::resize_volume(client, input, &plan))
    }

    fn resize_volume_argmax(
        logits: CubeTensor,
        plan: Arc<VolumeResizePlan>,
        _: Shape,
        dtype: DType,
    ) -> CubeTensor {
        launch(logits, dtype, |client, logits| {
            kernels::resize_volume_argmax(client, logits, &plan, dtype_to_storage_type(dtype))
        })
    }
}
