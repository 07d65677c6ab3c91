//! The inverse mapping from a network's input to the frames.

use burn::tensor::{DType, Device, Float, Tensor, TensorData};
use imgproc_plan::ops::preprocess::Placement;
use imgproc_plan::ops::preprocess::crops::{BoxFormat, MAPPING_LEN};
use imgproc_plan::point::INVALID_POSITION;
use imgproc_plan::{Border, Error, Result};

use crate::extension::{
    Image, TensorContainer, TensorVisitor, check_tensor, create_indices, upload_constant,
};
use crate::ops::detect::paste::{PasteTarget, paste_scores};
use crate::ops::warp::grid::Remap;

/// The inverse mapping from a network's input to the frames, on the device. It undoes the resize
/// and the letterbox or crop of each of `N` images. Results are f32 and have a gradient.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::BoxFormat;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let frames = Frames::upload([(vec![0; 360 * 640 * 3], [360, 640])], &device)?;
/// let batch = Preprocess::letterbox([320, 320]).forward(frames);
/// let detections = Tensor::<3>::from_floats([[[10.0, 60.0, 50.0, 100.0]]], &device);
/// let boxes = batch.mapping().boxes(detections, BoxFormat::Xyxy)?;
/// assert_eq!(boxes.into_data(), TensorData::from([[[20f32, 0.0, 100.0, 60.0]]]));
/// # Ok::<(), burn_imgproc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mapping {
    /// For each image, a row with each [`Field`].
    pub(super) table: Tensor<2>,
    /// The height and width of the network's input.
    pub(super) input_size: [usize; 2],
    /// The height and width of each frame. Every frame has the same number of consecutive images.
    pub(crate) frame_sizes: Vec<[usize; 2]>,
    /// Whether each frame was rotated clockwise. It then has one image, and its row of `table` leads
    /// to the rotated frame.
    pub(super) is_rotated: Vec<bool>,
}

/// The order and the units of the two values of a point, measured from the top left corner of a
/// network's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PointFormat {
    /// `(x, y)` in pixels, as YOLO and SCRFD give keypoints.
    Xy,
    /// `(y, x)` in pixels.
    Yx,
    /// `(x, y)` as fractions of the width and the height, as DETR and MediaPipe give them.
    NormalizedXy,
    /// `(y, x)` as fractions of the height and the width, as MoveNet gives them.
    NormalizedYx,
}

/// A `[y, x]` pair in a row of the table.
#[derive(Clone, Copy)]
enum Field {
    Origin,
    Ratio,
    ContentStart,
    ContentEnd,
}

const FIELDS: [Field; 4] = [Field::Origin, Field::Ratio, Field::ContentStart, Field::ContentEnd];

impl Mapping {
    pub(super) fn from_placements(
        placements: &[Placement],
        input_size: [usize; 2],
        device: &Device,
    ) -> Self {
        let to_row = |placement @ Placement { origin, ratio, content, .. }: &Placement| {
            // After padding before the resize, the outermost pixels cover more than the frame.
            let size = placement.get_rotated_size();
            let start = [0, 1].map(|i| (content[i].start as f64).max(-origin[i] / ratio[i]));
            let end = [0, 1]
                .map(|i| (content[i].end as f64).min((size[i] as f64 - origin[i]) / ratio[i]));
            [*origin, *ratio, start, end].into_iter().flatten().map(|value| value as f32)
        };
        let values = placements.iter().flat_map(to_row).collect();
        let table = TensorData::new(values, [placements.len(), MAPPING_LEN]);
        Self {
            table: upload_constant(table, device),
            input_size,
            frame_sizes: placements.iter().map(|placement| placement.frame_size).collect(),
            is_rotated: placements.iter().map(|placement| placement.is_rotated).collect(),
        }
    }

    /// Maps `points` of shape `[N, K, 2]`. Each is `[y, x]`, in pixels from the top left corner.
    /// Most detectors give `(x, y)`, which needs [`points_as`](Self::points_as).
    ///
    /// # Errors
    ///
    /// If `points` has another shape.
    pub fn points(&self, points: Tensor<3>) -> Result<Tensor<3>> {
        self.points_as(points, PointFormat::Yx)
    }

