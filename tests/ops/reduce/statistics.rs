use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Scope, Statistics};
use fastrand::Rng;

use super::input::{
    DTYPES, Input, LARGE_SHAPES, SCOPES, create_random_shape, list_unaligned_inputs,
};
use super::reference::Expectation;
use crate::support::{Host, View, devices, get_devices_supporting, sample_devices};

/// In the order of [`Statistic::ALL`].
fn run_reduce(input: &Input, reduce: &Reduce, device: &Device) -> Vec<Option<Host>> {
    let Statistics { sum, mean, variance, min, max, min_at, max_at, nonzero, count } =
        match input.dtype.is_float() {
            false => reduce.forward(input.upload::<Int>(device)),
            true => reduce.forward(input.upload::<Float>(device)),
        };
    let floats = [sum, mean, variance, min, max].map(|actual| actual.map(Host::download));
    floats
        .into_iter()
        .chain([min_at, max_at, nonzero, count].map(|actual| actual.map(Host::download)))
        .collect()
}

#[track_caller]
pub fn check_statistics(input: &Input, reduce: &Reduce) {
    check_statistics_on(get_devices_supporting(input.dtype), input, reduce);
}

/// For tests whose many cases need different kernels.
#[track_caller]
fn check_sampled_statistics(input: &Input, reduce: &Reduce) {
    check_statistics_on(sample_devices(input.dtype), input, reduce);
}

#[track_caller]
fn check_statistics_on(
    devices: impl Iterator<Item = &'static (&'static str, Device)>,
    input: &Input,
    reduce: &Reduce,
) {
    let expectations = Statistic::ALL.map(|statistic| {
        reduce
            .statistics
            .contains(&statistic)
            .then(|| Expectation::new(input, reduce.scope, statistic))
    });
    for (name, device) in devices {
        for (index, actual) in run_reduce(input, reduce, device).into_iter().enumerate() {
            let context = (name, Statistic::ALL[index], input, reduce);
            assert_eq!(actual.is_some(), expectations[index].is_some(), "{context:?}");
            if let Some((actual, expectation)) = actual.zip(expectations[index].as_ref()) {
                expectation.assert_matches(&actual, context);
            }
        }
    }
}

fn create_random_reduce(rng: &mut Rng, scope: Scope) -> Reduce {
    let count = rng.choice([1, 2, 9]).unwrap();
    Reduce { statistics: rng.choose_multiple(Statistic::ALL, count), scope }
}

fn check_random_cases(scope: Scope, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    for dtype in DTYPES.into_iter().cycle().take(30) {
        let special = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
        let input =
            Input::random(create_random_shape(rng), dtype, rng).insert_randomly(&special, rng);
        check_sampled_statistics(&input, &create_random_reduce(rng, scope));
    }
}

#[test]
fn image_statistics_match_reference() {
    check_random_cases(Scope::Image, 40);
}

#[test]
fn column_statistics_match_reference() {
    check_random_cases(Scope::Column, 41);
}

#[test]
fn row_statistics_match_reference() {
    check_random_cases(Scope::Row, 42);
}

#[test]
fn statistics_of_large_input_match_reference() {
    let rng = &mut Rng::with_seed(43);
    for (index, shape) in LARGE_SHAPES.into_iter().enumerate() {
        for (scope_index, scope) in SCOPES.into_iter().enumerate() {
            let input = Input::random(shape, DTYPES[(index + scope_index) % 3], rng)
                .insert_randomly(&[f64::NAN], rng);
            check_sampled_statistics(&input, &Reduce { statistics: Statistic::ALL.into(), scope });
        }
    }
}

#[test]
fn statistics_count_unaligned_head_and_tail_once() {
    for input in list_unaligned_inputs() {
        for scope in [Scope::Image, Scope::Row] {
            check_sampled_statistics(&input, &Reduce { statistics: Statistic::ALL.into(), scope });
        }
    }
}

#[test]
fn statistics_of_interleaved_channels_match_reference() {
    let rng = &mut Rng::with_seed(44);
    for (index, shape) in
        [[2, 3, 90, 1040], [1, 2, 33, 50], [1, 6, 3, 1026], [1, 72, 40, 60]].into_iter().enumerate()
    {
        for (scope_index, scope) in SCOPES.into_iter().enumerate() {
            let dtype = DTYPES[(index + scope_index) % 3];
            let input = Input {
                view: View::ChannelsLast,
                ..Input::plain(Host::random(shape, dtype, rng), dtype)
            };
            check_sampled_statistics(
                &input,
                &Reduce { statistics: vec![Statistic::Mean, Statistic::MaxAt], scope },
            );
        }
    }
}

