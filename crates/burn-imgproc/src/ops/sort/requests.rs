//! The checks of each op's arguments that a server repeats for a request.

use imgproc_plan::ops::sort::SortPlan;
use imgproc_plan::{Result, validate_equal, validate_that};

use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_top_k(input: &TensorSpec, plan: &SortPlan) -> Result<()> {
    input.get_size::<1>("the tensor")?;
    validate_equal("the shape of the tensor", &input.shape[..], &plan.shape)?;
    validate_that(plan.k > 0, "`k`", plan.k, "at least 1")?;
    plan.validate()
}