    /// Maps `points` of shape `[N, K, 2]` and of `format`. The result has the same order, and is
    /// always in pixels from the top left corner of the frame.
    ///
    /// # Errors
    ///
    /// If `points` has another shape.
    pub fn points_as(&self, points: Tensor<3>, format: PointFormat) -> Result<Tensor<3>> {
        use PointFormat::{NormalizedXy, NormalizedYx, Xy};
        self.validate_coordinate_shape("points", points.dims(), 2)?;
        let points = points.cast(DType::F32);
        if points.dims().contains(&0) {
            return Ok(points);
        }
        let [mut ratio, mut origin] =
            [Field::Ratio, Field::Origin].map(|field| self.get_field(field));
        if matches!(format, NormalizedXy | NormalizedYx) {
            let scale_axis = |axis| ratio.clone().narrow(2, axis, 1) * self.input_size[axis] as f32;
            ratio = Tensor::cat(vec![scale_axis(0), scale_axis(1)], 2);
        }
        let y_index = usize::from(matches!(format, Xy | NormalizedXy));
        if y_index == 1 {
            (ratio, origin) = (ratio.flip([2]), origin.flip([2]));
        }
        Ok(self.undo_rotation(points * ratio + origin, y_index))
    }

    /// Maps `points` `[N, K, 2]` from the rotated frames to the frames. `y_index` is the index of y.
    fn undo_rotation(&self, points: Tensor<3>, y_index: usize) -> Tensor<3> {
        if !self.is_rotated.contains(&true) {
            return points;
        }
        let to_row = |(&is_rotated, &[height, _]): (&bool, &[usize; 2])| {
            // The factors of a point and of its reverse, and an offset, each as `[y, x]`.
            let terms = match is_rotated {
                true => [[0.0; 2], [-1.0, 1.0], [height as f32, 0.0]],
                false => [[1.0; 2], [0.0; 2], [0.0; 2]],
            };
            terms.into_iter().flat_map(move |pair| [pair[y_index], pair[1 - y_index]])
        };
        let values = self.is_rotated.iter().zip(&self.frame_sizes).flat_map(to_row).collect();
        let data = TensorData::new(values, [self.image_count(), 3, 2]);
        let terms = upload_constant::<3, Float>(data, &points.device());
        let [factors, reverse_factors, offsets] = [0, 1, 2].map(|i| terms.clone().narrow(1, i, 1));
        points.clone() * factors + points.flip([2]) * reverse_factors + offsets
    }

    /// Rejects rotated frames, for an `operation` that does not undo a rotation.
    pub(crate) fn validate_unrotated(&self, operation: &str) -> Result<()> {
        let Some(index) = self.is_rotated.iter().position(|&is_rotated| is_rotated) else {
            return Ok(());
        };
        let allowed = format_args!("without `rotate_to` for {operation}");
        Err(Error::new("`mapping`", format_args!("rotated for frame {index}"), allowed))
    }

    /// Maps `boxes` of shape `[N, K, 4]`, and clips them to the part of the frame that is in the
    /// network's input.
    ///
    /// # Errors
    ///
    /// If `boxes` has another shape.
    pub fn boxes(&self, boxes: Tensor<3>, format: BoxFormat) -> Result<Tensor<3>> {
        self.validate_coordinate_shape("boxes", boxes.dims(), 4)?;
        let boxes = boxes.cast(DType::F32);
        if boxes.dims().contains(&0) {
            return Ok(boxes);
        }
        let reorder = |pair: Tensor<3>| if format.y_index() == 0 { pair } else { pair.flip([2]) };
        let [origin, ratio, start, end] = FIELDS.map(|field| reorder(self.get_field(field)));
        let combine = |[first, second]: &[Tensor<3>; 2], coefficients: [f32; 2]| {
            first.clone() * coefficients[0] + second.clone() * coefficients[1]
        };
        let pairs = [0, 2].map(|index| boxes.clone().narrow(2, index, 2));
        let matrix @ [[a, b], [c, d]] = format.corner_matrix();
        let mut corners = matrix.map(|row| {
            let corner = combine(&pairs, row).max_pair(start.clone()).min_pair(end.clone());
            self.undo_rotation(corner * ratio.clone() + origin.clone(), format.y_index())
        });
        if self.is_rotated.contains(&true) {
            let [first, second] = corners;
            corners = [first.clone().min_pair(second.clone()), first.max_pair(second)];
        }
        let inverse = [[d, -b], [-c, a]];
        Ok(Tensor::cat(inverse.map(|row| combine(&corners, row)).into(), 2))
    }

