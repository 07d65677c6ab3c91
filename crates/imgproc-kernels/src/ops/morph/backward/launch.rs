//! The entry point of the backward pass.

use std::sync::Arc;

use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::morph::MorphPlan;
use imgproc_plan::with_size;

use super::direct::run_direct_kernels;
use super::rect::run_rect_kernel;
pub use super::rect::supports_rect_backward;
use crate::device::KernelClient;
use crate::primitives::image::Image;

/// The gradient for `input`, given the `gradient` for the output of a plan of one stage.
///
/// Unless [`supports_rect_backward`] is true, the cost grows with the area of the element, so a
/// rectangle must be passed as two lines.
///
/// # Panics
///
/// If the image sizes of `input` and `gradient` are not those of `plan`, or their leading axes differ.
pub fn morph_backward(
    client: &KernelClient,
    input: TensorHandle,
    gradient: TensorHandle,
    plan: &Arc<MorphPlan>,
) -> TensorHandle {
    // The unchecked loads of the rectangle kernel rely on these.
    assert_eq!(input.shape().last_chunk(), Some(&plan.input_size));
    assert_eq!(gradient.shape().to_vec(), with_size(input.shape(), plan.output_size));
    assert_eq!(gradient.dtype, input.dtype);
    let run = if supports_rect_backward(plan) { run_rect_kernel } else { run_direct_kernels };
    run(client, &Image::new(input), &Image::new(gradient), plan).tensor
}
