//! The op on the CPU.

use burn::backend::flex::{Flex, FlexTensor};
use burn::tensor::DType;
use imgproc_cpu::ops::sort as cpu;
use imgproc_plan::ops::sort::SortPlan;

use super::backend::SortOps;
use crate::extension::Image;
use crate::extension::flex::{as_view, into_flex};

impl SortOps for Flex {
    fn top_k(input: Image<Self>, plan: SortPlan) -> (Image<Self>, FlexTensor) {
        let input: FlexTensor = input.into_inner();
        let (values, indices) = cpu::top_k(as_view(&input), &plan);
        (Image::new(into_flex(values, input.dtype())), into_flex(indices, DType::I32))
    }
}
