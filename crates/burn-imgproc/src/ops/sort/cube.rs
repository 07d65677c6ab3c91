//! The op on CubeCL runtimes.

use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::sort as kernels;
use imgproc_plan::ops::sort::SortPlan;

use super::backend::SortOps;
use crate::extension::Image;
use crate::extension::cube::{KernelContext, into_handle};

impl SortOps for CubeBackend {
    fn top_k(input: Image<Self>, plan: SortPlan) -> (Image<Self>, CubeTensor) {
        let input: CubeTensor = input.into_inner();
        let (context, dtype) = (KernelContext::new(&input), input.dtype);
        let (values, indices) = kernels::top_k(&context.client, &into_handle(input), &plan);
        (Image::new(context.wrap(values, dtype)), context.wrap(indices, DType::I32))
    }
}
