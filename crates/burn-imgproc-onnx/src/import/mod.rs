//! Makes a network that burn-onnx imports use `burn-imgproc` for its `Resize`, `Upsample`, `TopK`,
//! `NonMaxSuppression`, `GridSample`, `AffineGrid` and `RoiAlign` nodes.
//!
//! In `build.rs`:
//!
//! ```no_run
//! use burn_imgproc_onnx::import::ModelGenExt;
//!
//! burn_onnx::ModelGen::new().input_with_imgproc("network.onnx")?.out_dir("model/").run_from_script();
//! # Ok::<(), burn_imgproc_onnx::Error>(())
//! ```
//!
//! burn-onnx's parser rejects or ignores several attributes of those nodes, even if the op is
//! overridden. It therefore receives a copy of the network in which they are custom ops of another
//! domain. The generated code runs each of them as a [`Graph`](crate::Graph) with one node.

mod custom_op;
mod rewrite;

use std::path::{Path, PathBuf};

use burn_onnx::ModelGen;
use onnx_ir::Message;

use self::custom_op::GraphOp;
use self::rewrite::rewrite_model;
use crate::error::Result;
use crate::proto::read_model;

/// Adds the `burn-imgproc` hooks to burn-onnx's code generator.
pub trait ModelGenExt {
    /// Replaces `ModelGen::input`. Call it once for each generator. The generated code needs
    /// `burn-imgproc-onnx` as a dependency.
    ///
    /// # Errors
    ///
    /// - `path` or its external data cannot be read.
    /// - One of the replaced nodes is invalid.
    /// - `OUT_DIR` is not set, because the caller is not a build script.
    fn input_with_imgproc(&mut self, path: impl AsRef<Path>) -> Result<&mut Self>;
}

impl ModelGenExt for ModelGen {
    fn input_with_imgproc(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        let path = path.as_ref();
        let rewritten_path = write_rewritten_model(path).map_err(|error| {
            error.add_location(format_args!("cannot import {}", path.display()))
        })?;
        Ok(self.input(&rewritten_path.to_string_lossy()).register_custom_op(GraphOp))
    }
}

fn write_rewritten_model(path: &Path) -> Result<PathBuf> {
    let output_directory = std::env::var_os("OUT_DIR")
        .ok_or_else(|| error!("OUT_DIR is not set; call this from a build script"))?;
    let (mut model, input_paths) = read_model(path)?;
    for input_path in input_paths {
        println!("cargo::rerun-if-changed={}", input_path.display());
    }
    rewrite_model(&mut model)?;
    let bytes = model.write_to_bytes().map_err(|cause| error!("{cause}"))?;
    let output_path = Path::new(&output_directory).join(path.file_name().unwrap_or_default());
    std::fs::write(&output_path, bytes)
        .map_err(|cause| error!("cannot write {}: {cause}", output_path.display()))?;
    Ok(output_path)
}
