//! The CPU routines of `burn-imgproc`, which execute the plans of `imgproc-plan` with rayon and SIMD.
//!
//! The entry points in [`ops`] are not generic: they take a [`TensorView`] and return an
//! [`OwnedTensor`]. So they are compiled once, in this crate, and not in every crate that calls them.
//! An output keeps its input's channel layout, interleaved or planar.

pub mod ops;
pub mod primitives;

pub use primitives::tensor::{Buffer, DataType, OwnedTensor, TensorView};
