//! The ops that create, concatenate and reshape tensors.

use burn::tensor::DType;
use onnx_ir::AttributeType;

use super::common::{AttributeOrInput, Op, create_op, to_lengths};
use crate::array::{Array, Binary, Number, count_elements, normalize_axes, widen_dtype};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;
use crate::value::{Content, Value};

pub fn build_identity(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    Box::new(|inputs, _| Ok(vec![inputs.get_value(0)?.clone()]))
}

/// Reads the value of a `Constant` node.
pub fn read_constant(node: &mut NodeReader) -> Option<Array> {
    let to_i64_scalar = |value: i64| Array::from_scalar(DType::I64, i128::from(value));
    (node.read_array("value", AttributeType::TENSOR))
        .or_else(|| node.read_array("value_floats", AttributeType::FLOATS))
        .or_else(|| node.read_array("value_ints", AttributeType::INTS))
        .or_else(|| {
            node.read_float("value_float").map(|value| Array::from_scalar(DType::F32, value))
        })
        .or_else(|| node.read_int("value_int").map(to_i64_scalar))
}

pub fn build_constant(node: &mut NodeReader) -> Op {
    node.require_input_count(0..=0);
    let value = read_constant(node);
    create_op(move |_, _| value.clone().ok_or_else(|| error!("the node has no value attribute")))
}

pub fn build_constant_of_shape(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    let value = (node.read_array("value", AttributeType::TENSOR))
        .unwrap_or_else(|| Array::from_scalar(DType::F32, Number::ZERO));
    create_op(move |inputs, context| {
        let shape = to_lengths(&inputs.read_integers(0, context)?)?;
        value.reshape(Vec::new(), context)?.expand(shape, context)
    })
}

/// The number of elements of a `Range`. It saturates.
fn count_range_elements([start, limit, delta]: [Number; 3]) -> Result<usize> {
    ensure!(!delta.is_zero(), "`delta` is 0; expected a nonzero step");
    if let [Number::Int(start), Number::Int(limit), Number::Int(delta)] = [start, limit, delta] {
        let distance = ((limit - start) * delta.signum()).max(0).unsigned_abs();
        return Ok(usize::try_from(distance.div_ceil(delta.unsigned_abs())).unwrap_or(usize::MAX));
    }
    let [start, limit, delta] = [start, limit, delta].map(Number::to_f64);
    let count = ((limit - start) / delta).ceil();
    ensure!(!count.is_nan(), "the range from {start} to {limit} in steps of {delta} has no length");
    Ok(count as usize)
}

pub fn build_range(node: &mut NodeReader) -> Op {
    node.require_input_count(3..=3);
    // It selects the precision for 16-bit floats, which is always f32 here.
    node.read_int("stash_type");
    create_op(|inputs, context| {
        let first = inputs.get_array(0)?;
        first.check_numeric()?;
        (1..3).try_for_each(|index| first.check_same_dtype(inputs.get_array(index)?))?;
        let [start, limit, delta] = [(0, "start"), (1, "limit"), (2, "delta")]
            .map(|(index, name)| inputs.read_scalar(index, name, context));
        let (start, delta) = (start?, delta?);
        (Array::create_indices(count_range_elements([start, limit?, delta])?, context)?)
            .cast(widen_dtype(first.dtype), context)?
            .apply_scalar(Binary::Mul, delta, context)?
            .apply_scalar(Binary::Add, start, context)?
            .cast(first.dtype, context)
    })
}

pub fn build_shape(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    let bounds = [node.read_int("start").unwrap_or(0), node.read_int("end").unwrap_or(i64::MAX)];
    create_op(move |inputs, _| {
        let shape = &inputs.get_array(0)?.shape;
        let rank = shape.len() as i64;
        let [start, end] =
            bounds.map(|axis| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize);
        let lens: Vec<_> =
            shape[start..end.max(start)].iter().map(|&len| Number::Int(len as i128)).collect();
        Ok(Array::from_numbers(vec![lens.len()], DType::I64, lens))
    })
}

pub fn build_transpose(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    let permutation = node.read_ints("perm");
    create_op(move |inputs, context| {
        let input = inputs.get_array(0)?;
        let permutation = match &permutation {
            Some(permutation) => input.normalize_axes(permutation)?,
            None => (0..input.rank()).rev().collect(),
        };
        let rank = input.rank();
        ensure!(permutation.len() == rank, "perm is {permutation:?}; expected {rank} axes");
        input.permute(permutation, context)
    })
}

pub fn build_reshape(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    let allows_zero = node.read_bool("allowzero", false);
    create_op(move |inputs, context| {
        let (input, requested) = (inputs.get_array(0)?, inputs.read_integers(1, context)?);
        let resolve_len = |(axis, &len): (usize, &i64)| match len {
            -1 => Some(1),
            0 if !allows_zero => input.shape.get(axis).copied(),
            _ => usize::try_from(len).ok(),
        };
        let shape = requested.iter().enumerate().map(resolve_len).collect::<Option<Vec<_>>>();
        let mut shape =
            shape
                .filter(|_| requested.iter().filter(|&&len| len == -1).count() <= 1)
                .ok_or_else(|| error!("cannot reshape {:?} to {requested:?}", input.shape))?;
        if let Some(inferred_axis) = requested.iter().position(|&len| len == -1) {
            shape[inferred_axis] = input.element_count() / count_elements(&shape)?.max(1);
        }
        input.reshape(shape, context)
    })
}

