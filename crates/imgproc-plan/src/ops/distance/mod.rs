//! The exact Euclidean distance transform, and the morphology of masks that is based on distances.

mod disc;
mod transform;

pub use disc::{DiscPlan, DiscStage};
pub use transform::{DistanceOptions, DistancePlan, INFINITE_COST, MAX_DISTANCE_HEIGHT};
