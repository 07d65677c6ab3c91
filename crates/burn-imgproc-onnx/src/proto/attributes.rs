//! A node's attributes. One that the op does not read is an error, so none is silently ignored.

use std::ops::RangeInclusive;

use burn::tensor::TensorData;
use onnx_ir::{AttributeProto, AttributeType, GraphProto, NodeProto};

use super::tensors::ConstantCache;
use crate::array::Array;
use crate::error::Result;
use crate::memory::collect_checked;

/// An attribute under its name in the node. `proto` may be a function argument with another name.
#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    pub name: &'a str,
    pub proto: &'a AttributeProto,
}

/// Replaces each reference in `declared` by that attribute in the function call's `arguments`.
pub fn bind_attributes<'a>(
    declared: &'a [AttributeProto],
    arguments: &[Attribute<'a>],
) -> Vec<Attribute<'a>> {
    let bind = |attribute: &'a AttributeProto| {
        let proto = match &attribute.ref_attr_name[..] {
            "" => attribute,
            reference => arguments.iter().find(|argument| argument.name == reference)?.proto,
        };
        Some(Attribute { name: &attribute.name, proto })
    };
    // ONNX reserves names with this prefix for tools. They do not affect the result.
    declared.iter().filter(|attribute| !attribute.name.starts_with("__")).filter_map(bind).collect()
}

/// Gives an op builder the attributes of its node, and collects the validation errors.
pub struct NodeReader<'a> {
    pub opset: i64,
    node: &'a NodeProto,
    unread: Vec<Attribute<'a>>,
    constants: &'a ConstantCache,
    errors: Vec<String>,
}

impl<'a> NodeReader<'a> {
    pub fn new(
        node: &'a NodeProto,
        attributes: Vec<Attribute<'a>>,
        opset: i64,
        constants: &'a ConstantCache,
    ) -> Self {
        Self { opset, node, unread: attributes, constants, errors: Vec::new() }
    }

    pub fn op_type(&self) -> &'a str {
        &self.node.op_type
    }

    /// The names of the outputs. An omitted output has an empty name.
    pub fn outputs(&self) -> &'a [String] {
        &self.node.output
    }

    pub fn into_errors(self) -> impl Iterator<Item = String> {
        let describe =
            |attribute: Attribute| format!("attribute {:?} is not supported", attribute.name);
        self.errors.into_iter().chain(self.unread.into_iter().map(describe))
    }

    /// Records `message` as an error if `condition` is false.
    pub fn require(&mut self, condition: bool, message: &str) {
        self.errors.extend((!condition).then(|| message.into()));
    }

    pub fn record_error<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(error.0)).ok()
    }

    pub fn require_input_count(&mut self, allowed: RangeInclusive<usize>) {
        let count = self.node.input.len();
        if !allowed.contains(&count) {
            let expected = match allowed.into_inner() {
                (minimum, usize::MAX) => format!("at least {minimum}"),
                (minimum, maximum) if minimum == maximum => minimum.to_string(),
                (minimum, maximum) => format!("{minimum} to {maximum}"),
            };
            self.errors.push(format!("the node has {count} inputs; expected {expected}"));
        }
    }

    fn read_proto(&mut self, name: &str, expected: AttributeType) -> Option<&'a AttributeProto> {
        let index = self.unread.iter().position(|attribute| attribute.name == name)?;
        let proto = self.unread.remove(index).proto;
        if proto.type_.enum_value() != Ok(expected) {
            let actual = proto.type_;
            self.errors
                .push(format!("attribute {name:?} has type {actual:?}; expected {expected:?}"));
            return None;
        }
        Some(proto)
    }

    pub fn read_int(&mut self, name: &str) -> Option<i64> {
        self.read_proto(name, AttributeType::INT).map(|proto| proto.i)
    }

    pub fn read_bool(&mut self, name: &str, default: bool) -> bool {
        self.read_int(name).map_or(default, |value| value != 0)
    }

    pub fn read_ints(&mut self, name: &str) -> Option<Vec<i64>> {
        self.read_proto(name, AttributeType::INTS).map(|proto| proto.ints.clone())
    }

    pub fn read_float(&mut self, name: &str) -> Option<f64> {
        self.read_proto(name, AttributeType::FLOAT).map(|proto| proto.f.into())
    }

    pub fn read_floats(&mut self, name: &str) -> Option<Vec<f64>> {
        let proto = self.read_proto(name, AttributeType::FLOATS)?;
        Some(proto.floats.iter().map(|&value| value.into()).collect())
    }

    /// Reads a `TENSOR`, `FLOATS` or `INTS` attribute. All copies of an inlined node share the array.
    pub fn read_array(&mut self, name: &str, attribute_type: AttributeType) -> Option<Array> {
        let proto = self.read_proto(name, attribute_type)?;
        let array = match attribute_type {
            AttributeType::TENSOR => self.constants.decode_tensor(&proto.t),
            AttributeType::FLOATS => self.constants.get_or_decode(proto, || {
                let values = collect_checked(proto.floats.iter().copied())?;
                Ok(Array::from_data(TensorData::new(values, [proto.floats.len()])))
            }),
            _ => self.constants.get_or_decode(proto, || {
                let values = collect_checked(proto.ints.iter().copied())?;
                Ok(Array::from_data(TensorData::new(values, [proto.ints.len()])))
            }),
        };
        self.record_error(array)
    }

    pub fn read_graph(&mut self, name: &str) -> Option<&'a GraphProto> {
        self.read_proto(name, AttributeType::GRAPH)?.g.as_ref()
    }

    /// Maps a string attribute to one of `choices`. The first choice is the default.
    pub fn read_enum<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> T {
        let Some(proto) = self.read_proto(name, AttributeType::STRING) else { return choices[0].1 };
        let choice = choices.iter().find(|(text, _)| text.as_bytes() == proto.s);
        if choice.is_none() {
            let value = String::from_utf8_lossy(&proto.s);
            let allowed: Vec<_> = choices.iter().map(|(text, _)| text).collect();
            self.errors
                .push(format!("{name} = {value:?} is not supported; use one of {allowed:?}"));
        }
        choice.unwrap_or(&choices[0]).1
    }
}
