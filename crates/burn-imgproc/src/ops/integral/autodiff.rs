//! The ops under automatic differentiation.

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, unary};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, TensorMetadata};
use burn::tensor::{DType, FloatDType, Shape, Slice};
use imgproc_plan::ops::integral::IntegralPlan;

use super::backend::IntegralOps;
use crate::extension::Image;
use crate::extension::autodiff::record_step;

impl<B: Backend + IntegralOps, C: CheckpointStrategy> IntegralOps for Autodiff<B, C> {
    fn integral(image: Image<Self>, plan: IntegralPlan) -> Image<Self> {
        let save_state = |input: &FloatTensor<B>| (plan, input.dtype().into());
        record_step(image, IntegralBackward, save_state, |image| B::integral(image, plan))
    }

    fn create_zero_output(
        input: FloatTensor<Self>,
        shape: Shape,
        dtype: DType,
    ) -> FloatTensor<Self> {
        let save_state = |input: &FloatTensor<B>| (input.shape(), input.dtype());
        let create_zeros =
            |input: Image<B>| Image::Float(B::create_zero_output(input.into_float(), shape, dtype));
        record_step(Image::<Self>::Float(input), ZeroBackward, save_state, create_zeros)
            .into_float()
    }
}

/// A pixel contributes to every output below it and to its right. So its gradient is the integral
/// of the output's gradient, with both axes flipped.
#[derive(Debug)]
struct IntegralBackward;

impl<B: Backend + IntegralOps> Backward<B, 1> for IntegralBackward {
    type State = (IntegralPlan, FloatDType);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (plan, dtype) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |gradient| {
            let rank = gradient.rank();
            let mut unpadded = vec![Slice::full(); rank];
            unpadded[rank - 2..].fill(Slice::from(usize::from(plan.padded)..));
            let flip = |tensor| B::float_flip(tensor, &[rank - 2, rank - 1]);
            let flipped = Image::Float(flip(B::float_slice(gradient, &unpadded)));
            let sums = B::integral(flipped, IntegralPlan { padded: false, ..plan }).into_float();
            flip(B::float_cast(sums, dtype))
        });
    }
}

#[derive(Debug)]
struct ZeroBackward;

impl<B: Backend + IntegralOps> Backward<B, 1> for ZeroBackward {
    type State = (Shape, DType);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (shape, dtype) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |gradient| {
            B::create_zero_output(gradient, shape, dtype)
        });
    }
}
