//! Converts an ONNX model to a [`Program`]. It inlines local functions and collects all errors.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use onnx_ir::{GraphProto, Message, ModelProto, NodeProto, normalize_domain};

use crate::error::Result;
use crate::ops::{build_op, classify_op};
use crate::program::{Action, Block, Program, Slot, Step};
use crate::proto::{
    Attribute, ConstantCache, NodeReader, bind_attributes, decode_port, find_opset,
};
use crate::signature::Port;
use crate::value::Value;

/// The opsets for which the definitions of the supported ops have been checked.
const SUPPORTED_OPSETS: RangeInclusive<i64> = 7..=29;

/// Inlining can grow a model exponentially, so these limits apply to the inlined graph.
const MAX_NODE_COUNT: usize = 100_000;
const MAX_NESTING_DEPTH: usize = 32;
/// This counts names, attributes and error messages. Constants are shared, and do not count.
const MAX_METADATA_BYTES: usize = 256 << 20;

/// An estimate of the memory that one name or attribute needs in addition to its contents.
const ENTRY_OVERHEAD_BYTES: usize = 64;

/// A label is repeated in each error message of its node, so long names are truncated.
const MAX_LABEL_CHARS: usize = 200;

/// The names that the nodes of one graph or function can refer to.
#[derive(Default)]
struct Scope<'a, 'outer> {
    /// The slot is `None` for an optional function input that the call omits.
    slots_by_name: HashMap<&'a str, Option<Slot>>,
    outer: Option<&'outer Scope<'a, 'outer>>,
    /// The attributes of the enclosing function call.
    arguments: &'outer [Attribute<'a>],
    opset: i64,
    depth: usize,
    is_in_sequence_map: bool,
}

impl<'a> Scope<'a, '_> {
    /// The scope of a subgraph, which can also refer to the names of this one.
    fn create_inner(&self) -> Scope<'a, '_> {
        Scope { slots_by_name: HashMap::new(), outer: Some(self), depth: self.depth + 1, ..*self }
    }

    fn find_slot(&self, name: &str) -> Option<Option<Slot>> {
        self.slots_by_name.get(name).copied().or_else(|| self.outer?.find_slot(name))
    }
}

#[derive(Default)]
struct LoadedGraph {
    block: Block,
    inputs: Vec<Port>,
    optional_inputs: Vec<(Port, Slot)>,
    outputs: Vec<Port>,
}

struct Loader<'a> {
    model: &'a ModelProto,
    /// The index of each local function, by its domain, name and overload.
    function_indices: HashMap<[&'a str; 3], usize>,
    constants: &'a ConstantCache,
    slots: Vec<Option<Value>>,
    errors: Vec<String>,
    node_count: usize,
    metadata_bytes: usize,
}

pub fn load_program(model: &ModelProto) -> Result<Program> {
    let graph = model.graph.as_ref().filter(|graph| !graph.output.is_empty());
    let graph = graph.ok_or_else(|| error!("the model has no graph with outputs"))?;
    let function_indices = (model.functions.iter().enumerate())
        .map(|(index, function)| {
            ([&function.domain[..], &function.name, &function.overload], index)
        })
        .collect();
    let mut loader = Loader {
        model,
        function_indices,
        constants: &ConstantCache::default(),
        slots: Vec::new(),
        errors: Vec::new(),
        node_count: 0,
        metadata_bytes: 0,
    };
    let opset = find_opset(model.opset_import.iter().map(|set| (&set.domain[..], set.version)));
    let scope = Scope { opset: opset.unwrap_or_default(), ..Scope::default() };
    let LoadedGraph { mut block, inputs, optional_inputs, outputs } =
        loader.load_graph(graph, scope)?;

    // Each copy of an inlined node reports the same errors.
    let mut seen = HashSet::new();
    let errors: Vec<_> =
        loader.errors.iter().map(String::as_str).filter(|&error| seen.insert(error)).collect();
    match errors[..] {
        [] => {}
        [message] => return Err(error!("{message}")),
        _ => {
            return Err(error!(
                "the model has {} errors:\n  {}",
                errors.len(),
                errors.join("\n  ")
            ));
        }
    }
    block.insert_fusion_barriers(&mut HashSet::new());
    let (optional_inputs, optional_slots) = optional_inputs.into_iter().unzip();
    let initial_slots = loader.slots;
    Ok(Program { inputs, optional_inputs, optional_slots, outputs, block, initial_slots })
}

