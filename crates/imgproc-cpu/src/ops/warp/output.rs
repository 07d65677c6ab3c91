//! Contiguous tensors whose type is a run-time value.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use rayon::prelude::*;

use crate::dispatch_type;
use crate::primitives::memory::allocate_zeroed;
use crate::primitives::point::{BLOCK_LEN, Block};
use crate::primitives::sample::{narrow_values, widen_values};
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The maximum number of images that one task accumulates, and that share the taps it computes.
const MAX_SUMMED_IMAGES: usize = 8;

/// A row-major tensor of `shape` and `dtype`. `fill` gets its zeroed bytes, and the size of a value.
pub(super) fn create_output(
    shape: &[usize],
    dtype: DataType,
    fill: &mut dyn FnMut(&mut [u8], usize),
) -> OwnedTensor {
    dispatch_type!(dtype.to_unsigned(), [U8 => u8, U16 => u16, U32 => u32, U64 => u64], |T| {
        let mut values: Vec<T> = allocate_zeroed(shape.iter().product());
        fill(cast_slice_mut(&mut values), size_of::<T>());
        OwnedTensor::from_row_major(values, shape)
    })
}

/// A row-major tensor of images, whose values are accumulated in f32. `accumulate` gets a few
/// consecutive images, all in the same run of `run_len`, and their zeroed sums.
pub(super) fn create_summed_output(
    shape: &[usize],
    dtype: DataType,
    run_len: usize,
    accumulate: &(dyn Fn(Range<usize>, &mut [f32]) + Sync),
) -> OwnedTensor {
    let area: usize = shape[shape.len() - 2..].iter().product();
    let image_count = shape.iter().product::<usize>() / area;
    let task_len = (image_count / rayon::current_num_threads()).clamp(1, MAX_SUMMED_IMAGES);
    create_output(shape, dtype, &mut |bytes, value_size| {
        bytes.par_chunks_mut(run_len * area * value_size).enumerate().for_each(|(run, bytes)| {
            let tasks = bytes.par_chunks_mut(task_len * area * value_size).enumerate();
            tasks.for_each(|(index, bytes)| {
                let mut sums = vec![0.0; bytes.len() / value_size];
                let first = run * run_len + index * task_len;
                accumulate(first..first + sums.len() / area, &mut sums);
                narrow_values(dtype, &sums, bytes);
            });
        });
    })
}

/// At most one block of the values of a contiguous float `tensor`, and then zeros.
pub(super) fn read_floats(tensor: &TensorView, indices: Range<usize>) -> Block<f32> {
    let value_size = if tensor.dtype == DataType::F32 { 4 } else { 2 };
    let bytes = &tensor.bytes[(tensor.offset + indices.start) * value_size..];
    let mut values = [0.0; BLOCK_LEN];
    widen_values(tensor.dtype, &bytes[..indices.len() * value_size], &mut values);
    values
}
