//! The op under automatic differentiation. It has no gradient.

use burn::backend::Backend;
use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use imgproc_plan::ops::distance::DistancePlan;

use super::backend::{DistanceOps, DistanceOutputs};
use crate::extension::Image;
use crate::extension::autodiff::{into_inner_image, into_untracked};

impl<B: Backend + DistanceOps, C: CheckpointStrategy> DistanceOps for Autodiff<B, C> {
    fn compute_distances(mask: Image<Self>, plan: DistancePlan) -> DistanceOutputs<Self> {
        let outputs = B::compute_distances(into_inner_image(mask), plan);
        DistanceOutputs {
            distances: into_untracked(outputs.distances),
            indices: Option::from(outputs.indices).map(into_untracked::<B, C>).into(),
        }
    }
}
