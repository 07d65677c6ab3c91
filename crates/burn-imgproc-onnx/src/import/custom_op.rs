//! The burn-onnx custom op that runs one node as a `Graph`: its shape inference and generated code.

use burn_onnx::ext::proc_macro2::{Literal, TokenStream};
use burn_onnx::ext::quote::quote;
use burn_onnx::ext::{
    ArgType, Argument, CodegenContext, CustomNode, CustomOp, DType, ProcessError, TensorType,
    arg_to_ident,
};
use onnx_ir::NodeProto;

use crate::array::{Array, normalize_axes};
use crate::error::Result;
use crate::ops::{ResizeNode, TopKNode, read_constant, read_roi_options};
use crate::proto::{ConstantCache, NodeReader, bind_attributes, find_opset, parse_model};

pub const DOMAIN: &str = "burn-imgproc";
pub const OP_TYPE: &str = "Graph";

/// The op types that the custom op replaces.
pub const REPLACED_OP_TYPES: [&str; 7] =
    ["Resize", "Upsample", "TopK", "NonMaxSuppression", "GridSample", "AffineGrid", "RoiAlign"];

/// The attribute that holds the serialized one-node model, with one byte in each integer.
pub const MODEL_ATTRIBUTE: &str = "graph";

pub struct GraphOp;

fn get_model_bytes(node: &CustomNode) -> Vec<u8> {
    let bytes = node.attrs.get_i64s(MODEL_ATTRIBUTE).unwrap_or_default();
    bytes.iter().map(|&byte| byte as u8).collect()
}

fn create_reader<'a>(
    node: &'a NodeProto,
    opset: i64,
    constants: &'a ConstantCache,
) -> NodeReader<'a> {
    NodeReader::new(node, bind_attributes(&node.attribute, &[]), opset, constants)
}

/// A length is `None` if it depends on a parameter that is only known at run time.
fn infer_tensor_types(node: &CustomNode) -> Result<Vec<TensorType>> {
    let (model, constants) = (parse_model(&get_model_bytes(node))?, ConstantCache::default());
    let opset = find_opset(model.opset_import.iter().map(|set| (&set.domain[..], set.version)));
    let graph = &model.graph;
    let (replaced, constant_nodes) = graph.node.split_last().expect("the graph has a node");
    let opset = opset.unwrap_or_default();
    let find_constant = |name: &String| {
        if let Some(tensor) = graph.initializer.iter().find(|tensor| tensor.name == *name) {
            return constants.decode_tensor(tensor).ok();
        }
        if let Some(proto) = constant_nodes.iter().find(|proto| proto.output.contains(name)) {
            return read_constant(&mut create_reader(proto, opset, &constants));
        }
        // burn-onnx knows the values of further constants, such as those of an outer graph.
        let index = graph.input.iter().position(|input| input.name == *name)?;
        node.inputs.get(index)?.value().map(Array::from_data)
    };
    let read_input = |index: usize| match replaced.input.get(index).filter(|name| !name.is_empty())
    {
        Some(name) => (find_constant(name).and_then(|array| array.get_host_numbers()))
            .ok_or_else(|| error!("input {name:?} is not a constant")),
        None => Ok(Vec::new()),
    };
    // The length of an axis of the second input, which is a constant or an input of the custom op.
    let get_second_len = |axis: usize| {
        let name = replaced.input.get(1)?;
        match graph.input.iter().position(|input| input.name == *name) {
            Some(index) => *node.inputs.get(index)?.ty.static_shape()?.get(axis)?,
            None => find_constant(name)?.shape.get(axis).copied(),
        }
    };
    let input_type = &node.inputs[0].ty;
    let shape = input_type.static_shape().cloned().unwrap_or(vec![None; input_type.rank()]);
    let (reader, dtype) = (&mut create_reader(replaced, opset, &constants), input_type.elem_type());
    let get_len = |axis: usize| shape.get(axis).copied().flatten();
    let create_4d_type =
        |lens: [Option<usize>; 4]| vec![TensorType::new(dtype, 4, Some(lens.into()))];
    Ok(match reader.op_type() {
        "GridSample" => {
            ensure!(
                shape.len() == 4,
                "GridSample has an input of rank {}; expected 4",
                shape.len()
            );
            create_4d_type([get_len(0), get_len(1), get_second_len(1), get_second_len(2)])
        }
        "AffineGrid" => {
            ensure!(get_len(1) != Some(3), "AffineGrid has a 3-D theta; expected [N, 2, 3]");
            let size = read_input(1).unwrap_or_default();
            let get_side = |axis: usize| usize::try_from(size.get(axis)?.to_i64()).ok();
            create_4d_type([get_len(0), get_side(2), get_side(3), Some(2)])
        }
        "RoiAlign" => {
            let [height, width] = read_roi_options(reader).size.map(Some);
            create_4d_type([get_second_len(0), get_len(1), height, width])
        }
        "NonMaxSuppression" => vec![TensorType::new(DType::I64, 2, Some(vec![None, Some(3)]))],
        "TopK" => {
            let TopKNode { axis, k, .. } = TopKNode::new(reader);
            let k = k.or_else(|| Some(read_input(1).ok()?.first()?.to_i64()));
            let (axis, mut shape) = (normalize_axes(&[axis], shape.len())?[0], shape);
            shape[axis] = k.and_then(|k| usize::try_from(k).ok());
            let create_type = |dtype| TensorType::new(dtype, shape.len(), Some(shape.clone()));
            [dtype, DType::I64].map(create_type).into()
        }
        _ => {
            let output_shape = ResizeNode::new(reader).infer_output_shape(&shape, read_input);
            vec![TensorType::new(dtype, shape.len(), output_shape.ok())]
        }
    })
}