#[test]
fn sums_of_up_to_four_u8_channels_match_reference() {
    for shape in [1, 2, 3, 4].map(|channels| [2, channels, 3, 4201]) {
        let noise = Host::random(shape, DType::U8, &mut Rng::with_seed(48));
        for (image, scope) in [noise, Host::from_fn(shape, |_| 255.0)]
            .into_iter()
            .flat_map(|image| SCOPES.map(|scope| (image.clone(), scope)))
        {
            let input = Input { view: View::ChannelsLast, ..Input::plain(image, DType::U8) };
            check_sampled_statistics(
                &input,
                &Reduce { statistics: vec![Statistic::Sum, Statistic::Mean], scope },
            );
        }
    }
}

#[test]
fn statistics_across_lanes_merge_partials() {
    let rng = &mut Rng::with_seed(47);
    for (shape, view, scope) in [
        ([1, 40, 150, 100], View::ChannelsLast, Scope::Image),
        ([1, 1, 16_000, 40], View::Dense, Scope::Column),
        ([1, 1, 40, 16_000], View::Transposed, Scope::Row),
    ] {
        // Some outputs have selected pixels only at their start, and others only at their end.
        let mask = Host::from_fn(shape, |[_, c, y, x]| {
            let (output, pixel) = match scope {
                Scope::Image => (c, y * shape[3] + x),
                Scope::Column => (x, y),
                _ => (y, x),
            };
            f64::from([pixel < 500, pixel > 14_500, rng.bool()][output % 3])
        });
        for (dtype, mask) in [(DType::F32, Some((mask, View::Dense))), (DType::U8, None)] {
            let input = Input { image: Host::random(shape, dtype, rng), dtype, view, mask };
            let input = input.insert_randomly(&[f64::NAN, f64::NEG_INFINITY], rng);
            check_sampled_statistics(&input, &Reduce { statistics: Statistic::ALL.into(), scope });
        }
    }
}

#[test]
fn statistics_handle_edge_cases() {
    let create_ones = |len| Host::from_fn([1, 1, 1, len], |_| 1.0);
    for (image, dtype, statistic, expected) in [
        (create_ones(4096), DType::F16, Statistic::Sum, &[4096.0][..]),
        (create_ones(65536), DType::F16, Statistic::Mean, &[1.0]),
        (create_ones(70_000), DType::F16, Statistic::Sum, &[70_000.0]),
        (Host::row(&[10000.0, 10001.0, 10002.0]), DType::F32, Statistic::Variance, &[2.0 / 3.0]),
        (Host::row(&[1.0, f64::NAN, 3.0]), DType::F32, Statistic::Max, &[f64::NAN]),
        (Host::row(&[1.0, 3.0, 3.0]), DType::F32, Statistic::MaxAt, &[0.0, 1.0]),
        (Host::row(&[f64::INFINITY; 2]), DType::F32, Statistic::MinAt, &[0.0, 0.0]),
        (Host::row(&[1e-45, -0.0, f64::NAN]), DType::F32, Statistic::Nonzero, &[2.0]),
    ] {
        let input = Input::plain(image, dtype);
        for (name, device) in devices() {
            let actual = run_reduce(&input, &Reduce::new([statistic]), device)
                .swap_remove(statistic as usize);
            actual.unwrap().assert_close(&Host::row(expected), 2e-7, (name, statistic));
        }
    }
}

#[test]
fn variance_is_accurate_with_offset_or_outlier() {
    let rng = &mut Rng::with_seed(45);
    let offset = Host::from_fn([1, 1, 600, 700], |_| f64::from(4e6 + rng.f32() * 2.0));
    let outlier = Host::from_fn(
        [1, 1, 600, 700],
        |[.., y, x]| if x + y == 0 { 1e6 } else { rng.f32().into() },
    );
    for image in [offset, outlier] {
        let input = Input::plain(image, DType::F32);
        for scope in SCOPES {
            check_statistics(
                &input,
                &Reduce { statistics: vec![Statistic::Variance, Statistic::Mean], scope },
            );
        }
    }
}

