//! Trigonometry in degrees. A shader's built-in functions may have only 11 correct bits, and CUDA's
//! need its toolkit at run time.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

const DEGREES_PER_RADIAN: f32 = 180.0 / std::f32::consts::PI;

/// The sine of `angle`, by a Taylor series. It is exact at multiples of 90.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_sine(angle: f32) -> f32 {
    let half_periods = (angle / 180.0 + 0.5).floor();
    let remainder = angle - 180.0 * half_periods;
    let x = remainder / DEGREES_PER_RADIAN;
    let xx = x * x;
    let tail = 1.0 - xx * (1.0f32 / 72.0) * (1.0 - xx * (1.0f32 / 110.0));
    let series =
        1.0 - xx * (1.0f32 / 6.0) * (1.0 - xx * 0.05 * (1.0 - xx * (1.0f32 / 42.0) * tail));
    let value = if remainder.abs() == 90.0 { remainder / remainder.abs() } else { x * series };
    if (half_periods * 0.5).floor() == half_periods * 0.5 { value } else { -value }
}
