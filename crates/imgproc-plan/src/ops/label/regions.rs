//! The plan of a table of region statistics.

use serde::{Deserialize, Serialize};

use crate::{BatchShape, Error, MAX_MEASURED_PIXELS, Result};

/// The maximum height or width of an image for minimum-area rectangles. It keeps their dot and
/// cross products exact in i32.
pub const MAX_ROTATED_BOX_SIDE: usize = i16::MAX as usize;

/// A statistic of each region that is computed on request, as f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Property {
    /// `[N, K, axis_count]`.
    Centroids,
    /// `[N, K, axis_count, axis_count]`.
    Covariances,
    /// `[3, N, K]`: the mean, minimum and maximum of a second image.
    Intensities,
    /// `[N, K, 5]`.
    RotatedBoxes,
}

/// A validated table of the labels from 1 to `capacity` in each image of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RegionPlan {
    /// The shape of the label map.
    pub batch: BatchShape,
    /// The number of rows for each image.
    pub capacity: usize,
}

impl RegionPlan {
    /// Validates a table for a label map of `shape`.
    pub fn new(shape: &[usize], axis_count: usize, capacity: usize) -> Result<Self> {
        if !(2..=3).contains(&axis_count) {
            return Err(Error::new("`axis_count`", axis_count, "2 or 3"));
        }
        let batch = BatchShape::new(shape, axis_count)?;
        let max_capacity = MAX_MEASURED_PIXELS / batch.image_count.max(1);
        if !(1..=max_capacity).contains(&capacity) {
            let allowed = format_args!("from 1 to {max_capacity} for {} images", batch.image_count);
            return Err(Error::new("`capacity`", capacity, allowed));
        }
        Ok(Self { batch, capacity })
    }

    /// The number of rows for the whole batch.
    pub fn row_count(&self) -> usize {
        self.batch.image_count * self.capacity
    }

    /// The shape of the table of bounding boxes.
    pub fn box_shape(&self) -> [usize; 3] {
        [self.batch.image_count, self.capacity, 2 * self.batch.axis_count]
    }

    /// The shape of the table of `property`.
    pub fn get_shape(&self, property: Property) -> Vec<usize> {
        let BatchShape { image_count, axis_count, .. } = self.batch;
        match property {
            Property::Centroids => vec![image_count, self.capacity, axis_count],
            Property::Covariances => vec![image_count, self.capacity, axis_count, axis_count],
            Property::Intensities => vec![3, image_count, self.capacity],
            Property::RotatedBoxes => vec![image_count, self.capacity, 5],
        }
    }

    /// An upper bound on the words that a GPU needs for the convex hulls of one image.
    pub fn hull_word_count(&self) -> usize {
        2 * self.batch.pixel_count().min(self.capacity * self.batch.size[1]) + self.capacity
    }

    /// Rejects images for which `property` is not defined, or would overflow.
    pub fn validate_property(&self, property: Property) -> Result<()> {
        let batch = &self.batch;
        let max_side = batch.size.into_iter().fold(0, usize::max);
        let allowed: String = match property {
            Property::RotatedBoxes if batch.axis_count == 3 => {
                "that of a 2-D image for rotated boxes".into()
            }
            Property::RotatedBoxes if max_side > MAX_ROTATED_BOX_SIDE => {
                format!("at most {MAX_ROTATED_BOX_SIDE} on each side for rotated boxes")
            }
            // A central moment is below a quarter of this product, so it fits an i64.
            Property::Covariances
                if (max_side as u64).pow(2).checked_mul(batch.pixel_count() as u64).is_none() =>
            {
                "one whose pixel count times its squared longest side is below 2^64 for covariances"
                    .into()
            }
            _ => return Ok(()),
        };
        Err(batch.create_size_error(allowed))
    }
}