    /// Maps `masks` to frames that all have `size`, as one tensor of shape `[N, C, size[0], size[1]]`.
    ///
    /// `masks` holds scores of shape `[N, C, h, w]`, which cover the network's input at any
    /// resolution. Interpolation is bilinear. The result is zero where the frame is not in the
    /// network's input.
    ///
    /// [`Batch::resize_back`](crate::Batch::resize_back) also works on labels, and
    /// [`InstanceMasks`](crate::InstanceMasks) gives Bool masks without this float tensor.
    ///
    /// # Errors
    ///
    /// - `masks` has another shape, or the result exceeds the device's buffer limit.
    /// - `size` is not the size of every frame. Use [`masks_per_frame`](Self::masks_per_frame) for
    ///   frames of mixed sizes.
    pub fn masks(&self, masks: Tensor<4>, size: [usize; 2]) -> Result<Tensor<4>> {
        self.validate_mask_shape(masks.dims())?;
        if let Some(index) = self.frame_sizes.iter().position(|&frame_size| frame_size != size) {
            let allowed = format_args!(
                "the size of every frame, and frame {index} is {:?}; `masks_per_frame` supports \
                 mixed sizes",
                self.frame_sizes[index]
            );
            return Err(Error::new("`size`", format_args!("{size:?}"), allowed));
        }
        self.resample_masks(masks, size)
    }

    /// Maps `masks` as [`masks`](Self::masks) does, but returns one tensor for each frame, of that
    /// frame's own size.
    ///
    /// Each has shape `[K, C, height, width]`. `K` is the number of boxes per frame for the mapping
    /// of [`Crops`](crate::Crops), and 1 for that of a [`Batch`](crate::Batch).
    ///
    /// # Errors
    ///
    /// If `masks` has a shape other than `[N, C, h, w]`, or a result exceeds the device's buffer
    /// limit.
    ///
    /// # Example
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_imgproc::prelude::*;
    ///
    /// # let device = Device::flex();
    /// let (wide, tall) = (vec![0; 36 * 64 * 3], vec![0; 40 * 30 * 3]);
    /// let frames = Frames::upload([(wide, [36, 64]), (tall, [40, 30])], &device)?;
    /// let mapping = Preprocess::letterbox([32, 32]).forward(frames).mapping();
    /// let masks = mapping.masks_per_frame(Tensor::ones([2, 5, 8, 8], &device))?;
    /// assert_eq!([masks[0].dims(), masks[1].dims()], [[1, 5, 36, 64], [1, 5, 40, 30]]);
    /// # Ok::<(), burn_imgproc::Error>(())
    /// ```
    pub fn masks_per_frame(&self, masks: Tensor<4>) -> Result<Vec<Tensor<4>>> {
        self.validate_mask_shape(masks.dims())?;
        let map_frame = |(index, mapping): (usize, Self)| {
            mapping.resample_masks(self.select_frame(&masks, index), self.frame_sizes[index])
        };
        self.split_frames().enumerate().map(map_frame).collect()
    }

    /// The mapping of each frame.
    pub(crate) fn split_frames(&self) -> impl Iterator<Item = Self> {
        self.frame_sizes.iter().enumerate().map(|(index, &size)| Self {
            table: self.select_frame(&self.table, index),
            input_size: self.input_size,
            frame_sizes: vec![size],
            is_rotated: vec![self.is_rotated[index]],
        })
    }

    /// The part of `tensor`, whose first axis is that of the images, that belongs to frame `index`.
    pub(crate) fn select_frame<const D: usize>(
        &self,
        tensor: &Tensor<D>,
        index: usize,
    ) -> Tensor<D> {
        let mut shape = tensor.dims();
        shape[0] = self.image_count() / self.frame_sizes.len();
        // Burn's `narrow` rejects an empty range.
        if shape.contains(&0) {
            return Tensor::empty(shape, (&tensor.device(), tensor.dtype()));
        }
        tensor.clone().narrow(0, index * shape[0], shape[0])
    }

    /// The `[x, y]` start and size of the part of each image that is not padding, as `[N, 1, 2]`.
    pub(crate) fn get_content_region(&self) -> [Tensor<3>; 2] {
        let [start, end] =
            [Field::ContentStart, Field::ContentEnd].map(|field| self.get_field(field).flip([2]));
        [start.clone(), end - start]
    }

