//! Pairs of ops that share a launch, against the two ops on Flex.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::ops::InterpolateMode::{Bilinear, Nearest};
use burn_imgproc::prelude::*;
use burn_imgproc::{Border, ImageKind, check_tensor};
use fastrand::Rng;

use crate::harness::{count_calls, expect_replaced, for_each_gpu, upload_to_cpu, upsample};
use crate::support::{Host, View, tolerance};

type Op<K = Float, Output = Float> = fn(Tensor<4, K>) -> Tensor<4, Output>;

#[test]
fn addition_joins_resize_in_any_layout() {
    use View::{Broadcast, ChannelsLast, Dense, Sliced, Uploaded};
    const SIZE: [usize; 2] = [41, 30];
    let nearest: Op = |input| upsample(input, Nearest, SIZE);
    let bilinear: Op = |input| upsample(input, Bilinear, SIZE);
    let bicubic: Op = |input| input.resize(Resize::to(SIZE).bicubic());
    for_each_gpu(|name, device| {
        let mut rng = Rng::with_seed(4);
        for (op, dtype, channel_count, views) in [
            (nearest, DType::F32, 3, [Uploaded, Uploaded]),
            (nearest, DType::F16, 8, [ChannelsLast, ChannelsLast]),
            (bilinear, DType::F16, 3, [Dense, Sliced]),
            (bilinear, DType::F32, 4, [Dense, ChannelsLast]),
            (bilinear, DType::F32, 3, [ChannelsLast, Broadcast]),
            (bicubic, DType::F32, 3, [ChannelsLast, ChannelsLast]),
        ] {
            let image = Host::random([2, channel_count, 7, 15], dtype, &mut rng);
            let addend = Host::random([2, channel_count, SIZE[0], SIZE[1]], dtype, &mut rng);
            let addend = views[1].adapt_values(addend);
            let actual = expect_replaced("resize + add", || {
                views[1].upload(&addend, dtype, device) + op(views[0].upload(&image, dtype, device))
            });
            let expected = Host::download(upload_to_cpu(&addend) + op(upload_to_cpu(&image)));
            actual.assert_close(&expected, tolerance(dtype), (name, dtype, views));
        }
    });
}

#[test]
fn addition_stays_separate_if_broadcast_or_if_resized_tensor_is_used_again() {
    for_each_gpu(|name, device| {
        let mut rng = Rng::with_seed(5);
        let image = Host::random([2, 3, 4, 5], DType::F32, &mut rng);
        for (addend_shape, is_reused, expected_counts) in
            [([1, 3, 1, 1], false, [0, 1]), ([2, 3, 8, 10], true, [0, 0])]
        {
            let addend = Host::random(addend_shape, DType::F32, &mut rng);
            let compute = |device: &Device| {
                let addend = addend.upload(DType::F32, device);
                let resized = upsample(image.upload(DType::F32, device), Nearest, [8, 10]);
                Host::download(if is_reused {
                    (resized.clone() + addend) * resized
                } else {
                    resized + addend
                })
            };
            let (actual, counts) = count_calls("resize + add", || compute(device));
            assert_eq!(counts, expected_counts, "{name}");
            actual.assert_close(&compute(&Device::flex()), 1e-6, name);
        }
    });
}

/// Every comparison, with scalars that tie with pixels, are rounded, or exceed all pixels.
const COMPARISONS: [Op<Float, Bool>; 9] = [
    |x| x.greater_elem(0.25),
    |x| x.greater_equal_elem(0.25),
    |x| x.lower_elem(-0.3),
    |x| x.lower_equal_elem(-0.3),
    |x| x.equal_elem(0.0),
    |x| x.equal_elem(-0.0),
    |x| x.greater_elem(f32::INFINITY),
    |x| x.greater_equal_elem(f32::NEG_INFINITY),
    |x| x.lower_elem(0.0),
];

fn create_special_values(shape: [usize; 4], seed: u64) -> Host {
    let values = [0.25, -0.3, 0.0, -0.0, 0.7, -0.9, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let mut rng = Rng::with_seed(seed);
    Host::from_fn(shape, |_| values[rng.usize(..values.len())])
}

/// Asserts that `op` runs as the pair `pair_name` on `device`, and gives the mask that Flex gives.
#[track_caller]
fn assert_mask_equals_flex<K: ImageKind>(
    pair_name: &str,
    (image, view, dtype): (&Host, View, DType),
    device: &Device,
    op: impl Fn(Tensor<4, K>) -> Tensor<4, Bool>,
) {
    let actual = expect_replaced(pair_name, || op(view.upload(image, dtype, device)));
    let expected = Host::download(op(image.upload(dtype, &Device::flex())));
    actual.assert_close(&expected, 0.0, (device, view, dtype));
}

#[test]
fn comparison_joins_resize() {
    for_each_gpu(|_, device| {
        let image = create_special_values([2, 4, 5, 7], 6);
        for (view, dtype) in [(View::Uploaded, DType::F32), (View::ChannelsLast, DType::F16)] {
            for compare in COMPARISONS {
                let op = |input| compare(upsample(input, Nearest, [10, 14]));
                assert_mask_equals_flex("resize + comparison", (&image, view, dtype), device, op);
            }
        }
    });
}

#[test]
fn comparison_after_resize_sees_values_rounded_to_f16() {
    for_each_gpu(|_, device| {
        // A quarter of the way from 1 to the next f16 rounds to 1, and three quarters do not.
        let image = Host::from_fn([1, 1, 2, 8], |[.., x]| 1.0 + (x % 2) as f64 / 1024.0);
        let op = |input: Tensor<4>| input.resize([4, 16]).greater_elem(1.0);
        let input = (&image, View::Uploaded, DType::F16);
        assert_mask_equals_flex("resize + comparison", input, device, op);
    });
}

const MORPH_PAIR: &str = "comparison + morphology";

#[test]
fn comparison_joins_morphology_in_each_kernel() {
    for_each_gpu(|_, device| {
        let image = create_special_values([2, 2, 21, 40], 7);
        let pair = MorphOptions::new(Element::rect([1, 2]));
        for (view, dtype) in [(View::Uploaded, DType::F32), (View::Uploaded, DType::F16)] {
            for compare in COMPARISONS {
                let op = |input| compare(input).dilate(&pair);
                assert_mask_equals_flex(MORPH_PAIR, (&image, view, dtype), device, op);
            }
        }
        for method in [burn_imgproc::Method::Lines, burn_imgproc::Method::Chords] {
            let options = pair.clone().method(method).border(Border::Constant(1.0));
            let op = |input: Tensor<4>| input.greater_elem(0.1).close(&options);
            assert_mask_equals_flex(
                MORPH_PAIR,
                (&image, View::ChannelsLast, DType::F32),
                device,
                op,
            );
        }
    });
}

#[test]
fn comparison_of_integers_joins_morphology() {
    for_each_gpu(|_, device| {
        let mut rng = Rng::with_seed(8);
        for (dtype, lowest) in [(DType::U8, 124), (DType::I16, -4), (DType::I32, -4)] {
            if check_tensor(device, &[1], dtype).is_ok() {
                let image = Host::from_fn([1, 2, 9, 32], |_| f64::from(lowest + rng.i32(0..8)));
                let op = |input: Tensor<4, Int>| {
                    input.greater_elem(lowest + 2).erode(Element::rect([1, 2]))
                };
                assert_mask_equals_flex(MORPH_PAIR, (&image, View::Uploaded, dtype), device, op);
            }
        }
    });
}
