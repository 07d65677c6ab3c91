//! Instance masks.

use burn::module::Module;
use burn::tensor::{Bool, Tensor};
use imgproc_plan::{Result, validate_size};
use serde::{Deserialize, Serialize};

use super::paste::{MaskSource, PasteTarget, paste_instances};
use super::predictions::create_shape_error;
use crate::extension::unwrap_or_panic;
use crate::ops::preprocess::Mapping;

/// The last step of instance segmentation: resizes low-resolution masks to the frame, cuts them to
/// their boxes and thresholds them, without storing floats at the size of the frame.
///
/// Interpolation is bilinear. NaN gives false, and so does a box that is empty or not finite. So the
/// padding of [`Detections`](crate::Detections) gives empty masks.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let source = MaskSource::BoxMasks(Tensor::ones([1, 1, 28, 28], &device));
/// let boxes = Tensor::from_floats([[[10.0, 20.0, 40.0, 30.0]]], &device);
/// let masks = InstanceMasks::default().forward(source, boxes, [48, 64]);
/// assert_eq!(masks.count_nonzero().into_scalar::<i32>(), 30 * 10);
/// ```
#[derive(Module, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[doc(alias = "paste_masks_in_image", alias = "process_mask")]
pub struct InstanceMasks {
    /// A pixel is true if its value is greater than this. `None` selects the default of the
    /// [`MaskSource`].
    #[module(skip)]
    pub threshold: Option<f32>,
}

impl InstanceMasks {
    /// Computes the masks in images of `size`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward(
        &self,
        source: MaskSource,
        boxes: Tensor<3>,
        size: [usize; 2],
    ) -> Tensor<4, Bool> {
        unwrap_or_panic("instance_masks", self.try_forward(source, boxes, size))
    }

    /// Computes the masks `[N, K, size[0], size[1]]`. Prototypes cover those images entirely.
    ///
    /// `boxes` is `[N, K, 4]` in [`BoxFormat::Xyxy`](crate::BoxFormat::Xyxy), in the pixels of the
    /// result.
    ///
    /// # Errors
    ///
    /// - A tensor has another shape or dtype than [`MaskSource`] states, or they are on different
    ///   devices.
    /// - There are more than 16,384 prototypes, or a side is not from 1 to 2²³.
    /// - `threshold` is NaN.
    /// - The result exceeds the device's buffer limit. A Bool takes four bytes on WGSL.
    pub fn try_forward(
        &self,
        source: MaskSource,
        boxes: Tensor<3>,
        size: [usize; 2],
    ) -> Result<Tensor<4, Bool>> {
        source.validate(&boxes)?;
        validate_size("`size`", size)?;
        let target = PasteTarget { table: None, input_size: size, frame_size: size };
        paste_instances(source, boxes, self.threshold, target)
    }

    /// Computes the masks in the frames of `mapping`, which may have different sizes. Prototypes
    /// cover the network's input, including its padding.
    ///
    /// `boxes` are in the pixels of the frames, as after
    /// [`Detections::map_to_frames`](crate::Detections::map_to_frames). The result has one tensor for
    /// each frame: `[1, K, height, width]`, or with the mapping of [`Crops`](crate::Crops) one such
    /// row for each crop of the frame.
    ///
    /// # Errors
    ///
    /// As for [`try_forward`](Self::try_forward), or `mapping` does not have `N` images or has a
    /// rotated frame.
    pub fn try_forward_per_frame(
        &self,
        source: MaskSource,
        boxes: Tensor<3>,
        mapping: &Mapping,
    ) -> Result<Vec<Tensor<4, Bool>>> {
        source.validate(&boxes)?;
        if boxes.dims()[0] != mapping.image_count() {
            let allowed = format!("[{}, K, 4], like `mapping`", mapping.image_count());
            return Err(create_shape_error("boxes", &boxes.dims(), &allowed));
        }
        mapping.validate_unrotated("instance masks")?;
        let paste_frame = |(index, frame): (usize, Mapping)| {
            let source = match &source {
                MaskSource::Prototypes { prototypes, coefficients } => MaskSource::Prototypes {
                    prototypes: mapping.select_frame(prototypes, index),
                    coefficients: mapping.select_frame(coefficients, index),
                },
                MaskSource::BoxMasks(masks) => {
                    MaskSource::BoxMasks(mapping.select_frame(masks, index))
                }
            };
            let target = frame.get_paste_target(mapping.frame_sizes[index]);
            paste_instances(source, mapping.select_frame(&boxes, index), self.threshold, target)
        };
        mapping.split_frames().enumerate().map(paste_frame).collect()
    }
}
