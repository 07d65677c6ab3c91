//! What the ops on masks share: the shape of a batch, and the definition of the foreground.

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::size::{MAX_MEASURED_PIXELS, MAX_SIDE};

/// The pixels of a mask or a label map that an op works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Foreground {
    /// The nonzero pixels, whatever their values.
    Nonzero,
    /// The zero pixels.
    Zero,
    /// The nonzero pixels, of which only those with equal values connect.
    Labels,
}

/// The shape of a batch of images or volumes. Both are called images here, and a 2-D image has a
/// depth of 1. A *slice* is one `[H, W]` array of either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BatchShape {
    /// The product of the leading axes.
    pub image_count: usize,
    /// `[depth, height, width]`.
    pub size: [usize; 3],
    /// The number of spatial axes: 2 or 3.
    pub axis_count: usize,
}

impl BatchShape {
    /// Divides `shape` into leading axes and the last `axis_count`, which must be 2 or 3.
    ///
    /// # Errors
    ///
    /// If `shape` has fewer axes, a side above [`MAX_SIDE`], or images of 2³¹ pixels or more.
    pub fn new(shape: &[usize], axis_count: usize) -> Result<Self> {
        let Some(leading_count) = shape.len().checked_sub(axis_count) else {
            let allowed = format_args!("at least {axis_count}");
            return Err(Error::new("the tensor's rank", shape.len(), allowed));
        };
        let (leading_shape, sides) = shape.split_at(leading_count);
        let pixel_count = sides.iter().fold(1usize, |count, &side| count.saturating_mul(side));
        if pixel_count > MAX_MEASURED_PIXELS || sides.iter().any(|&side| side > MAX_SIDE) {
            let allowed =
                format_args!("at most {MAX_SIDE} on each side, and {MAX_MEASURED_PIXELS} pixels");
            return Err(Error::new("the image size", format_args!("{sides:?}"), allowed));
        }
        let mut size = [1; 3];
        size[3 - axis_count..].copy_from_slice(sides);
        Ok(Self { image_count: leading_shape.iter().product(), size, axis_count })
    }

    /// The lengths of the spatial axes.
    pub fn sides(&self) -> &[usize] {
        &self.size[3 - self.axis_count..]
    }

    /// The number of pixels in one image.
    pub fn pixel_count(&self) -> usize {
        self.size.iter().product()
    }

    /// The number of slices in the batch.
    pub fn slice_count(&self) -> usize {
        self.image_count * self.size[0]
    }

    /// Whether the batch has no pixels.
    pub fn is_empty(&self) -> bool {
        self.image_count == 0 || self.pixel_count() == 0
    }

    /// The error for an image size that is not `allowed`.
    pub(crate) fn create_size_error(&self, allowed: impl std::fmt::Display) -> Error {
        Error::new("the image size", format_args!("{:?}", self.sides()), allowed)
    }
}
