//! The backend extension trait. Its arguments are already validated.

use std::sync::Arc;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use burn::tensor::DType;
use imgproc_plan::ops::preprocess::PreprocessPlan;
use imgproc_plan::ops::preprocess::crops::CropPlan;

use crate::extension::Image;

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait PreprocessOps: Backend {
    /// Images of `dtype`: f32, f16, bf16 or u8.
    fn preprocess(frames: IntTensor<Self>, plan: Arc<PreprocessPlan>, dtype: DType) -> Image<Self>;

    /// The crops, and the table of their mapping.
    fn crop_boxes(
        frames: IntTensor<Self>,
        boxes: FloatTensor<Self>,
        plan: CropPlan,
        dtype: DType,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);
}
