//! The checks of each op's arguments that a server repeats for a request.

use imgproc_plan::ops::reduce::{HistogramPlan, QuantilePlan, ReducePlan};
use imgproc_plan::{Pixel, Result, validate_equal, validate_pixel_count};

use crate::extension::fusion::{SpecExt, TensorSpec};

/// Returns the size of the images.
fn validate_masked(image: &TensorSpec, mask: &Option<TensorSpec>) -> Result<[usize; 2]> {
    if let Some(mask) = mask {
        mask.get_pixel_type(&[Pixel::Bool])?;
        validate_equal("the shape of `mask`", &mask.shape, &image.shape)?;
    }
    let size = image.get_size("`images`")?;
    validate_pixel_count(size).map(|()| size)
}

pub fn validate_reduce(
    image: &TensorSpec,
    mask: &Option<TensorSpec>,
    plan: &ReducePlan,
) -> Result<()> {
    let (size, pixel) = (validate_masked(image, mask)?, image.get_pixel_type(&Pixel::ALL)?);
    validate_equal("the plan", *plan, ReducePlan::new(plan.requested, plan.scope, size, pixel)?)
}

pub fn validate_histogram(
    image: &TensorSpec,
    mask: &Option<TensorSpec>,
    plan: &HistogramPlan,
) -> Result<()> {
    validate_masked(image, mask)?;
    image.get_pixel_type(&Pixel::SUMMABLE)?;
    plan.validate()
}

pub fn validate_quantiles(
    image: &TensorSpec,
    mask: &Option<TensorSpec>,
    plan: &QuantilePlan,
) -> Result<()> {
    validate_masked(image, mask)?;
    image.get_pixel_type(&Pixel::SUMMABLE)?;
    QuantilePlan::new(&plan.probabilities).map(drop)
}
