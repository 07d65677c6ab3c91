//! Labels against a flood fill.

use burn::prelude::*;
use burn::tensor::{DType, capture};
use burn_imgproc::ImageKind;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::{CONNECTIVITIES, label};
use crate::support::kernels::gpu_devices;
use crate::support::masks::{download_values, generate_mask, generate_shape, upload_mask};
use crate::support::{Host, View, devices, get_devices_supporting};

/// Whether the pixel at a row and a column is set.
type Pattern<'a> = &'a dyn Fn(usize, usize) -> bool;

#[track_caller]
fn assert_labels_equal_flood_fill<K: ImageKind>(
    mask: &Host,
    connectivity: Connectivity,
    upload: impl Fn(&Device) -> Tensor<4, K>,
    context: impl std::fmt::Debug,
) {
    let (labels, counts) = label(mask, connectivity);
    for (name, device) in devices() {
        let actual = upload(device).connected_components(connectivity);
        let context = (name, connectivity, &context);
        assert_eq!(actual.labels.dtype(), DType::I32);
        Host::download(actual.labels).assert_close(&labels, 0.0, context);
        download_values(actual.counts).assert_close(&counts, 0.0, context);
    }
}

#[test]
fn labels_of_masks_equal_flood_fill() {
    for seed in 0..100 {
        let (rng, connectivity) = (&mut Rng::with_seed(seed), CONNECTIVITIES[seed as usize % 5]);
        let view = View::random(rng);
        let shape = generate_shape(connectivity.axis_count() == 3, rng);
        let mask = view.adapt_values(generate_mask(shape, 1, rng));
        let upload = |device: &Device| upload_mask(&mask, view, device);
        assert_labels_equal_flood_fill(&mask, connectivity, upload, (seed, view));
    }
}

#[test]
fn labels_of_label_maps_equal_flood_fill() {
    for seed in 0..60 {
        let (rng, connectivity) = (&mut Rng::with_seed(seed), CONNECTIVITIES[seed as usize % 5]);
        let view =
            rng.choice([View::Uploaded, View::Dense, View::Transposed, View::Sliced]).unwrap();
        let shape = generate_shape(connectivity.axis_count() == 3, rng);
        let mut map = generate_mask(shape, rng.u8(1..4), rng);
        // These values differ only in bits that a narrower type would drop.
        let (dtype, factor) = rng.choice([(DType::U8, 64.0), (DType::I32, -65536.0)]).unwrap();
        map.values.iter_mut().for_each(|value| *value *= factor);
        let upload = |device: &Device| view.upload::<Int>(&map, dtype, device);
        assert_labels_equal_flood_fill(&map, connectivity, upload, (seed, view, dtype));
    }
}

#[test]
fn label_ops_use_all_bits_of_i64_labels() {
    let (high, low) = (2f64.powi(32), 1.0);
    let rows = [[high, high, low, 0.0], [high + low, high, 0.0, -high]];
    let map = Host::from_fn([1, 1, 2, 4], |[.., y, x]| rows[y][x]);
    for (name, device) in get_devices_supporting(DType::I64) {
        let input = map.upload::<Int>(DType::I64, device);
        let labels = input.clone().connected_components(Connectivity::Eight).labels;
        assert_eq!(
            Host::download(labels).values,
            [1.0, 1.0, 2.0, 0.0, 3.0, 1.0, 0.0, 4.0],
            "{name}"
        );
        let largest = Host::download(input.clone().keep_largest(1, Connectivity::Eight));
        assert_eq!(largest.values, [high, high, 0.0, 0.0, 0.0, high, 0.0, 0.0], "{name}");
        assert_eq!(download_values(input.clone().regions(1).areas).values, [1.0], "{name}");
        assert_eq!(Host::download(input.distance_transform()).values[5], 1.0, "{name}");
    }
}

#[test]
fn labels_of_spiral_checkerboard_and_comb_equal_flood_fill() {
    let shape @ [.., height, width] = [1, 1, 330, 800];
    let is_in_spiral = |y: usize, x: usize| {
        let ring = y.min(x).min(height - 1 - y).min(width - 1 - x);
        ring.is_multiple_of(2) != (y == x + 1 && x == ring)
    };
    let patterns: [(&str, Pattern); 5] = [
        ("spiral", &is_in_spiral),
        ("checkerboard", &|y, x| (y + x) % 2 == 0),
        ("comb", &|y, x| x % 2 == 0 || y == height - 1),
        ("full", &|_, _| true),
        ("empty", &|_, _| false),
    ];
    for (name, is_set) in patterns {
        let mask = Host::from_fn(shape, |[.., y, x]| is_set(y, x).into());
        for connectivity in [Connectivity::Four, Connectivity::Eight] {
            let upload = |device: &Device| upload_mask(&mask, View::Uploaded, device);
            assert_labels_equal_flood_fill(&mask, connectivity, upload, name);
        }
    }
}

#[test]
fn labels_of_many_tiny_images_and_long_lines_equal_flood_fill() {
    let rng = &mut Rng::with_seed(1);
    // The last has more blocks than the second level of the prefix sum has units.
    for shape in [[700, 1, 5, 7], [1, 1, 2, 40_000], [1, 1, 270_000, 1]] {
        let mask = Host::from_fn(shape, |_| rng.bool().into());
        let upload = |device: &Device| upload_mask(&mask, View::Dense, device);
        assert_labels_equal_flood_fill(&mask, Connectivity::Eight, upload, shape);
    }
}

#[test]
fn labels_with_regions_replay_from_captured_graph() {
    let mask = generate_mask([2, 1, 40, 64], 1, &mut Rng::with_seed(3));
    for (name, device) in gpu_devices() {
        let mask = upload_mask(&mask, View::Uploaded, device);
        let measure = || mask.clone().connected_components(Connectivity::Eight).regions(50).boxes;
        let expected = download_values(measure());
        let mut graph = capture(device, measure);
        assert!(graph.is_hardware(), "{name}: the capture fell back to the closure");
        // SAFETY: `mask` outlives the graph, and only this thread uses the graph's tensors.
        download_values(unsafe { graph.replay() }.clone()).assert_close(&expected, 0.0, name);
    }
}
