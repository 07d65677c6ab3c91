//! The exact Euclidean distance transform, and the morphology of masks by large discs.
//!
//! Both start from `rows`, which gives each pixel's nearest site in its row from a bitmask.
//! `transform` continues with a pass of `columns` for each other axis, and `disc` with a threshold.

mod columns;
mod disc;
mod rows;
mod transform;

pub(crate) use disc::{select_disc_plan, try_morph_by_distance};
pub use transform::compute_distances;
