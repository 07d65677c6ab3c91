//! The ops on the CPU.

use std::sync::Arc;

use burn::backend::flex::{Flex, FlexTensor};
use burn::tensor::{DType, Shape};
use imgproc_cpu::ops::resize as cpu;
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};

use super::backend::ResizeOps;
use crate::extension::Image;
use crate::extension::flex::{as_view, into_flex, to_data_type};

impl ResizeOps for Flex {
    fn resize(image: Image<Self>, plan: Arc<ResizePlan>) -> Image<Self> {
        image.map(|tensor: FlexTensor| {
            into_flex(cpu::resize(as_view(&tensor), &plan), tensor.dtype())
        })
    }

    fn resize_argmax(logits: FlexTensor, plan: ResizePlan, _: Shape, dtype: DType) -> FlexTensor {
        into_flex(cpu::resize_argmax(as_view(&logits), &plan, to_data_type(dtype)), dtype)
    }

    fn resize_volume(volume: Image<Self>, plan: Arc<VolumeResizePlan>) -> Image<Self> {
        volume.map(|tensor: FlexTensor| {
            into_flex(cpu::resize_volume(as_view(&tensor), &plan), tensor.dtype())
        })
    }

    fn resize_volume_argmax(
        logits: FlexTensor,
        plan: Arc<VolumeResizePlan>,
        _: Shape,
        dtype: DType,
    ) -> FlexTensor {
        into_flex(cpu::resize_volume_argmax(as_view(&logits), &plan, to_data_type(dtype)), dtype)
    }
}
