//! Fused preprocessing and crops of 8-bit frames.

mod batch;
mod convert;
mod crops;
mod resample;
mod transform;

pub use batch::preprocess;
pub use crops::crop_boxes;
