//! The ops as custom operations in Burn's fusion IR.

use std::sync::Arc;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::{DType, Shape};
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};

use super::backend::ResizeOps;
use super::requests;
use crate::extension::Image;
use crate::extension::fusion::{custom_ops, describe_images, describe_tensor};

#[cfg(feature = "gpu")]
pub(crate) const RESIZE_OP_ID: &str = "imgproc::resize";

custom_ops! {
    impl ResizeOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn resize(image: Image<Self>; plan: Arc<ResizePlan>) -> Image<Self> {
        validate: requests::validate_resize,
        outputs: [describe_images(&image, plan.output_size(), image.dtype)],
    }

    fn resize_argmax(
        logits: FloatTensor<Self>;
        plan: ResizePlan,
        shape: Shape,
        dtype: DType
    ) -> IntTensor<Self> {
        validate: requests::validate_resize_argmax,
        outputs: [describe_tensor(shape.clone(), dtype)],
    }

    fn resize_volume(volume: Image<Self>; plan: Arc<VolumeResizePlan>) -> Image<Self> {
        validate: requests::validate_resize_volume,
        outputs: [describe_images(&volume, plan.output_size(), volume.dtype)],
    }

    fn resize_volume_argmax(
        logits: FloatTensor<Self>;
        plan: Arc<VolumeResizePlan>,
        shape: Shape,
        dtype: DType
    ) -> IntTensor<Self> {
        validate: requests::validate_resize_volume_argmax,
        outputs: [describe_tensor(shape.clone(), dtype)],
    }
}
