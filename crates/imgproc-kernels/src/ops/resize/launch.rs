//! Running the steps of a resize, each on its kernel.

use std::ops::Range;
use std::sync::Arc;

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::resize::{ResizePlan, Step};
use imgproc_plan::{Error, Result, with_size};

use super::convolution::convolve;
use super::double_precision::resize_f64;
use super::gather::Gather;
use super::problem::{InputFormat, OutputSpec, ResizeProblem};
use super::select::{
    ResizeAlgorithm, ResizeKernel, configure_kernel, prefers_convolution, select_resize_algorithm,
};
use super::shared_tile::SharedTile;
use super::sliding::{ResizeEpilogue, SlidingWindow};
use crate::device::types::{F32, F64};
use crate::device::{DeviceLimits, KernelClient, TableUploader, get_tables};
use crate::primitives::image::Image;
use crate::primitives::store::pack_if_needed;

/// Resizes the last two axes of `input`. The output has its dtype.
///
/// # Panics
///
/// If the size of `input` is not the source size of `plan`.
pub fn resize(client: &KernelClient, input: TensorHandle, plan: &ResizePlan) -> TensorHandle {
    let elem = input.dtype;
    if elem == F64 {
        return resize_f64(client, input, plan);
    }
    resize_and_convert(client, input, plan, elem)
}

/// [`resize`] with `kernel` for every step, instead of the selected one. It is meant for tests.
///
/// # Errors
///
/// If `kernel` does not support the dtype, layout or windows of a step.
pub fn resize_with_kernel(
    client: &KernelClient,
    input: TensorHandle,
    plan: &ResizePlan,
    kernel: ResizeKernel,
) -> Result<TensorHandle> {
    let (elem, image, limits) = (input.dtype, Image::new(input), &client.limits);
    let format = InputFormat::new(&image);
    let passes = get_tables(client, (*plan, format, kernel), |uploader| {
        build_passes(plan, &plan.build_steps(), format, elem, |problem| {
            let algorithm = configure_kernel(kernel, problem, limits)?;
            Some(PreparedKernel::new(uploader, limits, problem, algorithm))
        })
    });
    let Some(passes) = passes.as_deref() else {
        let allowed = format_args!("one that supports this plan on {format:?}");
        return Err(Error::new("`kernel`", format_args!("{kernel:?}"), allowed));
    };
    Ok(run_passes(client, image, plan, passes, elem))
}

/// [`resize`] with an output of `output_elem`. That and the dtype of `input` are equal, or one is f32.
pub(super) fn resize_and_convert(
    client: &KernelClient,
    input: TensorHandle,
    plan: &ResizePlan,
    output_elem: ElemType,
) -> TensorHandle {
    let image = Image::new(input);
    if prefers_convolution(plan, InputFormat::new(&image)) {
        assert_source_size(&image, plan);
        return convolve(client, &image, plan, output_elem);
    }
    resize_rows(client, image, plan, 0..plan.output_size()[0], output_elem)
}

/// Only the rows `output_rows` of the output of [`resize_and_convert`].
pub(super) fn resize_rows(
    client: &KernelClient,
    image: Image,
    plan: &ResizePlan,
    output_rows: Range<usize>,
    output_elem: ElemType,
) -> TensorHandle {
    let passes = get_passes(client, &image, plan, output_rows, output_elem);
    run_passes(client, image, plan, &passes, output_elem)
}

/// [`resize`] and `epilogue` in one launch, or `None` if no kernel supports that.
///
/// Only the sliding-window kernel has epilogues. The others are selected for shrinking, where the
/// output is a small part of the memory traffic.
///
/// # Panics
///
/// If the size of `input` is not the source size of `plan`.
pub fn resize_with_epilogue(
    client: &KernelClient,
    input: TensorHandle,
    plan: &ResizePlan,
    epilogue: &ResizeEpilogue,
) -> Option<TensorHandle> {
    let (elem, image) = (input.dtype, Image::new(input));
    let (output_elem, is_supported) = match epilogue {
        ResizeEpilogue::Add(Image { tensor, layout }) => {
            let matches_output = tensor.dtype == elem
                && tensor.shape()[..] == with_size(image.tensor.shape(), plan.output_size())
                && layout.channels.len == image.layout.channels.len;
            (elem, matches_output && layout.has_dense_rows())
        }
        ResizeEpilogue::Compare(threshold) => (threshold.mask_elem, true),
    };
    if !(is_supported && elem.is_float() && elem.size() <= F32.size()) {
        return None;
    }
    let passes = get_passes(client, &image, plan, 0..plan.output_size()[0], output_elem);
    let [(PreparedKernel::SlidingWindow(kernel), output)] = &passes[..] else { return None };
    assert_source_size(&image, plan);
    Some(kernel.resize(client, &image, *output, Some(epilogue)).tensor)
}