fn format_label(node: &NodeProto) -> String {
    let name = node.output.first().filter(|_| node.name.is_empty()).unwrap_or(&node.name);
    let [op_type, name] =
        [&node.op_type, name].map(|text| text.chars().take(MAX_LABEL_CHARS).collect::<String>());
    format!("{} {name:?}", op_type.escape_debug())
}

fn estimate_name_bytes<'a>(names: impl IntoIterator<Item = &'a String>) -> usize {
    names.into_iter().map(|name| name.len() + ENTRY_OVERHEAD_BYTES).sum()
}

/// Estimates the bytes that loading `node` copies or compares.
fn estimate_node_bytes(node: &NodeProto, attributes: &[Attribute]) -> usize {
    let identifiers = [&node.name, &node.op_type, &node.domain, &node.overload];
    let names = node.input.iter().chain(&node.output).chain(identifiers);
    let attribute_names =
        node.attribute.iter().flat_map(|proto| [&proto.name, &proto.ref_attr_name]);
    let estimate_value_bytes = |Attribute { proto, .. }: &Attribute| {
        proto.s.len() + size_of::<f64>() * (proto.ints.len() + proto.floats.len())
    };
    let copied_attributes = if node.op_type == "Constant" { &[] } else { attributes };
    estimate_name_bytes(names.chain(attribute_names))
        + copied_attributes.iter().map(estimate_value_bytes).sum::<usize>()
}

impl<'a> Loader<'a> {
    fn add_error(&mut self, location: &str, message: impl std::fmt::Display) {
        let message = format!("{location}: {message}");
        self.metadata_bytes += message.len();
        self.errors.push(message);
    }

