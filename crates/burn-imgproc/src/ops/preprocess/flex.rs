//! The ops on the CPU.

use std::sync::Arc;

use burn::backend::flex::{Flex, FlexTensor};
use burn::tensor::DType;
use imgproc_cpu::ops::preprocess as cpu;
use imgproc_plan::ops::preprocess::PreprocessPlan;
use imgproc_plan::ops::preprocess::crops::CropPlan;

use super::backend::PreprocessOps;
use crate::extension::Image;
use crate::extension::flex::{as_view, into_dense, into_flex, to_data_type};

impl PreprocessOps for Flex {
    fn preprocess(frames: FlexTensor, plan: Arc<PreprocessPlan>, dtype: DType) -> Image<Self> {
        Image::new(into_flex(
            cpu::preprocess(as_view(&into_readable_frames(frames)), &plan, to_data_type(dtype)),
            dtype,
        ))
    }

    fn crop_boxes(
        frames: FlexTensor,
        boxes: FlexTensor,
        plan: CropPlan,
        dtype: DType,
    ) -> (FlexTensor, FlexTensor) {
        let (frames, boxes) = (into_readable_frames(frames), into_dense(boxes));
        let (images, mapping) =
            cpu::crop_boxes(as_view(&frames), boxes.storage(), &plan, to_data_type(dtype));
        (into_flex(images, dtype), into_flex(mapping, DType::F32))
    }
}

/// Stacked frames may have any strides, but concatenated frames must be contiguous.
pub(crate) fn into_readable_frames(frames: FlexTensor) -> FlexTensor {
    if matches!(frames.layout().strides(), [..=0 | 2..]) { into_dense(frames) } else { frames }
}
