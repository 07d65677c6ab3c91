//! Warps and remapping against the reference, for random sizes, matrices and borders.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::extension::{has_kernels, is_wgpu};
use burn_imgproc::prelude::*;
use burn_imgproc::{ImageKind, WarpOptions, check_tensor};
use fastrand::Rng;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::ops::warp::{WarpAlgorithm, warp_with_algorithm};

use super::inputs::{BORDERS, FILTERS, generate_matrix, upload_floats, upload_matrices};
use super::reference::{assert_within_shift, invert, project, warp_images};
use crate::support::kernels::{gpu_devices, run_kernel, to_webgpu_minimum};
use crate::support::{Host, View, devices, get_devices_supporting};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Affine,
    Perspective,
    Map,
}

/// What a kernel is specialized to: the dtype, the view, the channel count, the filter and the source.
type Case = (DType, View, usize, WarpFilter, Source);

fn generate_image(shape: [usize; 4], dtype: DType, rng: &mut Rng) -> Host {
    Host::from_fn(shape, |_| match dtype {
        DType::U8 => rng.u8(..).into(),
        DType::U16 => rng.u16(..).into(),
        DType::I16 => rng.i16(..).into(),
        DType::I32 => rng.i32(..).into(),
        _ => f64::from(rng.i8(..)) / 128.0,
    })
}

/// The range that outputs are clamped to, and their rounding error.
fn get_range_and_tolerance(dtype: DType) -> ([f64; 2], f64) {
    match dtype {
        DType::U8 => ([0.0, 255.0], 0.501),
        DType::U16 => ([0.0, 65535.0], 0.55),
        DType::I16 => ([-32768.0, 32767.0], 0.55),
        DType::F16 => ([f64::MIN, f64::MAX], 1e-3),
        DType::BF16 => ([f64::MIN, f64::MAX], 8e-3),
        _ => ([f64::MIN, f64::MAX], 4e-6),
    }
}

fn check_case<K: ImageKind>(case: Case, round: usize, rng: &mut Rng, name: &str, device: &Device) {
    let (dtype, view, channel_count, filter, source) = case;
    let max_side = if round % 4 == 3 { 4 } else { 45 };
    // A side of 1 would change the layout that the view has.
    let min_side = if has_kernels(device) && view != View::Dense { 2 } else { 1 };
    let [input_size, size] = [(); 2].map(|()| [(); 2].map(|()| rng.usize(min_side..max_side)));
    let shape = [2, channel_count, input_size[0], input_size[1]];
    let image = view.adapt_values(generate_image(shape, dtype, rng));
    let (border, inverse) = (BORDERS[round % BORDERS.len()], rng.bool());
    let set_count = if round.is_multiple_of(3) { 1 } else { 2 };
    let matrices: Vec<_> = (0..set_count)
        .map(|_| generate_matrix(input_size, source != Source::Affine, rng))
        .collect();
    let to_source: Vec<_> =
        matrices.iter().map(|&rows| if inverse { rows } else { invert(rows) }).collect();
    let locate = |n: usize, point: [usize; 2]| {
        project(&to_source[n % set_count], point.map(|value| value as f64))
    };

    let images = view.upload::<K>(&image, dtype, device);
    let options = WarpOptions { size: Some(size), filter, border, inverse };
    let warp = Warp::from(options);
    let [first, second, _] = matrices[0];
    let actual = match source {
        Source::Affine if round.is_multiple_of(6) => images.warp([first, second], warp),
        Source::Perspective if round.is_multiple_of(6) => images.warp(matrices[0], warp),
        Source::Affine => images.warp(upload_matrices(&matrices, 2, device), warp),
        Source::Perspective => images.warp(upload_matrices(&matrices, 3, device), warp),
        Source::Map => {
            let planes = Host::from_fn([set_count, 2, size[0], size[1]], |[n, axis, y, x]| {
                locate(n, [x, y])[axis]
            });
            let map = upload_floats(&planes.values, planes.shape, device).permute([0, 2, 3, 1]);
            images.remap(map, Remap::new().filter(filter).border(border))
        }
    };
    let ([lowest, highest], tolerance) = get_range_and_tolerance(dtype);
    let compute = |[dx, dy]: [f64; 2]| {
        let mut expected = warp_images(&image, size, filter, border, |n, point| {
            let [x, y] = locate(n, point);
            [x + dx, y + dy]
        });
        expected.values.iter_mut().for_each(|value| *value = value.clamp(lowest, highest));
        expected
    };
    assert_within_shift(&view.download(actual), 1e-4, tolerance, compute, (name, case, options));
}

fn check_rounds(
    case: Case,
    rounds: std::ops::Range<usize>,
    rng: &mut Rng,
    name: &str,
    device: &Device,
) {
    if check_tensor(device, &[1], case.0).is_err() {
        return;
    }
    for round in rounds {
        match case.0.is_float() {
            true => check_case::<Float>(case, round, rng, name, device),
            false => check_case::<Int>(case, round, rng, name, device),
        }
    }
}

