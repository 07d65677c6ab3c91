//! The division of a block into steps. Burn caches the result, for blocks of any sizes and scalars.

use burn::backend::fusion::{FuserStatus, OperationFuser};
use burn_cubecl::CubeDevice;
use burn_cubecl::fusion::CubeOptimization;
use burn_cubecl_fusion::optim::elemwise::ElementWiseFuser;
use burn_cubecl_fusion::optim::matmul::MatmulFuser;
use burn_cubecl_fusion::optim::nhwc_relayout::NHWCRelayoutFuser;
use burn_cubecl_fusion::optim::reduce::{ReduceFuser, ReduceSettings};
use burn_cubecl_fusion::optim::reduce_broadcasted::ReduceBroadcastedFuser;
use burn_ir::OperationIr;

use super::pattern::{
    find_consumer, find_mask_producer, get_replaceable_name, get_resize_output, is_convolution,
    match_addend, match_comparison,
};

/// What runs for the op at an index of the block.
pub enum Step {
    /// The op, as it would without this optimization.
    Unfused,
    /// One of Burn's optimizations, for this op and some that follow it.
    Builtin(CubeOptimization),
    /// Burn's op on our kernel.
    Replaced { prefers_channels_last: bool },
    /// The op joins the launch at `consumer_index`. It takes its input now, before that is overwritten.
    Deferred { consumer_index: usize },
    /// The op, in one launch with the deferred op at `producer_index`.
    Joined { producer_index: usize },
}

/// The steps for `operations`, each with the index of its first op.
pub fn build_schedule(device: &CubeDevice, operations: &[OperationIr]) -> Vec<(usize, Step)> {
    let mut own_steps: Vec<Option<Step>> = operations.iter().map(|_| None).collect();
    for (index, operation) in operations.iter().enumerate() {
        let pair = match find_joined_consumer(operations, index) {
            Some(consumer_index) if is_convolution(&operations[consumer_index]) => {
                own_steps[index] = Some(Step::Replaced { prefers_channels_last: true });
                continue;
            }
            // An addition of two resized tensors takes the first.
            Some(consumer_index) => {
                own_steps[consumer_index].is_none().then_some((index, consumer_index))
            }
            None => find_mask_producer(operations, index).map(|producer| (producer, index)),
        };
        if let Some((producer_index, consumer_index)) = pair {
            own_steps[producer_index] = Some(Step::Deferred { consumer_index });
            own_steps[consumer_index] = Some(Step::Joined { producer_index });
        } else if get_replaceable_name(operation).is_some() {
            own_steps[index] = Some(Step::Replaced { prefers_channels_last: false });
        }
    }

    let mut steps = Vec::new();
    let mut index = 0;
    while index < operations.len() {
        let other_count = own_steps[index..].iter().take_while(|step| step.is_none()).count();
        let step = own_steps[index].take().unwrap_or_else(|| {
            let optimization = find_builtin(device, &operations[index..index + other_count]);
            optimization.map_or(Step::Unfused, Step::Builtin)
        });
        let op_count = match &step {
            Step::Builtin(optimization) => optimization.num_ops_fused(),
            _ => 1,
        };
        steps.push((index, step));
        index += op_count;
    }
    steps
}

/// If the op at `index` is a resize, the index of a consumer that affects its launch: an addition or
/// a comparison that joins it, or a convolution that selects its layout.
pub fn find_joined_consumer(operations: &[OperationIr], index: usize) -> Option<usize> {
    let output = get_resize_output(&operations[index])?;
    let consumer = find_consumer(operations, output)?;
    let operation = &operations[consumer.index];
    let is_epilogue =
        match_addend(operation, output).is_some() || match_comparison(operation).is_some();
    // Our own resize keeps the layout of its input.
    let selects_layout =
        is_convolution(operation) && get_replaceable_name(&operations[index]).is_some();
    ((is_epilogue && consumer.is_last) || selects_layout).then_some(consumer.index)
}

/// The optimization that Burn would select for a block of `operations`.
fn find_builtin(device: &CubeDevice, operations: &[OperationIr]) -> Option<CubeOptimization> {
    let mut fusers: [Box<dyn OperationFuser<CubeOptimization>>; _] = [
        Box::new(ElementWiseFuser::new(device.clone())),
        Box::new(MatmulFuser::new(device.clone())),
        Box::new(ReduceFuser::new(device.clone(), ReduceSettings::Always)),
        Box::new(ReduceBroadcastedFuser::new(device.clone())),
        Box::new(NHWCRelayoutFuser::new(device.clone())),
    ];
    for operation in operations {
        fusers.iter_mut().for_each(|fuser| fuser.fuse(operation));
        if fusers.iter().all(|fuser| fuser.status() == FuserStatus::Closed) {
            break;
        }
    }
    // Of equal scores Burn takes the first, and `max_by_key` the last.
    let candidates = fusers.into_iter().rev().filter(|fuser| {
        let properties = fuser.properties();
        properties.ready && properties.score > 0
    });
    candidates.max_by_key(|fuser| fuser.properties().score).map(|mut fuser| fuser.finish())
}
