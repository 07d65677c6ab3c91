//! The resize of volumes: one launch of the sliding-window kernel, or a pass for the slices and one
//! for the depth. Large u8 volumes take those passes in slabs.

use cubecl::prelude::ElemType;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::resize::{VolumeResizePlan, VolumeStep};
use imgproc_plan::with_size;

use super::launch::{resize, resize_and_convert, resize_rows};
use super::problem::{InputFormat, OutputSpec, ResizeProblem};
use super::select::{select_slab_depth, select_volume_layout};
use super::sliding::SlidingWindow;
use crate::device::launch::allocate_tensor;
use crate::device::types::{F32, U8};
use crate::device::{KernelClient, get_tables};
use crate::ops::layout::copy_bytes_to_slab;
use crate::primitives::image::Image;
use crate::primitives::store::pack_if_needed;

/// Resizes the last three axes of `input`. The output has its dtype.
///
/// # Panics
///
/// If the size of `input` is not the source size of `plan`.
pub fn resize_volume(
    client: &KernelClient,
    input: TensorHandle,
    plan: &VolumeResizePlan,
) -> TensorHandle {
    // The kernels' unchecked reads depend on this.
    assert_eq!(input.shape().last_chunk(), Some(&plan.source_size()));
    let (elem, format) = (input.dtype, InputFormat::new(&Image::new(input.clone())));
    let kernel = get_tables(client, (*plan, format), |uploader| {
        let slice_steps = (plan.list_steps().len() > 1).then(|| plan.slices.build_steps())?;
        let [step] = &slice_steps[..] else { return None };
        let problem = &ResizeProblem { step, input: format, output_elem: elem, source_elem: elem };
        let (depth, limits) = (&plan.build_depth_taps(), &client.limits);
        let layout = select_volume_layout(problem, depth, limits)?;
        Some(SlidingWindow::new(uploader, limits, problem, layout, Some(depth)))
    });
    let Some(kernel) = &*kernel else {
        let volume_count = input.shape().iter().rev().skip(3).product();
        return match (elem == U8)
            .then(|| select_slab_depth(plan, volume_count, &client.limits))
            .flatten()
        {
            Some(slab_depth) => resize_volume_in_slabs(client, input, plan, slab_depth),
            None => run_steps(client, input, plan, elem),
        };
    };
    let spec = OutputSpec { size: plan.slices.output_size(), elem, fill: 0.0 };
    pack_if_needed(client, kernel.resize_volumes(client, input, spec), elem).tensor
}

/// [`resize_volume`] for u8, which computes `slab_depth` output slices at a time. The pass along the
/// depth is first, so that slabs need no halo.
///
/// # Panics
///
/// If the size of `input` is not the source size of `plan`, or an output slice has under four pixels.
pub fn resize_volume_in_slabs(
    client: &KernelClient,
    input: TensorHandle,
    plan: &VolumeResizePlan,
    slab_depth: usize,
) -> TensorHandle {
    let ([depth_step, slice_step], size @ [depth, ..]) =
        (plan.list_depth_first_steps(), plan.output_size());
    let output = allocate_tensor(client, with_size(input.shape(), size), U8);
    let input = swap_depth_and_height(input);
    let slab_depth = slab_depth.min(depth);
    for start in (0..depth).step_by(slab_depth) {
        // The last slab overlaps the previous one, so that all can reuse buffers of one size.
        let first_slice = start.min(depth - slab_depth);
        let slices = first_slice..first_slice + slab_depth;
        let intermediate =
            resize_rows(client, Image::new(input.clone()), &depth_step.plan, slices, F32);
        let slab =
            resize_and_convert(client, swap_depth_and_height(intermediate), &slice_step.plan, U8);
        copy_bytes_to_slab(client, &slab, &output, first_slice);
    }
    output
}

/// Runs the steps of `plan`, with an output of `output_elem`, which is f32 or the dtype of `input`.
pub(super) fn run_steps(
    client: &KernelClient,
    input: TensorHandle,
    plan: &VolumeResizePlan,
    output_elem: ElemType,
) -> TensorHandle {
    let steps = plan.list_steps();
    let has_intermediate = steps.len() > 1;
    let run_step = |input: TensorHandle, VolumeStep { plan, swaps_depth, is_output_f32 }| {
        let swap = |tensor| if swaps_depth { swap_depth_and_height(tensor) } else { tensor };
        let elem = if is_output_f32 { F32 } else { output_elem };
        if has_intermediate && !swaps_depth && input.dtype.size() < F32.size() {
            // The f32 image of the convolution kernel would exceed the bound on scratch memory.
            return resize_rows(client, Image::new(input), &plan, 0..plan.output_size()[0], elem);
        }
        swap(match input.dtype == elem {
            true => resize(client, swap(input), &plan),
            false => resize_and_convert(client, swap(input), &plan, elem),
        })
    };
    steps.into_iter().fold(input, run_step)
}

fn swap_depth_and_height(tensor: TensorHandle) -> TensorHandle {
    let (mut shape, mut strides) = (tensor.shape().to_vec(), tensor.strides().to_vec());
    let depth_axis = shape.len() - 3;
    shape.swap(depth_axis, depth_axis + 1);
    strides.swap(depth_axis, depth_axis + 1);
    TensorHandle::new(tensor.handle, shape, strides, tensor.dtype)
}
