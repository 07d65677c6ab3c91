//! Generates the network's Rust code, with burn-imgproc's kernels for its `Resize` nodes.

use burn_imgproc_onnx::import::ModelGenExt;
use burn_onnx::{LoadStrategy, ModelGen};

fn main() -> Result<(), burn_imgproc_onnx::Error> {
    ModelGen::new()
        .input_with_imgproc("pyramid.onnx")?
        .load_strategy(LoadStrategy::Embedded)
        .out_dir("model/")
        .run_from_script();
    Ok(())
}
