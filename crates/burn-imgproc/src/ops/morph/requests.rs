//! The checks of each op's arguments that a server repeats for a request.

use imgproc_plan::ops::morph::{BitStage, MAX_VOLUME_ELEMENT_SIDE, MergePlan, MorphPlan};
use imgproc_plan::{Pixel, Result, validate_equal, validate_that, with_size};

use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_morph(image: &TensorSpec, plan: &MorphPlan) -> Result<()> {
    plan.validate(image.get_size("`images`")?, image.get_pixel_type(&Pixel::ALL)?)
}

pub fn validate_morph_backward(
    input: &TensorSpec,
    gradient: &TensorSpec,
    plan: &MorphPlan,
) -> Result<()> {
    validate_morph(input, plan)?;
    validate_that(plan.pixel.is_float(), "the dtype of `images`", input.dtype, "a float type")?;
    validate_single_stage(plan)?;
    plan.validate_backward()?;
    gradient.validate("`gradient`", &with_size(&input.shape, plan.output_size), input.dtype)
}

pub fn validate_morph_bits(mask: &TensorSpec, stages: &[BitStage]) -> Result<()> {
    mask.get_size::<3>("`mask`")?;
    mask.get_pixel_type(&[Pixel::Bool])?;
    BitStage::validate_all(stages)
}

pub fn validate_merge_volumes(
    target: &TensorSpec,
    source: &TensorSpec,
    plan: &MergePlan,
) -> Result<()> {
    let ([depth, _, width], pass) = (target.get_size("`target`")?, &plan.depth);
    source.validate("`source`", &target.shape, target.dtype)?;
    pass.validate([depth, width], target.get_pixel_type(&Pixel::ALL)?)?;
    validate_single_stage(pass)?;
    let size = pass.first_stage().footprint.size();
    let is_valid =
        pass.output_size == pass.input_size && matches!(size, [..=MAX_VOLUME_ELEMENT_SIDE, 1]);
    validate_that(is_valid, "the window along the depth", size, "a line over whole volumes")
}

fn validate_single_stage(plan: &MorphPlan) -> Result<()> {
    let stage_counts = (plan.stages.len(), plan.subtrahend_stages.as_ref().map(Vec::len));
    validate_equal("the number of stages", stage_counts, (1, None))
}
