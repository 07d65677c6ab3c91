//! Non-maximum suppression.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Tensor};
use imgproc_plan::Result;
use imgproc_plan::ops::detect::{ClassSelection, NmsOptions, NmsPlan};
use imgproc_plan::ops::preprocess::crops::BoxFormat;
use serde::{Deserialize, Serialize};

use super::backend::DetectOps;
use super::detections::Detections;
use super::predictions::Predictions;
use crate::extension::{Image, check_tensor, unwrap_or_panic};

/// Decodes a detector's outputs and runs greedy non-maximum suppression (NMS) on each image, without
/// synchronizing.
///
/// The candidates are taken by descending score. Ties go to the lower box index, then to the lower
/// class. A candidate is kept unless its IoU with a kept one is greater than the threshold. That is
/// the result of torchvision's `nms` on the CPU, for each class or for all. Every candidate is
/// considered, however many there are. A NaN score is never a candidate.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{BoxFormat, prelude::*};
///
/// # let device = Device::flex();
/// let boxes = [[[0.0, 0.0, 10.0, 10.0], [1.0, 0.0, 11.0, 10.0], [20.0, 0.0, 30.0, 10.0]]];
/// let scores = Tensor::from_floats([[0.8, 0.9, 0.7]], &device);
/// let predictions =
///     Predictions::from_scores(Tensor::from_floats(boxes, &device), scores, BoxFormat::Xyxy);
/// let nms = Nms::new(NmsOptions { max_detections: 3, ..Default::default() });
/// let detections = nms.forward(predictions);
/// assert_eq!(detections.indices.into_data(), TensorData::from([[1i32, 2, -1]]));
/// assert_eq!(detections.counts.into_data(), TensorData::from([2i32]));
/// ```
#[derive(Module, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
#[doc(alias = "NonMaxSuppression", alias = "batched_nms", alias = "NMSBoxes")]
pub struct Nms {
    /// The thresholds and the limit.
    #[module(skip)]
    pub options: NmsOptions,
}

impl Nms {
    /// Creates the layer.
    pub fn new(options: NmsOptions) -> Self {
        Self { options }
    }

    /// Selects the detections of each image.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward(&self, predictions: Predictions) -> Detections {
        unwrap_or_panic("nms", self.try_forward(predictions))
    }

    /// Selects the detections of each image. The result has a row for each image, with room for
    /// `max_detections`.
    ///
    /// # Errors
    ///
    /// - `iou_threshold` is not from 0 to 1, `score_threshold` is NaN, or `max_detections` is not
    ///   from 1 to [`MAX_DETECTIONS`](crate::MAX_DETECTIONS).
    /// - A tensor of `predictions` has another shape or dtype than its constructor states, or they
    ///   are on different devices.
    /// - There are more than 25,000 classes, or an image has more than 2³¹ - 1 scores.
    /// - The output or the scratch memory exceeds the device's buffer limit.
    pub fn try_forward(&self, predictions: Predictions) -> Result<Detections> {
        let selection =
            if self.options.multi_label { ClassSelection::All } else { ClassSelection::Best };
        self.suppress(predictions, selection)
    }

    /// Selects the detections of each class separately, like ONNX's `NonMaxSuppression`.
    ///
    /// With `C` class scores for each box, the result has `N * C` rows, and row `n * C + c` is class
    /// `c` of image `n`. So `max_detections` is the limit for each class. `multi_label` has no effect.
    ///
    /// # Errors
    ///
    /// As for [`try_forward`](Self::try_forward).
    pub fn try_forward_per_class(&self, predictions: Predictions) -> Result<Detections> {
        self.suppress(predictions, ClassSelection::Separate)
    }

    fn suppress(&self, predictions: Predictions, selection: ClassSelection) -> Result<Detections> {
        predictions.validate()?;
        let Predictions { boxes, scores, classes, layout, is_normalized } = predictions;
        let [image_count, anchor_count, _] = layout.order_axes(&boxes.dims());
        let plan = NmsPlan { options: self.options, layout, selection, image_count, anchor_count };
        plan.validate()?;
        let (device, row_count) = (boxes.device(), plan.segment_count());
        let shape = [row_count, self.options.max_detections, layout.box_len()];
        // On a GPU, one buffer holds the boxes, three values for each, and the counts.
        check_tensor(&device, &[row_count, shape[1] * (shape[2] + 3) + 1], DType::F32)?;
        if image_count == 0 || anchor_count == 0 {
            return Ok(Detections::create_empty(shape, is_normalized, &device));
        }
        #[cfg(feature = "fusion")]
        super::scratch::validate_scratch(&device, &plan)?;
        let (boxes, scores, classes, indices, counts) = <Dispatch as DetectOps>::suppress_boxes(
            boxes.into_dispatch(),
            scores.map(Image::from_tensor).into(),
            classes.map(|classes| Image::from_tensor(classes.cast(DType::I32))).into(),
            plan,
        );
        Ok(Detections {
            boxes: Tensor::from_dispatch(boxes),
            scores: Tensor::from_dispatch(scores),
            classes: Tensor::from_dispatch(classes),
            indices: Tensor::from_dispatch(indices),
            counts: Tensor::from_dispatch(counts),
            is_normalized,
        })
    }
}

/// [`Nms`] as a method of a tensor of boxes.
pub trait NmsExt {
    /// Suppresses these boxes, `[N, A, 4]` or rotated `[N, A, 5]`, by their `scores` `[N, A]`.
    ///
    /// The name differs from that of burn-vision's `nms`, which runs on the host.
    ///
    /// # Panics
    ///
    /// If [`Nms::try_forward`] returns an error.
    #[must_use]
    #[doc(alias = "nms")]
    fn non_max_suppression(
        self,
        scores: Tensor<2>,
        format: BoxFormat,
        options: NmsOptions,
    ) -> Detections;
}

impl NmsExt for Tensor<3> {
    #[track_caller]
    fn non_max_suppression(
        self,
        scores: Tensor<2>,
        format: BoxFormat,
        options: NmsOptions,
    ) -> Detections {
        Nms::new(options).forward(Predictions::from_scores(self, scores, format))
    }
}
