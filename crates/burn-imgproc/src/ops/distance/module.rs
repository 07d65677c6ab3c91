//! The module and the tensor method.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Int, Tensor};
use imgproc_plan::ops::distance::DistanceOptions;
use imgproc_plan::{Foreground, Result};
use serde::{Deserialize, Serialize};

use super::backend::DistanceOps;
use crate::extension::{
    Image, ImageKind, check_tensor, into_mask_image, unwrap_or_panic, validate_mask_dtype,
};

/// The exact Euclidean distance transform as a module: the distance from each pixel to the nearest
/// zero pixel. It is infinite in an image without zeros, and has no gradient.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let mask = Tensor::<2, Int>::from_ints([[0, 1], [1, 1]], &device);
/// let distances = DistanceTransform::new().spacing([4.0, 3.0]).forward(mask);
/// assert_eq!(distances.into_data(), TensorData::from([[0f32, 3.0], [4.0, 5.0]]));
/// ```
#[derive(Module, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(alias("distance_transform_edt", "distanceTransform", "EDT", "SDF"))]
pub struct DistanceTransform {
    /// The spacing and the sign.
    #[module(skip)]
    pub options: DistanceOptions,
}

impl DistanceTransform {
    /// An unsigned 2-D transform, in pixels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the size of a pixel, `[y, x]`. Three values, `[z, y, x]`, make the transform 3-D.
    #[must_use]
    #[doc(alias = "sampling")]
    pub fn spacing(self, spacing: impl Into<Vec<f64>>) -> Self {
        Self { options: DistanceOptions { spacing: spacing.into(), ..self.options } }
    }

    /// Gives each zero pixel the negated distance to the nearest nonzero pixel.
    #[must_use]
    pub fn signed(self) -> Self {
        Self { options: DistanceOptions { signed: true, ..self.options } }
    }

    /// Computes the distances.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, mask: Tensor<D, K>) -> Tensor<D> {
        unwrap_or_panic("distance_transform", self.try_forward(mask))
    }

    /// Computes the distances in each image or volume of `mask`, without synchronizing.
    ///
    /// `mask` is `[.., H, W]`, or `[.., D, H, W]` for three spacings, with any strides. Its dtype is
    /// Bool or an integer type. The values of a 64-bit type must be in the range of i32. The output
    /// is f32, with the same shape.
    ///
    /// # Errors
    ///
    /// - `options.spacing` does not have 2 or 3 values from 10⁻²⁰ to 10²⁰, or they differ by a
    ///   factor above 10⁶.
    /// - `mask` has too few axes, or is a float tensor.
    /// - An image has 2³¹ pixels or more, a width above [`MAX_SIDE`](crate::MAX_SIDE), or a height
    ///   or depth above [`MAX_DISTANCE_HEIGHT`](crate::MAX_DISTANCE_HEIGHT).
    /// - The output exceeds the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        mask: Tensor<D, K>,
    ) -> Result<Tensor<D>> {
        Ok(self.compute_outputs(mask, false)?.0)
    }

    /// Computes the distances, and the indices of the nearest pixels.
    ///
    /// # Panics
    ///
    /// If [`try_forward_with_indices`](Self::try_forward_with_indices) returns an error.
    #[track_caller]
    pub fn forward_with_indices<const D: usize, K: ImageKind>(
        &self,
        mask: Tensor<D, K>,
    ) -> (Tensor<D>, Tensor<D, Int>) {
        unwrap_or_panic("distance_transform", self.try_forward_with_indices(mask))
    }

    /// Computes the distances, and for each pixel the index of the pixel that its distance is
    /// measured to.
    ///
    /// An index is an i32, `y * W + x` or `(z * H + y) * W + x`, or -1 where the distance is
    /// infinite. With equal spacings and distances below 4096 pixels, a tie goes to the lowest index.
    ///
    /// # Errors
    ///
    /// Those of [`try_forward`](Self::try_forward).
    #[doc(alias("feature transform", "return_indices"))]
    pub fn try_forward_with_indices<const D: usize, K: ImageKind>(
        &self,
        mask: Tensor<D, K>,
    ) -> Result<(Tensor<D>, Tensor<D, Int>)> {
        let (distances, indices) = self.compute_outputs(mask, true)?;
        Ok((distances, indices.expect("the indices are requested")))
    }

    fn compute_outputs<const D: usize, K: ImageKind>(
        &self,
        mask: Tensor<D, K>,
        has_indices: bool,
    ) -> Result<(Tensor<D>, Option<Tensor<D, Int>>)> {
        validate_mask_dtype("`mask`", mask.dtype())?;
        let (shape, device) = (mask.dims(), mask.device());
        let plan = self.options.plan(&shape, has_indices)?;
        check_tensor(&device, &shape, DType::F32)?;
        if plan.batch.is_empty() {
            let indices = has_indices.then(|| Tensor::zeros(shape, (&device, DType::I32)));
            return Ok((Tensor::zeros(shape, (&device, DType::F32)), indices));
        }
        let compute_distances_to = |sites| -> (Tensor<D>, Option<Tensor<D, Int>>) {
            let (mask, plan) = (into_mask_image(mask.clone()), plan.with_sites(sites));
            let outputs = <Dispatch as DistanceOps>::compute_distances(mask, plan);
            let indices: Option<Image<Dispatch>> = outputs.indices.into();
            (outputs.distances.into_tensor(), indices.map(Image::into_tensor))
        };
        let (inner, inner_indices) = compute_distances_to(Foreground::Zero);
        if !self.options.signed {
            return Ok((inner, inner_indices));
        }
        let (outer, outer_indices) = compute_distances_to(Foreground::Nonzero);
        let indices = inner_indices.zip(outer_indices).map(|(inner_indices, outer_indices)| {
            inner_indices.mask_where(outer.clone().greater_elem(0.0), outer_indices)
        });
        Ok((inner - outer, indices))
    }
}

/// The exact Euclidean distance transform as a method of Bool and integer tensors.
/// [`DistanceTransform`] has the options.
pub trait DistanceExt<const D: usize> {
    /// The f32 distance in pixels from each pixel of `[.., H, W]` to the nearest zero of its image.
    ///
    /// # Panics
    ///
    /// If [`DistanceTransform::try_forward`] returns an error.
    fn distance_transform(self) -> Tensor<D>;
}

impl<const D: usize, K: ImageKind> DistanceExt<D> for Tensor<D, K> {
    #[track_caller]
    fn distance_transform(self) -> Tensor<D> {
        DistanceTransform::new().forward(self)
    }
}
