//! Running statistics of a set of pixels, and the merge of two such sets.
//!
//! # Overflow
//!
//! A sum of f32 values, or of their squared deviations, can overflow although the statistic is
//! finite. With [`AccumulatorConfig::handles_overflow`], each such total has a second word, which
//! holds the total divided by 2⁴⁰. That word is computed, and valid, only where the total is not
//! finite. So ordinary data pays one test for each batch and each merge, and small values do not
//! underflow.

use cubecl::prelude::*;
use imgproc_plan::ops::reduce::{Statistic, StatisticSet};

use super::scaling::{scale_down, scale_up_to_bits};
use crate::primitives::math::{
    INFINITY_BITS, NAN_BITS, create_float, is_finite, is_nan, max_or_nan, min_or_nan,
};

/// The argmin and the argmax of an empty set. As an i32, it is -1.
pub const INVALID_INDEX: u32 = u32::MAX;

const MAX_FINITE_BITS: u32 = f32::MAX.to_bits();

/// A total of 2³¹ terms needs 31 bits. The rest covers the squares within a batch, which are taken
/// around the pivot and not the mean.
const TOTAL_SCALE_EXPONENT: u32 = 40;
const DEVIATION_SCALE_EXPONENT: u32 = TOTAL_SCALE_EXPONENT / 2;

// Each statistic is stored in the word at its discriminant. The mean is not tracked, so the variance
// uses its word, and one more, to hold the mean as a pivot pixel plus a small offset.
const SUM: usize = Statistic::Sum as usize;
const PIVOT: usize = Statistic::Mean as usize;
/// The sum of squared deviations from the mean.
const M2: usize = Statistic::Variance as usize;
const NONZERO: usize = Statistic::Nonzero as usize;
const COUNT: usize = Statistic::Count as usize;
const OFFSET: usize = Statistic::ALL.len();
const SCALED_SUM: usize = OFFSET + 1;
const SCALED_M2: usize = OFFSET + 2;
const MAX_WORD_COUNT: usize = OFFSET + 3;

/// The compile-time settings of an [`Accumulator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccumulatorConfig {
    /// A result of [`StatisticSet::to_tracked`].
    pub tracked: StatisticSet,
    /// Whether the sum, the mean and the variance stay correct when an intermediate total overflows.
    /// Only f32 and bf16 input needs this.
    pub handles_overflow: bool,
    /// Whether extrema detect NaN by its bits, and not with the device's NaN-propagating instructions.
    pub allows_fast_math: bool,
}

impl AccumulatorConfig {
    /// The number of 32-bit words that [`Accumulator::store`] writes.
    pub fn word_count(self) -> usize {
        self.list_words().len()
    }

    fn list_words(self) -> Vec<usize> {
        let has_variance = self.tracked.contains(Statistic::Variance);
        let extra_words = [
            (PIVOT, has_variance),
            (OFFSET, has_variance),
            (SCALED_SUM, self.has_scaled(Statistic::Sum)),
            (SCALED_M2, self.has_scaled(Statistic::Variance)),
        ];
        let extra_words =
            extra_words.into_iter().filter_map(|(word, is_used)| is_used.then_some(word));
        self.tracked.iter().map(|statistic| statistic as usize).chain(extra_words).collect()
    }

    fn has_scaled(self, statistic: Statistic) -> bool {
        self.handles_overflow && self.tracked.contains(statistic)
    }
}

/// The minimum or the maximum: the statistics for its value and for its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extremum {
    pub value: Statistic,
    pub position: Statistic,
}

impl Extremum {
    pub const ALL: [Self; 2] = [
        Self { value: Statistic::Min, position: Statistic::MinAt },
        Self { value: Statistic::Max, position: Statistic::MaxAt },
    ];
}

/// The statistics of a set of pixels, in registers. The compiler removes the untracked words.
#[derive(CubeType)]
pub struct Accumulator {
    words: Array<u32>,
    #[cube(comptime)]
    config: AccumulatorConfig,
}

/// The infinity that is the identity of `extremum`.
#[cube]
fn get_identity(#[comptime] extremum: Extremum) -> f32 {
    create_float(comptime!(extremum.value.empty_value().to_bits()))
}

/// The extremum of `a` and `b`, or NaN if either is NaN.
#[cube]
fn select_extremum(
    a: f32,
    b: f32,
    #[comptime] extremum: Extremum,
    #[comptime] config: AccumulatorConfig,
) -> f32 {
    let is_min = comptime!(extremum.value == Statistic::Min);
    if comptime!(config.allows_fast_math) {
        if is_min { min_or_nan(a, b) } else { max_or_nan(a, b) }
    } else if is_min {
        min_nan(a, b)
    } else {
        max_nan(a, b)
    }
}

