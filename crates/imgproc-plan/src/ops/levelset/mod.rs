//! Level-set segmentation.

mod options;
mod plan;
mod update;

pub use options::{LevelSetOptions, MASK_THRESHOLD};
pub use plan::{CONVERGENCE_CHECK_INTERVAL, LevelSetPlan, MAX_KERNEL_RADIUS, ProgressField};
pub use update::{PhiUpdate, should_stop};
