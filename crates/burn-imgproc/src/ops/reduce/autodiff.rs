//! The ops under automatic differentiation.

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, unary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, TensorMetadata};
use burn::tensor::FloatDType;
use imgproc_plan::ops::reduce::{HistogramPlan, QuantilePlan, ReducePlan};

use super::backend::ReduceOps;
use super::outputs::{PerStatistic, ReduceOutputs};
use crate::extension::autodiff::{
    into_inner_image, into_inner_optional, into_untracked, record_step,
};
use crate::extension::{Image, Optional};

impl<B: Backend + ReduceOps, C: CheckpointStrategy> ReduceOps for Autodiff<B, C> {
    fn reduce(image: Image<Self>, mask: Optional<Self>, plan: ReducePlan) -> ReduceOutputs<Self> {
        let outputs = B::reduce(into_inner_image(image), into_inner_optional::<B, C>(mask), plan);
        PerStatistic::from(outputs).map(|output| output.map(into_untracked)).into()
    }

    fn attach_gradient(
        input: FloatTensor<Self>,
        value: FloatTensor<Self>,
        local_gradient: FloatTensor<Self>,
    ) -> FloatTensor<Self> {
        let save_state =
            |input: &FloatTensor<B>| (local_gradient.into_primitive(), input.dtype().into());
        let get_value = |_| Image::Float(value.into_primitive());
        Image::into_float(record_step::<B, C, _>(
            Image::Float(input),
            ReduceBackward,
            save_state,
            get_value,
        ))
    }

    fn histogram(image: Image<Self>, mask: Optional<Self>, plan: HistogramPlan) -> IntTensor<Self> {
        B::histogram(into_inner_image(image), into_inner_optional::<B, C>(mask), plan)
    }

    fn quantiles(image: Image<Self>, mask: Optional<Self>, plan: QuantilePlan) -> Image<Self> {
        into_untracked(B::quantiles(into_inner_image(image), into_inner_optional(mask), plan))
    }
}

#[derive(Debug)]
struct ReduceBackward;

impl<B: Backend> Backward<B, 1> for ReduceBackward {
    type State = (FloatTensor<B>, FloatDType);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (local_gradient, dtype) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |gradient| {
            // The local gradient of an empty input is that input, which is also its own gradient.
            if local_gradient.shape().contains(&0) {
                return local_gradient;
            }
            let gradient = B::float_cast(gradient, local_gradient.dtype().into());
            B::float_cast(B::float_mul(local_gradient, gradient), dtype)
        });
    }
}
