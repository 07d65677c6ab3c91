//! The checks of each op's arguments that a server repeats for a request.

use burn::tensor::DType;
use imgproc_plan::ops::warp::{
    EstimatePlan, MAX_POINT_COUNT, PositionSource, RoiPlan, WarpCropPlan, WarpPlan,
    validate_warp_size,
};
use imgproc_plan::{Pixel, Result, validate_equal, validate_that, with_size};

use super::validation::validate_filter;
use crate::extension::fusion::{SpecExt, TensorSpec, describe_images};
use crate::extension::validate_float;

/// The shape of `coordinates`, which is empty if there are none.
pub fn get_shape(coordinates: &Option<TensorSpec>) -> &[usize] {
    coordinates.as_ref().map_or(&[], |coordinates| &coordinates.shape)
}

pub fn validate_warp(
    images: &TensorSpec,
    coordinates: &Option<TensorSpec>,
    plan: &WarpPlan,
) -> Result<()> {
    validate_warp_size("the size of `images`", images.get_size("`images`")?)?;
    validate_filter(plan.filter, images.dtype)?;
    let set_count = plan.validate(get_shape(coordinates))?;
    let image_count: usize = images.shape.iter().rev().skip(2).product();
    let allowed = format_args!("a divisor of {image_count}, the number of images");
    validate_that(
        image_count.is_multiple_of(set_count),
        "the coordinate sets",
        set_count,
        allowed,
    )?;
    coordinates.iter().try_for_each(|coordinates| {
        let is_valid = match plan.source {
            PositionSource::Grid(_) => coordinates.dtype.is_float(),
            _ => coordinates.dtype == DType::F32,
        };
        validate_that(is_valid, "the coordinates", coordinates, "a float grid or f32 matrices")
    })
}

pub fn validate_warp_image_backward(
    gradient: &TensorSpec,
    coordinates: &Option<TensorSpec>,
    plan: &WarpPlan,
    input_size: &[usize; 2],
) -> Result<()> {
    let size = gradient.get_size("`gradient`")?;
    validate_float(gradient.dtype)?;
    validate_warp(&describe_images(gradient, *input_size, gradient.dtype), coordinates, plan)?;
    validate_equal("the size of `gradient`", size, plan.get_output_size(get_shape(coordinates)))
}

pub fn validate_warp_grid_backward(
    gradient: &TensorSpec,
    images: &TensorSpec,
    grid: &TensorSpec,
    plan: &WarpPlan,
) -> Result<()> {
    validate_float(images.dtype)?;
    let [_, height, width, _] = grid.get_dims("`grid`")?;
    validate_warp(images, &Some(grid.clone()), plan)?;
    gradient.validate("`gradient`", &with_size(&images.shape, [height, width]), images.dtype)
}

pub fn validate_resolve_matrices(matrices: &TensorSpec, _: &bool) -> Result<()> {
    let [count, row_count, _] = matrices.get_dims("`matrices`")?;
    matrices.validate("`matrices`", &[count, row_count.clamp(2, 3), 3], DType::F32)
}

pub fn validate_warp_crops(
    frames: &TensorSpec,
    regions: &TensorSpec,
    plan: &WarpCropPlan,
    dtype: &DType,
) -> Result<()> {
    frames.get_pixel_type(&[Pixel::Byte])?;
    regions.get_size::<3>("`regions`")?;
    regions.get_pixel_type(&[Pixel::F32])?;
    validate_float(*dtype)?;
    plan.validate(&frames.shape, &regions.shape)
}

pub fn validate_estimate_transforms(
    source: &TensorSpec,
    target: &TensorSpec,
    plan: &EstimatePlan,
) -> Result<()> {
    let EstimatePlan { transform_count, point_count, row_count, target_stride } = *plan;
    let is_valid = matches!((row_count, point_count), (2, 1..=MAX_POINT_COUNT) | (3, 4))
        && [0, 2 * point_count].contains(&target_stride);
    validate_that(is_valid, "the plan", plan, "that of a similarity or a homography")?;
    let target_count = if target_stride == 0 { 1 } else { transform_count };
    for (name, points, count) in
        [("`source`", source, transform_count), ("`target`", target, target_count)]
    {
        points.get_pixel_type(&[Pixel::F32])?;
        validate_equal(name, points.get_size(name)?, [point_count, 2])?;
        validate_equal(name, points.shape.iter().rev().skip(2).product(), count)?;
    }
    Ok(())
}

pub fn validate_roi_align(features: &TensorSpec, boxes: &TensorSpec, plan: &RoiPlan) -> Result<()> {
    validate_equal(
        "the shape of `features`",
        features.get_dims("`features`")?,
        plan.feature_shape,
    )?;
    validate_float(features.dtype)?;
    boxes.get_size::<2>("`boxes`")?;
    boxes.get_pixel_type(&[Pixel::F32])?;
    plan.validate(&boxes.shape)
}

pub fn validate_roi_align_backward(
    gradient: &TensorSpec,
    boxes: &TensorSpec,
    plan: &RoiPlan,
) -> Result<()> {
    validate_roi_align(&TensorSpec::new(plan.feature_shape.into(), gradient.dtype), boxes, plan)?;
    validate_equal("the shape of `gradient`", gradient.get_dims("`gradient`")?, plan.output_shape)
}
