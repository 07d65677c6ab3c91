//! Ops of interest at any position among Burn's other ops.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::ops::InterpolateMode::{Bilinear, Nearest};
use fastrand::Rng;

use crate::harness::{compute_gradient, count_calls, for_each_gpu, upsample};
use crate::support::Host;

const SIZE: [usize; 2] = [8, 10];

/// A function of a small and a large tensor.
type Graph = fn(Tensor<4>, Tensor<4>) -> Tensor<4>;

fn convolve(input: Tensor<4>) -> Tensor<4> {
    let weight = Host::from_fn([4, 4, 1, 1], |[row, column, ..]| (row + 2 * column) as f64 / 16.0);
    let weight = weight.upload(DType::F32, &input.device());
    conv2d(input, weight, None, ConvOptions::new([1, 1], [0, 0], [1, 1], 1))
}

fn create_inputs() -> [Host; 2] {
    let mut rng = Rng::with_seed(9);
    [[2, 4, 4, 5], [2, 4, SIZE[0], SIZE[1]]].map(|shape| Host::random(shape, DType::F32, &mut rng))
}

#[test]
fn interpolate_is_replaced_at_any_position_in_a_block() {
    // Each graph has the number of its interpolations and of those that an addition joins.
    let graphs: [(Graph, u64, u64); _] = [
        (|small, _| upsample(small * 2.0, Bilinear, SIZE), 1, 0),
        (|small, _| upsample(small * 2.0 + 1.0, Bilinear, SIZE).exp() * 0.5, 1, 0),
        (|small, _| upsample(small.ones_like(), Bilinear, SIZE), 1, 0),
        (|small, _| convolve(upsample(small, Bilinear, SIZE)), 1, 0),
        (|small, large| upsample(small, Nearest, SIZE) + convolve(large), 1, 1),
        (|small, large| (large * 2.0 + 1.0) + upsample(small, Nearest, SIZE), 1, 1),
        (|small, _| upsample(small.clone(), Nearest, SIZE) + upsample(small, Bilinear, SIZE), 2, 1),
        (
            // The multiplication could overwrite the input of the deferred interpolation.
            |small, large| {
                let resized = upsample(small.clone(), Nearest, SIZE);
                let scaled = small * 3.0 + 1.0;
                (resized + large) * upsample(scaled, Nearest, SIZE)
            },
            2,
            1,
        ),
        (
            // The fuser for `large` is still open when the result is read.
            |small, large| {
                let _unread = large * 2.0;
                upsample(convolve(small) * 2.0 + 1.0, Bilinear, SIZE)
            },
            1,
            0,
        ),
    ];
    let inputs = create_inputs();
    for_each_gpu(|name, device| {
        for (index, (graph, interpolation_count, joined_count)) in graphs.into_iter().enumerate() {
            let compute = |device: &Device| {
                let [small, large] =
                    inputs.each_ref().map(|input| input.upload(DType::F32, device));
                Host::download(graph(small, large))
            };
            // The second run uses the plan that Burn has cached.
            for run in 0..2 {
                let ((actual, counts), joined_counts) =
                    count_calls("resize + add", || count_calls("interpolate", || compute(device)));
                let context = (name, index, run);
                assert_eq!(
                    [counts, joined_counts],
                    [[interpolation_count, 0], [joined_count, 0]],
                    "{context:?}"
                );
                actual.assert_close(&compute(&Device::flex()), 1e-5, context);
            }
        }
    });
}

#[test]
fn gradient_of_feature_pyramid_step_equals_flex() {
    let inputs = create_inputs();
    for_each_gpu(|name, device| {
        let compute = |device: &Device| {
            let [small, large] = inputs.each_ref().map(|input| input.upload(DType::F32, device));
            let lateral = large.clone().autodiff();
            let op =
                |small: Tensor<4>| (upsample(small * 2.0 + 1.0, Bilinear, SIZE) + lateral).tanh();
            Host::download(compute_gradient(small, large, op))
        };
        let (actual, counts) = count_calls("interpolate_backward", || compute(device));
        assert_eq!(counts, [1, 0], "{name}");
        actual.assert_close(&compute(&Device::flex()), 1e-4, name);
    });
}
