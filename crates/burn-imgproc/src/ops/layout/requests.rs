//! The checks of each op's arguments that a server repeats for a request.

use burn::tensor::DType;
use imgproc_plan::{Result, validate_equal};

use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_reorder_bytes(bytes: &TensorSpec) -> Result<()> {
    bytes.get_size::<1>("`bytes`")?;
    validate_equal("the dtype of `bytes`", bytes.dtype, DType::U8)
}

pub fn validate_widen_bytes(images: &TensorSpec) -> Result<()> {
    images.get_size::<2>("`images`")?;
    validate_equal("the dtype of `images`", images.dtype, DType::U8)
}

pub fn validate_narrow_to_bytes(images: &TensorSpec) -> Result<()> {
    images.get_size::<2>("`images`")?;
    validate_equal("the dtype of `images`", images.dtype, DType::I32)
}

pub fn validate_stack_slices(volumes: &TensorSpec) -> Result<()> {
    volumes.get_size::<3>("`volumes`").map(drop)
}
