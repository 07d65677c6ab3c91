//! The ops under automatic differentiation.

use std::sync::Arc;

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{AutodiffBackend, Backend};
use burn::tensor::DType;
use imgproc_plan::ops::preprocess::PreprocessPlan;
use imgproc_plan::ops::preprocess::crops::CropPlan;

use super::backend::PreprocessOps;
use crate::extension::Image;
use crate::extension::autodiff::into_untracked;

impl<B: Backend + PreprocessOps, C: CheckpointStrategy> PreprocessOps for Autodiff<B, C> {
    fn preprocess(frames: IntTensor<Self>, plan: Arc<PreprocessPlan>, dtype: DType) -> Image<Self> {
        into_untracked(B::preprocess(frames, plan, dtype))
    }

    fn crop_boxes(
        frames: IntTensor<Self>,
        boxes: FloatTensor<Self>,
        plan: CropPlan,
        dtype: DType,
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        let (images, mapping) = B::crop_boxes(frames, boxes.into_primitive(), plan, dtype);
        (Self::from_inner(images), Self::from_inner(mapping))
    }
}
