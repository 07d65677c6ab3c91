//! Region statistics against sums in f64, and rectangles against a search of all pairs of points.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::RegionIntensities;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::label;
use crate::support::masks::{
    download_values, generate_mask, generate_shape, get_image_size, to_coordinates, upload_labels,
};
use crate::support::{Host, View, devices};

/// The coordinates of a pixel, and its index in the batch.
type Pixel = (Vec<f64>, usize);

/// The pixels of each row of the table.
fn collect_regions(labels: &Host, properties: &RegionProperties) -> Vec<Vec<Pixel>> {
    let RegionProperties { capacity, axis_count } = *properties;
    let size = get_image_size(labels, axis_count);
    let pixel_count: usize = size.iter().product();
    let mut regions = vec![Vec::new(); labels.values.len() / pixel_count * capacity];
    for (index, &label) in labels.values.iter().enumerate() {
        if (1.0..=capacity as f64).contains(&label) {
            let coordinates = to_coordinates(index % pixel_count, size).map(|value| value as f64);
            regions[index / pixel_count * capacity + label as usize - 1]
                .push((coordinates[3 - axis_count..].to_vec(), index));
        }
    }
    regions
}

/// The mean, minimum and maximum of `get_value`, or zeros without pixels.
fn summarize(pixels: &[Pixel], get_value: impl Fn(&Pixel) -> f64) -> [f64; 3] {
    let values = || pixels.iter().map(&get_value);
    let mean = values().sum::<f64>() / pixels.len().max(1) as f64;
    [Some(mean), values().reduce(f64::min), values().reduce(f64::max)]
        .map(Option::unwrap_or_default)
}

fn assert_geometry_equals_reference(labels: &Host, properties: &RegionProperties, view: View) {
    let (regions, axes) = (collect_regions(labels, properties), 0..properties.axis_count);
    let [mut areas, mut boxes, mut centroids, mut covariances, mut scales] =
        [const { Vec::new() }; 5];
    for pixels in &regions {
        let summaries: Vec<_> =
            axes.clone().map(|a| summarize(pixels, |pixel| pixel.0[a])).collect();
        let get_side =
            |[_, min, max]: &[f64; 3]| if pixels.is_empty() { 0.0 } else { max - min + 1.0 };
        areas.push(pixels.len() as f64);
        boxes
            .extend(summaries.iter().map(|[_, min, _]| *min).chain(summaries.iter().map(get_side)));
        centroids.extend(summaries.iter().map(|[mean, ..]| mean));
        for (a, b) in axes.clone().flat_map(|a| axes.clone().map(move |b| (a, b))) {
            let center = |pixel: &Pixel, axis: usize| pixel.0[axis] - summaries[axis][0];
            covariances.push(summarize(pixels, |pixel| center(pixel, a) * center(pixel, b))[0]);
            scales.push(get_side(&summaries[a]) * get_side(&summaries[b]));
        }
    }
    let pixel_count = get_image_size(labels, properties.axis_count).iter().product();
    let counts: Vec<_> = labels
        .values
        .chunks(pixel_count)
        .map(|image| image.iter().fold(0.0, |a, &b| b.max(a)))
        .collect();
    for (name, device) in devices() {
        let actual = properties.forward(upload_labels(labels, view, device));
        let context = (name, labels.shape, properties, view);
        let get_tolerance = |index: usize| 2e-7 * centroids[index] + 2e-7;
        download_values(actual.centroids().unwrap()).assert_within(
            &Host::row(&centroids),
            get_tolerance,
            context,
        );
        let get_tolerance = |index: usize| 2e-7 * scales[index];
        download_values(actual.covariances().unwrap()).assert_within(
            &Host::row(&covariances),
            get_tolerance,
            context,
        );
        download_values(actual.counts).assert_close(&Host::row(&counts), 0.0, context);
        download_values(actual.areas).assert_close(&Host::row(&areas), 0.0, context);
        download_values(actual.boxes).assert_close(&Host::row(&boxes), 0.0, context);
    }
}

