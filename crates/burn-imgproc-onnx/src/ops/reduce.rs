//! The `Reduce` ops, `ArgMin`, `ArgMax` and `Softmax`.

use burn::tensor::DType;

use super::common::{AttributeOrInput, Op, create_op, resolve_axes};
use super::reduction::{Reduction, widen_to_f32};
use crate::array::{Array, Binary, Fold, Unary};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;

/// `axes` must have length 1.
fn remove_axes(array: &Array, axes: &[usize], context: &Context) -> Result<Array> {
    let remaining_axes = (0..array.rank()).filter(|axis| !axes.contains(axis));
    array.reshape(remaining_axes.map(|axis| array.shape[axis]).collect(), context)
}

pub fn build_reduce(node: &mut NodeReader, reduction: Reduction) -> Op {
    node.require_input_count(1..=2);
    let first_input_opset = if reduction == Reduction::Fold(Fold::Sum) { 13 } else { 18 };
    let axes = AttributeOrInput::new(node, "axes", first_input_opset, 1);
    let keeps_dims = node.read_bool("keepdims", true);
    let noop_with_empty_axes = node.read_bool("noop_with_empty_axes", false);
    create_op(move |inputs, context| {
        let (input, axes) = (inputs.get_array(0)?, axes.read_integers(inputs, context)?);
        let axes = match noop_with_empty_axes {
            true => input.normalize_axes(&axes)?,
            false => resolve_axes(&axes, input.rank())?,
        };
        let output = reduction.apply(input, &axes, context)?;
        remove_axes(&output, if keeps_dims { &[] } else { &axes }, context)
    })
}

pub fn build_arg_extremum(node: &mut NodeReader, fold: Fold) -> Op {
    node.require_input_count(1..=1);
    let (axis, keeps_dims) = (node.read_int("axis").unwrap_or(0), node.read_bool("keepdims", true));
    let selects_last_index = node.read_bool("select_last_index", false);
    create_op(move |inputs, context| {
        let input = inputs.get_array(0)?;
        let axis = input.normalize_axis(axis)?;
        let len = input.shape[axis];
        let indices = if selects_last_index {
            let flipped = input.remap_axis(axis, len, |index| len - 1 - index, context)?;
            let from_end = flipped.find_extremum_index(fold, axis, context)?;
            let last_index = Array::from_scalar(DType::I64, len as i128 - 1);
            last_index.apply_binary(Binary::Sub, &from_end, context)?
        } else {
            input.find_extremum_index(fold, axis, context)?
        };
        remove_axes(&indices, if keeps_dims { &[] } else { std::slice::from_ref(&axis) }, context)
    })
}

pub fn build_softmax(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    // Before opset 13, it normalizes over `axis` and all later axes together.
    let flattens = node.opset < 13;
    let axis = node.read_int("axis").unwrap_or(if flattens { 1 } else { -1 });
    create_op(move |inputs, context| {
        let input = inputs.get_array(0)?;
        input.check_float()?;
        let axis = input.normalize_axis(axis)?;
        let axes: Vec<_> = (axis..if flattens { input.rank() } else { axis + 1 }).collect();
        let logits = widen_to_f32(input, context)?;
        let terms = logits
            .apply_binary(Binary::Sub, &logits.fold(Fold::Max, &axes, context)?, context)?
            .apply_unary(Unary::Exp, context)?;
        terms
            .apply_binary(Binary::Div, &terms.fold(Fold::Sum, &axes, context)?, context)?
            .cast(input.dtype, context)
    })
}
