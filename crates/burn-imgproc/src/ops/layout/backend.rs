//! The backend extension trait. Its arguments are already validated.

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::tensor::IntTensor;
use burn::backend::{Backend, backend_extension};

use crate::extension::Image;
use crate::extension::autodiff::{into_inner_image, into_untracked};

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Autodiff)]
pub trait LayoutOps: Backend {
    /// The u8 tensor `bytes` with row-major strides.
    fn reorder_bytes(bytes: IntTensor<Self>) -> IntTensor<Self>;

    /// u8 images as i32.
    fn widen_bytes(images: IntTensor<Self>) -> IntTensor<Self>;

    /// i32 images with values from 0 to 255 as u8.
    fn narrow_to_bytes(images: IntTensor<Self>) -> IntTensor<Self>;

    /// Detached `[.., D, H, W]` volumes as `[.., 1, D * H, W]`, which is a view if the strides allow.
    fn stack_slices(#[extension_type] volumes: Image<Self>) -> Image<Self>;
}

impl<B: Backend + LayoutOps, C: CheckpointStrategy> LayoutOps for Autodiff<B, C> {
    fn reorder_bytes(bytes: IntTensor<Self>) -> IntTensor<Self> {
        B::reorder_bytes(bytes)
    }

    fn widen_bytes(images: IntTensor<Self>) -> IntTensor<Self> {
        B::widen_bytes(images)
    }

    fn narrow_to_bytes(images: IntTensor<Self>) -> IntTensor<Self> {
        B::narrow_to_bytes(images)
    }

    fn stack_slices(volumes: Image<Self>) -> Image<Self> {
        into_untracked(B::stack_slices(into_inner_image(volumes)))
    }
}
