//! Distances against a search of all pixels, SciPy and OpenCV.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::DistanceOptions;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use crate::support::masks::{
    generate_mask, generate_shape, get_image_size, read_mask_fixture, to_coordinates, upload_mask,
};
use crate::support::{Host, View, devices};

/// The geometry of the images of a mask.
struct Metric {
    size: [usize; 3],
    spacing: [f64; 3],
}

impl Metric {
    fn new(mask: &Host, options: &DistanceOptions) -> Self {
        let mut spacing = [1.0; 3];
        spacing[3 - options.spacing.len()..].copy_from_slice(&options.spacing);
        Self { size: get_image_size(mask, options.spacing.len()), spacing }
    }

    fn measure(&self, a: [usize; 3], b: [usize; 3]) -> f64 {
        let z = (a[0] as f64 - b[0] as f64) * self.spacing[0];
        let y = (a[1] as f64 - b[1] as f64) * self.spacing[1];
        let x = (a[2] as f64 - b[2] as f64) * self.spacing[2];
        (z * z + y * y + x * x).sqrt()
    }
}

/// The distances, and the index of the first nearest pixel.
fn search_nearest(mask: &Host, options: &DistanceOptions) -> (Host, Host) {
    let metric = Metric::new(mask, options);
    let (mut distances, mut indices) = (Vec::new(), Vec::new());
    for image in mask.values.chunks(metric.size.iter().product()) {
        let sites = [true, false].map(|is_zero| {
            let indices = (0..image.len()).filter(|&index| (image[index] == 0.0) == is_zero);
            indices.map(|index| (index, to_coordinates(index, metric.size))).collect::<Vec<_>>()
        });
        for (index, &value) in image.iter().enumerate() {
            let (point, mut nearest) = (to_coordinates(index, metric.size), (f64::INFINITY, -1.0));
            if value == 0.0 && !options.signed {
                nearest = (0.0, index as f64);
            } else {
                for &(site, site_point) in &sites[usize::from(value == 0.0)] {
                    let distance = metric.measure(point, site_point);
                    nearest = if distance < nearest.0 { (distance, site as f64) } else { nearest };
                }
            }
            distances.push(if value == 0.0 { -nearest.0 } else { nearest.0 });
            indices.push(nearest.1);
        }
    }
    [distances, indices].map(|values| Host { shape: mask.shape, values }).into()
}

#[track_caller]
fn assert_relatively_close(actual: &Host, expected: &Host, context: impl std::fmt::Debug) {
    actual.assert_within(expected, |index| 5e-7 * expected.values[index].abs(), context);
}

fn assert_equals_search(mask: &Host, transform: &DistanceTransform, view: View) {
    let (distances, indices) = search_nearest(mask, &transform.options);
    let metric = Metric::new(mask, &transform.options);
    let pixel_count: usize = metric.size.iter().product();
    let has_exact_ties = metric.spacing == [1.0; 3] && metric.size.iter().all(|&side| side < 2000);
    for (name, device) in devices() {
        let (input, context) = (upload_mask(mask, view, device), (name, transform, view));
        assert_relatively_close(
            &Host::download(transform.forward(input.clone())),
            &distances,
            context,
        );
        let (actual, actual_indices) = transform.forward_with_indices(input);
        assert_relatively_close(&Host::download(actual), &distances, context);
        let actual_indices = Host::download(actual_indices);
        if has_exact_ties {
            actual_indices.assert_close(&indices, 0.0, context);
            continue;
        }
        for (index, (&site, &expected)) in
            actual_indices.values.iter().zip(&indices.values).enumerate()
        {
            if site != expected {
                let get_value =
                    |site: f64| mask.values[index - index % pixel_count + site as usize];
                let [a, b] = [index % pixel_count, site as usize]
                    .map(|index| to_coordinates(index, metric.size));
                let excess = metric.measure(a, b) / distances.values[index].abs() - 1.0;
                assert!(expected >= 0.0 && excess < 5e-7, "{index}: {context:?}");
                assert_eq!(get_value(site), get_value(expected), "{index}: {context:?}");
            }
        }
    }
}

