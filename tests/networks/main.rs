//! Two public networks, imported with burn-onnx and our hooks, and compared with ONNX Runtime.
//!
//! `IMGPROC_NETWORKS` is the absolute path of a directory with their generated code and recorded
//! outputs. `docs/onnx.md` has the commands that prepare it.

// The lints run with every feature, but without that directory.
#![cfg_attr(clippy, allow(dead_code, reason = "the tests are excluded from the lints"))]

#[cfg(not(clippy))]
mod imported;

use std::path::Path;

use burn::prelude::*;
use burn::tensor::{Bytes, DType};
use burn_imgproc_workspace::{devices, is_software_adapter};
use safetensors::{Dtype, SafeTensors};

/// The number of cases that `record.py` writes for each network.
const CASE_COUNT: usize = 2;

/// Returns the inputs or the outputs of one case. `prefix` is `CASE/in` or `CASE/out`.
fn read_tensors(recording: &SafeTensors, prefix: &str) -> Vec<TensorData> {
    let tensors = (0..).map_while(|index| recording.tensor(&format!("{prefix}/{index}")).ok());
    let to_data = |tensor: safetensors::tensor::TensorView| {
        let dtype = if tensor.dtype() == Dtype::I64 { DType::I64 } else { DType::F32 };
        TensorData::from_bytes_vec(tensor.data().into(), tensor.shape(), dtype)
    };
    tensors.map(to_data).collect()
}

/// Compares each output of the network `name` with its recording, within an absolute tolerance.
fn check_network<M, const N: usize>(
    directory: &Path,
    name: &str,
    tolerances: [f32; N],
    load_model: impl Fn(Bytes, &Device) -> M,
    forward: impl Fn(&M, Vec<TensorData>, &Device) -> [TensorData; N],
) {
    let read_file = |path: String| std::fs::read(directory.join(&path)).expect(&path);
    let recording = read_file(format!("{name}.safetensors"));
    let recording = SafeTensors::deserialize(&recording).unwrap();
    for (device_name, device) in devices() {
        // On CUDA, Burn's matrix products round their inputs to TF32. A software adapter needs
        // several minutes for each case.
        if *device_name == "cuda" || is_software_adapter(device) {
            continue;
        }
        let weights = read_file(format!("generated/model/{name}.bpk"));
        let model = load_model(Bytes::from_bytes_vec(weights), device);
        for case in 0..CASE_COUNT {
            let outputs = forward(&model, read_tensors(&recording, &format!("{case}/in")), device);
            let expected_outputs = read_tensors(&recording, &format!("{case}/out"));
            for (index, actual) in outputs.iter().enumerate() {
                let context = format!("{name} on {device_name}, case {case}, output {index}");
                let expected = &expected_outputs[index];
                assert_eq!(actual.shape(), expected.shape(), "{context}");
                let pairs = actual.iter::<f32>().zip(expected.iter::<f32>());
                // The total order puts NaN above every difference.
                let difference = pairs.map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
                println!("{context}: the maximum difference is {difference:e}");
                assert!(difference <= tolerances[index], "{context}");
            }
        }
    }
}
