//! The real tensors and scalars behind the placeholders of the IR.

use burn::backend::fusion::stream::{Context, ScalarId};
use burn_cubecl::CubeBackend;
use burn_cubecl::fusion::CubeFusionHandle;
use burn_cubecl::tensor::CubeTensor;
use burn_ir::{CustomOpIr, ScalarIr, TensorIr, TensorStatus};
use serde::de::DeserializeOwned;

use crate::extension::fusion::decode_options;

pub type FusionContext = Context<CubeFusionHandle>;

/// The real shape of `tensor`.
pub fn get_shape<'a>(context: &'a FusionContext, tensor: &TensorIr) -> &'a [usize] {
    &context.tensors[&tensor.id].shape
}

/// The real lengths of the last two axes of `tensor`.
pub fn get_size(context: &FusionContext, tensor: &TensorIr) -> [usize; 2] {
    *get_shape(context, tensor).last_chunk().expect("an image has two axes")
}

/// The value of `tensor`. It stays in `context`, so that Burn's own op can still run. Burn frees the
/// inputs of a block after the block.
pub fn get_input(context: &mut FusionContext, tensor: &TensorIr) -> CubeTensor {
    let tensor = TensorIr { status: TensorStatus::ReadOnly, ..context.tensors[&tensor.id].clone() };
    // `CubeBackend` has one tensor type, so the float accessors serve all three kinds.
    context.handles.get_float_tensor::<CubeBackend>(&tensor)
}

/// Stores `value` as the result `tensor`.
pub fn set_output(context: &mut FusionContext, tensor: &TensorIr, value: CubeTensor) {
    context.handles.register_float_tensor::<CubeBackend>(&context.tensors[&tensor.id].id, value);
}

pub fn get_scalar(context: &FusionContext, placeholder: &ScalarIr) -> ScalarIr {
    context.scalars[&ScalarId { value: placeholder.elem() }]
}

/// The plan of one of this crate's ops.
pub fn decode_plan<Plan: DeserializeOwned>(context: &FusionContext, op: &CustomOpIr) -> Plan {
    let scalars: Vec<_> = op.scalars.iter().map(|scalar| get_scalar(context, scalar)).collect();
    decode_options(&scalars).expect("an op with this id encodes this type")
}
