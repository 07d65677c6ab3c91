//! Decoding with NMS, instance masks, top-k and sort.

use burn::prelude::*;
use burn::tensor::{DType, Distribution};
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, Detections, Mapping, Sorted};
use fastrand::Rng;

use crate::harness::inputs::{PLANAR, create_bytes, create_floats};
use crate::harness::latency::LatencyCase;
use crate::harness::sweep::{Images, Output, SweepOp};
use crate::harness::{Suite, Workload};

const ANCHOR_COUNT: usize = 8400;
const CLASS_COUNT: usize = 80;
const FRAME_SIZE: [usize; 2] = [1080, 1920];

const YOLO_OPTIONS: NmsOptions = NmsOptions {
    iou_threshold: 0.7,
    score_threshold: Some(0.25),
    max_detections: 300,
    class_agnostic: false,
    multi_label: false,
};

/// `[N, 84, 8400]` in f16: 60 objects in each image, with 12 jittered candidates each above 0.25.
/// All other scores are below 0.05.
fn create_yolo_output(image_count: usize) -> impl Fn(&Device) -> Tensor<3> + Copy {
    let generate_image = |seed| {
        let rng = &mut Rng::with_seed(seed);
        let mut rows: Vec<Vec<f32>> = (0..4 + CLASS_COUNT)
            .map(|row| {
                (0..ANCHOR_COUNT).map(|_| rng.f32() * if row < 4 { 600.0 } else { 0.05 }).collect()
            })
            .collect();
        let mut anchors: Vec<_> = (0..ANCHOR_COUNT).collect();
        rng.shuffle(&mut anchors);
        for candidates in anchors.chunks(12).take(60) {
            let object = [640.0, 640.0, 150.0, 150.0].map(|extent| 10.0 + extent * rng.f32());
            let class = rng.usize(..CLASS_COUNT);
            for &anchor in candidates {
                // A uniform jitter with a standard deviation of 2.
                (0..4).for_each(|row| rows[row][anchor] = object[row] + 6.93 * (rng.f32() - 0.5));
                rows[4 + class][anchor] = 0.3 + 0.7 * rng.f32();
            }
        }
        rows.concat()
    };
    move |device| {
        let values = (0..image_count as u64).flat_map(generate_image).collect();
        let data = TensorData::new(values, [image_count, 4 + CLASS_COUNT, ANCHOR_COUNT]);
        Tensor::<3>::from_data(data, (device, DType::F32)).cast(DType::F16)
    }
}

fn suppress_yolo(options: NmsOptions) -> impl Fn(Tensor<3>) -> Detections + Copy {
    move |output| Nms::new(options).forward(Predictions::from_yolov8(output, CLASS_COUNT))
}

/// `[1, count, box_len]`: centers, sizes from 40 to 380 and any angles, with their scores.
fn create_boxes(count: usize, box_len: usize) -> impl Fn(&Device) -> (Tensor<3>, Tensor<2>) + Copy {
    move |device| {
        let (rng, ranges) =
            (&mut Rng::with_seed(0), [[190, 1690], [190, 890], [40, 380], [40, 380], [0, 180]]);
        let ranges = ranges[..box_len].iter().cycle().take(count * box_len);
        let values = ranges.map(|&[low, high]| rng.u16(low..high).into()).collect::<Vec<f32>>();
        let boxes = Tensor::from_data(TensorData::new(values, [1, count, box_len]), device);
        (boxes, Tensor::random([1, count], Distribution::Default, device))
    }
}

fn create_instances(device: &Device) -> (MaskSource, Tensor<3>) {
    let normal = Distribution::Normal(0.0, 1.0);
    let source = MaskSource::Prototypes {
        prototypes: Tensor::<4>::random([1, 32, 96, 160], normal, device).cast(DType::F16),
        coefficients: Tensor::<3>::random([1, 100, 32], normal, device).cast(DType::F16),
    };
    let (boxes, scores) = create_boxes(100, 4)(device);
    let options = NmsOptions { iou_threshold: 1.0, max_detections: 100, ..Default::default() };
    (source, boxes.non_max_suppression(scores, BoxFormat::Cxcywh, options).boxes)
}

