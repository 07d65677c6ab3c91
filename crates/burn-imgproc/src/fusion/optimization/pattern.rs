//! Recognition of ops in Burn's IR. Tensor ids, lengths and scalars are placeholders there.

use burn_ir::{
    BaseOperationIr, FloatOperationIr, ModuleOperationIr, NumericOperationIr, OperationIr,
    ScalarOpIr, TensorIr, TensorStatus,
};
use imgproc_kernels::primitives::threshold::Comparison;

use crate::ops::morph::MORPH_OP_ID;
use crate::ops::resize::RESIZE_OP_ID;

/// The name of `operation`, if it is one of Burn's ops that may run on our kernels.
pub fn get_replaceable_name(operation: &OperationIr) -> Option<&'static str> {
    use ModuleOperationIr::*;
    Some(match operation {
        OperationIr::Module(Interpolate(_)) => "interpolate",
        OperationIr::Module(InterpolateBackward(_)) => "interpolate_backward",
        OperationIr::Module(AdaptiveAvgPool2d(_)) => "adaptive_avg_pool2d",
        OperationIr::Module(AdaptiveAvgPool2dBackward(_)) => "adaptive_avg_pool2d_backward",
        OperationIr::Module(MaxPool2d(op)) if op.stride == [1; 2] => "max_pool2d",
        OperationIr::Float(_, FloatOperationIr::GridSample2d(_)) => "grid_sample_2d",
        _ => return None,
    })
}

/// The output of `operation`, if it is Burn's `interpolate` or our resize.
pub fn get_resize_output(operation: &OperationIr) -> Option<&TensorIr> {
    match operation {
        OperationIr::Module(ModuleOperationIr::Interpolate(op)) => Some(&op.out),
        OperationIr::Custom(op) if op.id == RESIZE_OP_ID => op.outputs.first(),
        _ => None,
    }
}

/// The operands of `operation`, if it compares a tensor with a scalar. Burn queues `not_equal_elem`
/// as `equal_elem` and a negation.
pub fn match_comparison(operation: &OperationIr) -> Option<(Comparison, &ScalarOpIr)> {
    use OperationIr::{BaseFloat, BaseInt, NumericFloat, NumericInt};
    Some(match operation {
        NumericFloat(_, operation) | NumericInt(_, operation) => match operation {
            NumericOperationIr::LowerElem(op) => (Comparison::Less, op),
            NumericOperationIr::LowerEqualElem(op) => (Comparison::LessOrEqual, op),
            NumericOperationIr::GreaterEqualElem(op) => (Comparison::GreaterOrEqual, op),
            NumericOperationIr::GreaterElem(op) => (Comparison::Greater, op),
            _ => return None,
        },
        BaseFloat(BaseOperationIr::EqualElem(op)) | BaseInt(BaseOperationIr::EqualElem(op)) => {
            (Comparison::Equal, op)
        }
        _ => return None,
    })
}

/// The other operand of `operation`, if it adds a different tensor to `operand`.
pub fn match_addend<'a>(operation: &'a OperationIr, operand: &TensorIr) -> Option<&'a TensorIr> {
    let OperationIr::NumericFloat(_, NumericOperationIr::Add(op)) = operation else { return None };
    [&op.lhs, &op.rhs].into_iter().find(|tensor| tensor.id != operand.id)
}

pub fn is_morphology(operation: &OperationIr) -> bool {
    matches!(operation, OperationIr::Custom(op) if op.id == MORPH_OP_ID)
}

/// Whether `operation` is a convolution, which first copies any input that is not channels-last.
pub fn is_convolution(operation: &OperationIr) -> bool {
    matches!(operation, OperationIr::Module(ModuleOperationIr::Conv2d(_)))
}

/// Whether Burn's fusers can append a comparison to the kernel of `operation`.
pub fn is_arithmetic(operation: &OperationIr) -> bool {
    use OperationIr::{Float, Int, NumericFloat, NumericInt};
    matches!(operation, NumericFloat(..) | NumericInt(..) | Float(..) | Int(_))
}

/// The first op that reads a tensor.
pub struct Consumer {
    pub index: usize,
    /// Whether no later op reads the tensor, so that a fused launch need not store it.
    pub is_last: bool,
}

/// The first of `operations` that reads `tensor`.
pub fn find_consumer(operations: &[OperationIr], tensor: &TensorIr) -> Option<Consumer> {
    operations.iter().enumerate().find_map(|(index, operation)| {
        let input = operation.inputs().find(|input| input.id == tensor.id)?;
        Some(Consumer { index, is_last: input.status == TensorStatus::ReadWrite })
    })
}

/// The index of the comparison that can join the launch of the morphology at `morph_index`.
pub fn find_mask_producer(operations: &[OperationIr], morph_index: usize) -> Option<usize> {
    let find_producer = |tensor: &TensorIr| {
        let produces = |operation: &OperationIr| operation.outputs().any(|out| out.id == tensor.id);
        operations.iter().position(produces)
    };
    let morph = Some(&operations[morph_index]).filter(|operation| is_morphology(operation))?;
    let index = find_producer(morph.inputs().next()?)?;
    let (_, comparison) = match_comparison(&operations[index])?;
    let consumer = find_consumer(operations, &comparison.out)?;
    // A comparison that joins the kernel before it saves more: its float input is never stored.
    let joins_producer = find_producer(&comparison.lhs).is_some_and(|producer| {
        is_arithmetic(&operations[producer]) || get_resize_output(&operations[producer]).is_some()
    });
    (consumer.index == morph_index && consumer.is_last && !joins_producer).then_some(index)
}
