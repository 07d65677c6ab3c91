//! Masks and label maps as the arguments of ops.

use burn::backend::Dispatch;
use burn::tensor::{DType, Int, Tensor};
use imgproc_plan::{Error, Result};

use super::image::{Image, ImageKind};

/// Rejects a `dtype` that is neither Bool nor an integer, for the tensor `argument`.
pub(crate) fn validate_mask_dtype(argument: &str, dtype: DType) -> Result<()> {
    if dtype.is_bool() || dtype.is_int() || dtype.is_uint() {
        return Ok(());
    }
    let allowed = "Bool or an integer type; compare a float image with a threshold first";
    Err(Error::new(format_args!("the dtype of {argument}"), dtype.name(), allowed))
}

/// A Bool or integer tensor with values of 8 or 32 bits. Integers of other sizes become Bool.
pub(crate) fn into_mask_image<const D: usize, K: ImageKind>(mask: Tensor<D, K>) -> Image<Dispatch> {
    match Image::from_tensor(mask) {
        Image::Int(labels) => {
            let labels = Tensor::<D, Int>::from_dispatch(labels);
            match labels.dtype().size() {
                1 | 4 => Image::from_tensor(labels),
                _ => Image::from_tensor(labels.not_equal_elem(0)),
            }
        }
        mask => mask,
    }
}