/// Components for an even `seed`, and otherwise scattered labels, some of them negative.
fn generate_labels(seed: u64, axis_count: usize, rng: &mut Rng) -> Host {
    let shape = generate_shape(axis_count == 3, rng);
    if seed.is_multiple_of(2) {
        let connectivity = if axis_count == 3 { Connectivity::Six } else { Connectivity::Eight };
        return label(&generate_mask(shape, 1, rng), connectivity).0;
    }
    let labels = generate_mask(shape, rng.choice([3, 200]).unwrap(), rng);
    Host::from_fn(shape, |index| if labels.get(index) == 2.0 { -2.0 } else { labels.get(index) })
}

#[test]
fn region_geometry_equals_reference() {
    for seed in 0..36 {
        let (rng, axis_count) = (&mut Rng::with_seed(seed), if seed % 3 == 0 { 3 } else { 2 });
        let labels = generate_labels(seed, axis_count, rng);
        let properties =
            RegionProperties { capacity: rng.choice([1, 20, 400]).unwrap(), axis_count };
        // CUDA and Mesa both get aligned rows from `Sliced`, and unaligned ones from `Transposed`.
        let view = if seed % 3 == 1 { View::Transposed } else { View::Sliced };
        assert_geometry_equals_reference(&labels, &properties, view);
    }
}

#[test]
fn region_moments_stay_accurate_far_from_origin() {
    let labels = Host::from_fn([1, 1, 2, 200_000], |[.., y, x]| match x {
        ..199_990 => 1.0,
        _ => (2 + (x + y) % 3) as f64,
    });
    assert_geometry_equals_reference(&labels, &RegionProperties::new(4), View::Uploaded);
}

fn download_intensities(intensities: RegionIntensities) -> [Host; 3] {
    [intensities.mean, intensities.min, intensities.max].map(download_values)
}

#[test]
fn region_intensities_equal_reference_with_same_bits_on_each_run() {
    for seed in 0..12 {
        let (rng, axis_count) = (&mut Rng::with_seed(seed), if seed % 3 == 0 { 3 } else { 2 });
        let labels = generate_labels(seed, axis_count, rng);
        let properties = RegionProperties { capacity: 150, axis_count };
        // The magnitude differs between regions by far more than a shared fixed-point format holds.
        let get_scale = |label: f64| 2f64.powi(30 * (label as i32 % 5) - 60);
        let noise = Host::random(labels.shape, DType::F32, rng);
        let values = Host::from_fn(labels.shape, |index| {
            noise.get(index) * get_scale(labels.get(index).abs())
        });
        let summaries: Vec<_> = (collect_regions(&labels, &properties).iter())
            .map(|pixels| summarize(pixels, |pixel| values.values[pixel.1]))
            .collect();
        let [mean, min, max] = [0, 1, 2].map(|index| {
            Host::row(&summaries.iter().map(|summary| summary[index]).collect::<Vec<_>>())
        });
        for (name, device) in devices() {
            let regions = properties.forward(upload_labels(&labels, View::Sliced, device));
            let values = View::Transposed.upload::<Float>(&values, DType::F32, device);
            let measure = || download_intensities(regions.intensities(values.clone()).unwrap());
            let actual = measure();
            let get_tolerance = |index: usize| 4e-7 * get_scale((index % 150 + 1) as f64);
            actual[0].assert_within(&mean, get_tolerance, (name, seed));
            actual[1].assert_close(&min, 0.0, (name, seed));
            actual[2].assert_close(&max, 0.0, (name, seed));
            assert_eq!(measure()[0].values, actual[0].values, "{name}");
        }
    }
}

