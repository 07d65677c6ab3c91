//! What is done with detections: mapping them to the frames, and gathering further values.

use burn::prelude::*;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, Mapping, ScoreActivation};

use super::reference::{Candidate, assert_detections};
use crate::support::{Host, devices};

/// The mapping of a wide and a tall frame.
pub fn create_mapping(preprocess: &Preprocess, device: &Device) -> Mapping {
    let frames = [[60, 120], [160, 80]].map(|size| (vec![0; 3 * size[0] * size[1]], size));
    preprocess.forward(Frames::upload(frames, device).unwrap()).mapping()
}

/// One detection in each of the two images.
fn create_expected<const N: usize>(boxes: [[f64; N]; 2], score: f64) -> [Vec<Candidate>; 2] {
    boxes.map(|values| vec![Candidate { coordinates: values.into(), score, class: 0, index: 0 }])
}

#[test]
fn map_to_frames_handles_mixed_sizes_and_keeps_padding() {
    let options = NmsOptions { max_detections: 2, ..Default::default() };
    for (name, device) in devices() {
        let letterbox = create_mapping(&Preprocess::letterbox([40, 40]), device);
        let scores = Tensor::<2>::ones([2, 1], device);
        let boxes = Tensor::<3>::from_floats([[[5.0, 12.0, 25.0, 35.0]]; 2], device);
        let actual = boxes.non_max_suppression(scores.clone(), BoxFormat::Xyxy, options);
        let expected = create_expected([[15.0, 6.0, 75.0, 60.0], [0.0, 48.0, 60.0, 140.0]], 1.0);
        assert_detections(actual.map_to_frames(&letterbox).unwrap(), &expected, 1e-4, name);

        let boxes = Tensor::from_floats([[[0.5, 0.25, 0.5, 0.5]]; 2], device);
        let logits = Tensor::zeros([2, 1, 1], device);
        let predictions = Predictions::from_detr(boxes, logits, ScoreActivation::Sigmoid);
        let actual = Nms::new(options).forward(predictions).map_to_frames(&letterbox).unwrap();
        assert!(!actual.is_normalized);
        let expected = create_expected([[30.0, 0.0, 90.0, 30.0], [20.0, 0.0, 60.0, 80.0]], 0.5);
        assert_detections(actual, &expected, 1e-4, name);
    }
}

#[test]
fn map_to_frames_scales_sides_and_direction_of_rotated_boxes() {
    let options = NmsOptions { max_detections: 2, ..Default::default() };
    let (sine, cosine) = 30f64.to_radians().sin_cos();
    // The frames are stretched by these factors along x and y.
    let boxes = [[3.0, 1.5], [2.0, 4.0]].map(|[x, y]: [f64; 2]| {
        let sides = [8.0 * (x * cosine).hypot(y * sine), 2.0 * (x * sine).hypot(y * cosine)];
        [20.0 * x, 10.0 * y, sides[0], sides[1], (y * sine).atan2(x * cosine).to_degrees()]
    });
    for (name, device) in devices() {
        let mapping = create_mapping(&Preprocess::new([40, 40]), device);
        let rotated = Tensor::<3>::from_floats([[[20.0, 10.0, 8.0, 2.0, 30.0]]; 2], device);
        let scores = Tensor::ones([2, 1], device);
        let actual = rotated.non_max_suppression(scores, BoxFormat::Cxcywh, options);
        let actual = actual.map_to_frames(&mapping).unwrap();
        assert_detections(actual, &create_expected(boxes, 1.0), 2e-3, name);
    }
}

#[test]
fn gather_selects_values_of_detections_with_gradient() {
    let options = NmsOptions { max_detections: 3, ..Default::default() };
    for (name, device) in devices() {
        let device = &device.clone().autodiff();
        let corners = [[[0.0, 0.0, 4.0, 4.0], [9.0, 0.0, 12.0, 4.0], [0.0, 0.0, 4.0, 5.0]]];
        let boxes = Tensor::<3>::from_floats(corners, device).require_grad();
        let scores = Tensor::from_floats([[0.5, 0.2, 0.9]], device);
        let detections = boxes.clone().non_max_suppression(scores, BoxFormat::Xyxy, options);
        let gathered = detections.gather(boxes.clone()).unwrap();
        let expected = Host::row(&[corners[0][2], corners[0][1], [0.0; 4]].concat());
        Host::download(gathered.clone().reshape([1, 1, 1, 12])).assert_close(&expected, 0.0, name);
        let gradient = boxes.grad(&gathered.sum().backward()).unwrap();
        let expected = Host::row(&[[0.0; 4], [1.0; 4], [1.0; 4]].concat());
        Host::download(gradient.reshape([1, 1, 1, 12])).assert_close(&expected, 0.0, name);
    }
}
