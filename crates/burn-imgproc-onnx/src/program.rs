//! A loaded graph and its interpreter. Steps run in order, and keep their values in numbered slots.

use std::collections::HashSet;

use crate::array::Array;
use crate::context::Context;
use crate::error::Result;
use crate::memory::allocate;
use crate::ops::{Inputs, Op, OpClass};
use crate::signature::Port;
use crate::value::{Content, Value};

pub type Slot = usize;

pub struct Program {
    pub inputs: Vec<Port>,
    pub optional_inputs: Vec<Port>,
    /// The slot of each of `optional_inputs`.
    pub optional_slots: Vec<Slot>,
    pub outputs: Vec<Port>,
    pub block: Block,
    /// All slots at the start of a run. Only those of initializers have a value.
    pub initial_slots: Vec<Option<Value>>,
}

/// A graph, the body of a `SequenceMap`, or a branch of an `If`.
#[derive(Default)]
pub struct Block {
    pub inputs: Vec<Slot>,
    pub steps: Vec<Step>,
    pub outputs: Vec<Slot>,
}

pub struct Step {
    /// The op type and the name of the node, for messages.
    label: String,
    action: Action,
    inputs: Vec<Option<Slot>>,
    outputs: Vec<Option<Slot>>,
    /// The values that no later step reads. Burn can fuse away only tensors that were dropped.
    dead_slots: Vec<Slot>,
    /// Whether the inputs are evaluated first, so that this step is not fused with earlier ones.
    is_fusion_barrier: bool,
}

pub enum Action {
    Op(Op, OpClass),
    SequenceMap(Block),
    /// The branches for true and for false.
    If(Box<[Block; 2]>),
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} steps from {:?} to {:?}", self.block.steps.len(), self.inputs, self.outputs)
    }
}

impl Program {
    pub fn run(&self, mut inputs: Vec<Value>, context: &Context) -> Result<Vec<Value>> {
        let (required_count, optional_count) = (self.inputs.len(), self.optional_inputs.len());
        ensure!(
            (required_count..=required_count + optional_count).contains(&inputs.len()),
            "`inputs` has {} values; the graph has {required_count} required and {optional_count} \
             optional inputs",
            inputs.len()
        );
        for (port, value) in self.inputs.iter().chain(&self.optional_inputs).zip(&inputs) {
            port.validate_input(value, &context.device)?;
        }
        let mut slots = self.initial_slots.clone();
        for (&slot, value) in self.optional_slots.iter().zip(inputs.drain(required_count..)) {
            slots[slot] = Some(value);
        }
        let outputs = self.block.run(inputs, &mut slots, context)?;
        outputs.iter().map(|output| output.evaluate(context)).collect()
    }
}

impl Step {
    pub fn new(
        label: String,
        action: Action,
        inputs: Vec<Option<Slot>>,
        outputs: Vec<Option<Slot>>,
    ) -> Self {
        Self { label, action, inputs, outputs, dead_slots: Vec::new(), is_fusion_barrier: false }
    }

    fn list_read_slots(&self) -> Vec<Slot> {
        let mut slots: Vec<_> = self.inputs.iter().flatten().copied().collect();
        let bodies = match &self.action {
            Action::Op(..) => &[],
            Action::SequenceMap(body) => std::slice::from_ref(body),
            Action::If(branches) => &branches[..],
        };
        for body in bodies {
            slots.extend(body.steps.iter().flat_map(Self::list_read_slots));
            slots.extend(&body.outputs);
        }
        slots
    }

    fn run(&self, slots: &mut [Option<Value>], context: &Context) -> Result<Vec<Value>> {
        if self.is_fusion_barrier {
            for &slot in self.inputs.iter().flatten() {
                slots[slot] =
                    slots[slot].as_ref().map(|value| value.evaluate(context)).transpose()?;
            }
        }
        let inputs = Inputs(self.inputs.iter().map(|slot| slots[(*slot)?].as_ref()).collect());
        let results = match &self.action {
            Action::Op(op, _) => op(&inputs, context)?,
            Action::SequenceMap(body) => {
                let values = (0..inputs.0.len()).map(|index| inputs.get_value(index).cloned());
                let values = values.collect::<Result<_>>()?;
                body.map_sequences(values, slots, context)?
            }
            Action::If(branches) => {
                let dtype = inputs.get_array(0)?.dtype;
                ensure!(dtype.is_bool(), "`cond` has dtype {}; expected Bool", dtype.name());
                let is_false = inputs.read_scalar(0, "cond", context)?.is_zero();
                branches[usize::from(is_false)].run(Vec::new(), slots, context)?
            }
        };
        let (declared_count, count) = (self.outputs.len(), results.len());
        ensure!(count == declared_count, "the node has {declared_count} outputs; expected {count}");
        Ok(results)
    }
}

impl Block {
    /// Liveness analysis: finds the step that last uses each value that this block defines.
    pub fn find_dead_slots(&mut self) {
        let step_outputs = self.steps.iter().flat_map(|step| step.outputs.iter().flatten());
        let mut unvisited: HashSet<_> = step_outputs.chain(&self.inputs).copied().collect();
        self.outputs.iter().for_each(|slot| _ = unvisited.remove(slot));
        for step in self.steps.iter_mut().rev() {
            let used =
                step.list_read_slots().into_iter().chain(step.outputs.iter().flatten().copied());
            step.dead_slots = used.filter(|slot| unvisited.remove(slot)).collect();
        }
    }

