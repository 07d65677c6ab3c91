//! The backward pass.

use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::extension::{get_pixel_type, has_kernels};
use burn_imgproc::prelude::*;
use fastrand::Rng;
use imgproc_kernels::ops::morph::morph_backward;

use super::reference::{Case, OPERATIONS, apply_border};
use super::runner::get_value_range;
use crate::support::kernels::{resolve_handle, run_kernel, to_webgpu_minimum};
use crate::support::{Host, View, devices, gradient, sample_devices};

#[test]
fn backward_equals_finite_differences_of_reference() {
    let (rng, range) = (&mut Rng::with_seed(30), get_value_range(DType::F32));
    for index in 0..28 {
        let shape = [1, 2, rng.usize(2..8), rng.usize(2..8)];
        let case = Case::random(rng, 4, index % 2 == 0, [shape[2], shape[3]]);
        // Distinct values, none of which is the constant of a border.
        let mut image = Host::from_fn(shape, |_| 0.0);
        image.values = (0..image.values.len()).map(|i| i as f64 - 20.5).collect();
        rng.shuffle(&mut image.values);
        let output = case.compute_expected(&image, range);
        if output.values.iter().any(|value| !value.is_finite()) {
            continue;
        }
        let weights = Host::from_fn(output.shape, |_| rng.i8(-4..5).into());

        let (mut expected, step) = (image.clone(), 0.25);
        for (pixel, derivative) in expected.values.iter_mut().enumerate() {
            let mut perturbed = image.clone();
            perturbed.values[pixel] += step;
            let perturbed_values = case.compute_expected(&perturbed, range).values.into_iter();
            let changes = perturbed_values.zip(&output.values).map(|(new, old)| new - old);
            *derivative =
                changes.zip(&weights.values).map(|(change, weight)| change * weight / step).sum();
        }
        let dtype = if index % 3 == 0 { DType::F16 } else { DType::F32 };
        let view = rng.choice([View::Uploaded, View::ChannelsLast, View::Sliced]).unwrap();
        for (name, device) in sample_devices(DType::F32) {
            gradient(&image, &weights, dtype, view, device, |input| case.to_morph().forward(input))
                .assert_close(&expected, 0.0, (name, dtype, view, &case));
        }
    }
}

/// The gradient of one erosion or dilation, with each argmax from a scan of the whole element.
fn compute_expected_gradient(case: &Case, image: &Host, weights: &Host) -> Host {
    let [_, channel_count, height, width] = image.shape;
    let origin = case.region.map_or([0; 2], |[origin, _]| origin);
    let sign = if case.operation == Operation::Erode { -1.0 } else { 1.0 };
    let mut sums = vec![0.0; image.values.len()];
    Host::from_fn(weights.shape, |index @ [n, c, y, x]| {
        let read_entry = |entry: usize| {
            let row = (origin[0] + y + entry / case.size[1]) as isize - case.anchor[0] as isize;
            let column = (origin[1] + x + entry % case.size[1]) as isize - case.anchor[1] as isize;
            let source = apply_border(case.border, row, height)
                .zip(apply_border(case.border, column, width))
                .map(|(y, x)| ((n * channel_count + c) * height + y) * width + x);
            match (source, case.border) {
                (Some(source), _) => Some((sign * image.values[source], Some(source))),
                (None, Border::Constant(value)) => Some((sign * value, None)),
                (None, _) => None,
            }
        };
        let entries = (0..case.entries.len()).filter(|&entry| case.entries[entry]);
        let maximum = entries.filter_map(read_entry).reduce(|best, next| {
            if !best.0.is_nan() && (next.0.is_nan() || next.0 > best.0) { next } else { best }
        });
        if let Some((_, Some(source))) = maximum {
            sums[source] += weights.get(index);
        }
        0.0
    });
    Host { shape: image.shape, values: sums }
}

