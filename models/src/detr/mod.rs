//! DETR (Carion et al., 2020), as transformers builds it, and the detector that runs it.

mod config;
mod detector;
mod network;
mod transformer;

pub use detector::{DetectedObject, Detector};
pub use network::Detr;
