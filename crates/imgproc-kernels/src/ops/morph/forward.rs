//! Runs a plan as a sequence of launches.

use cubecl::prelude::ElemType;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Pixel;
use imgproc_plan::ops::morph::{MorphPlan, Pass, Stage};

use super::arguments::{PassArguments, PassInput, PassTables};
use super::chords::{ChordsConfig, launch_chords_kernel};
use super::double_precision::morph_f64;
use super::epilogue::{Epilogue, EpilogueOperand};
use super::grouping::MorphProblem;
use super::lines::{LinesConfig, launch_lines_kernel};
use super::nested::{NestedConfig, launch_nested_kernel};
use super::problem::PassProblem;
use super::registers::{RegistersConfig, launch_registers_kernel};
use super::select::{MorphAlgorithm, select_algorithm};
use super::transpose::{to_channels_first, to_channels_last, transpose_pass};
use crate::device::{KernelClient, TableUploader, get_tables};
use crate::ops::distance::{select_disc_plan, try_morph_by_distance};
use crate::primitives::image::Image;
use crate::primitives::store::{pack_if_needed, pack_image};
use crate::primitives::threshold::Threshold;

/// Runs `plan` on the last two axes of `input`. `plan.method` forces a kernel, except for f64.
///
/// # Panics
///
/// If the image size of `input` is not `plan.input_size`.
pub fn morph(client: &KernelClient, input: TensorHandle, plan: &MorphPlan) -> TensorHandle {
    let input = Image::new(input);
    try_morph_by_distance(client, &input, plan)
        .unwrap_or_else(|| run_plan(client, PassInput::new(&input), plan))
}

/// Whether [`morph_with_threshold`] supports `plan` on an input of `elem`. A difference does not
/// qualify, because it may read its input as a mask in the epilogue. Nor does a large disc, which
/// is faster to apply to the stored mask.
pub fn supports_threshold(plan: &MorphPlan, elem: ElemType) -> bool {
    plan.subtrahend_stages.is_none()
        && elem.size() <= size_of::<u32>()
        && select_disc_plan(plan).is_none()
}

/// [`morph`] of the mask that `threshold` makes of `input`, without storing that mask.
///
/// # Panics
///
/// As [`morph`], and if [`supports_threshold`] is false.
pub fn morph_with_threshold(
    client: &KernelClient,
    input: TensorHandle,
    threshold: &Threshold,
    plan: &MorphPlan,
) -> TensorHandle {
    assert!(supports_threshold(plan, input.dtype));
    run_plan(client, PassInput { image: &Image::new(input), threshold: Some(threshold) }, plan)
}

fn run_plan(client: &KernelClient, input: PassInput, plan: &MorphPlan) -> TensorHandle {
    let layout = &input.image.layout;
    // The kernels' unchecked loads rely on this.
    assert_eq!([layout.rows.len, layout.columns.len], plan.input_size);
    if plan.pixel == Pixel::F64 {
        return morph_f64(client, input.image, plan).tensor;
    }
    let problem = &MorphProblem { plan, layout, value_bytes: input.elem().size() };
    let input_operand = EpilogueOperand { image: input.image, origin: plan.origin };
    let run = |stages: &[Stage], epilogue| {
        run_stages(client, problem, stages, input, epilogue, input_operand)
    };
    let subtract_input = |stages, is_reversed| {
        let fused = Epilogue::SubtractInput { is_reversed };
        let is_fused = problem.can_fuse_subtraction(stages, fused);
        run(stages, if is_fused { fused } else { input_operand.to_subtraction(is_reversed) })
    };

    let output = match (&plan.stages[..], plan.subtrahend_stages.as_deref()) {
        (stages, None) => run(stages, Epilogue::None),
        (stages, Some([])) => subtract_input(stages, false),
        ([], Some(subtrahend_stages)) => subtract_input(subtrahend_stages, true),
        (stages, Some(_)) if problem.can_fuse_subtraction(stages, Epilogue::SubtractErosion) => {
            run(stages, Epilogue::SubtractErosion)
        }
        (stages, Some(subtrahend_stages)) => {
            let subtrahend = run(subtrahend_stages, Epilogue::None);
            let operand = EpilogueOperand { image: &subtrahend, origin: [0; 2] };
            run_stages(client, problem, stages, input, operand.to_subtraction(false), operand)
        }
    };
    pack_if_needed(client, output, input.elem()).tensor
}

