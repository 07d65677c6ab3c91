//! The table of supported op types.

use super::common::Op;
use super::elementwise::{self, build_binary, build_unary};
use super::reduce::{self, build_reduce};
use super::reduction::Reduction;
use super::{gather, indexing, matmul, nms, pool, resize, scan, scatter, shapes, sort, warp};
use crate::array::{Binary, Fold, Unary};
use crate::error::Result;
use crate::proto::{Attribute, NodeReader, decode_dtype};

/// How an op interacts with the rounding error of fused arithmetic.
#[derive(Clone, Copy, PartialEq)]
pub enum OpClass {
    /// Fusion can change the last bit of the result.
    Affine,
    /// A change in the last bit of an input can change the result completely.
    Discontinuous,
    /// The result does not depend on the values of the input.
    ShapeOnly,
    Other,
}

pub fn classify_op(op_type: &str, attributes: &[Attribute]) -> OpClass {
    let is_float_target = |attribute: &Attribute| {
        attribute.name == "to" && decode_dtype(attribute.proto.i).is_ok_and(|to| to.is_float())
    };
    match op_type {
        "Add" | "Sub" | "Mul" | "Div" => OpClass::Affine,
        "Round" | "Floor" | "Ceil" | "Mod" | "ArgMin" | "ArgMax" => OpClass::Discontinuous,
        "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" => OpClass::Discontinuous,
        "TopK" | "Unique" | "NonZero" | "NonMaxSuppression" | "Range" => OpClass::Discontinuous,
        // These return NaN for an input just below zero.
        "Sqrt" | "Log" | "Pow" => OpClass::Discontinuous,
        "Cast" if !attributes.iter().any(is_float_target) => OpClass::Discontinuous,
        "Shape" => OpClass::ShapeOnly,
        _ => OpClass::Other,
    }
}

pub fn build_op(node: &mut NodeReader) -> Result<Op> {
    Ok(match node.op_type() {
        "Resize" | "Upsample" => resize::build_resize(node),
        "CenterCropPad" => indexing::build_center_crop_pad(node),
        "GridSample" => warp::build_grid_sample(node),
        "AffineGrid" => warp::build_affine_grid(node),
        "RoiAlign" => warp::build_roi_align(node),
        "MaxPool" => pool::build_max_pool(node),
        "ReduceSum" => build_reduce(node, Reduction::Fold(Fold::Sum)),
        "ReduceProd" => build_reduce(node, Reduction::Fold(Fold::Product)),
        "ReduceMin" => build_reduce(node, Reduction::Fold(Fold::Min)),
        "ReduceMax" => build_reduce(node, Reduction::Fold(Fold::Max)),
        "ReduceMean" => build_reduce(node, Reduction::Mean),
        "ReduceL1" => build_reduce(node, Reduction::L1),
        "ReduceL2" => build_reduce(node, Reduction::L2),
        "ReduceSumSquare" => build_reduce(node, Reduction::SumSquare),
        "ReduceLogSum" => build_reduce(node, Reduction::LogSum),
        "ReduceLogSumExp" => build_reduce(node, Reduction::LogSumExp),
        "ArgMin" => reduce::build_arg_extremum(node, Fold::Min),
        "ArgMax" => reduce::build_arg_extremum(node, Fold::Max),
        "Softmax" => reduce::build_softmax(node),
        "TopK" => sort::build_top_k(node),
        "Unique" => sort::build_unique(node),
        "NonMaxSuppression" => nms::build_non_max_suppression(node),
        "CumSum" => scan::build_cumsum(node),
        "NonZero" => scan::build_non_zero(node),
        "MatMul" => matmul::build_matmul(node),
        "Cast" => elementwise::build_cast(node),
        "Clip" => elementwise::build_clip(node),
        "Where" => elementwise::build_where(node),
        "Mod" => elementwise::build_mod(node),
        "Pow" => elementwise::build_pow(node),
        "Relu" => elementwise::build_relu(node),
        "Not" => elementwise::build_not(node),
        "And" => elementwise::build_logical(node, Binary::Mul),
        "Or" => elementwise::build_logical(node, Binary::Add),
        "Add" => build_binary(node, Binary::Add),
        "Sub" => build_binary(node, Binary::Sub),
        "Mul" => build_binary(node, Binary::Mul),
        "Div" => build_binary(node, Binary::Div),
        "Min" => build_binary(node, Binary::Min),
        "Max" => build_binary(node, Binary::Max),
        "Equal" => build_binary(node, Binary::Equal),
        "Greater" => build_binary(node, Binary::Greater),
        "GreaterOrEqual" => build_binary(node, Binary::GreaterOrEqual),
        "Less" => build_binary(node, Binary::Less),
        "LessOrEqual" => build_binary(node, Binary::LessOrEqual),
        "Neg" => build_unary(node, Unary::Neg),
        "Abs" => build_unary(node, Unary::Abs),
        "Round" => build_unary(node, Unary::Round),
        "Floor" => build_unary(node, Unary::Floor),
        "Ceil" => build_unary(node, Unary::Ceil),
        "Sigmoid" => build_unary(node, Unary::Sigmoid),
        "Sqrt" => build_unary(node, Unary::Sqrt),
        "Exp" => build_unary(node, Unary::Exp),
        "Log" => build_unary(node, Unary::Log),
        "Sin" => build_unary(node, Unary::Sin),
        "Cos" => build_unary(node, Unary::Cos),
        "Atan" => build_unary(node, Unary::Atan),
        "Flatten" => shapes::build_flatten(node),
        "Tile" => shapes::build_tile(node),
        "Range" => shapes::build_range(node),
        "Transpose" => shapes::build_transpose(node),
        "Reshape" => shapes::build_reshape(node),
        "Squeeze" => shapes::build_squeeze(node),
        "Unsqueeze" => shapes::build_unsqueeze(node),
        "Expand" => shapes::build_expand(node),
        "Shape" => shapes::build_shape(node),
        "Constant" => shapes::build_constant(node),
        "ConstantOfShape" => shapes::build_constant_of_shape(node),
        "Identity" => shapes::build_identity(node),
        "Concat" => shapes::build_concat(node),
        "SequenceConstruct" => shapes::build_sequence_construct(node),
        "ConcatFromSequence" => shapes::build_concat_from_sequence(node),
        "Split" => indexing::build_split(node),
        "Slice" => indexing::build_slice(node),
        "Gather" => gather::build_gather(node),
        "GatherElements" => gather::build_gather_elements(node),
        "GatherND" => gather::build_gather_nd(node),
        "ScatterND" => scatter::build_scatter_nd(node),
        "Pad" => indexing::build_pad(node),
        _ => return Err(error!("the op is not supported")),
    })
}
