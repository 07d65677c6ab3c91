//! The memory order and the conversion of u8 tensors on WGSL, and copies of buffers.
//!
//! Burn downloads a tensor directly only if its strides are exactly row-major, including those of
//! axes of length 1. It copies any other tensor first, and WGSL cannot compile that copy for u8.

mod convert;
mod copy;
mod order;
mod reorder;

pub use convert::{narrow_to_bytes, widen_bytes};
pub use copy::copy_bytes;
pub use order::AxisOrder;
pub(crate) use reorder::copy_bytes_to_slab;
pub use reorder::reorder_bytes;
