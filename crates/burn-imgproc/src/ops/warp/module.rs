//! The module and the tensor method of affine and perspective warps.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Tensor};
use imgproc_plan::ops::warp::{GridUnits, PositionSource, WarpFilter, WarpOptions, WarpPlan};
use imgproc_plan::{Border, Error, Result};
use serde::{Deserialize, Serialize};

use super::backend::WarpOps;
use super::projection::{create_axis, project_points};
use super::validation::{count_sets, reshape_if_needed, run_warp, validate_images};
use crate::extension::{Image, ImageKind, check_tensor, unwrap_or_panic};

/// The matrix of a [`Warp`]. Create it with `into()`, or pass one of these directly:
///
/// - `[[f64; 3]; 2]` or `[[f64; 3]; 3]`: one affine or perspective matrix on the host.
/// - A tensor `[.., 2, 3]` or `[.., 3, 3]` on the device of the images, of any float dtype.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "it is an argument, and is never stored")]
pub enum WarpMatrix<const M: usize> {
    /// The rows of an affine matrix.
    Affine([[f64; 3]; 2]),
    /// The rows of a perspective matrix (homography).
    Perspective([[f64; 3]; 3]),
    /// One matrix for all images, or one for each index of their first axes.
    Device(Tensor<M>),
}

impl From<[[f64; 3]; 2]> for WarpMatrix<2> {
    fn from(rows: [[f64; 3]; 2]) -> Self {
        Self::Affine(rows)
    }
}

impl From<[[f64; 3]; 3]> for WarpMatrix<2> {
    fn from(rows: [[f64; 3]; 3]) -> Self {
        Self::Perspective(rows)
    }
}

impl<const M: usize> From<Tensor<M>> for WarpMatrix<M> {
    fn from(matrices: Tensor<M>) -> Self {
        Self::Device(matrices)
    }
}

/// An affine or perspective warp as a module, with the conventions of OpenCV: a matrix maps the
/// `(x, y)` of the input to those of the output, and the center of a pixel is at its index.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[2.0, 4.0, 8.0]], &device);
/// let shift_right = [[1.0, 0.0, 0.5], [0.0, 1.0, 0.0]];
/// let shifted = row.warp(shift_right, Warp::new().size([1, 4]));
/// assert_eq!(shifted.into_data(), TensorData::from([[1f32, 3.0, 6.0, 4.0]]));
/// ```
#[derive(Module, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(alias("warpAffine", "warpPerspective", "rotate"))]
pub struct Warp {
    /// The output size, the filter, the border and the direction of the matrices.
    #[module(skip)]
    pub options: WarpOptions,
}

impl From<WarpOptions> for Warp {
    fn from(options: WarpOptions) -> Self {
        Self { options }
    }
}

impl Warp {
    /// A bilinear warp to the size of the input, with a constant border of zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the height and width of the output.
    #[must_use]
    pub fn size(self, size: [usize; 2]) -> Self {
        WarpOptions { size: Some(size), ..self.options }.into()
    }

    /// Sets the interpolation filter.
    #[must_use]
    pub fn filter(self, filter: WarpFilter) -> Self {
        WarpOptions { filter, ..self.options }.into()
    }

    /// Selects [`WarpFilter::Nearest`].
    #[must_use]
    pub fn nearest(self) -> Self {
        self.filter(WarpFilter::Nearest)
    }

    /// Selects [`WarpFilter::Bicubic`].
    #[must_use]
    pub fn bicubic(self) -> Self {
        self.filter(WarpFilter::Bicubic)
    }

    /// Sets what is read outside the image.
    #[must_use]
    pub fn border(self, border: Border) -> Self {
        WarpOptions { border, ..self.options }.into()
    }

    /// Makes a matrix map the output to the input.
    #[must_use]
    #[doc(alias = "WARP_INVERSE_MAP")]
    pub fn inverse(self) -> Self {
        WarpOptions { inverse: true, ..self.options }.into()
    }

