//! The ops as custom operations in Burn's fusion IR.

use std::sync::Arc;

use burn::backend::tensor::{BoolTensor, FloatTensor};
use imgproc_plan::ops::morph::{BitStage, MergePlan, MorphPlan};

use super::backend::{MergeOps, MorphOps};
use super::requests;
use crate::extension::Image;
use crate::extension::fusion::{custom_ops, describe_images};

#[cfg(feature = "gpu")]
pub(crate) const MORPH_OP_ID: &str = "imgproc::morph";

custom_ops! {
    impl MorphOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn morph(image: Image<Self>; plan: Arc<MorphPlan>) -> Image<Self> {
        validate: requests::validate_morph,
        outputs: [describe_images(&image, plan.output_size, image.dtype)],
    }

    fn morph_backward(
        input: FloatTensor<Self>,
        gradient: FloatTensor<Self>;
        plan: Arc<MorphPlan>
    ) -> FloatTensor<Self> {
        validate: requests::validate_morph_backward,
        outputs: [input],
    }

    fn morph_bits(mask: BoolTensor<Self>; stages: Vec<BitStage>) -> BoolTensor<Self> {
        validate: requests::validate_morph_bits,
        outputs: [mask],
    }
}

custom_ops! {
    impl MergeOps, prefix = "imgproc::", register_gpu_handlers for [Cube: "gpu"];

    fn merge_volumes(target: Image<Self>, source: Image<Self>; plan: MergePlan) -> Image<Self> {
        validate: requests::validate_merge_volumes,
        outputs: [target],
    }
}
