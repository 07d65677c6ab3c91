//! Runs ONNX preprocessing and postprocessing graphs on `burn-imgproc`'s operators.
//!
//! ```
//! use burn::prelude::*;
//! use burn_imgproc_onnx::{Graph, Value};
//!
//! # let (device, path) = (Device::flex(), "../../models/graphs/resnet_preprocess.onnx");
//! let graph = Graph::load(path)?;
//! let frame = |height: usize, width: usize| TensorData::zeros::<u8, _>([height, width, 3]);
//! let frames = Value::sequence([frame(480, 640), frame(600, 400)])?;
//!
//! let batch: Tensor<4> = graph.try_forward([frames], &device)?.remove(0).into_tensor(&device)?;
//! assert_eq!(batch.dims(), [2, 3, 224, 224]);
//! # Ok::<(), burn_imgproc_onnx::Error>(())
//! ```
//!
//! With the feature `import`, the module `import` makes a network that burn-onnx imports use these
//! operators for its `Resize`, `TopK` and `NonMaxSuppression` nodes.

#[macro_use]
mod error;
#[macro_use]
mod array;
mod context;
mod graph;
#[cfg(feature = "import")]
pub mod import;
mod loader;
mod memory;
mod ops;
mod program;
mod proto;
mod signature;
mod value;

pub use error::{Error, Result};
pub use graph::{Graph, Plan};
pub use signature::{Dimension, Port};
pub use value::Value;
