//! The hooks for burn-onnx, without a build script, which would compile Burn a second time.
//!
//! Each test generates a network's code, checks that it equals the copy in `generated/`, and runs
//! that copy with the generated weights. Set `IMGPROC_UPDATE_GENERATED=1` to rewrite the copies.
#![cfg(feature = "flex")]

#[expect(dead_code, reason = "it is included so that it is compiled and linted")]
#[path = "../../examples/pyramid/build.rs"]
mod example_build_script;
#[path = "../../examples/pyramid/src/reference.rs"]
mod reference;

#[allow(warnings, clippy::all, reason = "the code is generated")]
mod detection_head {
    include!("generated/detection_head.rs");
}
#[allow(warnings, clippy::all, reason = "the code is generated")]
mod pyramid {
    include!("generated/pyramid.rs");
}
#[allow(warnings, clippy::all, reason = "the code is generated")]
mod sampling {
    include!("generated/sampling.rs");
}
#[allow(warnings, clippy::all, reason = "the code is generated")]
mod static_shape {
    include!("generated/static_shape.rs");
}

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use burn::prelude::*;
use burn::tensor::{Bytes, DType};
use burn_imgproc_onnx::import::ModelGenExt;
use burn_onnx::{LoadStrategy, ModelGen};
use safetensors::{Dtype, SafeTensors};

use self::reference::compute_max_difference;

/// Each test holds this lock from start to end, because it sets `OUT_DIR`.
static ENVIRONMENT_LOCK: Mutex<()> = Mutex::new(());

/// Generates the code for the model at `path`, compares it with its copy, and returns the weights.
fn generate_and_compare(path: &str) -> Vec<u8> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (path, output_directory) = (root.join(path), tempfile::tempdir().unwrap());
    // SAFETY: the caller holds `ENVIRONMENT_LOCK`, so no other test runs. The harness reads the
    // environment only through `std::env`, which is synchronized.
    unsafe { std::env::set_var("OUT_DIR", output_directory.path()) };
    (ModelGen::new().input_with_imgproc(&path).unwrap())
        .load_strategy(LoadStrategy::Bytes)
        .out_dir("model/")
        .run_from_script();

    let name = Path::new(path.file_name().unwrap()).with_extension("rs");
    let code_path = output_directory.path().join("model").join(&name);
    // The header comment contains the path of the model.
    let code = (fs::read_to_string(&code_path).unwrap())
        .replace(output_directory.path().to_str().unwrap(), "$OUT_DIR");
    let copy_path = root.join("tests/import/generated").join(name);
    if std::env::var_os("IMGPROC_UPDATE_GENERATED").is_some() {
        fs::write(&copy_path, &code).unwrap();
    }
    assert!(
        code == fs::read_to_string(&copy_path).unwrap(),
        "{} is out of date; run this test with IMGPROC_UPDATE_GENERATED=1",
        copy_path.display()
    );
    fs::read(code_path.with_extension("bpk")).unwrap()
}

fn check_network(
    model_path: &str,
    recording: &[u8],
    tolerance: f32,
    forward: impl FnOnce(Bytes, &Device, Tensor<4>) -> Tensor<4>,
) {
    let _guard = ENVIRONMENT_LOCK.lock();
    let (weights, device) = (generate_and_compare(model_path), &Device::flex());
    let weights = Bytes::from_bytes_vec(weights);
    let difference =
        compute_max_difference(recording, device, |images| forward(weights, device, images));
    assert!(difference < tolerance, "{difference}");
}

#[test]
fn imported_pyramid_matches_onnx_runtime() {
    check_network(
        "examples/pyramid/pyramid.onnx",
        include_bytes!("../../examples/pyramid/onnxruntime.safetensors"),
        1e-5,
        |weights, device, images| pyramid::Model::from_bytes(weights, device).forward(images),
    );
}

#[test]
fn resize_without_value_info_gives_same_padded_convolutions_a_static_shape() {
    check_network(
        "tests/import/static_shape.onnx",
        include_bytes!("static_shape.safetensors"),
        // The outputs are of the order of 100.
        1e-3,
        |weights, device, images| static_shape::Model::from_bytes(weights, device).forward(images),
    );
}

#[test]
fn imported_nms_and_top_k_match_onnx_runtime() {
    let _guard = ENVIRONMENT_LOCK.lock();
    let weights = Bytes::from_bytes_vec(generate_and_compare("tests/import/detection_head.onnx"));
    let recording = SafeTensors::deserialize(include_bytes!("detection_head.safetensors")).unwrap();
    let read_tensor = |name| {
        let tensor = recording.tensor(name).unwrap();
        let dtype = if tensor.dtype() == Dtype::I64 { DType::I64 } else { DType::F32 };
        TensorData::from_bytes_vec(tensor.data().into(), tensor.shape(), dtype)
    };
    let device = &Device::flex();
    let model = detection_head::Model::from_bytes(weights, device);
    let [boxes, scores] =
        ["boxes", "scores"].map(|name| Tensor::from_data(read_tensor(name), device));
    let (selected, best_scores, best_indices) = model.forward(boxes.clone(), scores.clone(), 0.25);
    assert_eq!(selected.into_data(), read_tensor("selected"));
    assert_eq!(best_scores.into_data(), read_tensor("best_scores"));
    assert_eq!(best_indices.into_data(), read_tensor("best_indices"));

    let (selected, ..) = model.forward(boxes, scores, 1.0);
    assert_eq!((selected.dims(), selected.dtype()), ([0, 3], DType::I64));
}

#[test]
fn imported_affine_grid_grid_sample_and_roi_align_match_onnx_runtime() {
    check_network(
        "tests/import/sampling.onnx",
        include_bytes!("sampling.safetensors"),
        1e-5,
        |weights, device, images| sampling::Model::from_bytes(weights, device).forward(images),
    );
}
