//! RoIAlign against the reference.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::inputs::{generate_value, upload_floats};
use super::reference::pool_boxes;
use crate::support::{Host, View, devices};

/// `count` boxes for each of two images, some of which are empty or extend beyond 20 × 20.
pub fn generate_boxes(count: usize, rng: &mut Rng) -> Vec<[f64; 5]> {
    let generate_box = |index: usize| {
        let [x, y, width, height] =
            [-5.0, -5.0, -1.0, -1.0].map(|low| generate_value(low, 20.0, rng));
        [(index / count) as f64, x, y, x + width, y + height].map(|value| f64::from(value as f32))
    };
    (0..2 * count).map(generate_box).collect()
}

#[test]
fn roi_align_matches_reference() {
    let rng = &mut Rng::with_seed(30);
    for (dtype, view, channel_count, tolerance) in [
        (DType::F32, View::Uploaded, 11, 2e-5),
        (DType::F16, View::ChannelsLast, 24, 1e-3),
        (DType::F32, View::ChannelsLast, 3, 2e-5),
        (DType::F16, View::Sliced, 80, 1e-3),
    ] {
        for round in 0..6 {
            let features =
                Host::random([2, channel_count, rng.usize(2..20), rng.usize(2..20)], dtype, rng);
            let boxes = generate_boxes(3, rng);
            let roi_align = (RoiAlign::new([rng.usize(1..11), rng.usize(1..11)])
                .aligned(rng.bool()))
            .sampling_ratio(round % 3)
            .spatial_scale([1.0, 0.5][round % 2]);
            let expected = pool_boxes(&features, &boxes, roi_align.options);
            let corners: Vec<_> = boxes.iter().flat_map(|row| &row[1..]).copied().collect();
            for (name, device) in devices() {
                let input = view.upload::<Float>(&features, dtype, device);
                let actual = match round < 3 {
                    true => roi_align
                        .forward(input, upload_floats(boxes.as_flattened(), [6, 5], device)),
                    false => roi_align.forward(input, upload_floats(&corners, [2, 3, 4], device)),
                };
                Host::download(actual).assert_close(&expected, tolerance, (name, view, &roi_align));
            }
        }
    }
}

#[test]
fn invalid_boxes_give_zeros_and_huge_bins_keep_all_samples() {
    let boxes = [
        [2.0, 0.0, 0.0, 4.0, 4.0],
        [-1.0, 0.0, 0.0, 4.0, 4.0],
        [f64::NAN, 0.0, 0.0, 4.0, 4.0],
        [0.0, 0.0, f64::INFINITY, 4.0, 4.0],
        [0.0, 0.0, 0.0, 1e12, 1e12],
        [1.0, 0.0, 0.0, 300.0, 300.0],
    ];
    for (name, device) in devices() {
        let features = Tensor::<4>::ones([2, 1, 300, 300], device);
        let actual =
            features.roi_align(upload_floats(boxes.as_flattened(), [6, 5], device), [1, 1]);
        let expected = Host::from_fn([6, 1, 1, 1], |[index, ..]| f64::from(index == 5));
        Host::download(actual).assert_close(&expected, 1e-3, name);
    }
}
