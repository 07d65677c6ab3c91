//! The statistics layer.

use burn::module::Module;
use burn::tensor::{Int, Shape, Tensor};
use imgproc_plan::ops::reduce::ReducePlan;
use imgproc_plan::{Pixel, with_size};
use serde::{Deserialize, Serialize};

use super::gradients::compute_tracked;
use super::masked::Masked;
use super::outputs::get_output_dtype;
use super::statistics::{Statistics, compute_detached};
use crate::extension::{Image, get_image_size, select_pixel_type, validate_dtype};
use crate::{ImageKind, Result, Scope, Statistic, check_tensor};

const PIXEL_TYPES: [Pixel; 8] = {
    use Pixel::*;
    [F32, F16, BF16, F64, Byte, U16, I16, Bool]
};

/// A layer that computes statistics of each image, column, row or volume, all from one read of the pixels.
/// [`ReduceExt`](crate::ReduceExt) has the same operations as tensor methods.
///
/// The outputs have the same bits on every run. Float outputs have gradients. The gradient of a minimum
/// or a maximum goes to its first position.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let image = Tensor::<2>::from_floats([[1.0, 7.0], [7.0, 1.0]], &device);
/// let statistics = Reduce::new([Statistic::Variance, Statistic::MaxAt]).forward(image);
/// assert_eq!(statistics.variance.unwrap().into_scalar::<f32>(), 9.0);
/// assert_eq!(statistics.max_at.unwrap().into_data(), TensorData::from([[0, 1]]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reduce {
    /// The statistics to compute.
    #[module(skip)]
    pub statistics: Vec<Statistic>,
    /// The axes to reduce.
    #[module(skip)]
    pub scope: Scope,
}

impl Reduce {
    /// Computes `statistics` for each image.
    pub fn new(statistics: impl IntoIterator<Item = Statistic>) -> Self {
        Self { statistics: statistics.into_iter().collect(), scope: Scope::Image }
    }

    /// Reduces each column instead, which gives `[.., 1, W]`.
    #[must_use]
    pub fn to_row(self) -> Self {
        Self { scope: Scope::Column, ..self }
    }

    /// Reduces each row instead, which gives `[.., H, 1]`.
    #[must_use]
    pub fn to_column(self) -> Self {
        Self { scope: Scope::Row, ..self }
    }

    /// Reduces each `[D, H, W]` volume instead, which gives `[.., 1, 1, 1]`.
    #[must_use]
    pub fn over_volume(self) -> Self {
        Self { scope: Scope::Volume, ..self }
    }

    /// Computes the statistics of a tensor, or of a [`Masked`] one.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(
        &self,
        images: impl Into<Masked<D, K>>,
    ) -> Statistics<D> {
        crate::extension::unwrap_or_panic("reduce", self.try_forward(images))
    }

    /// Computes the statistics of a tensor, or of a [`Masked`] one.
    ///
    /// `images` is `[.., H, W]` with any strides, of dtype f32, f16, bf16, f64, u8, u16, i16 or Bool.
    /// [`Statistics`] gives the shapes and dtypes of the outputs.
    ///
    /// # Errors
    ///
    /// - `statistics` is empty.
    /// - `images` has too few axes, another dtype, or 2³¹ or more pixels in an image.
    /// - The mask does not broadcast to the shape of `images`, or is on another device.
    /// - The outputs exceed the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: impl Into<Masked<D, K>>,
    ) -> Result<Statistics<D>> {
        let (input, is_volume) = (images.into(), self.scope == Scope::Volume);
        let [height, _] = get_image_size(&input.images)?;
        let (input, scope) =
            (input.into_images(is_volume)?, if is_volume { Scope::Image } else { self.scope });
        let (input_size, pixel) = (
            get_image_size(&input.images)?,
            select_pixel_type(input.images.dtype(), &PIXEL_TYPES)?,
        );
        validate_dtype(&input.images.device(), input.images.dtype())?;
        let plan =
            ReducePlan::new(self.statistics.iter().copied().collect(), scope, input_size, pixel)?;
        // This bounds each of the outputs' two buffers, in which a position takes two values.
        let buffer_size =
            [plan.requested.iter().count() + 2, scope.get_output_size(input_size).iter().product()];
        check_tensor(
            &input.images.device(),
            &with_size(&input.images.dims(), buffer_size),
            get_output_dtype(&plan, Statistic::Sum),
        )?;
        let mut outputs = match Image::is_tracked(&input.images) {
            true => compute_tracked(input, plan),
            false => compute_detached(input, plan),
        };
        if is_volume {
            outputs.min_at = outputs.min_at.map(|position| split_stacked_row(position, height));
            outputs.max_at = outputs.max_at.map(|position| split_stacked_row(position, height));
        }
        Ok(outputs)
    }
}

/// Converts a `position` in stacked slices of `height` rows to `[z, y, x]`.
fn split_stacked_row<const D: usize>(position: Tensor<D, Int>, height: usize) -> Tensor<D, Int> {
    let shape = Shape::from(with_size(&position.dims(), [3]));
    if shape.contains(&0) {
        return Tensor::empty(shape, (&position.device(), position.dtype()));
    }
    let ([row, x], height) =
        ([0, 1].map(|index| position.clone().narrow(D - 1, index, 1)), height.max(1) as i64);
    let is_absent = x.clone().lower_elem(0).expand(shape);
    Tensor::cat(vec![row.clone() / height, row % height, x], D - 1).mask_fill(is_absent, -1)
}
