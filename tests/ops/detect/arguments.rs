//! Empty inputs, wrong arguments and stored options.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, ScoreActivation};

use super::mapping::create_mapping;
use super::reference::assert_detections;
use crate::support::devices;

#[test]
fn nms_and_masks_of_empty_inputs_are_empty() {
    for (name, device) in devices() {
        let zeros = |shape| Tensor::<3>::zeros(shape, device);
        let detections = Nms::default().forward(Predictions::from_yolov8(zeros([2, 84, 0]), 80));
        assert_eq!(detections.gather(zeros([2, 0, 32])).unwrap().dims(), [2, 300, 32]);
        assert_detections(detections, &[vec![], vec![]], 0.0, name);
        let detections = Nms::default().forward(Predictions::from_yolov5(zeros([0, 9, 85]), 80));
        assert_eq!((detections.boxes.dims(), detections.counts.dims()), ([0, 300, 4], [0]));

        let source = MaskSource::BoxMasks(Tensor::zeros([2, 0, 28, 28], device));
        let mapping = create_mapping(&Preprocess::letterbox([40, 40]), device);
        let masks =
            InstanceMasks::default().try_forward_per_frame(source, zeros([2, 0, 4]), &mapping);
        assert_eq!(masks.unwrap()[1].dims(), [1, 0, 160, 80]);
    }
}

#[test]
fn nms_rejects_wrong_arguments() {
    let device = &Device::flex();
    let zeros = |shape| Tensor::<3>::zeros(shape, device);
    let create = |boxes, scores| {
        Predictions::from_class_scores(zeros(boxes), zeros(scores), BoxFormat::Xyxy)
    };
    let classes = |shape| Tensor::<2, Int>::zeros(shape, device);
    let detr = Predictions::from_detr(zeros([1, 9, 5]), zeros([1, 9, 3]), ScoreActivation::Softmax);
    for (predictions, argument) in [
        (create([1, 9, 3], [1, 9, 2]), "the shape of `boxes`"),
        (detr, "the shape of `boxes`"),
        (create([1, 9, 4], [1, 8, 2]), "the shape of `scores`"),
        (create([1, 9, 5], [1, 9, 2]), "`format`"),
        (create([1, 9, 4], [1, 9, 0]), "the class count of `predictions`"),
        (create([1, 9, 4], [1, 9, 2]).with_background_class(2), "`background_class`"),
        (create([1, 9, 4], [1, 9, 1]).with_classes(classes([1, 8])), "the shape of `classes`"),
        (
            create([1, 9, 4], [1, 9, 2]).with_classes(classes([1, 9])),
            "the number of scores for each box",
        ),
        (Predictions::from_yolov5(zeros([1, 9, 84]), 80), "the shape of `output`"),
        (Predictions::from_yolov8_obb(zeros([1, 84, 9]), 80), "the shape of `output`"),
        (Predictions::from_yolov8(zeros([1, 84, 9]), usize::MAX), "the shape of `output`"),
        (Predictions::from_yolov8(zeros([1, 84, 9]).cast(DType::F64), 80), "the tensor's dtype"),
    ] {
        assert_eq!(Nms::default().try_forward(predictions).unwrap_err().argument(), argument);
    }
    let default = NmsOptions::default();
    for (options, argument) in [
        (NmsOptions { iou_threshold: 1.5, ..default }, "`iou_threshold`"),
        (NmsOptions { iou_threshold: f64::NAN, ..default }, "`iou_threshold`"),
        (NmsOptions { score_threshold: Some(f32::NAN), ..default }, "`score_threshold`"),
        (NmsOptions { max_detections: 0, ..default }, "`max_detections`"),
        (NmsOptions { max_detections: usize::MAX, ..default }, "`max_detections`"),
    ] {
        let result = Nms::new(options).try_forward(create([1, 9, 4], [1, 9, 2]));
        assert_eq!(result.unwrap_err().argument(), argument);
    }
    let detections = Nms::default().forward(create([1, 9, 4], [1, 9, 2]));
    assert_eq!(
        detections.gather(zeros([2, 9, 1])).unwrap_err().argument(),
        "the shape of `values`"
    );
    assert!(detections.map_to_frames(&create_mapping(&Preprocess::new([8, 8]), device)).is_err());
}

#[test]
fn instance_masks_reject_wrong_arguments() {
    let device = &Device::flex();
    let box_masks = |shape| MaskSource::BoxMasks(Tensor::zeros(shape, device));
    let prototypes = |prototypes, coefficients| MaskSource::Prototypes {
        prototypes: Tensor::zeros(prototypes, device),
        coefficients: Tensor::zeros(coefficients, device),
    };
    for (source, box_len, size, threshold, argument) in [
        (box_masks([1, 2, 4, 4]), 5, [8, 8], None, "the shape of `boxes`"),
        (box_masks([1, 3, 4, 4]), 4, [8, 8], None, "the shape of `masks`"),
        (box_masks([1, 2, 0, 4]), 4, [8, 8], None, "the size of `masks`"),
        (box_masks([1, 2, 4, 4]), 4, [0, 8], None, "`size`"),
        (box_masks([1, 2, 4, 4]), 4, [1, 1 << 24], None, "the size of the frames"),
        (box_masks([1, 2, 4, 4]), 4, [1 << 20, 1 << 20], None, "the tensor"),
        (box_masks([1, 2, 4, 4]), 4, [8, 8], Some(f32::NAN), "`threshold`"),
        (prototypes([1, 5, 4, 4], [1, 3, 5]), 4, [8, 8], None, "the shape of `coefficients`"),
        (prototypes([1, 6, 4, 4], [1, 2, 5]), 4, [8, 8], None, "the shape of `prototypes`"),
    ] {
        let boxes = Tensor::zeros([1, 2, box_len], device);
        let result = InstanceMasks { threshold }.try_forward(source, boxes, size);
        assert_eq!(result.unwrap_err().argument(), argument);
    }
}

#[test]
fn modules_load_from_json_with_defaults() {
    let nms: Nms = serde_json::from_str(r#"{"score_threshold": 0.25}"#).unwrap();
    assert_eq!(nms, Nms::new(NmsOptions { score_threshold: Some(0.25), ..Default::default() }));
    assert_eq!(serde_json::from_str::<Nms>(&serde_json::to_string(&nms).unwrap()).unwrap(), nms);
    assert!(serde_json::from_str::<Nms>(r#"{"iou": 0.25}"#).is_err());
    assert_eq!(serde_json::from_str::<InstanceMasks>("{}").unwrap(), InstanceMasks::default());
}
