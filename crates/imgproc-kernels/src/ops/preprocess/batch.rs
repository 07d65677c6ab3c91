//! Preprocessing: one launch of the gather or the streaming kernel, with weight tables for each frame
//! size.

use std::sync::Arc;

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::preprocess::{CHANNEL_COUNT, PreprocessPlan};

use super::batch_select::{PreprocessAlgorithm, PreprocessProblem, select_preprocess_algorithm};
use super::rotate::rotate_frames;
use crate::device::launch::allocate_tensor;
use crate::device::{KernelClient, get_tables};
use crate::ops::resize::{Gather, GatherOutput, InputFormat, Streaming};
use crate::primitives::frames::create_frame_image;
use crate::primitives::image::Image;
use crate::primitives::store::pack_image;

/// A kernel with its tables on the device.
enum PreparedKernel {
    Gather(Gather),
    Streaming(Streaming),
}

/// The output of `plan` as `elem`, from the bytes of its `frames`.
///
/// # Panics
///
/// If `plan.get_rotated_frames()` fails.
pub fn preprocess(
    client: &KernelClient,
    frames: TensorHandle,
    plan: &Arc<PreprocessPlan>,
    elem: ElemType,
) -> TensorHandle {
    preprocess_with_algorithm(client, frames, plan, elem, None)
}

/// [`preprocess`] with `algorithm`, if it is given, instead of the selected one. It is meant for tests.
///
/// # Panics
///
/// Also if `algorithm` does not support `plan`.
pub fn preprocess_with_algorithm(
    client: &KernelClient,
    frames: TensorHandle,
    plan: &Arc<PreprocessPlan>,
    elem: ElemType,
    algorithm: Option<PreprocessAlgorithm>,
) -> TensorHandle {
    let mut frames = create_frame_image(frames, plan.frames());
    let rotated = plan.get_rotated_frames().expect("the caller validates the rotated frames");
    if let Some(rotated) = &rotated {
        frames = create_frame_image(rotate_frames(client, &frames, plan, rotated), rotated);
    }
    let frame_set = rotated.as_ref().unwrap_or(plan.frames());
    let (input, limits) = (InputFormat::from_frames(&frames, frame_set.format()), &client.limits);
    let kernel = get_tables(client, (plan.clone(), input, algorithm), |uploader| {
        let (steps, layouts) = (&plan.build_steps()[..], frame_set.frame_layouts());
        let problem = PreprocessProblem::new(plan, steps);
        match algorithm.unwrap_or_else(|| select_preprocess_algorithm(&problem, limits)) {
            PreprocessAlgorithm::Gather => {
                assert!(!problem.needs_streaming, "the gather kernel does not support {plan:?}");
                let layouts = plan.step_indices().iter().copied().zip(layouts);
                PreparedKernel::Gather(Gather::for_frames(uploader, limits, steps, layouts, input))
            }
            PreprocessAlgorithm::Streaming { strip_len } => PreparedKernel::Streaming(
                Streaming::new(uploader, limits, (plan, steps), (input, layouts), strip_len),
            ),
        }
    });

    let shape @ [_, _, height, width] = plan.output_shape();
    let images = allocate_tensor(client, shape, limits.get_storage_type(elem));
    match &*kernel {
        PreparedKernel::Gather(gather) => {
            let area = height * width;
            let output = GatherOutput {
                tensor: &images,
                size: [height, width],
                strides: [CHANNEL_COUNT * area, width, 1, area],
                normalizations: &plan.normalizations(),
            };
            gather.launch(client, &frames, output);
        }
        PreparedKernel::Streaming(streaming) => streaming.launch(client, &frames, plan, &images),
    }
    if images.dtype == elem { images } else { pack_image(client, &Image::new(images), elem).tensor }
}
