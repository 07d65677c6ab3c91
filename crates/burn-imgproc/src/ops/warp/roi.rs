//! The module and the tensor method of RoIAlign.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Tensor};
use imgproc_plan::ops::warp::{RoiAlignOptions, RoiPooling};
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use super::backend::WarpOps;
use crate::extension::{
    Image, check_tensor, unwrap_or_panic, validate_float, validate_same_device,
};
use crate::ops::integral::create_zero_output;

/// RoIAlign (region of interest align) as a module, with the conventions of torchvision. It divides
/// each box into bins, and averages bilinear samples of the features in each bin.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let features = Tensor::<4>::from_floats([[[[0.0, 2.0, 4.0, 6.0]]]], &device);
/// let boxes = Tensor::<2>::from_floats([[0.0, 0.0, 0.0, 4.0, 1.0]], &device);
/// let pooled = features.roi_align(boxes, RoiAlign::new([1, 2]).aligned(true));
/// assert_eq!(pooled.into_data(), TensorData::from([[[[1f32, 5.0]]]]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoiAlign {
    /// The output size, and how boxes are sampled.
    #[module(skip)]
    pub options: RoiAlignOptions,
}

impl From<RoiAlignOptions> for RoiAlign {
    fn from(options: RoiAlignOptions) -> Self {
        Self { options }
    }
}

impl From<[usize; 2]> for RoiAlign {
    fn from(size: [usize; 2]) -> Self {
        Self::new(size)
    }
}

impl RoiAlign {
    /// Pools each box to `size`, with torchvision's defaults.
    pub fn new(size: [usize; 2]) -> Self {
        RoiAlignOptions { size, ..Default::default() }.into()
    }

    /// Sets [`RoiAlignOptions::spatial_scale`].
    #[must_use]
    pub fn spatial_scale(self, spatial_scale: f64) -> Self {
        RoiAlignOptions { spatial_scale, ..self.options }.into()
    }

    /// Sets [`RoiAlignOptions::sampling_ratio`].
    #[must_use]
    pub fn sampling_ratio(self, sampling_ratio: usize) -> Self {
        RoiAlignOptions { sampling_ratio, ..self.options }.into()
    }

    /// Sets [`RoiAlignOptions::aligned`].
    #[must_use]
    pub fn aligned(self, aligned: bool) -> Self {
        RoiAlignOptions { aligned, ..self.options }.into()
    }

    /// Pools `boxes` of `features`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize>(&self, features: Tensor<4>, boxes: Tensor<D>) -> Tensor<4> {
        unwrap_or_panic("roi_align", self.try_forward(features, boxes))
    }

    /// Pools `boxes` of `features`.
    ///
    /// `features` is `[N, C, H, W]` with any strides, of dtype f32, f16 or bf16. `boxes` has any
    /// float dtype. It is `[K, 5]` with rows `(image index, left, top, right, bottom)`, or
    /// `[N, K, 4]` without the index. The output is `[K, C, h, w]` or `[N × K, C, h, w]`, with the
    /// dtype of `features`. A box with a non-finite value, or with the index of no image, gives
    /// zeros. The features have a gradient, and the boxes have none.
    ///
    /// # Errors
    ///
    /// - `boxes` has another shape or another device, or `features` has another dtype.
    /// - A side of `features` or of `options.size` is zero or above 2²⁴.
    /// - `options.spatial_scale` is not finite, or `options.sampling_ratio` is above 240.
    /// - `features` needs a gradient, and `options.pooling` is not `RoiPooling::Average`.
    /// - The output exceeds the device's buffer limit.
    pub fn try_forward<const D: usize>(
        &self,
        features: Tensor<4>,
        boxes: Tensor<D>,
    ) -> Result<Tensor<4>> {
        let (shape, dtype, device) = (features.dims(), features.dtype(), features.device());
        validate_float(dtype)?;
        validate_same_device("the device of `boxes`", &boxes.device(), &device)?;
        let plan = match boxes.dims()[..] {
            [box_count, 5] => self.options.plan(shape, box_count, 0),
            [image_count, box_count, 4] if image_count == shape[0] => {
                self.options.plan(shape, image_count * box_count, box_count)
            }
            ref other => {
                let allowed = format_args!("[K, 5] or [{}, K, 4]", shape[0]);
                Err(Error::new("the shape of `boxes`", format_args!("{other:?}"), allowed))
            }
        }?;
        if plan.pooling != RoiPooling::Average && Image::is_tracked(&features) {
            let allowed = "Average for `features` that need a gradient";
            return Err(Error::new("`pooling`", format_args!("{:?}", plan.pooling), allowed));
        }
        check_tensor(&device, &plan.output_shape, dtype)?;
        if shape.contains(&0) || plan.output_shape.contains(&0) {
            return Ok(create_zero_output(features, plan.output_shape.into(), dtype));
        }
        let (features, boxes) = (features.into_dispatch(), boxes.cast(DType::F32).into_dispatch());
        Ok(Tensor::from_dispatch(<Dispatch as WarpOps>::roi_align(features, boxes, plan)))
    }
}

/// RoIAlign as a tensor method. [`RoiAlign`] has an example.
pub trait RoiAlignExt {
    /// Pools `boxes` of features `[N, C, H, W]`.
    ///
    /// # Panics
    ///
    /// If [`RoiAlign::try_forward`] returns an error.
    #[must_use]
    fn roi_align<const D: usize>(self, boxes: Tensor<D>, options: impl Into<RoiAlign>) -> Self;
}

impl RoiAlignExt for Tensor<4> {
    #[track_caller]
    fn roi_align<const D: usize>(self, boxes: Tensor<D>, options: impl Into<RoiAlign>) -> Self {
        options.into().forward(self, boxes)
    }
}