#[test]
fn variance_is_nan_with_non_finite_pixel() {
    for (len, special) in
        [(1, f64::NAN), (1, f64::INFINITY), (2, f64::INFINITY), (3, f64::NEG_INFINITY)]
    {
        // Each row and each column has it at another index.
        let image =
            Host::from_fn([1, 1, len, len], |[.., y, x]| if x == y { special } else { 1.0 });
        for scope in SCOPES {
            check_statistics(
                &Input::plain(image.clone(), DType::F32),
                &Reduce { statistics: vec![Statistic::Variance], scope },
            );
        }
    }
}

#[test]
fn sum_of_8k_image_is_accurate_and_deterministic() {
    let rng = &mut Rng::with_seed(46);
    // Equal terms round in the same direction, so that their errors accumulate.
    let images = [vec![0.1; 4320 * 7680], (0..4320 * 7680).map(|_| rng.f32()).collect()];
    let exact = images.each_ref().map(|pixels| pixels.iter().copied().map(f64::from).sum::<f64>());
    for (pixels, exact) in images.into_iter().zip(exact) {
        for (name, device) in devices() {
            let image =
                Tensor::<2>::from_data(TensorData::new(pixels.clone(), [4320, 7680]), device);
            let sums = [(); 3].map(|()| image.clone().image_sum().into_scalar::<f32>());
            assert!(
                (f64::from(sums[0]) / exact - 1.0).abs() < 1e-6,
                "{name}: {sums:?}, not {exact}"
            );
            assert_eq!(sums, [sums[0]; 3], "{name}");
        }
    }
}

#[test]
fn statistics_of_empty_image_match_empty_mask() {
    for shape in [[1, 2, 0, 3], [0, 1, 2, 3]] {
        for scope in SCOPES {
            let input = Input::plain(Host::from_fn(shape, |_| 0.0), DType::F32);
            check_statistics(&input, &Reduce { statistics: Statistic::ALL.into(), scope });
        }
    }
}

/// Single-pass and two-pass kernels, unaligned rows, and both directions of the CPU's vectors.
fn check_large_values(mut get_value: impl FnMut([usize; 4]) -> f64) {
    use Statistic::*;
    let rng = &mut Rng::with_seed(49);
    for (shape, view, has_mask) in [
        ([1, 1, 2, 2], View::Dense, false),
        ([1, 2, 70, 301], View::Dense, false),
        ([1, 3, 40, 64], View::ChannelsLast, true),
    ] {
        let image = Host::from_fn(shape, |index| f64::from(get_value(index) as f32));
        let mask = has_mask.then(|| (Host::from_fn(shape, |_| f64::from(rng.u8(..4) > 0)), view));
        let input = Input { image, dtype: DType::F32, view, mask };
        for scope in SCOPES {
            check_statistics(&input, &Reduce { statistics: vec![Sum, Mean, Variance], scope });
        }
    }
}

#[test]
fn mean_of_lowest_f32_is_finite() {
    check_large_values(|_| f32::MIN.into());
    let rng = &mut Rng::with_seed(60);
    check_large_values(|[.., y, x]| if x < 20 + y { f32::MIN.into() } else { rng.f64() });
}

#[test]
fn sum_is_finite_when_partial_sums_overflow() {
    let magnitude = 2f64.powi(127);
    check_large_values(|[.., y, x]| if (x / 2 + y / 2) % 2 == 0 { magnitude } else { -magnitude });
}

#[test]
fn variance_is_finite_when_sum_of_squares_overflows() {
    let rng = &mut Rng::with_seed(61);
    for magnitude in [1e18, 1e19] {
        check_large_values(|_| magnitude * rng.f64());
    }
    // The square of each outlier overflows.
    check_large_values(|[.., y, x]| if x == y && x % 16 == 1 { 3e19 } else { rng.f64() });
}

#[test]
fn statistics_keep_tiny_and_non_finite_values_with_overflow_handling() {
    let rng = &mut Rng::with_seed(62);
    let tiny = Host::from_fn([1, 1, 70, 301], |_| f64::from((1.0 + rng.f32()) * 1e-37));
    for scope in SCOPES {
        let reduce = Reduce { statistics: vec![Statistic::Sum, Statistic::Mean], scope };
        check_statistics(&Input::plain(tiny.clone(), DType::F32), &reduce);
    }
    for special in [f64::INFINITY, f64::NAN] {
        check_large_values(|[.., y, x]| if x == y && x % 16 == 1 { special } else { -3e38 });
    }
}
