use std::cell::RefCell;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use burn_imgproc::ImageKind;

use crate::context::Context;
use crate::error::Result;
use crate::loader::load_program;
use crate::program::Program;
use crate::proto::{parse_model, read_model};
use crate::signature::Port;
use crate::value::Value;

/// An ONNX graph as a Burn `Module`. It holds no device tensors, so it runs on any device.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc_onnx::Graph;
///
/// # let (device, path) = (Device::flex(), "../../models/graphs/letterbox.onnx");
/// let graph = Graph::load(path)?;
/// assert_eq!(graph.inputs()[0].to_string(), "u8 [H, W, 3]");
///
/// let frame = TensorData::zeros::<u8, _>([720, 1280, 3]);
/// let (mut outputs, plan) = graph.explain([frame.into()], &device)?;
/// assert_eq!(outputs.remove(1).into_data()?.as_slice::<f32>().unwrap(), [0.5]);
/// assert!(plan.to_string().contains("one launch of Preprocess"));
/// # Ok::<(), burn_imgproc_onnx::Error>(())
/// ```
#[derive(Module, Debug)]
pub struct Graph {
    #[module(skip)]
    program: Arc<Program>,
}

/// The execution plan of one run. It prints one line for each node and for each fused launch.
///
/// A node's result is on the `host`, on the `device`, or `deferred` for fusion with later nodes.
#[derive(Clone, Debug)]
pub struct Plan {
    lines: Vec<String>,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl Graph {
    /// Loads an `.onnx` file, with its external data files.
    ///
    /// # Errors
    ///
    /// - A file cannot be read or parsed, or the model exceeds a size limit.
    /// - An op, an attribute or a dtype is not supported. The error lists all of them.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let program = read_model(path).and_then(|(model, _)| load_program(&model));
        let program = program
            .map_err(|error| error.add_location(format_args!("cannot load {}", path.display())))?;
        Ok(Self { program: program.into() })
    }

    /// Loads a graph from the contents of an `.onnx` file.
    ///
    /// # Errors
    ///
    /// The same as [`load`](Self::load). A tensor with external data is an error too.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self { program: load_program(&parse_model(bytes)?)?.into() })
    }

    /// The required inputs, in order.
    pub fn inputs(&self) -> &[Port] {
        &self.program.inputs
    }

    /// The inputs that have an initializer as their default value, in order. A call may pass values
    /// for them after the required inputs.
    #[doc(alias = "overridable_initializers")]
    pub fn optional_inputs(&self) -> &[Port] {
        &self.program.optional_inputs
    }

    /// Returns the default value of the optional input `name`. Pass it in that input's position in
    /// order to override only a later one.
    pub fn get_default_value(&self, name: &str) -> Option<Value> {
        let index = self.optional_inputs().iter().position(|port| port.name == name)?;
        self.program.initial_slots[self.program.optional_slots[index]].clone()
    }

    /// The outputs, in order.
    pub fn outputs(&self) -> &[Port] {
        &self.program.outputs
    }

    /// Runs the graph.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward(&self, inputs: impl IntoIterator<Item = Value>, device: &Device) -> Vec<Value> {
        match self.try_forward(inputs, device) {
            Ok(outputs) => outputs,
            Err(error) => panic!("onnx: {error}"),
        }
    }

    /// Runs the graph, and returns its [outputs](Self::outputs).
    ///
    /// `inputs` has a value for each [required input](Self::inputs), and may continue with values
    /// for the [optional inputs](Self::optional_inputs).
    ///
    /// # Errors
    ///
    /// - The number of `inputs` is wrong, or one differs from its declaration or is not on `device`.
    /// - A node receives invalid shapes, dtypes or parameters.
    /// - A tensor does not fit in the memory of the host or of `device`.
    pub fn try_forward(
        &self,
        inputs: impl IntoIterator<Item = Value>,
        device: &Device,
    ) -> Result<Vec<Value>> {
        self.program.run(inputs.into_iter().collect(), &Context::new(device))
    }

    /// Runs a graph whose first input and first output are tensors of the same rank and kind.
    /// `parameters` are the remaining inputs.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error, or the output has another rank or
    /// kind.
    #[track_caller]
    pub fn transform<const D: usize, K: ImageKind, const N: usize>(
        &self,
        input: Tensor<D, K>,
        parameters: [Value; N],
    ) -> Tensor<D, K> {
        let device = input.device();
        let output = self.forward([input.into()].into_iter().chain(parameters), &device).remove(0);
        output.into_tensor(&device).expect("the output has the rank and kind of `input`")
    }

    /// Runs the graph, and also returns its execution plan.
    ///
    /// # Errors
    ///
    /// The same as [`try_forward`](Self::try_forward).
    pub fn explain(
        &self,
        inputs: impl IntoIterator<Item = Value>,
        device: &Device,
    ) -> Result<(Vec<Value>, Plan)> {
        let context = Context { plan_lines: Some(RefCell::default()), ..Context::new(device) };
        let outputs = self.program.run(inputs.into_iter().collect(), &context)?;
        Ok((outputs, Plan { lines: context.plan_lines.unwrap_or_default().into_inner() }))
    }
}
