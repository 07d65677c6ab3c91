//! Reads ONNX's protobuf messages: files, tensors, types and attributes.

mod attributes;
mod file;
mod tensors;

use onnx_ir::normalize_domain;

pub use self::attributes::{Attribute, NodeReader, bind_attributes};
pub use self::file::{parse_model, read_model};
pub use self::tensors::{ConstantCache, decode_dtype, decode_port};

/// Finds the opset version of the default ONNX domain among `(domain, version)` pairs.
pub fn find_opset<'a>(mut imports: impl Iterator<Item = (&'a str, i64)>) -> Option<i64> {
    imports.find(|(domain, _)| normalize_domain(domain).is_empty()).map(|(_, version)| version)
}
