//! The checks of each op's arguments that a server repeats for a request.

use burn::tensor::DType;
use imgproc_plan::ops::preprocess::PreprocessPlan;
use imgproc_plan::ops::preprocess::crops::CropPlan;
use imgproc_plan::{Pixel, Result};

use crate::extension::fusion::{SpecExt, TensorSpec};
use crate::extension::{select_pixel_type, validate_float};

pub fn validate_preprocess(
    frames: &TensorSpec,
    plan: &PreprocessPlan,
    dtype: &DType,
) -> Result<()> {
    frames.get_pixel_type(&[Pixel::Byte])?;
    select_pixel_type(*dtype, &[Pixel::F32, Pixel::F16, Pixel::BF16, Pixel::Byte])?;
    plan.validate(&frames.shape)
}

pub fn validate_crop_boxes(
    frames: &TensorSpec,
    boxes: &TensorSpec,
    plan: &CropPlan,
    dtype: &DType,
) -> Result<()> {
    frames.get_pixel_type(&[Pixel::Byte])?;
    validate_float(*dtype)?;
    plan.validate(&frames.shape)?;
    boxes.get_dims::<3>("`boxes`")?;
    boxes.validate("`boxes`", &[plan.frames.sizes().len(), plan.boxes_per_frame, 4], DType::F32)
}
