//! Element types that kernels name.

use cubecl::ir::{FloatKind, IntKind, UIntKind};
use cubecl::prelude::*;

/// `f32`.
pub const F32: ElemType = ElemType::Float(FloatKind::F32);
/// `f16`.
pub const F16: ElemType = ElemType::Float(FloatKind::F16);
/// `bf16`.
pub const BF16: ElemType = ElemType::Float(FloatKind::BF16);
/// `f64`.
pub const F64: ElemType = ElemType::Float(FloatKind::F64);
/// `i16`.
pub const I16: ElemType = ElemType::Int(IntKind::I16);
/// `i32`.
pub const I32: ElemType = ElemType::Int(IntKind::I32);
/// `u8`.
pub const U8: ElemType = ElemType::UInt(UIntKind::U8);
/// `u16`.
pub const U16: ElemType = ElemType::UInt(UIntKind::U16);
/// `u32`.
pub const U32: ElemType = ElemType::UInt(UIntKind::U32);

/// An entry of a table: four words, read with one load.
pub type Record = Vector<u32, Const<4>>;

/// The size of the widest load or store that a unit makes.
pub const VECTOR_BYTES: usize = 16;
