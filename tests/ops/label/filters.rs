//! The filters against a flood fill.

use std::cmp::Reverse;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::{CONNECTIVITIES, find_components};
use crate::support::masks::{
    download_mask, generate_mask, generate_shape, get_image_size, to_coordinates, upload_mask,
};
use crate::support::{Host, View, devices};

fn apply_filter(mask: &Host, filter: &ComponentFilter) -> Host {
    let axis_count = filter.connectivity.axis_count();
    let size = get_image_size(mask, axis_count);
    let is_on_border = |&index: &usize| {
        let coordinates = to_coordinates(index % size.iter().product::<usize>(), size);
        (3 - axis_count..3).any(|axis| [0, size[axis] - 1].contains(&coordinates[axis]))
    };
    let fills_holes = filter.operation == ComponentOperation::FillHoles;
    let background = Host::from_fn(mask.shape, |index| (mask.get(index) == 0.0).into());
    let mut output = mask.clone();
    for mut components in
        find_components(if fills_holes { &background } else { mask }, filter.connectivity)
    {
        components.sort_by_key(|pixels| Reverse(pixels.len()));
        for (rank, pixels) in components.iter().enumerate() {
            let is_changed = match filter.operation {
                ComponentOperation::RemoveSmall(min_area) => pixels.len() < min_area,
                ComponentOperation::KeepLargest(count) => rank >= count,
                _ => pixels.iter().any(is_on_border) != fills_holes,
            };
            for &pixel in pixels.iter().filter(|_| is_changed) {
                output.values[pixel] = fills_holes.into();
            }
        }
    }
    output
}

fn generate_filter(seed: u64, rng: &mut Rng) -> ComponentFilter {
    let count = rng.choice([0, 1, 2, 3, 7, 300, usize::MAX]).unwrap();
    let operations = [
        ComponentOperation::RemoveSmall(count),
        ComponentOperation::KeepLargest(count),
        ComponentOperation::ClearBorder,
        ComponentOperation::FillHoles,
    ];
    ComponentFilter::new(operations[seed as usize % 4], CONNECTIVITIES[seed as usize % 5])
}

#[test]
fn filters_of_masks_equal_flood_fill() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let filter = generate_filter(seed, rng);
        let view = rng.choice([View::Uploaded, View::Dense, View::Transposed]).unwrap();
        let mask =
            generate_mask(generate_shape(filter.connectivity.axis_count() == 3, rng), 1, rng);
        let expected = apply_filter(&mask, &filter);
        for (name, device) in devices() {
            let actual = download_mask(filter.forward(upload_mask(&mask, view, device)));
            actual.assert_close(&expected, 0.0, (name, seed, view, &filter));
        }
    }
}

#[test]
fn filters_of_label_maps_keep_values_and_dtype() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let filter = generate_filter(seed, rng);
        let dtype = [DType::U8, DType::I32, DType::I64][seed as usize % 3];
        let map = generate_mask(generate_shape(filter.connectivity.axis_count() == 3, rng), 3, rng);
        let expected = apply_filter(&map, &filter);
        for (name, device) in devices() {
            if dtype == DType::I64 && !device.supports_dtype(dtype) {
                continue;
            }
            let actual = filter.forward(View::Dense.upload::<Int>(&map, dtype, device));
            assert_eq!(actual.dtype(), dtype);
            Host::download(actual).assert_close(&expected, 0.0, (name, seed, dtype, &filter));
        }
    }
}

#[test]
fn keep_largest_breaks_ties_among_many_components_in_raster_order() {
    let rng = &mut Rng::with_seed(2);
    let mask = Host::from_fn([2, 1, 300, 300], |_| (rng.f64() < 0.3).into());
    for count in [1, 257, 5000, 9000] {
        let filter =
            ComponentFilter::new(ComponentOperation::KeepLargest(count), Connectivity::Four);
        let expected = apply_filter(&mask, &filter);
        for (name, device) in devices() {
            let mask = upload_mask(&mask, View::Uploaded, device);
            let actual = download_mask(mask.keep_largest(count, Connectivity::Four));
            actual.assert_close(&expected, 0.0, (name, count));
        }
    }
}
