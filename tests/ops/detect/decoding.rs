//! The layouts, box formats and activations of detectors.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, ScoreActivation, check_tensor};
use fastrand::Rng;

use super::nms::generate_candidates;
use super::reference::{Candidate, assert_detections, suppress};
use crate::preprocess::inputs::{BOX_FORMATS, encode_box};
use crate::support::{Host, View, devices};

const IMAGE_COUNT: usize = 2;

/// A detector's output before it is put into a layout.
struct Output {
    /// The same boxes serve all images.
    boxes: Vec<Vec<f64>>,
    /// `[1, N, A, C]`.
    class_outputs: Host,
}

impl Output {
    fn generate(anchor_count: usize, class_count: usize, rng: &mut Rng) -> Self {
        let candidates = generate_candidates(anchor_count, 30, rng);
        let class_outputs = Host::from_fn([1, IMAGE_COUNT, anchor_count, class_count], |_| {
            if rng.u8(..) == 0 { f64::NAN } else { f64::from(rng.u8(..=128)) / 128.0 }
        });
        Self { boxes: candidates.into_iter().map(|item| item.coordinates).collect(), class_outputs }
    }

    fn encode_box(&self, anchor: usize, format: BoxFormat) -> [f64; 4] {
        encode_box(self.boxes[anchor][..].try_into().unwrap(), format)
    }

    fn get_class_outputs(&self, image: usize, anchor: usize) -> Vec<f64> {
        let classes = 0..self.class_outputs.shape[3];
        classes.map(|class| self.class_outputs.get([0, image, anchor, class])).collect()
    }

    /// `[N, A, channels]`.
    fn upload(
        &self,
        view: View,
        dtype: DType,
        device: &Device,
        get_channels: impl Fn(usize, usize) -> Vec<f64>,
    ) -> Tensor<3> {
        let anchors = (0..IMAGE_COUNT).flat_map(|n| (0..self.boxes.len()).map(move |a| (n, a)));
        let values = anchors.flat_map(|(image, anchor)| get_channels(image, anchor)).collect();
        let shape = [1, IMAGE_COUNT, self.boxes.len(), get_channels(0, 0).len()];
        view.upload::<Float>(&Host { shape, values }, dtype, device).squeeze_dim(0)
    }

    /// The detections of each image. `get_scores` gives NaN for a class that is no candidate.
    fn compute_reference(
        &self,
        options: &NmsOptions,
        get_scores: impl Fn(usize, usize) -> Vec<f64>,
    ) -> Vec<Vec<Candidate>> {
        let list_candidates = |image: usize, index: usize| {
            let scores = (0..).zip(get_scores(image, index)).filter(|(_, score)| !score.is_nan());
            let coordinates = &self.boxes[index];
            let mut candidates: Vec<_> = scores
                .map(|(class, score)| Candidate {
                    coordinates: coordinates.clone(),
                    score,
                    class,
                    index,
                })
                .collect();
            if !options.multi_label {
                candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
                candidates.truncate(1);
            }
            candidates
        };
        let suppress_image = |image| {
            let anchors = 0..self.boxes.len();
            suppress(anchors.flat_map(|index| list_candidates(image, index)).collect(), options)
        };
        (0..IMAGE_COUNT).map(suppress_image).collect()
    }
}

fn list_devices(dtype: DType) -> impl Iterator<Item = &'static (&'static str, Device)> {
    devices().iter().filter(move |(_, device)| check_tensor(device, &[1], dtype).is_ok())
}

#[test]
fn yolo_layouts_match_reference() {
    let rng = &mut Rng::with_seed(1);
    for (anchor_count, class_count, multi_label, dtype, view) in [
        (1300, 19, false, DType::F16, View::Transposed),
        (70, 80, false, DType::F32, View::Uploaded),
        (1100, 18, true, DType::F32, View::Transposed),
        (40, 3, false, DType::BF16, View::Transposed),
        (50, 1, false, DType::F16, View::Dense),
    ] {
        let output = Output::generate(anchor_count, class_count, rng);
        let options = NmsOptions { score_threshold: Some(0.75), multi_label, ..Default::default() };
        let get_objectness = |image: usize, anchor: usize| [1.0, 0.875, 0.75][(image + anchor) % 3];
        let v8_expected = output.compute_reference(&options, |n, a| output.get_class_outputs(n, a));
        let v5_expected = output.compute_reference(&options, |n, a| {
            output
                .get_class_outputs(n, a)
                .iter()
                .map(|score| score * get_objectness(n, a))
                .collect()
        });
        for (name, device) in list_devices(dtype) {
            let upload = |has_objectness: bool| {
                output.upload(view, dtype, device, |n, a| {
                    let objectness = has_objectness.then(|| get_objectness(n, a));
                    let start =
                        output.encode_box(a, BoxFormat::Cxcywh).into_iter().chain(objectness);
                    start.chain(output.get_class_outputs(n, a)).chain([7.0, 7.0]).collect()
                })
            };
            let (nms, context) = (Nms::new(options), (name, anchor_count));
            let v8 =
                nms.forward(Predictions::from_yolov8(upload(false).swap_dims(1, 2), class_count));
            assert_detections(v8, &v8_expected, 0.0, ("v8", context));
            let v5 = nms.forward(Predictions::from_yolov5(upload(true), class_count));
            assert_detections(v5, &v5_expected, 0.0, ("v5", context));
        }
    }
}

