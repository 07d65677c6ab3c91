//! Erosion and dilation of a mask by a disc, as a thresholded separable distance transform.
//!
//! The *sites* are the set pixels for a dilation, and the clear pixels for an erosion. If the
//! nearest site in a pixel's row is `dx` columns away, that site's disc covers a vertical segment
//! centered on the pixel, and no other site of the row covers more of this column. The union of
//! those segments is the dilation of the sites. The same holds for an ellipse and a diamond.

use crate::ops::morph::{Footprint, MorphPlan};
use crate::{Border, Foreground, Pixel};

/// One erosion or dilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiscStage {
    /// Whether the output is the complement of the dilated sites.
    pub is_erosion: bool,
    /// The rows and columns at each edge that the sites of a constant border cover.
    pub covered_margins: [usize; 2],
}

impl DiscStage {
    /// The pixels that are sites.
    pub fn sites(&self) -> Foreground {
        if self.is_erosion { Foreground::Zero } else { Foreground::Nonzero }
    }
}

/// A morphological operation whose cost does not depend on the size of its element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiscPlan {
    /// For each column offset from 0 to the horizontal radius, the element's largest row offset.
    pub half_heights: Vec<usize>,
    /// The stages, in order. There is at least one.
    pub stages: Vec<DiscStage>,
}

impl DiscPlan {
    /// The equivalent of `plan`, if that erodes, dilates, opens or closes whole Bool images by a
    /// centered disc, ellipse or diamond whose radii are at least `min_radius`.
    pub fn new(plan: &MorphPlan, min_radius: usize) -> Option<Self> {
        // The mirror image of a site is never nearer than the site, on either axis.
        let is_border_supported = matches!(
            plan.border(),
            Border::Ignore
                | Border::Constant(_)
                | Border::Replicate
                | Border::Reflect
                | Border::Reflect101
        );
        let footprint = &plan.stages.first()?.footprint;
        let radii = footprint.halo().map(|[before, _]| before);
        let is_supported = plan.pixel == Pixel::Bool
            && is_border_supported
            && plan.method.is_none()
            && plan.subtrahend_stages.is_none()
            && plan.output_size == plan.input_size
            && radii[0].min(radii[1]) >= min_radius
            && !footprint.is_rect()
            && plan.stages.iter().all(|stage| stage.footprint == *footprint);
        if !is_supported {
            return None;
        }
        let stages = plan.stages.iter().map(|stage| {
            let has_border_sites = (plan.get_fill_bits(stage) != 0) != stage.is_erosion;
            let covered_margins = if has_border_sites { radii } else { [0; 2] };
            DiscStage { is_erosion: stage.is_erosion, covered_margins }
        });
        Some(Self { half_heights: compute_half_heights(footprint)?, stages: stages.collect() })
    }
}

/// `None` unless `footprint` is symmetric in both axes, with one chord in each row, and chords that
/// do not become longer away from the anchor.
fn compute_half_heights(footprint: &Footprint) -> Option<Vec<usize>> {
    let (chords, radius) = (footprint.chords(), footprint.halo()[0][0]);
    let is_symmetric = chords.len() == 2 * radius + 1
        && chords.iter().zip(chords.iter().rev()).zip(-(radius as isize)..).all(
            |((chord, mirrored), dy)| {
                chord.dy == dy
                    && chord.len == mirrored.len
                    && 1 - 2 * chord.dx == chord.len as isize
            },
        );
    let lower_half = chords.get(radius..).filter(|_| is_symmetric)?;
    let get_half_height = |dx| lower_half.partition_point(|chord| chord.len / 2 >= dx) - 1;
    (lower_half.is_sorted_by(|a, b| a.len >= b.len))
        .then(|| (0..=lower_half[0].len / 2).map(get_half_height).collect())
}
