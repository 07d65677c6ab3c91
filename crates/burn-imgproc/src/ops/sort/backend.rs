//! The backend extension trait. Its arguments are already validated.

use burn::backend::tensor::IntTensor;
use burn::backend::{Backend, backend_extension};
use imgproc_plan::ops::sort::SortPlan;

use crate::extension::Image;

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait SortOps: Backend {
    /// The values, which are detached, and their i32 indices.
    fn top_k(
        #[extension_type] input: Image<Self>,
        plan: SortPlan,
    ) -> (Image<Self>, IntTensor<Self>);
}
