//! The op under automatic differentiation. The module gathers values that need a gradient.

use burn::backend::Backend;
use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::tensor::IntTensor;
use imgproc_plan::ops::sort::SortPlan;

use super::backend::SortOps;
use crate::extension::Image;
use crate::extension::autodiff::{into_inner_image, into_untracked};

impl<B: Backend + SortOps, C: CheckpointStrategy> SortOps for Autodiff<B, C> {
    fn top_k(input: Image<Self>, plan: SortPlan) -> (Image<Self>, IntTensor<Self>) {
        let (values, indices) = B::top_k(into_inner_image(input), plan);
        (into_untracked(values), indices)
    }
}
