//! The Gaussian blur.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use crate::support::{Host, View, devices, gradient, sample_devices, tolerance};

/// Blurs the last axes, one after another.
pub fn compute_reference(image: &Host, axes: &[(f64, usize)]) -> Host {
    (4 - axes.len()..).zip(axes).fold(image.clone(), |image, (axis, &(sigma, radius))| {
        Host::from_fn(image.shape, |index| {
            let (mut sum, mut weights, mut tap_index) = (0.0, 0.0, index);
            for coordinate in
                index[axis].saturating_sub(radius)..image.shape[axis].min(index[axis] + radius + 1)
            {
                let distance = coordinate.abs_diff(index[axis]) as f64;
                let weight =
                    if distance == 0.0 { 1.0 } else { (-0.5 * (distance / sigma).powi(2)).exp() };
                tap_index[axis] = coordinate;
                (sum, weights) = (sum + weight * image.get(tap_index), weights + weight);
            }
            sum / weights
        })
    })
}

#[test]
fn blur_equals_the_reference() {
    let rng = &mut Rng::with_seed(90);
    for dtype in [DType::F32, DType::F16].into_iter().cycle().take(16) {
        let shape = [rng.usize(1..3), rng.usize(1..12), rng.usize(1..40), rng.usize(1..70)];
        let blur = Blur::new(
            (0..rng.usize(2..4))
                .map(|_| rng.choice([0.0, 0.4, 1.5, 3.0, 20.0]).unwrap())
                .collect::<Vec<_>>(),
        );
        let view = View::random(rng);
        let image = view.adapt_values(Host::random(shape, dtype, rng));
        let expected = compute_reference(&image, &blur.axes);
        for (name, device) in sample_devices(DType::F32) {
            let actual = Host::download(blur.forward(view.upload::<Float>(&image, dtype, device)));
            actual.assert_close(&expected, tolerance(dtype), (name, dtype, view, &blur));
        }
    }
}

#[test]
fn blur_of_wide_images_equals_the_reference() {
    let rng = &mut Rng::with_seed(93);
    for dtype in [DType::F32, DType::F16].into_iter().cycle().take(12) {
        let view = View::random(rng);
        let image = view.adapt_values(Host::random([1, 3, 19, 800], dtype, rng));
        let expected = compute_reference(&image, &[(1.5, 6); 2]);
        for (name, device) in devices() {
            let actual = view.upload::<Float>(&image, dtype, device).gaussian_blur(1.5);
            Host::download(actual).assert_close(&expected, tolerance(dtype), (name, dtype, view));
        }
    }
}

#[test]
fn blur_keeps_interleaved_channels_separate() {
    let rng = &mut Rng::with_seed(95);
    for (channels, width, dtype, view) in [
        (3, 13, DType::F32, View::ChannelsLast),
        (3, 301, DType::F16, View::ChannelsLast),
        (3, 70, DType::F32, View::SpacedPixels),
        (48, 35, DType::F32, View::ChannelsLast),
    ] {
        let mut image = Host::random([2, channels, 21, width], dtype, rng);
        image.values[width + 9] = f64::INFINITY;
        let expected = compute_reference(&image, &[(1.5, 6); 2]);
        for (name, device) in sample_devices(DType::F32) {
            let actual = view.upload::<Float>(&image, dtype, device).gaussian_blur(1.5);
            Host::download(actual).assert_close(&expected, tolerance(dtype), (name, image.shape));
        }
    }
}

#[test]
fn blur_of_tall_images_equals_the_reference() {
    let rng = &mut Rng::with_seed(94);
    for (view, width, sigma, radius) in
        [(View::Dense, 50, 1.5, 6), (View::Dense, 9, 3.0, 12), (View::ChannelsLast, 40, 3.5, 14)]
    {
        let image = Host::random([1, 6, 300, width], DType::F32, rng);
        let expected = compute_reference(&image, &[(sigma, radius); 2]);
        for (name, device) in devices() {
            let actual = view.upload::<Float>(&image, DType::F32, device).gaussian_blur(sigma);
            Host::download(actual).assert_close(&expected, tolerance(DType::F32), (name, view));
        }
    }
}

