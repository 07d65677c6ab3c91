//! The ops that slice and pad.

use burn_imgproc::Border;

use super::common::{AttributeOrInput, Op, create_op, resolve_axes, to_lengths};
use crate::array::Number;
use crate::proto::NodeReader;
use crate::value::Value;

pub fn build_center_crop_pad(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    let axes = node.read_ints("axes").unwrap_or_default();
    create_op(move |inputs, context| {
        let (input, lens) = (inputs.get_array(0)?, inputs.read_integers(1, context)?);
        let (axes, mut ranges) = (resolve_axes(&axes, input.rank())?, input.get_full_ranges());
        ensure!(
            to_lengths(&lens)?.len() == axes.len(),
            "`shape` is {lens:?}; expected {} values, one for each axis",
            axes.len()
        );
        for (axis, len) in axes.into_iter().zip(lens) {
            let start = (ranges[axis].end - len) / 2;
            ranges[axis] = start..start + len;
        }
        input.crop_or_pad(ranges, Number::ZERO, context)
    })
}

/// Returns the first index and the number of elements of a slice of an axis of length `len`.
fn resolve_slice(len: usize, [start, end, step]: [i64; 3]) -> (i64, usize) {
    let (len, is_reversed) = (len as i64, i64::from(step < 0));
    let clamp_index = |index: i64, minimum: i64| {
        (if index < 0 { index + len } else { index }).min(len - is_reversed).max(minimum)
    };
    let (start, end) = (clamp_index(start, 0), clamp_index(end, -is_reversed));
    let distance = if len == 0 { 0 } else { ((end - start) * step.signum()).max(0) as u64 };
    (start, distance.div_ceil(step.unsigned_abs()) as usize)
}

pub fn build_slice(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=5);
    let parameters = [("starts", 1), ("ends", 2), ("axes", 3)]
        .map(|(name, input_index)| AttributeOrInput::new(node, name, 10, input_index));
    create_op(move |inputs, context| {
        let mut result = inputs.get_array(0)?.clone();
        let [starts, ends, axes] =
            parameters.each_ref().map(|list| list.read_integers(inputs, context));
        let (starts, ends, mut axes) = (starts?, ends?, axes?);
        let mut steps = inputs.read_integers(4, context)?;
        if axes.is_empty() {
            axes = (0..starts.len() as i64).collect();
        }
        if steps.is_empty() {
            steps = vec![1; starts.len()];
        }
        ensure!(
            [&ends, &axes, &steps].iter().all(|list| list.len() == starts.len()),
            "`starts` {starts:?}, `ends` {ends:?}, `axes` {axes:?} and `steps` {steps:?} must have \
             the same length"
        );
        ensure!(!steps.contains(&0), "`steps` is {steps:?}; a step must not be 0");
        for (index, axis) in result.normalize_axes(&axes)?.into_iter().enumerate() {
            // A step longer than any axis selects one element. The clamp prevents overflow.
            let step = steps[index].clamp(-(1 << 32), 1 << 32);
            let (start, count) =
                resolve_slice(result.shape[axis], [starts[index], ends[index], step]);
            let get_source_index = |index: usize| (start + index as i64 * step) as usize;
            result = match step {
                1 => result.narrow(axis, start as usize..start as usize + count, context),
                _ => result.remap_axis(axis, count, get_source_index, context),
            }?;
        }
        Ok(result)
    })
}

pub fn build_split(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=2);
    let axis = node.read_int("axis").unwrap_or(0);
    let split = AttributeOrInput::new(node, "split", 13, 1);
    let output_count = node.outputs().len();
    let declared_count = node.read_int("num_outputs").unwrap_or(output_count as i64);
    node.require(output_count > 0, "the node has no outputs");
    node.require(
        declared_count == output_count as i64,
        &format!("num_outputs is {declared_count}, but the node has {output_count} outputs"),
    );
    Box::new(move |inputs, context| {
        let input = inputs.get_array(0)?;
        let axis = input.normalize_axis(axis)?;
        let axis_len = input.shape[axis];
        let mut lens = to_lengths(&split.read_integers(inputs, context)?)?;
        if lens.is_empty() {
            let chunk_len = axis_len.div_ceil(output_count);
            let get_len = |index| chunk_len.min(axis_len.saturating_sub(index * chunk_len));
            lens = (0..output_count).map(get_len).collect();
        }
        let total_len = lens.iter().copied().fold(0, usize::saturating_add);
        ensure!(
            lens.len() == output_count && total_len == axis_len,
            "`split` is {lens:?}; expected {output_count} lengths whose sum is {axis_len}"
        );
        let mut end = 0;
        let slice_next = |len: usize| {
            end += len;
            input.narrow(axis, end - len..end, context).map(Value::from)
        };
        lens.into_iter().map(slice_next).collect()
    })
}

/// Maps an index that may be out of bounds to one in `0..len`.
type BorderRule = fn(isize, usize) -> Option<usize>;

pub fn build_pad(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=4);
    let border_rules: [(_, Option<BorderRule>); 4] = [
        ("constant", None),
        ("edge", Some(|index, len| Border::Replicate.get_source_index(index, len))),
        ("reflect", Some(|index, len| Border::Reflect101.get_source_index(index, len))),
        ("wrap", Some(|index, len| Some(index.rem_euclid(len as isize) as usize))),
    ];
    let border_rule = node.read_enum("mode", &border_rules);
    let pads = AttributeOrInput::new(node, "pads", 11, 1);
    let attribute_value = (node.opset < 11).then(|| node.read_float("value")).flatten();
    create_op(move |inputs, context| {
        let (input, pads) = (inputs.get_array(0)?, pads.read_integers(inputs, context)?);
        let axes = resolve_axes(&inputs.read_integers(3, context)?, input.rank())?;
        ensure!(
            pads.len() == 2 * axes.len(),
            "`pads` is {pads:?}; expected {} values",
            2 * axes.len()
        );
        let mut ranges = input.get_full_ranges();
        for (index, &axis) in axes.iter().enumerate() {
            let (before, after) = (pads[index], pads[axes.len() + index]);
            ranges[axis] = before.saturating_neg()..ranges[axis].end.saturating_add(after);
        }
        let Some(border_rule) = border_rule else {
            let input_value = inputs.read_numbers(2, context)?.first().copied();
            let fill_value = attribute_value.map(Number::Float).or(input_value);
            return input.crop_or_pad(ranges, fill_value.unwrap_or(Number::ZERO), context);
        };
        // Negative pads crop before the border rule applies.
        let cropped_ranges = (ranges.iter().zip(input.get_full_ranges()))
            .map(|(range, full)| range.start.max(0)..range.end.min(full.end));
        let mut result = input.crop_or_pad(cropped_ranges.collect(), Number::ZERO, context)?;
        for (axis, range) in ranges.into_iter().enumerate() {
            let (len, padded_len) = (result.shape[axis], range.end.saturating_sub(range.start));
            ensure!(len > 0 || padded_len == 0, "axis {axis} is empty, so `mode` must be constant");
            let start = range.start.min(0) as isize;
            let get_source_index = |index| {
                border_rule(start + index as isize, len).expect("the border is not constant")
            };
            result = result.remap_axis(axis, padded_len as usize, get_source_index, context)?;
        }
        Ok(result)
    })
}
