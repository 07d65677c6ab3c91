//! Generates Rust code and a weights file from ONNX networks, with burn-onnx and our hooks.
//!
//! ```sh
//! OUT_DIR=/tmp/networks cargo run --release --example import_network -- first.onnx second.onnx
//! ```
//!
//! It does what a build script does. `NAME.onnx` gives `NAME.rs` and `NAME.bpk` in `$OUT_DIR/model`.

use burn_imgproc_onnx::import::ModelGenExt;
use burn_onnx::{LoadStrategy, ModelGen};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model_paths: Vec<_> = std::env::args_os().skip(1).collect();
    if model_paths.is_empty() || std::env::var_os("OUT_DIR").is_none() {
        return Err("usage: OUT_DIR=DIRECTORY import_network MODEL.onnx...".into());
    }
    for model_path in model_paths {
        ModelGen::new()
            .input_with_imgproc(model_path)?
            .load_strategy(LoadStrategy::Bytes)
            .out_dir("model/")
            .run_from_script();
    }
    Ok(())
}
