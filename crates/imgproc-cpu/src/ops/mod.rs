//! One module for each op family.

pub mod detect;
pub mod distance;
pub mod integral;
pub mod label;
pub mod levelset;
pub mod morph;
pub mod preprocess;
pub mod reduce;
pub mod resize;
pub mod sort;
pub mod warp;
