//! The backward pass.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::Case;
use crate::support::{Host, View, devices, gradient, sample_devices};

#[test]
fn gradients_equal_finite_differences_of_the_reference() {
    let rng = &mut Rng::with_seed(10);
    let filters = [
        Filter::Nearest,
        Filter::Bilinear,
        Filter::Bicubic,
        Filter::Lanczos3,
        Filter::Lanczos4,
        Filter::Area,
    ];
    let mut cases: Vec<_> = (0..40).map(|_| Case::random(rng, 12)).collect();
    cases.extend(filters.map(|filter| Case::plain([5, 14], [17, 4], filter)));
    cases.push(Case::plain([2, 3], [150, 200], Filter::Bilinear));

    for (index, case) in cases.iter().enumerate() {
        let (dtype, precision) =
            if index % 4 == 3 { (DType::F16, 2e-3) } else { (DType::F32, 1e-5) };
        let view = View::random(rng);
        let image =
            view.adapt_values(Host::random([1, 2, case.source[0], case.source[1]], dtype, rng));
        let weights =
            view.adapt_values(Host::random([1, 2, case.size[0], case.size[1]], dtype, rng));

        let compute_loss = |image: &Host| -> f64 {
            case.apply(image, false).values.iter().zip(&weights.values).map(|(a, b)| a * b).sum()
        };
        let (base, mut expected) = (compute_loss(&image), image.clone());
        for (pixel, derivative) in expected.values.iter_mut().enumerate() {
            let mut perturbed = image.clone();
            perturbed.values[pixel] += 0.125;
            *derivative = (compute_loss(&perturbed) - base) / 0.125;
        }
        let scale =
            expected.values.iter().fold(1.0, |maximum, derivative| derivative.abs().max(maximum));
        for (name, device) in sample_devices(DType::F32) {
            gradient(&image, &weights, dtype, view, device, |input| input.resize(case.resize()))
                .assert_close(&expected, precision * scale, (name, dtype, view, case));
        }
    }
}

#[test]
fn backward_supports_broadcast_gradient_and_checkpointing() {
    for (name, device) in devices() {
        let device = device.clone().autodiff().gradient_checkpointing();
        let input = Tensor::<4>::ones([1, 2, 3, 4], &device).require_grad();
        let grads = (input.clone() * 3.0).resize(Resize::scale(2.0)).sum().backward();
        let expected = Host::from_fn([1, 2, 3, 4], |_| 12.0);
        Host::download(input.grad(&grads).unwrap()).assert_close(&expected, 1e-5, name);
    }
}

#[test]
fn integer_resize_works_on_autodiff_device() {
    for (name, device) in devices() {
        let labels = Tensor::<2, Int>::from_data([[4, 7]], &device.clone().autodiff());
        let output = labels.resize(Resize::to([1, 4]).nearest());
        assert_eq!(output.into_data().iter::<i32>().collect::<Vec<_>>(), [4, 4, 7, 7], "{name}");
    }
}
