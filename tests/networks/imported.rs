//! The generated code of the networks, and the tests that call it.

#[allow(warnings, reason = "the code is generated")]
mod detr {
    include!(concat!(env!("IMGPROC_NETWORKS"), "/generated/model/detr.rs"));
}
#[allow(warnings, reason = "the code is generated")]
mod text_detector {
    include!(concat!(env!("IMGPROC_NETWORKS"), "/generated/model/text_detector.rs"));
}

use std::path::Path;

use burn::prelude::*;
use burn::tensor::DType;

use super::check_network;

const DIRECTORY: &str = env!("IMGPROC_NETWORKS");

#[test]
fn imported_detr_matches_onnx_runtime() {
    // The logits reach about 20, and the boxes are in `0..1`.
    let tolerances = [1e-3, 1e-4];
    let forward = |model: &detr::Model, inputs: Vec<TensorData>, device: &Device| {
        let images = Tensor::from_data(inputs[0].clone(), device);
        let masks = Tensor::from_data(inputs[1].clone(), (device, DType::I64));
        let (logits, boxes) = model.forward(images, masks);
        [logits.into_data(), boxes.into_data()]
    };
    check_network(Path::new(DIRECTORY), "detr", tolerances, detr::Model::from_bytes, forward);
}

#[test]
fn imported_text_detector_matches_onnx_runtime() {
    let load_model = text_detector::Model::from_bytes;
    // The output is the probability of text at each pixel.
    check_network(
        Path::new(DIRECTORY),
        "text_detector",
        [1e-4],
        load_model,
        |model, inputs, device| {
            [model.forward(Tensor::from_data(inputs[0].clone(), device)).into_data()]
        },
    );
}
