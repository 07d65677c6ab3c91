//! The plans of connected-component labeling and of the filters that are based on it.

use serde::{Deserialize, Serialize};

use crate::{BatchShape, Error, Foreground, MAX_MEASURED_PIXELS, Result};

/// The neighbours that a pixel connects to. `Four` and `Eight` work on each `[H, W]` image, and
/// the others on each `[D, H, W]` volume.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias("neighborhood", "structure"))]
pub enum Connectivity {
    /// Pixels that share an edge. This is the default of SciPy.
    Four,
    /// Pixels that share an edge or a corner. This is the default of OpenCV.
    #[default]
    Eight,
    /// Voxels that share a face.
    Six,
    /// Voxels that share a face or an edge.
    Eighteen,
    /// Voxels that share a face, an edge or a corner.
    TwentySix,
}

impl Connectivity {
    /// The number of spatial axes: 2 or 3.
    pub fn axis_count(self) -> usize {
        if matches!(self, Self::Four | Self::Eight) { 2 } else { 3 }
    }

    /// The offsets `[z, y, x]` of the neighbours that precede a pixel in raster order.
    #[doc(hidden)]
    pub fn preceding_offsets(self) -> impl Iterator<Item = [isize; 3]> {
        let max_step_count = match self {
            Self::Four | Self::Six => 1,
            Self::Eight | Self::Eighteen => 2,
            Self::TwentySix => 3,
        };
        let first_index = if self.axis_count() == 2 { 9 } else { 0 };
        (first_index..13)
            .map(|index: isize| [index / 9 - 1, index / 3 % 3 - 1, index % 3 - 1])
            .filter(move |offset| {
                offset.iter().filter(|&&step| step != 0).count() <= max_step_count
            })
    }
}

/// A validated labeling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LabelPlan {
    /// The shape of the input.
    pub batch: BatchShape,
    /// The neighbours of a pixel.
    pub connectivity: Connectivity,
    /// The pixels that get a label.
    pub foreground: Foreground,
}

impl LabelPlan {
    /// Validates a labeling of a tensor of `shape`.
    pub fn new(
        shape: &[usize],
        connectivity: Connectivity,
        foreground: Foreground,
    ) -> Result<Self> {
        let batch = BatchShape::new(shape, connectivity.axis_count())?;
        let [depth, height, width] = batch.size;
        // The kernels number the runs of an image in 31 bits, with 32 numbers for each mask word.
        if depth * height * width.next_multiple_of(32) > MAX_MEASURED_PIXELS {
            return Err(batch.create_size_error(format_args!(
                "at most {MAX_MEASURED_PIXELS} pixels, with the width rounded up to a multiple of 32"
            )));
        }
        Ok(Self { batch, connectivity, foreground })
    }

    /// An upper bound on the number of components in one image.
    pub fn max_component_count(&self) -> usize {
        match self.foreground {
            Foreground::Labels => self.batch.pixel_count(),
            _ => self.batch.pixel_count().div_ceil(2),
        }
    }
}

/// The components that a filter selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Criterion {
    /// Those with at least this number of pixels.
    MinArea(usize),
    /// This number of the largest. Among equal areas, the lower label is selected.
    Largest(usize),
    /// Those with no pixel on the border of the image.
    Interior,
    /// Those with a pixel at which a second mask is set.
    Marked,
}

/// A validated filter. Selected components keep their values, and the others become zero. With
/// [`Foreground::Zero`], selected components become 1, and all other pixels keep their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FilterPlan {
    /// The components.
    pub labeling: LabelPlan,
    /// Those that are selected. A count in it fits a u32.
    pub criterion: Criterion,
}

impl FilterPlan {
    /// Validates a filter of the components of `labeling`.
    pub fn new(labeling: LabelPlan, criterion: Criterion) -> Result<Self> {
        // The kernels number the components of a batch in 32 bits.
        let (batch, max_count) = (labeling.batch, u32::MAX as usize);
        let pixel_count = batch.image_count.saturating_mul(batch.pixel_count());
        if pixel_count > max_count {
            let allowed = format_args!("at most {max_count}");
            return Err(Error::new("the pixel count of the batch", pixel_count, allowed));
        }
        let criterion = match criterion {
            Criterion::MinArea(area) => Criterion::MinArea(area.min(max_count)),
            Criterion::Largest(0) => Criterion::MinArea(max_count),
            Criterion::Largest(count) => Criterion::Largest(count.min(max_count)),
            other => other,
        };
        Ok(Self { labeling, criterion })
    }
}
