//! The checks of each op's arguments that a server repeats for a request.

use burn::tensor::{DType, Shape};
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};
use imgproc_plan::{Pixel, Result};

use super::labels::get_label_shape;
use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_resize(image: &TensorSpec, plan: &ResizePlan) -> Result<()> {
    plan.validate(image.get_size("`images`")?)
}

pub fn validate_resize_volume(volume: &TensorSpec, plan: &VolumeResizePlan) -> Result<()> {
    plan.validate(volume.get_size("`volumes`")?)
}

pub fn validate_resize_argmax(
    logits: &TensorSpec,
    plan: &ResizePlan,
    shape: &Shape,
    dtype: &DType,
) -> Result<()> {
    validate_resize(logits, plan)?;
    plan.validate_footprint()?;
    validate_labels(logits, plan.output_size(), shape, *dtype)
}

pub fn validate_resize_volume_argmax(
    logits: &TensorSpec,
    plan: &VolumeResizePlan,
    shape: &Shape,
    dtype: &DType,
) -> Result<()> {
    validate_resize_volume(logits, plan)?;
    plan.validate_footprint()?;
    validate_labels(logits, plan.output_size(), shape, *dtype)
}

fn validate_labels<const N: usize>(
    logits: &TensorSpec,
    size: [usize; N],
    shape: &Shape,
    dtype: DType,
) -> Result<()> {
    logits.get_pixel_type(&Pixel::FLOATS)?;
    imgproc_plan::validate_equal("`shape`", shape, &get_label_shape(&logits.shape, size, dtype)?)
}
