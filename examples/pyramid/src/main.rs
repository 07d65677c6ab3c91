//! Runs an imported feature pyramid network, and compares its output with ONNX Runtime's.

#[allow(warnings, clippy::all, reason = "the code is generated")]
mod pyramid {
    include!(concat!(env!("OUT_DIR"), "/model/pyramid.rs"));
}
mod reference;

use burn::prelude::*;

fn main() {
    let device = Device::flex();
    let model = pyramid::Model::from_embedded(&device);
    let recording = include_bytes!("../onnxruntime.safetensors");
    let difference =
        reference::compute_max_difference(recording, &device, |images| model.forward(images));
    println!("maximum difference from ONNX Runtime: {difference:e}");
    assert!(difference < 1e-5);
}
