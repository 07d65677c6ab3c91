//! The ops under automatic differentiation.

use std::sync::Arc;

use burn::backend::Backend;
use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, unary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::{DType, Shape};
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};

use super::backend::ResizeOps;
use crate::extension::Image;
use crate::extension::autodiff::record_step;

impl<B: Backend + ResizeOps, C: CheckpointStrategy> ResizeOps for Autodiff<B, C> {
    fn resize(image: Image<Self>, plan: Arc<ResizePlan>) -> Image<Self> {
        record_step(image, ResizeBackward, |_| plan.clone(), |image| B::resize(image, plan.clone()))
    }

    fn resize_argmax(
        logits: FloatTensor<Self>,
        plan: ResizePlan,
        shape: Shape,
        dtype: DType,
    ) -> IntTensor<Self> {
        B::resize_argmax(logits.into_primitive(), plan, shape, dtype)
    }

    fn resize_volume(volume: Image<Self>, plan: Arc<VolumeResizePlan>) -> Image<Self> {
        let run = |volume| B::resize_volume(volume, plan.clone());
        record_step(volume, VolumeResizeBackward, |_| plan.clone(), run)
    }

    fn resize_volume_argmax(
        logits: FloatTensor<Self>,
        plan: Arc<VolumeResizePlan>,
        shape: Shape,
        dtype: DType,
    ) -> IntTensor<Self> {
        B::resize_volume_argmax(logits.into_primitive(), plan, shape, dtype)
    }
}

/// A resize is linear, so its gradient is another resize, with the weight tables transposed.
#[derive(Debug)]
struct ResizeBackward;

impl<B: Backend + ResizeOps> Backward<B, 1> for ResizeBackward {
    type State = Arc<ResizePlan>;

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let plan = Arc::new(ops.state.gradient());
        unary::<B, _>(ops.parents, ops.node, grads, |grad| {
            Image::into_float(B::resize(Image::Float(grad), plan))
        });
    }
}

#[derive(Debug)]
struct VolumeResizeBackward;

impl<B: Backend + ResizeOps> Backward<B, 1> for VolumeResizeBackward {
    type State = Arc<VolumeResizePlan>;

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let plan = Arc::new(ops.state.gradient());
        unary::<B, _>(ops.parents, ops.node, grads, |gradient| {
            B::resize_volume(Image::Float(gradient), plan).into_float()
        });
    }
}
