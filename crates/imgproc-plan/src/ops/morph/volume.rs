//! The morphology of volumes, decomposed into that of images.
//!
//! The slices of an element that have the same footprint form a *term*: a pass over each slice of
//! the volume with that footprint, and then a pass along the depth with the offsets of those slices.
//! A dilation is the maximum of its terms. A box has only one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::element::Element;
use super::footprint::{Chord, ElementSlice, Footprint, reflect_slices};
use super::options::{MorphOptions, Operation};
use super::pass::Stage;
use super::plan::{MorphPlan, repeat_halo};
use crate::{Error, MAX_SIDE, Pixel, Result};

/// One erosion or dilation of a volume.
#[derive(Clone, Debug)]
pub struct VolumeStage {
    /// The structuring element, in the order of the offsets of its slices.
    pub slices: Arc<[ElementSlice]>,
    /// Whether the stage takes the minimum, and not the maximum.
    pub is_erosion: bool,
}

/// The two passes of a term. `None` stands for a copy.
pub struct VolumeTerm {
    /// The pass over each slice.
    pub slices: Option<MorphPlan>,
    /// The pass over the result, with its depth and its height swapped.
    pub depth: Option<MorphPlan>,
}

/// How a [`MergePlan`] combines its two volumes. NaN propagates, and a difference of integers saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MergeOperation {
    /// The maximum, or the minimum if the pass along the depth is an erosion.
    Extremum,
    /// The target minus the source.
    SubtractSource,
    /// The source minus the target.
    SubtractTarget,
}

/// An update of a *target* volume with a *source* volume. It works in place and includes the pass of
/// a term along the depth, so that the terms of a stage share one intermediate volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MergePlan {
    /// How the volumes are combined.
    pub operation: MergeOperation,
    /// The pass along the depth of the source, as in [`VolumeTerm`]. It is a copy for a difference.
    pub depth: MorphPlan,
}

/// A validated morphological operation on volumes of one size and pixel type.
#[derive(Clone, Debug)]
pub struct VolumeMorphPlan {
    /// The size of the input and of the output.
    pub size: [usize; 3],
    /// The stages that compute the output, or the minuend of a difference.
    pub stages: Vec<VolumeStage>,
    /// The stages that compute the subtrahend, if the operation is a difference.
    pub subtrahend_stages: Option<Vec<VolumeStage>>,
    /// A plan with the pixel type and the border.
    pub(super) template: MorphPlan,
}

impl MorphOptions {
    /// Validates the options for volumes of `size`, and returns the plan of `operation`. The element
    /// must have a depth.
    pub fn plan_volume(
        &self,
        operation: Operation,
        size: [usize; 3],
        pixel: Pixel,
    ) -> Result<VolumeMorphPlan> {
        if !size.iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            let allowed = format_args!("from 1 to {MAX_SIDE} on each side");
            return Err(Error::new("the size of the volume", format_args!("{size:?}"), allowed));
        }
        for (name, is_set) in
            [("`region`", self.region.is_some()), ("`method`", self.method.is_some())]
        {
            if is_set {
                return Err(Error::new(name, "set", "absent for an `element` with a depth"));
            }
        }
        let template = Self { element: Element::rect([1, 1]), ..*self }.plan(
            Operation::Dilate,
            [size[1], size[2]],
            pixel,
        )?;
        let (mut slices, mut repeat_count) = (self.element.to_slices()?, self.iterations);
        if repeat_count == 0 || self.element.is_full_box(&slices) {
            let depth_halo =
                [-slices[0].dz, slices[slices.len() - 1].dz].map(|side| side.max(0) as usize);
            let [rows, columns] = slices[0].footprint.halo();
            let [[before, after], rows, columns] = std::array::from_fn(|axis| {
                repeat_halo([depth_halo, rows, columns][axis], repeat_count, size[axis])
            });
            let footprint = Footprint::rect([rows, columns]);
            let create_slice = |dz| ElementSlice { dz, footprint: footprint.clone() };
            (slices, repeat_count) =
                ((-(before as isize)..=after as isize).map(create_slice).collect(), 1);
        }
        let (stages, subtrahend_stages) = operation.list_stages(|is_erosion, is_reflected| {
            let slices = if is_reflected { reflect_slices(&slices) } else { slices.clone() };
            vec![VolumeStage { slices: slices.into(), is_erosion }; repeat_count]
        });
        Ok(VolumeMorphPlan { size, stages, subtrahend_stages, template })
    }
}

impl VolumeMorphPlan {
    /// The pixel type.
    pub fn pixel(&self) -> Pixel {
        self.template.pixel
    }

    /// The terms of `stage`. With `keeps_order`, a term has only consecutive slices, so that the first
    /// maximum of the terms is the first one in the row-major order of the element.
    pub fn list_terms(&self, stage: &VolumeStage, keeps_order: bool) -> Vec<VolumeTerm> {
        let mut groups: Vec<(&Footprint, Vec<Chord>)> = Vec::new();
        for ElementSlice { dz, footprint } in stage.slices.iter() {
            let chord = Chord { dy: *dz, dx: 0, len: 1 };
            let mut candidates =
                groups.iter_mut().rev().take(if keeps_order { 1 } else { usize::MAX });
            match candidates.find(|group| group.0 == footprint) {
                Some(group) => group.1.push(chord),
                None => groups.push((footprint, vec![chord])),
            }
        }
        let create_plan = |footprint: Footprint, size| {
            let is_copy = footprint.size() == [1, 1];
            (!is_copy).then(|| {
                self.template.with_stage(Stage { footprint, is_erosion: stage.is_erosion }, size)
            })
        };
        let [depth, height, width] = self.size;
        let create_term = |(footprint, chords): (&Footprint, _)| VolumeTerm {
            slices: create_plan(footprint.clone(), [height, width]),
            depth: create_plan(Footprint::new(chords), [depth, width]),
        };
        groups.into_iter().map(create_term).collect()
    }

    /// The plan of `operation` on a source that needs no pass along the depth.
    pub fn create_merge_plan(&self, operation: MergeOperation, is_erosion: bool) -> MergePlan {
        let (stage, [depth, _, width]) = (Stage { is_erosion, ..Stage::identity() }, self.size);
        MergePlan { operation, depth: self.template.with_stage(stage, [depth, width]) }
    }
}
