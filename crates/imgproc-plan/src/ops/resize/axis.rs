//! The resampling of one axis, and the construction of its weight table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::filter_kernel::{FilterKernel, OutputPixel, div_ceil, div_floor, for_each_box_tap};
use super::modes::NearestMode;
use super::tie_rule::TieRule;
use crate::common::ratio::gcd;
use crate::{Cycle, MAX_SIDE, Result, Taps, Weight, validate_size, validate_that};

/// With fewer outputs, a complete table is fast to build and small in comparison with the image.
const MIN_CYCLIC_OUTPUT_LEN: usize = 1 << 14;

/// Longer axes use exact coordinates in every convention. A library's rounding errors are not
/// periodic, so they need a complete table, which takes 48 MB at this length. Beyond it, f32 cannot
/// represent quarters of a pixel either.
const MAX_TIE_RULE_LEN: usize = 1 << 22;

/// Positions that differ by more than this are a tie that a library resolves differently. Smaller
/// differences are the rounding errors of its f32 weights.
const MAX_POSITION_ERROR: f64 = 1e-6;

/// Pillow stores the weights for 8-bit images with 22 fraction bits, which decides near ties.
const PILLOW_WEIGHT_SCALE: f64 = (1 << 22) as f64;

/// The maximum number of taps on each side of the centre of a blur.
pub(super) const MAX_BLUR_RADIUS: usize = 2048;

/// The outputs for which a [`TieRule`] differs from exact arithmetic, with its source positions.
type TieOverrides = BTreeMap<usize, Option<f64>>;

/// The resampling of one axis. Output `i` is at exactly `(origin + i * step) / unit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub(crate) source_len: usize,
    pub(super) output_len: usize,
    pub(super) origin: i128,
    pub(super) step: i128,
    /// See [`OutputPixel::width`].
    pub(super) width: i128,
    pub(super) unit: i128,
    pub(super) kernel: FilterKernel,
    pub(super) excludes_outside: bool,
    /// Whether positions beyond the outermost samples take the fill value.
    pub(super) extrapolates: bool,
    /// Whether weights are rounded to multiples of `1 / PILLOW_WEIGHT_SCALE`.
    pub(super) quantizes_weights: bool,
    pub(super) tie_rule: Option<TieRule>,
}

impl Axis {
    pub(super) fn identity(len: usize) -> Self {
        Self {
            source_len: len,
            output_len: len,
            origin: 0,
            step: 1,
            width: 1,
            unit: 1,
            kernel: FilterKernel::Triangle,
            excludes_outside: false,
            extrapolates: false,
            quantizes_weights: false,
            tie_rule: None,
        }
    }

    /// Rejects a decoded axis whose table would overflow, or would be larger than any valid one.
    pub(super) fn validate(&self) -> Result<()> {
        validate_size("the lengths of an axis", [self.source_len, self.output_len])?;
        let [origin, step, width, unit] =
            [self.origin, self.step, self.width, self.unit].map(|length| length as f64);
        let (output_len, support) = (self.output_len as f64, self.kernel.support() as f64);
        let max_position = origin.abs() + output_len * step.abs() + (support + 1.0) * width;
        let is_valid = unit > 0.0
            && width > 0.0
            && support <= MAX_BLUR_RADIUS as f64
            && width * output_len <= 8.0 * MAX_SIDE as f64 * unit
            && max_position <= 1024.0 * MAX_SIDE as f64 * unit
            && max_position + self.source_len as f64 * unit < i128::MAX as f64 / 4.0;
        validate_that(is_valid, "an axis of the resize", self, "that of valid options")
    }

    /// Whether each output is a copy of the source pixel with its index.
    pub(super) fn is_identity(&self) -> bool {
        self.source_len == self.output_len
            && [self.origin, self.step, self.width] == [0, self.unit, self.unit]
            && !matches!(self.kernel, FilterKernel::Gaussian { .. })
    }

