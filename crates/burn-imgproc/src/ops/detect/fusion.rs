//! The ops as custom operations in Burn's fusion IR.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::DType;
use imgproc_plan::ops::detect::{NmsPlan, PastePlan};

use super::backend::DetectOps;
use super::requests;
use crate::extension::fusion::{custom_ops, describe_tensor};
use crate::extension::{Image, Optional};

custom_ops! {
    impl DetectOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn suppress_boxes(
        boxes: FloatTensor<Self>,
        scores: Optional<Self>,
        classes: Optional<Self>;
        plan: NmsPlan
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>, IntTensor<Self>, IntTensor<Self>) {
        validate: requests::validate_suppress_boxes,
        outputs: (plan.output_shapes().into_iter())
            .zip([DType::F32, DType::F32, DType::I32, DType::I32, DType::I32])
            .map(|(shape, dtype)| describe_tensor(shape, dtype)),
    }

    fn paste_masks(
        masks: FloatTensor<Self>,
        coefficients: Optional<Self>,
        boxes: Optional<Self>,
        table: Optional<Self>;
        plan: PastePlan,
        dtype: DType
    ) -> Image<Self> {
        validate: requests::validate_paste_masks,
        outputs: [describe_tensor(plan.output_shape(), dtype)],
    }
}
