//! Uniform histogram bins, whose edges are computed in exact arithmetic.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The maximum number of bins. Up to this count, an f32 estimate of a value's bin has an error of
/// less than half a bin.
pub const MAX_BINS: usize = 1 << 20;

/// Within these bounds, no step of that estimate overflows.
const MAX_RANGE_MAGNITUDE: f64 = 1e37;
const MIN_BIN_WIDTH: f64 = 1e-30;

/// Uniform bins over a range. Each bin includes its lower edge, and the last bin also includes its
/// upper edge.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{Bins, prelude::*};
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.25, 1.0, 1.01]], &device);
/// let quarters = Histogram { bins: Bins { count: 4, range: [0.0, 1.0] }, is_volume: false };
/// assert_eq!(quarters.forward(row).into_data(), TensorData::from([[0, 1, 0, 1]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bins {
    /// The number of bins, from 1 to [`MAX_BINS`].
    pub count: usize,
    /// The lowest and the highest value that is counted.
    pub range: [f64; 2],
}

/// Validated [`Bins`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HistogramPlan {
    /// The number of bins.
    pub bin_count: usize,
    range_bits: [u64; 2],
}

/// The lookup table for the bin of a value that is at least the first edge and less than the last.
///
/// `(value - edges[0]) * scale + offset`, rounded down, is the index of the lower or the upper edge
/// of that bin. A comparison with that edge selects the bin.
pub struct BinEdges<F = f32> {
    /// For each bin, the smallest `F` at or above its lower edge; then the smallest `F` above the range.
    pub edges: Vec<F>,
    /// The reciprocal of the bin width.
    pub scale: F,
    /// The position of `edges[0]` in bin widths, plus 0.5 for rounding.
    pub offset: F,
}

impl Bins {
    /// Validates the bins.
    ///
    /// # Errors
    ///
    /// - `count` is 0 or above [`MAX_BINS`].
    /// - `range` is not increasing, exceeds ±10³⁷, or gives bins narrower than 10⁻³⁰.
    pub fn plan(&self) -> Result<HistogramPlan> {
        let Self { count, range: range @ [low, high] } = *self;
        if !(1..=MAX_BINS).contains(&count) {
            let allowed = format_args!("from 1 to {MAX_BINS}");
            return Err(Error::new("`bins.count`", count, allowed));
        }
        let allowed = match () {
            () if !range.iter().all(|bound| bound.abs() <= MAX_RANGE_MAGNITUDE) => {
                "finite, and within ±1e37"
            }
            () if low >= high => "increasing: a lower bound, then a higher one",
            () if high - low < MIN_BIN_WIDTH * count as f64 => "at least 1e-30 wide for each bin",
            () => {
                return Ok(HistogramPlan { bin_count: count, range_bits: range.map(f64::to_bits) });
            }
        };
        Err(Error::new("`bins.range`", format_args!("{range:?}"), allowed))
    }
}

impl HistogramPlan {
    /// Checks a decoded plan.
    pub fn validate(&self) -> Result<()> {
        Bins { count: self.bin_count, range: self.range_bits.map(f64::from_bits) }.plan().map(drop)
    }

    /// A bound on the error of the estimate of [`BinEdges`], in bin widths. The estimate has five
    /// roundings, each of at most 2⁻²⁴ of the number of edges.
    pub fn get_max_estimate_error(&self) -> f64 {
        (self.bin_count + 1) as f64 / f64::from(1 << 21)
    }

    /// Computes the lookup table.
    pub fn compute_edges(&self) -> BinEdges {
        let ([low, high], count) = (self.range_bits.map(f64::from_bits), self.bin_count as f64);
        let compute_edge = |index: usize| {
            let nearest = (self.compute_residual(index, 0.0) / count) as f32;
            let residual = self.compute_residual(index, nearest.into());
            let is_closed = index == self.bin_count && residual == 0.0;
            if residual > 0.0 || is_closed { nearest.next_up() } else { nearest }
        };
        let edges: Vec<f32> = (0..=self.bin_count).map(compute_edge).collect();
        let scale = count / (high - low);
        let offset = ((f64::from(edges[0]) - low) * scale + 0.5) as f32;
        BinEdges { edges, scale: scale as f32, offset }
    }

    /// Computes the lookup table for f64 images.
    pub fn compute_f64_edges(&self) -> BinEdges<f64> {
        let ([low, high], count) = (self.range_bits.map(f64::from_bits), self.bin_count as f64);
        let compute_edge = |index: usize| {
            // The quotient is rounded twice, so the edge may be on either side of it.
            let mut edge = (self.compute_residual(index, 0.0) / count).next_down().next_down();
            while self.compute_residual(index, edge) > 0.0 {
                edge = edge.next_up();
            }
            edge
        };
        let edges = (0..self.bin_count).map(compute_edge).chain([high.next_up()]).collect();
        BinEdges { edges, scale: count / (high - low), offset: 0.5 }
    }

    /// The distance from `value` to edge `index`, times the number of bins. Its sign is exact.
    fn compute_residual(&self, index: usize, value: f64) -> f64 {
        let ([low, high], count) = (self.range_bits.map(f64::from_bits), self.bin_count as f64);
        compute_exact_dot([(low, count - index as f64), (high, index as f64), (value, -count)])
    }
}

/// A dot product that is rounded only at the end, so that its sign is exact. The running total is
/// one of Shewchuk's expansions: a list of floats whose bits do not overlap.
fn compute_exact_dot(pairs: [(f64, f64); 3]) -> f64 {
    let terms = pairs.into_iter().flat_map(|(a, b)| [a * b, a.mul_add(b, -(a * b))]);
    let mut components = [0.0; 6];
    for (count, mut carry) in terms.enumerate() {
        for component in &mut components[..count] {
            let sum = carry + *component;
            let absorbed = sum - carry;
            (*component, carry) = ((carry - (sum - absorbed)) + (*component - absorbed), sum);
        }
        components[count] = carry;
    }
    components.iter().sum()
}
