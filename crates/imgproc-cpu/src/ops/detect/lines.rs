//! Reads lines of float tensors as f32, so that the routines are compiled once for all dtypes.

use half::{bf16, f16};

use crate::dispatch_type;
use crate::primitives::sample::Sample;
use crate::primitives::tensor::TensorView;

/// Fills `output` with the values along `axis`, from the one at `coordinates`.
pub fn read_line(tensor: &TensorView, coordinates: &[usize], axis: usize, output: &mut [f32]) {
    let offsets = coordinates.iter().zip(tensor.strides);
    let start = offsets.fold(tensor.offset, |start, (&coordinate, &stride)| {
        start.wrapping_add_signed(coordinate as isize * stride)
    });
    let stride = tensor.strides[axis];
    dispatch_type!(tensor.dtype, [F32 => f32, F16 => f16, BF16 => bf16], |T| {
        let values = tensor.as_elements::<T>();
        if stride == 1 {
            output.iter_mut().zip(&values[start..]).for_each(|(wide, value)| *wide = value.widen());
        } else {
            for (index, wide) in output.iter_mut().enumerate() {
                *wide = values[start.wrapping_add_signed(index as isize * stride)].widen();
            }
        }
    });
}
