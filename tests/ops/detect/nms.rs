//! NMS of boxes that have one score.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, check_tensor};
use fastrand::Rng;

use super::reference::{Candidate, assert_detections, compute_iou, suppress};
use crate::support::{Host, devices};

/// Boxes with integer corners below `side + 16`, so that equal scores and exact IoUs are common.
pub fn generate_candidates(count: usize, side: u32, rng: &mut Rng) -> Vec<Candidate> {
    let generate = |index| {
        let [left, top] = [(); 2].map(|()| f64::from(rng.u32(..side)));
        let [width, height] = [(); 2].map(|()| f64::from(rng.u8(..16)));
        Candidate {
            coordinates: vec![left, top, left + width, top + height],
            score: f64::from(rng.i8(..)) / 128.0,
            class: [-5, 0, 1 << 20][rng.usize(..3)],
            index,
        }
    };
    (0..count).map(generate).collect()
}

/// The boxes, the scores and the classes.
pub fn upload_candidates(
    images: &[Vec<Candidate>],
    dtype: DType,
    device: &Device,
) -> (Tensor<3>, Tensor<2>, Tensor<2, Int>) {
    let tabulate = |len, get_value: fn(&Candidate, usize) -> f64| {
        Host::from_fn([1, images.len(), images[0].len(), len], |[_, image, anchor, index]| {
            get_value(&images[image][anchor], index)
        })
    };
    let boxes = tabulate(images[0][0].coordinates.len(), |item, index| item.coordinates[index]);
    let (scores, classes) =
        (tabulate(1, |item, _| item.score), tabulate(1, |item, _| item.class.into()));
    let shape = [images.len(), images[0].len()];
    (
        boxes.upload::<Float>(dtype, device).squeeze_dim(0),
        scores.upload_dense::<Float>(dtype, device).reshape(shape),
        classes.upload_dense::<Int>(DType::I32, device).reshape(shape),
    )
}

fn assert_matches_reference(images: &[Vec<Candidate>], options: NmsOptions, dtype: DType) {
    let expected: Vec<_> = images.iter().map(|image| suppress(image.clone(), &options)).collect();
    let format =
        if images[0][0].coordinates.len() == 5 { BoxFormat::Cxcywh } else { BoxFormat::Xyxy };
    for (name, device) in devices() {
        if check_tensor(device, &[1], dtype).is_ok() {
            let (boxes, scores, classes) = upload_candidates(images, dtype, device);
            let predictions = Predictions::from_scores(boxes, scores, format).with_classes(classes);
            let actual = Nms::new(options).forward(predictions);
            assert_detections(actual, &expected, 0.0, (name, dtype, images[0].len(), options));
        }
    }
}

#[test]
fn nms_of_random_boxes_matches_reference() {
    let rng = &mut Rng::with_seed(1);
    for dtype in [DType::F32, DType::F16, DType::BF16].repeat(9) {
        let max_count = [3, 70, 2500][rng.usize(..3)];
        let (count, side) = (rng.usize(1..=max_count), rng.u32(1..60));
        let images: Vec<_> =
            (0..rng.usize(1..4)).map(|_| generate_candidates(count, side, rng)).collect();
        let options = NmsOptions {
            iou_threshold: [0.0, 0.2, 0.5, 0.6, 0.7, 1.0][rng.usize(..6)],
            score_threshold: [None, Some(0.0), Some(0.5)][rng.usize(..3)],
            max_detections: [1, 33, 300, 1024][rng.usize(..4)],
            class_agnostic: rng.bool(),
            ..Default::default()
        };
        assert_matches_reference(&images, options, dtype);
    }
}

#[test]
fn nms_of_30000_overlapping_boxes_keeps_last_ranked_survivor() {
    let mut candidates = generate_candidates(30_000, 12, &mut Rng::with_seed(2));
    candidates[123] = Candidate {
        coordinates: vec![90.0, 90.0, 99.0, 99.0],
        score: -2.0,
        ..candidates[123].clone()
    };
    for candidate in &mut candidates {
        candidate.coordinates[2..].iter_mut().for_each(|end| *end += 6.0);
    }
    for max_detections in [1000, 30_000] {
        let options = NmsOptions { max_detections, class_agnostic: true, ..Default::default() };
        let expected = [suppress(candidates.clone(), &options)];
        assert_eq!(expected[0].last().unwrap().index, 123);
        for (name, device) in devices() {
            let images = std::slice::from_ref(&candidates);
            let (boxes, scores, classes) = upload_candidates(images, DType::F32, device);
            let predictions = Predictions::from_scores(boxes, scores, BoxFormat::Xyxy);
            let actual = Nms::new(options).forward(predictions.with_classes(classes));
            assert_detections(actual, &expected, 0.0, (name, max_detections));
        }
    }
}

