//! The options of non-maximum suppression.

use serde::{Deserialize, Serialize};

use crate::common::error::{Error, Result};

/// The maximum of [`NmsOptions::max_detections`].
pub const MAX_DETECTIONS: usize = 1 << 22;

/// The thresholds and the limit of non-maximum suppression (NMS).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NmsOptions {
    /// A box suppresses those of lower rank whose intersection over union (IoU) with it is greater
    /// than this. It is from 0 to 1, and 1 suppresses nothing. The default is 0.5.
    pub iou_threshold: f64,
    /// Only a score greater than this is a candidate. With `None`, the default, every score except
    /// NaN is.
    #[doc(alias = "confidence")]
    pub score_threshold: Option<f32>,
    /// The capacity of the output for each image. The default is 300.
    pub max_detections: usize,
    /// Whether a box also suppresses boxes of other classes.
    pub class_agnostic: bool,
    /// Whether each class of a box is a candidate, and not only the class with the highest score.
    pub multi_label: bool,
}

impl Default for NmsOptions {
    fn default() -> Self {
        Self {
            iou_threshold: 0.5,
            score_threshold: None,
            max_detections: 300,
            class_agnostic: false,
            multi_label: false,
        }
    }
}

impl NmsOptions {
    /// Rejects a threshold or a limit that is out of range.
    pub fn validate(&self) -> Result<()> {
        if !(0.0..=1.0).contains(&self.iou_threshold) {
            return Err(Error::new("`iou_threshold`", self.iou_threshold, "from 0 to 1"));
        }
        if self.score_threshold.is_some_and(f32::is_nan) {
            return Err(Error::new("`score_threshold`", "NaN", "a number"));
        }
        if !(1..=MAX_DETECTIONS).contains(&self.max_detections) {
            let allowed = format_args!("from 1 to {MAX_DETECTIONS}");
            return Err(Error::new("`max_detections`", self.max_detections, allowed));
        }
        Ok(())
    }
}

/// The function that turns a detector's class outputs into scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ScoreActivation {
    /// The outputs are the scores.
    #[default]
    Identity,
    /// The sigmoid of each logit.
    Sigmoid,
    /// The softmax over all classes of a box, including the background.
    Softmax,
}
