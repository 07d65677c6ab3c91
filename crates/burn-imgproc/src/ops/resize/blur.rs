//! The Gaussian blur, which runs on the resize kernels.

use std::sync::Arc;

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::Tensor;
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};
use imgproc_plan::{Error, Pixel, Result};
use serde::{Deserialize, Serialize};

use super::backend::ResizeOps;
use super::module::resize_volumes;
use crate::extension::{
    get_image_size, get_volume_size, map_images, select_pixel_type, unwrap_or_panic,
};

/// A Gaussian blur of the last two axes, or the last three, as a layer. It has a gradient.
///
/// Taps outside the image are dropped and the weights renormalized, so a constant image stays constant.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let volume = Tensor::<3>::ones([8, 16, 16], &device);
/// let smooth = Blur::new([0.5, 1.5, 1.5]).forward(volume);
/// assert!((smooth.min().into_scalar::<f32>() - 1.0).abs() < 1e-6);
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias = "GaussianBlur", alias = "gaussian_filter")]
pub struct Blur {
    /// `(sigma, radius)` for each axis, in pixels. The radius is the number of taps on each side.
    #[module(skip)]
    pub axes: Vec<(f64, usize)>,
}

impl Blur {
    /// Creates a blur with a σ for each axis and a radius of 4σ, as in SciPy. An axis with a σ of
    /// zero is not blurred.
    pub fn new(sigmas: impl IntoIterator<Item = f64>) -> Self {
        Self {
            axes: sigmas.into_iter().map(|sigma| (sigma, (4.0 * sigma).round() as usize)).collect(),
        }
    }

    /// Blurs `images`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize>(&self, images: Tensor<D>) -> Tensor<D> {
        unwrap_or_panic("blur", self.try_forward(images))
    }

    /// Blurs `images`, which are `[.., H, W]` or `[.., D, H, W]` with any strides, in f32, f16, bf16
    /// or f64. The output has the same shape and dtype.
    ///
    /// # Errors
    ///
    /// - `self.axes` does not have 2 or 3 entries, or has more than the rank of `images`.
    /// - A σ is negative or not finite, or a radius is above 2048.
    /// - `images` has another dtype, or a height or width of zero.
    pub fn try_forward<const D: usize>(&self, images: Tensor<D>) -> Result<Tensor<D>> {
        select_pixel_type(images.dtype(), &[Pixel::F32, Pixel::F16, Pixel::BF16, Pixel::F64])?;
        match self.axes[..] {
            [rows, columns] => blur_last_two_axes(images, [rows, columns]),
            [slices, rows, columns] if D >= 3 => {
                let plan =
                    VolumeResizePlan::blur(get_volume_size(&images)?, [slices, rows, columns])?;
                resize_volumes(images, plan)
            }
            _ => Err(Error::new("the length of `axes`", self.axes.len(), "2, or 3 for a volume")),
        }
    }
}

fn blur_last_two_axes<const D: usize>(
    images: Tensor<D>,
    axes: [(f64, usize); 2],
) -> Result<Tensor<D>> {
    let size = get_image_size(&images)?;
    let plan = ResizePlan::blur(size, axes)?;
    if axes.iter().all(|&(_, radius)| radius == 0) {
        return Ok(images);
    }
    map_images(images, size, |image| <Dispatch as ResizeOps>::resize(image, Arc::new(plan)))
}

/// The Gaussian blur as a tensor method. [`Blur`] has more options.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let impulse = Tensor::<2>::zeros([21, 21], &device).slice_fill([10..11, 10..11], 1.0);
/// let peak: f32 = impulse.gaussian_blur(1.0).max().into_scalar();
/// assert!((peak - 1.0 / std::f32::consts::TAU).abs() < 1e-4);
/// ```
pub trait BlurExt {
    /// Blurs the last two axes by `sigma` pixels.
    ///
    /// # Panics
    ///
    /// If [`Blur::try_forward`] returns an error.
    #[must_use]
    fn gaussian_blur(self, sigma: f64) -> Self;
}

impl<const D: usize> BlurExt for Tensor<D> {
    #[track_caller]
    fn gaussian_blur(self, sigma: f64) -> Self {
        Blur::new([sigma; 2]).forward(self)
    }
}
