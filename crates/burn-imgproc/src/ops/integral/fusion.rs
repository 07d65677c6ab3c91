//! The ops as custom operations in Burn's fusion IR.

use imgproc_plan::ops::integral::IntegralPlan;

use super::backend::{IntegralOps, to_dtype};
use super::requests;
use crate::extension::Image;
use crate::extension::fusion::{custom_ops, describe_images};

custom_ops! {
    impl IntegralOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn integral(image: Image<Self>; plan: IntegralPlan) -> Image<Self> {
        validate: requests::validate_integral,
        outputs: [describe_images(&image, plan.size(), to_dtype(plan.output_type()))],
    }
}
