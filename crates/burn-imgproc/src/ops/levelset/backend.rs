//! The backend extension trait. Its arguments are already validated.

use std::sync::Arc;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use imgproc_plan::ops::levelset::LevelSetPlan;

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait LevelSetOps: Backend {
    /// `phi`, `means` and `progress` after the plan's iterations. On a GPU, no radius of the plan
    /// may exceed `MAX_KERNEL_RADIUS`.
    fn level_set(
        data: FloatTensor<Self>,
        phi: FloatTensor<Self>,
        means: FloatTensor<Self>,
        progress: IntTensor<Self>,
        plan: Arc<LevelSetPlan>,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);
}
