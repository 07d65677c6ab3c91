//! The post-processing of object detectors: decoding, non-maximum suppression and instance masks.

mod autodiff;
mod backend;
#[cfg(feature = "gpu")]
mod cube;
mod detections;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod instance_masks;
mod nms;
pub(crate) mod paste;
mod predictions;
#[cfg(feature = "fusion")]
mod requests;
#[cfg(feature = "fusion")]
mod scratch;

pub use imgproc_plan::ops::detect::{MAX_DETECTIONS, NmsOptions, ScoreActivation};

pub use self::detections::Detections;
pub use self::instance_masks::InstanceMasks;
pub use self::nms::{Nms, NmsExt};
pub use self::paste::MaskSource;
pub use self::predictions::Predictions;

pub(crate) mod prelude {
    pub use super::{InstanceMasks, MaskSource, Nms, NmsExt, NmsOptions, Predictions};
}
