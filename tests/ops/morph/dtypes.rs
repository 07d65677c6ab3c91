//! bf16, f64, u16, i16 and i32, on each device that has them.

use burn::tensor::DType;
use burn_imgproc::Method;
use burn_imgproc::prelude::*;
use fastrand::Rng;
use half::bf16;

use super::reference::{Case, OPERATIONS};
use super::runner::{create_image, get_value_range, run_morph};
use crate::support::{Host, View, get_devices_supporting, gradient};

fn check_case(
    case: &Case,
    method: Option<Method>,
    shape: [usize; 4],
    dtype: DType,
    view: View,
    rng: &mut Rng,
) {
    let image = view.adapt_values(create_image(shape, dtype, rng));
    let (mut expected, mut morph) =
        (case.compute_expected(&image, get_value_range(dtype)), case.to_morph());
    if dtype == DType::BF16 {
        expected
            .values
            .iter_mut()
            .for_each(|value| *value = bf16::from_f32(*value as f32).to_f64());
    }
    morph.options.method = method;
    for (name, device) in get_devices_supporting(dtype) {
        let context = (name, dtype, view, method, shape, case);
        run_morph(&image, &morph, dtype, view, device).assert_close(&expected, 0.0, context);
    }
}

/// Each kernel with each operation in turn. Low images have one 16-bit key in a word, and others two.
fn check_random_cases(dtype: DType, count: usize, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let methods = [None, Some(Method::Lines), Some(Method::Chords)];
    for index in 0..count {
        let size = [
            [rng.usize(10..30), rng.usize(1..3)][index % 2],
            rng.usize(1..12) * rng.choice([1, 4]).unwrap(),
        ];
        let (method, operation) = (methods[index % 3], OPERATIONS[6 - index % 7]);
        let case = Case { operation, ..Case::random(rng, 5, method == Some(Method::Lines), size) };
        let shape = [rng.usize(1..3), rng.choice([1, 3]).unwrap(), size[0], size[1]];
        check_case(&case, method, shape, dtype, View::random(rng), rng);
    }
    // The dilation and the erosion are at opposite ends of the range.
    check_case(
        &Case::rect(Operation::Gradient, [5, 5]),
        None,
        [1, 2, 4, 4],
        dtype,
        View::Dense,
        rng,
    );
}

#[test]
fn morph_of_bf16_equals_reference() {
    check_random_cases(DType::BF16, 21, 210);
}

#[test]
fn morph_of_u16_equals_reference() {
    check_random_cases(DType::U16, 21, 211);
}

#[test]
fn morph_of_i16_equals_reference() {
    check_random_cases(DType::I16, 21, 212);
}

#[test]
fn morph_of_i32_equals_reference() {
    check_random_cases(DType::I32, 7, 213);
}

#[test]
fn morph_of_f64_equals_reference() {
    let rng = &mut Rng::with_seed(214);
    // Elements of up to 32 offsets are scanned directly, and others through tables.
    for (max_side, is_rect) in [(5, false), (14, false), (45, true)].repeat(10) {
        let size = [rng.usize(1..14), rng.usize(1..24)];
        let case = Case::random(rng, max_side, is_rect, size);
        let case = Case { iterations: case.iterations.min(if is_rect { 1 } else { 2 }), ..case };
        let view = rng.choice([View::Uploaded, View::ChannelsLast, View::Transposed]).unwrap();
        check_case(&case, None, [2, 2, size[0], size[1]], DType::F64, view, rng);
    }
    // Several tiles along each axis.
    for shape in [[1, 2, 3, 2100], [1, 1, 2100, 3]] {
        let mut case = Case { border: Border::Reflect, ..Case::rect(Operation::Erode, [6, 7]) };
        case.entries[0] = false;
        check_case(&case, None, shape, DType::F64, View::Uploaded, rng);
    }
}

#[test]
fn morph_clamps_border_constant_to_integer_range() {
    for dtype in [DType::U16, DType::I16, DType::I32] {
        let [lowest, highest] = get_value_range(dtype);
        for (operation, constant, expected) in
            [(Operation::Erode, -1e12, lowest), (Operation::Dilate, 1e12, highest)]
        {
            let morph = Morph::new(
                operation,
                MorphOptions::new(Element::rect([1, 3])).border(Border::Constant(constant)),
            );
            for (name, device) in get_devices_supporting(dtype) {
                let actual = run_morph(&Host::row(&[7.0; 3]), &morph, dtype, View::Dense, device);
                assert_eq!(actual.values, [expected, 7.0, expected], "{name}: {dtype:?}");
            }
        }
    }
}

#[test]
fn morph_backward_compares_and_sums_in_precision_of_bf16_and_f64() {
    for (dtype, step) in [(DType::BF16, 2f64.powi(-6)), (DType::F64, 2f64.powi(-40))] {
        let image = Host::row(&[1.0, 1.0 + 2.0 * step, 1.0 + step, 1.0]);
        let weights = Host::row(&[5.0, 1.0, step, 3.0]);
        let border = Border::Constant(1.0 + 3.0 * step);
        let options = MorphOptions::new(Element::rect([1, 3])).border(border);
        for (name, device) in get_devices_supporting(dtype) {
            gradient(&image, &weights, dtype, View::Dense, device, |input| input.dilate(&options))
                .assert_close(&Host::row(&[0.0, 1.0 + step, 0.0, 0.0]), 0.0, (name, dtype));
        }
    }
}
