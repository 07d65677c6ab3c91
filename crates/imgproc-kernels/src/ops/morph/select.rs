//! Kernel selection for one pass.

use imgproc_plan::ops::morph::{Method, Pass, Stage};

use super::chords::{ChordsConfig, StepTable};
use super::epilogue::Epilogue;
use super::grouping::MAX_REGISTERS_RECT_SIDE;
use super::lines::{LinesConfig, MAX_LINES_SIDE};
use super::nested::NestedConfig;
use super::problem::PassProblem;
use super::registers::RegistersConfig;
use crate::device::DeviceLimits;
use crate::device::launch::MAX_WGPU_LOOP_ITERATIONS;

/// For a disc, the nested chords kernel is 10% slower than the registers kernel at 31, and 12% faster at 43.
const MAX_REGISTERS_NESTED_SIDE: usize = 33;

/// The same for interleaved channels, whose loads only the registers kernel coalesces.
const MAX_REGISTERS_INTERLEAVED_NESTED_SIDE: usize = 65;

/// How a pass runs.
#[derive(Debug)]
pub enum MorphAlgorithm {
    Registers(RegistersConfig),
    Lines(LinesConfig),
    Nested(NestedConfig),
    Chords(ChordsConfig, StepTable),
    /// The element needs more loop iterations than one launch may have. These two passes have half
    /// of it each, and the maximum or minimum of their outputs is the result.
    Bisect([Pass; 2]),
}

/// The algorithm for `problem`: the forced method, or else the fastest. `limits` must be at least
/// [`DeviceLimits::WEBGPU_MINIMUM`].
pub fn select_algorithm(problem: &PassProblem, limits: &DeviceLimits) -> MorphAlgorithm {
    let (pass, stage) = (problem.pass, &problem.pass.stages[0]);
    match select_method(problem) {
        Method::Registers => MorphAlgorithm::Registers(RegistersConfig::new(problem, limits)),
        Method::Lines => MorphAlgorithm::Lines(LinesConfig::new(problem, limits)),
        Method::NestedChords => MorphAlgorithm::Nested(NestedConfig::new(problem, limits)),
        _ => {
            let config = ChordsConfig::new(problem, limits);
            let steps = StepTable::new(&stage.footprint, &config);
            if !limits.is_wgpu || steps.loop_iteration_count <= MAX_WGPU_LOOP_ITERATIONS {
                return MorphAlgorithm::Chords(config, steps);
            }
            let to_pass = |footprint| Pass { stages: vec![Stage { footprint, ..*stage }], ..*pass };
            MorphAlgorithm::Bisect(stage.footprint.bisect().map(to_pass))
        }
    }
}

