//! The OCR example against PaddleOCR's post-processing of a recorded probability map.

#[path = "../../../examples/ocr/lines.rs"]
mod lines;

use burn::prelude::*;
use burn_imgproc::Frames;

use crate::support::masks::download_values;
use crate::support::{Host, devices};

type Quadrilateral = [[f64; 2]; 4];

/// The intersection over union of a rotated box and a clockwise quadrilateral, from 10,000 samples.
fn measure_iou(&[x, y, width, height, angle]: &[f64; 5], corners: &Quadrilateral) -> f64 {
    let (sin, cos) = angle.to_radians().sin_cos();
    let edges = [0, 1, 2, 3].map(|index| (corners[index], corners[(index + 1) % 4]));
    let double_area: f64 = edges.iter().map(|(a, b)| a[0] * b[1] - a[1] * b[0]).sum();
    let mut inside_count = 0;
    for index in 0..100 * 100 {
        let u = (f64::from(index % 100) - 49.5) / 100.0 * width;
        let v = (f64::from(index / 100) - 49.5) / 100.0 * height;
        let (px, py) = (x + u * cos - v * sin, y + u * sin + v * cos);
        let is_inside = |(a, b): &([f64; 2], [f64; 2])| {
            (b[0] - a[0]) * (py - a[1]) >= (b[1] - a[1]) * (px - a[0])
        };
        inside_count += u32::from(edges.iter().all(is_inside));
    }
    let intersection = width * height * f64::from(inside_count) / 1e4;
    intersection / (width * height + double_area / 2.0 - intersection)
}

#[test]
fn ocr_example_finds_boxes_of_paddleocr_and_crops_level_lines() {
    let load = |bytes| image::load_from_memory(bytes).unwrap();
    let page = load(&include_bytes!("../../fixtures/ocr/page.jpg")[..]).into_rgb8();
    let map = load(include_bytes!("../../fixtures/ocr/probability.png")).to_luma32f().into_raw();
    let expected: Vec<Quadrilateral> =
        serde_json::from_str(include_str!("../../fixtures/ocr/boxes.json")).unwrap();
    let (size @ [height, width], capacity) = ([page.height() as usize, page.width() as usize], 9);
    for (name, device) in devices() {
        let pages = Frames::upload([(page.as_raw(), size)], device).unwrap();
        let probabilities =
            Tensor::from_data(TensorData::new(map.clone(), [1, 1, height, width]), device);
        let lines = lines::extract_lines(pages, probabilities, capacity).unwrap();
        assert_eq!(lines.counts.into_scalar::<i32>() as usize, expected.len(), "{name}");
        let boxes = download_values(lines.boxes).values;
        let (boxes, unused) = boxes.as_chunks::<5>().0.split_at(expected.len());
        assert_eq!(unused, [[0.0; 5]], "{name}");
        for corners in &expected {
            let iou = boxes.iter().map(|actual| measure_iou(actual, corners)).fold(0.0, f64::max);
            assert!(iou >= 0.9, "{name}: the IoU of {corners:?} is {iou}");
        }

        // In the crop of a level line, the middle row has more ink than the first and the last.
        let crops = Host::download(lines.crops);
        assert_eq!(crops.shape, [capacity, 3, 48, 960]);
        let average_row = |y: usize| (0..500).map(|x| crops.get([0, 0, y, x])).sum::<f64>() / 500.0;
        assert!(average_row(24) + 0.2 < average_row(1).min(average_row(46)), "{name}");
    }
}
