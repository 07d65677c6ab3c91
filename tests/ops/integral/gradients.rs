use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::IntegralOptions;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::compute_integral;
use crate::support::{Host, View, devices, gradient, tolerance};

/// Uses the default `sums` if `dtype` is f32 and `device` has f64, and otherwise `Sums::F32`.
fn create_integral(padded: bool, dtype: DType, device: &Device) -> Integral {
    let uses_default = dtype == DType::F32 && device.supports_dtype(DType::F64);
    Integral { options: IntegralOptions { padded, sums: (!uses_default).then_some(Sums::F32) } }
}

/// The ops are linear, so a pixel's gradient is the loss for an impulse at that pixel.
#[track_caller]
fn assert_gradient_matches_reference(
    dtype: DType,
    view: View,
    reference: impl Fn(&Host) -> Host,
    op: impl Fn(Tensor<4>) -> Tensor<4>,
) {
    let rng = &mut Rng::with_seed(71);
    let image = Host::random([1, 2, 4, 5], dtype, rng);
    let weights = Host::random(reference(&image).shape, dtype, rng);
    let expected = Host::from_fn(image.shape, |pixel| {
        let output = reference(&Host::from_fn(image.shape, |index| f64::from(index == pixel)));
        output.values.iter().zip(&weights.values).map(|(value, weight)| value * weight).sum()
    });
    for (name, device) in devices() {
        let actual = gradient(&image, &weights, dtype, view, device, |x| op(x).cast(dtype));
        actual.assert_close(&expected, 4.0 * tolerance(dtype), (name, dtype, view));
    }
}

const CASES: [(DType, bool, View); 2] =
    [(DType::F32, true, View::Uploaded), (DType::F16, false, View::ChannelsLast)];

#[test]
fn integral_gradient_matches_reference() {
    for (dtype, padded, view) in CASES {
        let op = |x: Tensor<4>| create_integral(padded, dtype, &x.device()).forward(x);
        assert_gradient_matches_reference(dtype, view, |image| compute_integral(image, padded), op);
    }
}

#[test]
fn box_sums_gradient_matches_reference() {
    let sum_two_pixels = |image: &Host| {
        Host::from_fn([1, 2, 1, 1], |[n, c, ..]| image.get([n, c, 1, 0]) + image.get([n, c, 1, 1]))
    };
    for (dtype, padded, view) in CASES {
        assert_gradient_matches_reference(dtype, view, sum_two_pixels, |x| {
            let integral = create_integral(padded, dtype, &x.device());
            let boxes = Tensor::from_ints([[1, 0, 1, 2]], &x.device());
            integral.box_sums(integral.forward(x), boxes)
        });
    }
}

#[test]
fn integral_and_box_sums_of_empty_input_have_empty_gradient() {
    for (name, device) in devices() {
        let device = &device.clone().autodiff();
        for (shape, padded) in [([0, 4, 5], false), ([0, 4, 5], true), ([2, 0, 5], true)] {
            for has_boxes in [false, true] {
                let input = Tensor::<3>::zeros(shape, device).require_grad();
                let integral = create_integral(padded, DType::F32, device);
                let mut output = integral.forward(input.clone());
                if has_boxes {
                    output = integral.box_sums(output, Tensor::from_ints([[0, 0, 1, 1]], device));
                }
                let gradient = input.grad(&output.sum().backward()).expect("`input` is tracked");
                assert_eq!((gradient.dims(), gradient.dtype()), (shape, DType::F32), "{name}");
                assert_eq!(gradient.into_data().num_elements(), 0, "{name}");
            }
        }
    }
}

#[test]
fn box_sums_without_boxes_has_zero_gradient() {
    for (name, device) in devices() {
        let device = &device.clone().autodiff();
        let input = Tensor::<2>::ones([2, 3], device).require_grad();
        let integral = create_integral(false, DType::F32, device);
        let sums =
            integral.box_sums(integral.forward(input.clone()), Tensor::zeros([0, 4], device));
        let gradient = input.grad(&sums.sum().backward()).expect("`input` is tracked");
        assert_eq!(gradient.into_data(), TensorData::from([[0f32; 3]; 2]), "{name}");
    }
}
