//! Running statistics of one output value. Runs are summed in f32, and their totals in f64.

use imgproc_plan::ops::reduce::{Statistic, StatisticSet};

use super::run::{Moments, Run};

#[derive(Clone, Copy)]
pub struct Accumulator {
    pub count: u32,
    pub sum: f64,
    pub nonzero_count: u32,
    pub moments: Moments,
    /// The negated minimum and the maximum, each with the index of its first pixel or -1.
    pub extrema: [(f64, i32); 2],
}

/// The factors that turn the search for the minimum and for the maximum into a search for a maximum.
pub const EXTREMUM_SIGNS: [f32; 2] = [-1.0, 1.0];

/// Whether a later `value` replaces the running `maximum`. The first NaN replaces every number.
#[inline(always)]
#[allow(clippy::eq_op, reason = "only NaN differs from itself, and no trait has `is_nan`")]
pub fn replaces_maximum<F: PartialOrd>(value: F, maximum: F) -> bool {
    (value > maximum) | ((value != value) & (maximum == maximum))
}

impl Accumulator {
    pub const EMPTY: Self = Self {
        count: 0,
        sum: 0.0,
        nonzero_count: 0,
        moments: Moments::EMPTY,
        extrema: [(f64::NEG_INFINITY, -1); 2],
    };

    /// Adds a run of later pixels. `to_pixel_index` maps an index into `values`.
    #[inline(always)]
    pub fn accumulate(
        &mut self,
        values: &(impl Run + ?Sized),
        to_pixel_index: impl Fn(usize) -> usize,
        tracked: StatisticSet,
    ) {
        let mut run = Self { count: values.value_count() as u32, ..Self::EMPTY };
        if run.count == 0 {
            return;
        }
        if tracked.contains(Statistic::Sum) {
            run.sum = values.compute_sum();
        }
        if tracked.contains(Statistic::Nonzero) {
            run.nonzero_count = values.count_nonzero() as u32;
        }
        if tracked.contains(Statistic::Variance) {
            run.moments = values.compute_moments();
        }
        if tracked.contains(Statistic::Min) || tracked.contains(Statistic::Max) {
            let extrema = values.compute_extrema();
            for (i, position) in [Statistic::MinAt, Statistic::MaxAt].into_iter().enumerate() {
                run.extrema[i].0 = extrema[i];
                if tracked.contains(position) && self.is_extremum_replaced(i, extrema[i]) {
                    let index = values.find_value(f64::from(EXTREMUM_SIGNS[i]) * extrema[i]);
                    run.extrema[i].1 =
                        to_pixel_index(index.expect("a run contains its extrema")) as i32;
                }
            }
        }
        self.merge(&run);
    }

    #[inline(always)]
    fn is_extremum_replaced(&self, extremum_index: usize, value: f64) -> bool {
        let (maximum, pixel_index) = self.extrema[extremum_index];
        replaces_maximum(value, maximum) || (pixel_index < 0 && value == maximum)
    }

    /// Adds the accumulator of later pixels, with the pairwise update of Chan, Golub and LeVeque.
    #[inline(always)]
    pub fn merge(&mut self, later: &Self) {
        let (Moments { mean, m2 }, count) = (self.moments, self.count + later.count);
        let delta = later.moments.mean - mean;
        let shift = delta * (f64::from(later.count) / f64::from(count.max(1)));
        self.moments = Moments {
            mean: mean + shift,
            m2: m2 + later.moments.m2 + delta * (shift * f64::from(self.count)),
        };
        self.count = count;
        self.sum += later.sum;
        self.nonzero_count += later.nonzero_count;
        for i in 0..2 {
            if self.is_extremum_replaced(i, later.extrema[i].0) {
                self.extrema[i] = later.extrema[i];
            }
        }
    }

    /// The value of a requested float `statistic`.
    #[inline(always)]
    pub fn finalize_float(&self, statistic: Statistic) -> f64 {
        match statistic {
            Statistic::Sum => self.sum,
            Statistic::Mean => self.sum / f64::from(self.count),
            Statistic::Variance => self.moments.m2 / f64::from(self.count),
            Statistic::Min => -self.extrema[0].0,
            Statistic::Max => self.extrema[1].0,
            other => unreachable!("the CPU accumulator has no {other:?}"),
        }
    }

    /// The 32 bits of a requested `statistic`. A position is a pixel index in row-major order.
    #[inline(always)]
    pub fn finalize(&self, statistic: Statistic) -> u32 {
        match statistic {
            Statistic::MinAt => self.extrema[0].1 as u32,
            Statistic::MaxAt => self.extrema[1].1 as u32,
            Statistic::Nonzero => self.nonzero_count,
            Statistic::Count => self.count,
            other => (self.finalize_float(other) as f32).to_bits(),
        }
    }
}