    /// The σ and the radius within the source, if this is an axis of a blur. Both are zero for a copy.
    pub(super) fn get_blur(&self) -> Option<(f64, usize)> {
        match self.kernel {
            FilterKernel::Gaussian { sigma_bits, radius } => {
                let blur = Self {
                    kernel: self.kernel,
                    excludes_outside: true,
                    ..Self::identity(self.source_len)
                };
                (*self == blur).then(|| {
                    (f64::from_bits(sigma_bits), usize::from(radius).min(self.source_len - 1))
                })
            }
            _ => self.is_identity().then_some((0.0, 0)),
        }
    }

    pub(super) fn build_taps<W: Weight>(&self) -> Taps<W> {
        let overrides = self.find_tie_overrides();
        let cycle = self.find_cycle().filter(|_| overrides.is_empty()).unwrap_or(Cycle::NONE);
        let mut taps = Taps::new(self.source_len, cycle);
        let mut weights = Vec::new();
        for entry in 0..self.output_len - cycle.repeat_count * cycle.period {
            let skipped_periods =
                if entry < cycle.start + cycle.period { 0 } else { cycle.repeat_count };
            let output = entry + skipped_periods * cycle.period;
            let first = self.compute_window(output, &overrides, &mut weights);
            taps.push(first - skipped_periods * cycle.advance, self.normalize_weights(&weights));
        }
        taps
    }

    /// Builds the table for `canvas_len` outputs, among which those of this axis start at `offset`.
    pub(super) fn build_canvas_taps(&self, canvas_len: usize, offset: isize) -> Taps {
        let overrides = self.find_tie_overrides();
        let mut taps = Taps::new(self.source_len, Cycle::NONE);
        let mut weights = Vec::new();
        for index in 0..canvas_len {
            match index.checked_add_signed(-offset).filter(|&output| output < self.output_len) {
                Some(output) => {
                    let first = self.compute_window(output, &overrides, &mut weights);
                    taps.push(first, self.normalize_weights(&weights));
                }
                None => taps.push(0, []),
            }
        }
        taps
    }

    /// The edge of the first output pixel and the size of an output pixel, in source pixels.
    pub(crate) fn get_origin_and_ratio(&self) -> (f64, f64) {
        let to_pixels = |length: i128| length as f64 / self.unit as f64;
        // A floored position is already measured from the edge of both pixels.
        let edge = match self.kernel {
            FilterKernel::Nearest(NearestMode::Floor) => to_pixels(self.origin),
            _ => to_pixels(2 * self.origin + self.unit - self.step) / 2.0,
        };
        (edge, to_pixels(self.step))
    }

    /// The length of a window, as the footprint limit counts it.
    pub(super) fn get_footprint_len(&self) -> usize {
        (self.get_diameter() + 1).min(self.source_len)
    }

    /// An upper bound on the length of a window in a resize.
    pub(super) fn get_max_window_len(&self) -> usize {
        (self.get_diameter() + usize::from(self.kernel.is_area())).min(self.source_len)
    }

    fn get_diameter(&self) -> usize {
        div_ceil(2 * self.kernel.support() * self.width, self.unit) as usize
    }

    fn find_cycle(&self) -> Option<Cycle> {
        if self.output_len < MIN_CYCLIC_OUTPUT_LEN
            || self.step <= 0
            || self.extrapolates
            || self.kernel == FilterKernel::Box
        {
            return None;
        }
        let divisor = gcd(self.step, self.unit);
        let period = usize::try_from(self.unit / divisor).ok()?.checked_mul(Cycle::ALIGNMENT)?;
        let margin = self.kernel.support() * self.width + 2 * self.unit;
        let to_output = |position: i128| (position - self.origin) / self.step;
        let start = usize::try_from((to_output(margin) + 1).max(0)).ok()?;
        let start = start.next_multiple_of(Cycle::ALIGNMENT);
        let end =
            to_output(self.source_len as i128 * self.unit - margin).min(self.output_len as i128);
        let repeat_count = (usize::try_from(end - start as i128).ok()? / period).checked_sub(1)?;
        let advance = (self.step / divisor) as usize * Cycle::ALIGNMENT;
        Some(Cycle { start, period, advance, repeat_count })
    }

