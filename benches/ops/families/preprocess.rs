//! Preprocessing, frame formats, uploads and crops.

use std::rc::Rc;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, Fit, Format, Matrix, Yuv, YuvRange};

use crate::harness::inputs::{PLANAR, create_bytes, create_classifier_preprocess, generate_bytes};
use crate::harness::latency::LatencyCase;
use crate::harness::sweep::{Images, SweepOp};
use crate::harness::{Suite, Workload};

const VIDEO: Yuv = Yuv { matrix: Matrix::Bt709, range: YuvRange::Limited };
const FRAME_SIZE: [usize; 2] = [1080, 1920];

pub fn register(suite: &mut Suite) {
    add_batch_workloads(&mut suite.gpu_workloads);
    add_format_workloads(&mut suite.gpu_workloads);
    add_format_workloads(&mut suite.cpu_workloads);
    let preprocess = create_classifier_preprocess().dtype(DType::F32);
    suite.sweep_ops.push(SweepOp::new("preprocess", move |images| match images {
        Images::Bytes(x) if x.dims()[1] == 3 => {
            Some(preprocess.try_forward(x.permute([0, 2, 3, 1])).map(|batch| batch.images.into()))
        }
        _ => None,
    }));
    suite.latency_cases.push(LatencyCase::new("preprocess", |inputs, step| {
        create_classifier_preprocess().crop([200 + step; 2]).forward(inputs.frame.clone()).images
    }));
}

fn create_letterbox() -> Preprocess {
    Preprocess::letterbox([640, 640]).dtype(DType::F16)
}

fn add_batch_workloads(workloads: &mut Vec<Workload>) {
    for (id, shape, preprocess) in [
        ("pipeline/classify", [32, 1080, 1920, 3], create_classifier_preprocess()),
        ("pipeline/letterbox", [32, 1080, 1920, 3], create_letterbox()),
        ("other/classify-4k", [8, 2160, 3840, 3], create_classifier_preprocess()),
        ("other/classify-small-frames", [400, 333, 499, 3], create_classifier_preprocess()),
        ("other/letterbox-odd", [48, 721, 1283, 3], create_letterbox()),
        ("small/classify", [1, 480, 640, 3], create_classifier_preprocess()),
    ] {
        workloads
            .push(Workload::new(id, create_bytes(shape, PLANAR), move |x| preprocess.forward(x)));
    }
    let upload_mixed_sizes = |device: &Device| {
        let sizes = (0..96).map(|i| [601 + 7 * i, 1301 - 5 * i]);
        let frames = sizes.map(|size| (generate_bytes(size[0] * size[1] * 3), size));
        Frames::upload(frames, device).expect("the frames are valid")
    };
    workloads.push(Workload::new("other/classify-mixed", upload_mixed_sizes, |frames| {
        create_classifier_preprocess().forward(frames)
    }));
}

fn generate_frame(format: Format) -> Vec<u8> {
    let bytes_per_two_pixels = if format.chroma().is_some() { 3 } else { 2 * format.pixel_bytes() };
    generate_bytes(FRAME_SIZE[0] * FRAME_SIZE[1] * bytes_per_two_pixels / 2)
}

fn upload_frames(format: Format, frame: &[u8], count: usize, device: &Device) -> Frames {
    Frames::upload_as(format, vec![(frame, FRAME_SIZE); count], device)
        .expect("the frames are valid")
}

/// `[frame_count, box_count, 4]` boxes whose heights and widths are in these inclusive ranges.
fn create_boxes(
    [frame_count, box_count]: [usize; 2],
    [heights, widths]: [[u16; 2]; 2],
    device: &Device,
) -> Tensor<3> {
    let mut rng = fastrand::Rng::with_seed(0);
    let ranges = [[0, 1080 - heights[1]], [0, 1920 - widths[1]], heights, widths]
        .repeat(frame_count * box_count);
    let values = ranges.into_iter().map(|[low, high]| f32::from(rng.u16(low..=high))).collect();
    Tensor::from_data(TensorData::new(values, [frame_count, box_count, 4]), device)
}

fn add_format_workloads(workloads: &mut Vec<Workload>) {
    for (name, format) in [
        ("rgb", Format::Rgb),
        ("nv12", Format::Nv12(VIDEO)),
        ("i420", Format::I420(VIDEO)),
        ("bgra", Format::Bgra),
        ("grey", Format::Grey),
    ] {
        let create_frames =
            move |device: &Device| upload_frames(format, &generate_frame(format), 32, device);
        let letterbox = create_letterbox();
        let crops = Crops::new([224, 224], BoxFormat::Yxhw).values(&create_classifier_preprocess());
        let create_frames_and_boxes = move |device: &Device| {
            (create_frames(device), create_boxes([32, 8], [[40, 600]; 2], device))
        };
        let create_host_frame =
            move |device: &Device| (Rc::new(generate_frame(format)), device.clone());
        workloads.extend([
            Workload::new(format!("frames/classify/{name}"), create_frames, |x| {
                create_classifier_preprocess().forward(x)
            }),
            Workload::new(format!("frames/letterbox/{name}"), create_frames, move |x| {
                letterbox.forward(x)
            }),
            Workload::new(
                format!("frames/crops/{name}"),
                create_frames_and_boxes,
                move |(x, boxes)| crops.forward(x, boxes),
            ),
            Workload::new(
                format!("frames/upload/{name}"),
                create_host_frame,
                move |(x, device)| upload_frames(format, &x, 32, &device),
            ),
        ]);
    }
    let create_page = |device: &Device| {
        let frames = upload_frames(Format::Rgb, &generate_frame(Format::Rgb), 1, device);
        (frames, create_boxes([1, 1000], [[12, 40], [30, 400]], device))
    };
    let words = Crops::new([48, 320], BoxFormat::Yxhw)
        .fit(Fit::TopLeft)
        .values(&create_classifier_preprocess());
    workloads.push(Workload::new("frames/words", create_page, move |(x, boxes)| {
        words.forward(x, boxes)
    }));
}
