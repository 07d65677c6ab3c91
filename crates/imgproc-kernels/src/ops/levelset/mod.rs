//! Level-set segmentation. An iteration is one pass over the volumes and one small launch.

mod iterations;
mod params;
mod progress;
mod select;
mod smooth;
mod update;

pub use iterations::{LevelSetState, run_level_set, run_level_set_with};
pub use select::LevelSetAlgorithm;
