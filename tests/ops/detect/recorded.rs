//! The NMS of torchvision and OpenCV, which `tests/fixtures/detect.py` recorded.

use burn::tensor::DType;
use burn_imgproc::BoxFormat;
use burn_imgproc::prelude::*;

use super::nms::upload_candidates;
use super::reference::{Candidate, assert_detections};
use crate::support::devices;
use crate::support::recorded::read_cases;

#[test]
fn nms_matches_torchvision_and_opencv() {
    let cases = read_cases(include_bytes!("../../fixtures/detect.safetensors"));
    assert_eq!(cases.len(), 11);
    for (case, options, table) in cases {
        let options =
            NmsOptions { max_detections: 400, ..serde_json::from_value(options).unwrap() };
        let (box_len, format) =
            if case == "rotated" { (5, BoxFormat::Cxcywh) } else { (4, BoxFormat::Xyxy) };
        let rows = table.values.as_chunks::<8>().0;
        let create_candidate = |index: usize| Candidate {
            coordinates: rows[index][..box_len].into(),
            score: rows[index][5],
            class: rows[index][6] as i32,
            index,
        };
        let images = [(0..rows.len()).map(create_candidate).collect()];
        let mut kept: Vec<_> = (0..rows.len()).filter(|&index| rows[index][7] >= 0.0).collect();
        kept.sort_by_key(|&index| rows[index][7] as usize);
        let expected = [kept.into_iter().map(create_candidate).collect()];
        for (name, device) in devices() {
            let (boxes, scores, classes) = upload_candidates(&images, DType::F32, device);
            let predictions = Predictions::from_scores(boxes, scores, format).with_classes(classes);
            assert_detections(
                Nms::new(options).forward(predictions),
                &expected,
                0.0,
                (name, &case),
            );
        }
    }
}
