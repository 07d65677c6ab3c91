//! The filter functions, and the taps that each gives one output.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::modes::NearestMode;

/// The function that a `Filter` means in one convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum FilterKernel {
    Nearest(NearestMode),
    Triangle,
    Cubic {
        a_bits: u64,
    },
    Lanczos {
        lobes: u8,
    },
    /// Weights each pixel by the fraction of it that the output covers.
    Coverage,
    /// OpenCV's area filter if an axis is enlarged: the second pixel gets all coverage after the first.
    TwoTapCoverage,
    /// Pillow's: equal weights for the pixels whose centres are covered.
    Box,
    /// PyTorch's: equal weights for the pixels that the output overlaps.
    AdaptiveMean,
    /// A blur, for outputs that lie on the samples.
    Gaussian {
        sigma_bits: u64,
        radius: u16,
    },
}

/// The position of one output in the source. Lengths are exact, in steps of `1 / unit` pixels.
#[derive(Clone, Copy)]
pub(super) struct OutputPixel {
    /// Zero is the centre of the first pixel.
    pub position: i128,
    /// The size of the output pixel, or one pixel for a filter that does not widen.
    pub width: i128,
    pub unit: i128,
}

impl FilterKernel {
    /// Whether the filter averages over the output pixel's own size, antialiased or not.
    pub fn is_area(self) -> bool {
        matches!(self, Self::Coverage | Self::TwoTapCoverage | Self::Box | Self::AdaptiveMean)
    }

    /// An upper bound on the radius of the filter, in multiples of `OutputPixel::width`.
    pub fn support(self) -> i128 {
        match self {
            Self::Cubic { .. } => 2,
            Self::Lanczos { lobes } => lobes.into(),
            Self::Gaussian { radius, .. } => radius.into(),
            _ => 1,
        }
    }

    /// Calls `visit` with each index and its weight, in order. Indices may be outside the image.
    pub(super) fn for_each_tap(self, output: OutputPixel, mut visit: impl FnMut(i64, f64)) {
        let OutputPixel { position, width, unit } = output;
        // The output pixel's edges, in halves of a unit from the image's edge.
        let (low, high, pixel_width) =
            (2 * position + unit - width, 2 * position + unit + width, 2 * unit);
        match self {
            Self::Nearest(mode) => {
                let index = match mode {
                    NearestMode::RoundPreferFloor => div_ceil(2 * position - unit, pixel_width),
                    NearestMode::RoundPreferCeil => div_floor(2 * position + unit, pixel_width),
                    NearestMode::Floor => div_floor(position, unit),
                    NearestMode::Ceil => div_ceil(position, unit),
                };
                visit(index, 1.0);
            }
            Self::Triangle => self.sample_curve(output, visit, |x| 1.0 - x),
            Self::Cubic { a_bits } => {
                self.sample_curve(output, visit, |x| compute_cubic(f64::from_bits(a_bits), x))
            }
            Self::Lanczos { lobes } => {
                self.sample_curve(output, visit, |x| sinc(x) * sinc(x / f64::from(lobes)))
            }
            Self::Coverage => {
                for index in div_floor(low, pixel_width)..div_ceil(high, pixel_width) {
                    let start = i128::from(index) * pixel_width;
                    visit(
                        index,
                        (high.min(start + pixel_width) - low.max(start)) as f64
                            / pixel_width as f64,
                    );
                }
            }
            Self::TwoTapCoverage => {
                let first = div_floor(low, pixel_width);
                let second_weight = (high - i128::from(first + 1) * pixel_width).max(0) as f64
                    / (high - low) as f64;
                visit(first, 1.0 - second_weight);
                visit(first + 1, second_weight);
            }
            Self::AdaptiveMean => (div_floor(low, pixel_width)..div_ceil(high, pixel_width))
                .for_each(|index| visit(index, 1.0)),
            Self::Gaussian { sigma_bits, radius } => {
                for distance in -i64::from(radius)..=i64::from(radius) {
                    visit(
                        div_floor(position, unit) + distance,
                        gaussian(distance as f64, f64::from_bits(sigma_bits)),
                    );
                }
            }
            Self::Box => unreachable!("the box filter uses `for_each_box_tap`"),
        }
    }

    /// Samples an even `curve` that is 1 at zero, and 0 at the other integers.
    fn sample_curve(
        self,
        output: OutputPixel,
        mut visit: impl FnMut(i64, f64),
        curve: impl Fn(f64) -> f64,
    ) {
        let OutputPixel { position, width, unit } = output;
        let radius = self.support() * width;
        let integer_part = div_floor(position, unit);
        let fraction = (position - i128::from(integer_part) * unit) as f64 / unit as f64;
        let width = width as f64 / unit as f64;
        for index in div_floor(position - radius, unit) + 1..div_ceil(position + radius, unit) {
            let x = ((index - integer_part) as f64 - fraction).abs() / width;
            // Exact zeros let a window shrink to the one sample that it coincides with.
            let is_integer = (x - x.round()).abs() < 1e-12;
            visit(index, if is_integer { f64::from(x < 0.5) } else { curve(x) });
        }
    }
}

/// Pillow's box filter around `centre`, measured from the image's edge.
///
/// The order of these f64 operations is Pillow's, because their rounding decides whether a pixel
/// centre on the edge of the box is included.
pub(super) fn for_each_box_tap(centre: f64, width: f64, mut visit: impl FnMut(i64, f64)) {
    let width = width.max(1.0);
    for index in (centre - 0.5 * width + 0.5) as i64..(centre + 0.5 * width + 0.5) as i64 {
        let x = (index as f64 - centre + 0.5) * (1.0 / width);
        visit(index, f64::from(x > -0.5 && x <= 0.5));
    }
}

fn compute_cubic(a: f64, x: f64) -> f64 {
    if x < 1.0 {
        (x - 1.0) * ((a + 2.0) * x * x - x - 1.0)
    } else {
        a * (x - 1.0) * (x - 2.0) * (x - 2.0)
    }
}

fn sinc(x: f64) -> f64 {
    (PI * x).sin() / (PI * x)
}

pub(super) fn div_floor(numerator: i128, denominator: i128) -> i64 {
    numerator.div_euclid(denominator) as i64
}

pub(super) fn div_ceil(numerator: i128, denominator: i128) -> i64 {
    -div_floor(-numerator, denominator)
}

/// An unnormalized Gaussian. It is 1 at a `distance` of zero, even if `sigma` is zero.
pub fn gaussian(distance: f64, sigma: f64) -> f64 {
    if distance == 0.0 { 1.0 } else { (-0.5 * (distance / sigma).powi(2)).exp() }
}