    /// Warps each `[H, W]` image of `images` by `matrix`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, const M: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
        matrix: impl Into<WarpMatrix<M>>,
    ) -> Tensor<D, K> {
        unwrap_or_panic("warp", self.try_forward(images, matrix))
    }

    /// Warps each `[H, W]` image of `images` by `matrix`.
    ///
    /// `images` is `[.., H, W]` with any strides, of a float dtype, u8, u16 or i16. The nearest
    /// filter takes any dtype. The output has that dtype and `options.size`. Float images and a
    /// tensor of matrices have gradients.
    ///
    /// A matrix on the device that is singular or not finite gives an image of the fill value. That
    /// is the constant of the border, and zero for the other border modes.
    ///
    /// # Errors
    ///
    /// - A matrix on the host is singular or not finite.
    /// - A tensor of matrices has another shape than [`WarpMatrix`] describes, or another device.
    /// - `images` has a rank below 2, or a dtype that the filter does not take.
    /// - A side of `images` or of `options.size` is zero or above 2²⁴.
    /// - `options.border` is `Border::Ignore`, or NaN for images that are not floats.
    /// - The output exceeds the device's buffer limit.
    pub fn try_forward<const D: usize, const M: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
        matrix: impl Into<WarpMatrix<M>>,
    ) -> Result<Tensor<D, K>> {
        let input_size = validate_images(&images)?;
        let run_host_matrix = |images, rows: &[[f64; 3]]| {
            let plan = self.options.plan(input_size, rows.len(), Some(rows.as_flattened()))?;
            run_warp(images, None::<Tensor<3>>, plan)
        };
        let matrices = match matrix.into() {
            WarpMatrix::Affine(rows) => return run_host_matrix(images, &rows),
            WarpMatrix::Perspective(rows) => return run_host_matrix(images, &rows),
            WarpMatrix::Device(matrices) => matrices,
        };
        let [.., row_count @ (2 | 3), 3] = matrices.dims()[..] else {
            let shape = format_args!("{:?}", matrices.dims());
            return Err(Error::new("the shape of `matrix`", shape, "[.., 2, 3] or [.., 3, 3]"));
        };
        let count = count_sets("matrix", &matrices, 2, &images)?;
        let plan = self.options.plan(input_size, row_count, None)?;
        if images.dims().contains(&0) {
            return run_warp(images, None::<Tensor<3>>, plan);
        }
        let matrices = reshape_if_needed(matrices.cast(DType::F32), [count, row_count, 3]);
        if Image::is_tracked(&matrices) && images.dtype().is_float() {
            let grid =
                create_tracked_grid(matrices, plan.get_output_size(&[]), self.options.inverse)?;
            let source = PositionSource::Grid(GridUnits::Pixels);
            return run_warp(images, Some(grid), WarpPlan { source, ..plan });
        }
        run_warp(images, Some(matrices), plan)
    }
}

/// The source positions for `matrices` as a tensor, through which the gradient reaches them.
fn create_tracked_grid(
    matrices: Tensor<3>,
    [height, width]: [usize; 2],
    is_inverse: bool,
) -> Result<Tensor<4>> {
    let ([count, row_count, _], device) = (matrices.dims(), &matrices.device());
    check_tensor(device, &[count, height, width, row_count], DType::F32)?;
    let resolved = <Dispatch as WarpOps>::resolve_matrices(matrices.into_dispatch(), is_inverse);
    let resolved = Tensor::<3>::from_dispatch(resolved).narrow(1, 0, row_count);
    Ok(project_points(resolved, create_axis(width, 2, device), create_axis(height, 1, device)))
}

/// An affine or perspective warp as a tensor method. [`Warp`] has an example.
pub trait WarpExt {
    /// Warps each image of `[.., H, W]` by `matrix`.
    ///
    /// # Panics
    ///
    /// If [`Warp::try_forward`] returns an error.
    #[must_use]
    fn warp<const M: usize>(self, matrix: impl Into<WarpMatrix<M>>, warp: impl Into<Warp>) -> Self;
}

impl<const D: usize, K: ImageKind> WarpExt for Tensor<D, K> {
    #[track_caller]
    fn warp<const M: usize>(self, matrix: impl Into<WarpMatrix<M>>, warp: impl Into<Warp>) -> Self {
        warp.into().forward(self, matrix)
    }
}
