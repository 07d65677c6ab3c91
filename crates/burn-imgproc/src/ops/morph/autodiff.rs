//! The ops under automatic differentiation.

use std::sync::Arc;

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, unary};
use burn::backend::tensor::{BoolTensor, FloatTensor};
use burn::backend::{AutodiffBackend, Backend};
use imgproc_plan::ops::morph::{BitStage, MergePlan, MorphPlan, Stage};

use super::backend::{MergeOps, MorphOps};
use super::backward::backpropagate;
use crate::extension::Image;
use crate::extension::autodiff::{into_inner_image, into_untracked, record_step};

impl<B: Backend + MorphOps, C: CheckpointStrategy> MorphOps for Autodiff<B, C> {
    fn morph(image: Image<Self>, plan: Arc<MorphPlan>) -> Image<Self> {
        let state = |input: &FloatTensor<B>| (input.clone(), plan.clone());
        record_step(image, MorphBackward, state, |image| B::morph(image, plan.clone()))
    }

    fn morph_backward(
        input: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        plan: Arc<MorphPlan>,
    ) -> FloatTensor<Self> {
        Self::from_inner(B::morph_backward(input.into_primitive(), gradient.into_primitive(), plan))
    }

    fn morph_bits(mask: BoolTensor<Self>, stages: Vec<BitStage>) -> BoolTensor<Self> {
        B::morph_bits(mask, stages)
    }
}

/// The forward pass fuses its stages and saves only the input, so this recomputes each stage.
#[derive(Debug)]
struct MorphBackward;

impl<B: Backend + MorphOps> Backward<B, 1> for MorphBackward {
    type State = (FloatTensor<B>, Arc<MorphPlan>);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (input, plan) = ops.state;
        let run_stages = |stages: &[Stage], gradient| {
            backpropagate::<B>(input.clone(), gradient, plan.create_stage_plans(stages))
        };
        unary::<B, _>(ops.parents, ops.node, grads, |gradient| match &plan.subtrahend_stages {
            Some(subtrahend_stages) => B::float_sub(
                run_stages(&plan.stages, gradient.clone()),
                run_stages(subtrahend_stages, gradient),
            ),
            None => run_stages(&plan.stages, gradient),
        });
    }
}

impl<B: Backend + MergeOps, C: CheckpointStrategy> MergeOps for Autodiff<B, C> {
    fn merge_volumes(target: Image<Self>, source: Image<Self>, plan: MergePlan) -> Image<Self> {
        into_untracked(B::merge_volumes(into_inner_image(target), into_inner_image(source), plan))
    }
}
