//! The exact Euclidean distance transform.

mod autodiff;
mod backend;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod module;
#[cfg(feature = "fusion")]
mod requests;

pub use imgproc_plan::ops::distance::{DistanceOptions, MAX_DISTANCE_HEIGHT};

pub use self::module::{DistanceExt, DistanceTransform};

pub(crate) mod prelude {
    pub use super::{DistanceExt, DistanceTransform};
}
