//! Two ops of a block in one launch.

use burn::backend::cubecl::dtype_to_storage_type;
use burn_cubecl::tensor::CubeTensor;
use burn_ir::{OperationIr, TensorIr};
use imgproc_kernels::ops::morph::{morph_with_threshold, supports_threshold};
use imgproc_kernels::ops::resize::{ResizeEpilogue, resize_with_epilogue};
use imgproc_kernels::primitives::image::Image;
use imgproc_kernels::primitives::threshold::Threshold;
use imgproc_plan::ops::morph::MorphPlan;

use super::job::{Job, Plan, has_interleaved_channels};
use super::pattern::{get_resize_output, match_addend, match_comparison};
use super::resolve::{FusionContext, decode_plan, get_input, get_scalar, get_shape, set_output};
use crate::extension::cube::{KernelContext, into_handle, launch};
use crate::extension::get_pixel_type;
use crate::fusion::usage::record_call;

/// A morphology kernel that compares cannot prefetch its rows. On an H200 that costs up to 1.6 µs for
/// each million pixels, so it is faster only while the launch that it saves matters more.
const MAX_COMPARED_PIXEL_COUNT: usize = 1 << 22;

/// The first op of a pair, which has its input and waits for the second.
#[allow(clippy::large_enum_variant, reason = "a value exists only while its block runs")]
pub enum DeferredOp {
    Resize(Job),
    Comparison { input: CubeTensor, threshold: Threshold, morph_plan: MorphPlan },
}

impl DeferredOp {
    /// The deferred form of `producer`, unless it must run unchanged.
    pub fn new(
        context: &mut FusionContext,
        producer: &OperationIr,
        consumer: &OperationIr,
    ) -> Option<Self> {
        let OperationIr::Custom(morph) = consumer else {
            return Job::prepare(context, producer).map(Self::Resize);
        };
        let morph_plan = decode_plan(context, morph);
        let deferred_op = resolve_comparison(context, producer).and_then(|(operand, threshold)| {
            let input = get_input(context, operand);
            let client = KernelContext::new(&input).client;
            let elem = dtype_to_storage_type(input.dtype);
            let is_supported = input.meta.shape().num_elements() <= MAX_COMPARED_PIXEL_COUNT
                && supports_threshold(&morph_plan, elem)
                && client.validate_tensor(input.meta.shape(), elem).is_ok();
            is_supported.then_some(Self::Comparison { input, threshold, morph_plan })
        });
        record_call("comparison + morphology", deferred_op.is_some());
        deferred_op
    }

    /// Runs the deferred op `producer`, and returns whether that also computed `consumer`.
    pub fn run(
        self,
        context: &mut FusionContext,
        producer: &OperationIr,
        consumer: &OperationIr,
    ) -> bool {
        let output = consumer.outputs().next().expect("a joined op has an output");
        let result = match self {
            Self::Comparison { input, threshold, morph_plan } => {
                launch(input, output.dtype, |client, input| {
                    morph_with_threshold(client, input, &threshold, &morph_plan)
                })
            }
            Self::Resize(mut job) => {
                let resized = get_resize_output(producer).expect("the deferred op is a resize");
                let (name, epilogue) = match match_addend(consumer, resized) {
                    Some(addend) => {
                        ("resize + add", prepare_addition(context, &mut job, resized, addend))
                    }
                    None => {
                        let comparison = resolve_comparison(context, consumer);
                        let to_epilogue = |(_, threshold)| ResizeEpilogue::Compare(threshold);
                        ("resize + comparison", comparison.map(to_epilogue))
                    }
                };
                let result = epilogue.and_then(|epilogue| launch_resize(&job, &epilogue, output));
                record_call(name, result.is_some());
                let Some(result) = result else {
                    job.run(context);
                    return false;
                };
                result
            }
        };
        set_output(context, output, result);
        true
    }
}

/// The epilogue that adds `addend`, unless that is broadcast. `job` takes the addend's layout.
fn prepare_addition(
    context: &mut FusionContext,
    job: &mut Job,
    resized: &TensorIr,
    addend: &TensorIr,
) -> Option<ResizeEpilogue> {
    if get_shape(context, addend) != get_shape(context, resized) || addend.dtype != resized.dtype {
        return None;
    }
    let addend = get_input(context, addend);
    job.set_channel_layout(has_interleaved_channels(&addend));
    Some(ResizeEpilogue::Add(Image::new(into_handle(addend))))
}

fn launch_resize(job: &Job, epilogue: &ResizeEpilogue, output: &TensorIr) -> Option<CubeTensor> {
    let Plan::Resize(plan) = &job.plan else { return None };
    let context = KernelContext::new(&job.input);
    let result =
        resize_with_epilogue(&context.client, into_handle(job.input.clone()), plan, epilogue)?;
    Some(context.wrap(result, output.dtype))
}

/// The input of the comparison `operation` and its threshold, if the input's dtype has that value.
fn resolve_comparison<'a>(
    context: &FusionContext,
    operation: &'a OperationIr,
) -> Option<(&'a TensorIr, Threshold)> {
    let (comparison, op) = match_comparison(operation)?;
    let scalar: f64 = get_scalar(context, &op.rhs).elem();
    let [lowest, highest] = get_pixel_type(op.lhs.dtype).ok()?.range();
    let threshold =
        Threshold { comparison, scalar, mask_elem: dtype_to_storage_type(op.out.dtype) };
    (lowest..=highest).contains(&scalar).then_some((&op.lhs, threshold))
}
