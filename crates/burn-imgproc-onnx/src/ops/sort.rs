//! `TopK` and `Unique`.

use burn::tensor::DType;
use burn_imgproc::SortOrder;

use super::common::Op;
use crate::array::{Array, BOOL, Binary, Fold, Number};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;
use crate::value::Value;

/// The attributes of a `TopK` node.
pub struct TopKNode {
    pub axis: i64,
    /// It is an input from opset 10 on.
    pub k: Option<i64>,
    order: SortOrder,
}

impl TopKNode {
    pub fn new(node: &mut NodeReader) -> Self {
        let has_k_attribute = node.opset < 10;
        node.require_input_count(if has_k_attribute { 1..=1 } else { 2..=2 });
        let k = has_k_attribute.then(|| node.read_int("k")).flatten();
        node.require(k.is_some() == has_k_attribute, "attribute \"k\" is missing");
        // Without `sorted`, any order is valid.
        node.read_int("sorted");
        let is_largest = node.read_bool("largest", true);
        let order = if is_largest { SortOrder::Descending } else { SortOrder::Ascending };
        Self { axis: node.read_int("axis").unwrap_or(-1), k, order }
    }
}

pub fn build_top_k(node: &mut NodeReader) -> Op {
    let node = TopKNode::new(node);
    Box::new(move |inputs, context| {
        let input = inputs.get_array(0)?;
        let axis = input.normalize_axis(node.axis)?;
        let k = node.k.map_or_else(|| inputs.read_integer(1, "K", context), Ok)?;
        let len = input.shape[axis];
        ensure!(
            (0..=len as i64).contains(&k),
            "`K` is {k}; expected 0 to {len}, the length of axis {axis}"
        );
        let [values, indices] = input.select_top_k(k as usize, axis, node.order, context)?;
        Ok(vec![values.into(), indices.cast(DType::I64, context)?.into()])
    })
}

/// The indices that sort the rows of a matrix lexicographically: one stable sort for each column.
fn sort_rows(rows: &Array, context: &Context) -> Result<Array> {
    let mut order = Array::create_indices(rows.shape[0], context)?;
    for column in (0..rows.shape[1]).rev().take(rows.element_count()) {
        let keys = rows.narrow(1, column..column + 1, context)?.select(0, &order, context)?;
        let [_, permutation] = keys.sort_flattened(context)?;
        order = order.select(0, &permutation, context)?;
    }
    Ok(order)
}

/// The inverse of a permutation, applied to `values`: element `order[i]` is `values[i]`.
fn apply_inverse_permutation(values: &Array, order: &Array, context: &Context) -> Result<Array> {
    values.scatter_rows(order, values, context)
}

/// Groups the equal rows of a matrix. Returns the first row of each group, the group of each row,
/// and the size of each group, as i32.
fn group_rows(rows: &Array, is_sorted: bool, context: &Context) -> Result<[Array; 3]> {
    let (row_count, order) = (rows.shape[0], sort_rows(rows, context)?);
    let sorted = rows.select(0, &order, context)?;
    let previous = sorted.narrow(0, 0..row_count.saturating_sub(1), context)?;
    let is_repeated = (sorted.narrow(0, row_count.min(1)..row_count, context)?)
        .apply_binary(Binary::Equal, &previous, context)?
        .fold(Fold::Min, &[1], context)?
        .crop_or_pad_axis(0, -1..row_count as i64 - 1, context)?;
    let is_first = (is_repeated.reshape(vec![row_count], context)?).apply_scalar(
        Binary::Equal,
        false,
        context,
    )?;

    let starts = is_first.find_true_indices(context)?;
    let first_rows = order.select(0, &starts, context)?;
    let next_range = 1..starts.shape[0] as i64 + 1;
    let sizes = (starts.crop_or_pad(vec![next_range], Number::Int(row_count as i128), context)?)
        .apply_binary(Binary::Sub, &starts, context)?;
    let sorted_groups = (is_first.cast(DType::I32, context)?.compute_prefix_sums(0, context)?)
        .apply_scalar(Binary::Sub, 1, context)?;
    let groups = apply_inverse_permutation(&sorted_groups, &order, context)?;
    if is_sorted {
        return Ok([first_rows, groups, sizes]);
    }
    let [first_rows, group_order] = first_rows.sort_flattened(context)?;
    let group_indices = Array::create_indices(starts.shape[0], context)?;
    let groups = apply_inverse_permutation(&group_indices, &group_order, context)?
        .select(0, &groups, context)?;
    Ok([first_rows, groups, sizes.select(0, &group_order, context)?])
}

pub fn build_unique(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    let (axis, is_sorted) = (node.read_int("axis"), node.read_bool("sorted", true));
    let output_count = node.outputs().len();
    Box::new(move |inputs, context| {
        let input = inputs.get_array(0)?;
        let (input, axis) = match axis {
            Some(axis) => (input.clone(), input.normalize_axis(axis)?),
            None => (input.reshape(vec![input.element_count()], context)?, 0),
        };
        let other_axes = (0..input.rank()).filter(|&other| other != axis);
        let rows = (input
            .cast(if input.dtype == BOOL { DType::I32 } else { input.dtype }, context)?)
        .permute(std::iter::once(axis).chain(other_axes).collect(), context)?
        .flatten(1, context)?;
        let groups = group_rows(&rows, is_sorted, context)?;
        let values = input.select(axis, &groups[0], context);
        let index_outputs = groups.iter().map(|array| array.cast(DType::I64, context));
        let outputs = std::iter::once(values).chain(index_outputs).take(output_count);
        outputs.map(|output| output.map(Value::from)).collect()
    })
}
