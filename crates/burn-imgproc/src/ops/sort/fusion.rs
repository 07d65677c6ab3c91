//! The ops as custom operations in Burn's fusion IR.

use burn::backend::tensor::IntTensor;
use burn::tensor::DType;
use imgproc_plan::ops::sort::SortPlan;

use super::backend::SortOps;
use super::requests;
use crate::extension::Image;
use crate::extension::fusion::{custom_ops, describe_tensor};

custom_ops! {
    impl SortOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn top_k(input: Image<Self>; plan: SortPlan) -> (Image<Self>, IntTensor<Self>) {
        validate: requests::validate_top_k,
        outputs: [input.dtype, DType::I32].map(|dtype| describe_tensor(plan.output_shape(), dtype)),
    }
}
