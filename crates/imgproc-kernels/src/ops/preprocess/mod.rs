//! Fused preprocessing and crops of 8-bit frames.

mod batch;
mod batch_select;
mod crops;
mod rotate;
mod select;
mod window;

pub use batch::{preprocess, preprocess_with_algorithm};
pub use batch_select::{PreprocessAlgorithm, PreprocessProblem, select_preprocess_algorithm};
pub use crops::{crop_boxes, crop_boxes_with_algorithm};
pub use select::{CropAlgorithm, CropProblem, select_crop_algorithm};
