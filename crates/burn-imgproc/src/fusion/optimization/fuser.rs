//! The fuser, which decides how much of a block the optimization takes.
//!
//! Burn's fusers start only at the first op of a block, and an op that none takes runs on Burn's own
//! kernel. For a backward pass that Burn lacks, that is a panic. So this fuser takes an op of interest
//! at any position, together with the ops before it.

use burn::backend::fusion::{FuserProperties, FuserStatus, OperationFuser};
use burn_cubecl::CubeDevice;
use burn_cubecl::fusion::{CubeFuser, CubeOptimization, OptimizationProvider, RegistryError};
use burn_ir::OperationIr;
use imgproc_plan::{Error, Result};

use super::execute::FusedBlock;
use super::pattern::{find_consumer, find_mask_producer, get_replaceable_name, get_resize_output};
use super::schedule::find_joined_consumer;

/// The number of ops after a resize among which its consumer is awaited. A lateral convolution with a
/// norm and an activation has fewer. Nothing is launched during the wait.
const MAX_LOOKAHEAD_OP_COUNT: usize = 16;

/// Adds the optimization to Burn's registry.
pub fn register_provider() -> Result<()> {
    burn_cubecl::fusion::register(Provider).map_err(|error| {
        let (value, allowed) = match error {
            RegistryError::ServiceRunning => {
                ("called after the first tensor operation on a GPU", "called before it")
            }
            RegistryError::DuplicateOptimization { .. } => {
                ("called in two versions of burn-imgproc", "called in only one")
            }
        };
        Error::new("`register_kernels`", value, allowed)
    })
}

struct Provider;

impl OptimizationProvider for Provider {
    type Operation = FusedBlock;

    fn fuser(&self, device: &CubeDevice) -> CubeFuser {
        CubeFuser::new(BlockFuser::new(device.clone()))
    }
}

/// Burn passes it every op of a block, also after it has reported `Closed`.
#[derive(Clone)]
struct BlockFuser {
    device: CubeDevice,
    operations: Vec<OperationIr>,
    /// The number of ops up to the last one of interest.
    claimed_count: usize,
    /// The indices of the resizes whose consumer is awaited.
    waiting_indices: Vec<usize>,
}

impl BlockFuser {
    fn new(device: CubeDevice) -> Self {
        Self { device, operations: Vec::new(), claimed_count: 0, waiting_indices: Vec::new() }
    }
}

impl OperationFuser<CubeOptimization> for BlockFuser {
    fn fuse(&mut self, operation: &OperationIr) {
        let index = self.operations.len();
        self.operations.push(operation.clone());
        let operations = &self.operations[..];
        let is_resize = get_resize_output(operation).is_some();
        let joins_resize =
            |&resize: &usize| find_joined_consumer(operations, resize) == Some(index);
        if is_resize
            || get_replaceable_name(operation).is_some()
            || find_mask_producer(operations, index).is_some()
            || self.waiting_indices.iter().any(joins_resize)
        {
            self.claimed_count = index + 1;
        }
        self.waiting_indices.retain(|&resize| {
            let output = get_resize_output(&operations[resize]).expect("the op is a resize");
            find_consumer(&operations[index..], output).is_none()
                && index - resize < MAX_LOOKAHEAD_OP_COUNT
        });
        self.waiting_indices.extend(is_resize.then_some(index));
    }

    fn finish(&mut self) -> CubeOptimization {
        let operations = self.operations[..self.len()].to_vec();
        CubeOptimization::new(FusedBlock::new(&self.device, operations))
    }

    fn reset(&mut self) {
        *self = Self::new(self.device.clone());
    }

    fn status(&self) -> FuserStatus {
        let is_open = self.operations.is_empty() || !self.waiting_indices.is_empty();
        if is_open { FuserStatus::Open } else { FuserStatus::Closed }
    }

    fn properties(&self) -> FuserProperties {
        // The schedule uses Burn's fusers for the other ops, so nothing is lost by winning.
        FuserProperties { score: u64::MAX, ready: self.claimed_count > 0 }
    }

    fn len(&self) -> usize {
        // An open block is finished at a synchronization, where Burn would not fuse the rest of it.
        if self.waiting_indices.is_empty() { self.claimed_count } else { self.operations.len() }
    }

    fn clone_dyn(&self) -> Box<dyn OperationFuser<CubeOptimization>> {
        Box::new(self.clone())
    }
}
