//! The result of non-maximum suppression, and its mapping to the frames.

use burn::tensor::{Bool, DType, Device, Int, Tensor};
use imgproc_plan::Result;
use imgproc_plan::ops::preprocess::crops::BoxFormat;

use super::predictions::create_shape_error;
use crate::extension::{TensorContainer, TensorVisitor, validate_same_device};
use crate::ops::preprocess::Mapping;

/// The result of [`Nms`](crate::Nms), on the device: `N` rows with room for `K` detections each.
///
/// The detections of a row are in descending order of score. The slots after them are padding, with
/// 0 in `boxes` and `scores`, and -1 in `classes` and `indices`. No tensor has a gradient; use
/// [`gather`](Self::gather) for that.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Detections {
    /// f32 `[N, K, 4]` in [`BoxFormat::Xyxy`], or rotated boxes `[N, K, 5]`.
    pub boxes: Tensor<3>,
    /// f32 `[N, K]`.
    pub scores: Tensor<2>,
    /// i32 `[N, K]`.
    pub classes: Tensor<2, Int>,
    /// i32 `[N, K]`: the index of each detection among the boxes of the predictions.
    pub indices: Tensor<2, Int>,
    /// i32 `[N]`: the number of detections in each row. If it is `K`, detections with lower scores
    /// may have been left out.
    pub counts: Tensor<1, Int>,
    /// Whether `boxes` are fractions of each image without its padding, as DETR predicts them, and
    /// not pixels.
    pub is_normalized: bool,
}

impl Detections {
    /// Rows without detections, for boxes of `shape`.
    pub(super) fn create_empty(shape: [usize; 3], is_normalized: bool, device: &Device) -> Self {
        let [row_count, capacity, _] = shape;
        let padding = Tensor::full([row_count, capacity], -1, (device, DType::I32));
        Self {
            boxes: Tensor::zeros(shape, (device, DType::F32)),
            scores: Tensor::zeros([row_count, capacity], (device, DType::F32)),
            classes: padding.clone(),
            indices: padding,
            counts: Tensor::zeros([row_count], (device, DType::I32)),
            is_normalized,
        }
    }

    /// Selects the `E` further values of each detection, such as its landmarks or its mask
    /// coefficients, from `values` `[N, A, E]` with any strides.
    ///
    /// The result is `[N, K, E]`, with zeros for the padding. It has a gradient. `A` must be the
    /// number of boxes in the predictions; with fewer, a greater index selects the last one.
    ///
    /// # Errors
    ///
    /// If `values` has another number of rows, or is on another device.
    pub fn gather(&self, values: Tensor<3>) -> Result<Tensor<3>> {
        let ([row_count, capacity], device) = (self.indices.dims(), self.indices.device());
        let input_shape @ [_, anchor_count, value_count] = values.dims();
        validate_same_device("the device of `values`", &values.device(), &device)?;
        if input_shape[0] != row_count {
            return Err(create_shape_error(
                "values",
                &input_shape,
                &format!("[{row_count}, A, E]"),
            ));
        }
        let shape = [row_count, capacity, value_count];
        if input_shape.contains(&0) {
            return Ok(Tensor::zeros(shape, (&device, values.dtype())));
        }
        let indices = self.indices.clone().clamp(0, anchor_count as i32 - 1).unsqueeze_dim::<3>(2);
        Ok(values.gather(1, indices.expand(shape)).mask_fill(self.get_padding(shape), 0.0))
    }

    /// Maps the boxes from the network's input to the pixels of the frames, which may have different
    /// sizes.
    ///
    /// Axis-aligned boxes are clipped as in [`Mapping::boxes`]. Rotated boxes are not. If a frame was
    /// stretched, a rotated box keeps the direction of its width and the lengths of its sides.
    ///
    /// # Errors
    ///
    /// If `mapping` does not have one image for each row, or both the boxes and a frame are rotated.
    #[doc(alias = "scale_boxes", alias = "unletterbox")]
    pub fn map_to_frames(self, mapping: &Mapping) -> Result<Self> {
        let shape @ [row_count, _, box_len] = self.boxes.dims();
        if row_count != mapping.image_count() {
            let allowed = format!("[{}, K, ..], like `mapping`", mapping.image_count());
            return Err(create_shape_error("boxes", &shape, &allowed));
        }
        if row_count == 0 {
            return Ok(Self { is_normalized: false, ..self });
        }
        let mut boxes = self.boxes.clone();
        if self.is_normalized {
            let [start, size] = mapping.get_content_region().map(|pair| pair.repeat_dim(2, 2));
            boxes = boxes * size + start;
        }
        let boxes = match box_len {
            5 => map_rotated_boxes(boxes, mapping)?,
            _ => mapping.boxes(boxes, BoxFormat::Xyxy)?,
        };
        Ok(Self {
            boxes: boxes.mask_fill(self.get_padding(shape), 0.0),
            is_normalized: false,
            ..self
        })
    }

    fn get_padding(&self, shape: [usize; 3]) -> Tensor<3, Bool> {
        self.indices.clone().unsqueeze_dim::<3>(2).expand(shape).lower_elem(0)
    }
}

fn map_rotated_boxes(boxes: Tensor<3>, mapping: &Mapping) -> Result<Tensor<3>> {
    mapping.validate_unrotated("rotated boxes")?;
    let centers = mapping.points(boxes.clone().narrow(2, 0, 2).flip([2]))?.flip([2]);
    let [width, height, angle] = [2, 3, 4].map(|index| boxes.clone().narrow(2, index, 1));
    let [y_ratio, x_ratio] = mapping.get_ratios();
    let radians = angle.clone().deg2rad();
    let (cosine, sine) = (radians.clone().cos(), radians.sin());
    let scale_side = |side: Tensor<3>, x: &Tensor<3>, y: &Tensor<3>| {
        let (x, y) = (x.clone() * x_ratio.clone(), y.clone() * y_ratio.clone());
        side * (x.square() + y.square()).sqrt()
    };
    let sides = [scale_side(width, &cosine, &sine), scale_side(height, &sine, &cosine)];
    // The cross and the dot product of the width's direction before and after the scaling.
    let cross = cosine.clone() * sine.clone() * (y_ratio.clone() - x_ratio.clone());
    let dot = cosine.square() * x_ratio + sine.square() * y_ratio;
    let [width, height] = sides;
    Ok(Tensor::cat(vec![centers, width, height, angle + (cross / dot).atan().rad2deg()], 2))
}

impl TensorContainer for Detections {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        self.boxes.visit_tensors(visitor);
        self.scores.visit_tensors(visitor);
        self.classes.visit_tensors(visitor);
        self.indices.visit_tensors(visitor);
        self.counts.visit_tensors(visitor);
        visitor.visit_host_value(&self.is_normalized);
    }
}
