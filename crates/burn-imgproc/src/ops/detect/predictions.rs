//! The outputs of a detector, and their layouts.

use burn::tensor::{Int, Tensor};
use imgproc_plan::ops::detect::{
    AngleChannel, OBJECTNESS_CHANNEL, PredictionLayout, ScoreActivation,
};
use imgproc_plan::ops::preprocess::crops::BoxFormat;
use imgproc_plan::{Error, Pixel, Result};

use crate::extension::{select_pixel_type, validate_dtype, validate_same_device};

/// The raw outputs of a detector for `N` images with `A` boxes (anchors) each, and their layout.
///
/// This is the input of [`Nms`](crate::Nms), which checks the shapes and decodes the values. The
/// tensors are f32, f16 or bf16, with any strides.
///
/// A rotated box is `[center x, center y, width, height, angle]`, like OpenCV's `RotatedRect`. The
/// angle is in degrees, and a positive angle is clockwise in an image.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// // One box, centered at (20, 30), with two class scores.
/// let output = Tensor::<3>::from_floats([[[20.0], [30.0], [8.0], [4.0], [0.1], [0.9]]], &device);
/// let detections = Nms::default().forward(Predictions::from_yolov8(output, 2));
/// let first = detections.boxes.narrow(1, 0, 1);
/// assert_eq!(first.into_data(), TensorData::from([[[16f32, 28.0, 24.0, 32.0]]]));
/// ```
#[derive(Clone, Debug)]
pub struct Predictions {
    pub(super) boxes: Tensor<3>,
    /// `None` if the scores are channels of `boxes`.
    pub(super) scores: Option<Tensor<3>>,
    pub(super) classes: Option<Tensor<2, Int>>,
    pub(super) layout: PredictionLayout,
    pub(super) is_normalized: bool,
}

impl Predictions {
    /// `boxes` `[N, A, 4]` with one score each, `[N, A]`. Their class is 0, unless
    /// [`with_classes`](Self::with_classes) gives it.
    ///
    /// Rotated boxes are `[N, A, 5]`, and their `format` is [`BoxFormat::Cxcywh`].
    pub fn from_scores(boxes: Tensor<3>, scores: Tensor<2>, format: BoxFormat) -> Self {
        Self::from_class_scores(boxes, scores.unsqueeze_dim(2), format)
    }

    /// `boxes` `[N, A, 4]` with a score for each of `C` classes, `[N, A, C]`.
    ///
    /// Rotated boxes are `[N, A, 5]`, and their `format` is [`BoxFormat::Cxcywh`].
    pub fn from_class_scores(boxes: Tensor<3>, scores: Tensor<3>, format: BoxFormat) -> Self {
        let layout = PredictionLayout {
            anchor_axis: 1,
            box_format: format,
            angle: (boxes.dims()[2] == 5).then_some(AngleChannel { index: 4, scale: 1.0 }),
            has_objectness: false,
            first_class_channel: 0,
            class_count: scores.dims()[2],
            activation: ScoreActivation::Identity,
            background_class: None,
        };
        Self { boxes, scores: Some(scores), classes: None, layout, is_normalized: false }
    }

    /// The output of YOLOv8, YOLOv9 or YOLO11: `[N, 4 + class_count + E, A]`. The channels are the
    /// center and the size of a box, its class scores, and `E` others, such as mask coefficients.
    #[doc(alias = "from_yolo11")]
    pub fn from_yolov8(output: Tensor<3>, class_count: usize) -> Self {
        let layout = PredictionLayout {
            anchor_axis: 2,
            box_format: BoxFormat::Cxcywh,
            angle: None,
            has_objectness: false,
            first_class_channel: 4,
            class_count,
            activation: ScoreActivation::Identity,
            background_class: None,
        };
        Self { boxes: output, scores: None, classes: None, layout, is_normalized: false }
    }

    /// The output of YOLOv8-OBB: as [`from_yolov8`](Self::from_yolov8), with an angle in radians
    /// after the class scores. The detections are rotated boxes, with angles in degrees.
    #[doc(alias = "oriented")]
    pub fn from_yolov8_obb(output: Tensor<3>, class_count: usize) -> Self {
        let mut predictions = Self::from_yolov8(output, class_count);
        let index = class_count.saturating_add(4);
        predictions.layout.angle = Some(AngleChannel { index, scale: 1f32.to_degrees() });
        predictions
    }

    /// The output of YOLOv5, YOLOv7 or YOLOX: `[N, A, 5 + class_count + E]`. The channels are the
    /// center and the size of a box, its objectness, its class scores, and `E` others.
    ///
    /// The score of a class is its product with the objectness. As in YOLOv5, the objectness must
    /// also be greater than the score threshold.
    pub fn from_yolov5(output: Tensor<3>, class_count: usize) -> Self {
        let mut predictions = Self::from_yolov8(output, class_count);
        predictions.layout = PredictionLayout {
            anchor_axis: 1,
            has_objectness: true,
            first_class_channel: OBJECTNESS_CHANNEL + 1,
            ..predictions.layout
        };
        predictions
    }

