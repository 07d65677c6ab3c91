//! `NonMaxSuppression`, on `burn-imgproc`'s batched NMS.

use burn::tensor::{DType, TensorData};
use burn_imgproc::{BoxFormat, Nms, NmsOptions, Predictions};

use super::common::{Inputs, Op, create_op};
use crate::array::{Array, Binary};
use crate::context::Context;
use crate::error::Result;
use crate::memory::allocate;
use crate::proto::NodeReader;

pub fn build_non_max_suppression(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=5);
    let encoding = node.read_int("center_point_box").unwrap_or(0);
    let message = format!("center_point_box is {encoding}; expected 0 or 1");
    node.require(matches!(encoding, 0 | 1), &message);
    create_op(move |inputs, context| run_nms(inputs, encoding == 1, context))
}

/// ONNX accepts any two opposite corners of a box. This returns the minimum and the maximum.
fn order_corners(boxes: &Array, context: &Context) -> Result<Array> {
    let (first, second) = (boxes.narrow(2, 0..2, context)?, boxes.narrow(2, 2..4, context)?);
    let [minimum, maximum] =
        [Binary::Min, Binary::Max].map(|op| first.apply_binary(op, &second, context));
    Array::concat(&[minimum?, maximum?], 2, context)
}

fn read_options(inputs: &Inputs, box_count: usize, context: &Context) -> Result<NmsOptions> {
    let read_scalar = |index, name| inputs.read_optional_scalar(index, name, context);
    let limit = read_scalar(2, "max_output_boxes_per_class")?.map_or(0, |limit| limit.to_i64());
    let iou_threshold = read_scalar(3, "iou_threshold")?.map_or(0.0, |value| value.to_f64());
    ensure!(
        (0.0..=1.0).contains(&iou_threshold),
        "`iou_threshold` is {iou_threshold}; expected 0 to 1"
    );
    Ok(NmsOptions {
        iou_threshold,
        score_threshold: read_scalar(4, "score_threshold")?.map(|value| value.to_f64() as f32),
        max_detections: limit.clamp(0, box_count as i64) as usize,
        ..Default::default()
    })
}

fn run_nms(inputs: &Inputs, has_centers: bool, context: &Context) -> Result<Array> {
    let (boxes, scores) = (inputs.get_array(0)?, inputs.get_array(1)?);
    boxes.check_float()?;
    boxes.check_same_dtype(scores)?;
    let (class_count, box_count) = match scores.shape[..] {
        [image_count, class_count, box_count] if boxes.shape == [image_count, box_count, 4] => {
            (class_count, box_count)
        }
        _ => {
            return Err(error!(
                "`boxes` has shape {:?} and `scores` {:?}; expected [N, A, 4] and [N, C, A]",
                boxes.shape, scores.shape
            ));
        }
    };
    let options = read_options(inputs, box_count, context)?;
    if options.max_detections == 0 || scores.element_count() == 0 {
        return Ok(Array::from_numbers(vec![0, 3], DType::I64, Vec::new()));
    }
    let (boxes, format) = match has_centers {
        true => (boxes.clone(), BoxFormat::Cxcywh),
        false => (order_corners(boxes, context)?, BoxFormat::Yxyx),
    };
    let scores = scores.permute(vec![0, 2, 1], context)?;
    let predictions = Predictions::from_class_scores(
        boxes.to_tensor(context)?,
        scores.to_tensor(context)?,
        format,
    );
    let detections = Nms::new(options).try_forward_per_class(predictions)?;
    let counts = Array::from_tensor(detections.counts).to_data()?;
    list_selected_boxes(&Array::from_tensor(detections.indices), &counts, class_count, context)
}

/// Returns a row `[image, class, box]` for each of the first `counts[r]` entries of each row `r` of
/// `box_indices`, which is `[N * C, K]`.
fn list_selected_boxes(
    box_indices: &Array,
    counts: &TensorData,
    class_count: usize,
    context: &Context,
) -> Result<Array> {
    let selected_count = counts.iter::<i64>().sum::<i64>() as usize;
    let (mut offsets, mut labels) = (allocate(selected_count)?, allocate(2 * selected_count)?);
    for (row, count) in counts.iter::<i64>().enumerate() {
        for rank in 0..count as usize {
            offsets.push((row * box_indices.shape[1] + rank) as i32);
            labels.extend([row / class_count, row % class_count].map(|label| label as i32));
        }
    }
    let offsets = Array::from_data(TensorData::new(offsets, [selected_count]));
    let labels = Array::from_data(TensorData::new(labels, [selected_count, 2]));
    let selected = box_indices.flatten(2, context)?.select(0, &offsets, context)?;
    Array::concat(&[labels, selected], 1, context)?.cast(DType::I64, context)
}
