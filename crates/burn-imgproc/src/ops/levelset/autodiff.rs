//! The ops under automatic differentiation.

use std::sync::Arc;

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{AutodiffBackend, Backend};
use imgproc_plan::ops::levelset::LevelSetPlan;

use super::backend::LevelSetOps;

impl<B: Backend + LevelSetOps, C: CheckpointStrategy> LevelSetOps for Autodiff<B, C> {
    fn level_set(
        data: FloatTensor<Self>,
        phi: FloatTensor<Self>,
        means: FloatTensor<Self>,
        progress: IntTensor<Self>,
        plan: Arc<LevelSetPlan>,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        let [data, phi, means] = [data, phi, means].map(|tensor| tensor.into_primitive());
        let (phi, means, progress) = B::level_set(data, phi, means, progress, plan);
        (Self::from_inner(phi), Self::from_inner(means), progress)
    }
}