#[cube]
fn reduce_extremum(
    values: &Sequence<f32>,
    is_selected: &Sequence<bool>,
    #[comptime] extremum: Extremum,
    #[comptime] config: AccumulatorConfig,
) -> f32 {
    let is_min = comptime!(extremum.value == Statistic::Min);
    let mut result = select(is_selected[0usize], values[0usize], get_identity(extremum));
    // One flag for the batch takes fewer instructions than a selection for each value.
    let mut has_nan = is_selected[0usize] && is_nan(values[0usize]);
    #[unroll]
    for i in 1..comptime!(values.len()) {
        let next = if comptime!(config.allows_fast_math) {
            if is_min { min(result, values[i]) } else { max(result, values[i]) }
        } else {
            select_extremum(result, values[i], extremum, config)
        };
        result = select(is_selected[i], next, result);
        if comptime!(config.allows_fast_math) {
            has_nan = has_nan || (is_selected[i] && is_nan(values[i]));
        }
    }
    if comptime!(config.allows_fast_math) {
        result = f32::reinterpret(select(has_nan, NAN_BITS, u32::reinterpret(result)));
    }
    result
}

/// Pairwise summation, whose error grows the least. The number of `terms` is a power of two.
#[cube]
fn sum_pairwise(terms: &Sequence<f32>) -> f32 {
    let (len, mut sums) = (comptime!(terms.len()), terms.clone());
    #[unroll]
    for i in 0..comptime!(len - 1) {
        let sum = sums[comptime!(2 * i)] + sums[comptime!(2 * i + 1)];
        sums.push(sum);
    }
    sums[comptime!(2 * len - 2)]
}

#[cube]
fn scale_all_down(values: &Sequence<f32>, #[comptime] exponent: u32) -> Sequence<f32> {
    let mut scaled = Sequence::<f32>::new();
    #[unroll]
    for i in 0..comptime!(values.len()) {
        scaled.push(scale_down(values[i], exponent));
    }
    scaled
}

/// For the `count` selected `values`: their mean minus `pivot`, and their sum of squared deviations
/// from the mean.
#[cube]
fn compute_moments(
    values: &Sequence<f32>,
    is_selected: &Sequence<bool>,
    pivot: f32,
    count: u32,
) -> (f32, f32) {
    let mut sum = 0.0f32;
    let mut sum_of_squares = 0.0f32;
    #[unroll]
    for i in 0..comptime!(values.len()) {
        let deviation = select(is_selected[i], values[i] - pivot, 0.0f32);
        sum += deviation;
        sum_of_squares += deviation * deviation;
    }
    let offset = sum / f32::cast_from(max(count, 1));
    (offset, sum_of_squares - sum * offset)
}

#[cube]
impl Accumulator {
    /// The accumulator of an empty set.
    pub fn new(#[comptime] config: AccumulatorConfig) -> Accumulator {
        let mut words = Array::<u32>::new(MAX_WORD_COUNT);
        #[unroll]
        for word in 0..MAX_WORD_COUNT {
            words[word] = 0;
        }
        #[unroll]
        for i in 0..2usize {
            let extremum = comptime!(Extremum::ALL[i]);
            words[comptime!(extremum.value as usize)] = u32::reinterpret(get_identity(extremum));
            words[comptime!(extremum.position as usize)] = INVALID_INDEX;
        }
        Accumulator { words, config }
    }

    /// The accumulator of the selected `values`, whose number is a power of two. Its positions are
    /// indices into `values`. Set `is_integer` if all values are integers from 0 to 65,535.
    pub fn from_values(
        values: &Sequence<f32>,
        is_selected: &Sequence<bool>,
        #[comptime] is_integer: bool,
        #[comptime] config: AccumulatorConfig,
    ) -> Accumulator {
        let mut accumulator = Accumulator::new(config);
        let (mut terms, mut pivot) = (Sequence::<f32>::new(), 0.0f32);
        #[unroll]
        for i in 0..comptime!(values.len()) {
            terms.push(select(is_selected[i], values[i], 0.0f32));
            pivot = select(is_selected[i], values[i], pivot);
            accumulator.words[COUNT] += u32::cast_from(is_selected[i]);
            // This tests the bits, because a device may flush subnormals to zero.
            accumulator.words[NONZERO] +=
                u32::cast_from(u32::reinterpret(terms[i]) & 0x7fff_ffff != 0);
        }
        accumulator.initialize_sum(&terms);
        if comptime!(config.tracked.contains(Statistic::Variance)) {
            accumulator.initialize_variance(values, is_selected, pivot);
        }
        #[unroll]
        for i in 0..2usize {
            let extremum = comptime!(Extremum::ALL[i]);
            if comptime!(is_integer && config.tracked.contains(extremum.position)) {
                accumulator.initialize_integer_extremum(values, is_selected, extremum);
            } else if comptime!(config.tracked.contains(extremum.value)) {
                accumulator.initialize_extremum(values, is_selected, extremum);
            }
        }
        accumulator
    }

