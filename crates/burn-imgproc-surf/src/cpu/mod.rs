//! The stages on the CPU, as parallel loops around `math`. Slices hold a contiguous batch.
#![allow(clippy::extra_unused_type_parameters, reason = "they select the instruction set")]

mod common;
mod describe;
mod detect;
mod nearest;
mod orient;
mod prepare;

pub use describe::compute_descriptors;
pub use detect::{compute_responses, find_peaks, unpack_keypoints};
pub use nearest::{find_nearest, keep_mutual_matches};
pub use orient::assign_orientations;
pub use prepare::prepare_images;
