//! Gradients of ops.

use burn::prelude::*;
use burn::tensor::DType;

use super::host::Host;
use super::view::View;

/// The gradient of `sum(op(image) * weights)`.
pub fn gradient(
    image: &Host,
    weights: &Host,
    dtype: DType,
    view: View,
    device: &Device,
    op: impl FnOnce(Tensor<4>) -> Tensor<4>,
) -> Host {
    let device = &device.clone().autodiff();
    let input = view.upload::<Float>(image, dtype, device).detach().require_grad();
    // On CUDA, Burn itself multiplies wrongly by a transposed tensor with an axis of one.
    let view = if weights.shape[2..].contains(&1) { View::Uploaded } else { view };
    let loss = (op(input.clone()) * view.upload::<Float>(weights, dtype, device)).sum();
    Host::download(input.grad(&loss.backward()).expect("the input has a gradient"))
}
