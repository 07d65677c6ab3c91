//! External data, and inputs that have an initializer.

use burn::prelude::*;
use burn_imgproc_onnx::Value;

use super::fixtures::{FIXTURES, get_tensors, load_graph, load_with_external_data, upload_value};
use crate::support::devices;

#[test]
fn external_data_loads_in_attributes_subgraphs_and_functions() {
    let graph = load_with_external_data("external", FIXTURES["external/data"].as_bytes()).unwrap();
    for (name, device) in devices() {
        let items = get_tensors("external/in/0").into_iter().map(|item| upload_value(item, device));
        let output = graph.forward([Value::sequence(items).unwrap()], device).remove(0);
        assert_eq!(output.into_data().unwrap(), FIXTURES["external/out/0"], "{name}");
    }
}

#[test]
fn unavailable_external_data_is_reported() {
    let message = load_graph("external").unwrap_err().to_string();
    assert!(message.contains(r#"tensor "inner" has external data; load the model"#), "{message}");
    let message = load_with_external_data("external", &[0; 12]).unwrap_err().to_string();
    assert!(message.contains("has 4 bytes after 8; expected 8"), "{message}");
}

#[test]
fn input_with_initializer_is_optional() {
    for (name, device) in devices() {
        for count in 1..=3 {
            let case = format!("optional.{count}");
            let inputs = (0..count).map(|index| FIXTURES[&format!("{case}/in/{index}")].clone());
            let inputs = inputs.map(|data| upload_value(data, device));
            let output = load_graph(&case).unwrap().forward(inputs, device).remove(0);
            assert_eq!(output.into_data().unwrap(), FIXTURES[&format!("{case}/out/0")], "{name}");
        }
    }
}

#[test]
fn default_value_skips_an_optional_input() {
    let (graph, device) = (load_graph("optional.1").unwrap(), &devices()[0].1);
    let names: Vec<_> = graph.optional_inputs().iter().map(|port| &port.name).collect();
    assert_eq!(names, ["gain", "bias"]);
    assert!(graph.get_default_value("x").is_none());

    let to_value = |values: &[f32]| Value::from(TensorData::from(values));
    let inputs =
        [to_value(&[1.0, 2.0]), graph.get_default_value("gain").unwrap(), to_value(&[7.0])];
    let output = graph.forward(inputs, device).remove(0);
    assert_eq!(output.into_data().unwrap(), TensorData::from([9f32, 11.0]));

    let error = graph.try_forward([to_value(&[1.0, 2.0]), to_value(&[1.0, 2.0])], device);
    assert!(error.unwrap_err().to_string().contains(r#"input "gain" has f32 [2]"#));
}
