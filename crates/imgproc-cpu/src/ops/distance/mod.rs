//! The exact Euclidean distance transform, and the morphology of masks by large discs.

mod disc;
mod envelope;
mod transform;

pub(crate) use disc::try_morph_by_distance;
pub use transform::compute_distances;