/// The radii give partial blocks of taps, windows beyond both borders, and axes that are only copied.
#[test]
fn blur_with_large_radius_equals_the_reference() {
    let rng = &mut Rng::with_seed(96);
    for dtype in
        [DType::F32, DType::F16, DType::BF16, DType::F16, DType::F32].into_iter().cycle().take(15)
    {
        let shape = [rng.usize(1..3), rng.usize(1..4), rng.usize(32..140), rng.usize(32..200)];
        let mut radii = [rng.usize(12..45), rng.choice([0, 0, 1, 13, 32, 250]).unwrap()];
        rng.shuffle(&mut radii);
        let blur = Blur { axes: radii.map(|radius| (radius as f64 / 4.0, radius)).into() };
        let view = View::random(rng);
        let mut image = Host::random(shape, dtype, rng);
        image.values[rng.usize(..shape[2] * shape[3])] = f64::INFINITY;
        let image = view.adapt_values(image);
        let expected = compute_reference(&image, &blur.axes);
        for (name, device) in sample_devices(dtype) {
            let actual = Host::download(blur.forward(view.upload::<Float>(&image, dtype, device)));
            actual.assert_close(&expected, tolerance(dtype), (name, dtype, view, shape, &blur));
        }
    }
}

/// A pixel of the gradient is the dot product of the weights with the response to an impulse there.
#[test]
fn gradient_of_blur_with_large_radius_is_the_transposed_blur() {
    let (blur, rng) = (Blur::new([3.25, 11.0]), &mut Rng::with_seed(97));
    let [image, weights] = [(); 2].map(|()| Host::random([1, 1, 110, 70], DType::F32, rng));
    let pixels = [[0, 0], [12, 69], [13, 30], [55, 25], [96, 44], [97, 1], [109, 69]]
        .map(|[y, x]| [0, 0, y, x]);
    let expected = pixels.map(|pixel| {
        let impulse = Host::from_fn(image.shape, |index| f64::from(index == pixel));
        let response = compute_reference(&impulse, &blur.axes).values;
        response
            .iter()
            .zip(&weights.values)
            .map(|(response, weight)| response * weight)
            .sum::<f64>()
    });
    for (name, device) in devices() {
        let actual =
            gradient(&image, &weights, DType::F32, View::Dense, device, |x| blur.forward(x));
        Host::row(&pixels.map(|pixel| actual.get(pixel))).assert_close(
            &Host::row(&expected),
            tolerance(DType::F32),
            name,
        );
    }
}

#[test]
fn blur_of_long_row_equals_the_reference() {
    let image = Host::random([1, 1, 1, 40_000], DType::F32, &mut Rng::with_seed(91));
    for (name, device) in devices() {
        let actual = Host::download(image.upload::<Float>(DType::F32, device).gaussian_blur(2.0));
        actual.assert_close(&compute_reference(&image, &[(2.0, 8)]), tolerance(DType::F32), name);
    }
}

#[test]
fn blur_gradient_is_the_transposed_blur() {
    let (blur, rng) = (Blur::new([0.7, 1.0, 2.0]), &mut Rng::with_seed(92));
    let [image, weights] = [(); 2].map(|()| Host::random([1, 3, 4, 5], DType::F32, rng));
    let expected = Host::from_fn(image.shape, |pixel| {
        let impulse_response = compute_reference(
            &Host::from_fn(image.shape, |index| f64::from(index == pixel)),
            &blur.axes,
        );
        impulse_response
            .values
            .iter()
            .zip(&weights.values)
            .map(|(response, weight)| response * weight)
            .sum()
    });
    for (name, device) in devices() {
        let actual =
            gradient(&image, &weights, DType::F32, View::Uploaded, device, |x| blur.forward(x));
        actual.assert_close(&expected, tolerance(DType::F32), name);
    }
}

#[test]
fn blur_errors_name_the_wrong_argument() {
    let image = Tensor::<2>::ones([4, 4], &devices()[0].1);
    for (sigmas, argument) in [
        (&[1.0; 3][..], "the length of `axes`"),
        (&[1.0, -1.0], "`sigma`"),
        (&[f64::NAN, 1.0], "`sigma`"),
        (&[1.0, 1e9], "`radius`"),
    ] {
        assert_eq!(
            Blur::new(sigmas.to_vec()).try_forward(image.clone()).unwrap_err().argument(),
            argument
        );
    }
}
