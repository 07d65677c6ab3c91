//! `MatMul`, with NumPy's rules for vectors and for broadcasting.

use super::common::{Op, create_op};
use super::reduction::widen_to_f32;
use crate::array::{Array, broadcast_shapes, count_elements};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;

/// Reshapes `input` to a batch of matrices of `size`: one matrix, or one for each element of the
/// broadcast `batch_shape`. `own_batch_shape` is that of `input`.
fn flatten_batch(
    input: &Array,
    [own_batch_shape, batch_shape]: [&[usize]; 2],
    size: [usize; 2],
    context: &Context,
) -> Result<Array> {
    let input = widen_to_f32(input, context)?;
    let [own_len, len] = [own_batch_shape, batch_shape].map(count_elements);
    let (own_len, len) = (own_len?, len?);
    if own_len == 1 || own_len == len {
        return input.reshape(vec![own_len, size[0], size[1]], context);
    }
    (input.reshape([own_batch_shape, &size].concat(), context)?)
        .expand([batch_shape, &size].concat(), context)?
        .reshape(vec![len, size[0], size[1]], context)
}

pub fn build_matmul(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    create_op(|inputs, context| {
        let (left, right) = (inputs.get_array(0)?, inputs.get_array(1)?);
        left.check_same_dtype(right)?;
        left.check_numeric()?;
        let create_error =
            || error!("cannot multiply the shapes {:?} and {:?}", left.shape, right.shape);
        // A vector has no axis for the rows or the columns of the result.
        let (left_batch, row_count, term_count) = match left.shape[..] {
            [] => return Err(create_error()),
            [len] => (&[][..], None, len),
            [ref batch @ .., row_count, len] => (batch, Some(row_count), len),
        };
        let (right_batch, column_count) = match right.shape[..] {
            [len] if len == term_count => (&[][..], None),
            [ref batch @ .., len, column_count] if len == term_count => (batch, Some(column_count)),
            _ => return Err(create_error()),
        };
        let batch = broadcast_shapes(left_batch, right_batch).map_err(|_| create_error())?;
        let left_size = [row_count.unwrap_or(1), term_count];
        let right_size = [term_count, column_count.unwrap_or(1)];
        let left_matrices = flatten_batch(left, [left_batch, &batch], left_size, context)?;
        let right_matrices = flatten_batch(right, [right_batch, &batch], right_size, context)?;
        let shape = batch.into_iter().chain(row_count).chain(column_count).collect();
        (left_matrices.multiply_matrices(&right_matrices, context)?)
            .reshape(shape, context)?
            .cast(left.dtype, context)
    })
}