/// The images span several strips and cubes, and have many ties, both zeros, infinities and NaNs.
#[test]
fn backward_kernels_send_gradient_to_first_argmax() {
    use Border::*;
    let rng = &mut Rng::with_seed(34);
    let sizes = [[3, 3], [15, 15], [2, 6], [1, 9], [5, 1], [33, 3], [3, 33]];
    for index in 0..20 {
        let is_reflecting = index % 3 == 2;
        let operation = rng.choice([Operation::Erode, Operation::Dilate]).unwrap();
        let mut case = Case::rect(operation, sizes[index % sizes.len()]);
        // All these share one kernel, unless they reflect.
        let borders = match is_reflecting {
            true => vec![[Reflect, Reflect101][index % 2]; 2],
            false => vec![Ignore, Ignore, Replicate, Constant(0.0), Constant(f64::NAN)],
        };
        let dtype = if index % 4 == 1 { DType::F16 } else { DType::F32 };
        let view = if index % 2 == 0 { View::Uploaded } else { View::random(rng) };
        let channel_count = rng.choice([1, 3, 10]).unwrap();
        let devices: Vec<_> =
            sample_devices(dtype).filter(|(_, device)| has_kernels(device)).collect();
        for (border_index, border) in borders.into_iter().enumerate() {
            let size = match border_index {
                0 => [rng.usize(20..50), rng.usize(20..600 / channel_count)],
                _ => [(); 2].map(|()| rng.usize(2..20)),
            };
            case.border = border;
            if !is_reflecting {
                case.anchor = case.size.map(|side| rng.usize(..side));
            }
            let origin = size.map(|side| rng.usize(..side));
            let region = [origin, [0, 1].map(|axis| rng.usize(1..=size[axis] - origin[axis]))];
            case.region = (border_index > 0 && rng.bool()).then_some(region);

            let level_count = rng.choice([1, 3, 100]).unwrap();
            let special_values = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
            let image = Host::from_fn([1, channel_count, size[0], size[1]], |_| match rng.u8(..) {
                0 => rng.choice(special_values).unwrap(),
                _ => f64::from(rng.u8(..level_count)) * rng.choice([-1.0, 1.0]).unwrap(),
            });
            let [height, width] = case.region.map_or(size, |[_, size]| size);
            let weights =
                Host::from_fn([1, channel_count, height, width], |_| rng.i8(-4..5).into());
            let image = view.adapt_values(image);
            let expected = compute_expected_gradient(&case, &image, &weights);
            let plan =
                case.to_morph().options.plan(operation, size, get_pixel_type(dtype).unwrap());
            let plan = Arc::new(plan.unwrap());
            for (name, device) in &devices {
                let gradient = resolve_handle(weights.upload::<Float>(dtype, device));
                let input = view.upload::<Float>(&image, dtype, device);
                let actual = run_kernel(input, dtype, |client, input| match index % 10 {
                    5 => morph_backward(&to_webgpu_minimum(client), input, gradient, &plan),
                    _ => morph_backward(client, input, gradient, &plan),
                });
                actual.assert_close(&expected, 0.0, (name, dtype, view, size, &case));
            }
        }
    }
}

#[test]
fn backward_sends_tie_to_first_pixel_in_row_major_order() {
    let to_image = |values: [f64; 4]| Host { shape: [1, 1, 2, 2], values: values.into() };
    let (image, weights) = (&to_image([0., 7., 7., 0.]), &to_image([1.; 4]));
    for (name, device) in devices() {
        for (element, expected) in
            [(Element::rect([3, 3]), [0., 4., 0., 0.]), (Element::cross([3, 3]), [0., 3., 1., 0.])]
        {
            gradient(image, weights, DType::F32, View::Dense, device, |input| {
                input.dilate(element)
            })
            .assert_close(&to_image(expected), 0.0, name);
        }
    }
}

#[test]
fn backward_of_empty_batch_returns_empty_gradient() {
    let options = MorphOptions::new(Element::disc(1));
    for (name, device) in devices() {
        for (index, operation) in OPERATIONS.into_iter().enumerate() {
            let shape = [[0, 3, 4, 5], [2, 0, 4, 5]][index % 2];
            for options in [options.clone(), options.clone().region([1, 1], [2, 3])] {
                let input = Tensor::<4>::zeros(shape, &device.clone().autodiff()).require_grad();
                let gradients = input.clone().morph(operation, options).sum().backward();
                let actual = input.grad(&gradients).map(|gradient| gradient.dims());
                assert_eq!(actual, Some(shape), "{name}: {operation:?}");
            }
        }
    }
}
