//! Invalid graphs and inputs.

use burn::prelude::*;
use burn_imgproc_onnx::{Graph, Value};
use fastrand::Rng;

use super::fixtures::{get_model_bytes, get_tensors, list_cases, load_graph};
use crate::support::devices;

#[test]
fn load_error_lists_every_unsupported_feature() {
    let message = load_graph("invalid.unsupported").unwrap_err().to_string();
    for expected in [
        r#"Conv "a": the op is not supported"#,
        r#"Resize "b": mode = "lanczos""#,
        r#"Resize "b": attribute "sharpen""#,
        r#"Cast "c": dtype string"#,
        r#"MaxPool "d": the `Indices` output"#,
        r#"MaxPool "d": kernel_shape is [3]"#,
        r#"Thing "y": ops of domain "other""#,
    ] {
        assert!(message.contains(expected), "{expected} is not in {message}");
    }
}

#[test]
fn invalid_graph_or_input_is_reported_with_its_cause() {
    let device = &devices()[0].1;
    let zeros = |shape: [usize; 2]| Value::from(TensorData::zeros::<f32, _>(shape));
    let sequence = Value::sequence([zeros([2, 3])]).unwrap();
    for (case, inputs, expected) in [
        ("cyclic", vec![zeros([2, 3])], "invalid or cyclic"),
        ("recursive", vec![zeros([2, 3])], "functions are recursive"),
        ("too_many_elements", vec![zeros([2, 3])], "the limit is 2^32 elements"),
        ("invalid_reshape", vec![zeros([2, 3])], r#"Reshape "y": cannot reshape [2, 3] to [4]"#),
        ("index_out_of_range", vec![zeros([2, 3])], "index 2 is out of range"),
        ("invalid_reshape", vec![zeros([3, 2])], r#""x" has f32 [3, 2]; expected f32 [2, 3]"#),
        ("invalid_reshape", vec![TensorData::zeros::<u8, _>([2, 3]).into()], "has u8"),
        ("invalid_reshape", vec![sequence], "is a sequence"),
        ("invalid_reshape", vec![], "has 0 values; the graph has 1 required"),
    ] {
        let graph = load_graph(&format!("invalid.{case}"));
        let result = graph.and_then(|graph| graph.try_forward(inputs, device));
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{case}: {message}");
    }
}

#[test]
fn corrupted_graph_does_not_panic() {
    let (rng, device) = (&mut Rng::with_seed(80), &devices()[0].1);
    let [mut load_error_count, mut run_error_count, mut success_count] = [0; 3];
    for case in list_cases("").filter(|case| !case.starts_with("memory.")) {
        for _ in 0..if case.starts_with("random.") { 400 } else { 20 } {
            let mut bytes = get_model_bytes(case).to_vec();
            let index = rng.usize(..bytes.len());
            bytes[index] = rng.choice([0, 1, 2, 3, 7, bytes[index] ^ 1]).unwrap();
            let get_input = |index| {
                get_tensors(&format!("{case}/in/{index}")).into_iter().next().map(Value::from)
            };
            let run = |graph: Graph| graph.try_forward((0..).map_while(get_input), device);
            match Graph::from_bytes(&bytes).map(run) {
                Err(_) => load_error_count += 1,
                Ok(Err(_)) => run_error_count += 1,
                Ok(Ok(_)) => success_count += 1,
            }
        }
    }
    let counts = [load_error_count, run_error_count, success_count];
    assert!(
        counts.iter().all(|&count| count > 300),
        "load errors, run errors, successes: {counts:?}"
    );
}
