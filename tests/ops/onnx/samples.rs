//! The graphs in `models/graphs`, compared with ONNX Runtime on real images, and their fusion.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc_onnx::{Graph, Value};

use super::fixtures::{FIXTURES, get_tensors, load_graph, upload_value};
use crate::support::{Host, devices};

/// A u8 difference of 1, after ImageNet's normalization.
const NORMALIZED_INTENSITY_STEP: f64 = 1.0 / 57.12;

/// ONNX Runtime rounds u8 after each pass, and we round once. Truncation would change half.
const MAX_MISMATCH_SHARE: f64 = 0.2;

/// Runs a graph whose only device work must be `launch_count` fused launches.
#[track_caller]
fn run_fused(graph: &Graph, input: Value, launch_count: usize, device: &Device) -> Vec<Vec<f64>> {
    let (outputs, plan) = graph.explain([input], device).unwrap();
    let plan = plan.to_string();
    assert_eq!(plan.matches("one launch of Preprocess").count(), launch_count, "{plan}");
    let mut device_steps = plan.lines().filter(|line| line.ends_with(", device"));
    assert!(device_steps.all(|line| line.starts_with("ConcatFromSequence")), "{plan}");
    outputs.into_iter().map(|output| output.into_data().unwrap().iter().collect()).collect()
}

/// Returns the elements of `output` that were recorded, and their recorded values.
fn get_recorded_pair(output: &[f64], name: &str) -> [Host; 2] {
    let actual: Vec<_> = output.iter().step_by(101).copied().collect();
    [Host::row(&actual), Host::row(&FIXTURES[name].iter().collect::<Vec<f64>>())]
}

#[track_caller]
fn assert_matches_recorded(output: &[f64], name: &str, tolerance: f64, device_name: &str) {
    let [actual, expected] = get_recorded_pair(output, name);
    actual.assert_close(&expected, tolerance, (name, device_name));
}

#[test]
fn resnet_preprocessing_is_fused_for_each_form_of_input() {
    let bytes = include_bytes!("../../../models/graphs/resnet_preprocess.onnx");
    let (graph, images) = (Graph::from_bytes(bytes).unwrap(), get_tensors("image"));
    let batch =
        TensorData::new(images[0].as_bytes().repeat(2), [&[2], &images[0].shape()[..]].concat());
    for (name, device) in devices() {
        let stack = Tensor::<4, Int>::from_data(batch.clone(), (device, DType::U8));
        let separate_tensors = images.iter().map(|image| upload_value(image.clone(), device));
        for (frames, launch_count, image_indices) in [
            (Value::sequence(images.clone()).unwrap(), 1, [0, 1]),
            (Value::unstack(stack), 1, [0, 0]),
            (Value::sequence(separate_tensors).unwrap(), 2, [0, 1]),
        ] {
            let outputs = run_fused(&graph, frames, launch_count, device).remove(0);
            assert_eq!(outputs.len(), 2 * 3 * 224 * 224);
            for (output, index) in outputs.chunks(3 * 224 * 224).zip(image_indices) {
                let fixture_name = format!("resnet_preprocess/{index}/0");
                let [actual, expected] = get_recorded_pair(output, &fixture_name);
                actual.assert_close(&expected, 1.01 * NORMALIZED_INTENSITY_STEP, name);
                let pairs = actual.values.iter().zip(&expected.values);
                let mismatch_count = pairs.filter(|(a, b)| (*a - *b).abs() > 1e-5).count();
                let share = mismatch_count as f64 / expected.values.len() as f64;
                assert!(share <= MAX_MISMATCH_SHARE, "{share} of image {index} differs on {name}");
            }
        }
    }
}

#[test]
fn letterbox_computes_its_sizes_on_the_host() {
    let graph = Graph::from_bytes(include_bytes!("../../../models/graphs/letterbox.onnx")).unwrap();
    for (image_index, image) in get_tensors("image").into_iter().enumerate() {
        for (name, device) in devices() {
            let outputs = run_fused(&graph, upload_value(image.clone(), device), 1, device);
            for (index, output) in outputs.iter().enumerate() {
                assert_matches_recorded(
                    output,
                    &format!("letterbox/{image_index}/{index}"),
                    5e-5,
                    name,
                );
            }
        }
    }
}

#[test]
fn exported_torchvision_transform_is_fused() {
    let bytes = include_bytes!("../../../models/graphs/torchvision.onnx");
    let graph = Graph::from_bytes(bytes).unwrap();
    for (index, image) in get_tensors("image").into_iter().enumerate() {
        let [height, width, _] = image.shape().dims();
        let pixels = Host { shape: [1, height, width, 3], values: image.iter().collect() };
        for (name, device) in devices() {
            let planar = pixels.permuted([0, 3, 1, 2]).upload::<Int>(DType::U8, device);
            let outputs = run_fused(&graph, planar.into(), 1, device);
            assert_matches_recorded(&outputs[0], &format!("torchvision/{index}/0"), 2e-4, name);
        }
    }
}

#[test]
fn steps_in_any_order_are_fused() {
    for case in ["random.fused_bgr", "random.fused_overshoot"] {
        let input = get_tensors(&format!("{case}/in/0")).remove(0);
        run_fused(&load_graph(case).unwrap(), input.into(), 1, &devices()[0].1);
    }
}

#[test]
fn sequence_map_of_unfusible_stack_runs_per_item() {
    let graph = load_graph("SequenceMap.test_sequence_map_identity_1_sequence").unwrap();
    for (name, device) in devices() {
        let stack = Tensor::<2>::from_floats([[1.0, 2.0], [3.0, 4.0]], device);
        let items = graph.forward([Value::unstack(stack)], device).remove(0).into_items().unwrap();
        let last: Tensor<1> = items[1].clone().into_tensor(device).unwrap();
        assert_eq!(last.into_data(), TensorData::from([3f32, 4.0]), "{name}");
    }
}

#[test]
fn backward_through_upsample_returns_gradient() {
    let graph = load_graph("random.legacy_upsample").unwrap();
    for (name, device) in devices() {
        let image = Tensor::<4>::ones([1, 1, 3, 4], &device.clone().autodiff()).require_grad();
        let gradients = graph.transform(image.clone(), []).sum().backward();
        let total: f32 = image.grad(&gradients).unwrap().sum().into_scalar();
        assert!((total - 36.0).abs() < 1e-4, "{name}: {total}");
    }
}
