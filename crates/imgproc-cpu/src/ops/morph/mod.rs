//! Morphology and its backward pass.

mod backward;
mod bits;
mod forward;
mod keys;
mod tile;

use std::convert::identity;

use half::{bf16, f16};
use imgproc_plan::ops::morph::MorphPlan;

pub use self::bits::morph_bits;
use crate::dispatch_type;
use crate::ops::distance::try_morph_by_distance;
use crate::primitives::sample::Sample;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// Runs the plan on the last two axes of `input`. The output has its dtype.
pub fn morph(input: TensorView, plan: &MorphPlan) -> OwnedTensor {
    if let Some(output) = try_morph_by_distance(input, plan) {
        return output;
    }
    let layout = &input.get_layout();
    dispatch_type!(input.dtype.to_unsigned(), [U8 => u8, U16 => u16, U32 => u32, U64 => u64], |T| {
        let values = forward::morph::<T>(&input.as_image(layout), plan);
        OwnedTensor::from_images(values, input, layout, plan.output_size)
    })
}

/// The gradient for a float `input`, given the `gradient` for the output of a plan of one stage.
pub fn morph_backward(input: TensorView, gradient: TensorView, plan: &MorphPlan) -> OwnedTensor {
    let (input_layout, gradient_layout) = (&input.get_layout(), &gradient.get_layout());
    if input.dtype == DataType::F64 {
        let (image, gradient) =
            (&input.as_image(input_layout), &gradient.as_image(gradient_layout));
        let values =
            backward::morph_backward::<f64, f64>(image, gradient, plan, identity, identity);
        return OwnedTensor::from_row_major(values, input.shape);
    }
    dispatch_type!(input.dtype, [F32 => f32, F16 => f16, BF16 => bf16], |T| {
        let (image, gradient) = (&input.as_image(input_layout), &gradient.as_image(gradient_layout));
        let values = backward::morph_backward(image, gradient, plan, T::widen, T::narrow);
        OwnedTensor::from_row_major(values, input.shape)
    })
}
