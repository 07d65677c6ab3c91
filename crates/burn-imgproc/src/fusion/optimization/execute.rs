//! Runs the steps of a block, with the real tensors and scalars.

use std::collections::HashMap;

use burn::backend::fusion::NumOperations;
use burn_cubecl::CubeDevice;
use burn_cubecl::fusion::{FallbackOperation, FusedOperation};
use burn_ir::OperationIr;

use super::job::Job;
use super::join::DeferredOp;
use super::resolve::FusionContext;
use super::schedule::{Step, build_schedule};

/// A block of ops with its schedule.
pub struct FusedBlock {
    op_count: usize,
    operations: Vec<OperationIr>,
    steps: Vec<(usize, Step)>,
}

impl FusedBlock {
    pub fn new(device: &CubeDevice, operations: Vec<OperationIr>) -> Self {
        Self { op_count: operations.len(), steps: build_schedule(device, &operations), operations }
    }
}

impl FusedOperation for FusedBlock {
    const NAME: &'static str = "imgproc";

    /// The number of ops. Burn 0.22 requires a state but never stores one, and serializing its IR
    /// would double the code of this crate. So a restored block runs its ops unchanged.
    type State = usize;

    fn num_ops_fused(&self) -> usize {
        self.op_count
    }

    fn max_relative_shape_id(&self) -> Option<usize> {
        let get_max_id = |(_, step): &(usize, Step)| match step {
            Step::Builtin(optimization) => optimization.max_relative_shape_id(),
            _ => None,
        };
        self.steps.iter().filter_map(get_max_id).max()
    }

    fn run(
        &mut self,
        context: &mut FusionContext,
        fallback: &dyn Fn(usize) -> Box<dyn FallbackOperation>,
    ) {
        let operations = &self.operations[..];
        let mut deferred_ops = HashMap::new();
        for &mut (index, ref mut step) in &mut self.steps {
            let is_done = match *step {
                Step::Unfused => false,
                Step::Builtin(ref mut optimization) => {
                    optimization.run(context, &|offset| fallback(index + offset));
                    true
                }
                Step::Replaced { prefers_channels_last } => {
                    match Job::prepare(context, &operations[index]) {
                        Some(mut job) => {
                            if prefers_channels_last {
                                job.set_channel_layout(true);
                            }
                            job.run(context);
                            true
                        }
                        None => false,
                    }
                }
                Step::Deferred { consumer_index } => {
                    let op =
                        DeferredOp::new(context, &operations[index], &operations[consumer_index]);
                    deferred_ops.extend(op.map(|op| (index, op)));
                    deferred_ops.contains_key(&index)
                }
                Step::Joined { producer_index } => {
                    deferred_ops.remove(&producer_index).is_some_and(|op| {
                        op.run(context, &operations[producer_index], &operations[index])
                    })
                }
            };
            if !is_done {
                fallback(index).run(context);
            }
        }
    }

    fn to_state(&self) -> Self::State {
        self.op_count
    }

    fn from_state(_: &CubeDevice, op_count: Self::State) -> Self {
        let steps = (0..op_count).map(|index| (index, Step::Unfused)).collect();
        Self { op_count, operations: Vec::new(), steps }
    }
}