    /// The frame pixels per input pixel along y and along x, as `[N, 1, 1]`.
    pub(crate) fn get_ratios(&self) -> [Tensor<3>; 2] {
        [0, 1].map(|axis| self.get_field(Field::Ratio).narrow(2, axis, 1))
    }

    pub(crate) fn image_count(&self) -> usize {
        self.table.dims()[0]
    }

    /// All frames have this size, so either all or none are rotated.
    fn resample_masks(&self, masks: Tensor<4>, [height, width]: [usize; 2]) -> Result<Tensor<4>> {
        if !self.is_rotated.contains(&true) {
            return self.resample_to_table_frame(masks, [height, width]);
        }
        Ok(self.resample_to_table_frame(masks, [width, height])?.swap_dims(2, 3).flip([2]))
    }

    /// Resamples `masks` to the frames that the table leads to, which have this size.
    fn resample_to_table_frame(
        &self,
        masks: Tensor<4>,
        [height, width]: [usize; 2],
    ) -> Result<Tensor<4>> {
        let shape = [self.image_count(), masks.dims()[1], height, width];
        check_tensor(&masks.device(), &shape, DType::F32)?;
        if shape.contains(&0) {
            return Ok(Tensor::empty(shape, (&masks.device(), DType::F32)));
        }
        if Image::is_tracked(&masks) {
            let positions = [1, 0].map(|axis| {
                let line = self.get_mask_positions(axis, masks.dims()[2 + axis], shape[2 + axis]);
                line.unsqueeze_dim::<3>(2 - axis).expand([shape[0], height, width])
            });
            let map = Tensor::stack::<4>(positions.into(), 3);
            return Remap::new().border(Border::Replicate).try_forward(masks.cast(DType::F32), map);
        }
        paste_scores(masks, self.get_paste_target([height, width]))
    }

    /// Where the masks of all images are pasted, in frames of `frame_size`.
    pub(crate) fn get_paste_target(&self, frame_size: [usize; 2]) -> PasteTarget {
        PasteTarget { table: Some(self.table.clone()), input_size: self.input_size, frame_size }
    }

    /// The positions in masks of `mask_len` of the centers of `len` frame pixels along image axis
    /// `axis`, as `[N, len]`. They are invalid outside the network's input, which samples zero.
    fn get_mask_positions(&self, axis: usize, mask_len: usize, len: usize) -> Tensor<2> {
        let [origin, ratio, start, end] =
            FIELDS.map(|field| self.get_field(field).narrow(2, axis, 1).squeeze_dim::<2>(2));
        let pixels = create_indices(len, &self.table.device()).float().cast(DType::F32);
        let centers = (pixels.unsqueeze::<2>() + 0.5 - origin) / ratio;
        let is_outside = centers.clone().lower(start).bool_or(centers.clone().greater_equal(end));
        let scale = mask_len as f32 / self.input_size[axis] as f32;
        (centers * scale - 0.5).mask_fill(is_outside, INVALID_POSITION)
    }

    /// One field of all rows, with shape `[N, 1, 2]`.
    fn get_field(&self, field: Field) -> Tensor<3> {
        self.table.clone().narrow(1, 2 * field as usize, 2).unsqueeze_dim(1)
    }

    fn validate_mask_shape(&self, shape @ [count, _, height, width]: [usize; 4]) -> Result<()> {
        if count == self.image_count() && height.min(width) > 0 {
            return Ok(());
        }
        let allowed = format_args!("[{}, C, h, w] with h and w of at least 1", self.image_count());
        Err(Error::new("the shape of `masks`", format_args!("{shape:?}"), allowed))
    }

    fn validate_coordinate_shape(&self, name: &str, shape: [usize; 3], len: usize) -> Result<()> {
        if shape == [self.image_count(), shape[1], len] {
            return Ok(());
        }
        let allowed = format_args!("[{}, K, {len}]", self.image_count());
        Err(Error::new(format_args!("the shape of `{name}`"), format_args!("{shape:?}"), allowed))
    }
}

impl TensorContainer for Mapping {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        self.table.visit_tensors(visitor);
        visitor.visit_host_value(&self.input_size);
        visitor.visit_host_value(&self.frame_sizes);
        visitor.visit_host_value(&self.is_rotated);
    }
}
