//! The kernels that find the next digit of each target, and that interpolate between two targets.

use cubecl::prelude::*;

use super::count::load_prefixes;
use super::keys::{Digit, TARGET_COUNT, decode_key, find_histogram};
use crate::device::types::{F64, Record};
use crate::primitives::wide::{Wide, add_wide, create_wide, multiply_words};

pub const UNITS_PER_CUBE: usize = 256;
const UNITS_PER_TARGET: usize = UNITS_PER_CUBE / TARGET_COUNT;

/// A probability in fixed point, with 64 fraction bits.
#[derive(CubeType, CubeLaunch)]
pub struct Probability {
    whole: u32,
    high: u32,
    low: u32,
}

pub fn bind_probability(probability: f64) -> ProbabilityLaunch {
    let bits = (probability * 2f64.powi(64)) as u128;
    ProbabilityLaunch { whole: (bits >> 64) as u32, high: (bits >> 32) as u32, low: bits as u32 }
}

#[cube]
impl Probability {
    /// The integer part and the fraction of the product with `factor`.
    fn multiply(&self, factor: u32) -> (u32, Wide) {
        let low = multiply_words(factor, self.low);
        let high =
            add_wide(multiply_words(factor, self.high), create_wide(low.extract(1usize), 0u32));
        (
            factor * self.whole + high.extract(1usize),
            create_wide(low.extract(0usize), high.extract(0usize)),
        )
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct SelectParams {
    pub digit: Digit,
    pub probabilities: Sequence<Probability>,
    pub image_count: usize,
    pub counters_per_image: usize,
    /// The index of the first of this launch's quantiles, and the number of quantiles of an image.
    pub first_quantile: usize,
    pub quantile_count: usize,
    pub is_first_pass: u32,
}

/// The two neighbours of each quantile, as f32 or f64, and the weight of the second.
#[derive(CubeType, CubeLaunch)]
pub struct Neighbours {
    pub values: Box<[u32]>,
    pub fractions: Box<[Wide]>,
}

/// A cube has one image, and a group of its units one target.
///
/// 1. Each unit sums a range of the bins of its target's histogram.
/// 2. In the first pass, it derives the target's rank from the total.
/// 3. The unit whose range has that rank finds its bin, and appends the bin to the prefix. It also
///    stores the prefix as a value, which the last pass completes, or NaN.
/// 4. The cube clears the histograms in `counts` for the next pass.
///
/// There are barriers between the steps.
#[cube(launch, address_type = "dynamic")]
pub fn select_digits_kernel(
    params: &SelectParams,
    counts: &mut [u32],
    targets: &mut [Record],
    neighbours: &mut Neighbours,
    #[comptime] elem: ElemType,
) {
    if CUBE_POS >= params.image_count {
        terminate!();
    }
    let mut partial_sums = Shared::<[u32]>::new_slice(UNITS_PER_CUBE);
    let (unit, digit, image_start) =
        (UNIT_POS as usize, &params.digit, CUBE_POS * params.counters_per_image);
    let (target, lane) = (unit / UNITS_PER_TARGET, unit % UNITS_PER_TARGET);
    let mut record = targets[CUBE_POS * TARGET_COUNT + target];
    let prefix = digit.get_prefix(create_wide(record.extract(0usize), record.extract(1usize)));
    let histogram = find_histogram(&load_prefixes(&*targets, CUBE_POS, digit), prefix, elem);
    let (start, has_nan) = (image_start + 1 + histogram * digit.bin_count, counts[image_start] > 0);
    let bins_per_unit = digit.bin_count.div_ceil(UNITS_PER_TARGET);
    let (first_bin, end_bin) =
        (lane * bins_per_unit, min((lane + 1) * bins_per_unit, digit.bin_count));
    let mut sum = 0u32;
    for bin in first_bin..end_bin {
        sum += counts[start + bin];
    }
    partial_sums[unit] = sum;
    sync_storage();
    sync_cube();

    let mut preceding_count = 0u32;
    let mut total = 0u32;
    for other in 0..min(UNITS_PER_TARGET.runtime(), digit.bin_count) {
        let count = partial_sums[unit - lane + other];
        preceding_count += select(other < lane, count, 0u32);
        total += count;
    }
    let quantile = params.first_quantile + target / 2;
    let output_index = CUBE_POS * params.quantile_count + quantile;
    let mut rank = record.extract(2usize);
    if params.is_first_pass != 0 {
        let last_rank = max(total, 1u32) - 1;
        #[unroll]
        for index in 0..comptime!(TARGET_COUNT / 2) {
            let (lower_rank, fraction) = params.probabilities[index].multiply(last_rank);
            if index == target / 2 {
                rank = min(lower_rank + target as u32 % 2, last_rank);
                if lane == 0 && target % 2 == 0 && quantile < params.quantile_count {
                    neighbours.fractions[output_index] = fraction;
                }
            }
        }
    }
    // A rank before this unit's range wraps.
    let mut remaining = rank - preceding_count;
    if select(total == 0, lane == 0, remaining < sum) {
        let mut bin = first_bin;
        while total > 0 && remaining >= counts[start + bin] {
            remaining -= counts[start + bin];
            bin += 1;
        }
        let key = digit.append_bin(prefix, bin);
        record.insert(0usize, key.extract(0usize));
        record.insert(1usize, key.extract(1usize));
        record.insert(2usize, remaining);
        targets[CUBE_POS * TARGET_COUNT + target] = record;
        if quantile < params.quantile_count {
            let value = decode_key(key, elem);
            let high = select(has_nan || total == 0, 0x7fff_ffffu32, value.extract(1usize));
            let index = 2 * output_index + target % 2;
            if comptime!(elem == F64) {
                neighbours.values[2 * index] = value.extract(0usize);
                neighbours.values[2 * index + 1] = high;
            } else {
                neighbours.values[index] = high;
            }
        }
    }
    sync_storage();
    sync_cube();

    for index in range_stepped(unit, TARGET_COUNT * digit.bin_count, UNITS_PER_CUBE) {
        counts[image_start + 1 + index] = 0;
    }
}

/// Each unit interpolates one quantile between its neighbours.
#[cube(launch, address_type = "dynamic")]
pub fn interpolate_neighbours_kernel<F: Float>(
    values: &[F],
    fractions: &[Wide],
    output: &mut [F],
    len: usize,
    #[define(F)] _elem: ElemType,
) {
    if ABSOLUTE_POS < len {
        let (low, high, bits) =
            (values[2 * ABSOLUTE_POS], values[2 * ABSOLUTE_POS + 1], fractions[ABSOLUTE_POS]);
        let scale = F::new(1.0f32 / 4_294_967_296.0f32);
        let fraction = (F::cast_from(bits.extract(1usize))
            + F::cast_from(bits.extract(0usize)) * scale)
            * scale;
        let value = low * (F::new(1.0f32) - fraction) + high * fraction;
        output[ABSOLUTE_POS] = select(low == high || fraction == F::new(0.0f32), low, value);
    }
}