pub fn build_flatten(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    let axis = node.read_int("axis").unwrap_or(1);
    create_op(move |inputs, context| {
        let input = inputs.get_array(0)?;
        let is_past_last_axis = axis == input.rank() as i64;
        let row_rank = if is_past_last_axis { input.rank() } else { input.normalize_axis(axis)? };
        input.flatten(row_rank, context)
    })
}

pub fn build_squeeze(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=2);
    let axes = AttributeOrInput::new(node, "axes", 13, 1);
    create_op(move |inputs, context| {
        let input = inputs.get_array(0)?;
        let axes = input.normalize_axes(&axes.read_integers(inputs, context)?)?;
        ensure!(
            axes.iter().all(|&axis| input.shape[axis] == 1),
            "`axes` {axes:?} of the shape {:?} must all have length 1",
            input.shape
        );
        let remaining_axes = (0..input.rank()).filter(|axis| match axes.is_empty() {
            true => input.shape[*axis] != 1,
            false => !axes.contains(axis),
        });
        input.reshape(remaining_axes.map(|axis| input.shape[axis]).collect(), context)
    })
}

/// Inserts axes of length 1. `new_axes` are their positions in the output.
fn insert_axes(input: &Array, new_axes: &[i64], context: &Context) -> Result<Array> {
    let (rank, mut lens) = (input.rank() + new_axes.len(), input.shape.iter().copied());
    let new_axes = normalize_axes(new_axes, rank)?;
    let get_len = |axis| if new_axes.contains(&axis) { Some(1) } else { lens.next() };
    input.reshape((0..rank).filter_map(get_len).collect(), context)
}

pub fn build_unsqueeze(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=2);
    let axes = AttributeOrInput::new(node, "axes", 13, 1);
    create_op(move |inputs, context| {
        insert_axes(inputs.get_array(0)?, &axes.read_integers(inputs, context)?, context)
    })
}

pub fn build_expand(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    create_op(|inputs, context| {
        inputs.get_array(0)?.expand(to_lengths(&inputs.read_integers(1, context)?)?, context)
    })
}

pub fn build_tile(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    create_op(|inputs, context| {
        let (input, repeats) = (inputs.get_array(0)?, inputs.read_integers(1, context)?);
        let rank = input.rank();
        ensure!(repeats.len() == rank, "`repeats` is {repeats:?}; expected {rank} values");
        let repeats = to_lengths(&repeats)?;
        let shape: Vec<_> = input
            .shape
            .iter()
            .zip(&repeats)
            .map(|(len, &count)| len.saturating_mul(count))
            .collect();
        if count_elements(&shape)? == 0 {
            return Array::full(shape, input.dtype, Number::ZERO, context);
        }
        let mut result = input.clone();
        for axis in (0..rank).rev().filter(|&axis| repeats[axis] > 1) {
            let outer_count: usize = input.shape[..axis].iter().product();
            let inner_count = result.element_count() / outer_count;
            result = (result.reshape(vec![outer_count, 1, inner_count], context)?)
                .expand(vec![outer_count, repeats[axis], inner_count], context)?;
        }
        result.reshape(shape, context)
    })
}

fn read_concat_axis(node: &mut NodeReader) -> i64 {
    let axis = node.read_int("axis");
    node.require(axis.is_some(), "attribute \"axis\" is missing");
    axis.unwrap_or_default()
}

pub fn build_concat(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=usize::MAX);
    let axis = read_concat_axis(node);
    create_op(move |inputs, context| {
        let arrays = (0..inputs.0.len()).map(|index| inputs.get_array(index).cloned());
        Array::concat(&arrays.collect::<Result<Vec<_>>>()?, axis, context)
    })
}

pub fn build_sequence_construct(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=usize::MAX);
    Box::new(|inputs, _| {
        let items = (0..inputs.0.len()).map(|index| inputs.get_value(index).cloned());
        Ok(vec![Value::sequence(items.collect::<Result<Vec<_>>>()?)?])
    })
}

pub fn build_concat_from_sequence(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    let (axis, adds_axis) = (read_concat_axis(node), node.read_bool("new_axis", false));
    create_op(move |inputs, context| {
        let sequence = inputs.get_value(0)?;
        let stack = match &sequence.0 {
            Content::Stack(stack) => Some(stack.clone()),
            Content::Sequence(items) => Array::stack_fused(items, context),
            Content::Tensor(_) => None,
        };
        let Some(stack) = stack else {
            let mut items = sequence.to_items(context)?;
            for item in items.iter_mut().filter(|_| adds_axis) {
                *item = insert_axes(item, &[axis], context)?;
            }
            return Array::concat(&items, axis, context);
        };
        let axis = normalize_axes(&[axis], stack.rank() - usize::from(!adds_axis))?[0];
        let mut permutation: Vec<_> = (1..stack.rank()).collect();
        permutation.insert(axis, 0);
        let permuted = stack.permute(permutation, context)?;
        let mut shape = permuted.shape.clone();
        if !adds_axis {
            let item_count = shape.remove(axis);
            shape[axis] *= item_count;
        }
        permuted.reshape(shape, context)
    })
}
