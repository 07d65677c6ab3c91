//! The CubeCL kernels of `burn-imgproc`, which execute the plans of `imgproc-plan` on a GPU.
//!
//! An output keeps its input's channel layout, interleaved or planar, and may have padded rows.

pub mod device;
pub mod ops;
#[allow(missing_docs, reason = "`#[cube]` generates public items without documentation")]
pub mod primitives;

pub use cubecl::std::tensor::TensorHandle;
