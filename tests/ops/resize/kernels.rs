//! Each GPU kernel, forced, against the reference.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::Rounding;
use burn_imgproc::prelude::*;
use fastrand::Rng;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::device::types::I32;
use imgproc_kernels::ops::resize::{
    ArgmaxAlgorithm, ResizeKernel, resize, resize_argmax_with_algorithm, resize_with_kernel,
};
use imgproc_plan::ops::resize::{ResizePlan, Samples};

use super::argmax::assert_is_argmax;
use super::reference::Case;
use crate::support::kernels::{gpu_devices, run_kernel, to_webgpu_minimum};
use crate::support::{Host, View, devices};

/// Compares `op` with the reference for `case`, on a random image with three channels.
fn check_kernel(
    case: &Case,
    dtype: DType,
    view: View,
    op: impl Fn(&KernelClient, TensorHandle, &ResizePlan) -> TensorHandle,
) {
    let rng = &mut Rng::with_seed(140);
    let image = Host::random([2, 3, case.source[0], case.source[1]], dtype, rng);
    let samples = if dtype == DType::U8 { Samples::Byte } else { Samples::Float };
    let plan = case.resize().options.plan(case.source, samples).unwrap();
    let op = |client: &KernelClient, input| op(client, input, &plan);
    for (name, device) in gpu_devices() {
        let actual = match dtype {
            DType::U8 => run_kernel(view.upload::<Int>(&image, dtype, device), dtype, op),
            _ => run_kernel(view.upload::<Float>(&image, dtype, device), dtype, op),
        };
        let expected = case.apply(&image, dtype == DType::U8);
        actual.assert_matches(&expected, dtype, (name, dtype, view, case));
    }
}

#[test]
fn each_resize_kernel_equals_the_reference() {
    use ResizeKernel::{Gather, SharedTile, SlidingWindow};
    let enlarge = Case::plain([9, 21], [23, 50], Filter::Bicubic);
    let shrink = Case::plain([70, 90], [9, 13], Filter::Bicubic);
    for (kernel, case, dtypes) in [
        (SlidingWindow, &enlarge, [DType::F32, DType::U8]),
        (SharedTile, &enlarge, [DType::F32, DType::F16]),
        (SharedTile, &shrink, [DType::F32, DType::F16]),
        (Gather, &enlarge, [DType::F16, DType::U8]),
        (Gather, &shrink, [DType::F32, DType::U8]),
    ] {
        for dtype in dtypes {
            for view in [View::Dense, View::ChannelsLast] {
                check_kernel(case, dtype, view, |client, input, plan| {
                    resize_with_kernel(client, input, plan, kernel).unwrap()
                });
            }
        }
    }
}

#[test]
fn forced_kernel_rejects_unsupported_problem() {
    let case = Case::plain([70, 90], [9, 13], Filter::Bicubic);
    check_kernel(&case, DType::U8, View::ChannelsLast, |client, input, plan| {
        for kernel in [ResizeKernel::SlidingWindow, ResizeKernel::SharedTile] {
            let result = resize_with_kernel(client, input.clone(), plan, kernel);
            assert_eq!(result.err().unwrap().argument(), "`kernel`");
        }
        resize(client, input, plan)
    });
}

#[test]
fn resize_equals_the_reference_at_webgpu_minimum_limits() {
    for size in [[75, 130], [9, 13]] {
        for dtype in [DType::F32, DType::F16, DType::U8] {
            let case = Case::plain([70, 90], size, Filter::Bicubic);
            check_kernel(&case, dtype, View::Dense, |client, input, plan| {
                resize(&to_webgpu_minimum(client), input, plan)
            });
        }
    }
}

#[test]
fn each_argmax_algorithm_returns_the_argmax() {
    let case = Case::plain([20, 9], [6, 25], Filter::Bicubic);
    let plan = case.resize().options.plan(case.source, Samples::Float).unwrap();
    let logits = Host::random([2, 6, 20, 9], DType::F16, &mut Rng::with_seed(141));
    let resized = case.apply(&logits, false);
    for (name, device) in gpu_devices() {
        for algorithm in [ArgmaxAlgorithm::Fused, ArgmaxAlgorithm::TwoPass] {
            for view in [View::Dense, View::ChannelsLast] {
                let logits = view.upload::<Float>(&logits, DType::F16, device);
                let labels = run_kernel(logits, DType::I32, |client, logits| {
                    resize_argmax_with_algorithm(
                        &to_webgpu_minimum(client),
                        logits,
                        &plan,
                        I32,
                        algorithm,
                    )
                });
                assert_is_argmax(&labels, &resized, (name, algorithm, view));
            }
        }
    }
}

/// Preprocessing does not split windows, so these are the longest loops of the gather kernel.
#[test]
fn gather_equals_the_reference_at_the_footprint_limit() {
    let rng = &mut Rng::with_seed(142);
    for (source, size) in [([65_500, 1], [5, 1]), ([890, 356], [5, 2])] {
        let case =
            Case { rounding: Rounding::Never, ..Case::plain(source, size, Filter::Bilinear) };
        // With a vertical gradient, a truncated loop changes the result by many intensity steps.
        let image = Host::from_fn([1, 1, source[0], source[1]], |[.., y, _]| {
            (200 * y / source[0] + rng.usize(..50)) as f64
        });
        let resized = case.apply(&image, true);
        let expected =
            Host::from_fn([1, 3, size[0], size[1]], |[.., y, x]| resized.get([0, 0, y, x]));
        let pixels: Vec<u8> = image.values.iter().flat_map(|&value| [value as u8; 3]).collect();
        for (name, device) in devices() {
            let frames = Frames::upload([(pixels.clone(), source)], device).unwrap();
            let batch = Preprocess::new(case.resize()).scale(1.0).forward(frames);
            Host::download(batch.images).assert_close(&expected, 0.02, (name, source));
        }
    }
}
