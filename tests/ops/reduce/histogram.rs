use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;
use half::f16;

use super::input::{DTYPES, Input, LARGE_SHAPES, create_random_shape, list_unaligned_inputs};
use super::reference;
use crate::support::{Host, View, devices, sample_devices};

#[track_caller]
fn assert_counts(input: &Input, bins: usize, range: [f64; 2], expected: &Host) {
    for (name, device) in sample_devices(input.dtype) {
        let counts = match input.dtype.is_float() {
            false => input.upload::<Int>(device).histogram(bins, range),
            true => input.upload::<Float>(device).histogram(bins, range),
        };
        Host::download(counts).assert_close(expected, 0.0, (name, input, bins, range));
    }
}

#[track_caller]
pub fn check_histogram(input: &Input, bins: usize, range: [f64; 2]) {
    assert_counts(input, bins, range, &reference::compute_histogram(input, bins, range));
}

pub fn check_random_bins(shape: [usize; 4], dtype: DType, rng: &mut Rng) {
    let input = Input::random(shape, dtype, rng).insert_randomly(&[f64::NAN, f64::INFINITY], rng);
    let ranges = match dtype {
        DType::U8 => [[0.0, 256.0], [0.0, 255.0], [-3.5, 7.0], [10.1, 1000.0]],
        DType::U16 | DType::I16 => {
            [[0.0, 65_536.0], [-32_768.0, 32_767.0], [-1000.5, 5000.0], [7.0, 20_000.0]]
        }
        _ => [[0.0, 1.0], [-1.0, 1.0], [-0.7, 0.3], [0.1, 12.0]],
    };
    let choice_count = if shape[0] * shape[1] > 10 { 5 } else { 7 };
    check_histogram(
        &input,
        [1, 7, 10, 256, 1000, 5000, 70_000][rng.usize(..choice_count)],
        rng.choice(ranges).unwrap(),
    );
}

#[test]
fn histogram_matches_reference() {
    let rng = &mut Rng::with_seed(50);
    for dtype in DTYPES.into_iter().cycle().take(36) {
        check_random_bins(create_random_shape(rng), dtype, rng);
    }
}

#[test]
fn histogram_of_large_input_matches_reference() {
    let rng = &mut Rng::with_seed(51);
    for (shape, dtype) in
        LARGE_SHAPES.into_iter().flat_map(|shape| DTYPES.map(|dtype| (shape, dtype)))
    {
        check_random_bins(shape, dtype, rng);
    }
    for (shape, dtype) in [([1, 3, 400, 500], DType::U8), ([1, 70, 60, 80], DType::F16)] {
        let input = Input {
            view: View::ChannelsLast,
            ..Input::plain(Host::random(shape, dtype, rng), dtype)
        };
        check_histogram(&input, 256, [-0.5, 255.5]);
    }
}

#[test]
fn histogram_counts_unaligned_head_and_tail_once() {
    for input in list_unaligned_inputs() {
        check_histogram(&input, 256, [0.0, 256.0]);
        check_histogram(&input, 70_000, [0.0, 256.0]);
    }
}

#[test]
fn histogram_bins_values_next_to_edges_exactly() {
    for (bins, [low, high]) in [
        (10, [0.1, 1.1]),
        (255, [1.0, 2.0]),
        (999, [1e6, 1e6 + 3.0]),
        (1 << 20, [0.3, 7.0]),
        (65_536, [0.0, 65_536.0]),
        (400_001, [-0.7, 11.3]),
        (40_000, [1e6, 1e6 + 3.0]),
        (3, [-3.3, -0.3]),
    ] {
        let edges = (0..=bins).step_by(1 + bins / 2000).chain([bins]);
        let edges = edges.map(|index| (low + (high - low) * index as f64 / bins as f64) as f32);
        let values: Vec<_> = edges
            .flat_map(|edge| [edge.next_down(), edge, edge.next_up()])
            .map(f64::from)
            .collect();
        check_histogram(&Input::plain(Host::row(&values), DType::F32), bins, [low, high]);
    }
}

/// The f64 reference cannot resolve these values next to an inner edge.
#[test]
fn histogram_separates_subnormals_at_zero() {
    let values = [0f32.next_down(), -0.0, 0.0, 0f32.next_up()];
    for (name, device) in devices() {
        let counts = Tensor::<2>::from_floats([values], device).histogram(4, [-1.0, 1.0]);
        assert_eq!(counts.into_data(), TensorData::from([[0, 1, 3, 0]]), "{name}");
    }
}

/// One CPU thread gets enough pixels to count bit patterns, and then map those to bins.
#[test]
fn histogram_bins_every_f16_exactly() {
    let get_value = |[.., x]: [usize; 4]| f16::from_bits(x as u16).to_f64();
    let input = Input::plain(Host::from_fn([1, 1, 9, 1 << 16], get_value), DType::F16);
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for (bins, range) in [(100, [-1.0, 1.0]), (7, [0.0, 1e-5]), (1000, [-65_504.0, 65_504.0])] {
        one_thread.install(|| check_histogram(&input, bins, range));
    }
}

#[test]
fn histogram_handles_edge_cases() {
    let create_one_hot =
        |bin, bins| (0..bins).map(|index| f64::from(index == bin)).collect::<Vec<_>>();
    for (values, dtype, range, counts) in [
        (&[0.0, 0.5, 1.0, f64::NAN, 2.0][..], DType::F32, [0.0, 1.0], vec![1.0, 2.0]),
        (
            &[2.0, 6.0, 7.0, 2.0, 3.0, 0.0, 2.0, 2.0, 6.0, 255.0],
            DType::U8,
            [0.0, 12.0],
            vec![1.0, 5.0, 0.0, 2.0, 1.0, 0.0, 0.0],
        ),
        (&[0.7], DType::F32, [0.0, 1.0], create_one_hot(6, 10)),
        (&[1.0 - 2f64.powi(-11)], DType::F16, [0.0, 1.0], create_one_hot(4997, 5000)),
        (&[-1e-30, 0.0, -0.0, 1e-30], DType::F32, [-0.1, 0.1], vec![1.0, 3.0]),
        (&[-0.0], DType::F32, [0.0, 1e37], create_one_hot(0, 3)),
    ] {
        assert_counts(
            &Input::plain(Host::row(values), dtype),
            counts.len(),
            range,
            &Host::row(&counts),
        );
    }
    assert_counts(&Input::plain(Host::row(&[]), DType::F32), 2, [0.0, 1.0], &Host::row(&[0.0; 2]));
}

#[test]
fn counts_are_exact_above_f32_precision() {
    let len = (1 << 24) + 1;
    for (name, device) in devices() {
        let image = Tensor::<2, Int>::from_data(
            TensorData::new(vec![9u8; len], [1, len]),
            (device, DType::U8),
        );
        assert_eq!(
            image.clone().histogram(1, [0.0, 9.0]).into_scalar::<i32>(),
            16_777_217,
            "{name}"
        );
        assert_eq!(image.count_nonzero().into_scalar::<i32>(), 16_777_217, "{name}");
    }
}

/// A small image has small cubes, whose units would loop over more bins than Mesa's driver allows.
#[test]
fn histogram_of_small_u8_image_fills_maximum_bin_count() {
    let image = Host::random([1, 3, 9, 11], DType::U8, &mut Rng::with_seed(52));
    let input = Input { view: View::ChannelsLast, ..Input::plain(image, DType::U8) };
    check_histogram(&input, burn_imgproc::MAX_BINS, [0.0, 256.0]);
}
