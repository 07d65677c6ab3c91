//! Vectorized reductions of one contiguous run of pixels.

use std::convert::identity;

/// Each lane then adds at most 64 values, which bounds the error of a sum.
pub const MAX_RUN_LEN: usize = 4096;
const LANE_COUNT: usize = 64;

/// A run whose f32 sum overflows is summed again with this factor, with which no run overflows.
const SUM_SCALE: f32 = 0.5 / MAX_RUN_LEN as f32;

/// The same for the sum of squares: 2⁻⁷². Scaled deviations are below 2⁵⁷, and a run has 2¹² of them.
const DEVIATION_SCALE: f32 = 1.0 / (1u128 << 72) as f32;

/// The sum of `term` over `values`, in independent lanes so that it vectorizes.
#[inline(always)]
fn sum_terms(values: &[f32], term: impl Fn(f32) -> f32 + Copy) -> f32 {
    // Each step has its own constant width, which keeps the lanes in registers.
    let (lanes, tail) = add_chunks([0.0; LANE_COUNT], values, term);
    let (lanes, tail) = add_chunks(add_chunks([0.0; 16], &lanes, identity).0, tail, term);
    let (lanes, tail) = add_chunks(add_chunks([0.0; 4], &lanes, identity).0, tail, term);
    add_chunks(add_chunks([0.0], &lanes, identity).0, tail, term).0[0]
}

/// Adds each complete chunk of `values` to `lanes`. Returns the lanes and the remaining values.
#[inline(always)]
fn add_chunks<const N: usize>(
    mut lanes: [f32; N],
    values: &[f32],
    term: impl Fn(f32) -> f32,
) -> ([f32; N], &[f32]) {
    let (chunks, tail) = values.as_chunks::<N>();
    for chunk in chunks {
        for lane in 0..N {
            lanes[lane] += term(chunk[lane]);
        }
    }
    (lanes, tail)
}

/// The corrected two-pass algorithm, applied to `transform` of each value.
#[inline(always)]
fn compute_moments(values: &[f32], transform: impl Fn(f32) -> f32 + Copy) -> Moments {
    let (first, len) = (transform(values[0]), values.len() as f64);
    let pivot = first + sum_terms(values, |value| transform(value) - first) / len as f32;
    let get_deviation = |value| transform(value) - pivot;
    let offset = f64::from(sum_terms(values, get_deviation)) / len;
    let sum_of_squares = sum_terms(values, |value| get_deviation(value) * get_deviation(value));
    Moments {
        mean: f64::from(pivot) + offset,
        m2: f64::from(sum_of_squares) - offset * offset * len,
    }
}

/// The sum of each channel of at most [`MAX_RUN_LEN`] pixels with 2 to 4 interleaved channels.
#[inline(always)]
pub fn sum_channels(bytes: &[u8], channel_count: usize) -> [u32; 4] {
    // A multiple of each channel count and of the vector size, large enough that no u16 lane overflows.
    const LANE_COUNT: usize = 96;
    let (mut lanes, (chunks, tail)) = ([0u16; LANE_COUNT], bytes.as_chunks::<LANE_COUNT>());
    for chunk in chunks {
        for lane in 0..LANE_COUNT {
            lanes[lane] += u16::from(chunk[lane]);
        }
    }
    lanes.iter_mut().zip(tail).for_each(|(lane, &byte)| *lane += u16::from(byte));
    let mut sums = [0; 4];
    for pixel in lanes.chunks_exact(channel_count) {
        sums.iter_mut().zip(pixel).for_each(|(sum, &lane)| *sum += u32::from(lane));
    }
    sums
}

/// `Iterator::position`, but it tests a whole vector at a time.
#[inline(always)]
fn find_first<T: Copy>(values: &[T], is_match: impl Fn(T) -> bool) -> Option<usize> {
    let has_match = |chunk: &[T]| chunk.iter().fold(false, |any, &value| any | is_match(value));
    let start = values.chunks(LANE_COUNT).position(has_match)? * LANE_COUNT;
    Some(start + values[start..].iter().position(|&value| is_match(value))?)
}

#[derive(Clone, Copy)]
pub struct Moments {
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub m2: f64,
}

impl Moments {
    pub const EMPTY: Self = Self { mean: 0.0, m2: 0.0 };
}

/// From 1 to [`MAX_RUN_LEN`] values, which are reduced in their own type.
pub trait Run {
    fn value_count(&self) -> usize;
    fn compute_sum(&self) -> f64;
    fn count_nonzero(&self) -> usize;
    fn compute_moments(&self) -> Moments;
    /// The negated minimum and the maximum. Both are NaN if any value is.
    fn compute_extrema(&self) -> [f64; 2];
    /// The index of the first value that equals `value` or is NaN.
    fn find_value(&self, value: f64) -> Option<usize>;
}

