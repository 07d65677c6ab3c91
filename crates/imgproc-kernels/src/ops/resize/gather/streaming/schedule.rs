//! The order in which a unit of the streaming kernel reads source rows and completes output rows.

use std::ops::Range;

use imgproc_plan::Taps;

use crate::ops::resize::row_groups::GROUP_LEN;

/// Set in a row index if that row completes the oldest pending output.
pub const COMPLETION_FLAG: u32 = 1 << 31;

/// One read of a source row.
#[derive(Clone, Copy, Default)]
struct Slot {
    row: usize,
    /// Its weight in each of the pending outputs, oldest first.
    weights: [f32; GROUP_LEN],
    completes_output: bool,
}

impl Slot {
    /// Reads the same row again, to no effect.
    fn to_filler(self) -> Self {
        Self { row: self.row, ..Self::default() }
    }
}

/// Appends the blocks for `outputs` to `table`, in the format of the row groups. Outputs that need no further rows after the last block
/// have no completion flag.
///
/// With `has_row_pairs`, both rows in each half of a block have the same row of chroma samples.
pub fn encode_strip(
    taps: &Taps,
    outputs: Range<usize>,
    has_row_pairs: bool,
    table: &mut Vec<[u32; 4]>,
) {
    for block in schedule_rows(taps, outputs, has_row_pairs).chunks(GROUP_LEN) {
        let filler = block[block.len() - 1].to_filler();
        let slots: [_; GROUP_LEN] = std::array::from_fn(|i| *block.get(i).unwrap_or(&filler));
        table.push(
            slots.map(|slot| slot.row as u32 + u32::from(slot.completes_output) * COMPLETION_FLAG),
        );
        table.extend(slots.map(|slot| slot.weights.map(f32::to_bits)));
    }
}

/// Reads the rows that the oldest pending output lacks, and adds each to every pending output that
/// needs it next. So a row is read once if at most [`GROUP_LEN`] consecutive windows overlap in it.
fn schedule_rows(taps: &Taps, outputs: Range<usize>, has_row_pairs: bool) -> Vec<Slot> {
    let windows: Vec<_> = outputs.map(|output| taps.window(output)).collect();
    let mut unread_rows: Vec<_> = windows.iter().map(|window| window.span()).collect();
    let (mut slots, mut required_len) = (Vec::<Slot>::new(), 0);
    for oldest in 0..windows.len() {
        for row in unread_rows[oldest].clone() {
            if has_row_pairs
                && slots.len() % 2 == 1
                && let Some(&previous) = slots.last().filter(|slot| slot.row / 2 != row / 2)
            {
                slots.push(previous.to_filler());
            }
            let mut weights = [0.0; GROUP_LEN];
            for (weight, output) in weights.iter_mut().zip(oldest..windows.len()) {
                if unread_rows[output].start == row && unread_rows[output].next().is_some() {
                    *weight = windows[output].weights[row - windows[output].first];
                }
            }
            slots.push(Slot { row, weights, completes_output: false });
            required_len = slots.len();
        }
        match slots.last_mut() {
            Some(last) if !last.completes_output => last.completes_output = true,
            last => {
                let filler = last.map_or(Slot::default(), |slot| slot.to_filler());
                slots.push(Slot { completes_output: true, ..filler });
            }
        }
    }
    slots.truncate(required_len);
    slots
}

#[cfg(test)]
mod tests {
    use imgproc_plan::ops::resize::{Filter, ResizeOptions, Samples, Target};

    use super::*;

    #[test]
    fn schedule_reads_each_row_once_for_bicubic_shrinking() {
        for height in [100, 147, 208, 482] {
            let (target, filter) = (Target::Size([100, 1]), Filter::Bicubic);
            let options = ResizeOptions { target, filter, ..Default::default() };
            let [rows, _] = options.plan([height, 1], Samples::Float).unwrap().build_taps();
            let slots = schedule_rows(&rows, 32..64, false);
            assert!(slots.iter().map(|slot| slot.row).eq(rows.span(32..64)), "{height}");
        }
    }
}
