//! Keypoints on the host and on a device.

use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use burn_imgproc::extension::validate_same_device;
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::field::{FIELD_COUNT, Field, NO_ANGLE};

/// One keypoint on the host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keypoint {
    /// The horizontal coordinate in pixels. The centre of the leftmost pixel is 0.
    pub x: f32,
    /// The vertical coordinate in pixels. The centre of the top pixel is 0.
    pub y: f32,
    /// The side in pixels of the filter that detected it.
    pub size: f32,
    /// The orientation in degrees, clockwise from the x axis, or -1 if it has none.
    pub angle: f32,
    /// The Hessian determinant.
    pub response: f32,
    /// The index of its octave, from 0.
    pub octave: i32,
    /// The sign of the Laplacian: 1 for a dark blob on a light background, -1 for the reverse, and
    /// 0 if it is unknown.
    pub laplacian: i32,
}

impl Keypoint {
    /// A keypoint without an angle, for [`Surf::orient`](crate::Surf::orient).
    pub fn new(x: f32, y: f32, size: f32) -> Self {
        Self { x, y, size, angle: NO_ANGLE, response: 0.0, octave: 0, laplacian: 0 }
    }

    fn to_row(self) -> [f32; FIELD_COUNT] {
        let Self { x, y, size, angle, response, octave, laplacian } = self;
        [x, y, size, angle, response, octave as f32, laplacian as f32, 0.0]
    }

    fn from_row(&[x, y, size, angle, response, octave, laplacian, _]: &[f32; FIELD_COUNT]) -> Self {
        Self { x, y, size, angle, response, octave: octave as i32, laplacian: laplacian as i32 }
    }
}

/// The keypoints of `N` images on a device.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc_surf::{Field, Keypoint, Keypoints, Surf, SurfOptions};
///
/// # let device = Device::flex();
/// let image = Tensor::<2>::zeros([96, 96], &device).slice_fill([0..96, 48..96], 1.0);
/// let surf = Surf::new(SurfOptions { range: Some([0.0, 1.0]), ..Default::default() });
/// let images = surf.prepare(image)?;
///
/// let keypoints = Keypoints::upload(&[[Keypoint::new(48.0, 48.0, 15.0)]], &device);
/// let features = surf.describe(&images, surf.orient(&images, keypoints)?)?;
/// assert_eq!(features.descriptors.dims(), [1, 1, 64]);
/// assert_eq!(features.keypoints.field(Field::Size).into_scalar::<f32>(), 15.0);
/// # Ok::<(), burn_imgproc_surf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Keypoints {
    /// `[N, K, 8]` of f32, with `K` at least 1. Each row has the [`Field`]s of a keypoint and one
    /// value of padding. Rows past an image's count have the size 0 and the angle -1.
    pub table: Tensor<3>,
    /// `[N]` of i32: the number of keypoints in each image.
    pub counts: Tensor<1, Int>,
}

impl Keypoints {
    /// Copies one list for each image to `device`.
    pub fn upload(lists: &[impl AsRef<[Keypoint]>], device: &Device) -> Self {
        let counts: Vec<_> = lists.iter().map(|list| list.as_ref().len() as i32).collect();
        let row_count = counts.iter().copied().fold(1, i32::max) as usize;
        let rows = lists.iter().flat_map(|list| {
            let padding = std::iter::repeat(Keypoint::new(0.0, 0.0, 0.0));
            list.as_ref().iter().copied().chain(padding).take(row_count)
        });
        let values = rows.flat_map(Keypoint::to_row).collect();
        let table = TensorData::new(values, [lists.len(), row_count, FIELD_COUNT]);
        Self {
            table: Tensor::from_data(table, (device, DType::F32)),
            counts: Tensor::from_data(&counts[..], (device, DType::I32)),
        }
    }

    /// Copies one list for each image to the host. It synchronizes with the device.
    pub fn download(&self) -> Vec<Vec<Keypoint>> {
        let (values, counts): (Vec<f32>, _) =
            (self.table.to_data().iter().collect(), self.counts.to_data());
        let images = values.as_chunks().0.chunks(self.table.dims()[1]).zip(counts.iter::<i32>());
        images
            .map(|(rows, count)| rows.iter().take(count as usize).map(Keypoint::from_row).collect())
            .collect()
    }

    /// One column of the table, as `[N, K]`.
    pub fn field(&self, field: Field) -> Tensor<2> {
        self.table.clone().narrow(2, field as usize, 1).squeeze_dim(2)
    }

    /// The table without autodiff, if it is for `image_count` images on `device`. Errors call
    /// `self` `parameter`.
    pub(crate) fn get_valid_table(
        &self,
        parameter: &str,
        image_count: usize,
        device: &Device,
    ) -> Result<Tensor<3>> {
        let (shape, table) = (self.table.dims(), self.table.clone().without_autodiff());
        if shape != [image_count, shape[1].max(1), FIELD_COUNT] || table.dtype() != DType::F32 {
            return Err(Error::new(
                format_args!("`{parameter}.table`"),
                format_args!("{shape:?} of {}", table.dtype().name()),
                format_args!("[{image_count}, K, {FIELD_COUNT}] of f32, with K at least 1"),
            ));
        }
        validate_same_device(&format!("the device of `{parameter}`"), &table.device(), device)?;
        Ok(table)
    }
}

/// Keypoints with their descriptors.
#[derive(Clone, Debug)]
pub struct Features {
    /// The keypoints of each image.
    pub keypoints: Keypoints,
    /// `[N, K, 64]` or `[N, K, 128]` of f32. Each has an L2 norm of 1, except that a keypoint
    /// without an angle has zeros.
    pub descriptors: Tensor<3>,
}
