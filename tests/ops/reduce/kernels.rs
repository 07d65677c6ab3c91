//! Each kernel against the reference, with the device's limits and with WebGPU's minimum.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::extension::get_pixel_type;
use burn_imgproc::{Bins, Scope, Statistic};
use fastrand::Rng;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::ops::reduce::{
    HistogramAlgorithm, StatisticsAlgorithm, compute_histogram, compute_histogram_with,
    compute_statistics_with,
};
use imgproc_plan::ops::reduce::ReducePlan;

use super::input::Input;
use super::reference::{self, Expectation};
use crate::support::kernels::{gpu_devices, run_kernel, to_webgpu_minimum};
use crate::support::{Host, View};

/// The outputs of `op` on each GPU, with both sets of limits.
fn run_with_each_limits(
    input: &Input,
    output_dtype: DType,
    op: impl Fn(&KernelClient, &TensorHandle) -> TensorHandle,
) -> Vec<((&'static str, bool), Host)> {
    let cases = gpu_devices().flat_map(|device| [(device, false), (device, true)]);
    let run_case = |(&(name, ref device), is_minimal): (&(&'static str, Device), bool)| {
        let op = |client: &KernelClient, image| match is_minimal {
            true => op(&to_webgpu_minimum(client), &image),
            false => op(client, &image),
        };
        let Input { image, dtype, view, .. } = input;
        let output = match dtype {
            DType::U8 => run_kernel(view.upload::<Int>(image, *dtype, device), output_dtype, op),
            _ => run_kernel(view.upload::<Float>(image, *dtype, device), output_dtype, op),
        };
        ((name, is_minimal), output)
    };
    cases.map(run_case).collect()
}

#[test]
fn each_statistics_algorithm_matches_reference() {
    use StatisticsAlgorithm::*;
    let rng = &mut Rng::with_seed(80);
    for (size, algorithm) in [([30, 44], SinglePass), ([30, 44], TwoPass), ([300, 440], TwoPass)] {
        let input =
            Input::plain(Host::random([1, 2, size[0], size[1]], DType::F32, rng), DType::F32);
        let (requested, pixel) =
            (Statistic::ALL.into_iter().collect(), get_pixel_type(DType::F32).unwrap());
        let plan = ReducePlan::new(requested, Scope::Image, size, pixel).unwrap();
        for (statistic, dtype) in
            [(Statistic::Variance, DType::F32), (Statistic::MaxAt, DType::I32)]
        {
            let expectation = Expectation::new(&input, Scope::Image, statistic);
            let outputs = run_with_each_limits(&input, dtype, |client, image| {
                let single_pass = compute_statistics_with(client, image, None, &plan, SinglePass);
                assert_eq!(single_pass.is_ok(), size == [30, 44]);
                let mut outputs =
                    compute_statistics_with(client, image, None, &plan, algorithm).unwrap();
                outputs[statistic as usize].take().unwrap()
            });
            for (device, actual) in outputs {
                expectation.assert_matches(&actual, (device, size, algorithm, statistic));
            }
        }
    }
}

/// The cube of a small image is one plane, whose size the forced limits double.
#[test]
fn histogram_of_small_image_matches_reference_with_each_plane_size() {
    let input =
        Input::plain(Host::random([2, 3, 9, 13], DType::F32, &mut Rng::with_seed(82)), DType::F32);
    let plan = Bins { count: 100, range: [-1.0, 1.0] }.plan().unwrap();
    let expected = reference::compute_histogram(&input, 100, [-1.0, 1.0]);
    let run =
        |client: &KernelClient, image: &TensorHandle| compute_histogram(client, image, None, &plan);
    for (device, actual) in run_with_each_limits(&input, DType::I32, run) {
        actual.assert_close(&expected, 0.0, device);
    }
}

#[test]
fn each_histogram_algorithm_matches_reference() {
    use HistogramAlgorithm::*;
    let rng = &mut Rng::with_seed(81);
    for (dtype, view, range, algorithms) in [
        (DType::U8, View::Dense, [3.5, 250.0], &[SharedIntensities, SharedBins, GlobalBins][..]),
        (DType::F32, View::ChannelsLast, [-0.9, 0.7], &[SharedBins, GlobalBins]),
    ] {
        let input =
            Input { view, ..Input::plain(Host::random([1, 3, 171, 333], dtype, rng), dtype) };
        let plan = Bins { count: 100, range }.plan().unwrap();
        let expected = reference::compute_histogram(&input, 100, range);
        for &algorithm in algorithms {
            let outputs = run_with_each_limits(&input, DType::I32, |client, image| {
                let intensities =
                    compute_histogram_with(client, image, None, &plan, SharedIntensities);
                assert_eq!(intensities.is_ok(), dtype == DType::U8);
                compute_histogram_with(client, image, None, &plan, algorithm).unwrap()
            });
            for (device, actual) in outputs {
                actual.assert_close(&expected, 0.0, (device, dtype, algorithm));
            }
        }
    }
}

/// The first image is random, the second is constant, and the third has values next to bin edges.
#[test]
fn histogram_in_bin_ranges_matches_reference() {
    let (rng, range @ [low, high]) = (&mut Rng::with_seed(83), [-0.9, 0.7]);
    for bin_count in [1, 9001, 65_536] {
        let image = Host::from_fn([1, 3, 300, 448], |[_, image, y, x]| {
            let edge = (low + (high - low) * ((y * 448 + x) / 2) as f64 / bin_count as f64) as f32;
            match image {
                0 if x == y => f64::NAN,
                0 => f64::from(2.0 * rng.f32() - 1.0),
                1 => 0.5,
                _ => f64::from(if x % 2 == 0 { edge } else { edge.next_down() }),
            }
        });
        let input = Input { view: View::Dense, ..Input::plain(image, DType::F32) };
        let plan = Bins { count: bin_count, range }.plan().unwrap();
        let expected = reference::compute_histogram(&input, bin_count, range);
        let outputs = run_with_each_limits(&input, DType::I32, |client, image| {
            compute_histogram_with(client, image, None, &plan, HistogramAlgorithm::SharedBinRanges)
                .unwrap()
        });
        for (device, actual) in outputs {
            actual.assert_close(&expected, 0.0, (device, bin_count));
        }
    }
}