    fn initialize_sum(&mut self, terms: &Sequence<f32>) {
        let sum = sum_pairwise(terms);
        self.set_float(SUM, sum);
        #[allow(clippy::collapsible_if, reason = "only the outer condition is comptime")]
        if comptime!(self.config.has_scaled(Statistic::Sum)) {
            if !is_finite(sum) {
                let scaled_terms = scale_all_down(terms, TOTAL_SCALE_EXPONENT);
                self.set_float(SCALED_SUM, sum_pairwise(&scaled_terms));
            }
        }
    }

    fn initialize_variance(
        &mut self,
        values: &Sequence<f32>,
        is_selected: &Sequence<bool>,
        pivot: f32,
    ) {
        let count = self.words[COUNT];
        let (offset, m2) = compute_moments(values, is_selected, pivot, count);
        self.set_float(PIVOT, pivot);
        self.set_float(OFFSET, offset);
        self.set_float(M2, m2);
        #[allow(clippy::collapsible_if, reason = "only the outer condition is comptime")]
        if comptime!(self.config.handles_overflow) {
            if !is_finite(m2) {
                let scaled_values = scale_all_down(values, DEVIATION_SCALE_EXPONENT);
                let scaled_pivot = scale_down(pivot, DEVIATION_SCALE_EXPONENT);
                let (scaled_offset, scaled_m2) =
                    compute_moments(&scaled_values, is_selected, scaled_pivot, count);
                self.set_float(SCALED_M2, scaled_m2);
                // The scaled offset cannot overflow, so it shows whether a pixel is not finite. The
                // pivot records that.
                self.set_float(PIVOT, select(is_finite(scaled_offset), pivot, scaled_offset));
            }
        }
    }

    fn initialize_extremum(
        &mut self,
        values: &Sequence<f32>,
        is_selected: &Sequence<bool>,
        #[comptime] extremum: Extremum,
    ) {
        let len = comptime!(values.len());
        let result = reduce_extremum(values, is_selected, extremum, comptime!(self.config));
        self.set_float(comptime!(extremum.value as usize), result);
        if comptime!(self.config.tracked.contains(extremum.position)) {
            let mut index = INVALID_INDEX.runtime();
            if is_nan(result) {
                #[unroll]
                for from_end in 0..len {
                    let i = comptime!(len - 1 - from_end);
                    index = select(is_selected[i] && is_nan(values[i]), comptime!(i as u32), index);
                }
            } else {
                #[unroll]
                for from_end in 0..len {
                    let i = comptime!(len - 1 - from_end);
                    index =
                        select(is_selected[i] && values[i] == result, comptime!(i as u32), index);
                }
            }
            self.words[comptime!(extremum.position as usize)] = index;
        }
    }

    /// Encodes each integer's index in its fraction, which avoids the search for the position.
    fn initialize_integer_extremum(
        &mut self,
        values: &Sequence<f32>,
        is_selected: &Sequence<bool>,
        #[comptime] extremum: Extremum,
    ) {
        let is_min = comptime!(extremum.value == Statistic::Min);
        let scale = comptime!(values.len() as f32 * if is_min { 1.0 } else { -1.0 });
        let mut keys = Sequence::<f32>::new();
        #[unroll]
        for i in 0..comptime!(values.len()) {
            keys.push(values[i] + f32::new(comptime!(i as f32 / scale)));
        }
        let key = reduce_extremum(&keys, is_selected, extremum, comptime!(self.config));
        // Without `abs`, rounding up to zero would give -0.
        let value = if is_min { key.floor() } else { key.ceil().abs() };
        if self.words[COUNT] > 0 {
            self.set_float(comptime!(extremum.value as usize), value);
            self.words[comptime!(extremum.position as usize)] =
                u32::cast_from((key - value) * f32::new(scale));
        }
    }

