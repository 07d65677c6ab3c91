//! Resizing: [`ResizeOptions`] and an image size make a [`ResizePlan`].

mod axis;
mod convention;
mod convolution;
mod filter_kernel;
mod modes;
mod options;
mod plan;
mod planner;
mod size;
mod steps;
mod target;
mod tie_rule;
mod volume;

pub use convention::Convention;
pub use convolution::Convolution;
pub(crate) use filter_kernel::FilterKernel;
pub use filter_kernel::gaussian;
pub use modes::{Coordinates, Filter, NearestMode, Region, Rounding};
pub use options::ResizeOptions;
pub use plan::ResizePlan;
pub(crate) use plan::validate_footprint;
pub use planner::Samples;
pub use steps::Step;
pub use target::{MultipleRounding, Target};
pub use volume::{OutputAxis, VolumeResizePlan, VolumeStep};
