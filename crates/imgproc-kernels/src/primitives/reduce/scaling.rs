//! Exact scaling of an f32 by a power of two, for totals that overflow.
//!
//! These functions change the exponent field with integer arithmetic. A shader compiler may
//! reassociate a float multiplication, such as `a * c + b * c` to `(a + b) * c`, which would
//! restore the overflow.

use cubecl::prelude::*;

use crate::primitives::math::is_finite;

const SIGN_MASK: u32 = 0x8000_0000;
const MAGNITUDE_MASK: u32 = 0x7fff_ffff;
const MIN_NORMAL_BITS: u32 = f32::MIN_POSITIVE.to_bits();

/// `value / 2^exponent`. A quotient below the normal range becomes zero or an arbitrary subnormal.
/// Infinities and NaN are unchanged.
#[cube]
pub fn scale_down(value: f32, #[comptime] exponent: u32) -> f32 {
    let bits = u32::reinterpret(value);
    let step = u32::new(comptime!(i64::from(exponent * MIN_NORMAL_BITS)));
    let scaled = (bits & SIGN_MASK) | (max(bits & MAGNITUDE_MASK, step) - step);
    f32::reinterpret(select(is_finite(value), scaled, bits))
}

/// The bits of `value * 2^exponent`, with the magnitude limited to `max_bits`. A subnormal `value`
/// gives zero. Infinities and NaN are unchanged.
#[cube]
pub fn scale_up_to_bits(value: f32, #[comptime] exponent: u32, #[comptime] max_bits: u32) -> u32 {
    let bits = u32::reinterpret(value);
    let magnitude = bits & MAGNITUDE_MASK;
    let step = u32::new(comptime!(i64::from(exponent * MIN_NORMAL_BITS)));
    let limit = u32::new(comptime!(i64::from(max_bits)));
    let scaled = (bits & SIGN_MASK) | min(magnitude + step, limit);
    select(is_finite(value), select(magnitude < MIN_NORMAL_BITS, 0u32, scaled), bits)
}
