//! The backward pass of a sequence of erosions and dilations.

use std::sync::Arc;

use burn::backend::tensor::FloatTensor;
use imgproc_plan::ops::morph::MorphPlan;

use super::backend::MorphOps;
use crate::extension::Image;

/// The gradient for `input`, given the `gradient` for the output of the single-stage `plans`, which
/// must not be empty. It recomputes the input of each.
pub fn backpropagate<B: MorphOps>(
    input: FloatTensor<B>,
    gradient: FloatTensor<B>,
    plans: Vec<MorphPlan>,
) -> FloatTensor<B> {
    let plans: Vec<_> = plans.into_iter().map(Arc::new).collect();
    let mut inputs = vec![input];
    for (index, plan) in plans[..plans.len() - 1].iter().enumerate() {
        inputs.push(B::morph(Image::Float(inputs[index].clone()), plan.clone()).into_float());
    }
    let reversed_steps = inputs.into_iter().zip(plans).rev();
    reversed_steps
        .fold(gradient, |gradient, (input, plan)| B::morph_backward(input, gradient, plan))
}
