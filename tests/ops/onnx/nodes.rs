//! ONNX's node tests, and other small graphs. Each runs on host data, and on tensors on each device.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc_onnx::Value;
use burn_imgproc_workspace::is_software_adapter;

use super::fixtures::{FIXTURES, get_tensors, list_cases, load_graph, upload_value};
use crate::support::{Host, devices, sample_devices};

/// Integers and booleans must be equal.
fn assert_output_matches(actual: &TensorData, expected: &TensorData, case: &str, context: &str) {
    let dtype = expected.dtype();
    assert_eq!((actual.shape(), actual.dtype()), (expected.shape(), dtype), "{context}");
    if !dtype.is_float() {
        return assert!(actual == expected, "{context}: {actual} differs from {expected}");
    }
    let get_tolerance = |value: f64| match dtype {
        _ if case.contains("exact.") => 0.0,
        _ if case.contains("f64.") => 1e-13 * value.abs(),
        _ if case.starts_with("bf16.") => 1e-2 * value.abs(),
        DType::F16 => 1e-3 * value.abs().max(1.0),
        // These tests list their expected values with four decimals.
        _ if case.contains("test_gridsample") || case.contains("test_roialign") => 1e-4,
        // ONNX Runtime computes the source coordinates in f32.
        _ if case.starts_with("random.fused") => 4e-3 * value.abs().max(1.0),
        _ => 2e-5 * value.abs().max(1.0),
    };
    let [actual, expected] =
        [actual, expected].map(|data| Host::row(&data.iter().collect::<Vec<f64>>()));
    actual.assert_within(&expected, |index| get_tolerance(expected.values[index]), context);
}

fn check_case(case: &str, location: &str, device: &Device, to_value: impl Fn(TensorData) -> Value) {
    let context = format!("{case} on {location}");
    let graph = load_graph(case).unwrap_or_else(|error| panic!("{context}: {error}"));
    let inputs = graph.inputs().iter().enumerate().map(|(index, port)| {
        let mut items = get_tensors(&format!("{case}/in/{index}")).into_iter().map(&to_value);
        if port.is_sequence { Value::sequence(items).unwrap() } else { items.next().unwrap() }
    });
    let outputs =
        graph.try_forward(inputs, device).unwrap_or_else(|error| panic!("{context}: {error}"));
    for (index, output) in outputs.into_iter().enumerate() {
        let items = output.into_items().unwrap();
        let expected_items = get_tensors(&format!("{case}/out/{index}"));
        assert_eq!(items.len(), expected_items.len(), "{context}");
        for (item, expected) in items.into_iter().zip(expected_items) {
            let actual = item.into_data().unwrap_or_else(|error| panic!("{context}: {error}"));
            assert_output_matches(&actual, &expected, case, &context);
        }
    }
}

/// Checks the cases whose names start with one of the space-separated `prefixes`.
fn check_cases(prefixes: &str, expected_count: usize) {
    check_cases_with_software_subset(prefixes, expected_count, &[""]);
}

/// Like [`check_cases`], but a software adapter runs only the cases whose names end with one of
/// `software_suffixes`, because it compiles each kernel slowly.
pub fn check_cases_with_software_subset(
    prefixes: &str,
    expected_count: usize,
    software_suffixes: &[&str],
) {
    let cases: Vec<_> = prefixes.split(' ').flat_map(list_cases).collect();
    assert_eq!(cases.len(), expected_count);
    for suffix in software_suffixes {
        assert!(cases.iter().any(|case| case.ends_with(suffix)), "no case ends with {suffix}");
    }
    let mut failures = Vec::new();
    for case in cases {
        let mut tensors = FIXTURES.range(format!("{case}/")..format!("{case}0"));
        let needs_f64 = tensors.any(|(_, data)| data.dtype() == DType::F64);
        let runs_on_software = software_suffixes.iter().any(|suffix| case.ends_with(suffix));
        let check_everywhere = || {
            check_case(case, "the host", &devices()[0].1, Value::from);
            for (name, device) in sample_devices(DType::F32) {
                let lacks_bf16 = case.starts_with("bf16.") && !device.supports_dtype(DType::BF16);
                let supports_dtypes =
                    !lacks_bf16 && (!needs_f64 || device.supports_dtype(DType::F64));
                if supports_dtypes && (runs_on_software || !is_software_adapter(device)) {
                    check_case(case, name, device, |data| upload_value(data, device));
                }
            }
        };
        failures.extend(std::panic::catch_unwind(check_everywhere).err().map(|_| case));
    }
    assert!(failures.is_empty(), "failed cases: {failures:?}");
}

#[test]
fn resize_passes_node_tests() {
    check_cases("Resize. Upsample.", 39 + 1);
}

#[test]
fn center_crop_pad_and_max_pool_pass_node_tests() {
    check_cases("CenterCropPad. MaxPool.", 6 + 14);
}

#[test]
fn reductions_pass_node_tests() {
    check_cases("Reduce", 92);
}

#[test]
fn argmin_and_argmax_pass_node_tests() {
    check_cases("ArgM", 32);
}

#[test]
fn arithmetic_passes_node_tests() {
    check_cases("Add. Sub. Mul. Div. Min. Max. Clip. Where. Cast.", 90);
}

#[test]
fn mod_passes_node_tests() {
    check_cases("Mod.", 19);
}

#[test]
fn unary_ops_and_comparisons_pass_node_tests() {
    check_cases(
        "Neg. Abs. Round. Floor. Ceil. Sigmoid. Softmax. Sqrt. Exp. Log. Equal. Greater Less",
        63,
    );
}

#[test]
fn shape_ops_pass_node_tests() {
    check_cases(
        "Transpose. Reshape. Squeeze. Unsqueeze. Expand. Shape. Constant Identity. Concat",
        60,
    );
}

#[test]
fn indexing_and_sequence_ops_pass_node_tests() {
    check_cases("Split. Slice. Gather. Pad. SequenceMap.", 45);
}

#[test]
fn graphs_on_random_inputs_match_onnx_runtime() {
    check_cases("random.", 24);
}

#[test]
fn integer_reductions_with_overflowing_sums_match_onnx_runtime() {
    check_cases("overflow.", 37);
}

#[test]
fn large_integers_and_rounded_quotients_are_exact() {
    check_cases("exact.", 17);
}

#[test]
fn exp_log_and_sigmoid_of_f64_keep_f64_range_and_precision() {
    check_cases("f64.", 3);
}

#[test]
fn graph_in_bf16_matches_onnx_runtime_in_f32() {
    check_cases("bf16.", 1);
}

#[test]
fn warp_ops_pass_node_tests() {
    check_cases("GridSample. AffineGrid. RoiAlign.", 15 + 2 + 4);
}
