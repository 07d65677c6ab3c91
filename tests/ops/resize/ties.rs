//! The source pixel that each convention reads where a coordinate is on a pixel boundary.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Coordinates, ResizeOptions, Target};
use imgproc_plan::Taps;
use imgproc_plan::ops::resize::Samples;
use serde_json::{Value, from_value};

use super::runner::run;
use crate::support::{Host, View, devices, gradient};

fn build_column_taps(options: ResizeOptions, width: usize) -> Taps {
    let [_, columns] = options.plan([1, width], Samples::Float).unwrap().build_taps();
    columns
}

fn get_source_indices(resize: Resize, width: usize) -> Vec<usize> {
    build_column_taps(resize.options, width).windows().map(|window| window.first).collect()
}

/// A checksum of the resized rows for all `targets`, as in `tests/fixtures/resize_ties.py`.
fn compute_checksum(options: ResizeOptions, targets: &[Target], width: usize) -> u16 {
    let mut checksum = 0u16;
    for &target in targets {
        let is_skipped = match (target, options.coordinates) {
            _ if options.region.is_some() => width < 7,
            (Target::Scale([_, scale]), _) => scale * (width as f64) < 1.0,
            // ONNX Runtime ignores the `roi` of an axis that keeps its length, unlike the standard.
            (Target::Size([_, len]), Some(Coordinates::CropAndResize { .. })) => len == width,
            _ => false,
        };
        if is_skipped {
            continue;
        }
        for window in build_column_taps(ResizeOptions { target, ..options }, width).windows() {
            let terms = window.span().zip(window.weights);
            let sum: f64 = terms.map(|(x, &weight)| (x % 61) as f64 * f64::from(weight)).sum();
            let value = if window.weights.is_empty() { -1.0 } else { sum };
            // No exact value is near this rounding threshold, so f32 errors cannot cross it.
            checksum = checksum.wrapping_mul(31).wrapping_add((value + 1.50013) as u16);
        }
    }
    checksum
}

#[test]
fn presets_read_the_same_pixels_as_opencv_pillow_and_onnx_runtime() {
    let lines = include_str!("../../fixtures/resize_ties.jsonl").lines();
    let records: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let (sweep, cases) = records.split_first().unwrap();
    let [source_widths, output_widths] = ["source_widths", "output_widths"]
        .map(|key| from_value::<Vec<usize>>(sweep[key].clone()).unwrap());
    let scales: Vec<f64> = from_value(sweep["scales"].clone()).unwrap();
    let sizes: Vec<_> = output_widths.iter().map(|&width| Target::Size([2, width])).collect();
    let scales: Vec<_> = scales.iter().map(|&scale| Target::Scale([2.0, scale])).collect();

    let mut mismatches = Vec::new();
    for case in cases {
        let options = from_value(case["options"].clone()).unwrap();
        let targets = if case["target_kind"] == "size" { &sizes } else { &scales };
        for (index, &width) in source_widths.iter().enumerate() {
            if case["checksums"][index] != compute_checksum(options, targets, width) {
                mismatches.push(format!("{width}, {}, {}", case["target_kind"], case["options"]));
            }
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn presets_differ_from_exact_coordinates_only_at_ties() {
    for (like, coordinates, [width, output_width], expected_count) in [
        (Convention::OpenCv, Coordinates::Asymmetric, [640, 416], 16),
        (Convention::OpenCv, Coordinates::Asymmetric, [1280, 416], 16),
        (Convention::Pillow, Coordinates::HalfPixel, [1920, 224], 14),
    ] {
        let nearest = Resize::to([1, output_width]).nearest();
        let actual = get_source_indices(nearest.clone().like(like), width);
        let exact = get_source_indices(nearest.coordinates(coordinates), width);
        let count = actual.iter().zip(&exact).filter(|(actual, exact)| actual != exact).count();
        assert_eq!(count, expected_count, "{like:?} from {width}");
    }
}

#[test]
fn torch_and_cuda4dnn_multiply_by_an_f32_ratio() {
    let get_index = |like, [width, output_width]: [usize; 2], x: usize| {
        get_source_indices(Resize::to([1, output_width]).nearest().like(like), width)[x]
    };
    // The exact coordinates are 13 and 7. Only the first is lost in f32, and only the second in f64.
    for like in [Convention::Torch, Convention::Cuda4dnn] {
        assert_eq!([get_index(like, [26, 22], 11), get_index(like, [14, 18], 9)], [12, 7]);
    }
    let like = Convention::OpenCv;
    assert_eq!([get_index(like, [26, 22], 11), get_index(like, [14, 18], 9)], [13, 6]);
}

#[test]
fn region_of_whole_pixels_resolves_ties_like_a_slice() {
    for like in [Convention::OpenCv, Convention::Torch] {
        let nearest = Resize::to([1, 416]).nearest().like(like);
        let expected = get_source_indices(nearest.clone(), 640).into_iter().map(|x| x + 9);
        let actual = get_source_indices(nearest.region([0.0, 9.0], [1.0, 640.0]), 700);
        assert_eq!(actual, expected.collect::<Vec<_>>(), "{like:?}");
    }
}

#[test]
fn long_rows_resolve_ties_and_keep_small_tables_at_exact_ratios() {
    let opencv = Resize::to([1, 26_000]).nearest().like(Convention::OpenCv);
    let expected = (0..26_000).map(|x| (f64::from(x) * (1.0 / 0.65)) as usize);
    assert_eq!(get_source_indices(opencv, 40_000), expected.collect::<Vec<_>>());

    use Convention::{Onnx, OpenCv, Pillow, Torch};
    for like in [OpenCv, Pillow, Torch, Onnx] {
        for (width, scale) in [(20_000, 2.0), (40_000, 0.5), (1 << 24, 3.0)] {
            let options = Resize::scales([1.0, scale]).nearest().like(like).options;
            assert!(build_column_taps(options, width).entries().len() < 100, "{like:?} {scale}");
        }
    }
}

#[test]
fn resize_gradient_and_preprocess_use_the_tie_rule_on_every_device() {
    let resize = Resize::to([18, 18]).nearest().like(Convention::OpenCv);
    let to_source = |index: usize| if index == 9 { 6 } else { index * 14 / 18 };
    let image = Host::from_fn([1, 3, 14, 14], |[.., y, x]| (14 * y + x) as f64);
    let expected =
        Host::from_fn([1, 3, 18, 18], |[n, c, y, x]| image.get([n, c, to_source(y), to_source(x)]));
    let count_reads = |source| (0..18).filter(|&index| to_source(index) == source).count() as f64;
    let read_counts = Host::from_fn(image.shape, |[.., y, x]| count_reads(y) * count_reads(x));
    let ones = Host::from_fn(expected.shape, |_| 1.0);
    let pixels: Vec<u8> = image.permuted([0, 2, 3, 1]).values.iter().map(|&v| v as u8).collect();

    for (name, device) in devices() {
        run(&image, &resize, DType::U8, View::Dense, device).assert_close(&expected, 0.0, name);
        gradient(&image, &ones, DType::F32, View::Dense, device, |x: Tensor<4>| x.resize(&resize))
            .assert_close(&read_counts, 0.0, name);
        let frames = Frames::upload([(pixels.clone(), [14, 14])], device).unwrap();
        let batch = Preprocess::new(&resize).scale(1.0).forward(frames);
        Host::download(batch.images).assert_close(&expected, 0.0, name);
    }
}
