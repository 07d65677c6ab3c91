//! Every device against the reference, on seeded random shapes, options and views.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Coordinates, NearestMode, Rounding};
use fastrand::Rng;

use super::reference::Case;
use super::runner::run;
use crate::support::{Host, View, devices, sample_devices, tolerance};

fn check_case(case: &Case, [n, c]: [usize; 2], dtype: DType, view: View, rng: &mut Rng) {
    let image = view.adapt_values(Host::random([n, c, case.source[0], case.source[1]], dtype, rng));
    let expected = case.apply(&image, dtype == DType::U8);
    for (name, device) in sample_devices(DType::F32) {
        let (actual, context) =
            (run(&image, &case.resize(), dtype, view, device), (name, dtype, view, case));
        match case.filter {
            Filter::Nearest => actual.assert_close(&expected, 0.0, context),
            _ => actual.assert_matches(&expected, dtype, context),
        }
    }
}

fn check_random_cases(dtype: DType, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    for _ in 0..120 {
        let case = Case::random(rng, 70);
        let leading = [rng.usize(1..3), rng.choice([1, 2, 3, 3, 4, 7]).unwrap()];
        check_case(&case, leading, dtype, View::random(rng), rng);
    }
}

#[test]
fn f32_equals_the_reference() {
    check_random_cases(DType::F32, 1);
}

#[test]
fn f16_equals_the_reference() {
    check_random_cases(DType::F16, 2);
}

#[test]
fn u8_equals_the_reference() {
    check_random_cases(DType::U8, 3);
}

/// These span several tiles, strips and bands, or have windows that are split into partial sums.
#[test]
fn large_images_and_extreme_ratios_equal_the_reference() {
    let rng = &mut Rng::with_seed(4);
    let sizes = [
        ([150, 2600], [37, 300]),
        ([90, 1301], [200, 620]),
        ([130, 300], [301, 1100]),
        ([700, 900], [1, 1]),
        ([900, 40], [3, 90]),
        ([9, 40_000], [20, 2]),
        ([1200, 7], [100, 12]),
        ([2, 3], [300, 700]),
    ];
    for (source, size) in sizes {
        for dtype in [DType::F32, DType::F16, DType::U8] {
            let mut case = Case::plain(
                source,
                size,
                rng.choice([Filter::Bilinear, Filter::Bicubic, Filter::Area]).unwrap(),
            );
            case.rounding = rng.choice([Rounding::EachPass, Rounding::Once]).unwrap();
            check_case(
                &case,
                [1, 3],
                dtype,
                rng.choice([View::Uploaded, View::Dense, View::ChannelsLast]).unwrap(),
                rng,
            );
        }
    }
}

#[test]
fn resize_ignores_nan_at_zero_weight_tap() {
    let rng = &mut Rng::with_seed(9);
    for (source, size) in [([27, 45], [9, 15]), ([25, 35], [15, 21]), ([9, 45], [20, 9])] {
        for (filter, channels) in
            [(Filter::Bicubic, 1), (Filter::Lanczos3, 3), (Filter::Bicubic, 16)]
        {
            let case = Case::plain(source, size, filter);
            let image = Host::from_fn([8, channels, source[0], source[1]], |_| {
                if rng.u16(..500) == 0 { f64::NAN } else { rng.f32().into() }
            });
            let expected = case.apply(&image, false);
            for (name, device) in devices() {
                run(&image, &case.resize(), DType::F32, View::ChannelsLast, device).assert_close(
                    &expected,
                    tolerance(DType::F32),
                    (name, &case),
                );
            }
        }
    }
}

/// Four channels of a pixel are one load.
#[test]
fn many_interleaved_channels_equal_the_reference() {
    let rng = &mut Rng::with_seed(10);
    for dtype in [DType::F32, DType::F16, DType::U8].repeat(12) {
        let (case, channels) = (Case::random(rng, 30), rng.choice([4, 16, 48]).unwrap());
        check_case(&case, [2, channels], dtype, View::ChannelsLast, rng);
    }
}

#[test]
fn padded_pixels_equal_the_reference() {
    let rng = &mut Rng::with_seed(8);
    for (size, dtype) in [[7, 5], [40, 51]]
        .into_iter()
        .flat_map(|size| [DType::F32, DType::U8].map(|dtype| (size, dtype)))
    {
        check_case(
            &Case::plain([21, 30], size, Filter::Bicubic),
            [2, 3],
            dtype,
            View::SpacedPixels,
            rng,
        );
    }
}

/// The table of a long row holds just one period of its windows.
#[test]
fn long_rows_are_correct_at_every_position() {
    for (len, new_len) in [(30_000, 70_000), (90_000, 20_000), (20_011, 40_009)] {
        let wave = |x: f64| (x / 40.0).sin();
        let image = Host::from_fn([1, 1, 1, len], |[.., x]| wave(x as f64));
        for (name, device) in devices() {
            let output =
                run(&image, &Resize::to([1, new_len]).bicubic(), DType::F32, View::Dense, device);
            for (i, value) in output.values.iter().enumerate() {
                let x = (i as f64 + 0.5) * len as f64 / new_len as f64 - 0.5;
                let max_error = if (10..new_len - 10).contains(&i) { 1e-4 } else { 2e-2 };
                assert!((value - wave(x)).abs() < max_error, "{name}: {len} to {new_len}, at {i}");
            }
        }
    }
}

