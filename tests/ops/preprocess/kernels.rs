//! Each crop algorithm, and the limits of a minimal WebGPU device.

use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::BoxFormat;
use burn_imgproc::prelude::*;
use fastrand::Rng;
use imgproc_kernels::device::types::F32;
use imgproc_kernels::ops::preprocess::{CropAlgorithm, crop_boxes_with_algorithm, preprocess};
use imgproc_plan::ops::preprocess::FrameSet;

use super::reference::compute_crop_value;
use crate::support::Host;
use crate::support::kernels::{gpu_devices, resolve_handle, run_kernel, to_webgpu_minimum};

const SHAPE: [usize; 4] = [1, 61, 83, 3];

#[test]
fn every_crop_algorithm_matches_reference() {
    let frames = Host::random(SHAPE, DType::U8, &mut Rng::with_seed(152));
    let planar = frames.permuted([0, 3, 1, 2]);
    let boxes = [[0.0, 0.0, 83.0, 61.0], [7.25, 30.5, 11.0, 59.0], [70.0, -5.0, 99.0, 3.5]];
    let (size, values) = ([6, 5], Preprocess::new([1, 1]).scale(1.0).options);
    let options = Crops::new(size, BoxFormat::Xyxy).options;
    let frame_set = Arc::new(FrameSet::from_stacked(SHAPE).unwrap());
    let plan = options.plan(frame_set, boxes.len(), &values, || unreachable!()).unwrap();
    let expected = Host::from_fn(plan.output_shape(), |[index, c, y, x]| {
        compute_crop_value(&planar, boxes[index], options, [c, y, x]).unwrap()
    });
    for (name, device) in gpu_devices() {
        let boxes =
            resolve_handle(Host::row(boxes.as_flattened()).upload::<Float>(DType::F32, device));
        for algorithm in CropAlgorithm::ALL {
            let frames = frames.upload::<Int>(DType::U8, device);
            let actual = run_kernel(frames, DType::F32, |client, frames| {
                let client = &to_webgpu_minimum(client);
                crop_boxes_with_algorithm(client, frames, &boxes, &plan, F32, algorithm).unwrap().0
            });
            actual.assert_close(&expected, 0.01, (name, algorithm));
        }
    }
}

#[test]
fn preprocess_with_webgpu_minimum_limits_matches_cpu() {
    let frames = Host::random(SHAPE, DType::U8, &mut Rng::with_seed(153));
    let module = Preprocess::new(Resize::shortest(20).bicubic()).crop([24, 24]).scale(1.0);
    let plan = module.options.plan(Arc::new(FrameSet::from_stacked(SHAPE).unwrap())).unwrap();
    let plan = &Arc::new(plan);
    let upload_frames = |device| frames.upload::<Int>(DType::U8, device);
    let cpu = Device::flex();
    let expected = Host::download(module.forward(upload_frames(&cpu)).images);
    for (name, device) in gpu_devices() {
        let actual = run_kernel(upload_frames(device), DType::F32, |client, frames| {
            preprocess(&to_webgpu_minimum(client), frames, plan, F32)
        });
        actual.assert_matches(&expected, DType::U8, name);
    }
}
