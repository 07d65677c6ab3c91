//! The validation of indices, for the ops that gather and scatter.

use burn::tensor::DType;

use super::common::to_integers;
use crate::array::{Array, Binary, Number};
use crate::context::Context;
use crate::error::Result;

pub fn check_index_dtype(indices: &Array) -> Result<()> {
    let name = indices.dtype.name();
    ensure!(indices.dtype.is_int(), "`indices` has dtype {name}; expected i32 or i64");
    Ok(())
}

/// Reads indices into an axis of length `len`, validates them, and converts the negative ones.
pub fn read_indices(indices: &Array, len: usize, context: &Context) -> Result<Vec<usize>> {
    let len = len as i64;
    let convert = |index: i64| {
        let is_valid = (-len..len).contains(&index);
        ensure!(is_valid, "index {index} is out of range for an axis of length {len}");
        Ok(index.rem_euclid(len) as usize)
    };
    to_integers(indices.read_parameter(context)?)?.into_iter().map(convert).collect()
}

/// Converts indices to i32 in `0..len`. Those on the host are validated. Those on a device are
/// clamped, because validating them would synchronize.
pub fn resolve_indices(indices: &Array, len: usize, context: &Context) -> Result<Array> {
    if indices.is_small_on_host() || len == 0 {
        let values = read_indices(indices, len, context)?;
        let numbers = values.into_iter().map(|index| Number::Int(index as i128)).collect();
        return Ok(Array::from_numbers(indices.shape.clone(), DType::I32, numbers));
    }
    let indices = (indices.apply_scalar(Binary::Max, -(len as i128), context)?)
        .apply_scalar(Binary::Min, len as i128 - 1, context)?
        .cast(DType::I32, context)?;
    let from_end = indices.apply_scalar(Binary::Add, len as i128, context)?;
    (indices.apply_scalar(Binary::Less, Number::ZERO, context)?)
        .select_where(&from_end, &indices, context)
}

/// Converts the index tuples `[B, T, K]` to `B * T` rows of a flattened tensor `[B, ..lens]`.
/// `lens` has `K` values, and that tensor has fewer than 2³¹ elements.
pub fn compute_flat_indices(tuples: &Array, lens: &[usize], context: &Context) -> Result<Array> {
    let [batch_len, tuple_count] = [tuples.shape[0], tuples.shape[1]];
    let mut rows =
        Array::create_indices(batch_len, context)?.reshape(vec![batch_len, 1, 1], context)?;
    for (component, &len) in lens.iter().enumerate() {
        let indices = tuples.narrow(2, component..component + 1, context)?;
        rows = (rows.apply_scalar(Binary::Mul, len as i128, context)?).apply_binary(
            Binary::Add,
            &resolve_indices(&indices, len, context)?,
            context,
        )?;
    }
    (rows.expand(vec![batch_len, tuple_count, 1], context)?)
        .reshape(vec![batch_len * tuple_count], context)
}
