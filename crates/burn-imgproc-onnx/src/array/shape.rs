//! Shapes, axes and row-major offsets.

use crate::error::Result;

/// The maximum rank. A tensor on a device is padded to this rank with leading axes of length 1.
pub const MAX_RANK: usize = 8;

const MAX_ELEMENT_COUNT: usize = 1 << 32;
const MAX_AXIS_LEN: usize = i32::MAX as usize;

/// Returns the number of elements of `shape`, or an error if `shape` exceeds the limits.
pub fn count_elements(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "a tensor has rank {}; the limit is {MAX_RANK}", shape.len());
    let nonzero_product = shape.iter().fold(1usize, |count, &len| count.saturating_mul(len.max(1)));
    ensure!(
        nonzero_product <= MAX_ELEMENT_COUNT && shape.iter().all(|&len| len <= MAX_AXIS_LEN),
        "a tensor has shape {shape:?}; the limit is 2^32 elements, and 2^31 - 1 on one axis"
    );
    Ok(shape.iter().product())
}

/// Converts an axis that may be negative to one in `0..rank`.
pub fn normalize_axis(axis: i64, rank: usize) -> Result<usize> {
    let rank = rank as i64;
    ensure!((-rank..rank).contains(&axis), "axis {axis} is out of range for rank {rank}");
    Ok(axis.rem_euclid(rank) as usize)
}

/// Normalizes several axes, which must be distinct.
pub fn normalize_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut normalized = Vec::new();
    for &axis in axes {
        let axis = normalize_axis(axis, rank)?;
        ensure!(!normalized.contains(&axis), "axis {axis} is repeated in {axes:?}");
        normalized.push(axis);
    }
    Ok(normalized)
}

/// Adds leading axes of length 1 to `shape`, up to `rank`.
pub fn pad_shape(shape: &[usize], rank: usize) -> Vec<usize> {
    [&vec![1; rank - shape.len()], shape].concat()
}

/// The shape that a tensor of `shape` has on a device.
pub fn to_device_shape(shape: &[usize]) -> [usize; MAX_RANK] {
    pad_shape(shape, MAX_RANK).try_into().expect("the shape was padded to MAX_RANK")
}

pub fn broadcast_shapes(left: &[usize], right: &[usize]) -> Result<Vec<usize>> {
    let rank = left.len().max(right.len());
    let broadcast_axis = |lens| match lens {
        (1, len) | (len, 1) => Ok(len),
        (len, other_len) if len == other_len => Ok(len),
        _ => Err(error!("cannot broadcast the shapes {left:?} and {right:?}")),
    };
    pad_shape(left, rank).into_iter().zip(pad_shape(right, rank)).map(broadcast_axis).collect()
}

pub fn permute_shape(shape: &[usize], permutation: &[usize]) -> Vec<usize> {
    permutation.iter().map(|&axis| shape[axis]).collect()
}

/// Whether `permutation` moves only axes of length 1, so that it is equal to a reshape.
pub fn is_reshape(shape: &[usize], permutation: &[usize]) -> bool {
    permutation.iter().filter(|&&axis| shape[axis] > 1).is_sorted()
}

pub fn compute_stride(shape: &[usize], axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}

/// For each element of `shape` in row-major order, the sum of `get_offset(axis, coordinate)`.
pub fn compute_offsets(shape: &[usize], get_offset: impl Fn(usize, usize) -> usize) -> Vec<usize> {
    shape.iter().enumerate().fold(vec![0], |outer_offsets, (axis, &len)| {
        let mut offsets = Vec::with_capacity(outer_offsets.len() * len);
        for start in outer_offsets {
            offsets.extend((0..len).map(|coordinate| start + get_offset(axis, coordinate)));
        }
        offsets
    })
}

pub fn gather_values<T: Copy>(values: &[T], offsets: Vec<usize>) -> Vec<T> {
    offsets.into_iter().map(|offset| values[offset]).collect()
}

/// Broadcasts `values` from `input_shape` to `output_shape`.
pub fn broadcast_values<T: Copy>(
    values: &[T],
    input_shape: &[usize],
    output_shape: &[usize],
) -> Vec<T> {
    let shape = pad_shape(input_shape, output_shape.len());
    let get_offset = |axis, coordinate| coordinate % shape[axis] * compute_stride(&shape, axis);
    gather_values(values, compute_offsets(output_shape, get_offset))
}
