#![doc = include_str!("../README.md")]
#![cfg_attr(
    not(any(feature = "flex", feature = "gpu")),
    allow(dead_code, unused_variables, reason = "only the backends use them")
)]

mod backend;
#[cfg(feature = "flex")]
mod cpu;
mod detector;
mod field;
#[cfg(feature = "gpu")]
mod gpu;
mod keypoints;
mod matcher;
mod math;
mod options;
mod prepared;
mod responses;
mod validation;

#[cfg(feature = "remote")]
pub use backend::register_handlers;
pub use detector::Surf;
pub use field::Field;
pub use imgproc_plan::{Error, Result};
pub use keypoints::{Features, Keypoint, Keypoints};
pub use matcher::{Matcher, Matches};
pub use math::scale_space::MAX_SIZE;
pub use options::SurfOptions;
pub use prepared::Prepared;
pub use responses::Responses;
