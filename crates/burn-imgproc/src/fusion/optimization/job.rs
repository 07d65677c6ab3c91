//! One op of a block as a call of our kernels.

use std::sync::Arc;

use burn::backend::cubecl::dtype_to_storage_type;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::{permute_nchw_to_nhwc, permute_nhwc_to_nchw};
use burn_cubecl::tensor::CubeTensor;
use burn_ir::{FloatOperationIr, InterpolateModeIr, ModuleOperationIr, OperationIr, TensorIr};
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::device::launch::FULL_OCCUPANCY_UNIT_COUNT;
use imgproc_plan::Layout;
use imgproc_plan::ops::morph::MorphPlan;
use imgproc_plan::ops::resize::ResizePlan;
use imgproc_plan::ops::warp::WarpPlan;

use super::pattern::get_replaceable_name;
use super::replacement::{
    convert_interpolate_options, get_adaptive_pool_options, plan_grid_sample, plan_max_pool,
    plan_resize,
};
use super::resolve::{FusionContext, decode_plan, get_input, get_shape, get_size, set_output};
use crate::extension::Image;
use crate::fusion::usage::record_call;
use crate::ops::morph::MorphOps;
use crate::ops::resize::{RESIZE_OP_ID, ResizeOps};
use crate::ops::warp::WarpOps;

/// Burn's kernels vectorize across channels, and this many fill a vector of f16.
const MIN_BURN_CHANNEL_COUNT: usize = 8;

/// A unit takes about as long for a window of this many pixels as the host for a second launch.
const MIN_SEPARATED_WINDOW_AREA: usize = 256;

pub enum Plan {
    Resize(ResizePlan),
    /// The vertical pass of a resize, and then the horizontal one.
    SeparatePasses(Box<[ResizePlan; 2]>),
    Morph(MorphPlan),
    GridSample {
        plan: WarpPlan,
        grid: TensorIr,
    },
}

/// An op with its input, ready to launch.
pub struct Job {
    pub input: CubeTensor,
    pub plan: Plan,
    output: TensorIr,
}

impl Job {
    /// The job for our resize or for one of Burn's ops, unless that op must run unchanged.
    pub fn prepare(context: &mut FusionContext, operation: &OperationIr) -> Option<Self> {
        let output = operation.outputs().next()?;
        let job = plan_operation(context, operation).and_then(|(input, plan)| {
            let (input, shape) = (get_input(context, input), get_shape(context, output));
            let client = KernelClient::new(input.client.clone());
            let is_supported = !shape.contains(&0)
                && client.validate_tensor(shape, dtype_to_storage_type(output.dtype)).is_ok();
            let plan = is_supported.then(|| select_plan(operation, &input, plan))??;
            Some(Self { input, plan, output: output.clone() })
        });
        if let Some(name) = get_replaceable_name(operation) {
            record_call(name, job.is_some());
        }
        job
    }

    /// Gives the output interleaved or planar channels, if the input is the smaller tensor to copy.
    pub fn set_channel_layout(&mut self, is_interleaved: bool) {
        let Plan::Resize(plan) = &self.plan else { return };
        if self.input.meta.shape().len() == 4
            && get_area(plan.source_size()) < get_area(plan.output_size())
            && has_interleaved_channels(&self.input) != is_interleaved
        {
            let input = self.input.clone();
            self.input = match is_interleaved {
                true => permute_nhwc_to_nchw(into_contiguous(permute_nchw_to_nhwc(input))),
                false => into_contiguous(input),
            };
        }
    }

    /// Launches the op, and stores its output in `context`.
    pub fn run(self, context: &mut FusionContext) {
        let image = Image::new(self.input);
        let output = match self.plan {
            Plan::Resize(plan) => CubeBackend::resize(image, Arc::new(plan)),
            Plan::SeparatePasses(plans) => plans
                .into_iter()
                .fold(image, |image, plan| CubeBackend::resize(image, Arc::new(plan))),
            Plan::Morph(plan) => CubeBackend::morph(image, Arc::new(plan)),
            Plan::GridSample { plan, grid } => {
                let grid = Image::new(get_input(context, &grid));
                CubeBackend::warp(image, Some(grid).into(), plan)
            }
        };
        set_output(context, &self.output, output.into_inner());
    }
}