#[test]
fn region_intensities_propagate_non_finite_values_and_accept_u8() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    let labels = Host::row(&[1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 4.0, 4.0, 5.0, 5.0, 0.0, 0.0]);
    let floats = [1.0, nan, 1.0, infinity, -infinity, 1.0, infinity, -infinity, 2.0, 3.0, nan, nan];
    let expected = [
        [nan, infinity, -infinity, nan, 2.5],
        [nan, 1.0, -infinity, -infinity, 2.0],
        [nan, infinity, 1.0, infinity, 3.0],
    ];
    for (name, device) in devices() {
        let bytes = labels.upload::<Int>(DType::U8, device);
        let regions = bytes.clone().regions(5);
        let actual = regions.intensities(Host::row(&floats).upload::<Float>(DType::F32, device));
        for (actual, expected) in download_intensities(actual.unwrap()).iter().zip(expected) {
            actual.assert_close(&Host::row(&expected), 0.0, name);
        }
        let means = download_values(regions.intensities(bytes).unwrap().mean);
        assert_eq!(means.values, [1.0, 2.0, 3.0, 4.0, 5.0], "{name}");
    }
}

/// The lowest and highest projection of `points`, which are `[x, y]`, on both axes of a rotation.
fn project_points(points: &[[f64; 2]], radians: f64) -> [[f64; 2]; 2] {
    let (sin, cos) = radians.sin_cos();
    [[cos, sin], [-sin, cos]].map(|[dx, dy]| {
        let projections = points.iter().map(|[x, y]| x * dx + y * dy);
        projections
            .fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
    })
}

/// The minimum area of a rectangle around `pixels` that is parallel to a line through two of them.
fn find_min_area(pixels: &[Pixel]) -> (Vec<[f64; 2]>, f64) {
    let rows = pixels.chunk_by(|a, b| a.0[0] == b.0[0]);
    let points: Vec<_> = rows
        .flat_map(|row| [&row[0].0, &row[row.len() - 1].0].map(|point| [point[1], point[0]]))
        .collect();
    let mut angles: Vec<_> = (points.iter())
        .flat_map(|a| points.iter().map(move |b| (b[1] - a[1]).atan2(b[0] - a[0])))
        .filter(|&angle| angle >= 0.0)
        .collect();
    angles.sort_by(f64::total_cmp);
    angles.dedup();
    let get_area =
        |angle| project_points(&points, angle).map(|[low, high]| high - low).iter().product();
    let min_area = angles.into_iter().map(get_area).fold(f64::MAX, f64::min);
    (points, min_area)
}

#[test]
fn rotated_boxes_enclose_regions_with_minimum_area() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (labels, properties) = (generate_labels(seed, 2, rng), RegionProperties::new(60));
        let regions = collect_regions(&labels, &properties);
        let references: Vec<_> = regions.iter().map(|pixels| find_min_area(pixels)).collect();
        let mut cpu_boxes = None;
        for (name, device) in devices() {
            let table = properties.forward(upload_labels(&labels, View::Sliced, device));
            let boxes = download_values(table.rotated_boxes().unwrap());
            for (&row, (points, min_area)) in
                boxes.values.as_chunks::<5>().0.iter().zip(&references)
            {
                let ([x, y, width, height, angle], context) = (row, (name, seed, row, points));
                if points.is_empty() {
                    assert_eq!(row, [0.0; 5], "{context:?}");
                    continue;
                }
                assert!((-90.0..0.0).contains(&angle), "{context:?}");
                assert!(
                    (width * height - min_area).abs() <= 1e-5 * min_area + 1e-9,
                    "{min_area}: {context:?}"
                );
                let centered: Vec<_> =
                    points.iter().map(|point| [point[0] - x, point[1] - y]).collect();
                let extents =
                    Host::row(project_points(&centered, angle.to_radians()).as_flattened());
                let sides = Host::row(&[-width, width, -height, height].map(|side| side / 2.0));
                extents.assert_close(&sides, 1e-3, context);
            }
            boxes.assert_close(cpu_boxes.get_or_insert_with(|| boxes.clone()), 1e-3, (name, seed));
        }
    }
}
