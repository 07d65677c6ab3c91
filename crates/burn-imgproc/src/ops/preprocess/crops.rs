//! The module that crops frames at boxes on the device.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Tensor};
use imgproc_plan::ops::preprocess::crops::{BoxFormat, CropOptions, Fit};
use imgproc_plan::ops::resize::Filter;
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use super::backend::PreprocessOps;
use super::frames::Frames;
use super::mapping::Mapping;
use super::module::Preprocess;
use crate::extension::{check_tensor, unwrap_or_panic, validate_same_device};

/// Crops, resizes and normalizes boxes of frames in one launch: the step between a detector and a
/// classifier or text recognizer. The boxes stay on the device. It has no gradient.
///
/// A box is clipped to its frame, unless the crops are [`unclipped`](Self::unclipped). It is resized
/// like the `box` of Pillow's `resize`: the filter reads the pixels around the box. A box that is
/// empty after clipping, or that has a non-finite value, gives a crop of the fill value.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
/// use burn_imgproc::{BoxFormat, Fit};
///
/// # let device = Device::flex();
/// let frames = Frames::upload([(vec![255; 480 * 640 * 3], [480, 640])], &device)?;
/// let words = Tensor::<3>::from_floats([[[10.0, 20.0, 90.0, 36.0], [0.0; 4]]], &device);
/// let (crops, _) = Crops::new([32, 320], BoxFormat::Xyxy).fit(Fit::TopLeft).forward(frames, words);
/// assert_eq!(crops.dims(), [2, 3, 32, 320]);
/// assert_eq!(crops.sum().into_scalar::<f32>().round(), 3.0 * 32.0 * 160.0);
/// # Ok::<(), burn_imgproc::Error>(())
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias = "crop_and_resize")]
pub struct Crops {
    /// The geometry, and any filter that overrides that of `values`.
    #[module(skip)]
    pub options: CropOptions,
    /// The source of the filter, channel order, normalization, fill value and dtype.
    pub values: Preprocess,
}

impl Crops {
    /// Stretches each box to `size` with the antialiased bilinear filter, and scales intensities to
    /// 0..1 in f32.
    pub fn new(size: [usize; 2], boxes: BoxFormat) -> Self {
        let options = CropOptions {
            size,
            boxes,
            fit: Fit::Stretch,
            antialias: None,
            filter: None,
            unclipped: false,
        };
        Self { options, values: Preprocess::new(size) }
    }

    /// Sets how a box is scaled to the size of a crop.
    #[must_use]
    pub fn fit(self, fit: Fit) -> Self {
        Self { options: CropOptions { fit, ..self.options }, ..self }
    }

    /// Keeps the part of a box that is outside its frame, as padding of the fill value. So an object
    /// at the edge of a frame keeps its position and its scale in the crop. A box may extend beyond
    /// the frame by the frame's longer side, and is clipped there.
    #[must_use]
    pub fn unclipped(self) -> Self {
        Self { options: CropOptions { unclipped: true, ..self.options }, ..self }
    }

    /// Sets whether the filter widens when it shrinks a box. This overrides
    /// [`values`](Self::values), in any order of the calls.
    #[must_use]
    pub fn antialias(self, antialias: bool) -> Self {
        Self { options: CropOptions { antialias: Some(antialias), ..self.options }, ..self }
    }

    /// Selects `filter` with the standard convention. This overrides [`values`](Self::values), in
    /// any order of the calls.
    #[must_use]
    pub fn filter(self, filter: Filter) -> Self {
        Self { options: CropOptions { filter: Some(filter), ..self.options }, ..self }
    }

    /// Takes the filter with its convention, the channel order, the normalization, the fill value
    /// and the dtype from a network's own preprocessing. Its size, region and canvas are ignored.
    #[must_use]
    #[doc(alias = "normalize_like")]
    pub fn values(self, preprocess: &Preprocess) -> Self {
        Self { values: preprocess.clone(), ..self }
    }

    /// Crops `frames` at `boxes`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward(&self, frames: impl Into<Frames>, boxes: Tensor<3>) -> (Tensor<4>, Mapping) {
        unwrap_or_panic("crops", self.try_forward(frames, boxes))
    }

    /// Crops `N` frames at `boxes` of shape `[N, K, 4]` and any float dtype. Returns images of shape
    /// `[N × K, 3, H, W]`, and their inverse mapping.
    ///
    /// It synchronizes with the device only if a box as large as a frame would exceed the limit on
    /// the filter window. Then it reads `boxes` to validate them.
    ///
    /// # Errors
    ///
    /// - `boxes` has another shape, or is on another device.
    /// - The filter window of a box has more than 2¹⁷ pixels or 2¹⁴ rows. That allows shrinking both
    ///   axes by 178 times with the bilinear filter, and by 88 times with the bicubic one.
    /// - An option or `frames` is invalid, as for [`Preprocess::try_forward`].
    pub fn try_forward(
        &self,
        frames: impl Into<Frames>,
        boxes: Tensor<3>,
    ) -> Result<(Tensor<4>, Mapping)> {
        let (frames, dtype) = (frames.into(), self.values.validate_dtype()?);
        let (device, (frames, frame_set)) = (frames.device(), frames.into_parts()?);
        let frame_sizes: Vec<_> = frame_set.sizes().collect();
        let shape @ [_, boxes_per_frame, _] = boxes.dims();
        if shape != [frame_sizes.len(), boxes_per_frame, 4] {
            let allowed = format_args!("[{}, K, 4]", frame_sizes.len());
            return Err(Error::new("the shape of `boxes`", format_args!("{shape:?}"), allowed));
        }
        validate_same_device("the device of `boxes`", &boxes.device(), &device)?;
        let read_boxes = || boxes.to_data().iter().collect();
        let plan =
            self.options.plan(frame_set, boxes_per_frame, &self.values.options, read_boxes)?;
        check_tensor(&device, &plan.output_shape(), dtype)?;
        let input_size = self.options.size;
        if boxes_per_frame == 0 {
            let is_rotated = vec![false; frame_sizes.len()];
            let empty = Mapping::from_placements(&[], input_size, &device);
            let mapping = Mapping { frame_sizes, is_rotated, ..empty };
            return Ok((Tensor::empty(plan.output_shape(), (&device, dtype)), mapping));
        }
        let boxes = boxes.cast(DType::F32).into_dispatch();
        let (images, table) = <Dispatch as PreprocessOps>::crop_boxes(frames, boxes, plan, dtype);
        let (table, is_rotated) = (Tensor::from_dispatch(table), vec![false; frame_sizes.len()]);
        let mapping = Mapping { table, input_size, frame_sizes, is_rotated };
        Ok((Tensor::from_dispatch(images), mapping))
    }
}
