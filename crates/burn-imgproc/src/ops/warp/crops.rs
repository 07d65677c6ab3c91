//! The module that warps regions of frames, and its inverse mapping.

use burn::backend::{Dispatch, DispatchTensor};
use burn::module::Module;
use burn::tensor::{DType, Device, Tensor};
use imgproc_plan::ops::preprocess::crops::Fit;
use imgproc_plan::ops::warp::{
    BoxOrientation, MATRIX_LEN, RECORD_LEN, RegionFormat, WarpCropOptions, WarpFilter,
};
use imgproc_plan::point::INVALID_POSITION;
use imgproc_plan::{Border, Error, Result};
use serde::{Deserialize, Serialize};

use super::backend::WarpOps;
use super::projection::project_points;
use crate::extension::{check_tensor, unwrap_or_panic, validate_same_device};
use crate::ops::preprocess::{Frames, Preprocess};

/// `K` regions in each of `N` frames, as a tensor of any float dtype on the device of the frames.
/// Points are `(x, y)`, and the center of a pixel is at its index, as in OpenCV.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CropRegions {
    /// `[N, K, 2, 3]` or `[N, K, 3, 3]`: matrices from the frame to the crop, as `warpAffine` takes.
    Matrices(Tensor<4>),
    /// The same shapes: matrices from the crop to the frame.
    InverseMatrices(Tensor<4>),
    /// `[N, K, 5]`: the center, the width, the height and the angle in degrees, as in OpenCV's
    /// `RotatedRect`. A positive angle is clockwise on the screen. The edges of a box become the
    /// outer edges of its crop.
    RotatedBoxes(Tensor<3>),
    /// `[N, K, 4, 2]`: the points that become the top left, top right, bottom right and bottom left
    /// corners of the crop. A quadrilateral must be convex.
    Quadrilaterals(Tensor<4>),
}

impl CropRegions {
    /// The f32 values, their format, and the number of regions in each of `frame_count` frames.
    fn into_parts(
        self,
        frame_count: usize,
        device: &Device,
    ) -> Result<(DispatchTensor, RegionFormat, usize)> {
        fn split<const D: usize>(tensor: Tensor<D>) -> (Vec<usize>, Device, DispatchTensor) {
            (tensor.dims().into(), tensor.device(), tensor.cast(DType::F32).into_dispatch())
        }
        let is_inverse = matches!(self, Self::InverseMatrices(_));
        let (format, region_shape, allowed, (shape, actual_device, values)) = match self {
            Self::Matrices(tensor) | Self::InverseMatrices(tensor) => {
                let row_count = tensor.dims()[2].clamp(2, 3);
                let format = RegionFormat::Matrix { row_count, is_inverse };
                (format, vec![row_count, 3], "2 or 3, 3", split(tensor))
            }
            Self::RotatedBoxes(tensor) => (RegionFormat::RotatedBox, vec![5], "5", split(tensor)),
            Self::Quadrilaterals(tensor) => {
                (RegionFormat::Quadrilateral, vec![4, 2], "4, 2", split(tensor))
            }
        };
        if shape[0] != frame_count || shape[2..] != region_shape {
            let allowed = format_args!("[{frame_count}, K, {allowed}]");
            return Err(Error::new("the shape of `regions`", format_args!("{shape:?}"), allowed));
        }
        validate_same_device("the device of `regions`", &actual_device, device)?;
        Ok((values, format, shape[1]))
    }
}

/// Warps and normalizes regions of frames in one launch: aligned faces for a face recognizer, or
/// rotated lines for a text recognizer. The regions stay on the device. It has no gradient.
///
/// An invalid region gives a crop of the fill value: a singular matrix, a box with a side of zero or
/// less, a quadrilateral that is not convex, or any region with a non-finite value.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::Format;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let column = Frames::upload_as(Format::Grey, [([0, 255], [2, 1])], &device)?;
/// let boxes = Tensor::<3>::from_floats([[[0.0, 0.5, 2.0, 1.0, 90.0]]], &device);
/// let (crops, _) = WarpCrops::new([1, 2]).forward(column, CropRegions::RotatedBoxes(boxes));
/// assert_eq!(crops.into_data(), TensorData::from([[[[0f32, 1.0]]; 3]]));
/// # Ok::<(), burn_imgproc::Error>(())
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias("norm_crop", "get_rotate_crop_image"))]
pub struct WarpCrops {
    /// The geometry and the filter.
    #[module(skip)]
    pub options: WarpCropOptions,
    /// The source of the channel order, normalization, fill value and dtype.
    pub values: Preprocess,
}

impl WarpCrops {
    /// Warps each region to `size` with the bilinear filter, and scales intensities to 0..1 in f32.
    pub fn new(size: [usize; 2]) -> Self {
        Self {
            options: WarpCropOptions { size, ..Default::default() },
            values: Preprocess::new(size),
        }
    }

    /// Sets the interpolation filter.
    #[must_use]
    pub fn filter(mut self, filter: WarpFilter) -> Self {
        self.options.filter = filter;
        self
    }

