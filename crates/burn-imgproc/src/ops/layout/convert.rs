//! Conversions that Burn's own ops make only with a copy, or not for u8 on WGSL.

use burn::backend::Dispatch;
use burn::tensor::{DType, Int, Shape, Tensor};
use imgproc_plan::{Result, with_size};

use super::backend::LayoutOps;
use crate::extension::{Image, ImageKind, get_volume_size, has_kernels, is_wgpu};

/// Nonempty `images` in a dtype that Burn can compute with.
pub fn widen_if_needed<const D: usize>(images: Tensor<D, Int>) -> Tensor<D, Int> {
    match images.dtype() == DType::U8 && is_wgpu(&images.device()) {
        true => Tensor::from_dispatch(<Dispatch as LayoutOps>::widen_bytes(images.into_dispatch())),
        false => images,
    }
}

/// The inverse of [`widen_if_needed`], for images that had `dtype`.
pub fn restore_dtype<const D: usize>(images: Tensor<D, Int>, dtype: DType) -> Tensor<D, Int> {
    match images.dtype() == dtype {
        true => images,
        false => {
            Tensor::from_dispatch(<Dispatch as LayoutOps>::narrow_to_bytes(images.into_dispatch()))
        }
    }
}

/// `[.., D, H, W]` volumes as images `[.., 1, D * H, W]`. Unlike `reshape`, it copies no padded rows.
pub fn stack_slices<const D: usize, K: ImageKind>(volumes: Tensor<D, K>) -> Result<Tensor<D, K>> {
    let [depth, height, width] = get_volume_size(&volumes)?;
    let shape = with_size(&volumes.dims(), [1, depth * height, width]);
    if shape.contains(&0) || !has_kernels(&volumes.device()) || Image::is_tracked(&volumes) {
        return Ok(volumes.reshape(Shape::from(shape)));
    }
    Ok(<Dispatch as LayoutOps>::stack_slices(Image::from_tensor(volumes)).into_tensor())
}
