//! Quantiles, and the statistics and histograms of volumes.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{ImageKind, Statistic};
use fastrand::Rng;

use crate::support::{Host, View, devices, gradient, sample_devices};

/// NumPy's `linear` method.
fn compute_quantile(mut values: Vec<f64>, probability: f64) -> f64 {
    if values.is_empty() || values.iter().any(|value| value.is_nan()) {
        return f64::NAN;
    }
    values.sort_by(f64::total_cmp);
    let rank = probability * (values.len() - 1) as f64;
    let [below, above] = [rank.floor(), rank.ceil()].map(|index| values[index as usize]);
    below + (above - below) * rank.fract()
}

fn run_quantiles<K: ImageKind>(
    layer: &Quantiles,
    images: Tensor<4, K>,
    mask: Option<&Host>,
) -> Host {
    let mask = mask.map(|mask| mask.upload::<Int>(DType::I32, &images.device()).bool());
    Host::download(match mask {
        Some(mask) => layer.forward(images.masked(mask)),
        None => layer.forward(images),
    })
}

fn check_quantiles(
    layer: &Quantiles,
    images: &Host,
    mask: Option<&Host>,
    dtype: DType,
    view: View,
) {
    let [count, depth, ..] = images.shape;
    let shape = [count, if layer.is_volume { 1 } else { depth }, 1, layer.probabilities.len()];
    let len = images.values.len() / (count * shape[1]);
    let expected = Host::from_fn(shape, |[n, z, _, index]| {
        let start = (n * shape[1] + z) * len;
        let selected =
            (start..start + len).filter(|&index| mask.is_none_or(|mask| mask.values[index] != 0.0));
        compute_quantile(
            selected.map(|index| images.values[index]).collect(),
            layer.probabilities[index],
        )
    });
    let epsilon = if dtype == DType::F64 { 1e-14 } else { 3e-7 };
    let scale = images.values.iter().fold(0f64, |scale, value| scale.max(value.abs()));
    for (name, device) in sample_devices(dtype) {
        let actual = match dtype.is_float() {
            true => run_quantiles(layer, view.upload::<Float>(images, dtype, device), mask),
            false => run_quantiles(layer, view.upload::<Int>(images, dtype, device), mask),
        };
        actual.assert_close(&expected, epsilon * scale, (name, dtype, view, layer, mask.is_some()));
    }
}

#[test]
fn quantiles_match_sorted_reference() {
    use DType::*;
    let rng = &mut Rng::with_seed(1);
    for dtype in [F32, F16, U8, I16, BF16, F64, U16].into_iter().cycle().take(42) {
        let (view, shape) = (
            View::random(rng),
            [rng.usize(1..3), rng.usize(1..5), rng.usize(1..40), rng.usize(1..90)],
        );
        let images = view.adapt_values(Host::random(shape, dtype, rng));
        let mask = rng
            .bool()
            .then(|| Host::from_fn(shape, |[n, z, ..]| f64::from(n + z != 2 && rng.bool())));
        let probabilities = [rng.f64(), 0.99, 0.0, 1.0, 0.5].into_iter().take(rng.usize(1..=5));
        let layer = Quantiles { is_volume: rng.bool(), ..Quantiles::new(probabilities) };
        check_quantiles(&layer, &images, mask.as_ref(), dtype, view);
    }
}

#[test]
fn quantiles_of_large_volume_with_ties_match_sorted_reference() {
    let rng = &mut Rng::with_seed(2);
    let volume = Host::from_fn([1, 7, 200, 304], |_| {
        if rng.bool() { 0.0 } else { f64::from(rng.i16(-999..999)) }
    });
    for dtype in [DType::F32, DType::F16, DType::I16] {
        check_quantiles(
            &Quantiles::new([0.01, 0.5, 0.995]).over_volume(),
            &volume,
            None,
            dtype,
            View::Dense,
        );
    }
}

#[test]
fn quantiles_are_nan_only_where_selected_pixel_is_nan() {
    let images =
        Host::from_fn(
            [1, 3, 2, 5],
            |[_, z, y, x]| if z > 0 && x == 3 { f64::NAN } else { (x * y) as f64 },
        );
    let mask = Host::from_fn(images.shape, |[_, z, _, x]| f64::from(z != 2 || x != 3));
    check_quantiles(&Quantiles::new([0.0, 0.7]), &images, Some(&mask), DType::F32, View::Dense);
}

#[test]
fn quantiles_reject_invalid_probabilities() {
    let image = Tensor::<2>::ones([2, 2], &devices()[0].1);
    for probabilities in [vec![], vec![50.0], vec![f64::NAN], vec![0.5; 1025]] {
        let message =
            Quantiles::new(probabilities).try_forward(image.clone()).unwrap_err().to_string();
        assert!(message.contains("`probabilities`"), "{message}");
    }
}

#[test]
fn volume_statistics_and_histogram_cover_three_axes() {
    let rng = &mut Rng::with_seed(3);
    let shape = [2, 3, 5, 7];
    let mut volumes = Host::from_fn(shape, |_| rng.u8(..4).into());
    volumes.values[2 * 35 + 3 * 7 + 4] = 9.0;
    volumes.values[105 + 35 + 6] = 9.0;
    let list_values = |index: usize| volumes.values[105 * index..][..105].iter();
    let means = Host::from_fn([2, 1, 1, 1], |[n, ..]| list_values(n).sum::<f64>() / 105.0);
    let counts = Host::from_fn([2, 1, 1, 4], |[n, _, _, bin]| {
        list_values(n).filter(|&&value| value == bin as f64).count() as f64
    });
    let positions = Host { shape: [2, 1, 1, 3], values: vec![2.0, 3.0, 4.0, 1.0, 0.0, 6.0] };
    for view in [View::Uploaded, View::Transposed, View::BatchSwapped] {
        for (name, device) in devices() {
            let input = view.upload::<Float>(&volumes, DType::F32, device);
            let statistics = input.clone().volume_statistics([Statistic::Mean, Statistic::MaxAt]);
            Host::download(statistics.mean.unwrap()).assert_close(&means, 1e-6, (name, view));
            Host::download(statistics.max_at.unwrap()).assert_close(&positions, 0.0, (name, view));
            Host::download(input.volume_histogram(4, [-0.5, 3.5])).assert_close(
                &counts,
                0.0,
                (name, view),
            );
        }
    }
    let weights = Host::from_fn([2, 1, 1, 1], |_| 105.0);
    for (name, device) in devices() {
        let compute_mean =
            |input: Tensor<4>| input.volume_statistics([Statistic::Mean]).mean.unwrap();
        gradient(&volumes, &weights, DType::F32, View::Dense, device, compute_mean).assert_close(
            &Host::from_fn(shape, |_| 1.0),
            1e-6,
            name,
        );
    }
}
