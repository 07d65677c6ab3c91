//! The output of preprocessing.

use burn::tensor::{Bool, Float, Int, Tensor, TensorData};
use imgproc_plan::ops::preprocess::Placement;

use super::mapping::Mapping;
use crate::extension::{ImageKind, TensorContainer, TensorVisitor, upload_constant};
use crate::ops::resize::Resize;

/// The output of [`Preprocess`](crate::Preprocess).
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let frames = Frames::upload([(vec![0; 360 * 640 * 3], [360, 640])], &device)?;
/// let batch = Preprocess::letterbox([320, 320]).forward(frames);
/// assert_eq!(batch.pixel_mask().count_nonzero().into_scalar::<i32>(), 180 * 320);
///
/// let logits = Tensor::<4>::zeros([1, 2, 80, 80], &device);
/// assert_eq!(logits.resize_argmax(batch.resize_back(0, [80, 80])).dims(), [1, 1, 360, 640]);
/// # Ok::<(), burn_imgproc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch<K: ImageKind = Float> {
    /// The network's input, `[N, C, H, W]`.
    pub images: Tensor<4, K>,
    /// The position of each frame in its image.
    pub placements: Vec<Placement>,
}

impl<K: ImageKind> Batch<K> {
    /// The inverse mapping to the frames, for boxes, points and masks on the device.
    pub fn mapping(&self) -> Mapping {
        let [.., height, width] = self.images.dims();
        Mapping::from_placements(&self.placements, [height, width], &self.images.device())
    }

    /// The inverse resize for image `index`: from a network's output of `size` to the pixels of
    /// that image's frame. It omits the padding. If the frame was cropped, the result covers only
    /// the part that is in the image. If the frame was rotated, so is the result.
    ///
    /// # Panics
    ///
    /// If `index` is not below the batch size.
    #[doc(alias = "inverse_resize", alias = "unletterbox")]
    pub fn resize_back(&self, index: usize, size: [usize; 2]) -> Resize {
        let placement @ Placement { origin, ratio, content, .. } = &self.placements[index];
        let frame_size = placement.get_rotated_size();
        let input_shape = self.images.dims();
        let axes = [0, 1].map(|axis| {
            let (mut start, mut len) = (content[axis].start as f64, content[axis].len() as f64);
            let output_len = (len * ratio[axis]).round() as usize;
            // The content extends past the frame if its size was rounded up, its corners were
            // aligned, or it was padded before the resize.
            if output_len > frame_size[axis] {
                let end = (start + len).min((frame_size[axis] as f64 - origin[axis]) / ratio[axis]);
                start = start.max(-origin[axis] / ratio[axis]);
                len = end - start;
            }
            let rescale = |value: f64| value * size[axis] as f64 / input_shape[2 + axis] as f64;
            (output_len.min(frame_size[axis]), rescale(start), rescale(len))
        });
        Resize::to(axes.map(|axis| axis.0)).region(axes.map(|axis| axis.1), axes.map(|axis| axis.2))
    }

    /// A mask of shape `[N, H, W]` that is true on the frames and false on padding, like DETR's
    /// `pixel_mask`.
    pub fn pixel_mask(&self) -> Tensor<3, Bool> {
        let [frame_count, _, height, width] = self.images.dims();
        let create_axis_mask = |axis: usize, len: usize, shape: [usize; 3]| {
            let is_content = self.placements.iter().flat_map(|placement| {
                (0..len).map(|index| i32::from(placement.content[axis].contains(&index)))
            });
            let data = TensorData::new(is_content.collect(), [frame_count * len]);
            upload_constant::<1, Int>(data, &self.images.device()).reshape(shape)
        };
        let rows = create_axis_mask(0, height, [frame_count, height, 1]);
        (rows * create_axis_mask(1, width, [frame_count, 1, width])).bool()
    }
}

impl<K: ImageKind> TensorContainer for Batch<K> {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        self.images.visit_tensors(visitor);
        visitor.visit_host_value(&self.placements);
    }
}
