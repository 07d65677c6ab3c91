//! The histogram layer.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Int, Shape, Tensor};
use imgproc_plan::{Pixel, validate_pixel_count, with_size};
use serde::{Deserialize, Serialize};

use super::backend::ReduceOps;
use crate::extension::{get_image_size, select_pixel_type, validate_dtype};
use crate::{Bins, ImageKind, Masked, Result, check_tensor};

/// A layer that computes the histogram of each image, with NumPy's bins. It has no gradient.
///
/// Each bin includes its lower edge, and the last bin also includes its upper edge. NaN and values
/// outside the range are dropped. The bin of a value is the one that exact arithmetic gives.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.0, 0.5, 1.0, f32::NAN, 2.0]], &device);
/// let counts = Histogram::new(2, [0.0, 1.0]).forward(row);
/// assert_eq!(counts.into_data(), TensorData::from([[1, 2]]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias = "calcHist")]
pub struct Histogram {
    /// The bins.
    #[module(skip)]
    pub bins: Bins,
    /// Whether a histogram covers the last three axes, and not two.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_volume: bool,
}

impl Histogram {
    /// `count` uniform bins over `range`, which is `[lowest, highest]`.
    pub fn new(count: usize, range: [f64; 2]) -> Self {
        Self { bins: Bins { count, range }, is_volume: false }
    }

    /// Counts each `[D, H, W]` volume instead, which gives `[.., 1, 1, bins]`.
    #[must_use]
    pub fn over_volume(self) -> Self {
        Self { is_volume: true, ..self }
    }

    /// Counts the pixels of a tensor, or of a [`Masked`] one.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(
        &self,
        images: impl Into<Masked<D, K>>,
    ) -> Tensor<D, Int> {
        crate::extension::unwrap_or_panic("histogram", self.try_forward(images))
    }

    /// Counts the pixels of each `[H, W]` image of `images`.
    ///
    /// `images` is `[.., H, W]` with any strides, of dtype f32, f16, bf16, f64, u8, u16 or i16.
    /// The output is `[.., 1, bins.count]` of i32.
    ///
    /// # Errors
    ///
    /// - `bins.count` is 0 or above [`MAX_BINS`](crate::MAX_BINS).
    /// - `bins.range` is not increasing, exceeds ±10³⁷, or gives bins narrower than 10⁻³⁰.
    /// - `images` has too few axes, another dtype, or 2³¹ or more pixels in an image.
    /// - The mask does not broadcast to the shape of `images`, or is on another device.
    /// - The output exceeds the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: impl Into<Masked<D, K>>,
    ) -> Result<Tensor<D, Int>> {
        let (input, plan) = (images.into().into_images(self.is_volume)?, self.bins.plan()?);
        validate_pixel_count(get_image_size(&input.images)?)?;
        select_pixel_type(input.images.dtype(), &Pixel::SUMMABLE)?;
        validate_dtype(&input.images.device(), input.images.dtype())?;
        let (shape, device) =
            (with_size(&input.images.dims(), [1, plan.bin_count]), input.images.device());
        check_tensor(&device, &shape, DType::I32)?;
        if input.images.dims().contains(&0) {
            return Ok(Tensor::zeros(Shape::from(shape), (&device, DType::I32)));
        }
        let (image, mask) = input.into_arguments();
        Ok(Tensor::from_dispatch(<Dispatch as ReduceOps>::histogram(image, mask, plan)))
    }
}
