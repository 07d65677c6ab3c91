//! `Gather`, `GatherElements` and `GatherND`.

use super::common::{Op, create_op};
use super::indices::{check_index_dtype, compute_flat_indices, read_indices, resolve_indices};
use crate::array::Number;
use crate::proto::NodeReader;

pub fn build_gather(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    let axis = node.read_int("axis").unwrap_or(0);
    create_op(move |inputs, context| {
        let (input, indices) = (inputs.get_array(0)?, inputs.get_array(1)?);
        check_index_dtype(indices)?;
        let axis = input.normalize_axis(axis)?;
        let len = input.shape[axis];
        let gathered = if indices.is_small_on_host() {
            let indices = read_indices(indices, len, context)?;
            input.remap_axis(axis, indices.len(), |index| indices[index], context)?
        } else {
            input.select(axis, &resolve_indices(indices, len, context)?, context)?
        };
        let shape = [&input.shape[..axis], &indices.shape, &input.shape[axis + 1..]].concat();
        gathered.reshape(shape, context)
    })
}

pub fn build_gather_elements(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    let axis = node.read_int("axis").unwrap_or(0);
    create_op(move |inputs, context| {
        let (input, indices) = (inputs.get_array(0)?, inputs.get_array(1)?);
        check_index_dtype(indices)?;
        let axis = input.normalize_axis(axis)?;
        let fits = |other: usize| other == axis || indices.shape[other] <= input.shape[other];
        ensure!(
            indices.rank() == input.rank() && (0..input.rank()).all(fits),
            "`indices` has shape {:?}; expected at most {:?}, except on axis {axis}",
            indices.shape,
            input.shape
        );
        let mut ranges = indices.get_full_ranges();
        ranges[axis] = 0..input.shape[axis] as i64;
        let indices = resolve_indices(indices, input.shape[axis], context)?;
        input.crop_or_pad(ranges, Number::ZERO, context)?.gather_elements(axis, &indices, context)
    })
}

pub fn build_gather_nd(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    let batch_dims = node.read_int("batch_dims").unwrap_or(0);
    node.require(batch_dims >= 0, &format!("batch_dims is {batch_dims}; expected at least 0"));
    let batch_rank = batch_dims as usize;
    create_op(move |inputs, context| {
        let (input, indices) = (inputs.get_array(0)?, inputs.get_array(1)?);
        check_index_dtype(indices)?;
        let is_valid = |&(&tuple_len, outer_shape): &(&usize, &[usize])| {
            (1..=input.rank().saturating_sub(batch_rank)).contains(&tuple_len)
                && outer_shape.starts_with(&input.shape[..batch_rank])
        };
        let (&tuple_len, outer_shape) =
            indices.shape.split_last().filter(is_valid).ok_or_else(|| {
                error!(
                    "`indices` has shape {:?}; expected the first {batch_rank} axes of {:?}, and a \
                     last axis whose length is from 1 to the number of the other axes",
                    indices.shape, input.shape
                )
            })?;
        let (row_shape, slice_shape) = input.shape.split_at(batch_rank + tuple_len);
        let rows = input.flatten(row_shape.len(), context)?;
        let (batch_shape, tuple_shape) = outer_shape.split_at(batch_rank);
        let tuples_shape =
            vec![batch_shape.iter().product(), tuple_shape.iter().product(), tuple_len];
        let tuples = indices.reshape(tuples_shape, context)?;
        rows.select(0, &compute_flat_indices(&tuples, &row_shape[batch_rank..], context)?, context)?
            .reshape([outer_shape, slice_shape].concat(), context)
    })
}