/// Each of `cases` is one kernel, which runs with every border.
fn check_cases(cases: &[Case], seed: u64) {
    for (name, device) in devices() {
        let rng = &mut Rng::with_seed(seed);
        cases.iter().for_each(|&case| check_rounds(case, 0..6, rng, name, device));
    }
}

#[test]
fn float_warps_match_reference() {
    use {DType::*, Source::*, View::*, WarpFilter::*};
    let cases = [
        (F32, Uploaded, 3, Bilinear, Affine),
        (F32, Dense, 1, Bilinear, Perspective),
        (F32, Sliced, 2, Bicubic, Affine),
        (F32, ChannelsLast, 3, Bilinear, Map),
        (F32, ChannelsLast, 20, Bilinear, Affine),
        (F16, BatchSwapped, 4, Bilinear, Map),
        (F16, Transposed, 2, Nearest, Perspective),
        (BF16, Flipped, 3, Bicubic, Map),
        (F64, Uploaded, 2, Bilinear, Affine),
    ];
    check_cases(&cases, 1);
}

#[test]
fn integer_warps_match_reference() {
    use {DType::*, Source::*, View::*, WarpFilter::*};
    let cases = [
        (U8, ChannelsLast, 3, Bilinear, Affine),
        (U8, ChannelsLast, 4, Bilinear, Perspective),
        (U8, ChannelsLast, 2, Bicubic, Affine),
        (U8, ChannelsLast, 8, Bilinear, Affine),
        (U8, Dense, 50, Bilinear, Affine),
        (U8, Dense, 1, Bilinear, Map),
        (U8, SpacedPixels, 3, Bilinear, Affine),
        (U16, Uploaded, 2, Bicubic, Affine),
        (I16, ChannelsLast, 3, Bilinear, Map),
        (I32, Broadcast, 2, Nearest, Affine),
    ];
    check_cases(&cases, 2);
}

/// Shaders compile too slowly for this many kernels.
#[test]
fn random_combinations_match_reference() {
    use DType::*;
    for (name, device) in devices().iter().filter(|(_, device)| !is_wgpu(device)) {
        let rng = &mut Rng::with_seed(3);
        for round in 0..if has_kernels(device) { 40 } else { 150 } {
            let dtype = [F32, F16, BF16, F64, U8, U8, U16, I16][round % 8];
            let source = [Source::Affine, Source::Perspective, Source::Map][rng.usize(..3)];
            let channel_count = [1, 2, 3, 4, 5, 8, 9][rng.usize(..7)];
            let case = (dtype, View::random(rng), channel_count, FILTERS[rng.usize(..3)], source);
            check_rounds(case, round..round + 1, rng, name, device);
        }
    }
}

#[test]
fn each_algorithm_matches_reference_with_minimum_limits() {
    let rng = &mut Rng::with_seed(4);
    let (image, size) = (generate_image([2, 3, 70, 90], DType::U8, rng), [67, 101]);
    let rows = generate_matrix([70, 90], false, rng);
    let options = WarpOptions { size: Some(size), inverse: true, ..Default::default() };
    let plan = &options.plan([70, 90], 2, Some(rows[..2].as_flattened())).unwrap();
    let expected = warp_images(&image, size, options.filter, options.border, |_, point| {
        project(&rows, point.map(|value| value as f64))
    });
    for (name, device) in gpu_devices() {
        for algorithm in [WarpAlgorithm::Values, WarpAlgorithm::PackedBytes] {
            let images = View::ChannelsLast.upload::<Int>(&image, DType::U8, device);
            let actual = run_kernel(images, DType::U8, |client, input| {
                warp_with_algorithm(&to_webgpu_minimum(client), input, None, plan, algorithm)
                    .unwrap()
            });
            actual.assert_close(&expected, 0.52, (name, algorithm));
        }
    }
}