/// Applies `stages` to `input`. The last launch also applies `epilogue`.
fn run_stages(
    client: &KernelClient,
    problem: &MorphProblem,
    stages: &[Stage],
    input: PassInput,
    epilogue: Epilogue,
    operand: EpilogueOperand,
) -> Image {
    let plan = problem.plan;
    if epilogue.has_second_result() {
        return run_pass(
            client,
            plan,
            &plan.create_pass(stages.to_vec()),
            input,
            epilogue,
            operand,
        );
    }
    let should_transpose = problem.should_transpose(&stages[0]);
    let groups = if should_transpose {
        problem.separate_stages(stages)
    } else {
        problem.group_stages(stages)
    };
    let passes = plan.create_passes(groups);
    let mut output: Option<Image> = None;
    for (index, pass) in passes.iter().enumerate() {
        let pass_input = output.as_ref().map_or(input, PassInput::new);
        let epilogue = if index + 1 == passes.len() { epilogue } else { Epilogue::None };
        let used_operand = epilogue.reads_operand().then_some(operand);
        let transposed_pass = should_transpose
            .then(|| transpose_pass(pass, problem.layout.channels.len, used_operand));
        output = Some(match transposed_pass.flatten() {
            Some(pass) => {
                let pass_input =
                    PassInput { image: &to_channels_last(pass_input.image), ..pass_input };
                let image = &to_channels_last(operand.image);
                let operand = EpilogueOperand { image, origin: [operand.origin[1], 0] };
                to_channels_first(&run_pass(client, plan, &pass, pass_input, epilogue, operand))
            }
            None => run_pass(client, plan, pass, pass_input, epilogue, operand),
        });
    }
    output.expect("`stages` is not empty")
}

/// A [`MorphAlgorithm`] with its tables in device memory.
enum PreparedPass {
    Registers(RegistersConfig, PassTables),
    Lines(LinesConfig, PassTables),
    Nested(NestedConfig, PassTables),
    Chords(ChordsConfig, PassTables, Handle),
    Bisect([Pass; 2]),
}

fn prepare_pass(
    client: &KernelClient,
    problem: &PassProblem,
    uploader: &mut TableUploader,
) -> PreparedPass {
    let mut upload_tables =
        |load, store, strips| PassTables::new(uploader, problem, load, store, strips);
    match select_algorithm(problem, &client.limits) {
        MorphAlgorithm::Registers(config) => {
            let tables =
                upload_tables(config.blueprint.load, config.blueprint.store, config.strips);
            PreparedPass::Registers(config, tables)
        }
        MorphAlgorithm::Lines(config) => {
            let tables =
                upload_tables(config.blueprint.load, config.blueprint.store, config.strips);
            PreparedPass::Lines(config, tables)
        }
        MorphAlgorithm::Nested(config) => {
            let tables =
                upload_tables(config.blueprint.load, config.blueprint.store, config.strips);
            PreparedPass::Nested(config, tables)
        }
        MorphAlgorithm::Chords(config, steps) => {
            let tables =
                upload_tables(config.blueprint.load, config.blueprint.store, config.strips);
            PreparedPass::Chords(config, tables, uploader.upload(&steps.records))
        }
        MorphAlgorithm::Bisect(halves) => PreparedPass::Bisect(halves),
    }
}

/// Runs one pass. The output has the pixel type of `input`.
fn run_pass(
    client: &KernelClient,
    plan: &MorphPlan,
    pass: &Pass,
    input: PassInput,
    epilogue: Epilogue,
    operand: EpilogueOperand,
) -> Image {
    let (layout, elem) = (&input.image.layout, input.elem());
    let compared_bit_count = input.threshold.map(|_| 8 * input.image.tensor.dtype.size());
    let problem =
        &PassProblem { plan, pass, layout, value_bytes: elem.size(), epilogue, compared_bit_count };
    let key = (plan.with_pass(pass.clone()), epilogue, layout.clone(), elem, compared_bit_count);
    let prepared = get_tables(client, key, |uploader| prepare_pass(client, problem, uploader));

    let launch = |tables, launch_kernel: &dyn Fn(&PassArguments)| {
        let arguments = PassArguments::new(client, tables, input, operand);
        launch_kernel(&arguments);
        let output = arguments.output;
        if output.tensor.dtype == elem { output } else { pack_image(client, &output, elem) }
    };
    match &*prepared {
        PreparedPass::Registers(config, tables) => {
            launch(tables, &|arguments| launch_registers_kernel(client, config, arguments))
        }
        PreparedPass::Lines(config, tables) => {
            launch(tables, &|arguments| launch_lines_kernel(client, config, arguments))
        }
        PreparedPass::Nested(config, tables) => {
            launch(tables, &|arguments| launch_nested_kernel(client, config, arguments))
        }
        PreparedPass::Chords(config, tables, steps) => {
            launch(tables, &|arguments| launch_chords_kernel(client, config, steps, arguments))
        }
        PreparedPass::Bisect(halves) => run_halves(client, plan, halves, input, epilogue, operand),
    }
}

/// Runs the two halves of a bisected pass, and merges their outputs.
fn run_halves(
    client: &KernelClient,
    plan: &MorphPlan,
    [first, second]: &[Pass; 2],
    input: PassInput,
    epilogue: Epilogue,
    operand: EpilogueOperand,
) -> Image {
    // A merge is associative, so the first half can apply it. A subtraction must follow both halves.
    let first_epilogue = if epilogue.is_subtraction() { Epilogue::None } else { epilogue };
    let merged = {
        let image = &run_pass(client, plan, first, input, first_epilogue, operand);
        let partial = EpilogueOperand { image, origin: [0; 2] };
        run_pass(client, plan, second, input, Epilogue::MergeOperand, partial)
    };
    if !epilogue.is_subtraction() {
        return merged;
    }
    let size = second.output_size;
    let copy = Pass {
        stages: vec![Stage::identity()],
        input_size: size,
        origin: [0; 2],
        output_size: size,
    };
    run_pass(client, plan, &copy, PassInput::new(&merged), epilogue, operand)
}
