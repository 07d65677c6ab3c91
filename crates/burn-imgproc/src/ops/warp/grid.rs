//! The modules and tensor methods that sample images at a tensor of positions.

use burn::module::Module;
use burn::tensor::{DType, Tensor};
use imgproc_plan::ops::warp::{GridPadding, GridSampleOptions, RemapOptions, WarpFilter, WarpPlan};
use imgproc_plan::{Border, Error, Result};
use serde::{Deserialize, Serialize};

use super::validation::{count_sets, reshape_if_needed, run_warp, validate_images};
use crate::extension::{ImageKind, unwrap_or_panic, validate_float};

/// Runs `plan` on the positions in `grid`, which errors call `name`.
fn sample_grid<const D: usize, const M: usize, K: ImageKind>(
    images: Tensor<D, K>,
    name: &str,
    grid: Tensor<M>,
    plan: WarpPlan,
) -> Result<Tensor<D, K>> {
    validate_images(&images)?;
    let [.., height, width, 2] = grid.dims()[..] else {
        let shape = format_args!("{:?}", grid.dims());
        return Err(Error::new(format_args!("the shape of `{name}`"), shape, "[.., h, w, 2]"));
    };
    let count = count_sets(name, &grid, 3, &images)?;
    let grid = if validate_float(grid.dtype()).is_ok() { grid } else { grid.cast(DType::F32) };
    run_warp(images, Some(reshape_if_needed(grid, [count, height, width, 2])), plan)
}

/// Grid sampling as a module, with the conventions of PyTorch: a grid holds the `(x, y)` of the
/// input for each output pixel, from -1 at the left and the top to 1 at the right and the bottom.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let image = Tensor::<4>::from_floats([[[[0.0, 4.0], [8.0, 12.0]]]], &device);
/// let grid = Tensor::<4>::from_floats([[[[0.0, 0.0], [1.0, -1.0]]]], &device);
/// let samples = image.grid_sample(grid, GridSample::new().align_corners(true));
/// assert_eq!(samples.into_data(), TensorData::from([[[[6f32, 4.0]]]]));
/// ```
#[derive(Module, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(alias = "grid_sample_2d")]
pub struct GridSample {
    /// The filter, the padding and the alignment.
    #[module(skip)]
    pub options: GridSampleOptions,
}

impl From<GridSampleOptions> for GridSample {
    fn from(options: GridSampleOptions) -> Self {
        Self { options }
    }
}

impl GridSample {
    /// Bilinear sampling with zeros outside the image, and without aligned corners.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the interpolation filter.
    #[must_use]
    #[doc(alias = "mode")]
    pub fn filter(self, filter: WarpFilter) -> Self {
        GridSampleOptions { filter, ..self.options }.into()
    }

    /// Sets what is read outside the image.
    #[must_use]
    #[doc(alias = "padding_mode")]
    pub fn padding(self, padding: GridPadding) -> Self {
        GridSampleOptions { padding, ..self.options }.into()
    }

    /// Sets whether -1 and 1 are the centers of the outermost pixels, instead of their edges.
    #[must_use]
    pub fn align_corners(self, align_corners: bool) -> Self {
        GridSampleOptions { align_corners, ..self.options }.into()
    }

    /// Samples each `[H, W]` image of `images` at the positions of `grid`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, const M: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
        grid: Tensor<M>,
    ) -> Tensor<D, K> {
        unwrap_or_panic("grid_sample", self.try_forward(images, grid))
    }

    /// Samples each `[H, W]` image of `images` at the positions of `grid`.
    ///
    /// `images` is `[.., H, W]`, with the dtypes of [`Warp::try_forward`](crate::Warp::try_forward).
    /// `grid` is `[.., h, w, 2]` of any float dtype: one grid for all images, or one for each index
    /// of their first axes. Both may have any strides. The output is `[.., h, w]`, with the dtype of
    /// `images`. A position that is not finite gives zero. Float images and the grid have gradients.
    ///
    /// # Errors
    ///
    /// - `grid` has another shape or another device.
    /// - `images` has a rank below 2, a side of zero, or a dtype that the filter does not take.
    /// - A side of `images` or of `grid` is above 2²⁴, or the output exceeds the buffer limit.
    pub fn try_forward<const D: usize, const M: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
        grid: Tensor<M>,
    ) -> Result<Tensor<D, K>> {
        sample_grid(images, "grid", grid, self.options.plan())
    }
}

/// Grid sampling as a tensor method. [`GridSample`] has an example.
pub trait GridSampleExt {
    /// Samples each image of `[.., H, W]` at the normalized positions of `grid`.
    ///
    /// # Panics
    ///
    /// If [`GridSample::try_forward`] returns an error.
    #[must_use]
    fn grid_sample<const M: usize>(self, grid: Tensor<M>, options: impl Into<GridSample>) -> Self;
}

impl<const D: usize, K: ImageKind> GridSampleExt for Tensor<D, K> {
    #[track_caller]
    fn grid_sample<const M: usize>(self, grid: Tensor<M>, options: impl Into<GridSample>) -> Self {
        options.into().forward(self, grid)
    }
}

/// OpenCV's `remap` as a module: a map holds the `(x, y)` of the input for each output pixel, in
/// pixels. The center of a pixel is at its index.
#[derive(Module, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(alias("undistort", "map_coordinates"))]
pub struct Remap {
    /// The filter and the border.
    #[module(skip)]
    pub options: RemapOptions,
}

impl From<RemapOptions> for Remap {
    fn from(options: RemapOptions) -> Self {
        Self { options }
    }
}

impl Remap {
    /// Bilinear sampling, with a constant border of zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the interpolation filter.
    #[must_use]
    pub fn filter(self, filter: WarpFilter) -> Self {
        RemapOptions { filter, ..self.options }.into()
    }

    /// Sets what is read outside the image.
    #[must_use]
    pub fn border(self, border: Border) -> Self {
        RemapOptions { border, ..self.options }.into()
    }

    /// Samples each `[H, W]` image of `images` at the positions of `map`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, const M: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
        map: Tensor<M>,
    ) -> Tensor<D, K> {
        unwrap_or_panic("remap", self.try_forward(images, map))
    }

    /// Samples each `[H, W]` image of `images` at the positions of `map`.
    ///
    /// The shapes, dtypes and gradients are those of [`GridSample::try_forward`]. A position that is
    /// not finite gives the constant of the border, and zero for the other border modes.
    ///
    /// # Errors
    ///
    /// - `options.border` is `Border::Ignore`, or NaN for images that are not floats.
    /// - A tensor is invalid, as for [`GridSample::try_forward`].
    pub fn try_forward<const D: usize, const M: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
        map: Tensor<M>,
    ) -> Result<Tensor<D, K>> {
        sample_grid(images, "map", map, self.options.plan()?)
    }
}

/// OpenCV's `remap` as a tensor method. [`Remap`] has the options.
pub trait RemapExt {
    /// Samples each image of `[.., H, W]` at the pixel positions of `map`.
    ///
    /// # Panics
    ///
    /// If [`Remap::try_forward`] returns an error.
    #[must_use]
    fn remap<const M: usize>(self, map: Tensor<M>, options: impl Into<Remap>) -> Self;
}

impl<const D: usize, K: ImageKind> RemapExt for Tensor<D, K> {
    #[track_caller]
    fn remap<const M: usize>(self, map: Tensor<M>, options: impl Into<Remap>) -> Self {
        options.into().forward(self, map)
    }
}
