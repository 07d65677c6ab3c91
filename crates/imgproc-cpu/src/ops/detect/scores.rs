//! Turns a detector's class outputs into candidates.

use std::ops::Range;

use imgproc_plan::ops::detect::{
    ClassSelection, INVALID_SCORE_KEY, NmsPlan, OBJECTNESS_CHANNEL, ScoreActivation,
    compute_sigmoid, from_score_key, to_score_key,
};
use rayon::prelude::*;

use super::lines::read_line;
use crate::primitives::tensor::TensorView;

/// The number of scores that are converted at a time. As f32, they fit the L2 cache.
const SCORES_PER_TILE: usize = 1 << 15;

/// A score that is above the threshold.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub key: u32,
    /// `anchor * class_count + class`.
    pub id: u32,
}

/// The candidates of one image, for each of its segments. `scores` is `[N, A, channels]`.
pub fn find_candidates(scores: &TensorView, plan: &NmsPlan, image: usize) -> Vec<Vec<Candidate>> {
    let tile_len = SCORES_PER_TILE.div_ceil(plan.layout.class_count);
    let tiles = (0..plan.anchor_count).into_par_iter().step_by(tile_len);
    let candidates: Vec<_> = tiles
        .map_init(Vec::new, |buffer, start| {
            let anchors = start..plan.anchor_count.min(start + tile_len);
            score_tile(&Tile::read(scores, plan, image, anchors, buffer), plan)
        })
        .collect();
    let mut segments = vec![Vec::new(); plan.segments_per_image()];
    for candidate in candidates.into_iter().flatten() {
        segments[candidate.id as usize % plan.segments_per_image()].push(candidate);
    }
    segments
}

/// The class outputs of consecutive anchors, in the memory order of the input.
struct Tile<'a> {
    anchors: Range<usize>,
    values: &'a [f32],
    /// Whether the anchors of a class are consecutive, and not the classes of an anchor.
    is_class_major: bool,
    /// After the activation. It is empty without an objectness channel.
    objectness: Vec<f32>,
}

impl<'a> Tile<'a> {
    fn read(
        scores: &TensorView,
        plan: &NmsPlan,
        image: usize,
        anchors: Range<usize>,
        buffer: &'a mut Vec<f32>,
    ) -> Self {
        let (layout, first_channel) = (&plan.layout, plan.layout.first_class_channel);
        buffer.resize(anchors.len() * layout.class_count, 0.0);
        let is_class_major =
            layout.class_count == 1 || scores.strides[1].abs() < scores.strides[2].abs();
        if is_class_major {
            for (class, line) in buffer.chunks_mut(anchors.len()).enumerate() {
                read_line(scores, &[image, anchors.start, first_channel + class], 1, line);
            }
        } else {
            for (anchor, line) in anchors.clone().zip(buffer.chunks_mut(layout.class_count)) {
                read_line(scores, &[image, anchor, first_channel], 2, line);
            }
        }
        let mut objectness = Vec::new();
        if layout.has_objectness {
            objectness.resize(anchors.len(), 0.0);
            read_line(scores, &[image, anchors.start, OBJECTNESS_CHANNEL], 1, &mut objectness);
            if layout.activation != ScoreActivation::Identity {
                objectness.iter_mut().for_each(|value| *value = compute_sigmoid(*value));
            }
        }
        Self { anchors, values: buffer, is_class_major, objectness }
    }

    /// The class outputs of the anchor at `index` in the tile.
    fn get_classes(&self, index: usize) -> impl Iterator<Item = f32> + Clone {
        let class_count = self.values.len() / self.anchors.len();
        let (start, step) = if self.is_class_major {
            (index, self.anchors.len())
        } else {
            (index * class_count, 1)
        };
        self.values[start..].iter().copied().step_by(step).take(class_count)
    }

    /// The greatest key among the class outputs of each anchor, with vectorized loops.
    fn find_max_keys(&self) -> Vec<u32> {
        let anchor_count = self.anchors.len();
        if !self.is_class_major {
            let find_max = |line: &[f32]| line.iter().copied().map(to_score_key).fold(0, u32::max);
            return self.values.chunks(self.values.len() / anchor_count).map(find_max).collect();
        }
        let mut keys = vec![INVALID_SCORE_KEY; anchor_count];
        for line in self.values.chunks(anchor_count) {
            keys.iter_mut()
                .zip(line)
                .for_each(|(key, &value)| *key = to_score_key(value).max(*key));
        }
        keys
    }
}

fn score_tile(tile: &Tile, plan: &NmsPlan) -> Vec<Candidate> {
    let (layout, threshold_key) = (&plan.layout, plan.threshold_key());
    let mut candidates = Vec::new();
    for (index, max_key) in tile.find_max_keys().into_iter().enumerate() {
        let objectness = tile.objectness.get(index).copied();
        if objectness.is_some_and(|value| to_score_key(value) <= threshold_key) {
            continue;
        }
        let (outputs, maximum) = (tile.get_classes(index), from_score_key(max_key));
        let log_normalizer = match layout.activation {
            ScoreActivation::Softmax => {
                maximum + outputs.clone().map(|logit| (logit - maximum).exp()).sum::<f32>().ln()
            }
            _ => 0.0,
        };
        let compute_key = |output: f32| {
            let score = match layout.activation {
                ScoreActivation::Sigmoid => compute_sigmoid(output),
                ScoreActivation::Softmax => (output - log_normalizer).exp(),
                _ => output,
            };
            to_score_key(score * objectness.unwrap_or(1.0))
        };
        // The score increases with the output, unless the objectness is negative or infinite.
        let is_monotonic = objectness.is_none_or(|value| value > 0.0 && value.is_finite());
        if is_monotonic && compute_key(maximum) <= threshold_key {
            continue;
        }
        let classes =
            outputs.enumerate().filter(|&(class, _)| layout.background_class != Some(class));
        let add_candidate = |(class, output): (usize, f32)| {
            let id = ((tile.anchors.start + index) * layout.class_count + class) as u32;
            let key = compute_key(output);
            if key > threshold_key {
                candidates.push(Candidate { key, id });
            }
        };
        if plan.selection == ClassSelection::Best {
            let best = classes.min_by_key(|&(_, output)| !to_score_key(output));
            best.into_iter().for_each(add_candidate);
        } else {
            classes.for_each(add_candidate);
        }
    }
    candidates
}
