//! Images with an optional mask.

use burn::backend::Dispatch;
use burn::tensor::{Bool, Float, Tensor};

use crate::extension::{Image, Optional, validate_same_device};
use crate::ops::layout::stack_slices;
use crate::{Error, ImageKind, Result};

/// Images, and an optional mask that selects the pixels to reduce. A tensor converts to this, and
/// [`masked`](crate::ReduceExt::masked) adds the mask.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let depth = Tensor::<2>::from_floats([[2.0, f32::NAN, 4.0]], &device);
/// let valid = depth.clone().masked(depth.is_finite());
/// assert_eq!(valid.image_mean().into_scalar::<f32>(), 3.0);
/// ```
#[derive(Clone, Debug)]
pub struct Masked<const D: usize, K: ImageKind = Float> {
    /// `[.., H, W]`.
    pub images: Tensor<D, K>,
    /// True for the selected pixels. It has the shape of `images`, but axes of length 1 are broadcast.
    pub mask: Option<Tensor<D, Bool>>,
}

impl<const D: usize, K: ImageKind> From<Tensor<D, K>> for Masked<D, K> {
    fn from(images: Tensor<D, K>) -> Self {
        Self { images, mask: None }
    }
}

impl<const D: usize, K: ImageKind> Masked<D, K> {
    /// Validates the mask, and expands it to the shape of the images.
    pub(crate) fn broadcast_mask(self) -> Result<Self> {
        let Some(mask) = self.mask else { return Ok(self) };
        let (shape, mask_shape) = (self.images.dims(), mask.dims());
        if mask_shape.iter().zip(shape).any(|(&mask_len, len)| mask_len != len && mask_len != 1) {
            let allowed = format_args!("broadcastable to {shape:?}, the shape of `images`");
            return Err(Error::new("the shape of `mask`", format_args!("{mask_shape:?}"), allowed));
        }
        validate_same_device("the device of `mask`", &mask.device(), &self.images.device())?;
        let needs_no_expansion = mask_shape == shape || shape.contains(&0);
        Ok(Self { mask: Some(if needs_no_expansion { mask } else { mask.expand(shape) }), ..self })
    }

    /// The validated input, with the slices of each volume as one image if `is_volume`.
    pub(crate) fn into_images(self, is_volume: bool) -> Result<Self> {
        let input = self.broadcast_mask()?;
        if !is_volume {
            return Ok(input);
        }
        let mask = input.mask.filter(|_| !input.images.dims().contains(&0));
        Ok(Self { images: stack_slices(input.images)?, mask: mask.map(stack_slices).transpose()? })
    }

    pub(crate) fn into_arguments(self) -> (Image<Dispatch>, Optional<Dispatch>) {
        (Image::from_tensor(self.images), self.mask.map(Image::from_tensor).into())
    }
}
