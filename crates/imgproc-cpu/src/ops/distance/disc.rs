//! Erosion and dilation of a mask by a large disc: see [`DiscPlan`].

use imgproc_plan::ops::distance::{DiscPlan, DiscStage};
use imgproc_plan::ops::morph::MorphPlan;

use crate::primitives::memory::allocate_zeroed;
use crate::primitives::runs::{Run, RunReader};
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};
use crate::primitives::tiles::Tiles;

/// Below this radius, the SIMD maxima of chords take few operations for each pixel, and their time
/// does not depend on the number of runs in the mask.
const MIN_RADIUS: usize = 32;

/// Each sweep of a band starts one radius outside it, which adds a quarter to its work.
const RADII_PER_BAND: usize = 4;

/// The output of `plan`, if it is faster to compute from distances.
pub(crate) fn try_morph_by_distance(input: TensorView, plan: &MorphPlan) -> Option<OwnedTensor> {
    let disc = DiscPlan::new(plan, MIN_RADIUS)
        .filter(|_| input.dtype == DataType::U8 && input.get_layout().channels.len == 1)?;
    disc.stages.iter().fold(None, |previous: Option<OwnedTensor>, stage| {
        let input = previous.as_ref().map_or(input, |previous| previous.as_view(input.dtype));
        Some(run_stage(input, plan.input_size, &disc.half_heights, stage))
    })
}

fn run_stage(
    input: TensorView,
    [height, width]: [usize; 2],
    half_heights: &[usize],
    stage: &DiscStage,
) -> OwnedTensor {
    let (reader, radius) = (RunReader::new(input, stage.sites()), half_heights[0]);
    // The number of rows that a segment covers on one side, with its own.
    let segment_lens: Vec<i16> = half_heights.iter().map(|&half| half as i16 + 1).collect();
    let mut output = allocate_zeroed::<u8>(input.shape.iter().product());
    let tiles = Tiles { height, band: RADII_PER_BAND * radius, strips: vec![width] };
    tiles.for_each(&mut output, height * width, |[image_index, band, _], mut rows| {
        let (top, bottom) = (band * tiles.band, band * tiles.band + rows.len());
        let mut run_sweep = |sweep: &mut dyn Iterator<Item = usize>| {
            let (mut runs, mut remaining_lens) = (Vec::new(), vec![0i16; width]);
            for y in sweep {
                runs.clear();
                reader.read_runs(image_index * height + y, &mut runs);
                remaining_lens.iter_mut().for_each(|len| *len = (*len - 1).max(0));
                add_segments(&runs, &segment_lens, &mut remaining_lens);
                if let Some(row) = rows.get_mut(y.wrapping_sub(top)) {
                    let pairs = row.iter_mut().zip(&remaining_lens);
                    pairs.for_each(|(pixel, &len)| *pixel |= u8::from(len > 0));
                }
            }
        };
        run_sweep(&mut (top.saturating_sub(radius)..bottom));
        run_sweep(&mut (top..height.min(bottom + radius)).rev());
        let [margin_y, margin_x] = stage.covered_margins;
        for (y, row) in (top..).zip(rows) {
            let is_covered = y < margin_y || y + margin_y >= height;
            let margin = if is_covered { width } else { margin_x.min(width) };
            row[..margin].fill(1);
            row[width - margin..].fill(1);
            row.iter_mut().for_each(|pixel| *pixel ^= u8::from(stage.is_erosion));
        }
    });
    OwnedTensor::from_row_major(output, input.shape)
}

/// Raises each of `lens` to the segment length for its distance from the nearest of `runs`.
fn add_segments(runs: &[Run], segment_lens: &[i16], lens: &mut [i16]) {
    let raise = |(len, &segment_len): (&mut i16, &i16)| *len = segment_len.max(*len);
    let mut gap_start = 0;
    for (index, run) in runs.iter().enumerate() {
        let gap_end = runs.get(index + 1).map_or(lens.len(), |next| next.start as usize);
        let columns = run.columns();
        lens[gap_start..columns.start].iter_mut().rev().zip(&segment_lens[1..]).for_each(raise);
        lens[columns.end..gap_end].iter_mut().zip(&segment_lens[1..]).for_each(raise);
        gap_start = columns.end;
        lens[columns].fill(segment_lens[0]);
    }
}
