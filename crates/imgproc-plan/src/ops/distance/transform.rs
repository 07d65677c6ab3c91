//! The options and the plan of a distance transform.
//!
//! The transform is separable. A *site* is a pixel to which distances are measured. The first pass
//! finds the nearest site in each row. Each later pass, along the height and then the depth,
//! minimizes `offset² + cost` over its axis. A *cost* is a squared distance, in squared pixels of
//! the axis of the pass that reads it. Every tie goes to the lower coordinate.

use serde::{Deserialize, Serialize};

use crate::{BatchShape, Error, Foreground, Result, validate_equal};

/// The maximum height or depth for a distance transform. One GPU unit may search a whole column.
pub const MAX_DISTANCE_HEIGHT: usize = 1 << 17;

/// The cost where there is no site. Adding a squared offset does not change it in f32.
pub const INFINITE_COST: f32 = 1e30;

/// These bounds keep every cost below [`INFINITE_COST`], and every distance a normal f32.
const MAX_SPACING_RATIO: f64 = 1e6;
const SPACING_RANGE: std::ops::RangeInclusive<f64> = 1e-20..=1e20;

/// The options of a distance transform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DistanceOptions {
    /// The size of a pixel along the last two axes, `[y, x]`. Three values, `[z, y, x]`, make the
    /// transform 3-D. The default is `[1.0, 1.0]`.
    #[doc(alias = "sampling")]
    pub spacing: Vec<f64>,
    /// Whether a zero pixel gets the negated distance to the nearest nonzero pixel, instead of 0.
    pub signed: bool,
}

impl Default for DistanceOptions {
    fn default() -> Self {
        Self { spacing: vec![1.0; 2], signed: false }
    }
}

/// A validated unsigned distance transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DistancePlan {
    /// The shape of the input.
    pub batch: BatchShape,
    /// The pixels to which distances are measured.
    pub sites: Foreground,
    /// Whether the linear index of each pixel's nearest site is an output too.
    pub has_indices: bool,
    spacing_bits: [u64; 3],
}

impl DistanceOptions {
    /// Validates the options for a tensor of `shape`, and plans the distances to its zeros.
    pub fn plan(&self, shape: &[usize], has_indices: bool) -> Result<DistancePlan> {
        let spacing = &self.spacing[..];
        let reject = |allowed| Err(Error::new("`spacing`", format_args!("{spacing:?}"), allowed));
        if !(2..=3).contains(&spacing.len()) {
            return reject("2 values for images, or 3 for volumes");
        }
        if !spacing.iter().all(|value| SPACING_RANGE.contains(value)) {
            return reject("positive, from 1e-20 to 1e20");
        }
        if spacing.iter().any(|a| spacing.iter().any(|b| a / b > MAX_SPACING_RATIO)) {
            return reject("values that differ by a factor of at most 1e6");
        }
        let batch = BatchShape::new(shape, spacing.len())?;
        if batch.size[0].max(batch.size[1]) > MAX_DISTANCE_HEIGHT {
            let allowed = format_args!("at most {MAX_DISTANCE_HEIGHT} in height and depth");
            return Err(batch.create_size_error(allowed));
        }
        let mut padded_spacing = [1.0; 3];
        padded_spacing[3 - spacing.len()..].copy_from_slice(spacing);
        let spacing_bits = padded_spacing.map(f64::to_bits);
        Ok(DistancePlan { batch, sites: Foreground::Zero, has_indices, spacing_bits })
    }
}

impl DistancePlan {
    /// Checks a decoded plan for a mask of `shape`.
    pub fn validate(&self, shape: &[usize]) -> Result<()> {
        let skipped_count = 3usize.saturating_sub(self.batch.axis_count);
        let spacing = self.spacing_bits.map(f64::from_bits)[skipped_count..].to_vec();
        let expected = DistanceOptions { spacing, signed: false }.plan(shape, self.has_indices)?;
        validate_equal("the plan", *self, expected.with_sites(self.sites))
    }

    /// The same transform with other `sites`.
    pub fn with_sites(self, sites: Foreground) -> Self {
        Self { sites, ..self }
    }

    /// The axis of the last pass, as an index into `batch.size`.
    pub fn last_axis(&self) -> usize {
        3 - self.batch.axis_count
    }

    /// The factor for the output of the pass along `axis`. For the last pass, it converts the
    /// square root of a minimum to a distance. For the others, it converts a minimum to a cost.
    pub fn get_scale(&self, axis: usize) -> f32 {
        let spacing = self.spacing_bits.map(f64::from_bits);
        match axis == self.last_axis() {
            true => spacing[axis] as f32,
            false => (spacing[axis] / spacing[axis - 1]).powi(2) as f32,
        }
    }
}
