//! Resize fused with an argmax over classes.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Int, Tensor};
#[cfg(feature = "fusion")]
use imgproc_kernels::ops::resize::ArgmaxProblem;
use imgproc_plan::Result;
use imgproc_plan::ops::resize::Samples;
#[cfg(feature = "fusion")]
use imgproc_plan::with_size;
use serde::{Deserialize, Serialize};

use super::backend::ResizeOps;
use super::labels::get_label_shape;
use super::module::Resize;
#[cfg(feature = "fusion")]
use super::scratch::validate_argmax_intermediate;
use crate::extension::{
    check_tensor, get_image_size, get_volume_size, unwrap_or_panic, validate_dtype, validate_float,
};

/// The last step of a segmentation network: resizes logits and takes the argmax over the classes at
/// each pixel, without storing the resized logits.
///
/// # Example
///
/// ```
/// use burn::{prelude::*, tensor::DType};
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let logits = Tensor::<3>::from_floats([[[3.0, 0.0]], [[0.0, 1.0]]], &device);
/// let labels = ResizeArgmax::new([1, 8]).dtype(DType::U8).forward(logits);
/// assert_eq!(labels.into_data(), TensorData::from([[[0u8, 0, 0, 0, 0, 1, 1, 1]]]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResizeArgmax {
    /// Any resize, such as one of a [region](Resize::region).
    #[serde(flatten)]
    pub resize: Resize,
    /// The dtype of the labels: i32 or u8.
    #[module(skip)]
    #[serde(default = "get_default_dtype")]
    pub dtype: DType,
}

fn get_default_dtype() -> DType {
    DType::I32
}

impl ResizeArgmax {
    /// Creates a layer with i32 labels from a `[height, width]` or a [`Resize`].
    pub fn new(resize: impl Into<Resize>) -> Self {
        Self { resize: resize.into(), dtype: get_default_dtype() }
    }

    /// Sets the dtype of the labels: i32, or u8 for up to 256 classes.
    ///
    /// u8 labels take a quarter of the memory, and suit a download or the ops of this crate. Burn's
    /// own ops panic on u8 on wgpu, and its sum of u8 wraps around.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    /// Computes the labels of `logits`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize>(&self, logits: Tensor<D>) -> Tensor<D, Int> {
        unwrap_or_panic("resize_argmax", self.try_forward(logits))
    }

    /// Computes the labels of `logits`, which are `[.., C, h, w]` with any strides, in f32, f16 or
    /// bf16.
    ///
    /// The labels are `[.., 1, H, W]` in `self.dtype`. On a tie the lowest class index is chosen.
    /// NaN is never the maximum. If the resize is that of a volume, `logits` are `[.., C, d, h, w]`,
    /// and the labels `[.., 1, D, H, W]`.
    ///
    /// # Errors
    ///
    /// - `logits` has no class axis or another dtype, or `C` is not from 1 to 65,536.
    /// - `self.dtype` is neither i32 nor u8, or is u8 with more than 256 classes.
    /// - One output reads more than 2¹⁷ source pixels.
    /// - On wgpu, the windows are so long that the resized logits must be stored, and those exceed
    ///   the device's buffer limit.
    /// - Any error of [`Resize::try_forward`].
    pub fn try_forward<const D: usize>(&self, logits: Tensor<D>) -> Result<Tensor<D, Int>> {
        validate_float(logits.dtype())?;
        validate_dtype(&logits.device(), logits.dtype())?;
        let (options, dtype) = (&self.resize.options, self.dtype);
        let labels = if options.target.axis_count() == 3 {
            let plan = options.plan_volume(get_volume_size(&logits)?, Samples::Float)?;
            plan.validate_footprint()?;
            let shape = get_label_shape(&logits.dims(), plan.output_size(), dtype)?;
            check_tensor(&logits.device(), &shape, dtype)?;
            #[cfg(feature = "fusion")]
            validate_argmax_intermediate(
                &logits.device(),
                &with_size(&logits.dims(), plan.output_size()),
                ArgmaxProblem::for_volume(&plan, logits.dims()[D - 4]),
            )?;
            if shape.contains(&0) {
                return Ok(Tensor::empty(shape, (&logits.device(), dtype)));
            }
            <Dispatch as ResizeOps>::resize_volume_argmax(
                logits.into_dispatch(),
                plan.into(),
                shape,
                dtype,
            )
        } else {
            let plan = options.plan(get_image_size(&logits)?, Samples::Float)?;
            plan.validate_footprint()?;
            let shape = get_label_shape(&logits.dims(), plan.output_size(), dtype)?;
            check_tensor(&logits.device(), &shape, dtype)?;
            #[cfg(feature = "fusion")]
            validate_argmax_intermediate(
                &logits.device(),
                &with_size(&logits.dims(), plan.output_size()),
                ArgmaxProblem::new(&plan, logits.dims()[D - 3]),
            )?;
            if shape.contains(&0) {
                return Ok(Tensor::empty(shape, (&logits.device(), dtype)));
            }
            <Dispatch as ResizeOps>::resize_argmax(logits.into_dispatch(), plan, shape, dtype)
        };
        Ok(Tensor::from_dispatch(labels))
    }
}

impl<T: Into<Resize>> From<T> for ResizeArgmax {
    fn from(resize: T) -> Self {
        Self::new(resize)
    }
}

impl From<&ResizeArgmax> for ResizeArgmax {
    fn from(layer: &ResizeArgmax) -> Self {
        layer.clone()
    }
}

/// [`ResizeArgmax`] as a tensor method.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let logits = Tensor::<4>::zeros([2, 19, 16, 32], &device).slice_fill(s![.., 7], 1.0);
/// let labels = logits.resize_argmax([128, 256]);
/// assert_eq!(labels.into_data(), TensorData::full([2, 1, 128, 256], 7i32));
/// ```
pub trait ResizeArgmaxExt<const D: usize> {
    /// Resizes logits `[.., C, h, w]`, and returns the argmax over `C` as `[.., 1, H, W]`.
    ///
    /// `resize` is a size of two or three sides or a [`Resize`], which give i32 labels, or a
    /// [`ResizeArgmax`].
    ///
    /// # Panics
    ///
    /// If [`ResizeArgmax::try_forward`] returns an error.
    #[must_use]
    fn resize_argmax(self, resize: impl Into<ResizeArgmax>) -> Tensor<D, Int>;
}

impl<const D: usize> ResizeArgmaxExt<D> for Tensor<D> {
    #[track_caller]
    fn resize_argmax(self, resize: impl Into<ResizeArgmax>) -> Tensor<D, Int> {
        resize.into().forward(self)
    }
}
