//! The entry points for the last two axes, which select the routine for a dtype.

use imgproc_plan::ops::resize::ResizePlan;

use super::{argmax, double_precision, images};
use crate::primitives::reorder::deinterleave;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};
use crate::{dispatch_storage, dispatch_type};

/// Resizes the last two axes of `input`. The output has its dtype. For integers other than u8,
/// u16 and i16, the plan must only copy pixels.
pub fn resize(input: TensorView, plan: &ResizePlan) -> OwnedTensor {
    let (layout, size) = (&input.get_layout(), plan.output_size());
    if input.dtype == DataType::F64 {
        let values = double_precision::resize_f64(&input.as_image(layout), plan);
        return OwnedTensor::from_images(values, input, layout, size);
    }
    if matches!(input.dtype, DataType::F32 | DataType::U8)
        || input.dtype.to_unsigned() == DataType::U16
    {
        return dispatch_storage!(input.dtype, |T| {
            let values = images::resize::<T>(&input.as_image(layout), plan);
            OwnedTensor::from_images(values, input, layout, size)
        });
    }
    dispatch_type!(input.dtype.to_unsigned(), [U8 => u8, U32 => u32, U64 => u64], |T| {
        let values = images::resize_labels(&input.as_image(layout), plan, plan.fill() as i64 as T);
        OwnedTensor::from_images(values, input, layout, size)
    })
}

/// Resizes `[.., classes, H, W]` logits of f32, f16 or bf16, and returns the `[.., 1, H', W']`
/// argmax as `label_type`, which is u8 or i32.
pub fn resize_argmax(logits: TensorView, plan: &ResizePlan, label_type: DataType) -> OwnedTensor {
    let planar = deinterleave(logits);
    let logits = planar.as_ref().map_or(logits, |planar| planar.as_view(logits.dtype));
    let (leading, &[class_count, ..]) =
        logits.shape.split_last_chunk::<3>().expect("logits have a class axis");
    let (layout, shape) =
        (&logits.get_layout().to_planar(), [leading, &[1], &plan.output_size()].concat());
    dispatch_type!(logits.dtype.to_unsigned(), [U32 => f32, U16 => u16], |T| {
        dispatch_type!(label_type, [U8 => u8, I32 => i32], |Label| {
            let logits = &logits.as_image::<T>(layout);
            let labels = argmax::resize_argmax(logits, class_count, plan, |class| class as Label);
            OwnedTensor::from_row_major(labels, shape)
        })
    })
}