/// With a scale of 1.8, only some rows of a tile's source fit, and with 40, none do.
#[test]
fn shared_tile_matches_reference_for_any_rotation_and_scale() {
    use {DType::*, WarpFilter::*};
    let rng = &mut Rng::with_seed(5);
    for (dtype, filter) in [(F32, Bilinear), (F16, Bicubic), (U8, Bilinear), (U16, Bicubic)] {
        let (image, size) = (generate_image([1, 3, 150, 168], dtype, rng), [75, 133]);
        let ([lowest, highest], tolerance) = get_range_and_tolerance(dtype);
        for (round, (angle, scale)) in [(0.2, 0.9), (2.3, 1.8), (1.6, 40.0)].into_iter().enumerate()
        {
            let (sin, cos) = (scale * f64::sin(angle), scale * f64::cos(angle));
            let rows = [
                [cos, -sin, 80.0 - 60.0 * cos + 40.0 * sin],
                [sin, cos, 70.0 - 60.0 * sin - 40.0 * cos],
            ];
            let border = BORDERS[round];
            let options = WarpOptions { size: Some(size), filter, border, inverse: true };
            let plan = &options.plan([150, 168], 2, Some(rows.as_flattened())).unwrap();
            let compute = |[dx, dy]: [f64; 2]| {
                let mut expected = warp_images(&image, size, filter, border, |_, point| {
                    let [x, y] = project(
                        &[rows[0], rows[1], [0.0, 0.0, 1.0]],
                        point.map(|value| value as f64),
                    );
                    [x + dx, y + dy]
                });
                expected.values.iter_mut().for_each(|value| *value = value.clamp(lowest, highest));
                expected
            };
            for (name, device) in
                gpu_devices().filter(|(_, device)| dtype.is_float() || !is_wgpu(device))
            {
                let launch = |client: &KernelClient, input| {
                    let client =
                        &if is_wgpu(device) { to_webgpu_minimum(client) } else { client.clone() };
                    warp_with_algorithm(client, input, None, plan, WarpAlgorithm::SharedTile)
                        .unwrap()
                };
                let actual = match dtype.is_float() {
                    true => run_kernel(image.upload::<Float>(dtype, device), dtype, launch),
                    false => run_kernel(image.upload::<Int>(dtype, device), dtype, launch),
                };
                assert_within_shift(
                    &actual,
                    1e-4 * scale.max(1.0),
                    tolerance,
                    compute,
                    (name, dtype, scale),
                );
            }
        }
    }
}

#[test]
fn f64_warp_keeps_precision_and_has_gradient() {
    let values = [1.0 + 1e-12, 1e300, -3.0];
    for (name, device) in get_devices_supporting(DType::F64) {
        let row = Host::row(&values)
            .upload::<Float>(DType::F64, &device.clone().autodiff())
            .require_grad();
        let shifted = row.clone().warp([[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]], Warp::new());
        let gradient = row.grad(&shifted.clone().sum().backward()).unwrap();
        assert_eq!(Host::download(shifted).values, [0.0, values[0], values[1]], "{name}");
        assert_eq!(gradient.dtype(), DType::F64);
        assert_eq!(Host::download(gradient).values, [1.0, 1.0, 0.0], "{name}");
    }
}

#[test]
fn f16_warp_keeps_positions_accurate_at_8k() {
    let image = Host::from_fn([1, 1, 3, 7680], |[.., x]| (x % 2) as f64);
    let rows = [[0.9993, 0.0, 4.37], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let (to_source, warp) = (invert(rows), Warp::new().border(Border::Replicate));
    let expected =
        warp_images(&image, [3, 7680], WarpFilter::Bilinear, Border::Replicate, |_, point| {
            project(&to_source, point.map(|value| value as f64))
        });
    for (name, device) in devices() {
        let actual =
            image.upload::<Float>(DType::F16, device).warp([rows[0], rows[1]], warp.clone());
        Host::download(actual).assert_close(&expected, 2e-3, name);
    }
}

#[test]
fn invalid_device_matrices_and_positions_give_fill_value() {
    let identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let singular = [[0.1, 0.3, 0.0], [0.2, 0.6, 1.0], identity[2]];
    let mut matrices = [identity, singular, [[0.0; 3]; 3], identity, identity];
    (matrices[3][0][2], matrices[4][1][1]) = (f64::NAN, f64::INFINITY);
    let image = Host::random([5, 3, 6, 7], DType::F32, &mut Rng::with_seed(5));
    let map = [f64::NAN, 1.0, 2.0, f64::NEG_INFINITY, 1e20, 1.0, 2.0, 1.0];
    for (name, device) in devices() {
        let images = image.upload::<Float>(DType::F32, device);
        for (warp, fill) in [
            (Warp::new().border(Border::Constant(f64::NAN)), f64::NAN),
            (Warp::new().border(Border::Constant(7.0)).inverse(), 7.0),
            (Warp::new().border(Border::Wrap), 0.0),
        ] {
            let actual = warp.forward(images.clone(), upload_matrices(&matrices, 2, device));
            let expected =
                Host::from_fn(
                    image.shape,
                    |index| if index[0] == 0 { image.get(index) } else { fill },
                );
            Host::download(actual).assert_close(&expected, 0.0, (name, warp));
        }
        let remap = Remap::new().border(Border::Replicate);
        let actual = images.remap(upload_floats(&map, [1, 4, 2], device), remap);
        let expected = Host::from_fn([5, 3, 1, 4], |[n, c, _, x]| {
            [0.0, 0.0, image.get([n, c, 1, 6]), image.get([n, c, 1, 2])][x]
        });
        Host::download(actual).assert_close(&expected, 0.0, name);
    }
}

#[test]
fn nearest_warp_copies_booleans() {
    for (name, device) in devices() {
        let mask = Tensor::<2, Bool>::from_data([[true, false, false]], device);
        let warp = Warp::new().nearest().border(Border::Constant(0.5));
        let shifted = mask.warp([[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]], warp).into_data();
        assert_eq!(shifted.iter::<bool>().collect::<Vec<_>>(), [true, true, false], "{name}");
    }
}
