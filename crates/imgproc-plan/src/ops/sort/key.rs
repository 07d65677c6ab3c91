//! Maps values to unsigned integers with the same order. The CPU routine and the kernel share it.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

const SIGN_BIT: u32 = 1 << 31;

/// A dtype and a sort order as run-time values, so that one kernel serves all of them.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct KeyFormat {
    /// The top bit for a type that has a sign, and else 0.
    pub sign_mask: u32,
    /// The high word of infinity for a float, and else 0.
    pub infinity: u32,
    /// All bits for ascending order, and else 0.
    pub order_mask: u32,
}

/// The high and low words of a key. Of two values, the one with the greater key comes first.
///
/// The bits of the value start at the top of `high`. `low` is 0 unless the value has 64 bits. All
/// NaNs have one key, beyond that of infinity, and both zeros have one key.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_sort_key(high: u32, low: u32, format: &KeyFormat) -> (u32, u32) {
    let (magnitude, is_float) = (high & (SIGN_BIT - 1), format.infinity != 0);
    let is_nan =
        is_float && (magnitude > format.infinity || (magnitude == format.infinity && low != 0));
    let is_negative = is_float && high >= SIGN_BIT && (magnitude | low) != 0;
    let non_negative = if is_float { high | SIGN_BIT } else { high ^ format.sign_mask };
    let number_high = if is_negative { high ^ u32::MAX } else { non_negative };
    let number_low = if is_negative { low ^ u32::MAX } else { low };
    let key_high = if is_nan { 0xffff_ffffu32 } else { number_high };
    let key_low = if is_nan { 0u32 } else { number_low };
    (key_high ^ format.order_mask, key_low ^ format.order_mask)
}
