//! Greedy suppression: each candidate is compared with the detections so far.

use std::collections::HashMap;

use imgproc_plan::ops::detect::{
    BoxPairs, BoxRotation, NmsPlan, compute_aligned_area, compute_rotated_area, compute_rotation,
    decode_box, from_score_key, intersect_aligned_boxes, intersect_rotated_boxes,
};
use rayon::prelude::*;

use super::lines::read_line;
use super::scores::{Candidate, find_candidates};
use crate::primitives::tensor::{OwnedTensor, TensorView};

/// The number of comparisons between two tests for an early exit. They are vectorized.
const COMPARISONS_PER_BLOCK: usize = 32;

/// A detector's outputs, with any strides.
pub struct NmsInputs<'a> {
    /// Floats.
    pub boxes: TensorView<'a>,
    /// Floats. This may be the same tensor as `boxes`.
    pub scores: TensorView<'a>,
    /// The i32 class of each anchor, `[N, A]`, for anchors that have one score.
    pub classes: Option<TensorView<'a>>,
}

#[derive(Clone, Copy)]
struct Detection {
    /// The last value is the angle of a rotated box.
    coordinates: [f32; 5],
    score: f32,
    class: i32,
    anchor: i32,
}

const PADDING: Detection = Detection { coordinates: [0.0; 5], score: 0.0, class: -1, anchor: -1 };

/// The boxes, scores, classes, indices and counts of `plan`, which has images and anchors.
pub fn suppress_boxes(inputs: &NmsInputs, plan: &NmsPlan) -> [OwnedTensor; 5] {
    let [box_strides, score_strides] =
        [&inputs.boxes, &inputs.scores].map(|tensor| plan.layout.order_axes(tensor.strides));
    let inputs = &NmsInputs {
        boxes: TensorView { strides: &box_strides, ..inputs.boxes },
        scores: TensorView { strides: &score_strides, ..inputs.scores },
        classes: inputs.classes,
    };
    let rows: Vec<Vec<Detection>> = (0..plan.image_count)
        .into_par_iter()
        .flat_map(|image| {
            let segments = find_candidates(&inputs.scores, plan, image).into_par_iter();
            segments.map(move |candidates| suppress_segment(inputs, plan, image, candidates))
        })
        .collect();

    let capacity = plan.options.max_detections;
    let padded =
        rows.iter().flat_map(|row| (0..capacity).map(|rank| *row.get(rank).unwrap_or(&PADDING)));
    let box_len = plan.layout.box_len();
    let boxes = padded.clone().flat_map(|item| item.coordinates.into_iter().take(box_len));
    let [box_shape, shape, _, _, count_shape] = plan.output_shapes();
    let collect_field = |get_bits: fn(Detection) -> u32| {
        OwnedTensor::from_row_major(padded.clone().map(get_bits).collect(), shape.clone())
    };
    [
        OwnedTensor::from_row_major(boxes.collect(), box_shape),
        collect_field(|item| item.score.to_bits()),
        collect_field(|item| item.class.cast_unsigned()),
        collect_field(|item| item.anchor.cast_unsigned()),
        OwnedTensor::from_row_major(rows.iter().map(|row| row.len() as i32).collect(), count_shape),
    ]
}

fn suppress_segment(
    inputs: &NmsInputs,
    plan: &NmsPlan,
    image: usize,
    mut candidates: Vec<Candidate>,
) -> Vec<Detection> {
    candidates.sort_unstable_by_key(|&Candidate { key, id }| u64::from(!key) << 32 | u64::from(id));
    let threshold = plan.iou_threshold();
    let mut kept_by_class = HashMap::<i32, KeptBoxes>::new();
    let detections = candidates.into_iter().map(|item| load_detection(inputs, plan, image, item));
    let survivors = detections.filter(|detection| {
        let class = if plan.options.class_agnostic { 0 } else { detection.class };
        let [first_x, first_y, second_x, second_y, angle] = detection.coordinates;
        let pairs = BoxPairs { first_x, first_y, second_x, second_y };
        let rotation = plan.layout.angle.map(|_| compute_rotation(angle));
        kept_by_class.entry(class).or_default().insert(pairs, rotation, threshold)
    });
    survivors.take(plan.options.max_detections).collect()
}

fn load_detection(
    inputs: &NmsInputs,
    plan: &NmsPlan,
    image: usize,
    candidate: Candidate,
) -> Detection {
    let (layout, id) = (&plan.layout, candidate.id as usize);
    let (anchor, encoding) = (id / layout.class_count, layout.box_encoding());
    let mut values = [0.0; 5];
    read_line(&inputs.boxes, &[image, anchor], 2, &mut values[..4]);
    if let Some(angle) = layout.angle {
        read_line(&inputs.boxes, &[image, anchor, angle.index], 2, &mut values[4..]);
        values[4] *= angle.scale;
    }
    let (x, y) = (1 - encoding.y_index, encoding.y_index);
    let [first_x, first_y, second_x, second_y] = [x, y, x + 2, y + 2].map(|index| values[index]);
    let pairs = decode_box(&BoxPairs { first_x, first_y, second_x, second_y }, &encoding);
    let class = inputs.classes.map_or((id % layout.class_count) as i32, |classes| {
        let offset = image as isize * classes.strides[0] + anchor as isize * classes.strides[1];
        classes.as_elements()[classes.offset.wrapping_add_signed(offset)]
    });
    Detection {
        coordinates: [pairs.first_x, pairs.first_y, pairs.second_x, pairs.second_y, values[4]],
        score: from_score_key(candidate.key),
        class,
        anchor: anchor as i32,
    }
}

/// The detections that can suppress each other.
#[derive(Default)]
struct KeptBoxes {
    pairs: Vec<BoxPairs>,
    /// It is empty for axis-aligned boxes.
    rotations: Vec<BoxRotation>,
}

impl KeptBoxes {
    /// Adds a box and returns true, unless its IoU with a kept box is greater than `threshold`.
    fn insert(&mut self, pairs: BoxPairs, rotation: Option<BoxRotation>, threshold: f32) -> bool {
        let exceeds_threshold =
            |intersection: f32, area_sum: f32| intersection / (area_sum - intersection) > threshold;
        let is_suppressed = match rotation {
            Some(rotation) => {
                self.pairs.iter().zip(&self.rotations).any(|(kept, kept_rotation)| {
                    exceeds_threshold(
                        intersect_rotated_boxes(kept, kept_rotation, &pairs, &rotation),
                        compute_rotated_area(kept) + compute_rotated_area(&pairs),
                    )
                })
            }
            None => self.pairs.chunks(COMPARISONS_PER_BLOCK).any(|block| {
                block.iter().fold(false, |is_suppressed, kept| {
                    let area_sum = compute_aligned_area(kept) + compute_aligned_area(&pairs);
                    is_suppressed
                        | exceeds_threshold(intersect_aligned_boxes(kept, &pairs), area_sum)
                })
            }),
        };
        if !is_suppressed {
            self.pairs.push(pairs);
            self.rotations.extend(rotation);
        }
        !is_suppressed
    }
}
