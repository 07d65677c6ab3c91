//! Reads a model file and its external data.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use onnx_ir::{AttributeProto, GraphProto, Message, ModelProto, TensorProto};

use crate::error::Result;
use crate::memory::{allocate, check_host_allocation};

/// The size limit of a protobuf message. It includes external data, which is inlined.
const MAX_MODEL_BYTES: u64 = 2 << 30;

pub fn parse_model(bytes: &[u8]) -> Result<ModelProto> {
    check_host_allocation(bytes.len())?;
    ModelProto::parse_from_bytes(bytes)
        .map_err(|cause| error!("the file is damaged or is not an ONNX model ({cause})"))
}

/// Returns the model with its external data inlined, and the paths of all files that were read.
pub fn read_model(path: &Path) -> Result<(ModelProto, BTreeSet<PathBuf>)> {
    let mut reader = ModelReader {
        directory: path.parent().unwrap_or(Path::new("")),
        remaining_bytes: MAX_MODEL_BYTES,
        paths: BTreeSet::new(),
    };
    let mut model = parse_model(&reader.read_range(path, 0, None)?)?;
    model.graph.as_mut().map_or(Ok(()), |graph| reader.inline_graph(graph))?;
    for function in &mut model.functions {
        let node_attributes = function.node.iter_mut().flat_map(|node| &mut node.attribute);
        for attribute in node_attributes.chain(&mut function.attribute_proto) {
            reader.inline_attribute(attribute)?;
        }
    }
    Ok((model, reader.paths))
}

struct ModelReader<'a> {
    directory: &'a Path,
    remaining_bytes: u64,
    paths: BTreeSet<PathBuf>,
}

impl ModelReader<'_> {
    /// The protobuf parser limits the nesting depth, which bounds this recursion.
    fn inline_graph(&mut self, graph: &mut GraphProto) -> Result<()> {
        let sparse_parts = (graph.sparse_initializer.iter_mut())
            .flat_map(|sparse| sparse.values.as_mut().into_iter().chain(sparse.indices.as_mut()));
        for tensor in graph.initializer.iter_mut().chain(sparse_parts) {
            self.inline_tensor(tensor)?;
        }
        let mut attributes = graph.node.iter_mut().flat_map(|node| &mut node.attribute);
        attributes.try_for_each(|attribute| self.inline_attribute(attribute))
    }

    fn inline_attribute(&mut self, attribute: &mut AttributeProto) -> Result<()> {
        let sparse_parts = (attribute.sparse_tensors.iter_mut())
            .chain(attribute.sparse_tensor.as_mut())
            .flat_map(|sparse| sparse.values.as_mut().into_iter().chain(sparse.indices.as_mut()));
        for tensor in attribute.tensors.iter_mut().chain(attribute.t.as_mut()).chain(sparse_parts) {
            self.inline_tensor(tensor)?;
        }
        let mut graphs = attribute.graphs.iter_mut().chain(attribute.g.as_mut());
        graphs.try_for_each(|graph| self.inline_graph(graph))
    }

    fn inline_tensor(&mut self, tensor: &mut TensorProto) -> Result<()> {
        if !tensor.external_data.is_empty() {
            let bytes = self.read_external_data(tensor).map_err(|error| {
                error.add_location(format_args!("external data of tensor {:?}", tensor.name))
            })?;
            tensor.raw_data = bytes.into();
            (tensor.external_data, tensor.data_location) = Default::default();
        }
        Ok(())
    }

    fn read_external_data(&mut self, tensor: &TensorProto) -> Result<Vec<u8>> {
        let get_entry = |key| {
            tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
        };
        let parse_entry = |key| {
            let parse = |text: &String| {
                text.parse().map_err(|_| error!("{key} is {text:?}; expected a number of bytes"))
            };
            get_entry(key).map(parse).transpose()
        };
        let location = Path::new(get_entry("location").map_or("", |location| location));
        let is_inside_directory = (location.components())
            .all(|component| matches!(component, Component::Normal(_) | Component::CurDir));
        ensure!(is_inside_directory, "location {location:?} is outside the model's directory");
        let (offset, len) = (parse_entry("offset")?.unwrap_or(0), parse_entry("length")?);
        self.read_range(&self.directory.join(location), offset, len)
            .map_err(|error| error.add_location(format_args!("{location:?}")))
    }

    /// Reads `len` bytes from `offset`, or the rest of the file if `len` is `None`.
    fn read_range(&mut self, path: &Path, offset: u64, len: Option<u64>) -> Result<Vec<u8>> {
        let to_error = |cause: std::io::Error| error!("{cause}");
        let mut file = File::open(path).map_err(to_error)?;
        let available = file.metadata().map_err(to_error)?.len().saturating_sub(offset);
        let len = len.unwrap_or(available);
        ensure!(len <= available, "the file has {available} bytes after {offset}; expected {len}");
        self.remaining_bytes = (self.remaining_bytes.checked_sub(len))
            .ok_or_else(|| error!("the model and its external data exceed the limit of 2 GiB"))?;
        let mut bytes = allocate(len as usize)?;
        bytes.resize(len as usize, 0);
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(to_error)?;
        self.paths.insert(path.into());
        Ok(bytes)
    }
}
