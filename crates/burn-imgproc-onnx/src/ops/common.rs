//! The interface of an op, and helpers for reading its parameters.

use crate::array::{Array, Number, normalize_axes};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;
use crate::value::Value;

pub type Op = Box<dyn Fn(&Inputs, &Context) -> Result<Vec<Value>> + Send + Sync>;

/// Creates an op with one tensor output.
pub fn create_op(run: impl Fn(&Inputs, &Context) -> Result<Array> + Send + Sync + 'static) -> Op {
    Box::new(move |inputs, context| Ok(vec![Value::from(run(inputs, context)?)]))
}

/// The inputs of a node. An omitted optional input is `None`.
pub struct Inputs<'a>(pub Vec<Option<&'a Value>>);

impl Inputs<'_> {
    pub fn get_value(&self, index: usize) -> Result<&Value> {
        self.0.get(index).copied().flatten().ok_or_else(|| error!("input {index} is missing"))
    }

    pub fn get_array(&self, index: usize) -> Result<&Array> {
        self.get_value(index)?.as_array()
    }

    pub fn get_optional_array(&self, index: usize) -> Result<Option<&Array>> {
        self.0.get(index).copied().flatten().map(Value::as_array).transpose()
    }

    /// Reads a parameter. An omitted one is empty.
    pub fn read_numbers(&self, index: usize, context: &Context) -> Result<Vec<Number>> {
        self.get_optional_array(index)?
            .map_or(Ok(Vec::new()), |array| array.read_parameter(context))
    }

    /// Reads the parameter `name`, which has one element. An omitted or empty one is `None`.
    pub fn read_optional_scalar(
        &self,
        index: usize,
        name: &str,
        context: &Context,
    ) -> Result<Option<Number>> {
        let numbers = self.read_numbers(index, context)?;
        ensure!(numbers.len() <= 1, "`{name}` has {} elements; expected 1", numbers.len());
        Ok(numbers.first().copied())
    }

    pub fn read_scalar(&self, index: usize, name: &str, context: &Context) -> Result<Number> {
        self.read_optional_scalar(index, name, context)?
            .ok_or_else(|| error!("`{name}` is missing or empty; expected 1 element"))
    }

    pub fn read_integer(&self, index: usize, name: &str, context: &Context) -> Result<i64> {
        let integers = to_integers(vec![self.read_scalar(index, name, context)?]);
        Ok(integers.map_err(|error| error.add_location(format_args!("`{name}`")))?[0])
    }

    pub fn read_integers(&self, index: usize, context: &Context) -> Result<Vec<i64>> {
        to_integers(self.read_numbers(index, context)?)
            .map_err(|error| error.add_location(format_args!("input {index}")))
    }
}

/// A u64 above `i64::MAX` saturates.
pub fn to_integers(numbers: Vec<Number>) -> Result<Vec<i64>> {
    let to_integer = |number| match number {
        Number::Int(value) => Ok(i64::try_from(value).unwrap_or(i64::MAX)),
        Number::Float(value) => Err(error!("expected an integer dtype, found the float {value}")),
    };
    numbers.into_iter().map(to_integer).collect()
}

/// A list of integers that is an attribute in older opsets, and an input in newer ones.
pub struct AttributeOrInput {
    attribute: Option<Vec<i64>>,
    input_index: usize,
}

impl AttributeOrInput {
    /// The list is input `input_index` from `first_input_opset` on, and attribute `name` before.
    pub fn new(
        node: &mut NodeReader,
        name: &str,
        first_input_opset: i64,
        input_index: usize,
    ) -> Self {
        let attribute = (node.opset < first_input_opset).then(|| node.read_ints(name)).flatten();
        Self { attribute, input_index }
    }

    pub fn read_integers(&self, inputs: &Inputs, context: &Context) -> Result<Vec<i64>> {
        self.attribute.clone().map_or_else(|| inputs.read_integers(self.input_index, context), Ok)
    }
}

/// Normalizes `axes`. An empty list means all axes.
pub fn resolve_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    if axes.is_empty() { Ok((0..rank).collect()) } else { normalize_axes(axes, rank) }
}

pub fn to_lengths(values: &[i64]) -> Result<Vec<usize>> {
    let to_length =
        |&value| usize::try_from(value).map_err(|_| error!("a length in {values:?} is negative"));
    values.iter().map(to_length).collect()
}
