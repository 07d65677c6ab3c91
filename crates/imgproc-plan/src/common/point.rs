//! Point sampling: the taps and weights that interpolate an image at one position.
//!
//! The center of a pixel is at its integer index. A filter has 1, 2 or 4 taps on each axis. The CPU
//! routines call these functions directly, and `#[cube]` also compiles them into the kernels.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};

use super::border::Border;
use super::error::{Result, validate_that};

/// A finite position that [`is_valid_position()`] rejects. WGSL has no literal for NaN.
pub const INVALID_POSITION: f32 = 1e38;

/// The bits of the smallest magnitude that is not a valid position.
const POSITION_LIMIT_BITS: u32 = 1e30f32.to_bits();

/// Positions are clamped to this magnitude, so that the index of each tap fits an i32.
const MAX_POSITION: f32 = (1 << 30) as f32;

/// The coefficient of the bicubic filter in OpenCV and PyTorch.
const CUBIC_COEFFICIENT: f32 = -0.75;

const BORDER_CONSTANT: u32 = 0;
const BORDER_REPLICATE: u32 = 1;
const BORDER_REFLECT: u32 = 2;
const BORDER_REFLECT_101: u32 = 3;
const BORDER_WRAP: u32 = 4;

const TIES_TO_EVEN: u32 = 0;
const TIES_TO_EVEN_SOURCE: u32 = 1;

/// The pixel that the nearest filter reads halfway between two pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NearestTie {
    /// The one with the even coordinate.
    Even,
    /// The one whose index is even after the border mode is applied.
    EvenSource,
}

/// A border mode and a [`NearestTie`] as run-time values, so that one kernel serves all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct SampleRule {
    /// The code of the border mode.
    pub border: u32,
    /// The code of the [`NearestTie`].
    pub tie: u32,
}

impl SampleRule {
    /// Checks a decoded rule.
    pub fn validate(self) -> Result<()> {
        use Border::{Ignore, Reflect, Reflect101, Replicate, Wrap};
        let is_valid = [Ignore, Replicate, Reflect, Reflect101, Wrap].into_iter().any(|border| {
            [NearestTie::Even, NearestTie::EvenSource]
                .map(|tie| Self::new(border, tie))
                .contains(&self)
        });
        validate_that(is_valid, "`border`", self, "a border mode")
    }

    /// Under `Border::Ignore` and `Border::Constant`, taps outside the image have no source.
    pub fn new(border: Border, tie: NearestTie) -> Self {
        let border = match border {
            Border::Ignore | Border::Constant(_) => BORDER_CONSTANT,
            Border::Replicate => BORDER_REPLICATE,
            Border::Reflect => BORDER_REFLECT,
            Border::Reflect101 => BORDER_REFLECT_101,
            Border::Wrap => BORDER_WRAP,
        };
        let tie = match tie {
            NearestTie::Even => TIES_TO_EVEN,
            NearestTie::EvenSource => TIES_TO_EVEN_SOURCE,
        };
        Self { border, tie }
    }
}

/// Whether `position` is a number below 10³⁰ in magnitude. Any other position samples the fill
/// value. This tests the bits, because a shader compiler may assume that floats are finite.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn is_valid_position(position: f32) -> bool {
    position.to_bits() & 0x7fff_ffffu32 < POSITION_LIMIT_BITS
}

/// Whether the tap at `coordinate` reads a pixel of an axis of `len`, and not the fill value.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn has_source(coordinate: i32, len: i32, rule: &SampleRule) -> bool {
    (coordinate as u32) < (len as u32) || rule.border != BORDER_CONSTANT
}

/// The index that the tap at `coordinate` reads on an axis of `len`. For a tap without a source, it
/// is the nearest valid index.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn resolve_tap(coordinate: i32, len: i32, rule: &SampleRule) -> i32 {
    let mut index = coordinate.max(0i32).min(len - 1);
    if rule.border > BORDER_REPLICATE && index != coordinate {
        let repeats_edge = rule.border == BORDER_REFLECT;
        let mirror_period = if repeats_edge { 2 * len } else { (2 * len - 2).max(1i32) };
        let period = if rule.border == BORDER_WRAP { len } else { mirror_period };
        // The remainder of a negative number is undefined in some shader languages.
        let distance = if coordinate < 0 { -1i32 - coordinate } else { coordinate };
        let remainder = (distance as u32 % period as u32) as i32;
        let phase = if coordinate < 0 { period - 1 - remainder } else { remainder };
        let mirror_sum = if repeats_edge { period - 1 } else { period };
        index = if phase < len { phase } else { mirror_sum - phase };
    }
    index
}

