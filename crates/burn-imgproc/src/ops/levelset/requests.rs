//! The checks of each op's arguments that a server repeats for a request.

use burn::tensor::DType;
use imgproc_plan::ops::levelset::{LevelSetPlan, ProgressField};
use imgproc_plan::{BatchShape, Pixel, Result};

use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_level_set(
    data: &TensorSpec,
    phi: &TensorSpec,
    means: &TensorSpec,
    progress: &TensorSpec,
    plan: &LevelSetPlan,
) -> Result<()> {
    plan.validate()?;
    data.get_pixel_type(&Pixel::FLOATS)?;
    let shape = data.get_dims::<4>("`volumes`")?;
    let volume_count = BatchShape::new(&shape, 3)?.image_count;
    phi.validate("`phi`", &shape, DType::F32)?;
    means.validate("`means`", &[2 * volume_count], DType::F32)?;
    progress.validate("`progress`", &[ProgressField::COUNT * volume_count], DType::I32)
}
