//! The backend extension trait. Its arguments are already validated, and not empty.

use burn::backend::{Backend, ExtensionType, backend_extension};
use imgproc_plan::ops::distance::DistancePlan;

use crate::extension::{Image, Optional};

#[derive(ExtensionType)]
pub struct DistanceOutputs<B: Backend> {
    #[extension_type]
    pub distances: Image<B>,
    #[extension_type]
    pub indices: Optional<B>,
}

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait DistanceOps: Backend {
    /// `mask` has values of 8 or 32 bits.
    fn compute_distances(
        #[extension_type] mask: Image<Self>,
        plan: DistancePlan,
    ) -> DistanceOutputs<Self>;
}