#[test]
fn yolov8_obb_converts_angles_to_degrees() {
    let rows = [[50.0, 50.0, 40.0, 4.0, 0.9, 0.5], [50.0, 50.0, 40.0, 4.0, 0.8, -0.5]];
    let rows = [rows[0], rows[1], [50.0, 50.0, 40.0, 4.0, 0.7, 0.51]];
    let create_candidate = |index: usize| {
        let [x, y, width, height, score, radians]: [f64; 6] = rows[index];
        Candidate {
            coordinates: vec![x, y, width, height, radians.to_degrees()],
            score,
            class: 0,
            index,
        }
    };
    for (name, device) in devices() {
        let output = Tensor::<3>::from_data([rows], (device, DType::F32)).swap_dims(1, 2);
        let actual = Nms::default().forward(Predictions::from_yolov8_obb(output, 1));
        assert_detections(actual, &[[0, 1].map(create_candidate).into()], 1e-5, name);
    }
}

#[test]
fn separate_boxes_and_scores_match_reference_in_every_format() {
    let output = Output::generate(90, 5, &mut Rng::with_seed(2));
    let options = NmsOptions { class_agnostic: true, ..Default::default() };
    let expected = output.compute_reference(&options, |n, a| {
        [&[f64::NAN], &output.get_class_outputs(n, a)[1..]].concat()
    });
    for (name, device) in list_devices(DType::F16) {
        let scores =
            output.upload(View::Flipped, DType::F16, device, |n, a| output.get_class_outputs(n, a));
        for format in BOX_FORMATS {
            let boxes = output.upload(View::Sliced, DType::F32, device, |_, a| {
                output.encode_box(a, format).into()
            });
            let predictions = Predictions::from_class_scores(boxes, scores.clone(), format);
            let actual = Nms::new(options).forward(predictions.with_background_class(0));
            assert_detections(actual, &expected, 0.0, (name, format));
        }
    }
}

#[test]
fn nms_per_class_limits_each_class() {
    let output = Output::generate(1200, 3, &mut Rng::with_seed(3));
    let options =
        NmsOptions { max_detections: 40, score_threshold: Some(0.9), ..Default::default() };
    let by_class = [0, 1, 2].map(|class| {
        output.compute_reference(&options, |n, a| {
            let mut scores = vec![f64::NAN; 3];
            scores[class] = output.get_class_outputs(n, a)[class];
            scores
        })
    });
    let expected: Vec<_> =
        (0..3 * IMAGE_COUNT).map(|row| by_class[row % 3][row / 3].clone()).collect();
    for (name, device) in devices() {
        let boxes = output.upload(View::Dense, DType::F32, device, |_, a| output.boxes[a].clone());
        let scores = output
            .upload(View::Transposed, DType::F32, device, |n, a| output.get_class_outputs(n, a));
        let predictions = Predictions::from_class_scores(boxes, scores, BoxFormat::Xyxy);
        let actual = Nms::new(options).try_forward_per_class(predictions).unwrap();
        assert_detections(actual, &expected, 0.0, name);
    }
}

#[test]
fn detr_activations_match_reference() {
    let rng = &mut Rng::with_seed(4);
    let mut output = Output::generate(60, 21, rng);
    output.class_outputs.values.fill_with(|| f64::from(8.0 * rng.f32() - 6.0));
    output.boxes.iter_mut().flatten().for_each(|coordinate| *coordinate /= 64.0);
    for activation in [ScoreActivation::Softmax, ScoreActivation::Sigmoid] {
        for (multi_label, iou_threshold) in [(false, 0.25), (true, 1.0)] {
            let options =
                NmsOptions { multi_label, iou_threshold, max_detections: 50, ..Default::default() };
            let expected = output.compute_reference(&options, |n, a| {
                let powers = output.get_class_outputs(n, a).into_iter().map(f64::exp);
                let sum: f64 = powers.clone().sum();
                match activation {
                    ScoreActivation::Softmax => powers.take(20).map(|power| power / sum).collect(),
                    _ => powers.map(|power| power / (1.0 + power)).collect(),
                }
            });
            for (name, device) in devices() {
                let boxes = output.upload(View::Uploaded, DType::F32, device, |_, a| {
                    output.encode_box(a, BoxFormat::Cxcywh).into()
                });
                let logits = output.upload(View::Uploaded, DType::F32, device, |n, a| {
                    output.get_class_outputs(n, a)
                });
                let actual =
                    Nms::new(options).forward(Predictions::from_detr(boxes, logits, activation));
                assert!(actual.is_normalized);
                assert_detections(actual, &expected, 2e-6, (name, activation, multi_label));
            }
        }
    }
}