impl Run for [f32] {
    fn value_count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn compute_sum(&self) -> f64 {
        match sum_terms(self, identity) {
            sum if sum.is_finite() => sum.into(),
            _ => f64::from(sum_terms(self, |value| value * SUM_SCALE)) / f64::from(SUM_SCALE),
        }
    }

    #[inline(always)]
    fn count_nonzero(&self) -> usize {
        self.iter().map(|&value| u32::from(value != 0.0)).sum::<u32>() as usize
    }

    #[inline(always)]
    fn compute_moments(&self) -> Moments {
        let moments = compute_moments(self, identity);
        if moments.m2.is_finite() {
            return moments;
        }
        let Moments { mean, m2 } = compute_moments(self, |value| value * DEVIATION_SCALE);
        let scale = f64::from(DEVIATION_SCALE);
        Moments { mean: mean / scale, m2: m2 / (scale * scale) }
    }

    #[inline(always)]
    fn compute_extrema(&self) -> [f64; 2] {
        // This maps floats to integers in the same order, and back. NaNs sort beyond the infinities,
        // so they need no comparison of their own.
        let to_ordered = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
        let (mut min, mut max) = (i32::MAX, i32::MIN);
        for key in self.iter().map(|value| to_ordered(value.to_bits() as i32)) {
            (min, max) = (min.min(key), max.max(key));
        }
        let [min, max] = [min, max].map(|key| f32::from_bits(to_ordered(key) as u32));
        if min.is_nan() || max.is_nan() { [f64::NAN; 2] } else { [(-min).into(), max.into()] }
    }

    #[inline(always)]
    fn find_value(&self, value: f64) -> Option<usize> {
        find_first(self, |other| (other == value as f32) | other.is_nan())
    }
}

impl Run for [f64] {
    fn value_count(&self) -> usize {
        self.len()
    }

    fn compute_sum(&self) -> f64 {
        self.chunks(LANE_COUNT).map(|chunk| chunk.iter().sum::<f64>()).sum()
    }

    fn count_nonzero(&self) -> usize {
        self.iter().filter(|&&value| value != 0.0).count()
    }

    fn compute_moments(&self) -> Moments {
        let mean =
            self[0] + self.iter().map(|value| value - self[0]).sum::<f64>() / self.len() as f64;
        Moments { mean, m2: self.iter().map(|value| (value - mean) * (value - mean)).sum() }
    }

    fn compute_extrema(&self) -> [f64; 2] {
        if self.iter().any(|value| value.is_nan()) {
            return [f64::NAN; 2];
        }
        [
            -self.iter().copied().fold(self[0], f64::min),
            self.iter().copied().fold(self[0], f64::max),
        ]
    }

    fn find_value(&self, value: f64) -> Option<usize> {
        find_first(self, |other| (other == value) | other.is_nan())
    }
}

impl Run for [u8] {
    fn value_count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn compute_sum(&self) -> f64 {
        // Pairs of bytes need no widening, and a u16 lane holds its part of a run.
        let (mut lanes, (chunks, tail)) =
            ([0u16; LANE_COUNT], self.as_chunks::<{ 2 * LANE_COUNT }>());
        for chunk in chunks {
            let pairs: [u16; LANE_COUNT] = bytemuck::cast(*chunk);
            for lane in 0..LANE_COUNT {
                lanes[lane] += (pairs[lane] & 0xff) + (pairs[lane] >> 8);
            }
        }
        let tail_sum = tail.iter().map(|&byte| u16::from(byte)).sum::<u16>();
        lanes.iter().fold(u32::from(tail_sum), |sum, &lane| sum + u32::from(lane)).into()
    }

    #[inline(always)]
    fn count_nonzero(&self) -> usize {
        self.iter().map(|&byte| u16::from(byte != 0)).sum::<u16>().into()
    }

    #[inline(always)]
    fn compute_moments(&self) -> Moments {
        let (sum, len) = (self.compute_sum(), self.len() as f64);
        let sum_of_squares =
            f64::from(self.iter().map(|&byte| u32::from(byte).pow(2)).sum::<u32>());
        Moments { mean: sum / len, m2: (sum_of_squares * len - sum * sum) / len }
    }

    #[inline(always)]
    fn compute_extrema(&self) -> [f64; 2] {
        let (min, max) =
            self.iter().fold((u8::MAX, 0), |(min, max), &byte| (min.min(byte), max.max(byte)));
        [-f64::from(min), max.into()]
    }

    #[inline(always)]
    fn find_value(&self, value: f64) -> Option<usize> {
        find_first(self, |byte| byte == value as u8)
    }
}