fn paste_instances((source, boxes): (MaskSource, Tensor<3>)) -> Tensor<4, Bool> {
    InstanceMasks::default().forward(source, boxes, FRAME_SIZE)
}

fn create_mapped_masks(device: &Device) -> (Mapping, Tensor<4>) {
    let frame = create_bytes([1, FRAME_SIZE[0], FRAME_SIZE[1], 3], PLANAR)(device);
    let mapping = Preprocess::letterbox([640, 640]).forward(frame).mapping();
    (mapping, create_floats([1, 8, 160, 160], DType::F32)(device))
}

fn create_workloads(group: &str) -> Vec<Workload> {
    let id = |name: &str| format!("{group}/{name}");
    let suppress_all = |(boxes, scores): (Tensor<3>, Tensor<2>)| {
        let options = NmsOptions { max_detections: boxes.dims()[1], ..Default::default() };
        boxes.non_max_suppression(scores, BoxFormat::Cxcywh, options)
    };
    let evaluation = NmsOptions { score_threshold: Some(0.049), multi_label: true, ..YOLO_OPTIONS };
    let select = |k| move |values: Tensor<4>| values.top_k(k, 3);
    vec![
        Workload::new(id("yolo-nms-1"), create_yolo_output(1), suppress_yolo(YOLO_OPTIONS)),
        Workload::new(id("yolo-nms-32"), create_yolo_output(32), suppress_yolo(YOLO_OPTIONS)),
        Workload::new(id("multi-label-32"), create_yolo_output(32), suppress_yolo(evaluation)),
        Workload::new(id("overlapping-30000"), create_boxes(30_000, 4), suppress_all),
        Workload::new(id("rotated-2000"), create_boxes(2000, 5), suppress_all),
        Workload::new(id("instance-masks"), create_instances, paste_instances),
        Workload::new(id("mapping-masks"), create_mapped_masks, |(mapping, masks)| {
            mapping.masks(masks, FRAME_SIZE).expect("the sizes are valid")
        }),
        Workload::new(
            id("top-300"),
            create_floats([1, 1, 32, ANCHOR_COUNT], DType::F32),
            select(300),
        ),
        Workload::new(
            id("sort-million"),
            create_floats([1, 1, 1, 1 << 20], DType::F32),
            select(1 << 20),
        ),
    ]
}

pub fn register(suite: &mut Suite) {
    suite.gpu_workloads.extend(create_workloads("detect"));
    suite.cpu_workloads.extend(create_workloads("cpu-detect"));

    let run_top_k = |images: Images| {
        let to_output = |Sorted { values, indices }: Sorted<4>| {
            Output::from(vec![values.into(), indices.into()])
        };
        Some(TopK::largest(5, 3).try_forward(images.into_floats()?).map(to_output))
    };
    // Each column of an image is one box with the scores of its classes.
    let run_nms = |images: Images| {
        let images = images.into_floats()?;
        let [image_count, channel_count, height, width] = images.dims();
        let output = images.reshape([image_count * channel_count, height, width]);
        let options = NmsOptions { score_threshold: Some(254.0), ..YOLO_OPTIONS };
        let detections = Nms::new(options)
            .try_forward(Predictions::from_yolov8(output, height.saturating_sub(4).max(1)));
        Some(detections.map(|detections| detections.boxes.unsqueeze::<4>().into()))
    };
    suite.sweep_ops.extend([SweepOp::new("top-k", run_top_k), SweepOp::new("nms", run_nms)]);
    suite.latency_cases.extend([
        LatencyCase::new("top-k", |inputs, step| inputs.slice_image(step).top_k(1 + step, 3)),
        LatencyCase::new("nms", |inputs, step| {
            let output = inputs.slice_image(step).squeeze_dim(0);
            Nms::default().forward(Predictions::from_yolov5(output, CLASS_COUNT))
        }),
        LatencyCase::new("instance-masks", |inputs, step| {
            let boxes = inputs.image.clone().slice([0..1, 0..1, 0..3, 0..4]).squeeze_dim(0) * 500.0;
            let source = MaskSource::BoxMasks(inputs.image.clone());
            InstanceMasks::default().forward(source, boxes, [900 + step, 1920])
        }),
    ]);
}