    /// Sets whether a crop that shrinks its region is antialiased. Then a pixel is the mean of a
    /// grid of samples that are at most one source pixel apart, up to 64 × 64 samples.
    #[must_use]
    pub fn antialias(mut self, antialias: bool) -> Self {
        self.options.antialias = antialias;
        self
    }

    /// Sets what is read outside the frame. The default is the fill value.
    #[must_use]
    pub fn border(mut self, border: Border) -> Self {
        self.options.border = Some(border);
        self
    }

    /// Sets how a rotated box or a quadrilateral is scaled to the size of a crop.
    #[must_use]
    pub fn fit(mut self, fit: Fit) -> Self {
        self.options.fit = fit;
        self
    }

    /// Sets which side of a rotated box becomes the top of its crop.
    #[must_use]
    pub fn orientation(mut self, orientation: BoxOrientation) -> Self {
        self.options.orientation = orientation;
        self
    }

    /// Takes the channel order, the normalization, the fill value and the dtype from a network's own
    /// preprocessing. Its size and filter are ignored.
    #[must_use]
    pub fn values(self, preprocess: &Preprocess) -> Self {
        Self { values: preprocess.clone(), ..self }
    }

    /// Warps `regions` of `frames`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward(
        &self,
        frames: impl Into<Frames>,
        regions: CropRegions,
    ) -> (Tensor<4>, WarpMapping) {
        unwrap_or_panic("warp_crops", self.try_forward(frames, regions))
    }

    /// Warps `K` regions of each of `N` frames. Returns images of shape `[N × K, 3, H, W]`, and their
    /// inverse mapping. It never synchronizes with the device.
    ///
    /// # Errors
    ///
    /// - `regions` has another shape than [`CropRegions`] describes, or is on another device.
    /// - A side of a frame or of `options.size` is zero or above 2²⁴.
    /// - `options.border` is `Border::Ignore`, or a constant outside 0..=255.
    /// - `values` or `frames` is invalid, as for [`Preprocess::try_forward`].
    pub fn try_forward(
        &self,
        frames: impl Into<Frames>,
        regions: CropRegions,
    ) -> Result<(Tensor<4>, WarpMapping)> {
        let (frames, dtype) = (frames.into(), self.values.validate_dtype()?);
        let (device, (frames, frame_set)) = (frames.device(), frames.into_parts()?);
        let (regions, format, regions_per_frame) =
            regions.into_parts(frame_set.sizes().len(), &device)?;
        let plan = self.options.plan(frame_set, regions_per_frame, format, &self.values.options)?;
        check_tensor(&device, &plan.output_shape(), dtype)?;
        if regions_per_frame == 0 {
            let records = Tensor::empty([0, RECORD_LEN], (&device, DType::F32));
            return Ok((
                Tensor::empty(plan.output_shape(), (&device, dtype)),
                WarpMapping { records },
            ));
        }
        let (images, records) = <Dispatch as WarpOps>::warp_crops(frames, regions, plan, dtype);
        Ok((Tensor::from_dispatch(images), WarpMapping { records: Tensor::from_dispatch(records) }))
    }
}

/// The inverse mapping from the crops of [`WarpCrops`] to their frames, on the device.
#[derive(Clone, Debug)]
pub struct WarpMapping {
    records: Tensor<2>,
}

impl WarpMapping {
    /// The f32 matrices `[N × K, 3, 3]` from each crop to its frame. A [`Warp`](crate::Warp) with
    /// them pastes crops back. The matrix of an invalid region is singular.
    pub fn matrices(&self) -> Tensor<3> {
        let [crop_count, _] = self.records.dims();
        if crop_count == 0 {
            return Tensor::empty([0, 3, 3], (&self.records.device(), DType::F32));
        }
        self.records.clone().narrow(1, 0, MATRIX_LEN).reshape([crop_count, 3, 3])
    }

    /// Maps `points` of shape `[N × K, P, 2]` from the crops to their frames. Each is `(x, y)`, with
    /// the center of a pixel at its index. The result is f32, and NaN for an invalid region.
    ///
    /// # Errors
    ///
    /// If `points` has another shape.
    pub fn points(&self, points: Tensor<3>) -> Result<Tensor<3>> {
        let (shape, [crop_count, _]) = (points.dims(), self.records.dims());
        if shape != [crop_count, shape[1], 2] {
            let allowed = format_args!("[{crop_count}, P, 2]");
            return Err(Error::new("the shape of `points`", format_args!("{shape:?}"), allowed));
        }
        let points = points.cast(DType::F32);
        if shape.contains(&0) {
            return Ok(points);
        }
        let [xs, ys] = [0, 1].map(|index| points.clone().narrow(2, index, 1).unsqueeze_dim(1));
        let mapped = project_points(self.matrices(), xs, ys).reshape(shape);
        Ok(mapped.clone().mask_fill(mapped.greater_elem(0.5 * INVALID_POSITION), f32::NAN))
    }
}