    /// Where there are none, as for a ratio of 2, the table equals that of exact arithmetic.
    fn find_tie_overrides(&self) -> TieOverrides {
        let applies =
            matches!(self.kernel, FilterKernel::Nearest(_) | FilterKernel::TwoTapCoverage)
                && self.source_len.max(self.output_len) <= MAX_TIE_RULE_LEN;
        let Some(rule) = self.tie_rule.filter(|_| applies) else { return TieOverrides::new() };
        let mut weights = Vec::new();
        let positions = rule.iterate_positions(self.source_len, self.output_len).enumerate();
        let is_different = |&(output, position): &(usize, Option<f64>)| {
            let first = self.compute_exact_window(output, &mut weights);
            let exact_position = first as f64 + weights.get(1).unwrap_or(&0.0);
            position.is_none() != weights.is_empty()
                || position
                    .is_some_and(|position| (position - exact_position).abs() > MAX_POSITION_ERROR)
        };
        positions.filter(is_different).collect()
    }

    /// Writes the unnormalized weights of `output` to `weights`, and returns its first sample index.
    fn compute_window(
        &self,
        output: usize,
        overrides: &TieOverrides,
        weights: &mut Vec<f64>,
    ) -> usize {
        let Some(&position) = overrides.get(&output) else {
            return self.compute_exact_window(output, weights);
        };
        weights.clear();
        let Some(position) = position else { return 0 };
        let fraction = position.fract();
        weights.extend([1.0 - fraction, fraction].into_iter().filter(|&weight| weight > 0.0));
        position as usize
    }

    fn compute_exact_window(&self, output: usize, weights: &mut Vec<f64>) -> usize {
        weights.clear();
        let Self { width, unit, .. } = *self;
        let position = self.origin + output as i128 * self.step;
        let last = self.source_len as i64 - 1;
        if self.extrapolates && !(0..=i128::from(last) * unit).contains(&position) {
            return 0;
        }

        let mut first = None;
        let add_tap = |index: i64, weight: f64| {
            let clamped_index = index.clamp(0, last);
            // Zero weights at the ends are omitted, because zero times infinity is NaN.
            if weight != 0.0 && (clamped_index == index || !self.excludes_outside) {
                let tap = (clamped_index - *first.get_or_insert(clamped_index)) as usize;
                weights.resize(tap + 1, 0.0);
                weights[tap] += weight;
            }
        };
        match (self.kernel, self.tie_rule) {
            (FilterKernel::Box, Some(TieRule::Pillow { start_bits, step_bits })) => {
                let [edge, ratio] = [start_bits, step_bits].map(f64::from_bits);
                for_each_box_tap(edge + (output as f64 + 0.5) * ratio, ratio, add_tap);
            }
            (FilterKernel::Box, _) => {
                let (edge, ratio) = self.get_origin_and_ratio();
                let centre = edge + (output as f64 + 0.5) * ratio;
                for_each_box_tap(centre, width as f64 / unit as f64, add_tap);
            }
            (kernel, _) => kernel.for_each_tap(OutputPixel { position, width, unit }, add_tap),
        }
        first.unwrap_or_else(|| {
            weights.push(1.0);
            div_floor(2 * position + unit, 2 * unit).clamp(0, last)
        }) as usize
    }

    fn normalize_weights<W: Weight>(&self, weights: &[f64]) -> impl Iterator<Item = W> {
        let sum: f64 = weights.iter().sum();
        weights.iter().map(move |weight| match self.quantizes_weights {
            true => W::from_f64((weight / sum * PILLOW_WEIGHT_SCALE).round() / PILLOW_WEIGHT_SCALE),
            false => W::from_f64(weight / sum),
        })
    }
}