    /// The outputs of a DETR: `boxes` `[N, A, 4]` as centers and sizes from 0 to 1, and `logits`
    /// `[N, A, C]`.
    ///
    /// With [`ScoreActivation::Softmax`], as in the original DETR, the last class is the background.
    /// Deformable DETR and RT-DETR use [`ScoreActivation::Sigmoid`]. The detections are
    /// [normalized](crate::Detections::is_normalized).
    pub fn from_detr(boxes: Tensor<3>, logits: Tensor<3>, activation: ScoreActivation) -> Self {
        let last_class = logits.dims()[2].checked_sub(1);
        let mut predictions =
            Self::from_class_scores(boxes, logits, BoxFormat::Cxcywh).with_activation(activation);
        predictions.layout.background_class =
            last_class.filter(|_| activation == ScoreActivation::Softmax);
        Self { is_normalized: true, ..predictions }
    }

    /// Sets the class of each box, `[N, A]`, for boxes that have one score. A class is any i32.
    #[must_use]
    pub fn with_classes(self, classes: Tensor<2, Int>) -> Self {
        Self { classes: Some(classes), ..self }
    }

    /// Treats the class scores as logits. An objectness is then a logit too, and gets a sigmoid.
    #[must_use]
    pub fn with_activation(mut self, activation: ScoreActivation) -> Self {
        self.layout.activation = activation;
        self
    }

    /// Excludes `class` from the candidates. The other classes keep their indices.
    #[must_use]
    pub fn with_background_class(mut self, class: usize) -> Self {
        self.layout.background_class = Some(class);
        self
    }

    /// Rejects tensors whose dtypes, devices or shapes do not fit the layout.
    pub(super) fn validate(&self) -> Result<()> {
        let (layout, device) = (&self.layout, self.boxes.device());
        for tensor in self.scores.iter().chain([&self.boxes]) {
            validate_input_dtype(tensor)?;
        }
        let [image_count, anchor_count, channel_count] = layout.order_axes(&self.boxes.dims());
        if let Some(scores) = &self.scores {
            validate_same_device("the device of `scores`", &scores.device(), &device)?;
            // Normalized coordinates have another scale on each axis, so an angle has no meaning.
            if channel_count != if self.is_normalized { 4 } else { layout.box_len() } {
                let allowed =
                    if self.is_normalized { "[N, A, 4]" } else { "[N, A, 4] or [N, A, 5]" };
                return Err(create_shape_error("boxes", &self.boxes.dims(), allowed));
            }
            if scores.dims()[..2] != [image_count, anchor_count] {
                let allowed = format!("[{image_count}, {anchor_count}, C], like that of `boxes`");
                return Err(create_shape_error("scores", &scores.dims(), &allowed));
            }
        } else {
            let other_count = layout.first_class_channel + usize::from(layout.angle.is_some());
            let required_count = layout.class_count.saturating_add(other_count);
            if channel_count < required_count {
                let allowed = format!(
                    "at least {required_count} long on axis {}, as `class_count` is {}",
                    3 - layout.anchor_axis,
                    layout.class_count
                );
                return Err(create_shape_error("output", &self.boxes.dims(), &allowed));
            }
        }
        if layout.angle.is_some() && layout.box_format != BoxFormat::Cxcywh {
            let format = format_args!("{:?}", layout.box_format);
            return Err(Error::new("`format`", format, "Cxcywh for rotated boxes"));
        }
        if let Some(classes) = &self.classes {
            validate_same_device("the device of `classes`", &classes.device(), &device)?;
            if classes.dims() != [image_count, anchor_count] {
                let allowed = format!("[{image_count}, {anchor_count}], like that of `boxes`");
                return Err(create_shape_error("classes", &classes.dims(), &allowed));
            }
            if layout.class_count != 1 {
                let argument = "the number of scores for each box";
                return Err(Error::new(argument, layout.class_count, "1 with `classes`"));
            }
            if let Some(class) = layout.background_class {
                return Err(Error::new("`background_class`", class, "absent with `classes`"));
            }
        }
        Ok(())
    }
}

/// Rejects a tensor that is not f32, f16 or bf16, or whose device lacks its dtype.
pub(super) fn validate_input_dtype<const D: usize>(tensor: &Tensor<D>) -> Result<()> {
    select_pixel_type(tensor.dtype(), &Pixel::FLOATS)?;
    validate_dtype(&tensor.device(), tensor.dtype())
}

pub(super) fn create_shape_error(name: &str, shape: &[usize], allowed: &str) -> Error {
    Error::new(format_args!("the shape of `{name}`"), format_args!("{shape:?}"), allowed)
}
