//! The checks of each op's arguments that a server repeats for a request.

use imgproc_plan::Result;
use imgproc_plan::ops::distance::DistancePlan;

use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_compute_distances(mask: &TensorSpec, plan: &DistancePlan) -> Result<()> {
    mask.validate_mask("`mask`")?;
    plan.validate(&mask.shape)
}
