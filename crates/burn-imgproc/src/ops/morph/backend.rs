//! The backend extension trait. Its arguments are already validated.
#![cfg_attr(
    not(any(feature = "gpu", feature = "remote")),
    allow(unused_variables, reason = "`MergeOps` has no backend to dispatch to")
)]

use std::sync::Arc;

use burn::backend::tensor::{BoolTensor, FloatTensor};
use burn::backend::{Backend, backend_extension};
use imgproc_plan::ops::morph::{BitStage, MergePlan, MorphPlan};

use crate::extension::Image;

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait MorphOps: Backend {
    fn morph(#[extension_type] image: Image<Self>, plan: Arc<MorphPlan>) -> Image<Self>;

    /// The gradient for `input`, given the `gradient` for the output of a plan of one stage.
    fn morph_backward(
        input: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        plan: Arc<MorphPlan>,
    ) -> FloatTensor<Self>;

    /// Applies `stages` to the last three axes of `mask`.
    fn morph_bits(mask: BoolTensor<Self>, stages: Vec<BitStage>) -> BoolTensor<Self>;
}

/// What only a GPU has a kernel for. The CPU uses Burn's own ops.
#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Autodiff)]
pub trait MergeOps: Backend {
    /// Applies `plan` to two detached volumes. It reuses the memory of `target`, unless that is shared.
    fn merge_volumes(
        #[extension_type] target: Image<Self>,
        #[extension_type] source: Image<Self>,
        plan: MergePlan,
    ) -> Image<Self>;
}
