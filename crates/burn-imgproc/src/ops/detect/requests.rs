//! The checks of each op's arguments that a server repeats for a request.

use burn::tensor::DType;
use imgproc_plan::ops::detect::{MAX_PROTOTYPE_COUNT, NmsPlan, OBJECTNESS_CHANNEL, PastePlan};
use imgproc_plan::ops::preprocess::crops::MAPPING_LEN;
use imgproc_plan::{Pixel, Result, validate_equal, validate_that};

use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_suppress_boxes(
    boxes: &TensorSpec,
    scores: &Option<TensorSpec>,
    classes: &Option<TensorSpec>,
    plan: &NmsPlan,
) -> Result<()> {
    plan.validate()?;
    let (layout, expected) = (&plan.layout, [plan.image_count, plan.anchor_count]);
    let axis = layout.anchor_axis;
    validate_that(matches!(axis, 1 | 2), "`anchor_axis`", axis, "1 or 2")?;
    let last_box_channel = layout.angle.map_or(3, |angle| angle.index.max(3));
    let last_score_channel = (layout.first_class_channel.saturating_add(layout.class_count - 1))
        .max(if layout.has_objectness { OBJECTNESS_CHANNEL } else { 0 });
    for (name, tensor, last_channel) in [
        ("`boxes`", boxes, last_box_channel),
        ("`scores`", scores.as_ref().unwrap_or(boxes), last_score_channel),
    ] {
        tensor.get_pixel_type(&Pixel::FLOATS)?;
        let [lens @ .., channel_count] = layout.order_axes(&tensor.get_dims::<3>(name)?);
        let is_valid = lens == expected && last_channel < channel_count;
        validate_that(is_valid, name, tensor, "of the shape in the plan")?;
    }
    classes.as_ref().map_or(Ok(()), |classes| classes.validate("`classes`", &expected, DType::I32))
}

pub fn validate_paste_masks(
    masks: &TensorSpec,
    coefficients: &Option<TensorSpec>,
    boxes: &Option<TensorSpec>,
    table: &Option<TensorSpec>,
    plan: &PastePlan,
    dtype: &DType,
) -> Result<()> {
    plan.validate()?;
    masks.get_pixel_type(&Pixel::FLOATS)?;
    let [image_count, channel_count, size @ ..] = masks.get_dims::<4>("`masks`")?;
    validate_equal("`masks`", (image_count, size), (plan.image_count, plan.mask_size))?;
    let mask_count = plan.masks_per_image;
    if let Some(coefficients) = coefficients {
        coefficients.get_pixel_type(&Pixel::FLOATS)?;
        let shape = [image_count, mask_count, channel_count.min(MAX_PROTOTYPE_COUNT)];
        coefficients.validate("`coefficients`", &shape, coefficients.dtype)?;
        validate_equal("the number of prototypes", channel_count, shape[2])?;
    } else {
        validate_equal("the number of `masks`", channel_count, mask_count)?;
    }
    if let Some(boxes) = boxes {
        boxes.validate("`boxes`", &[image_count, mask_count, 4], DType::F32)?;
    }
    if let Some(table) = table {
        table.validate("the mapping", &[image_count, MAPPING_LEN], DType::F32)?;
    }
    let is_valid = if plan.threshold.is_some() { dtype.is_bool() } else { *dtype == DType::F32 };
    validate_that(is_valid, "`dtype`", dtype, "Bool with a threshold, and otherwise f32")
}
