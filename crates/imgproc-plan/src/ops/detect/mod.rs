//! The post-processing of object detectors: an [`NmsPlan`] for decoding and non-maximum
//! suppression, and a [`PastePlan`] for instance masks.

mod nms;
mod options;
mod overlap;
mod paste;
mod score;

pub use nms::{
    AngleChannel, ClassSelection, MAX_CLASS_COUNT, NmsPlan, OBJECTNESS_CHANNEL, PredictionLayout,
};
pub use options::{MAX_DETECTIONS, NmsOptions, ScoreActivation};
pub use overlap::*;
pub use paste::*;
pub use score::*;