    /// The index of the first pixel that has the value of `extremum`, or [`INVALID_INDEX`].
    pub fn get_position(&self, #[comptime] extremum: Extremum) -> u32 {
        self.words[comptime!(extremum.position as usize)]
    }

    pub fn set_position(&mut self, #[comptime] extremum: Extremum, index: u32) {
        self.words[comptime!(extremum.position as usize)] = index;
    }

    fn get_float(&self, #[comptime] word: usize) -> f32 {
        f32::reinterpret(self.words[word])
    }

    fn set_float(&mut self, #[comptime] word: usize, value: f32) {
        self.words[word] = u32::reinterpret(value);
    }

    /// The total in `word` divided by 2⁴⁰, whether or not it has overflowed.
    fn get_scaled_total(&self, #[comptime] word: usize, #[comptime] scaled_word: usize) -> f32 {
        let total = self.get_float(word);
        select(
            is_finite(total),
            scale_down(total, TOTAL_SCALE_EXPONENT),
            self.get_float(scaled_word),
        )
    }

    /// Adds the pixels of `other`. Of equal extrema, the lower position is kept.
    pub fn merge(&mut self, other: &Accumulator) {
        if comptime!(self.config.tracked.contains(Statistic::Variance)) {
            self.merge_variance(other);
        }
        self.merge_sum(other);
        self.words[COUNT] += other.words[COUNT];
        self.words[NONZERO] += other.words[NONZERO];
        #[unroll]
        for i in 0..2usize {
            let extremum = comptime!(Extremum::ALL[i]);
            let word = comptime!(extremum.value as usize);
            let (value, other_value) = (self.get_float(word), other.get_float(word));
            let result = select_extremum(value, other_value, extremum, comptime!(self.config));
            let is_number = !is_nan(result);
            let index = select(
                is_nan(value) || (is_number && value == result),
                self.get_position(extremum),
                INVALID_INDEX,
            );
            let other_index = select(
                is_nan(other_value) || (is_number && other_value == result),
                other.get_position(extremum),
                INVALID_INDEX,
            );
            self.set_float(word, result);
            self.set_position(extremum, min(index, other_index));
        }
    }

    fn merge_sum(&mut self, other: &Accumulator) {
        let sum = self.get_float(SUM) + other.get_float(SUM);
        #[allow(clippy::collapsible_if, reason = "only the outer condition is comptime")]
        if comptime!(self.config.has_scaled(Statistic::Sum)) {
            if !is_finite(sum) {
                let scaled_sum = self.get_scaled_total(SUM, SCALED_SUM)
                    + other.get_scaled_total(SUM, SCALED_SUM);
                self.set_float(SCALED_SUM, scaled_sum);
            }
        }
        self.set_float(SUM, sum);
    }

    /// The pairwise update of Chan, Golub and LeVeque. Pivots are pixel values, so a large common
    /// offset cancels exactly.
    fn merge_variance(&mut self, other: &Accumulator) {
        let (count, other_count) = (self.words[COUNT], other.words[COUNT]);
        if count == 0 {
            self.words[PIVOT] = other.words[PIVOT];
            self.words[OFFSET] = other.words[OFFSET];
            self.words[M2] = other.words[M2];
            self.words[SCALED_M2] = other.words[SCALED_M2];
        } else if other_count > 0 {
            let (pivot, other_pivot) = (self.get_float(PIVOT), other.get_float(PIVOT));
            let delta = (other_pivot - pivot) + (other.get_float(OFFSET) - self.get_float(OFFSET));
            let weight = f32::cast_from(other_count) / f32::cast_from(count + other_count);
            let shift = delta * weight;
            let m2 =
                self.get_float(M2) + other.get_float(M2) + delta * shift * f32::cast_from(count);
            #[allow(clippy::collapsible_if, reason = "only the outer condition is comptime")]
            if comptime!(self.config.handles_overflow) {
                if !is_finite(m2) {
                    let scaled_delta = scale_down(delta, DEVIATION_SCALE_EXPONENT);
                    let scaled_m2 = self.get_scaled_total(M2, SCALED_M2)
                        + other.get_scaled_total(M2, SCALED_M2)
                        + scaled_delta * scaled_delta * weight * f32::cast_from(count);
                    self.set_float(SCALED_M2, scaled_m2);
                    self.set_float(PIVOT, select(is_finite(other_pivot), pivot, other_pivot));
                }
            }
            self.set_float(OFFSET, self.get_float(OFFSET) + shift);
            self.set_float(M2, m2);
        }
    }

