//! `CumSum`, and `NonZero`, which is built on it.

use burn::tensor::DType;

use super::common::{Op, create_op};
use super::reduction::widen_to_f32;
use crate::array::{Array, BOOL, Binary, Number, compute_stride};
use crate::proto::NodeReader;

pub fn build_cumsum(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    let is_exclusive = node.read_bool("exclusive", false);
    let is_reversed = node.read_bool("reverse", false);
    create_op(move |inputs, context| {
        let input = inputs.get_array(0)?;
        input.check_numeric()?;
        let axis = input.normalize_axis(inputs.read_integer(1, "axis", context)?)?;
        let len = input.shape[axis];
        let flip_if_reversed = |array: Array| match is_reversed {
            true => array.remap_axis(axis, len, |index| len - 1 - index, context),
            false => Ok(array),
        };
        let shift = i64::from(is_exclusive);
        let sums = flip_if_reversed(widen_to_f32(input, context)?)?
            .crop_or_pad_axis(axis, -shift..len as i64 - shift, context)?
            .compute_prefix_sums(axis, context)?;
        flip_if_reversed(sums)?.cast(input.dtype, context)
    })
}

pub fn build_non_zero(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    create_op(|inputs, context| {
        let input = inputs.get_array(0)?;
        let (shape, rank) = (&input.shape, input.rank());
        let indices = input.cast(BOOL, context)?.find_true_indices(context)?;
        // Only an empty input has a length of 0, which would be rejected as a divisor.
        let create_column = |get_value: &dyn Fn(usize) -> usize| {
            let numbers = (0..rank).map(|axis| Number::Int(get_value(axis).max(1) as i128));
            Array::from_numbers(vec![rank, 1], DType::I32, numbers.collect())
        };
        let strides = create_column(&|axis| compute_stride(shape, axis));
        (indices.apply_binary(Binary::Div, &strides, context)?)
            .apply_binary(Binary::Rem, &create_column(&|axis| shape[axis]), context)?
            .cast(DType::I64, context)
    })
}
