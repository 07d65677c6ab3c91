//! The ops that detectors need, with the cases that `tests/fixtures/detection_graphs.py` recorded.

use burn::prelude::*;
use burn_imgproc_onnx::{Graph, Value};
use burn_imgproc_workspace::is_software_adapter;

use super::fixtures::{get_tensors, list_cases, load_graph, upload_value};
use super::nodes::check_cases_with_software_subset as check_cases;
use crate::support::{Host, devices};

#[test]
fn nms_top_k_and_unique_pass_node_tests() {
    check_cases(
        "NonMaxSuppression. TopK. Unique.",
        11 + 7 + 9,
        &["flipped_coordinates", "test_top_k"],
    );
}

#[test]
fn gather_and_scatter_pass_node_tests() {
    check_cases(
        "GatherND. GatherElements. ScatterND.",
        4 + 3 + 10,
        &["elements_negative_indices", "test_scatternd"],
    );
}

#[test]
fn scans_and_shape_ops_pass_node_tests() {
    check_cases(
        "CumSum. NonZero. Range. Flatten. Tile. If.",
        9 + 1 + 3 + 9 + 2 + 2,
        &["tile_precomputed"],
    );
}

#[test]
fn matmul_passes_node_tests() {
    check_cases("MatMul.", 7, &[]);
}

#[test]
fn functions_and_logical_ops_pass_node_tests() {
    let software_cases = ["test_relu", "not_2d", "and_bcast4v4d", "or_bcast4v4d"];
    check_cases("Relu. Pow. Sin. Cos. Atan. Not. And. Or.", 1 + 12 + 6 + 3 + 16, &software_cases);
}

#[test]
fn scans_of_long_permuted_and_empty_inputs_match_onnx_runtime() {
    check_cases("scan.", 11, &["cumsum_long", "non_zero_long"]);
}

#[test]
fn matmul_keeps_the_precision_of_each_dtype() {
    check_cases("product.", 7, &["boxes"]);
}

#[test]
fn pow_and_trigonometry_handle_special_values() {
    check_cases("function.", 7, &["function.pow", "function.trigonometry"]);
}

#[test]
fn gather_and_scatter_with_negative_and_repeated_indices_match_onnx_runtime() {
    check_cases("index.", 11, &["repeated_add"]);
}

#[test]
fn selections_with_ties_match_onnx_runtime() {
    check_cases("select.", 9, &["nms_limited"]);
}

#[test]
fn if_branches_read_outer_values() {
    check_cases("branch.", 2, &[]);
}

#[test]
fn yolo_postprocessing_matches_onnx_runtime() {
    check_cases("yolo.", 4, &["v8_objects"]);
}

#[test]
fn invalid_shapes_and_parameters_are_reported() {
    let cases = [
        ("top_k", "`K` is 4; expected 0 to 3"),
        ("matmul", "cannot multiply the shapes [2, 3] and [2, 3]"),
        ("tile", "`repeats` is [2]; expected 2 values"),
        ("range_step", "`delta` is 0"),
        ("range_length", "the limit is 2^32 elements"),
        ("gather_nd_index", "index -4 is out of range for an axis of length 3"),
        ("gather_nd_shape", "`indices` has shape [3]"),
        ("gather_elements", "`indices` has shape [1]; expected at most [2, 3]"),
        ("scatter_nd", "`updates` has shape [2, 3]; expected [3]"),
        ("cumsum", "`axis` has 2 elements; expected 1"),
        ("nms", "expected [N, A, 4] and [N, C, A]"),
        ("and", "input 0 has dtype f32; expected Bool"),
        ("if", r#"attribute "else_branch" must be a graph"#),
    ];
    assert_eq!(list_cases("rejected.").count(), cases.len());
    for (case, expected) in cases {
        let input = TensorData::zeros::<f32, _>([2, 3]).into();
        let graph = load_graph(&format!("rejected.{case}"));
        let result = graph.and_then(|graph| graph.try_forward([input], &devices()[0].1));
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{case}: {message}");
    }
}

fn list_hardware_devices() -> impl Iterator<Item = &'static (&'static str, Device)> {
    devices().iter().filter(|(_, device)| !is_software_adapter(device))
}

#[test]
fn out_of_range_indices_on_a_device_are_clamped() {
    let graph = load_graph("clamped").unwrap();
    let inputs = [
        TensorData::from([[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]]),
        TensorData::from([[900i64, -900]]),
        TensorData::from([9f32]),
    ];
    // The outputs of `GatherND`, `ScatterND` and `GatherElements`.
    let expected = TensorData::from([[4f32, 1.0, 2.0, 3.0, 9.0, 5.0, 6.0, 4.0, 2.0]]);
    for (name, device) in list_hardware_devices() {
        let inputs = inputs.clone().map(|data| upload_value(data, device));
        assert_eq!(
            graph.forward(inputs, device).remove(0).into_data().unwrap(),
            expected,
            "{name}"
        );
    }
}

/// The derivative of the sum of the output by each input, from central differences on the CPU.
fn estimate_gradient(graph: &Graph, input: &TensorData) -> Vec<f64> {
    const STEP: f32 = 1e-4;
    let compute_sum = |index: usize, step: f32| -> f64 {
        let mut values: Vec<f32> = input.iter().collect();
        values[index] += step;
        let input = Value::from(TensorData::new(values, input.shape().clone()));
        let output = graph.forward([input], &devices()[0].1).remove(0);
        output.into_data().unwrap().iter::<f64>().sum()
    };
    let estimate =
        |index| (compute_sum(index, STEP) - compute_sum(index, -STEP)) / f64::from(2.0 * STEP);
    (0..input.num_elements()).map(estimate).collect()
}

#[test]
fn gradient_through_detection_ops_matches_finite_differences() {
    let (graph, input) = (load_graph("gradient").unwrap(), get_tensors("gradient/in/0").remove(0));
    let expected = Host::row(&estimate_gradient(&graph, &input));
    for (name, device) in list_hardware_devices() {
        let input =
            Tensor::<2>::from_data(input.clone(), &device.clone().autodiff()).require_grad();
        let gradients = graph.transform(input.clone(), []).sum().backward();
        let actual: Vec<f64> = input.grad(&gradients).unwrap().into_data().iter().collect();
        let get_tolerance = |index: usize| 0.02 * expected.values[index].abs().max(1.0);
        Host::row(&actual).assert_within(&expected, get_tolerance, name);
    }
}
