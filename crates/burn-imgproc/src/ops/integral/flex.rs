//! The ops on the CPU.

use burn::backend::flex::{Flex, FlexTensor};
use imgproc_cpu::ops::integral as cpu;
use imgproc_plan::ops::integral::IntegralPlan;

use super::backend::{IntegralOps, to_dtype};
use crate::extension::Image;
use crate::extension::flex::{as_view, into_flex};

impl IntegralOps for Flex {
    fn integral(image: Image<Self>, plan: IntegralPlan) -> Image<Self> {
        image.map(|tensor: FlexTensor| {
            into_flex(cpu::integral(as_view(&tensor), &plan), to_dtype(plan.output_type()))
        })
    }
}
