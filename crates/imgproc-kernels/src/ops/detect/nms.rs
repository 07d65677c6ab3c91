//! The launches of NMS: scoring, merges, and rounds of suppression.

use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::detect::NmsPlan;

use super::outputs::OutputBuffer;
use super::scores::score_anchors;
use super::select::{NmsSchedule, select_nms_schedule};
use super::suppress::suppress_candidates;
use crate::device::KernelClient;

/// A detector's outputs, with any strides.
pub struct NmsInputs {
    /// Floats.
    pub boxes: TensorHandle,
    /// Floats. This may be the same tensor as `boxes`.
    pub scores: TensorHandle,
    /// The i32 class of each anchor, `[N, A]`, for anchors that have one score.
    pub classes: Option<TensorHandle>,
}

/// The boxes, scores, classes, indices and counts of `plan`, which has images and anchors. They are
/// contiguous parts of one buffer.
pub fn suppress_boxes(
    client: &KernelClient,
    inputs: &NmsInputs,
    plan: &NmsPlan,
) -> [TensorHandle; 5] {
    suppress_boxes_with_schedule(client, inputs, plan, select_nms_schedule(plan, &client.limits))
}

/// [`suppress_boxes`] with a given `schedule`, whose lengths are at most the selected ones.
pub fn suppress_boxes_with_schedule(
    client: &KernelClient,
    inputs: &NmsInputs,
    plan: &NmsPlan,
    schedule: NmsSchedule,
) -> [TensorHandle; 5] {
    let runs = score_anchors(client, &inputs.scores, plan).merge(client, plan.segment_len());
    let outputs = OutputBuffer::allocate(client, plan);
    let NmsInputs { boxes, classes, .. } = inputs;
    suppress_candidates(client, boxes, classes.as_ref(), &runs, &outputs, plan, schedule);
    outputs.split(plan)
}