fn select_method(&PassProblem { plan, pass, layout, epilogue, .. }: &PassProblem) -> Method {
    let footprint = &pass.stages[0].footprint;
    let is_fused = pass.stages.len() > 1 || epilogue.has_second_result();
    let max_registers_side = match layout.channels.len {
        1 => MAX_REGISTERS_NESTED_SIDE,
        _ => MAX_REGISTERS_INTERLEAVED_NESTED_SIDE,
    };
    let prefers_nested = footprint.max_side() > max_registers_side
        && Method::NestedChords.supports_footprint(footprint);
    let method = plan.method.unwrap_or(match footprint.is_rect() {
        _ if is_fused => Method::Registers,
        true if footprint.max_side() > MAX_REGISTERS_RECT_SIDE => Method::Lines,
        _ if prefers_nested => Method::NestedChords,
        _ if Method::Registers.supports_footprint(footprint) => Method::Registers,
        _ => Method::Chords,
    });
    // A rectangle is this long only if `decompose_stage` could not decompose it.
    let fits_lines = footprint.is_rect() && footprint.max_side() <= MAX_LINES_SIDE;
    if epilogue == Epilogue::MergeOperand || (method == Method::Lines && !fits_lines) {
        return Method::Chords;
    }
    method
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use imgproc_plan::ops::morph::{Element, MorphOptions, MorphPlan, Operation};
    use imgproc_plan::{Border, Layout, Pixel};

    use super::*;
    use crate::ops::morph::grouping::MorphProblem;
    use crate::ops::morph::reader::{LoadConfig, MAX_SHARED_RECORD_COUNT, SHARED_ROW_TABLE_BYTES};
    use crate::ops::morph::strips::StripLayout;

    const ALL_LIMITS: [DeviceLimits; 4] = DeviceLimits::PROFILES;
    const UHD: [usize; 2] = [2160, 3840];

    /// Two images of `size` whose pixels have `channel_count` channels and `padding` unused values.
    fn create_layout([height, width]: [usize; 2], channel_count: usize, padding: usize) -> Layout {
        let column_stride = channel_count + padding;
        let strides = [height * width * column_stride, 1, width * column_stride, column_stride];
        Layout::new(&[2, channel_count, height, width], strides.map(|stride| stride as isize))
    }

    /// The algorithm for each pass of an operation without a subtraction, on planar f32 images.
    fn select_all(
        operation: Operation,
        options: MorphOptions,
        limits: &DeviceLimits,
    ) -> Vec<MorphAlgorithm> {
        let plan = &options.plan(operation, UHD, Pixel::F32).unwrap();
        let (layout, value_bytes) = (&create_layout(UHD, 1, 0), 4);
        let groups = MorphProblem { plan, layout, value_bytes }.group_stages(&plan.stages);
        let select = |pass| {
            select_algorithm(
                &PassProblem {
                    plan,
                    pass,
                    layout,
                    value_bytes,
                    epilogue: Epilogue::None,
                    compared_bit_count: None,
                },
                limits,
            )
        };
        plan.create_passes(groups).iter().map(select).collect()
    }

    fn get_name(algorithm: &MorphAlgorithm) -> &'static str {
        match algorithm {
            MorphAlgorithm::Registers(_) => "registers",
            MorphAlgorithm::Lines(_) => "lines",
            MorphAlgorithm::Nested(_) => "nested",
            MorphAlgorithm::Chords(..) => "chords",
            MorphAlgorithm::Bisect(_) => "bisect",
        }
    }

    #[test]
    fn selection_follows_element_shape_and_forced_method() {
        let square = |side| MorphOptions::new(Element::rect([side; 2]));
        let off_center =
            MorphOptions::new(Element::rect([99, 99]).anchor([0, 0])).border(Border::Reflect);
        let cases: [(_, _, &[_]); _] = [
            (Operation::Dilate, square(17), &["registers"]),
            (Operation::Dilate, square(18), &["lines"]),
            (Operation::Dilate, square(151), &["lines", "lines"]),
            (Operation::Dilate, Element::disc(16).into(), &["registers"]),
            (Operation::Dilate, Element::disc(17).into(), &["nested"]),
            (Operation::Dilate, Element::disc(90).into(), &["nested"]),
            (Operation::Dilate, Element::disc(91).into(), &["chords"]),
            (Operation::Open, square(5), &["registers"]),
            (Operation::Open, square(5).border(Border::Constant(0.0)), &["registers", "registers"]),
            (Operation::Dilate, square(31).method(Method::Registers), &["registers"]),
            (Operation::Open, square(3).method(Method::Lines), &["lines", "lines"]),
            (Operation::Dilate, square(3).method(Method::Chords), &["chords"]),
            (Operation::Dilate, off_center.method(Method::Lines), &["chords"]),
        ];
        for (operation, options, expected) in cases {
            for limits in &ALL_LIMITS {
                let algorithms = select_all(operation, options.clone(), limits);
                let names: Vec<_> = algorithms.iter().map(get_name).collect();
                assert_eq!(names, expected, "{operation:?}, {options:?}, {limits:?}");
            }
        }
    }

    #[test]
    fn largest_disc_is_bisected_only_on_wgpu() {
        let select = |limits| {
            get_name(&select_all(Operation::Erode, Element::disc(1024).into(), &limits)[0])
        };
        assert_eq!(ALL_LIMITS.map(select), ["chords", "bisect", "chords", "bisect"]);
    }

    /// Checks the row table of a kernel that copies it to shared memory.
    fn assert_row_table_fits(load: LoadConfig, strips: StripLayout, problem: &PassProblem) {
        assert!(load.rows_per_batch() <= 32, "{problem:?}");
        assert!(
            strips.batch_count * load.records_per_batch() <= MAX_SHARED_RECORD_COUNT,
            "{problem:?}"
        );
    }

    /// Checks the algorithm for `problem`, and both halves of a bisection. Returns its name.
    fn assert_fits_limits(problem: &PassProblem, limits: &DeviceLimits) -> &'static str {
        let algorithm = select_algorithm(problem, limits);
        let (unit_count, output_count, shared_bytes) = match &algorithm {
            MorphAlgorithm::Registers(RegistersConfig { blueprint, strips, .. }) => {
                assert_row_table_fits(blueprint.load, *strips, problem);
                let tile_bytes = 4 * blueprint.load.column_count * blueprint.tile_len();
                (
                    blueprint.unit_count,
                    blueprint.output_unit_count(),
                    tile_bytes + SHARED_ROW_TABLE_BYTES,
                )
            }
            MorphAlgorithm::Lines(LinesConfig { blueprint, strips, .. }) => {
                assert_row_table_fits(blueprint.load, *strips, problem);
                let tile_bytes = 4 * blueprint.shared_len();
                (
                    blueprint.unit_count,
                    blueprint.runs_per_row(),
                    tile_bytes + SHARED_ROW_TABLE_BYTES,
                )
            }
            MorphAlgorithm::Nested(NestedConfig { blueprint, .. }) => {
                assert!(blueprint.load.rows_per_batch() <= 32, "{problem:?}");
                assert!(blueprint.halo_segment_count <= blueprint.unit_count, "{problem:?}");
                assert!(blueprint.load.batch_height > 0, "{problem:?}");
                (blueprint.unit_count, blueprint.unit_count, 4 * blueprint.tile_len())
            }
            MorphAlgorithm::Chords(config, steps) => {
                assert!(!limits.is_wgpu || steps.records.len() < MAX_WGPU_LOOP_ITERATIONS);
                (
                    config.blueprint.unit_count,
                    config.output_unit_count(),
                    4 * config.blueprint.tile_len(),
                )
            }
            MorphAlgorithm::Bisect([first, second]) => {
                for (pass, epilogue) in [(first, Epilogue::None), (second, Epilogue::MergeOperand)]
                {
                    assert_fits_limits(&PassProblem { pass, epilogue, ..*problem }, limits);
                }
                return get_name(&algorithm);
            }
        };
        assert!(unit_count <= limits.max_units_per_cube, "{problem:?}");
        assert!(unit_count.is_multiple_of(limits.plane_size), "{problem:?}");
        assert!((1..=unit_count).contains(&output_count), "{problem:?}");
        assert!(shared_bytes <= limits.max_shared_memory_bytes, "{problem:?}");
        get_name(&algorithm)
    }

    /// A valid plan whose sides are often at the thresholds of selection.
    fn create_random_plan(rng: &mut Rng, pixel: Pixel) -> MorphPlan {
        let size = [(); 2].map(|()| match rng.u8(..40) {
            0 => 2049,
            1..20 => rng.usize(1..10),
            20..30 => rng.usize(1..140),
            _ => rng.choice([1, 13, 17, 18, 33, 34, 49, 65, 66, 79, 80, 127, 128]).unwrap(),
        });
        let element = match rng.u8(..5) {
            0 => Element::cross(size),
            1 => Element::ellipse(size),
            _ => Element::rect(size),
        };
        let anchor = size.map(|side| rng.choice([0, side / 2, side / 2, side - 1]).unwrap());
        let borders = [
            Border::Ignore,
            Border::Ignore,
            Border::Constant(1.0),
            Border::Replicate,
            Border::Reflect,
        ];
        let options = MorphOptions::new(element.anchor(anchor))
            .iterations(rng.choice([0, 1, 1, 1, 2, 4]).unwrap())
            .border(rng.choice(borders).unwrap());
        let operation = rng.choice([Operation::Dilate, Operation::Open]).unwrap();
        let image_size = [(); 2].map(|()| rng.choice([1, 3, 8, 64, 65, 1080, 20_000]).unwrap());
        let method = rng.choice([
            None,
            None,
            Some(Method::Registers),
            Some(Method::Lines),
            Some(Method::Chords),
            Some(Method::NestedChords),
        ]);
        let forced = MorphOptions { method: method.unwrap(), ..options.clone() };
        forced
            .plan(operation, image_size, pixel)
            .or_else(|_| options.plan(operation, image_size, pixel))
            .unwrap()
    }

    #[test]
    fn random_problems_fit_device_limits() {
        let rng = &mut Rng::with_seed(40);
        let mut names = std::collections::BTreeSet::new();
        let pixels = [
            (Pixel::F32, 4),
            (Pixel::F16, 2),
            (Pixel::I16, 2),
            (Pixel::Byte, 1),
            (Pixel::Bool, 1),
            (Pixel::Bool, 4),
        ];
        for (pixel, value_bytes) in pixels.into_iter().cycle().take(600) {
            let plan = &create_random_plan(rng, pixel);
            let channel_count =
                rng.choice([1, 1, 2, 3, 4, 5, 8, 12, 21, 64, 128, 256, 300]).unwrap();
            let layout =
                &create_layout(plan.input_size, channel_count, usize::from(rng.u8(..4) == 0));
            let problem = MorphProblem { plan, layout, value_bytes };

            let fused = rng.choice([
                Epilogue::SubtractErosion,
                Epilogue::SubtractInput { is_reversed: false },
            ]);
            let unfused = Epilogue::SubtractOperand {
                is_reversed: false,
                has_dense_rows: rng.bool(),
                is_word_aligned: false,
            };
            let (groups, epilogue) = match fused.filter(|_| rng.bool()) {
                Some(fused) if problem.can_fuse_subtraction(&plan.stages, fused) => {
                    (vec![plan.stages.clone()], fused)
                }
                _ if problem.should_transpose(&plan.stages[0]) => {
                    (problem.separate_stages(&plan.stages), unfused)
                }
                _ => (problem.group_stages(&plan.stages), unfused),
            };
            // The passes of a long sequence are alike, so the first one stands for them.
            let pass = &plan.create_passes(groups)[0];
            for limits in &ALL_LIMITS {
                names.insert(assert_fits_limits(
                    &PassProblem {
                        plan,
                        pass,
                        layout,
                        value_bytes,
                        epilogue,
                        compared_bit_count: None,
                    },
                    limits,
                ));
            }
        }
        assert!(names.is_superset(&["chords", "lines", "nested", "registers"].into()), "{names:?}");
    }

    #[test]
    fn lines_kernel_fits_webgpu_minimum_with_widest_windows() {
        for (height, width) in [1, MAX_LINES_SIDE]
            .into_iter()
            .flat_map(|height| (1..=MAX_LINES_SIDE).map(move |width| (height, width)))
        {
            let options = MorphOptions::new(Element::rect([height, width])).method(Method::Lines);
            let plan = &options.plan(Operation::Dilate, UHD, Pixel::Bool).unwrap();
            let pass = &plan.create_pass(plan.stages.clone());
            // The widest window of channels that count as columns, and the first count beyond it.
            let max_channel_count = (2 * (MAX_LINES_SIDE - 1) - (height - 1)) / (width - 1).max(1);
            for channel_count in [1, max_channel_count, max_channel_count + 1] {
                let layout = &create_layout(UHD, channel_count, 0);
                let problem = PassProblem {
                    plan,
                    pass,
                    layout,
                    value_bytes: 4,
                    epilogue: Epilogue::None,
                    compared_bit_count: None,
                };
                assert_eq!(assert_fits_limits(&problem, &DeviceLimits::WEBGPU_MINIMUM), "lines");
            }
        }
    }
}
