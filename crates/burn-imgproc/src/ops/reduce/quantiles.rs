//! The quantiles layer.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Tensor, TensorData};
use imgproc_plan::ops::reduce::QuantilePlan;
use imgproc_plan::{Pixel, Result, validate_pixel_count, with_size};
use serde::{Deserialize, Serialize};

use super::backend::ReduceOps;
use super::masked::Masked;
use super::outputs::get_quantile_dtype;
use crate::extension::{
    ImageKind, check_tensor, get_image_size, select_pixel_type, unwrap_or_panic, validate_dtype,
};

/// A layer that computes exact quantiles (percentiles) of each image or volume, as NumPy's `quantile`
/// does by default: it interpolates linearly between the two nearest sorted values. It has no gradient.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let volume = Tensor::<3>::from_floats([[[4.0, 1.0]], [[9.0, 2.0]]], &device);
/// let quantiles = Quantiles::new([0.0, 0.5]).over_volume().forward(volume);
/// assert_eq!(quantiles.into_data(), TensorData::from([[[1f32, 3.0]]]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias("percentile", "median"))]
pub struct Quantiles {
    /// The probability of each quantile, from 0 to 1.
    #[module(skip)]
    pub probabilities: Vec<f64>,
    /// Whether a quantile covers the last three axes, and not two.
    #[serde(default)]
    pub is_volume: bool,
}

impl Quantiles {
    /// The quantiles of each image at `probabilities`. The median is at 0.5.
    pub fn new(probabilities: impl IntoIterator<Item = f64>) -> Self {
        Self { probabilities: probabilities.into_iter().collect(), is_volume: false }
    }

    /// Takes those of each `[D, H, W]` volume instead, which gives `[.., 1, 1, Q]`.
    #[must_use]
    pub fn over_volume(self) -> Self {
        Self { is_volume: true, ..self }
    }

    /// Computes the quantiles of a tensor, or of a [`Masked`] one.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(
        &self,
        images: impl Into<Masked<D, K>>,
    ) -> Tensor<D> {
        unwrap_or_panic("quantiles", self.try_forward(images))
    }

    /// Computes the quantiles of a tensor, or of a [`Masked`] one, without synchronizing.
    ///
    /// `images` is `[.., H, W]` with any strides, of dtype f32, f16, bf16, f64, u8, u16 or i16. The
    /// output is `[.., 1, Q]` of f32, or of f64 for f64. It is NaN if no pixel is selected, or if a
    /// selected pixel is NaN.
    ///
    /// # Errors
    ///
    /// - `probabilities` is empty, has a value outside 0 to 1, or has more than
    ///   [`MAX_QUANTILE_COUNT`](crate::MAX_QUANTILE_COUNT) values.
    /// - `images` has too few axes, another dtype, or 2³¹ or more pixels in an image or a volume.
    /// - `images` is f64 on a GPU that lacks 64-bit integers.
    /// - The mask does not broadcast to the shape of `images`, or is on another device.
    /// - The output or the counters exceed the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: impl Into<Masked<D, K>>,
    ) -> Result<Tensor<D>> {
        let plan = QuantilePlan::new(&self.probabilities)?;
        let input = images.into().into_images(self.is_volume)?;
        let (dims, device, dtype) =
            (input.images.dims(), input.images.device(), input.images.dtype());
        let size @ [height, width] = get_image_size(&input.images)?;
        validate_pixel_count(size)?;
        select_pixel_type(dtype, &Pixel::SUMMABLE)?;
        validate_dtype(&device, dtype)?;
        if dtype == DType::F64 {
            validate_dtype(&device, DType::U64)?;
        }
        let (shape, output_dtype) =
            (with_size(&dims, [1, plan.probabilities.len()]), get_quantile_dtype(dtype));
        // This bounds the neighbours of the quantiles, and the counters of a GPU.
        let scratch_len =
            (4 * plan.probabilities.len()).max((height * width / 2).clamp(64, 8192) + 1);
        check_tensor(&device, &with_size(&dims, [1, scratch_len]), DType::F32)?;
        if dims.contains(&0) {
            return Ok(Tensor::from_data(
                TensorData::full(shape, f32::NAN),
                (&device, output_dtype),
            ));
        }
        let (image, mask) = input.into_arguments();
        Ok(<Dispatch as ReduceOps>::quantiles(image, mask, plan).into_tensor())
    }
}