#[test]
fn very_long_row_is_interpolated_and_extrapolated_at_every_position() {
    // The middle third of the result is the row, at twice its length.
    let (len, fill) = (40_001, -1.0);
    let [start, end] = [[0.0, -1.0], [1.0, 2.0]];
    let coordinates = Coordinates::CropAndResize { start, end, extrapolation: fill };
    let resize = Resize::to([2, 6 * (len - 1) + 1]).coordinates(coordinates);
    let image = Host::from_fn([1, 1, 2, len], |[.., y, x]| (y + x % 1000) as f64);
    for filter in [Filter::Nearest, Filter::Bilinear] {
        let expected = Host::from_fn([1, 1, 2, 6 * (len - 1) + 1], |[.., y, x]| {
            let Some(x) = x.checked_sub(2 * (len - 1)).filter(|&x| x <= 2 * (len - 1)) else {
                return fill;
            };
            let second = if filter == Filter::Nearest { x / 2 } else { x.div_ceil(2) };
            (image.get([0, 0, y, x / 2]) + image.get([0, 0, y, second])) / 2.0
        });
        let resize = resize.clone().filter(filter).nearest_mode(NearestMode::Floor);
        for (name, device) in devices() {
            run(&image, &resize, DType::F32, View::Dense, device).assert_close(
                &expected,
                1e-3,
                (name, filter),
            );
        }
    }
}

#[test]
fn labels_and_masks_keep_their_exact_values() {
    let rng = &mut Rng::with_seed(5);
    for _ in 0..12 {
        let case = Case { filter: Filter::Nearest, ..Case::random(rng, 40) };
        check_case(&case, [2, 3], DType::I32, View::random(rng), rng);

        let image =
            Host::from_fn([2, 1, case.source[0], case.source[1]], |_| f64::from(rng.bool()));
        let mut expected = case.apply(&image, false);
        expected.values.iter_mut().for_each(|value| *value = value.min(1.0));
        for (name, device) in devices() {
            let mask = image.upload::<Int>(DType::I32, device).bool().resize(case.resize());
            Host::download(mask.int()).assert_close(&expected, 0.0, (name, &case));
        }
    }
    for (name, device) in devices().iter().filter(|(_, device)| device.supports_dtype(DType::I64)) {
        let labels = Tensor::<2, Int>::from_data([[i64::MAX, -1]], (device, DType::I64));
        let output = labels.resize(Resize::to([1, 4]).nearest()).into_data();
        assert_eq!(output, TensorData::from([[i64::MAX, i64::MAX, -1, -1]]), "{name}");
    }
}

#[test]
fn resize_supports_any_rank_and_composes_with_burn_ops() {
    let rng = &mut Rng::with_seed(6);
    let image = Host::random([6, 4, 5, 7], DType::F32, rng);
    let expected = Case::plain([5, 7], [9, 13], Filter::Bilinear).apply(&image, false);
    for (name, device) in devices() {
        let tensor = image.upload::<Float>(DType::F32, device);
        let permuted = tensor.clone().reshape([2, 3, 2, 2, 5, 7]).permute([2, 0, 3, 1, 4, 5]);
        let output =
            (permuted.resize([9, 13]) * 2.0).permute([1, 3, 0, 2, 4, 5]).reshape([6, 4, 9, 13])
                / 2.0;
        Host::download(output).assert_close(&expected, 4e-6, name);

        let single_image =
            tensor.slice([0..1, 0..1]).reshape([5, 7]).resize([9, 13]).reshape([1, 1, 9, 13]);
        Host::download(single_image).assert_close(
            &Host::from_fn([1, 1, 9, 13], |index| expected.get(index)),
            4e-6,
            name,
        );
    }
}

#[test]
fn non_finite_values_reach_only_outputs_with_nonzero_weight() {
    let rng = &mut Rng::with_seed(7);
    for (source, size) in [([20, 24], [45, 51]), ([64, 90], [9, 11]), ([20, 24], [60, 24])] {
        let mut image = Host::random([1, 6, source[0], source[1]], DType::F32, rng);
        for value in [f64::INFINITY, f64::NAN, f64::NEG_INFINITY] {
            let index = rng.usize(..image.values.len());
            image.values[index] = value;
        }
        let case = Case::plain(source, size, Filter::Bilinear);
        let expected = case.apply(&image, false);
        for ((name, device), view) in devices()
            .iter()
            .flat_map(|device| [View::Dense, View::ChannelsLast].map(|view| (device, view)))
        {
            run(&image, &case.resize(), DType::F32, view, device).assert_close(
                &expected,
                4e-6,
                (name, view, size),
            );
        }
    }
}
