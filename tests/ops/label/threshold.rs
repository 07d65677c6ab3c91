//! Hysteresis against a flood fill, and Otsu's threshold against its definition.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::MAX_OTSU_BINS;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::{CONNECTIVITIES, find_components};
use crate::support::masks::{download_mask, download_values, generate_mask, generate_shape};
use crate::support::{Host, devices};

#[test]
fn hysteresis_equals_flood_fill() {
    for seed in 0..20 {
        let (rng, connectivity) = (&mut Rng::with_seed(seed), CONNECTIVITIES[seed as usize % 5]);
        let image = generate_mask(generate_shape(connectivity.axis_count() == 3, rng), 20, rng);
        let mut expected = Host::from_fn(image.shape, |index| (image.get(index) > 4.0).into());
        for pixels in find_components(&expected, connectivity).concat() {
            let is_marked = pixels.iter().any(|&pixel| image.values[pixel] > 18.0);
            pixels.iter().for_each(|&pixel| expected.values[pixel] = is_marked.into());
        }
        let hysteresis = Hysteresis::new(4.0, 18.0, connectivity);
        for (name, device) in devices() {
            let actual = match seed % 2 {
                0 => hysteresis.forward(image.upload::<Float>(DType::F32, device)),
                _ => hysteresis.forward(image.upload::<Int>(DType::U8, device)),
            };
            download_mask(actual).assert_close(&expected, 0.0, (name, seed));
        }
    }
}

/// The first of the integer `values` that minimizes the sum of squares within both classes.
fn find_otsu_threshold(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let sum_squares = |class: &[f64]| {
        let mean = class.iter().sum::<f64>() / class.len() as f64;
        class.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    let splits = (1..sorted.len()).filter(|&index| sorted[index - 1] < sorted[index]);
    let scores =
        splits.map(|index| (sum_squares(&sorted[..index]) + sum_squares(&sorted[index..]), index));
    scores.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, index)| sorted[index - 1])
}

/// Two modes of random weights and widths, from 0 to `max_value`, which both occur.
fn generate_bimodal(shape: [usize; 4], max_value: f64, rng: &mut Rng) -> Host {
    let (share, spread) = (0.1 + 0.8 * rng.f64(), 0.1 + 0.5 * rng.f64());
    Host::from_fn(shape, |[.., y, x]| {
        let center = if rng.f64() < share { 0.3 } else { 0.7 };
        let value = (center + spread * (rng.f64() - rng.f64())).clamp(0.0, 1.0);
        (max_value * if y == 0 && x < 2 { x as f64 } else { value }).round()
    })
}

#[test]
fn otsu_of_u8_minimizes_variance_within_classes() {
    for seed in 0..4 {
        let mut images = generate_bimodal([2, 2, 30, 41], 255.0, &mut Rng::with_seed(seed));
        images.values[..30 * 41].fill(77.0);
        let thresholds: Vec<_> = images.values.chunks(30 * 41).map(find_otsu_threshold).collect();
        let mask = Host::from_fn(images.shape, |index @ [n, c, ..]| {
            (images.get(index) > thresholds[2 * n + c]).into()
        });
        for (name, device) in devices() {
            let images = images.upload::<Int>(DType::U8, device);
            let actual = images.clone().otsu_threshold();
            assert_eq!(actual.dims(), [2, 2, 1, 1]);
            download_values(actual).assert_close(&Host::row(&thresholds), 0.0, (name, seed));
            download_mask(Otsu::default().binarize(images).unwrap()).assert_close(&mask, 0.0, name);
        }
    }
}

#[test]
fn otsu_of_floats_is_center_of_best_bin() {
    for bin_count in [3, 700, MAX_OTSU_BINS] {
        let max_value = (bin_count - 1) as f64;
        let image = generate_bimodal([1, 1, 30, 40], max_value, &mut Rng::with_seed(5));
        // Value `i` is in bin `i`.
        let expected = (find_otsu_threshold(&image.values) + 0.5) / bin_count as f64 * max_value;
        for (name, device) in devices() {
            let actual = Otsu { bin_count }.forward(image.upload::<Float>(DType::F32, device));
            download_values(actual).assert_close(&Host::row(&[expected]), 1e-3, (name, bin_count));
        }
    }
}

#[test]
fn otsu_resolves_one_pixel_between_large_modes() {
    // Moving the middle pixel to the other class changes the variance by less than one part in 10⁷.
    for (middle, expected) in [(127.0, 127.0), (128.0, 0.0)] {
        let image = Host::from_fn([1, 1, 1, 400_001], |[.., x]| match x {
            0 => middle,
            _ => 255.0 * (x % 2) as f64,
        });
        for (name, device) in devices() {
            let actual = image.upload::<Int>(DType::U8, device).otsu_threshold();
            assert_eq!(actual.into_scalar::<f64>(), expected, "{name}");
        }
    }
}
