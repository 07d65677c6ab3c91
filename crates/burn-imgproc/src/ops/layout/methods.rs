//! The tensor method.

use burn::backend::Dispatch;
use burn::tensor::{DType, Tensor};

use super::backend::LayoutOps;
use crate::extension::{ImageKind, has_kernels};

/// Makes a permuted u8 tensor downloadable on every device.
///
/// WGSL has no u8 type, so on wgpu Burn can download a u8 tensor only if it is contiguous. The ops
/// of this crate keep the memory order of their input, so their output needs this method only if
/// their input would.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn::tensor::DType;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let pixels = TensorData::from([[[1u8, 2, 3], [4, 5, 6]]]);
/// let channels = Tensor::<3, Int>::from_data(pixels, (&device, DType::U8)).permute([2, 0, 1]);
/// let data = channels.into_downloadable().into_data();
/// assert_eq!(data, TensorData::from([[[1u8, 4]], [[2, 5]], [[3, 6]]]));
/// ```
pub trait LayoutExt {
    /// The same values in a tensor that `into_data` can read. A u8 tensor on a GPU is copied to
    /// row-major order if it is not in that order. Any other tensor is returned unchanged.
    #[must_use]
    #[doc(alias = "contiguous")]
    fn into_downloadable(self) -> Self;
}

impl<const D: usize, K: ImageKind> LayoutExt for Tensor<D, K> {
    fn into_downloadable(self) -> Self {
        if self.dtype() != DType::U8 || self.dims().contains(&0) || !has_kernels(&self.device()) {
            return self;
        }
        Self::from_dispatch(<Dispatch as LayoutOps>::reorder_bytes(self.into_dispatch()))
    }
}