#[test]
fn nms_of_chain_keeps_every_second_box() {
    // Each box overlaps only its neighbours, so each decision depends on all earlier ones.
    let create_link = |index: usize| Candidate {
        coordinates: vec![index as f64, 0.0, index as f64 + 2.0, 1.0],
        score: 1.0,
        class: 0,
        index,
    };
    let images = [(0..9001).map(create_link).collect::<Vec<_>>()];
    let expected = [images[0].iter().step_by(2).cloned().collect()];
    let options = NmsOptions { iou_threshold: 0.3, max_detections: 5000, ..Default::default() };
    for (name, device) in devices() {
        let (boxes, scores, _) = upload_candidates(&images, DType::F32, device);
        let actual = boxes.non_max_suppression(scores, BoxFormat::Xyxy, options);
        assert_detections(actual, &expected, 0.0, name);
    }
}

#[test]
fn nms_skips_nan_scores_and_never_suppresses_with_invalid_boxes() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    let rows = [
        ([0.0, 0.0, 9.0, 9.0], nan),
        ([nan, 0.0, 9.0, 9.0], infinity),
        ([0.0, 0.0, infinity, 9.0], 3.0),
        ([9.0, 9.0, 0.0, 0.0], 2.0),
        ([0.0, 0.0, 9.0, 9.0], -0.0),
        ([0.0, 0.0, 9.0, 9.0], 0.0),
        ([20.0, 0.0, 29.0, 9.0], -infinity),
    ];
    let create_candidate = |(index, (corners, score)): (usize, ([f64; 4], f64))| Candidate {
        coordinates: corners.into(),
        score,
        class: 0,
        index,
    };
    let image: Vec<_> = rows.into_iter().enumerate().map(create_candidate).collect();
    let only_nan = image.iter().map(|item| Candidate { score: nan, ..item.clone() }).collect();
    let options = NmsOptions { iou_threshold: 0.0, max_detections: 8, ..Default::default() };
    let kept: Vec<_> = suppress(image.clone(), &options).iter().map(|item| item.index).collect();
    assert_eq!(kept, [1, 2, 3, 4, 6]);
    assert_matches_reference(&[only_nan, image], options, DType::F32);
}

#[test]
fn nms_of_rotated_boxes_matches_reference() {
    let rng = &mut Rng::with_seed(3);
    for (count, iou_threshold) in [(40, 0.0), (700, 0.11), (300, 0.43), (50, 1.0)] {
        let mut image = generate_candidates(count, 40, rng);
        for candidate in &mut image {
            let angle = if rng.bool() { 720.0 * rng.f32() } else { 45.0 * f32::from(rng.u8(..9)) };
            let [x, y, width, height] = [40.0, 40.0, 30.0, 10.0].map(|high| 0.1 + high * rng.f32());
            candidate.coordinates = [x, y, width, height, angle - 360.0].map(f64::from).into();
        }
        let options = NmsOptions { iou_threshold, max_detections: 600, ..Default::default() };
        assert_matches_reference(&[image], options, DType::F32);
    }
}

#[test]
fn rotated_iou_of_coincident_and_nested_boxes_is_accurate() {
    let pairs = [
        [[500.0, 300.0, 40.0, 10.0, 33.0], [500.0, 300.0, 10.0, 40.0, 123.0]],
        [[5.0, 5.0, 40.0, 10.0, 20.0], [5.0, 5.0, 4.0, 2.0, -50.0]],
        [[5.0, 5.0, 4.0, 2.0, -50.0], [5.0, 5.0, 40.0, 10.0, 20.0]],
        [[0.0, 0.0, 8.0, 8.0, 0.0], [4.0, 0.0, 8.0, 8.0, 90.0]],
        [[0.0, 0.0, 8.0, 8.0, 0.0], [0.0, 0.0, 8.0, 8.0, 45.0]],
        [[0.0, 0.0, 8.0, 8.0, 0.0], [0.0, 2.0, 8.0, 8.0, 0.000_976_562_5]],
    ];
    for pair in pairs {
        let iou = compute_iou(&pair[0], &pair[1]);
        let create_candidate = |index: usize| Candidate {
            coordinates: pair[index].into(),
            score: 1.0,
            class: 0,
            index,
        };
        for iou_threshold in [iou - 1e-5, (iou + 1e-5).min(1.0)] {
            let options = NmsOptions { iou_threshold, max_detections: 2, ..Default::default() };
            assert_matches_reference(&[[0, 1].map(create_candidate).into()], options, DType::F32);
        }
    }
}
