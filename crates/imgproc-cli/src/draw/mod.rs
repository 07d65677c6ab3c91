//! Visualizations of results.

mod boxes;
mod canvas;
#[cfg(feature = "surf")]
mod keypoints;
mod plot;
mod region;
mod slices;

pub use boxes::draw_objects;
#[cfg(feature = "surf")]
pub use keypoints::draw_keypoints;
pub use plot::draw_histograms;
pub use region::draw_region;
pub use slices::draw_slices;