    /// Keeps arithmetic unfused if its result reaches a discontinuous op.
    ///
    /// Fused arithmetic multiplies by a reciprocal, so `41 / 41` may be one ulp below 1. `Floor`
    /// would turn that into 0. `exact_slots` collects the values that must not have such an error.
    pub fn insert_fusion_barriers(&mut self, exact_slots: &mut HashSet<Slot>) {
        for step in self.steps.iter_mut().rev() {
            let is_exact = step.outputs.iter().flatten().any(|slot| exact_slots.contains(slot));
            let needs_exact_inputs = match &mut step.action {
                Action::Op(_, OpClass::Discontinuous) => true,
                Action::Op(_, OpClass::ShapeOnly) => false,
                Action::Op(_, class) => {
                    step.is_fusion_barrier = is_exact && *class == OpClass::Affine;
                    is_exact
                }
                Action::SequenceMap(body) => {
                    body.insert_body_barriers(is_exact, exact_slots);
                    body.inputs.iter().any(|slot| exact_slots.contains(slot))
                }
                Action::If(branches) => {
                    branches
                        .iter_mut()
                        .for_each(|body| body.insert_body_barriers(is_exact, exact_slots));
                    true
                }
            };
            if needs_exact_inputs {
                exact_slots.extend(step.inputs.iter().flatten());
            }
        }
    }

    fn insert_body_barriers(&mut self, has_exact_outputs: bool, exact_slots: &mut HashSet<Slot>) {
        if has_exact_outputs {
            exact_slots.extend(&self.outputs);
        }
        self.insert_fusion_barriers(exact_slots);
    }

    fn run(
        &self,
        inputs: Vec<Value>,
        slots: &mut [Option<Value>],
        context: &Context,
    ) -> Result<Vec<Value>> {
        self.inputs.iter().zip(inputs).for_each(|(&slot, value)| slots[slot] = Some(value));
        for step in &self.steps {
            let results =
                step.run(slots, context).map_err(|error| error.add_location(&step.label))?;
            context.add_plan_line(|| {
                let results: Vec<_> = results.iter().map(|value| format!("{value:?}")).collect();
                format!("{}: {}", step.label, results.join("; "))
            });
            for (slot, value) in step.outputs.iter().zip(results) {
                if let Some(slot) = *slot {
                    slots[slot] = Some(value);
                }
            }
            step.dead_slots.iter().for_each(|&slot| slots[slot] = None);
        }
        let get_output = |&slot: &Slot| slots[slot].clone().expect("every output was computed");
        Ok(self.outputs.iter().map(get_output).collect())
    }

    /// Runs this body on each item of the sequences in `inputs`. The first input is a sequence.
    fn map_sequences(
        &self,
        inputs: Vec<Value>,
        slots: &mut [Option<Value>],
        context: &Context,
    ) -> Result<Vec<Value>> {
        if let Some(stack) = self.map_stack_fused(&inputs, slots, context) {
            return Ok(vec![Value(Content::Stack(stack))]);
        }
        let to_items = |(index, input): (usize, &Value)| {
            (index == 0 || input.is_sequence()).then(|| input.to_items(context)).transpose()
        };
        let sequences = inputs.iter().enumerate().map(to_items).collect::<Result<Vec<_>>>()?;
        let lens: Vec<_> = sequences.iter().flatten().map(Vec::len).collect();
        let item_count = lens[0];
        ensure!(
            lens.iter().all(|&len| len == item_count),
            "the input sequences have different lengths: {lens:?}"
        );

        // A plan shows the body only for the first item.
        let context_without_plan =
            Context { is_dry_run: context.is_dry_run, ..Context::new(&context.device) };
        let results = self.outputs.iter().map(|_| allocate(item_count));
        let mut results = results.collect::<Result<Vec<Vec<Array>>>>()?;
        for index in 0..item_count {
            let get_item = |(input, items): (&Value, &Option<Vec<Array>>)| {
                items.as_ref().map_or(input.clone(), |items| items[index].clone().into())
            };
            let items = inputs.iter().zip(&sequences).map(get_item).collect();
            let outputs = self
                .run(items, slots, if index == 0 { context } else { &context_without_plan })
                .map_err(|error| error.add_location(format_args!("item {index}")))?;
            for (result, output) in results.iter_mut().zip(outputs) {
                result.push(output.as_array()?.clone());
            }
        }
        Ok(results.into_iter().map(|items| Value(Content::Sequence(items))).collect())
    }

    /// Maps a stack of frames in one launch, if a dry run shows that the whole body can be fused.
    fn map_stack_fused(
        &self,
        inputs: &[Value],
        slots: &mut [Option<Value>],
        context: &Context,
    ) -> Option<Array> {
        let (Value(Content::Stack(stack)), others) = inputs.split_first()? else { return None };
        if self.outputs.len() != 1 || others.iter().any(Value::is_sequence) {
            return None;
        }
        let frame = stack.create_frame_placeholder()?;
        let inputs = std::iter::once(frame.into()).chain(others.iter().cloned()).collect();
        let dry_run = Context { is_dry_run: true, ..Context::new(&context.device) };
        let outputs = self.run(inputs, slots, &dry_run).ok()?;
        outputs[0].as_array().ok()?.run_fused_per_frame(context)
    }
}
