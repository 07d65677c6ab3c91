//! The backend extension trait. Its arguments are already validated.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use imgproc_plan::ops::reduce::{HistogramPlan, QuantilePlan, ReducePlan};

use super::outputs::ReduceOutputs;
use crate::extension::{Image, Optional};

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait ReduceOps: Backend {
    /// The outputs are detached. `mask` has the shape of `image`.
    fn reduce(
        #[extension_type] image: Image<Self>,
        #[extension_type] mask: Optional<Self>,
        plan: ReducePlan,
    ) -> ReduceOutputs<Self>;

    /// `value`, as a reduction of `input` whose derivative in each pixel is `local_gradient`.
    /// That has the shape of `input`, and unless it is empty, the dtype of a sum of `input`.
    fn attach_gradient(
        _input: FloatTensor<Self>,
        value: FloatTensor<Self>,
        _local_gradient: FloatTensor<Self>,
    ) -> FloatTensor<Self> {
        value
    }

    fn histogram(
        #[extension_type] image: Image<Self>,
        #[extension_type] mask: Optional<Self>,
        plan: HistogramPlan,
    ) -> IntTensor<Self>;

    /// The output is detached.
    fn quantiles(
        #[extension_type] image: Image<Self>,
        #[extension_type] mask: Optional<Self>,
        plan: QuantilePlan,
    ) -> Image<Self>;
}
