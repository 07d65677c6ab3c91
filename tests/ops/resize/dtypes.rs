//! bf16, f64, u16 and i16, on each device that has them.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Coordinates, Rounding};
use fastrand::Rng;

use super::reference::Case;
use super::runner::run;
use crate::support::{Host, View, get_devices_supporting, get_integer_range, gradient, tolerance};

fn check_case(case: &Case, channel_count: usize, dtype: DType, view: View, rng: &mut Rng) {
    let mut image = Host::random([2, channel_count, case.source[0], case.source[1]], dtype, rng);
    if dtype.is_float() && rng.u8(..4) == 0 {
        let index = rng.usize(..image.values.len());
        image.values[index] = f64::NAN;
    }
    let image = view.adapt_values(image);
    let expected = case.apply_in_range(&image, get_integer_range(dtype));
    for (name, device) in get_devices_supporting(dtype) {
        let (actual, context) =
            (run(&image, &case.resize(), dtype, view, device), (name, dtype, view, case));
        match (case.filter, case.rounding) {
            (Filter::Nearest, _) => actual.assert_close(&expected, 0.0, context),
            // f32 can move a sum across a rounding tie in both passes.
            (_, Rounding::EachPass) if !dtype.is_float() => {
                actual.assert_close(&expected, 2.0, context);
                actual.assert_mostly_equal(&expected, 0.1, context);
            }
            _ => actual.assert_matches(&expected, dtype, context),
        }
    }
}

fn check_random_cases(dtype: DType, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    for _ in 0..40 {
        let (case, channel_count) = (Case::random(rng, 50), rng.choice([1, 3, 4, 7, 16]).unwrap());
        check_case(&case, channel_count, dtype, View::random(rng), rng);
    }
    // The shared-tile kernel, and windows that are split along each axis.
    for (source, size, rounding) in [
        ([90, 1300], [21, 150], Rounding::Once),
        ([400, 9], [3, 20], Rounding::EachPass),
        ([300, 500], [2, 3], Rounding::Once),
        ([9, 700], [20, 2], Rounding::EachPass),
    ] {
        let case = Case { rounding, ..Case::plain(source, size, Filter::Bicubic) };
        check_case(&case, 1, dtype, View::Uploaded, rng);
    }
}

#[test]
fn resize_of_bf16_matches_reference() {
    check_random_cases(DType::BF16, 200);
}

#[test]
fn resize_of_f64_matches_reference() {
    check_random_cases(DType::F64, 201);
}

#[test]
fn resize_of_u16_matches_reference() {
    check_random_cases(DType::U16, 202);
}

#[test]
fn resize_of_i16_matches_reference() {
    check_random_cases(DType::I16, 203);
}

#[test]
fn resize_of_16_bit_integers_rounds_each_pass_only_like_pillow() {
    let image = Host { shape: [1, 1, 2, 2], values: vec![1000.0, 1001.0, 1000.0, 1000.0] };
    for (name, device) in get_devices_supporting(DType::U16) {
        for (like, expected) in [(Convention::Standard, 1000.0), (Convention::Pillow, 1001.0)] {
            let actual =
                run(&image, &Resize::to([1, 1]).like(like), DType::U16, View::Dense, device);
            assert_eq!(actual.values, [expected], "{name}: {like:?}");
        }
    }
}

#[test]
fn resize_fills_with_extrapolation_in_range_and_precision_of_dtype() {
    for (dtype, extrapolation, expected) in
        [(DType::F64, 0.1, 0.1), (DType::U16, 1e6, 65_535.0), (DType::I16, -1e6, -32_768.0)]
    {
        let crop = Coordinates::CropAndResize { start: [0.0; 2], end: [1.0, 2.0], extrapolation };
        let resize = Resize::to([1, 3]).antialias(false).coordinates(crop);
        for (name, device) in get_devices_supporting(dtype) {
            let actual = run(&Host::row(&[4.0, 8.0]), &resize, dtype, View::Dense, device);
            assert_eq!(actual.values, [4.0, 8.0, expected], "{name}: {dtype:?}");
        }
    }
}

/// A long axis has a periodic table, and a ramp is its own interpolation.
#[test]
fn resize_of_long_f64_ramp_keeps_f64_precision() {
    let (len, output_len) = (9000, 21_000);
    let image = Host::from_fn([1, 1, 1, len], |[.., x]| x as f64);
    let expected = Host::from_fn([1, 1, 1, output_len], |[.., x]| {
        ((x as f64 + 0.5) * 3.0 / 7.0 - 0.5).clamp(0.0, (len - 1) as f64)
    });
    for (name, device) in get_devices_supporting(DType::F64) {
        for axes in [[0, 1, 2, 3], [0, 1, 3, 2]] {
            let expected = expected.permuted(axes);
            let resize = Resize::to([expected.shape[2], expected.shape[3]]);
            run(&image.permuted(axes), &resize, DType::F64, View::Dense, device)
                .assert_close(&expected, 1e-11, name);
        }
    }
}

#[test]
fn resize_gradient_of_bf16_and_f64_is_transposed_reference() {
    let rng = &mut Rng::with_seed(204);
    for dtype in [DType::BF16, DType::F64].repeat(6) {
        let case = Case::random(rng, 12);
        let [image, weights] = [case.source, case.size]
            .map(|[height, width]| Host::random([1, 2, height, width], dtype, rng));
        let matrices = [0, 1].map(|axis| case.build_matrix(axis));
        let get_weight = |axis: usize, output: usize, input: usize| {
            matrices[axis][output].as_ref().map_or(0.0, |row| row[input])
        };
        let expected = Host::from_fn(image.shape, |[n, c, y, x]| {
            let outputs = (0..case.size[0]).flat_map(|i| (0..case.size[1]).map(move |j| (i, j)));
            outputs
                .map(|(i, j)| get_weight(0, i, y) * get_weight(1, j, x) * weights.get([n, c, i, j]))
                .sum()
        });
        let get_tolerance = |index: usize| tolerance(dtype) * expected.values[index].abs().max(1.0);
        for (name, device) in get_devices_supporting(dtype) {
            gradient(&image, &weights, dtype, View::Uploaded, device, |input| {
                input.resize(case.resize())
            })
            .assert_within(&expected, get_tolerance, (name, dtype, &case));
        }
    }
}

#[test]
fn blur_of_bf16_and_f64_impulse_is_gaussian() {
    let image = Host::from_fn([1, 1, 21, 21], |[.., y, x]| f64::from([y, x] == [10; 2]));
    let evaluate_gaussian = |index: usize| match index.abs_diff(10) {
        distance @ ..=4 => (-0.5 * (distance * distance) as f64).exp(),
        _ => 0.0,
    };
    let total: f64 = (0..21).map(evaluate_gaussian).sum();
    let expected = Host::from_fn(image.shape, |[.., y, x]| {
        evaluate_gaussian(y) * evaluate_gaussian(x) / (total * total)
    });
    for dtype in [DType::BF16, DType::F64] {
        for (name, device) in get_devices_supporting(dtype) {
            let actual = image.upload::<Float>(dtype, device).gaussian_blur(1.0);
            assert_eq!(actual.dtype(), dtype);
            let get_tolerance = |index: usize| tolerance(dtype) * expected.values[index];
            Host::download(actual).assert_within(&expected, get_tolerance, (name, dtype));
        }
    }
}
