//! [`Array`], a tensor of any rank and dtype on the host or on a device, and the primitives from
//! which the ONNX ops are composed. Each primitive validates its arguments, so Burn never panics.
//!
//! The files are layered. `base` defines the type, `views` and `fusion` build on it, and `layout`,
//! `binary`, `unary` and `reduce` add the basic primitives in that order. The other files use those.

#[macro_use]
mod device;
mod base;
mod binary;
mod chain;
mod fusion;
mod gather;
mod layout;
mod matmul;
mod number;
mod operators;
mod power;
mod reduce;
mod scan;
mod shape;
mod sort;
mod unary;
mod views;

pub use self::base::Array;
pub use self::chain::Chain;
pub use self::device::{DeviceTensor, get_storage_dtype, move_axes_last, permute_if_needed};
pub use self::number::{BOOL, Number, get_integer_range, widen_dtype};
pub use self::operators::{Binary, Fold, Unary};
pub use self::shape::{MAX_RANK, broadcast_shapes, compute_stride, count_elements, normalize_axes};