/// Generates the expression that converts an input to a `Value`.
fn generate_input(input: &Argument, context: &mut CodegenContext) -> TokenStream {
    let value = context.arg(input);
    match input.ty {
        ArgType::Shape(_) => quote!(burn::tensor::TensorData::from(#value).into()),
        ArgType::ScalarNative(_) => quote!(burn::tensor::TensorData::from([#value]).into()),
        _ => quote!(#value.into()),
    }
}

/// Generates the expression that converts the next item of the iterator `outputs` to a tensor.
fn generate_output(output: &Argument) -> TokenStream {
    let rank = Literal::usize_unsuffixed(output.ty.rank());
    let kind = match output.ty.elem_type() {
        DType::Bool(_) => quote!(Bool),
        dtype if dtype.is_float() => quote!(Float),
        _ => quote!(Int),
    };
    quote! {
        outputs
            .next()
            .expect("the graph has this output")
            .into_tensor::<#rank, burn::tensor::#kind>(&imgproc_device)
            .expect("the build script inferred this type")
    }
}

impl CustomOp for GraphOp {
    fn op_type(&self) -> &str {
        OP_TYPE
    }

    fn domain(&self) -> &str {
        DOMAIN
    }

    fn infer_output_types(
        &self,
        node: &CustomNode,
    ) -> std::result::Result<Vec<ArgType>, ProcessError> {
        let types = infer_tensor_types(node).map_err(|error| ProcessError::Custom(error.0))?;
        Ok(types.into_iter().map(ArgType::Tensor).collect())
    }

    fn forward(
        &self,
        node: &CustomNode,
        context: &mut CodegenContext,
    ) -> std::result::Result<TokenStream, ProcessError> {
        let model_bytes = Literal::byte_string(&get_model_bytes(node));
        // The field `device` of a generated module does not follow `to_device`.
        let first_input = arg_to_ident(&node.inputs[0]);
        let device = match node.inputs[0].ty {
            ArgType::Tensor(_) => quote!(#first_input.device()),
            _ => quote!(self.device.clone()),
        };
        let inputs = node.inputs.iter().map(|input| generate_input(input, context));
        let names = node.outputs.iter().map(arg_to_ident);
        let outputs = node.outputs.iter().map(generate_output);
        Ok(quote! {
            let (#(#names,)*) = {
                static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> =
                    std::sync::LazyLock::new(|| {
                        burn_imgproc_onnx::Graph::from_bytes(#model_bytes)
                            .expect("the build script validated this graph")
                    });
                let imgproc_device = #device;
                let mut outputs = GRAPH.forward([#(#inputs),*], &imgproc_device).into_iter();
                (#(#outputs,)*)
            };
        })
    }
}
