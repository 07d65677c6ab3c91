//! Gradients against central differences of the reference.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::inputs::{BORDERS, download_floats, generate_matrix, generate_value, upload_floats};
use super::reference::{invert, pool_boxes, project, warp_images};
use super::roi::generate_boxes;
use crate::support::{Host, View, devices, gradient};

/// The gradient of `sum(op(input) * weights)`.
fn differentiate(input: &Host, weights: &Host, op: impl Fn(&Host) -> Host) -> Host {
    const STEP: f64 = 1e-7;
    let compute_loss = |index: usize, step: f64| {
        let mut changed = input.clone();
        changed.values[index] += step;
        op(&changed).values.iter().zip(&weights.values).map(|(a, b)| a * b).sum::<f64>()
    };
    let get_slope = |index| (compute_loss(index, STEP) - compute_loss(index, -STEP)) / (2.0 * STEP);
    Host { shape: input.shape, values: (0..input.values.len()).map(get_slope).collect() }
}

/// Checks the gradients of `op` for both of its `inputs`, which are the images and the coordinates.
fn check_gradients(
    inputs: [&Host; 2],
    reference: impl Fn(&Host, &Host) -> Host,
    op: impl Fn(Tensor<4>, Tensor<4>) -> Tensor<4>,
    context: impl std::fmt::Debug,
) {
    let [image, coordinates] = inputs;
    let weights =
        &Host::random(reference(image, coordinates).shape, DType::F32, &mut Rng::with_seed(0));
    let expected = [
        differentiate(image, weights, |image| reference(image, coordinates)),
        differentiate(coordinates, weights, |coordinates| reference(image, coordinates)),
    ];
    for (name, device) in devices() {
        let device = &device.clone().autodiff();
        let tensors = inputs.map(|input| input.upload::<Float>(DType::F32, device).require_grad());
        let output = op(tensors[0].clone(), tensors[1].clone());
        let gradients = (output * weights.upload::<Float>(DType::F32, device)).sum().backward();
        for (tensor, expected) in tensors.iter().zip(&expected) {
            let scale =
                expected.values.iter().fold(1.0, |scale: f64, value| scale.max(value.abs()));
            let actual = Host::download(tensor.grad(&gradients).unwrap());
            actual.assert_close(expected, 5e-5 * scale, (name, &context));
        }
    }
}

#[test]
fn remap_and_grid_sample_gradients_match_finite_differences() {
    let rng = &mut Rng::with_seed(40);
    let image = &Host::random([2, 2, 4, 5], DType::F32, rng);
    let get_point = |grid: &Host, n: usize, [x, y]: [usize; 2]| {
        [0, 1].map(|axis| grid.get([n % grid.shape[0], y, x, axis]))
    };
    for filter in [WarpFilter::Bilinear, WarpFilter::Bicubic] {
        for (index, border) in BORDERS.into_iter().enumerate() {
            let map = &Host::from_fn([1 + index % 2, 3, 4, 2], |_| generate_value(-3.0, 7.0, rng));
            let reference = |image: &Host, map: &Host| {
                warp_images(image, [3, 4], filter, border, |n, point| get_point(map, n, point))
            };
            let remap = &Remap::new().filter(filter).border(border);
            check_gradients(
                [image, map],
                reference,
                |images, map| remap.forward(images, map),
                remap,
            );
        }
        let grid = &Host::from_fn([2, 3, 4, 2], |_| generate_value(-1.3, 1.3, rng));
        let reference = |image: &Host, grid: &Host| {
            warp_images(image, [3, 4], filter, Border::Constant(0.0), |n, point| {
                let [x, y] = get_point(grid, n, point);
                [2.0 + 2.5 * x, 1.5 + 2.0 * y]
            })
        };
        let sample = &GridSample::new().filter(filter);
        check_gradients(
            [image, grid],
            reference,
            |images, grid| sample.forward(images, grid),
            sample,
        );
    }
}

#[test]
fn grid_gradient_sums_many_channels() {
    let rng = &mut Rng::with_seed(41);
    let image = &Host::random([1, 70, 1, 2], DType::F32, rng);
    let map = &Host::from_fn([1, 1, 2, 2], |_| generate_value(0.1, 0.9, rng));
    let reference = |image: &Host, map: &Host| {
        let locate = |_, [x, _]: [usize; 2]| [map.values[2 * x], map.values[2 * x + 1]];
        warp_images(image, [1, 2], WarpFilter::Bilinear, Border::Constant(0.0), locate)
    };
    check_gradients(
        [image, map],
        reference,
        |images, map| images.remap(map, Remap::new()),
        "remap",
    );
}

