//! Crops of frames at boxes that stay on the device: [`CropOptions`] and the sizes of the frames
//! make a [`CropPlan`].

mod filter;
mod geometry;
mod options;
mod plan;

pub use filter::{CropFilter, CropKernel};
pub use geometry::*;
pub use options::{BoxFormat, CropOptions, Fit};
pub use plan::{CropPlan, WindowBounds};