/// The selected kernel of each step, with its tables.
fn get_passes(
    client: &KernelClient,
    image: &Image,
    plan: &ResizePlan,
    output_rows: Range<usize>,
    output_elem: ElemType,
) -> Arc<Vec<Pass>> {
    let (format, limits) = (InputFormat::new(image), &client.limits);
    get_tables(client, (*plan, output_rows.clone(), format, output_elem), |uploader| {
        let prepare_kernel = |problem: &ResizeProblem| {
            let algorithm = select_resize_algorithm(problem, limits);
            Some(PreparedKernel::new(uploader, limits, problem, algorithm))
        };
        let steps = plan.build_steps_for_rows(output_rows);
        build_passes(plan, &steps, format, output_elem, prepare_kernel)
            .expect("every step has a kernel")
    })
}

/// The kernels' unchecked reads depend on this.
fn assert_source_size(image: &Image, plan: &ResizePlan) {
    assert_eq!([image.layout.rows.len, image.layout.columns.len], plan.source_size());
}

/// A kernel with its tables on the device.
enum PreparedKernel {
    SlidingWindow(SlidingWindow),
    SharedTile(SharedTile),
    Gather(Gather),
}

impl PreparedKernel {
    fn new(
        uploader: &mut TableUploader,
        limits: &DeviceLimits,
        problem: &ResizeProblem,
        algorithm: ResizeAlgorithm,
    ) -> Self {
        match algorithm {
            ResizeAlgorithm::SlidingWindow(lane_layout) => Self::SlidingWindow(SlidingWindow::new(
                uploader,
                limits,
                problem,
                lane_layout,
                None,
            )),
            ResizeAlgorithm::SharedTile(blueprint) => {
                Self::SharedTile(SharedTile::new(uploader, problem, blueprint))
            }
            ResizeAlgorithm::Gather(load_mode) => {
                Self::Gather(Gather::new(uploader, problem, load_mode))
            }
        }
    }
}

/// One launch for one step.
type Pass = (PreparedKernel, OutputSpec);

/// The passes for `steps` of `plan`, unless `prepare_kernel` returns no kernel for a step.
fn build_passes(
    plan: &ResizePlan,
    steps: &[Step],
    input: InputFormat,
    output_elem: ElemType,
    mut prepare_kernel: impl FnMut(&ResizeProblem) -> Option<PreparedKernel>,
) -> Option<Vec<Pass>> {
    let source_elem = if input.elem == F32 { output_elem } else { input.elem };
    let intermediate = InputFormat { elem: F32, has_dense_rows: true, ..input };
    let build_pass = |(index, step): (usize, &Step)| {
        let input = if index == 0 { input } else { intermediate };
        let elem = if index + 1 == steps.len() { output_elem } else { F32 };
        let kernel =
            prepare_kernel(&ResizeProblem { step, input, output_elem: elem, source_elem })?;
        Some((kernel, OutputSpec { size: step.output_size(), elem, fill: plan.fill() }))
    };
    steps.iter().enumerate().map(build_pass).collect()
}

fn run_passes(
    client: &KernelClient,
    mut image: Image,
    plan: &ResizePlan,
    passes: &[Pass],
    output_elem: ElemType,
) -> TensorHandle {
    assert_source_size(&image, plan);
    for (kernel, output) in passes {
        image = match kernel {
            PreparedKernel::SlidingWindow(kernel) => kernel.resize(client, &image, *output, None),
            PreparedKernel::SharedTile(kernel) => kernel.resize(client, &image, *output),
            PreparedKernel::Gather(kernel) => kernel.resize(client, &image, *output),
        };
    }
    pack_if_needed(client, image, output_elem).tensor
}