/// The fastest form of `plan` for the layout of `input`, or `None` if Burn's kernel is as fast.
fn select_plan(operation: &OperationIr, input: &CubeTensor, plan: Plan) -> Option<Plan> {
    let (OperationIr::Module(operation), Plan::Resize(resize)) = (operation, &plan) else {
        return Some(plan);
    };
    let [batch_len, channel_count, ..] = input.meta.shape()[..] else { return Some(plan) };
    if !has_interleaved_channels(input) || channel_count < MIN_BURN_CHANNEL_COUNT {
        return Some(plan);
    }
    let (source_size, output_size) = (resize.source_size(), resize.output_size());
    let (source_area, output_area) = (get_area(source_size), get_area(output_size));
    match operation {
        // Burn's kernel is 10% faster here.
        ModuleOperationIr::Interpolate(op)
            if op.options.mode == InterpolateModeIr::Bilinear && output_area < source_area =>
        {
            None
        }
        // Both kernels sum a window in one unit. With enough units, they are within 15% of each other.
        ModuleOperationIr::AdaptiveAvgPool2d(_) => {
            let is_latency_bound = source_area >= MIN_SEPARATED_WINDOW_AREA * output_area
                && batch_len * channel_count * output_area < FULL_OCCUPANCY_UNIT_COUNT;
            let middle_size = [output_size[0], source_size[1]];
            let [vertical, horizontal] = is_latency_bound
                .then_some([[source_size, middle_size], [middle_size, output_size]])?
                .map(|sizes| plan_resize(get_adaptive_pool_options(), sizes, input.dtype));
            Some(Plan::SeparatePasses(Box::new([vertical?, horizontal?])))
        }
        _ => Some(plan),
    }
}

fn get_area([height, width]: [usize; 2]) -> usize {
    height * width
}

pub fn has_interleaved_channels(tensor: &CubeTensor) -> bool {
    let strides = tensor.meta.strides().iter().map(|&stride| stride as isize);
    Layout::new(tensor.meta.shape(), strides).channels.len > 1
}

/// The tensor that our kernel reads for `operation`, and its plan.
fn plan_operation<'a>(
    context: &FusionContext,
    operation: &'a OperationIr,
) -> Option<(&'a TensorIr, Plan)> {
    let get_sizes = |source, output| [source, output].map(|tensor| get_size(context, tensor));
    let plan_forward = |options, source: &'a TensorIr, output| {
        let plan = plan_resize(options, get_sizes(source, output), source.dtype)?;
        Some((source, Plan::Resize(plan)))
    };
    let plan_backward = |options, source, gradient: &'a TensorIr| {
        let plan = plan_resize(options, get_sizes(source, gradient), gradient.dtype)?;
        (source.dtype == gradient.dtype).then(|| (gradient, Plan::Resize(plan.gradient())))
    };
    match operation {
        OperationIr::Custom(op) if op.id == RESIZE_OP_ID => {
            Some((&op.inputs[0], Plan::Resize(decode_plan(context, op))))
        }
        OperationIr::Float(_, FloatOperationIr::GridSample2d(op)) => {
            let plan = plan_grid_sample(op, get_sizes(&op.tensor, &op.out))?;
            Some((&op.tensor, Plan::GridSample { plan, grid: op.grid.clone() }))
        }
        OperationIr::Module(operation) => match operation {
            ModuleOperationIr::Interpolate(op) => {
                plan_forward(convert_interpolate_options(&op.options), &op.x, &op.out)
            }
            ModuleOperationIr::InterpolateBackward(op) => {
                plan_backward(convert_interpolate_options(&op.options), &op.x, &op.grad)
            }
            ModuleOperationIr::AdaptiveAvgPool2d(op) => {
                plan_forward(get_adaptive_pool_options(), &op.x, &op.out)
            }
            ModuleOperationIr::AdaptiveAvgPool2dBackward(op) => {
                plan_backward(get_adaptive_pool_options(), &op.x, &op.grad)
            }
            ModuleOperationIr::MaxPool2d(op) => {
                Some((&op.x, Plan::Morph(plan_max_pool(op, get_sizes(&op.x, &op.out))?)))
            }
            _ => None,
        },
        _ => None,
    }
}
