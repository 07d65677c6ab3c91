//! Casts that also work for u8 on WGSL. A tensor has at least two axes, and is not empty.

use burn::tensor::{Bool, DType, FloatDType, Int, Tensor};

use crate::extension::{Image, ImageKind};
use crate::ops::layout::widen_if_needed;

/// A Bool or integer tensor as i32. A 64-bit label is clamped to the range from 0 to `i32::MAX`.
pub fn convert_to_i32<const D: usize, K: ImageKind>(labels: Tensor<D, K>) -> Tensor<D, Int> {
    let labels = match Image::from_tensor(labels) {
        Image::Bool(mask) => Tensor::<D, Bool>::from_dispatch(mask).int(),
        labels => widen_if_needed(labels.into_tensor()),
    };
    match labels.dtype() {
        DType::I32 => labels,
        DType::I64 | DType::U64 => labels.clamp(0, i32::MAX).cast(DType::I32),
        _ => labels.cast(DType::I32),
    }
}

/// A tensor of any dtype as detached f32.
pub fn convert_to_f32<const D: usize, K: ImageKind>(images: Tensor<D, K>) -> Tensor<D> {
    let dtype = FloatDType::F32;
    match Image::from_tensor(images) {
        Image::Float(images) => Tensor::<D>::from_dispatch(images).detach().cast(dtype),
        Image::Int(images) => widen_if_needed(Tensor::<D, Int>::from_dispatch(images)).cast(dtype),
        Image::Bool(mask) => Tensor::<D, Bool>::from_dispatch(mask).cast(dtype),
    }
}
