//! The public API: a module and tensor methods.

use std::sync::Arc;

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::Tensor;
use imgproc_plan::Result;
use imgproc_plan::ops::morph::{MorphOptions, Operation};
use serde::{Deserialize, Serialize};

use super::backend::MorphOps;
use super::volume::morph_volumes;
use crate::extension::{
    Image, ImageKind, get_image_size, get_pixel_type, get_volume_size, map_images, unwrap_or_panic,
};

/// Grayscale and binary morphology on the last two axes, or on the last three if the element has a
/// depth, as a module. [`MorphExt`] has the same
/// operations as tensor methods.
///
/// It takes f32, f16, bf16, f64, u8, u16, i16, i32 and Bool. A difference of integers saturates.
/// Infinities are preserved, and a NaN propagates to every output
/// whose element covers it. The backward pass of each erosion and dilation sends the gradient to the
/// argmin or argmax pixel. A tie goes to the first pixel in the row-major order of the element.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.0, 9.0, 0.0, 5.0, 5.0]], &device);
/// let despeckle = Morph::new(Operation::Open, Element::rect([1, 2]));
/// assert_eq!(despeckle.forward(row).into_data(), TensorData::from([[0f32, 0.0, 0.0, 5.0, 5.0]]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias = "Morphology")]
pub struct Morph {
    /// The operation.
    #[module(skip)]
    pub operation: Operation,
    /// The structuring element and its options.
    #[module(skip)]
    pub options: MorphOptions,
}

impl Morph {
    /// A module for `operation`. `options` is an [`Element`](crate::Element) or [`MorphOptions`].
    pub fn new(operation: Operation, options: impl Into<MorphOptions>) -> Self {
        Self { operation, options: options.into() }
    }

    /// Applies the operation, as [`try_forward`](Self::try_forward) does.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, images: Tensor<D, K>) -> Tensor<D, K> {
        unwrap_or_panic("morphology", self.try_forward(images))
    }

    /// Applies `self.operation` to each `[H, W]` image of `images`, or to each `[D, H, W]` volume
    /// if the element has a depth.
    ///
    /// `images` is `[.., H, W]` with any strides, of dtype f32, f16, bf16, f64, u8, u16, i16, i32 or
    /// Bool. The output has the same dtype and channel layout, and the same shape unless `options.region` is set.
    ///
    /// # Errors
    ///
    /// - `images` has a rank below 2, another dtype, or a side of 0 or above
    ///   [`MAX_SIDE`](crate::MAX_SIDE), or the output exceeds the device's buffer limit.
    /// - `options.element` is empty, has a side above [`MAX_ELEMENT_SIDE`](crate::MAX_ELEMENT_SIDE)
    ///   or more than 16,384 horizontal runs, or has its anchor out of bounds; or the length of a
    ///   mask differs from its size.
    /// - The element has a depth, and it has a side above
    ///   [`MAX_VOLUME_ELEMENT_SIDE`](crate::MAX_VOLUME_ELEMENT_SIDE), or `images` has a rank below 3,
    ///   or `options.region` or `options.method` is set.
    /// - `options.iterations` exceeds [`MAX_ITERATIONS`](crate::MAX_ITERATIONS).
    /// - `options.region` is empty or extends outside the image.
    /// - `options.border` is a constant NaN, and `images` is not a float tensor.
    /// - `options.method` does not support the element.
    /// - `images` requires a gradient, and the window that is centered on the anchor and contains
    ///   the element has more than 65,025 pixels (255 × 255). For a rectangle, that limit applies
    ///   to each side of the window.
    #[doc(alias = "morphologyEx")]
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
    ) -> Result<Tensor<D, K>> {
        let (input_size, pixel) = (get_image_size(&images)?, get_pixel_type(images.dtype())?);
        if self.options.element.axis_count() == 3 {
            let plan =
                self.options.plan_volume(self.operation, get_volume_size(&images)?, pixel)?;
            return morph_volumes(images, &plan);
        }
        let plan = self.options.plan(self.operation, input_size, pixel)?;
        if Image::is_tracked(&images) {
            plan.validate_backward()?;
        }
        map_images(images, plan.output_size, |image| {
            <Dispatch as MorphOps>::morph(image, Arc::new(plan))
        })
    }
}

/// Morphology as tensor methods. Each takes an [`Element`](crate::Element) or [`MorphOptions`].
///
/// The tensor is `[.., H, W]`, of a dtype that [`Morph`] takes. The output has the same dtype, and
/// the same shape unless a region is set.
///
/// # Panics
///
/// If [`Morph::try_forward`] returns an error.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let mask = Tensor::<3>::ones([2, 48, 64], &device).greater_elem(0.5);
/// let clean = mask.open(Element::disc(3));
/// let inner = clean.erode(MorphOptions::new(Element::rect([3, 3])).border(Border::Constant(0.0)));
/// assert_eq!(inner.int().sum().into_scalar::<i32>(), 2 * 46 * 62);
/// ```
pub trait MorphExt: Sized {
    /// Applies `operation`.
    #[doc(alias = "morphologyEx")]
    #[must_use]
    fn morph(self, operation: Operation, options: impl Into<MorphOptions>) -> Self;

    /// Erosion: the minimum under the element.
    #[doc(alias("erosion", "minimum_filter"))]
    #[must_use]
    #[track_caller]
    fn erode(self, options: impl Into<MorphOptions>) -> Self {
        self.morph(Operation::Erode, options)
    }

    /// Dilation: the maximum under the element, which is not reflected, as in OpenCV.
    #[doc(alias("dilation", "maximum_filter"))]
    #[must_use]
    #[track_caller]
    fn dilate(self, options: impl Into<MorphOptions>) -> Self {
        self.morph(Operation::Dilate, options)
    }

    /// Opening: an erosion, then a dilation. It removes bright regions smaller than the element.
    #[doc(alias = "opening")]
    #[must_use]
    #[track_caller]
    fn open(self, options: impl Into<MorphOptions>) -> Self {
        self.morph(Operation::Open, options)
    }

    /// Closing: a dilation, then an erosion. It fills dark regions smaller than the element.
    #[doc(alias = "closing")]
    #[must_use]
    #[track_caller]
    fn close(self, options: impl Into<MorphOptions>) -> Self {
        self.morph(Operation::Close, options)
    }

    /// The morphological gradient: the dilation minus the erosion.
    #[must_use]
    #[track_caller]
    fn morph_gradient(self, options: impl Into<MorphOptions>) -> Self {
        self.morph(Operation::Gradient, options)
    }

    /// The white top-hat: the image minus its opening.
    #[doc(alias = "white_tophat")]
    #[must_use]
    #[track_caller]
    fn top_hat(self, options: impl Into<MorphOptions>) -> Self {
        self.morph(Operation::TopHat, options)
    }

    /// The black top-hat: the closing minus the image.
    #[doc(alias("black_tophat", "bottom_hat"))]
    #[must_use]
    #[track_caller]
    fn black_hat(self, options: impl Into<MorphOptions>) -> Self {
        self.morph(Operation::BlackHat, options)
    }
}

impl<const D: usize, K: ImageKind> MorphExt for Tensor<D, K> {
    #[track_caller]
    fn morph(self, operation: Operation, options: impl Into<MorphOptions>) -> Self {
        Morph::new(operation, options).forward(self)
    }
}
