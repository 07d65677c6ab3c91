//! An op of the sweep, through each interface that it has.

use std::any::Any;
use std::rc::Rc;

use burn::prelude::*;
use burn_imgproc::{ImageKind, Result};
use burn_imgproc_onnx::{Graph, Value};

use super::inputs::Images;
use crate::harness::timing::Call;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interface {
    Method,
    Module,
    Onnx,
    Program,
}

impl Interface {
    pub const ALL: [Self; 4] = [Self::Method, Self::Module, Self::Onnx, Self::Program];
}

/// The tensors that an op returned, and their total size.
pub struct Output {
    _tensors: Box<dyn Any>,
    pub byte_count: usize,
}

impl<K: ImageKind + 'static> From<Tensor<4, K>> for Output {
    fn from(tensor: Tensor<4, K>) -> Self {
        let byte_count = tensor.shape().num_elements() * tensor.dtype().size();
        Self { _tensors: Box::new(tensor), byte_count }
    }
}

impl From<Vec<Self>> for Output {
    fn from(outputs: Vec<Self>) -> Self {
        let byte_count = outputs.iter().map(|output| output.byte_count).sum();
        Self { _tensors: Box::new(outputs), byte_count }
    }
}

/// Evaluates an expression with `$x` bound to the tensor of either kind in an [`Images`].
macro_rules! with_any_images {
    ($images:expr, |$x:ident| $body:expr) => {
        match $images {
            $crate::harness::sweep::Images::Floats($x) => $body,
            $crate::harness::sweep::Images::Bytes($x) => $body,
        }
    };
}
pub(crate) use with_any_images;

type RunModule = dyn Fn(Images) -> Option<Result<Output>>;

pub struct SweepOp {
    pub name: &'static str,
    module: Rc<RunModule>,
    method: Option<Rc<dyn Fn(Images) -> Output>>,
    graph: Option<&'static [u8]>,
    graph_accepts_u8: bool,
    /// The arguments of `imgproc`, with `IN` and `OUT` for the files.
    pub command: Option<&'static str>,
}

impl SweepOp {
    /// `module` returns `None` for images that the op does not support.
    pub fn new(
        name: &'static str,
        module: impl Fn(Images) -> Option<Result<Output>> + 'static,
    ) -> Self {
        Self {
            name,
            module: Rc::new(module),
            method: None,
            graph: None,
            graph_accepts_u8: true,
            command: None,
        }
    }

    pub fn method(self, method: impl Fn(Images) -> Output + 'static) -> Self {
        Self { method: Some(Rc::new(method)), ..self }
    }

    pub fn graph(self, graph: &'static [u8]) -> Self {
        Self { graph: Some(graph), ..self }
    }

    /// For an ONNX op that is not defined for u8.
    pub fn float_graph(self, graph: &'static [u8]) -> Self {
        Self { graph_accepts_u8: false, ..self.graph(graph) }
    }

    pub fn command(self, command: &'static str) -> Self {
        Self { command: Some(command), ..self }
    }

    pub fn run_module(&self, images: Images) -> Result<Option<Output>> {
        (self.module)(images).transpose()
    }

    /// A call through a library interface. An op without a tensor method uses its `Module`.
    pub fn create_call(&self, interface: Interface, images: Images) -> Option<Call> {
        match (interface, self.method.clone()) {
            (Interface::Method, Some(method)) => {
                Some(Box::new(move || Box::new(method(images.clone()))))
            }
            (Interface::Method | Interface::Module, _) => {
                let module = self.module.clone();
                Some(Box::new(move || Box::new(module(images.clone()))))
            }
            _ if matches!(images, Images::Bytes(_)) && !self.graph_accepts_u8 => None,
            _ => {
                let graph = Graph::from_bytes(self.graph?).expect("the graph is supported");
                let (device, input) = with_any_images!(images, |x| (x.device(), Value::from(x)));
                Some(Box::new(move || Box::new(graph.forward([input.clone()], &device))))
            }
        }
    }
}