    fn record_error<T>(&mut self, location: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add_error(location, error)).ok()
    }

    fn add_metadata_bytes(&mut self, byte_count: usize) -> Result<()> {
        self.metadata_bytes += byte_count;
        ensure!(
            self.metadata_bytes <= MAX_METADATA_BYTES,
            "with its functions inlined, the graph's names and attributes exceed {} MiB",
            MAX_METADATA_BYTES >> 20
        );
        Ok(())
    }

    fn define_slot(
        &mut self,
        name: &'a str,
        value: Option<Value>,
        scope: &mut Scope<'a, '_>,
    ) -> Slot {
        let slot = self.slots.len();
        self.slots.push(value);
        if scope.slots_by_name.insert(name, Some(slot)).is_some() {
            self.add_error(&format!("value {name:?}"), "the name is defined twice");
        }
        slot
    }

    /// Returns `None` for an omitted input, and for an undefined one, which is an error.
    fn resolve_name(&mut self, name: &str, location: &str, scope: &Scope) -> Option<Slot> {
        if name.is_empty() {
            return None;
        }
        let slot = scope.find_slot(name).ok_or_else(|| {
            error!("{name:?} is not defined before this node; the graph is invalid or cyclic")
        });
        self.record_error(location, slot)?
    }

    fn load_graph(
        &mut self,
        graph: &'a GraphProto,
        mut scope: Scope<'a, '_>,
    ) -> Result<LoadedGraph> {
        let ports = graph.input.iter().chain(&graph.output);
        let port_bytes = ports.map(|info| info.compute_size() as usize + ENTRY_OVERHEAD_BYTES);
        let name_bytes = estimate_name_bytes(graph.initializer.iter().map(|tensor| &tensor.name));
        self.add_metadata_bytes(port_bytes.sum::<usize>() + name_bytes)?;
        if !graph.sparse_initializer.is_empty() {
            self.errors.push("sparse initializers are not supported".into());
        }
        for tensor in &graph.initializer {
            let location = format!("initializer {:?}", tensor.name);
            let array = self.record_error(&location, self.constants.decode_tensor(tensor));
            self.define_slot(&tensor.name, array.map(Value::from), &mut scope);
        }

        let mut loaded = LoadedGraph::default();
        let initializer_slots = scope.slots_by_name.clone();
        for info in &graph.input {
            let port = self.record_error(&format!("input {:?}", info.name), decode_port(info));
            if let Some(&slot) = initializer_slots.get(&info.name[..]) {
                loaded.optional_inputs.extend(port.zip(slot));
            } else {
                loaded.inputs.extend(port);
                loaded.block.inputs.push(self.define_slot(&info.name, None, &mut scope));
            }
        }
        self.load_nodes(&graph.node, &mut scope, &mut loaded.block.steps)?;
        for info in &graph.output {
            let location = format!("output {:?}", info.name);
            loaded.outputs.extend(self.record_error(&location, decode_port(info)));
            let slot = scope.find_slot(&info.name).flatten();
            let slot = slot.ok_or_else(|| error!("no node produces this value"));
            loaded.block.outputs.extend(self.record_error(&location, slot));
        }
        loaded.block.find_dead_slots();
        Ok(loaded)
    }

    fn load_nodes(
        &mut self,
        nodes: &'a [NodeProto],
        scope: &mut Scope<'a, '_>,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        ensure!(
            scope.depth <= MAX_NESTING_DEPTH,
            "the functions are recursive, or they and the subgraphs are nested more than \
             {MAX_NESTING_DEPTH} deep"
        );
        for node in nodes {
            self.node_count += 1 + node.input.len() / 16 + node.output.len() / 16;
            ensure!(
                self.node_count <= MAX_NODE_COUNT,
                "with its functions inlined, the graph has more than {MAX_NODE_COUNT} nodes"
            );
            // Binding compares each attribute with each argument.
            self.add_metadata_bytes(node.attribute.len() * scope.arguments.len())?;
            let attributes = bind_attributes(&node.attribute, scope.arguments);
            self.add_metadata_bytes(estimate_node_bytes(node, &attributes))?;

            let label = format_label(node);
            let inputs: Vec<_> =
                node.input.iter().map(|name| self.resolve_name(name, &label, scope)).collect();
            let function_key = [&node.domain[..], &node.op_type, &node.overload];
            if let Some(&index) = self.function_indices.get(&function_key) {
                self.inline_function(index, node, (inputs, attributes), scope, steps)?;
                continue;
            }
            let action = self.build_action(node, &label, attributes, scope)?;
            let mut outputs: Vec<_> = (node.output.iter())
                .map(|name| (!name.is_empty()).then(|| self.define_slot(name, None, scope)))
                .collect();
            // `MaxPool` may list its omitted `Indices` output.
            while outputs.pop_if(|slot| slot.is_none() && node.op_type == "MaxPool").is_some() {}
            steps.extend(action.map(|action| Step::new(label, action, inputs, outputs)));
        }
        Ok(())
    }

    /// Returns `None` if it recorded an error, and `Err` if loading must stop.
    fn build_action(
        &mut self,
        node: &'a NodeProto,
        label: &str,
        attributes: Vec<Attribute<'a>>,
        scope: &Scope<'a, '_>,
    ) -> Result<Option<Action>> {
        let class = classify_op(&node.op_type, &attributes);
        let mut reader = NodeReader::new(node, attributes, scope.opset, self.constants);
        // `Not` has had one definition since opset 1, and its node tests declare that opset.
        let is_version_1_op = node.op_type == "Not" && scope.opset == 1;
        let action = if !normalize_domain(&node.domain).is_empty() {
            Err(error!("ops of domain {:?} are not supported", node.domain))
        } else if !SUPPORTED_OPSETS.contains(&scope.opset) && !is_version_1_op {
            let (minimum, maximum) = SUPPORTED_OPSETS.into_inner();
            Err(error!("opset {} is not supported; use {minimum} to {maximum}", scope.opset))
        } else if node.op_type == "If" {
            Ok(Action::If(self.load_branches(&mut reader, scope)?.into()))
        } else if node.op_type != "SequenceMap" {
            build_op(&mut reader).map(|op| Action::Op(op, class))
        } else if scope.is_in_sequence_map {
            Err(error!("a SequenceMap inside another SequenceMap is not supported"))
        } else if let Some(body) = reader.read_graph("body") {
            let body_scope = Scope { is_in_sequence_map: true, ..scope.create_inner() };
            let body = self.load_graph(body, body_scope)?.block;
            reader.require_input_count(body.inputs.len().max(1)..=body.inputs.len().max(1));
            reader.require(!body.inputs.is_empty(), "the body has no inputs");
            Ok(Action::SequenceMap(body))
        } else {
            Err(error!("attribute \"body\" is missing"))
        };
        if action.is_ok() {
            reader.into_errors().for_each(|message| self.add_error(label, message));
        }
        Ok(self.record_error(label, action))
    }

    fn load_branches(
        &mut self,
        reader: &mut NodeReader<'a>,
        scope: &Scope<'a, '_>,
    ) -> Result<[Block; 2]> {
        reader.require_input_count(1..=1);
        let output_count = reader.outputs().len();
        let mut branches = [Block::default(), Block::default()];
        for (branch, name) in branches.iter_mut().zip(["then_branch", "else_branch"]) {
            let graph = reader.read_graph(name);
            reader.require(
                graph.is_some_and(|graph| {
                    graph.input.is_empty() && graph.output.len() == output_count
                }),
                &format!(
                    "attribute {name:?} must be a graph with 0 inputs and {output_count} outputs"
                ),
            );
            if let Some(graph) = graph {
                *branch = self.load_graph(graph, scope.create_inner())?.block;
            }
        }
        Ok(branches)
    }

    fn inline_function(
        &mut self,
        function_index: usize,
        call: &'a NodeProto,
        (inputs, mut arguments): (Vec<Option<Slot>>, Vec<Attribute<'a>>),
        scope: &mut Scope<'a, '_>,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let (function, label) = (&self.model.functions[function_index], format_label(call));
        let defaults = &function.attribute_proto;
        let attribute_names =
            function.attribute.iter().chain(defaults.iter().map(|proto| &proto.name));
        let names = function.input.iter().chain(&function.output).chain(attribute_names.clone());
        let domains = function.opset_import.iter().map(|set| &set.domain);
        self.add_metadata_bytes(estimate_name_bytes(names.chain(domains)))?;

        let attribute_names: HashSet<_> = attribute_names.map(String::as_str).collect();
        for Attribute { name, .. } in &arguments {
            if !attribute_names.contains(name) {
                self.add_error(&label, format_args!("the function has no attribute {name:?}"));
            }
        }
        if inputs.len() > function.input.len() || call.output.len() > function.output.len() {
            self.add_error(&label, "the call has more inputs or outputs than the function");
        }
        // The first match is used, so the call's attributes override the defaults.
        arguments.extend(defaults.iter().map(|proto| Attribute { name: &proto.name, proto }));
        let input_slots = inputs.into_iter().chain(std::iter::repeat(None));
        let imports = function.opset_import.iter().map(|set| (&set.domain[..], set.version));
        let mut function_scope = Scope {
            slots_by_name: function.input.iter().map(String::as_str).zip(input_slots).collect(),
            outer: None,
            arguments: &arguments,
            opset: find_opset(imports).unwrap_or(scope.opset),
            depth: scope.depth + 1,
            is_in_sequence_map: scope.is_in_sequence_map,
        };
        self.load_nodes(&function.node, &mut function_scope, steps)?;
        for (outer_name, inner_name) in call.output.iter().zip(&function.output) {
            if !outer_name.is_empty() {
                let slot = self.resolve_name(inner_name, &label, &function_scope);
                scope.slots_by_name.insert(outer_name, slot);
            }
        }
        Ok(())
    }
}
