//! The types for which the hot loops are compiled: f32, u8, and u16 for every 16-bit dtype.
//!
//! The conversions of f32 and u8 are inlined. Those of 16-bit values take the dtype at run time and
//! are compiled once, so that another such dtype adds no copy of a loop.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::sample::{Sample, narrow_values, widen_values};
use super::tensor::DataType;

/// A type that stores pixels of one or more [`Sample`] types.
pub trait Storage: Pod + Send + Sync {}

impl Storage for f32 {}
impl Storage for u16 {}
impl Storage for u8 {}

/// Evaluates an expression with a type alias for the [`Storage`] type of `dtype`.
#[macro_export]
macro_rules! dispatch_storage {
    ($dtype:expr, |$alias:ident| $body:expr) => {
        $crate::dispatch_type!($dtype.to_unsigned(), [U32 => f32, U16 => u16, U8 => u8], |$alias| $body)
    };
}

/// Converts `values` of `dtype` to `output`.
#[inline(always)]
pub fn widen_into<T: Pod>(dtype: DataType, values: &[T], output: &mut [f32]) {
    match size_of::<T>() {
        1 => _ = u8::widen_slice(cast_slice(values), output),
        4 => output.copy_from_slice(cast_slice(values)),
        _ => widen_values(dtype, cast_slice(values), output),
    }
}

/// `values` of `dtype` as f32. Other types are converted into `buffer`, which has their length.
#[inline(always)]
pub fn widen_run<'a, T: Pod>(dtype: DataType, values: &'a [T], buffer: &'a mut [f32]) -> &'a [f32] {
    if size_of::<T>() == size_of::<f32>() {
        return cast_slice(values);
    }
    widen_into(dtype, values, buffer);
    buffer
}

/// Writes [`Sample::narrow`] of each of `values` to `output`, whose type is `dtype`.
#[inline(always)]
pub fn narrow_run<T: Pod>(dtype: DataType, values: &[f32], output: &mut [T]) {
    match size_of::<T>() {
        1 => u8::narrow_slice(values, cast_slice_mut(output)),
        4 => f32::narrow_slice(values, cast_slice_mut(output)),
        _ => narrow_values(dtype, values, cast_slice_mut(output)),
    }
}

/// [`narrow_run`] for one value.
pub fn narrow_value<T: Pod>(dtype: DataType, value: f32) -> T {
    let mut output = [T::zeroed()];
    narrow_run(dtype, &[value], &mut output);
    output[0]
}
