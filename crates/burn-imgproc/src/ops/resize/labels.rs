//! The shape and the dtype of the labels of an argmax.

use burn::tensor::{DType, Shape};
use imgproc_plan::{Error, Result};

const MAX_CLASS_COUNT: usize = 1 << 16;

/// Validates the classes of logits of shape `dims`, and returns the shape of their labels of `size` and `dtype`.
pub fn get_label_shape<const N: usize>(
    dims: &[usize],
    size: [usize; N],
    dtype: DType,
) -> Result<Shape> {
    let [ref leading @ .., class_count @ 1..=MAX_CLASS_COUNT] = dims[..dims.len() - N] else {
        let sides = if N == 3 { "d, h, w" } else { "h, w" };
        let allowed = format_args!("[.., C, {sides}], with C from 1 to {MAX_CLASS_COUNT}");
        return Err(Error::new("the shape of `logits`", format_args!("{dims:?}"), allowed));
    };
    validate_label_dtype(dtype, class_count)?;
    Ok(Shape::from([leading, &[1], &size[..]].concat()))
}

fn validate_label_dtype(dtype: DType, class_count: usize) -> Result<()> {
    if dtype == DType::I32 || (dtype == DType::U8 && class_count <= 256) {
        return Ok(());
    }
    let allowed = format_args!("i32, or u8 for up to 256 classes; `logits` has {class_count}");
    Err(Error::new("`dtype`", dtype.name(), allowed))
}
