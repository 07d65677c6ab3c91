//! The plan of decoding and non-maximum suppression.

use serde::{Deserialize, Serialize};

use super::options::{NmsOptions, ScoreActivation};
use super::overlap::BoxEncoding;
use super::score::{INVALID_SCORE_KEY, to_score_key};
use crate::common::error::{Error, Result};
use crate::ops::preprocess::crops::BoxFormat;

/// The maximum number of class scores for each box. A unit loops over them twice for a softmax.
pub const MAX_CLASS_COUNT: usize = 25_000;

/// The maximum number of scores in an image. It keeps the id of a candidate within an i32.
const MAX_SCORE_COUNT: usize = i32::MAX as usize;

/// The channel of the scores' tensor that holds the objectness, if there is one.
pub const OBJECTNESS_CHANNEL: usize = 4;

/// The channel of the boxes' tensor that holds the angles of rotated boxes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AngleChannel {
    /// The index of the channel.
    pub index: usize,
    /// The factor that converts an angle to degrees.
    pub scale: f32,
}

/// The position and the meaning of the values in a detector's outputs.
///
/// The boxes and the scores are tensors of rank 3, or are one such tensor. The axes are images,
/// anchors and channels. An anchor is one predicted box. Its coordinates are channels 0 to 3.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PredictionLayout {
    /// The axis of the anchors: 1 or 2. The other is that of the channels.
    pub anchor_axis: usize,
    /// The format of the coordinates.
    pub box_format: BoxFormat,
    /// The angle, if the boxes are rotated.
    pub angle: Option<AngleChannel>,
    /// Whether [`OBJECTNESS_CHANNEL`] multiplies the class scores.
    pub has_objectness: bool,
    /// The channel of the score of class 0.
    pub first_class_channel: usize,
    /// The number of class scores of an anchor.
    pub class_count: usize,
    /// The function that is applied to the class scores.
    pub activation: ScoreActivation,
    /// A class that is never a candidate.
    pub background_class: Option<usize>,
}

impl PredictionLayout {
    /// The lengths or strides of a tensor, in the order images, anchors, channels.
    pub fn order_axes<T: Copy>(&self, values: &[T]) -> [T; 3] {
        [values[0], values[self.anchor_axis], values[3 - self.anchor_axis]]
    }

    /// The number of values of a box in the output.
    pub fn box_len(&self) -> usize {
        4 + usize::from(self.angle.is_some())
    }

    /// The argument of [`decode_box`](super::decode_box()).
    pub fn box_encoding(&self) -> BoxEncoding {
        let [[_, start_second], [end_first, _]] = self.box_format.corner_matrix();
        // A rotated box keeps its center and its size.
        let is_aligned = self.angle.is_none();
        BoxEncoding {
            y_index: self.box_format.y_index(),
            has_size: u32::from(is_aligned && end_first != 0.0),
            has_center: u32::from(is_aligned && start_second != 0.0),
        }
    }
}

/// The classes of an anchor that are candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ClassSelection {
    /// The class with the highest score.
    Best,
    /// Every class.
    All,
    /// Every class, each in its own row of the output.
    Separate,
}

/// Validated options and shapes.
///
/// Each row of the output is computed from one *segment* of the candidates. The id of a candidate
/// is `anchor * class_count + class`. Candidates are ranked by descending score, then ascending id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NmsPlan {
    /// The thresholds and the limit.
    pub options: NmsOptions,
    /// The layout of the input.
    pub layout: PredictionLayout,
    /// The classes that are candidates.
    pub selection: ClassSelection,
    /// The number of images.
    pub image_count: usize,
    /// The number of anchors of each image.
    pub anchor_count: usize,
}

impl NmsPlan {
    /// Rejects invalid options, and classes or anchors beyond the limits.
    pub fn validate(&self) -> Result<()> {
        self.options.validate()?;
        let PredictionLayout { class_count, background_class, .. } = self.layout;
        if !(1..=MAX_CLASS_COUNT).contains(&class_count) {
            let allowed = format_args!("from 1 to {MAX_CLASS_COUNT}");
            return Err(Error::new("the class count of `predictions`", class_count, allowed));
        }
        if let Some(class) = background_class.filter(|&class| class >= class_count) {
            let allowed = format_args!("below the class count, {class_count}");
            return Err(Error::new("`background_class`", class, allowed));
        }
        if self.anchor_count > MAX_SCORE_COUNT / class_count {
            return Err(Error::new(
                "the size of `predictions`",
                format_args!("{} boxes with {class_count} classes", self.anchor_count),
                format_args!("at most {MAX_SCORE_COUNT} scores in each image"),
            ));
        }
        Ok(())
    }

    /// The number of classes among which each candidate is the best.
    pub fn classes_per_candidate(&self) -> usize {
        if self.selection == ClassSelection::Best { self.layout.class_count } else { 1 }
    }

    /// The maximum number of candidates of one anchor.
    pub fn candidates_per_anchor(&self) -> usize {
        self.layout.class_count / self.classes_per_candidate()
    }

    /// The number of rows of the output for each image.
    pub fn segments_per_image(&self) -> usize {
        if self.selection == ClassSelection::Separate { self.layout.class_count } else { 1 }
    }

    /// The number of rows of the output.
    pub fn segment_count(&self) -> usize {
        self.image_count * self.segments_per_image()
    }

    /// The maximum number of candidates in a segment.
    pub fn segment_len(&self) -> usize {
        self.anchor_count * self.candidates_per_anchor() / self.segments_per_image()
    }

    /// The shapes of the boxes, scores, classes, indices and counts.
    pub fn output_shapes(&self) -> [Vec<usize>; 5] {
        let shape = [self.segment_count(), self.options.max_detections, self.layout.box_len()];
        [3, 2, 2, 2, 1].map(|rank| shape[..rank].to_vec())
    }

    /// A score is a candidate if its key is greater than this.
    pub fn threshold_key(&self) -> u32 {
        self.options.score_threshold.map_or(INVALID_SCORE_KEY, to_score_key)
    }

    /// The greatest f32 that is not above the IoU threshold. Comparing an f32 with it gives the
    /// result of torchvision, which compares with the f64.
    pub fn iou_threshold(&self) -> f32 {
        let nearest = self.options.iou_threshold.abs() as f32;
        if f64::from(nearest) > self.options.iou_threshold { nearest.next_down() } else { nearest }
    }
}
