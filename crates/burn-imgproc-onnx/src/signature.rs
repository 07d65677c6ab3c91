//! The declared dtypes and shapes of a graph's inputs and outputs.

use std::fmt::{self, Display};

use burn::tensor::{DType, Device};

use crate::array::count_elements;
use crate::error::Result;
use crate::value::{Content, Value};

/// The declaration of an input or an output (ONNX's `ValueInfoProto`).
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "ValueInfo")]
pub struct Port {
    /// The name in the graph.
    pub name: String,
    /// Whether the value is a sequence. `dtype` and `shape` then describe each item.
    pub is_sequence: bool,
    /// The dtype, if the graph declares it.
    pub dtype: Option<DType>,
    /// The shape, if the graph declares it.
    pub shape: Option<Vec<Dimension>>,
}

/// The declared length of an axis.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Dimension {
    /// Exactly this length.
    Fixed(usize),
    /// Any length. The string is its symbolic name, which may be empty.
    Dynamic(String),
}

impl Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let format_dimension = |dimension: &Dimension| match dimension {
            Dimension::Fixed(len) => len.to_string(),
            Dimension::Dynamic(name) if name.is_empty() => "?".into(),
            Dimension::Dynamic(name) => name.escape_debug().to_string(),
        };
        let shape = self.shape.as_ref().map_or("..".into(), |dimensions| {
            dimensions.iter().map(format_dimension).collect::<Vec<_>>().join(", ")
        });
        let prefix = if self.is_sequence { "a sequence of " } else { "" };
        write!(f, "{prefix}{} [{shape}]", self.dtype.map_or("any dtype", |dtype| dtype.name()))
    }
}

impl Port {
    /// Whether `shape` matches the declared shape.
    pub fn accepts_shape(&self, shape: &[usize]) -> bool {
        let matches_len = |(dimension, len): (&Dimension, &usize)| match dimension {
            Dimension::Fixed(declared_len) => declared_len == len,
            Dimension::Dynamic(_) => true,
        };
        self.shape.as_ref().is_none_or(|declared| {
            declared.len() == shape.len() && declared.iter().zip(shape).all(matches_len)
        })
    }

    pub(crate) fn validate_input(&self, value: &Value, device: &Device) -> Result<()> {
        let name = &self.name;
        ensure!(
            value.is_sequence() == self.is_sequence,
            "input {name:?} is {value:?}; expected {self}"
        );
        let (arrays, first_item_axis) = match &value.0 {
            Content::Tensor(array) => (std::slice::from_ref(array), 0),
            Content::Sequence(items) => (&items[..], 0),
            Content::Stack(stack) => (std::slice::from_ref(stack), 1),
        };
        for array in arrays {
            count_elements(&array.shape)?;
            let (dtype, shape) = (array.dtype, &array.shape[first_item_axis..]);
            ensure!(
                self.dtype.is_none_or(|declared| declared == dtype) && self.accepts_shape(shape),
                "input {name:?} has {} {shape:?}; expected {self}",
                dtype.name()
            );
            if let Some(actual) = array.device() {
                ensure!(
                    actual.clone().without_autodiff() == device.clone().without_autodiff(),
                    "input {name:?} is on {actual:?}, but `device` is {device:?}"
                );
            }
        }
        Ok(())
    }
}
