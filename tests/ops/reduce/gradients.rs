//! Gradients against finite differences of the reference.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Masked, Statistics};
use fastrand::Rng;

use super::input::{Input, SCOPES};
use super::reference;
use crate::support::{Host, View, devices, gradient, sample_devices, tolerance};

fn check_gradient(
    input: &Input,
    rng: &mut Rng,
    compute_reference: impl Fn(&Input) -> Host,
    op: impl Fn(Tensor<4>) -> Tensor<4>,
) {
    let weights = Host::random(compute_reference(input).shape, input.dtype, rng);
    let compute_loss = |index: usize, step: f64| {
        let mut perturbed = input.clone();
        perturbed.image.values[index] += step;
        let terms = compute_reference(&perturbed).values.into_iter().zip(&weights.values);
        terms.map(|(value, weight)| value * weight).filter(|term| term.is_finite()).sum::<f64>()
    };
    let derivatives = (0..input.image.values.len())
        .map(|index| (compute_loss(index, 1e-5) - compute_loss(index, -1e-5)) / 2e-5);
    let expected = Host { shape: input.image.shape, values: derivatives.collect() };
    for (name, device) in sample_devices(DType::F32) {
        let actual = gradient(&input.image, &weights, input.dtype, input.view, device, |x| {
            op(x).cast(input.dtype)
        });
        actual.assert_close(&expected, 4.0 * tolerance(input.dtype), (name, input));
    }
}

/// An input without ties, at which a finite difference would not be the gradient.
fn create_distinct_input(dtype: DType, rng: &mut Rng) -> Input {
    let mut image =
        Host::from_fn([1, 2, 4, 5], |[_, c, y, x]| (20 * c + 5 * y + x) as f64 / 32.0 - 0.5);
    rng.shuffle(&mut image.values);
    Input {
        view: rng.choice([View::Uploaded, View::ChannelsLast]).unwrap(),
        ..Input::plain(image, dtype)
    }
}

#[test]
fn statistics_gradients_match_finite_differences() {
    use Statistic::*;
    let rng = &mut Rng::with_seed(70);
    for (index, statistic) in [Sum, Mean, Variance, Min, Max].into_iter().enumerate() {
        for (scope_index, scope) in SCOPES.into_iter().enumerate() {
            let mut input =
                create_distinct_input([DType::F32, DType::F16][(index + scope_index) / 2 % 2], rng);
            let mask =
                Host::from_fn([1, 1, 4, 5], |[.., y, x]| f64::from(x > 0 && rng.bool() || y == x));
            input.mask = ((index + scope_index) % 2 == 0).then_some((mask, View::Uploaded));
            check_gradient(
                &input,
                rng,
                |input| reference::compute_statistic(input, scope, statistic),
                |x| {
                    let reduce = Reduce { statistics: vec![statistic, Nonzero], scope };
                    let Statistics { sum, mean, variance, min, max, count, .. } =
                        reduce.forward(input.with_mask(x));
                    assert!(count.is_none());
                    sum.or(mean).or(variance).or(min).or(max).unwrap()
                },
            );
        }
    }
}

#[test]
fn min_max_gradients_go_to_first_tied_pixel() {
    let (image, one) = (Host::row(&[1.0, 3.0, 3.0, 1.0]), Host::row(&[1.0]));
    for (name, device) in devices() {
        let actual = gradient(&image, &one, DType::F32, View::Uploaded, device, |x| {
            let (min, max) = x.min_max();
            max - min
        });
        actual.assert_close(&Host::row(&[-1.0, 1.0, 0.0, 0.0]), 0.0, name);
    }
}

#[test]
fn statistics_of_empty_tensor_have_empty_gradient() {
    for (name, device) in devices() {
        let device = &device.clone().autodiff();
        for (shape, dtype) in [([0, 3, 4, 5], DType::F32), ([2, 1, 0, 5], DType::F16)] {
            for (scope, has_mask) in SCOPES.into_iter().zip([false, true, false]) {
                for index in 0..5 {
                    let images = Tensor::<4>::zeros(shape, (device, dtype)).require_grad();
                    let mask = has_mask.then(|| Tensor::from_bool([[[[true]]]], device));
                    let Statistics { sum, mean, variance, min, max, .. } =
                        Reduce { statistics: Statistic::ALL.into(), scope }
                            .forward(Masked { images: images.clone(), mask });
                    let output = [sum, mean, variance, min, max][index].clone().unwrap();
                    let actual = images.grad(&output.sum().backward()).unwrap();
                    assert_eq!(
                        (actual.dims(), actual.dtype()),
                        (shape, dtype),
                        "{name}: {scope:?}"
                    );
                    device.sync().unwrap();
                }
            }
        }
    }
}

#[test]
fn gradients_are_finite_when_intermediate_values_overflow() {
    let (large, one) = (2f64.powi(127) * 1.5, Host::row(&[1.0]));
    let image = Host::from_fn([1, 1, 1, 8], |[.., x]| if x == 0 { large } else { -large });
    let mean = -0.75 * large;
    let expected = Host::from_fn(image.shape, |index| (image.get(index) - mean) / 4.0);
    for (name, device) in devices() {
        let actual =
            gradient(&image, &one, DType::F32, View::Uploaded, device, |x| x.image_variance());
        actual.assert_close(&expected, 1e-6 * large, name);
        let actual = gradient(&image, &one, DType::F32, View::Uploaded, device, |x| x.image_mean());
        actual.assert_close(&Host::row(&[0.125; 8]), 0.0, name);
    }
}

#[test]
fn max_gradient_reaches_end_of_long_row() {
    let image = Host::from_fn([1, 1, 1, 70_001], |[.., x]| f64::from(x == 70_000));
    for (name, device) in devices() {
        let actual =
            gradient(&image, &Host::row(&[1.0]), DType::F32, View::Uploaded, device, |x| {
                x.image_max()
            });
        actual.assert_close(&image, 0.0, name);
    }
}
