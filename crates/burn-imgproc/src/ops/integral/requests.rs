//! The checks of each op's arguments that a server repeats for a request.

use imgproc_plan::ops::integral::{IntegralOptions, IntegralPlan};
use imgproc_plan::{Pixel, Result, validate_equal};

use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_integral(image: &TensorSpec, plan: &IntegralPlan) -> Result<()> {
    let (size, pixel) = (image.get_size("`images`")?, image.get_pixel_type(&Pixel::SUMMABLE)?);
    let options = IntegralOptions { padded: plan.padded, sums: Some(plan.sums) };
    validate_equal("the plan", *plan, options.plan(size, pixel, |_| true)?)
}
