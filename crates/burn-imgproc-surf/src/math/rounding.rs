//! Rounding as in OpenCV's `cvRound`.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;

/// The nearest integer, or the even one at a tie.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn round_ties_even(value: f32) -> f32 {
    let rounded_up = (value + 0.5).floor();
    if rounded_up - value == 0.5 { 2.0 * (0.5 * rounded_up).floor() } else { rounded_up }
}
