//! bf16, f64, u16 and i16, on each device that has them.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::histogram::{check_histogram, check_random_bins};
use super::input::{Input, SCOPES, create_random_shape};
use super::statistics::check_statistics;
use crate::support::{Host, View, get_devices_supporting, gradient, tolerance};

/// Small images, and one that takes two passes and has unaligned rows.
fn list_shapes(small_count: usize, rng: &mut Rng) -> Vec<[usize; 4]> {
    (0..small_count).map(|_| create_random_shape(rng)).chain([[1, 1, 290, 1101]]).collect()
}

fn check_random_cases(dtype: DType, small_count: usize, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let special = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
    for shape in list_shapes(small_count, rng) {
        let input = Input::random(shape, dtype, rng).insert_randomly(&special, rng);
        for scope in SCOPES {
            check_statistics(&input, &Reduce { statistics: Statistic::ALL.into(), scope });
        }
        check_random_bins(shape, dtype, rng);
    }
}

#[test]
fn reductions_of_bf16_match_reference() {
    check_random_cases(DType::BF16, 6, 220);
}

#[test]
fn reductions_of_f64_match_reference() {
    check_random_cases(DType::F64, 4, 221);
}

#[test]
fn reductions_of_u16_match_reference() {
    check_random_cases(DType::U16, 6, 222);
}

#[test]
fn reductions_of_i16_match_reference() {
    check_random_cases(DType::I16, 6, 223);
}

#[test]
fn statistics_of_large_bf16_and_f64_values_are_finite() {
    use Statistic::*;
    for (dtype, value) in [(DType::BF16, 2f64.powi(127)), (DType::F64, 2f64.powi(900))] {
        let input = Input::plain(Host::from_fn([1, 1, 40, 64], |_| value), dtype);
        for scope in SCOPES {
            check_statistics(&input, &Reduce { statistics: vec![Mean, Variance, Max], scope });
        }
    }
}

#[test]
fn statistics_of_f64_handle_ties_non_finite_values_and_empty_masks() {
    let (nan, infinity, above_one) = (f64::NAN, f64::INFINITY, 1f64.next_up());
    let rows = [
        [1.0, above_one, above_one, 1.0],
        [1e-300, nan, 0.0, nan],
        [infinity; 4],
        [2.0, -infinity, 0.0, 3.0],
        [5.0; 4],
    ];
    let image = Host { shape: [1, 1, rows.len(), 4], values: rows.concat() };
    let mask = Host::from_fn(image.shape, |[.., y, _]| f64::from(y < 4));
    let input = Input { mask: Some((mask, View::Dense)), ..Input::plain(image, DType::F64) };
    // The reference's mean of the first row is rounded, so its variance is not exact.
    let statistics =
        Statistic::ALL.into_iter().filter(|&statistic| statistic != Statistic::Variance);
    check_statistics(&input, &Reduce::new(statistics).to_column());
    let other_rows =
        Input::plain(Host { shape: [1, 1, 4, 4], values: rows[1..].concat() }, DType::F64);
    check_statistics(&other_rows, &Reduce::new([Statistic::Variance]).to_column());
}

#[test]
fn histogram_bins_f64_values_next_to_edges_exactly() {
    for (bins, [low, high]) in [(10, [0.1, 1.1]), (999, [1e6, 1e6 + 3.0]), (3, [-3.3, -0.3])] {
        let edges = (0..=bins).map(|index| low + (high - low) * index as f64 / bins as f64);
        let values: Vec<_> =
            edges.flat_map(|edge| [edge.next_down(), edge, edge.next_up()]).collect();
        check_histogram(&Input::plain(Host::row(&values), DType::F64), bins, [low, high]);
    }
}

#[test]
fn statistics_of_bf16_f64_and_u16_have_documented_dtypes() {
    use DType::{BF16, F32, F64, U16};
    for (dtype, expected) in [(BF16, [F32, BF16]), (F64, [F64, F64]), (U16, [F32, F32])] {
        for (name, device) in get_devices_supporting(dtype) {
            let (image, reduce) =
                (Host::row(&[1.0, 2.0]), Reduce::new([Statistic::Mean, Statistic::Max]));
            let outputs = match dtype {
                U16 => reduce.forward(image.upload::<Int>(dtype, device)),
                _ => reduce.forward(image.upload::<Float>(dtype, device)),
            };
            assert_eq!(
                [outputs.mean, outputs.max].map(|output| output.unwrap().dtype()),
                expected,
                "{name}"
            );
        }
    }
}

#[test]
fn gradients_of_bf16_and_f64_statistics_match_definition() {
    let rng = &mut Rng::with_seed(224);
    for dtype in [DType::BF16, DType::F64] {
        let (image, weights) = (Host::random([1, 1, 3, 7], dtype, rng), Host::row(&[3.0]));
        let mean = image.values.iter().sum::<f64>() / 21.0;
        let maximum = image.values.iter().copied().fold(f64::MIN, f64::max);
        let expected = Host::from_fn(image.shape, |index| {
            let value = image.get(index);
            3.0 * (2.0 * (value - mean) / 21.0 + f64::from(value == maximum))
        });
        for (name, device) in get_devices_supporting(dtype) {
            let compute_loss =
                |input: Tensor<4>| input.clone().image_variance().cast(dtype) + input.image_max();
            gradient(&image, &weights, dtype, View::Dense, device, compute_loss).assert_close(
                &expected,
                tolerance(dtype),
                (name, dtype),
            );
        }
    }
}

/// A CPU task with enough 16-bit pixels counts their bit patterns instead of computing each bin.
#[test]
fn histogram_of_large_16_bit_image_matches_reference() {
    let rng = &mut Rng::with_seed(224);
    for (dtype, range) in [(DType::BF16, [-0.7, 0.9]), (DType::I16, [-9000.0, 40_000.0])] {
        let input = Input::plain(Host::random([1, 1, 1100, 2000], dtype, rng), dtype);
        check_histogram(&input, 1000, range);
    }
}