#[test]
fn distances_and_indices_equal_search() {
    for seed in 0..60 {
        let (rng, axis_count) = (&mut Rng::with_seed(seed), if seed % 3 == 0 { 3 } else { 2 });
        let mut shape = generate_shape(axis_count == 3, rng);
        shape[3] = shape[3].min(1500 / (shape[1] * shape[2]));
        let view =
            rng.choice([View::Uploaded, View::Dense, View::ChannelsLast, View::Sliced]).unwrap();
        let get_spacing = |_| if seed % 2 == 0 { 1.0 } else { 10f64.powf(2.0 * rng.f64() - 1.0) };
        let options = DistanceOptions {
            spacing: (0..axis_count).map(get_spacing).collect(),
            signed: seed % 5 == 0,
        };
        assert_equals_search(&generate_mask(shape, 1, rng), &DistanceTransform { options }, view);
    }
}

#[test]
fn distances_to_few_or_no_zeros_equal_search() {
    let rng = &mut Rng::with_seed(4);
    for (shape, zero_count, spacing) in [
        ([1, 1, 150, 200], 12, &[1.0, 1.0][..]),
        ([1, 1, 1100, 20], 3, &[1.0, 1.0]),
        ([1, 1, 9000, 2], 5, &[0.3, 1.7]),
        ([1, 1, 3, 20_000], 2, &[1.0, 1.0]),
        ([3, 1, 20, 40], 1, &[1e3, 1e-3]),
        ([1, 140, 9, 12], 4, &[1.0, 1.0, 1.0]),
        ([2, 5, 9, 12], 1, &[1e-3, 1e3, 1.0]),
    ] {
        let mut mask = Host::from_fn(shape, |_| 1.0);
        for _ in 0..zero_count {
            mask.values[rng.usize(..shape.iter().product::<usize>())] = 0.0;
        }
        assert_equals_search(&mask, &DistanceTransform::new().spacing(spacing), View::Uploaded);
    }
}

#[test]
fn distances_equal_scipy_and_opencv() {
    let transform = DistanceTransform::new;
    for (input, output, transform) in [
        ("mask", "distances_opencv", transform()),
        ("mask", "distances_signed", transform().spacing([1.5, 0.7]).signed()),
        ("volume", "distances_volume", transform().spacing([2.5, 0.8, 1.1])),
    ] {
        for (name, device) in devices() {
            let mask = read_mask_fixture(input).upload::<Int>(DType::U8, device);
            let actual = Host::download(transform.forward(mask));
            assert_relatively_close(&actual, &read_mask_fixture(output), (name, output));
        }
    }
}

#[test]
fn distance_transform_rejects_wrong_arguments_and_accepts_empty_batch() {
    let device = &devices()[0].1;
    let create_mask = |shape: [usize; 2]| Tensor::<2, Int>::ones([1, 1], device).expand(shape);
    let get_message = |spacing: &[f64], shape| {
        let transform = DistanceTransform::new().spacing(spacing);
        transform.try_forward(create_mask(shape)).unwrap_err().to_string()
    };
    for spacing in [&[1.0][..], &[1.0; 4], &[0.0, 1.0], &[f64::NAN, 1.0], &[1.0, 1e7]] {
        assert!(get_message(spacing, [2, 2]).starts_with("`spacing` is"), "{spacing:?}");
    }
    assert!(get_message(&[1.0; 3], [2, 2]).contains("rank is 2"));
    assert!(get_message(&[1.0; 2], [1 << 18, 2]).contains("at most 131072"));
    assert!(DistanceTransform::new().try_forward(Tensor::<2>::ones([2, 2], device)).is_err());
    for (name, device) in devices() {
        let mask = Tensor::<3, Int>::zeros([0, 4, 4], device);
        assert_eq!(mask.distance_transform().dims(), [0, 4, 4], "{name}");
    }
}
