//! A remote device computes what the device of its server computes.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::check_tensor;
use burn_imgproc::prelude::*;
use burn_imgproc::remote::Connection;
use burn_imgproc_surf::{Matcher, Surf, SurfOptions};
use burn_imgproc_workspace::{devices, is_software_adapter};

use crate::op_calls::{OP_CALLS, create_inputs, download_all};
use crate::support::{create_server, start_server};

/// The name of each device, the device, and a remote device that it serves.
fn connect_devices() -> impl Iterator<Item = (&'static str, &'static Device, Device)> {
    devices().iter().map(|(name, device)| {
        let connection =
            Connection::open(&start_server(create_server(device), None), None).unwrap();
        (*name, device, connection.device().clone())
    })
}

/// Mesa needs minutes to compile the kernels of all ops.
fn connect_fast_devices() -> impl Iterator<Item = (&'static str, &'static Device, Device)> {
    connect_devices().filter(|(_, device, _)| !is_software_adapter(device))
}

#[test]
fn every_op_equals_device_of_server() {
    for (name, local, remote) in connect_devices() {
        let call_count = if is_software_adapter(local) { 3 } else { OP_CALLS.len() };
        for (op, call) in &OP_CALLS[..call_count] {
            for seed in [1, 2] {
                let [expected, actual] =
                    [local, &remote].map(|device| download_all(call(create_inputs(seed, device))));
                assert!(actual == expected, "{op} on {name}, seed {seed}");
            }
        }
    }
}

fn compute_gradients(device: &Device) -> Vec<TensorData> {
    let device = &device.clone().autodiff();
    let images = create_inputs(1, device).1.require_grad();
    let grid = (images.clone().detach().slice(s![.., ..2]).permute([0, 2, 3, 1]) - 0.5)
        .detach()
        .require_grad();
    let matrices =
        Tensor::<3>::from_floats([[[0.9, -0.2, 3.0], [0.2, 0.9, -1.0]]], device).require_grad();
    let boxes = Tensor::<2>::from_floats([[1.0, 2.0, 3.0, 20.0, 17.0]], device);
    let outputs = [
        images.clone().resize([13, 41]),
        images.clone().resize([4, 9, 9]),
        images.clone().open(Element::disc(2)),
        images.clone().image_variance(),
        Integral::new().sums(Sums::F32).forward(images.clone()) / 1000.0,
        images.clone().top_k(2, 3).values,
        images.clone().grid_sample(grid.clone(), GridSample::new()),
        images.clone().warp(matrices.clone(), Warp::new()),
        images.clone().roi_align(boxes, RoiAlign::new([3, 3])),
    ];
    let loss = Tensor::cat(outputs.map(|output| output.square().sum()).into(), 0).sum();
    let gradients = loss.backward();
    let [images, grid] = [images, grid].map(|tensor| tensor.grad(&gradients).unwrap().into_data());
    vec![images, grid, matrices.grad(&gradients).unwrap().into_data()]
}

#[test]
fn gradients_equal_device_of_server() {
    for (_, local, remote) in connect_fast_devices() {
        // A GPU adds the gradients of a warp in no fixed order.
        let tolerance = burn::tensor::Tolerance::<f32>::rel_abs(1e-4, 1e-4);
        for (actual, expected) in compute_gradients(&remote).iter().zip(compute_gradients(local)) {
            actual.assert_approx_eq(&expected, tolerance);
        }
    }
}

fn run_synchronizing_ops(device: &Device) -> Vec<TensorData> {
    let images = create_inputs(1, device).1.slice(s![.., ..1]).resize([96, 128]);
    let surf = Surf::new(SurfOptions { range: Some([0.0, 1.0]), ..Default::default() });
    let features = surf.forward(images.clone());
    let prepared = surf.prepare(images.clone()).unwrap();
    let keypoints = surf.detect(&surf.responses(&prepared).unwrap()).unwrap();
    let staged = surf.describe(&prepared, surf.orient(&prepared, keypoints).unwrap()).unwrap();
    let matches = Matcher { cross_check: true, ..Default::default() }.forward(&features, &staged);
    assert!(matches.download()[0].len() > 10);
    vec![
        features.descriptors.into_data(),
        matches.rows.into_data(),
        images.level_set([1.0, 1.0]).phi.into_data(),
    ]
}

#[test]
fn surf_and_level_set_equal_device_of_server() {
    for (name, local, remote) in connect_fast_devices() {
        assert!(run_synchronizing_ops(&remote) == run_synchronizing_ops(local), "{name}");
    }
}

#[test]
fn limits_are_those_of_server() {
    for (name, local, remote) in connect_devices() {
        for (shape, dtype) in
            [([1 << 20, 1 << 20], DType::F32), ([4, 4], DType::BF16), ([4, 4], DType::U8)]
        {
            let [actual, expected] =
                [&remote, local].map(|device| check_tensor(device, &shape, dtype).is_ok());
            assert_eq!(actual, expected, "{name} {shape:?} {dtype:?}");
        }
        let pool = burn_imgproc::stream::FramePool::new(1, &remote).unwrap();
        let error = pool.acquire(burn_imgproc::Format::Rgb, [[20_000, 20_000]]).err().unwrap();
        assert!(error.to_string().contains("on a remote device"), "{error}");
    }
}
