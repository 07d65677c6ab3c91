//! The morphology of Bool volumes with one bit for each voxel.
//!
//! The chords of an element that span the same columns form a *group*. A dilation takes the OR of the
//! rows of a group, and then the OR of that row's shifts. An erosion dilates the complement.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::footprint::MAX_OFFSET;
use super::pass::Stage;
use super::plan::validate_stage_count;
use super::volume::{VolumeMorphPlan, VolumeStage};
use crate::{Border, Pixel, Result, validate_that};

/// The maximum horizontal offset: a word depends only on the words beside it.
const MAX_SHIFT: isize = 31;

/// The maximum number of rows and shifts of all groups. A GPU unit takes a loop iteration for each,
/// and Mesa's software driver allows it 65,535.
const MAX_STEP_COUNT: usize = 50_000;

/// The chords that span the same columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChordGroup {
    /// The first and the last column offset, from -31 to 31.
    pub columns: [i32; 2],
    /// The `[dz, dy]` of each chord.
    pub rows: Vec<[i32; 2]>,
}

/// One erosion or dilation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BitStage {
    /// The structuring element.
    pub groups: Vec<ChordGroup>,
    /// It is XORed with the input and with the output: all bits for an erosion, and otherwise none.
    pub inversion: u32,
    /// The bits outside the volume, after `inversion`.
    pub fill: u32,
    /// The number of times that the stage is applied.
    pub repeat_count: usize,
}

impl BitStage {
    /// Checks a decoded sequence of `stages`.
    pub fn validate_all(stages: &[Self]) -> Result<()> {
        let repeat_counts = stages.iter().map(|stage| stage.repeat_count);
        validate_stage_count(repeat_counts.fold(0, usize::saturating_add))?;
        stages.iter().try_for_each(|Self { groups, repeat_count, .. }| {
            let is_within_max_offset =
                |ChordGroup { columns: [first, last], rows }: &ChordGroup| {
                    -MAX_SHIFT <= *first as isize
                        && first <= last
                        && *last as isize <= MAX_SHIFT
                        && rows
                            .as_flattened()
                            .iter()
                            .all(|d| d.unsigned_abs() as usize <= MAX_OFFSET)
                };
            let step_count: usize = groups.iter().map(|group| 1 + group.rows.len()).sum();
            let is_valid = *repeat_count > 0
                && (1..=MAX_STEP_COUNT).contains(&step_count)
                && groups.iter().all(is_within_max_offset);
            validate_that(is_valid, "the chords of `element`", groups.first(), "near its anchor")
        })
    }
}

impl VolumeMorphPlan {
    /// The equivalent of `stages`, if the volume is a mask, its border is ignored or constant, and the
    /// element is within the limits of this module.
    pub fn to_bit_stages(&self, stages: &[VolumeStage]) -> Option<Vec<BitStage>> {
        if self.pixel() != Pixel::Bool
            || !matches!(self.template.border(), Border::Ignore | Border::Constant(_))
        {
            return None;
        }
        let convert = |repeats: &[VolumeStage]| {
            let VolumeStage { ref slices, is_erosion } = repeats[0];
            let mut rows_by_columns = BTreeMap::<_, Vec<_>>::new();
            let mut step_count = 0;
            for (dz, chord) in slices
                .iter()
                .flat_map(|slice| slice.footprint.chords().iter().map(|chord| (slice.dz, chord)))
            {
                let columns = [chord.dx, chord.dx + chord.len as isize - 1];
                let rows = rows_by_columns.entry(columns.map(|dx| dx as i32)).or_default();
                step_count += 1 + if rows.is_empty() { chord.len + 3 } else { 0 };
                if step_count > MAX_STEP_COUNT || columns.iter().any(|dx| dx.abs() > MAX_SHIFT) {
                    return None;
                }
                rows.push([dz as i32, chord.dy as i32]);
            }
            let is_fill_set =
                self.template.get_fill_bits(&Stage { is_erosion, ..Stage::identity() }) != 0;
            let to_word = |is_set: bool| u32::from(is_set).wrapping_neg();
            Some(BitStage {
                groups: rows_by_columns
                    .into_iter()
                    .map(|(columns, rows)| ChordGroup { columns, rows })
                    .collect(),
                inversion: to_word(is_erosion),
                fill: to_word(is_fill_set != is_erosion),
                repeat_count: repeats.len(),
            })
        };
        stages.chunk_by(|a, b| a.is_erosion == b.is_erosion).map(convert).collect()
    }
}
