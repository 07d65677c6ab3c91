//! The kernels of a minimal WebGPU device with rounds of any length, and graph capture.

use burn::tensor::{DType, capture};
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, ScoreActivation};
use fastrand::Rng;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::ops::detect::{
    NmsInputs, NmsSchedule, select_nms_schedule, suppress_boxes_with_schedule,
};
use imgproc_plan::ops::detect::{ClassSelection, NmsPlan, PredictionLayout};

use super::nms::{generate_candidates, upload_candidates};
use super::reference::suppress;
use crate::support::Host;
use crate::support::kernels::{gpu_devices, resolve_handle, run_kernel, to_webgpu_minimum};

#[test]
fn nms_with_any_round_length_matches_reference() {
    let rng = &mut Rng::with_seed(1);
    let layout = PredictionLayout {
        anchor_axis: 1,
        box_format: BoxFormat::Xyxy,
        angle: None,
        has_objectness: false,
        first_class_channel: 0,
        class_count: 1,
        activation: ScoreActivation::Identity,
        background_class: None,
    };
    for (round_len, max_detections) in [(37, 900), (600, 900), (256, 100), (5000, 900)] {
        let images = [(); 3].map(|()| generate_candidates(1100, 50, rng));
        let options =
            NmsOptions { max_detections, score_threshold: Some(-0.6), ..Default::default() };
        let kept = images.clone().map(|image| suppress(image, &options));
        let expected = Host::from_fn([1, 1, 3, max_detections], |[.., image, rank]| {
            kept[image].get(rank).map_or(-1.0, |item| item.index as f64)
        });
        let selection = ClassSelection::Best;
        let plan = NmsPlan { options, layout, selection, image_count: 3, anchor_count: 1100 };
        for (name, device) in gpu_devices() {
            let (boxes, scores, classes) = upload_candidates(&images, DType::F32, device);
            let scores = resolve_handle(scores.unsqueeze_dim::<3>(2));
            let classes = Some(resolve_handle(classes));
            let actual = run_kernel(boxes, DType::I32, |client, boxes| {
                let client = &to_webgpu_minimum(client);
                let schedule =
                    NmsSchedule { round_len, ..select_nms_schedule(&plan, &client.limits) };
                let inputs = NmsInputs { boxes, scores, classes };
                let [.., indices, _] =
                    suppress_boxes_with_schedule(client, &inputs, &plan, schedule);
                TensorHandle::new_contiguous(expected.shape, indices.handle, indices.dtype)
            });
            actual.assert_close(&expected, 0.0, (name, round_len));
        }
    }
}

/// A synchronization or an upload would make the capture fall back to the closure.
#[test]
fn top_k_nms_and_masks_replay_from_captured_graph() {
    let rng = &mut Rng::with_seed(2);
    let images = [generate_candidates(1500, 30, rng)];
    let masks = Host::random([1, 20, 4, 4], DType::F32, rng);
    let options = NmsOptions { max_detections: 20, ..Default::default() };
    for (name, device) in gpu_devices() {
        let (boxes, scores, _) = upload_candidates(&images, DType::F32, device);
        let source = MaskSource::BoxMasks(masks.upload(DType::F32, device));
        let run_pipeline = || {
            let sorted = scores.clone().top_k(1500, 1).values;
            let detections = boxes.clone().non_max_suppression(sorted, BoxFormat::Xyxy, options);
            InstanceMasks::default().forward(source.clone(), detections.boxes, [48, 48])
        };
        let expected: Vec<bool> = run_pipeline().into_data().iter().collect();
        assert!(expected.contains(&true), "{name}");
        let mut graph = capture(device, run_pipeline);
        assert!(graph.is_hardware(), "{name}: the capture fell back to the closure");
        // SAFETY: the inputs outlive the graph, and only this thread uses the graph's tensors.
        let output = unsafe { graph.replay() };
        assert!(output.clone().into_data().iter::<bool>().eq(expected), "{name}");
    }
}
