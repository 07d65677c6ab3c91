//! Recording an op's backward pass.

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::ops::{Backward, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{AutodiffBackend, Backend};

use super::image::{Image, Optional};

/// Runs `op`. If `image` is tracked, records `backward` with the state that `save_state` returns.
pub fn record_step<B: Backend, C: CheckpointStrategy, S: Backward<B, 1>>(
    image: Image<Autodiff<B, C>>,
    backward: S,
    save_state: impl FnOnce(&FloatTensor<B>) -> S::State,
    op: impl FnOnce(Image<B>) -> Image<B>,
) -> Image<Autodiff<B, C>> {
    let Image::Float(tensor) = image else { return into_untracked(op(into_inner_image(image))) };
    let step = backward.prepare::<C>([tensor.node()]).compute_bound().stateful();
    let input = tensor.into_primitive();
    Image::Float(match step {
        OpsKind::Tracked(step) => {
            step.finish(save_state(&input), op(Image::Float(input)).into_float())
        }
        OpsKind::UnTracked(step) => step.finish(op(Image::Float(input)).into_float()),
    })
}

/// The image on the inner backend, without its graph node.
pub fn into_inner_image<B: Backend, C: CheckpointStrategy>(
    image: Image<Autodiff<B, C>>,
) -> Image<B> {
    match image {
        Image::Float(tensor) => Image::Float(tensor.into_primitive()),
        Image::Int(tensor) => Image::Int(tensor),
        Image::Bool(tensor) => Image::Bool(tensor),
    }
}

/// [`into_inner_image`] for an optional argument.
pub fn into_inner_optional<B: Backend, C: CheckpointStrategy>(
    image: Optional<Autodiff<B, C>>,
) -> Optional<B> {
    Option::from(image).map(into_inner_image::<B, C>).into()
}

/// An output of the inner backend as an image that has no gradient.
pub fn into_untracked<B: Backend, C: CheckpointStrategy>(image: Image<B>) -> Image<Autodiff<B, C>> {
    match image {
        Image::Float(tensor) => Image::Float(Autodiff::<B, C>::from_inner(tensor)),
        Image::Int(tensor) => Image::Int(tensor),
        Image::Bool(tensor) => Image::Bool(tensor),
    }
}
