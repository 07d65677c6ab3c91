//! The passes that execute a plan.

use super::modes::Rounding;
use crate::{Taps, Weight};

/// Longer windows are split into partial sums. That keeps f32 sums accurate, spreads the work over more GPU
/// threads, and keeps each within the 65,535 loop iterations after which Mesa's software driver
/// silently stops.
const MAX_WINDOW_LEN: usize = 128;

/// Up to this, a direct sum over a two-dimensional window saves the memory traffic of a second pass.
const MAX_DIRECT_TAP_COUNT: usize = 16;

/// A vertical and a horizontal pass, fused. The images between steps have the type of the weights.
#[derive(Clone, Debug)]
pub struct Step<W = f32> {
    /// The vertical pass.
    pub rows: Taps<W>,
    /// The horizontal pass, which comes first if values are rounded after each.
    pub columns: Taps<W>,
    /// When values are rounded to integer intensities.
    pub rounding: Rounding,
}

impl<W: Weight> Step<W> {
    /// The size of the output.
    pub fn output_size(&self) -> [usize; 2] {
        [self.rows.output_len(), self.columns.output_len()]
    }

    /// Whether every output is a copy of one input, or the fill value.
    pub fn only_copies(&self) -> bool {
        self.rows.only_copies() && self.columns.only_copies()
    }

    /// The memory that the tables take.
    pub fn size_in_bytes(&self) -> usize {
        self.rows.size_in_bytes() + self.columns.size_in_bytes()
    }

    /// Equivalent steps for a routine that sums each two-dimensional window directly. Unless the
    /// windows are small, that is one step for each axis, with the smaller intermediate image.
    pub(super) fn separate_axes(self) -> Vec<Self> {
        let [height, width] = [&self.rows, &self.columns].map(Taps::max_window_len);
        if height.min(width) <= 1 || height * width <= MAX_DIRECT_TAP_COUNT {
            return vec![self];
        }
        let Self { rows, columns, rounding } = self;
        let create_step = |rows, columns| Self { rows, columns, rounding };
        if rows.output_len() * columns.source_len() <= rows.source_len() * columns.output_len() {
            let (identity, copy) =
                (Taps::identity(columns.source_len()), rows.create_output_copy());
            vec![create_step(rows, identity), create_step(copy, columns)]
        } else {
            let (identity, copy) =
                (Taps::identity(rows.source_len()), columns.create_output_copy());
            vec![create_step(identity, columns), create_step(rows, copy)]
        }
    }

    /// Steps with short windows that are equivalent to this one. That is usually this step alone.
    pub(super) fn split_long_windows(self) -> Vec<Self> {
        let Self { rows, columns, rounding } = self;
        let create_identity = |taps: &Taps<W>| Taps::identity(taps.source_len());
        let create_step = |rows, columns, rounding| Self { rows, columns, rounding };
        let [has_long_rows, has_long_columns] =
            [&rows, &columns].map(|taps| taps.max_window_len() > MAX_WINDOW_LEN);
        // The vertical pass reads whole vectors, so it goes first wherever the order is free.
        let steps = if has_long_rows && rounding != Rounding::EachPass {
            let (partial_sums, totals) = rows.split(MAX_WINDOW_LEN);
            [
                create_step(partial_sums, create_identity(&columns), Rounding::Never),
                create_step(totals, columns, rounding),
            ]
        } else if has_long_columns {
            let (partial_sums, totals) = columns.split(MAX_WINDOW_LEN);
            [
                create_step(create_identity(&rows), partial_sums, Rounding::Never),
                create_step(rows, totals, rounding),
            ]
        } else if has_long_rows {
            let copy = columns.create_output_copy();
            [
                create_step(create_identity(&rows), columns, Rounding::Once),
                create_step(rows, copy, Rounding::Once),
            ]
        } else {
            return vec![create_step(rows, columns, rounding)];
        };
        steps.into_iter().flat_map(Self::split_long_windows).collect()
    }
}