#[test]
fn matrix_gradients_match_finite_differences() {
    let rng = &mut Rng::with_seed(42);
    let image = &Host::random([2, 2, 5, 6], DType::F32, rng);
    for (row_count, inverse) in [(2, false), (3, false), (2, true)] {
        let rows = [(); 2].map(|()| generate_matrix([5, 6], row_count == 3, rng));
        let matrices =
            &Host::from_fn([1, 2, row_count, 3], |[_, n, row, column]| rows[n][row][column]);
        let reference = |image: &Host, matrices: &Host| {
            warp_images(image, [5, 6], WarpFilter::Bilinear, Border::Constant(0.0), |n, point| {
                let mut rows = [[0.0, 0.0, 1.0]; 3];
                rows[..row_count]
                    .copy_from_slice(&matrices.values.as_chunks().0[n * row_count..][..row_count]);
                project(&if inverse { rows } else { invert(rows) }, point.map(|value| value as f64))
            })
        };
        let warp = &if inverse { Warp::new().inverse() } else { Warp::new() };
        let op =
            |images, matrices: Tensor<4>| warp.forward(images, matrices.reshape([2, row_count, 3]));
        check_gradients([image, matrices], reference, op, warp);
    }
}

#[test]
fn singular_matrix_gets_zero_gradient() {
    for (name, device) in devices() {
        let device = &device.clone().autodiff();
        let matrices = upload_floats(&[0.0; 12], [2, 2, 3], device).require_grad();
        let output = Tensor::<4>::ones([2, 2, 5, 6], device).warp(matrices.clone(), Warp::new());
        let actual = matrices.grad(&output.sum().backward()).unwrap();
        assert_eq!(download_floats(actual), [0.0; 12], "{name}");
    }
}

#[test]
fn image_gradient_is_reproducible_and_keeps_large_sums() {
    let rng = &mut Rng::with_seed(43);
    let image = &Host::random([1, 1, 2, 2], DType::F32, rng);
    let rows = [[0.011, 0.0, 0.0], [0.0, 0.012, 0.0], [0.0, 0.0, 1.0]];
    let warp = Warp::new().size([80, 90]).inverse();
    // Terms of one sign carry into the high words of the sums, in both directions.
    for scale in [1e-12, -1e12] {
        let weights = &Host::from_fn([1, 1, 80, 90], |_| f64::from(rng.f32() * scale));
        let expected = differentiate(image, weights, |image| {
            let locate = |_, point: [usize; 2]| project(&rows, point.map(|value| value as f64));
            warp_images(image, [80, 90], WarpFilter::Bilinear, Border::Constant(0.0), locate)
        });
        for (name, device) in devices() {
            let [first, second] = [(); 2].map(|()| {
                gradient(image, weights, DType::F32, View::Uploaded, device, |x| {
                    warp.forward(x, [rows[0], rows[1]])
                })
            });
            first.assert_within(&expected, |index| 1e-5 * expected.values[index].abs(), name);
            assert_eq!(first.values, second.values, "{name}");
        }
    }
    let weights =
        &Host::from_fn([1, 1, 80, 90], |[.., x]| if x == 7 { f64::INFINITY } else { 1.0 });
    for (name, device) in devices() {
        let actual = gradient(image, weights, DType::F32, View::Uploaded, device, |x| {
            warp.forward(x, [rows[0], rows[1]])
        });
        assert!(actual.values.iter().all(|value| !value.is_finite()), "{name}: {actual:?}");
    }
}

#[test]
fn roi_align_gradient_matches_finite_differences() {
    let rng = &mut Rng::with_seed(44);
    for (dtype, sampling_ratio, tolerance) in [(DType::F32, 0, 2e-5), (DType::F16, 2, 4e-3)] {
        let (features, boxes) = (&Host::random([2, 5, 4, 5], dtype, rng), generate_boxes(2, rng));
        let roi_align = RoiAlign::new([2, 3]).spatial_scale(0.25).sampling_ratio(sampling_ratio);
        let weights = &Host::random([4, 5, 2, 3], dtype, rng);
        let expected = differentiate(features, weights, |features| {
            pool_boxes(features, &boxes, roi_align.options)
        });
        for (name, device) in devices() {
            let actual = gradient(features, weights, dtype, View::Uploaded, device, |x| {
                let boxes = upload_floats(boxes.as_flattened(), [4, 5], &x.device());
                roi_align.forward(x, boxes)
            });
            actual.assert_close(&expected, tolerance, (name, dtype));
        }
    }
}