/// The integer part of `position`, and the fraction from 0 to 1. Both are zero unless `is_valid`.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn split_position(position: f32, is_valid: bool) -> (f32, f32) {
    let bounded = if is_valid { position.clamp(-MAX_POSITION, MAX_POSITION) } else { 0.0f32 };
    let whole = bounded.floor();
    (whole, bounded - whole)
}

/// The coordinate of the first of `tap_count` taps, for the parts of a position.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn find_first_tap(
    whole: i32,
    fraction: f32,
    tap_count: usize,
    len: i32,
    rule: &SampleRule,
) -> i32 {
    let mut first = if tap_count == 4 { whole - 1 } else { whole };
    if tap_count == 1 {
        let mut tie_index = whole;
        if rule.tie == TIES_TO_EVEN_SOURCE {
            tie_index = resolve_tap(whole, len, rule);
        }
        let rounds_tie_up = tie_index & 1 == 1;
        if fraction > 0.5 || (fraction == 0.5 && rounds_tie_up) {
            first += 1;
        }
    }
    first
}

/// The weight of Keys' cubic filter with coefficient `a`, at a `distance` from 0 to 2.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn evaluate_cubic(distance: f32, a: f32) -> f32 {
    let inner = distance * distance * (a + 2.0) - distance - 1.0;
    let outer = (distance - 2.0) * (distance - 2.0) * a;
    let factor = if distance < 1.0 { inner } else { outer };
    (distance - 1.0) * factor
}

/// The weight of `tap` among `tap_count` taps, for the `fraction` of a position.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_tap_weight(fraction: f32, tap: usize, tap_count: usize) -> f32 {
    let mut weight = 1.0f32;
    if tap_count == 2 {
        weight = if tap == 0 { 1.0f32 - fraction } else { fraction };
    }
    if tap_count == 4 {
        weight = evaluate_cubic((fraction + (1.0f32 - tap as f32)).abs(), CUBIC_COEFFICIENT);
    }
    weight
}

/// The derivative of [`compute_tap_weight()`] with respect to the position.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_tap_derivative(fraction: f32, tap: usize, tap_count: usize) -> f32 {
    let mut derivative = 0.0f32;
    if tap_count == 2 {
        derivative = 2.0f32 * tap as f32 - 1.0;
    }
    if tap_count == 4 {
        let distance = (fraction + (1.0f32 - tap as f32)).abs();
        let inner = (distance * 3.0 - 2.0) * CUBIC_COEFFICIENT + (distance - 1.0) * 6.0;
        let outer = (distance * 3.0 - 4.0) * (distance - 2.0) * CUBIC_COEFFICIENT;
        let slope = if distance < 1.0 { inner * distance } else { outer };
        derivative = if tap < 2 { slope } else { -slope };
    }
    derivative
}

/// The fill value's term of a sample, given the total weight of the taps without a source on each
/// axis. It is zero if those weights are, even for a `fill` that is not finite.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_fill_term(fill: f32, row_weight: f32, column_weight: f32) -> f32 {
    let weight = row_weight + column_weight - row_weight * column_weight;
    if weight == 0.0 { 0.0f32 } else { fill * weight }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolve_tap_matches_source_index_of_each_border() {
        use Border::*;
        for border in [Constant(0.0), Replicate, Reflect, Reflect101, Wrap] {
            let rule = &SampleRule::new(border, NearestTie::Even);
            for len in 1..5 {
                for coordinate in (-20..20).chain([-(1 << 30) - 1, (1 << 30) + 2]) {
                    let actual = has_source(coordinate, len, rule)
                        .then(|| resolve_tap(coordinate, len, rule) as usize);
                    let expected = border.get_source_index(coordinate as isize, len as usize);
                    assert_eq!(actual, expected, "{border:?}, {coordinate} of {len}");
                }
            }
        }
    }
}
