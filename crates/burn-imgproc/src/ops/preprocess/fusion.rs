//! The ops as custom operations in Burn's fusion IR.

use std::sync::Arc;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::DType;
use imgproc_plan::ops::preprocess::PreprocessPlan;
use imgproc_plan::ops::preprocess::crops::{CropPlan, MAPPING_LEN};

use super::backend::PreprocessOps;
use super::requests;
use crate::extension::Image;
use crate::extension::fusion::{custom_ops, describe_tensor};

custom_ops! {
    impl PreprocessOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn preprocess(frames: IntTensor<Self>; plan: Arc<PreprocessPlan>, dtype: DType) -> Image<Self> {
        validate: requests::validate_preprocess,
        outputs: [describe_tensor(plan.output_shape(), dtype)],
    }

    fn crop_boxes(
        frames: IntTensor<Self>,
        boxes: FloatTensor<Self>;
        plan: CropPlan,
        dtype: DType
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        validate: requests::validate_crop_boxes,
        outputs: [
            describe_tensor(plan.output_shape(), dtype),
            describe_tensor([plan.output_shape()[0], MAPPING_LEN], DType::F32),
        ],
    }
}
