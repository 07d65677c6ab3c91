//! The backend extension trait. Its arguments are already validated.

use std::sync::Arc;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use burn::tensor::{DType, Shape};
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};

use crate::extension::Image;

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait ResizeOps: Backend {
    fn resize(#[extension_type] image: Image<Self>, plan: Arc<ResizePlan>) -> Image<Self>;

    /// Labels of `shape` and `dtype`.
    fn resize_argmax(
        logits: FloatTensor<Self>,
        plan: ResizePlan,
        shape: Shape,
        dtype: DType,
    ) -> IntTensor<Self>;

    fn resize_volume(
        #[extension_type] volume: Image<Self>,
        plan: Arc<VolumeResizePlan>,
    ) -> Image<Self>;

    /// Labels of `shape` and `dtype`.
    fn resize_volume_argmax(
        logits: FloatTensor<Self>,
        plan: Arc<VolumeResizePlan>,
        shape: Shape,
        dtype: DType,
    ) -> IntTensor<Self>;
}
