//! ONNX graphs, and the direct calls into which they are fused. `benches/onnx_runtime.py` times the
//! ResNet preprocessing graph in ONNX Runtime.

use burn::prelude::*;
use burn_imgproc::prelude::*;
use burn_imgproc::{IMAGENET_MEAN, IMAGENET_STD, Target};
use burn_imgproc_onnx::{Graph, Value};

use crate::harness::inputs::{PLANAR, create_bytes, generate_bytes};
use crate::harness::{Suite, Workload};

const BATCH_SHAPE: [usize; 4] = [32, 1080, 1920, 3];

pub fn register(suite: &mut Suite) {
    suite.gpu_workloads.extend(create_workloads());
    suite.cpu_workloads.extend(create_workloads());
}

fn create_workloads() -> Vec<Workload> {
    let resnet = include_bytes!("../../models/graphs/resnet_preprocess.onnx");
    let graph = Graph::from_bytes(resnet).expect("the sample graph is valid");
    let resize = Resize::from(Target::NotSmaller([256; 2])).like(Convention::Onnx).antialias(true);
    let direct = Preprocess::new(resize).crop([224; 2]).normalize(IMAGENET_MEAN, IMAGENET_STD);

    let [count, height, width, channels] = BATCH_SHAPE;
    let create_host_frames = move |device: &Device| {
        let create_frame = |_| {
            TensorData::new(generate_bytes(height * width * channels), [height, width, channels])
        };
        (
            Value::sequence((0..count).map(create_frame)).expect("the items are tensors"),
            device.clone(),
        )
    };
    let create_device_frames = |device: &Device| {
        (Value::unstack(create_bytes(BATCH_SHAPE, PLANAR)(device)), device.clone())
    };
    let run_resnet = move |(frames, device): (Value, Device)| graph.forward([frames], &device);
    let letterbox = include_bytes!("../../models/graphs/letterbox.onnx");
    let letterbox = Graph::from_bytes(letterbox).expect("the sample graph is valid");
    let create_frame = move |device: &Device| {
        create_bytes([1, height, width, channels], PLANAR)(device).squeeze_dim::<3>(0)
    };
    vec![
        Workload::new("onnx/letterbox/direct", create_frame, |frame| {
            Preprocess::letterbox([640; 2]).forward(frame.unsqueeze::<4>())
        }),
        Workload::new("onnx/letterbox/graph", create_frame, move |frame| {
            letterbox.forward([frame.clone().into()], &frame.device())
        }),
        Workload::new("onnx/resnet/direct", create_bytes(BATCH_SHAPE, PLANAR), move |frames| {
            direct.forward(frames)
        }),
        Workload::new("onnx/resnet/graph", create_device_frames, run_resnet.clone()),
        Workload::new("onnx/resnet/graph-from-host", create_host_frames, run_resnet),
    ]
}
