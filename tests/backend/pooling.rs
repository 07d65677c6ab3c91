//! Burn's pooling ops, against Flex.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::module::{adaptive_avg_pool2d, max_pool2d};
use burn::tensor::ops::MaxPoolOptions;
use fastrand::Rng;

use crate::harness::{compute_gradient, count_calls, expect_replaced, for_each_gpu, upload_to_cpu};
use crate::support::{Host, View};

#[test]
fn adaptive_avg_pool_and_its_gradient_equal_flex() {
    for_each_gpu(|name, device| {
        let mut rng = Rng::with_seed(1);
        let image = Host::random([2, 3, 19, 14], DType::F32, &mut rng);
        for size @ [height, width] in [[1, 1], [6, 6], [7, 20]] {
            let op = |input| adaptive_avg_pool2d(input, size);
            let actual =
                expect_replaced("adaptive_avg_pool2d", || op(image.upload(DType::F32, device)));
            actual.assert_close(&Host::download(op(upload_to_cpu(&image))), 4e-6, (name, size));

            let upstream = Host::random([2, 3, height, width], DType::F32, &mut rng);
            let differentiate = |device: &Device| {
                compute_gradient(
                    image.upload(DType::F32, device),
                    upstream.upload(DType::F32, device),
                    op,
                )
            };
            let actual = expect_replaced("adaptive_avg_pool2d_backward", || differentiate(device));
            actual.assert_close(
                &Host::download(differentiate(&Device::flex())),
                4e-6,
                (name, size),
            );
        }
    });
}

#[test]
fn adaptive_avg_pool_of_many_interleaved_channels_is_replaced_only_for_large_windows() {
    for_each_gpu(|name, device| {
        let image = Host::random([2, 8, 21, 34], DType::F32, &mut Rng::with_seed(11));
        for (size, expected_counts) in [([1, 2], [1, 0]), ([5, 5], [0, 1])] {
            let op = |input| Host::download(adaptive_avg_pool2d(input, size));
            let input = View::ChannelsLast.upload(&image, DType::F32, device);
            let (actual, counts) = count_calls("adaptive_avg_pool2d", || op(input));
            assert_eq!(counts, expected_counts, "{name}");
            actual.assert_close(&op(upload_to_cpu(&image)), 4e-6, (name, size));
        }
    });
}

fn create_pool_options(
    kernel_size: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
) -> MaxPoolOptions<2> {
    MaxPoolOptions::new(kernel_size)
        .with_stride([1, 1])
        .with_padding(padding)
        .with_dilation(dilation)
}

#[test]
fn max_pool_of_stride_one_equals_flex() {
    for_each_gpu(|name, device| {
        let mut image = Host::random([2, 3, 13, 16], DType::F32, &mut Rng::with_seed(2));
        image.values[40] = f64::NAN;
        for options in [
            create_pool_options([5, 5], [2, 2], [1, 1]),
            create_pool_options([2, 3], [0, 0], [1, 1]),
            create_pool_options([3, 2], [1, 1], [2, 3]),
        ] {
            let op = |input| max_pool2d(input, options.clone());
            let actual = expect_replaced("max_pool2d", || op(image.upload(DType::F32, device)));
            actual.assert_close(&Host::download(op(upload_to_cpu(&image))), 0.0, (name, &options));
        }
    });
}

#[test]
fn max_pool_with_output_larger_than_input_runs_on_burn() {
    for_each_gpu(|name, device| {
        let image = Host::random([1, 2, 5, 6], DType::F32, &mut Rng::with_seed(3));
        let op =
            |input| Host::download(max_pool2d(input, create_pool_options([2, 2], [1, 1], [1, 1])));
        let (actual, counts) = count_calls("max_pool2d", || op(image.upload(DType::F32, device)));
        assert_eq!(counts, [0, 1], "{name}");
        actual.assert_close(&op(upload_to_cpu(&image)), 0.0, name);
    });
}
