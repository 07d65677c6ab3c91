//! The ops on the CPU.

use std::sync::Arc;

use burn::backend::flex::{Flex, FlexTensor};
use imgproc_cpu::ops::morph as cpu;
use imgproc_plan::ops::morph::{BitStage, MorphPlan};

use super::backend::MorphOps;
use super::backward::backpropagate;
use crate::extension::Image;
use crate::extension::flex::{as_view, into_flex};

impl MorphOps for Flex {
    fn morph(image: Image<Self>, plan: Arc<MorphPlan>) -> Image<Self> {
        image.map(|tensor: FlexTensor| {
            into_flex(cpu::morph(as_view(&tensor), &plan), tensor.dtype())
        })
    }

    fn morph_backward(input: FlexTensor, gradient: FlexTensor, plan: Arc<MorphPlan>) -> FlexTensor {
        if plan.stages[0].is_separable() {
            return backpropagate::<Self>(
                input,
                gradient,
                plan.create_separated_plans(&plan.stages),
            );
        }
        into_flex(cpu::morph_backward(as_view(&input), as_view(&gradient), &plan), input.dtype())
    }

    fn morph_bits(mask: FlexTensor, stages: Vec<BitStage>) -> FlexTensor {
        into_flex(cpu::morph_bits(as_view(&mask), &stages), mask.dtype())
    }
}
