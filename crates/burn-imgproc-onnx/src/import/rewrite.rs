//! Rewrites a model for burn-onnx, so that the nodes that we run are custom ops.

use onnx_ir::{
    AttributeProto, AttributeType, GraphProto, Message, ModelProto, NodeProto, ValueInfoProto,
    normalize_domain,
};

use super::custom_op::{DOMAIN, MODEL_ATTRIBUTE, OP_TYPE, REPLACED_OP_TYPES};
use crate::error::Result;
use crate::loader::load_program;

pub fn rewrite_model(model: &mut ModelProto) -> Result<()> {
    let template = ModelProto { opset_import: model.opset_import.clone(), ..Default::default() };
    rewrite_graph(model.graph.mut_or_insert_default(), &template)?;
    let import = model.opset_import.push_mut(Default::default());
    (import.domain, import.version) = (DOMAIN.into(), 1);
    Ok(())
}

fn rewrite_graph(graph: &mut GraphProto, template: &ModelProto) -> Result<()> {
    for index in 0..graph.node.len() {
        for attribute in &mut graph.node[index].attribute {
            attribute.g.as_mut().map_or(Ok(()), |subgraph| rewrite_graph(subgraph, template))?;
        }
        let node = &graph.node[index];
        if normalize_domain(&node.domain).is_empty()
            && REPLACED_OP_TYPES.contains(&&node.op_type[..])
        {
            graph.node[index] = create_custom_node(node, graph, template)?;
        }
    }
    Ok(())
}

/// Embeds `node` and its constant parameters in a custom node, as a model. Other inputs remain.
fn create_custom_node(
    node: &NodeProto,
    graph: &GraphProto,
    template: &ModelProto,
) -> Result<NodeProto> {
    let create_port = |name: &String| ValueInfoProto { name: name.clone(), ..Default::default() };
    let output = node.output.iter().map(create_port).collect();
    let mut embedded = GraphProto { output, ..Default::default() };
    for (index, name) in node.input.iter().enumerate() {
        if name.is_empty() || node.input[..index].contains(name) {
            continue;
        }
        let initializer = graph.initializer.iter().find(|tensor| tensor.name == *name);
        let constant = (graph.node.iter())
            .find(|other| other.op_type == "Constant" && other.output.contains(name));
        match (initializer, constant) {
            (Some(tensor), _) if index > 0 => embedded.initializer.push(tensor.clone()),
            (_, Some(constant)) if index > 0 => embedded.node.push(constant.clone()),
            _ => embedded.input.push(create_port(name)),
        }
    }
    embedded.node.push(node.clone());
    let input = embedded.input.iter().map(|info| info.name.clone()).collect();
    let model = ModelProto { graph: Some(embedded).into(), ..template.clone() };
    load_program(&model)?;
    let bytes = model.write_to_bytes().map_err(|cause| error!("{cause}"))?;
    let attribute = vec![AttributeProto {
        name: MODEL_ATTRIBUTE.into(),
        type_: AttributeType::INTS.into(),
        ints: bytes.into_iter().map(i64::from).collect(),
        ..Default::default()
    }];
    Ok(NodeProto {
        domain: DOMAIN.into(),
        op_type: OP_TYPE.into(),
        input,
        attribute,
        ..node.clone()
    })
}
