//! The accumulators of many outputs as a structure of arrays. Each step adds one pixel to each lane.

use bytemuck::{Pod, cast};
use imgproc_plan::ops::reduce::{Statistic, StatisticSet};

use super::accumulator::{Accumulator, EXTREMUM_SIGNS, replaces_maximum};
use super::run::Moments;
use crate::primitives::sample::Sample;

/// With twice as many, the arrays for a sum and both extrema would not fit the L1 cache.
pub const MAX_LANE_COUNT: usize = 1024;

/// The number of pixels that a lane sums in f32, which bounds the error.
pub const DEFAULT_FLUSH_INTERVAL: i32 = 16;

/// Each array has a value for each lane.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct LaneAccumulators {
    counts: [u32; MAX_LANE_COUNT],
    sums: [f64; MAX_LANE_COUNT],
    /// The sum of the pixels since the last flush to `sums`.
    pending_sums: [f32; MAX_LANE_COUNT],
    nonzero_counts: [u32; MAX_LANE_COUNT],
    /// The first pixel.
    pivots: [f32; MAX_LANE_COUNT],
    /// The sums of the deviations from the pivot, and of their squares.
    deviation_sums: [[f64; MAX_LANE_COUNT]; 2],
    extrema: [[f32; MAX_LANE_COUNT]; 2],
    positions: [[i32; MAX_LANE_COUNT]; 2],
}

impl LaneAccumulators {
    /// Resets the first `lane_count` lanes.
    #[inline(always)]
    pub fn clear(&mut self, lane_count: usize) {
        for lane in 0..lane_count.min(MAX_LANE_COUNT) {
            (self.counts[lane], self.nonzero_counts[lane]) = (0, 0);
            (self.sums[lane], self.pending_sums[lane]) = (0.0, 0.0);
            for i in 0..2 {
                self.deviation_sums[i][lane] = 0.0;
                (self.extrema[i][lane], self.positions[i][lane]) = (f32::NEG_INFINITY, -1);
            }
        }
    }

    /// Adds pixel `pixel_index` of each selected lane. The f32 sums are flushed to f64 at every
    /// `flush_interval` pixels, a power of two.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "a lane is an index into many arrays")]
    pub fn accumulate(
        &mut self,
        values: &[impl Sample],
        is_selected: impl Fn(usize) -> bool,
        pixel_index: i32,
        flush_interval: i32,
        tracked: StatisticSet,
    ) {
        use Statistic::*;
        let (lane_count, blend) = (values.len().min(MAX_LANE_COUNT), OpaqueBlend::new());
        let get_value = |lane: usize| values[lane].widen();
        if tracked.contains(Sum) {
            for lane in 0..lane_count {
                self.pending_sums[lane] += if is_selected(lane) { get_value(lane) } else { 0.0 };
            }
            if (pixel_index + 1) & (flush_interval - 1) == 0 {
                for lane in 0..lane_count {
                    self.sums[lane] += f64::from(std::mem::take(&mut self.pending_sums[lane]));
                }
            }
        }
        if tracked.contains(Variance) {
            for lane in 0..lane_count {
                let pivot =
                    if self.counts[lane] == 0 { get_value(lane) } else { self.pivots[lane] };
                let deviation = f64::from(get_value(lane)) - f64::from(pivot);
                let deviation = if is_selected(lane) { deviation } else { 0.0 };
                self.pivots[lane] = pivot;
                self.deviation_sums[0][lane] += deviation;
                self.deviation_sums[1][lane] += deviation * deviation;
            }
        }
        if tracked.contains(Count) {
            for lane in 0..lane_count {
                self.counts[lane] += u32::from(is_selected(lane));
            }
        }
        if tracked.contains(Nonzero) {
            for lane in 0..lane_count {
                self.nonzero_counts[lane] +=
                    u32::from(is_selected(lane) & (get_value(lane) != 0.0));
            }
        }
        for (i, [extremum, position]) in [[Min, MinAt], [Max, MaxAt]].into_iter().enumerate() {
            let (maxima, positions) = (&mut self.extrema[i], &mut self.positions[i]);
            if tracked.contains(position) {
                for lane in 0..lane_count {
                    let (value, is_first) =
                        (EXTREMUM_SIGNS[i] * get_value(lane), positions[lane] < 0);
                    let replaces =
                        is_selected(lane) & (replaces_maximum(value, maxima[lane]) | is_first);
                    blend.assign_if(&mut maxima[lane], value, replaces);
                    blend.assign_if(&mut positions[lane], pixel_index, replaces);
                }
            } else if tracked.contains(extremum) {
                for lane in 0..lane_count {
                    let value = EXTREMUM_SIGNS[i] * get_value(lane);
                    let replaces = is_selected(lane) & replaces_maximum(value, maxima[lane]);
                    blend.assign_if(&mut maxima[lane], value, replaces);
                }
            }
        }
    }

    /// Whether the sums of the first `lane_count` lanes are all finite.
    #[inline(always)]
    pub fn has_finite_sums(&self, lane_count: usize) -> bool {
        let sums = self.sums.iter().zip(&self.pending_sums).take(lane_count);
        sums.fold(true, |all, (sum, pending_sum)| all & sum.is_finite() & pending_sum.is_finite())
    }

    #[inline(always)]
    pub fn get_accumulator(&self, lane: usize) -> Accumulator {
        let lane = lane % MAX_LANE_COUNT;
        let (count, pivot) = (self.counts[lane], f64::from(self.pivots[lane]));
        let [sum, sum_of_squares] = [self.deviation_sums[0][lane], self.deviation_sums[1][lane]];
        let offset = sum / f64::from(count);
        let moments = Moments { mean: pivot + offset, m2: sum_of_squares - offset * sum };
        Accumulator {
            count,
            sum: self.sums[lane] + f64::from(self.pending_sums[lane]),
            nonzero_count: self.nonzero_counts[lane],
            moments: if count > 0 { moments } else { Moments::EMPTY },
            extrema: [
                (self.extrema[0][lane].into(), self.positions[0][lane]),
                (self.extrema[1][lane].into(), self.positions[1][lane]),
            ],
        }
    }
}

/// A bit mask of all ones that is opaque to the compiler. Without it, the compiler emits masked stores,
/// which on AMD's AVX2 take several times as long as a blend and a full store.
#[derive(Clone, Copy)]
struct OpaqueBlend(u32);

impl OpaqueBlend {
    #[inline(always)]
    fn new() -> Self {
        Self(std::hint::black_box(u32::MAX))
    }

    /// Sets a 32-bit `target` to `value` if `condition` holds.
    #[inline(always)]
    fn assign_if<T: Pod>(self, target: &mut T, value: T, condition: bool) {
        let (old, mask): (u32, _) = (cast(*target), if condition { self.0 } else { 0 });
        *target = cast(old ^ ((old ^ cast::<T, u32>(value)) & mask));
    }
}