    /// The bits of `statistic`, which must be tracked or follow from the tracked statistics.
    pub fn finalize(&self, #[comptime] statistic: Statistic) -> u32 {
        if comptime!(statistic == Statistic::Sum) {
            self.finalize_sum()
        } else if comptime!(statistic == Statistic::Mean) {
            self.finalize_mean()
        } else if comptime!(statistic == Statistic::Variance) {
            self.finalize_variance()
        } else {
            self.words[comptime!(statistic as usize)]
        }
    }

    fn finalize_sum(&self) -> u32 {
        let mut bits = self.words[SUM];
        if comptime!(self.config.handles_overflow) {
            let scaled_sum = self.get_float(SCALED_SUM);
            let rescaled = scale_up_to_bits(scaled_sum, TOTAL_SCALE_EXPONENT, INFINITY_BITS);
            bits = select(is_finite(self.get_float(SUM)), bits, rescaled);
        }
        bits
    }

    fn finalize_mean(&self) -> u32 {
        let mut bits = self.divide_by_count(SUM);
        if comptime!(self.config.handles_overflow) {
            // The mean of finite values is finite, even if the quotient rounds up.
            let scaled_mean = f32::reinterpret(self.divide_by_count(SCALED_SUM));
            let rescaled = scale_up_to_bits(scaled_mean, TOTAL_SCALE_EXPONENT, MAX_FINITE_BITS);
            bits = select(is_finite(self.get_float(SUM)), bits, rescaled);
        }
        bits
    }

    /// NaN if a pixel is not finite. `M2` does not show that, because CubeCL simplifies the pivot's
    /// own deviation to zero.
    fn finalize_variance(&self) -> u32 {
        let bits = self.divide_by_count(M2);
        if comptime!(self.config.handles_overflow) {
            let scaled = f32::reinterpret(self.divide_by_count(SCALED_M2));
            let rescaled = scale_up_to_bits(scaled, TOTAL_SCALE_EXPONENT, INFINITY_BITS);
            let rescaled = select(is_finite(scaled), rescaled, INFINITY_BITS);
            let variance = select(is_finite(self.get_float(M2)), bits, rescaled);
            select(is_finite(self.get_float(PIVOT)), variance, NAN_BITS)
        } else {
            select(is_finite(self.get_float(PIVOT) + self.get_float(OFFSET)), bits, NAN_BITS)
        }
    }

    fn divide_by_count(&self, #[comptime] word: usize) -> u32 {
        let count = self.words[COUNT];
        select(count == 0, NAN_BITS, u32::reinterpret(self.get_float(word) / f32::cast_from(count)))
    }

    /// Writes entry `index` of an array of `len` accumulators, which has one section for each word.
    pub fn store(&self, memory: &mut [u32], index: usize, len: usize) {
        #[unroll]
        for i in 0..comptime!(self.config.word_count()) {
            memory[i * len + index] = self.words[comptime!(self.config.list_words()[i])];
        }
    }

    /// Reads what [`store`](Self::store) wrote.
    pub fn load(
        memory: &[u32],
        index: usize,
        len: usize,
        #[comptime] config: AccumulatorConfig,
    ) -> Accumulator {
        let mut accumulator = Accumulator::new(config);
        #[unroll]
        for i in 0..comptime!(config.word_count()) {
            accumulator.words[comptime!(config.list_words()[i])] = memory[i * len + index];
        }
        accumulator
    }

    /// Tree reduction of the accumulators of a unit group, in a fixed order. Rank 0 holds the result.
    ///
    /// `group_size` is a power of two, and consecutive ranks are `rank_stride` units apart. A unit
    /// whose `rank` is `group_size` or more takes no part. `shared` has `config.word_count()` words
    /// for each unit, and may be reused afterwards. This has barriers, so all units must call it.
    pub fn merge_group(
        &mut self,
        shared: &mut [u32],
        rank: usize,
        group_size: usize,
        rank_stride: usize,
    ) {
        let (unit, unit_count) = (UNIT_POS as usize, CUBE_DIM as usize);
        let mut half = group_size / 2;
        while half > 0 {
            if rank >= half && rank < 2 * half {
                self.store(shared, unit, unit_count);
            }
            sync_cube();
            if rank < half {
                let partner = unit + half * rank_stride;
                self.merge(&Accumulator::load(
                    &*shared,
                    partner,
                    unit_count,
                    comptime!(self.config),
                ));
            }
            half /= 2;
        }
        sync_cube();
    }
}
