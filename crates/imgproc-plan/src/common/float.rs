//! Classification of floats by their bits, for kernels and the arithmetic that they share with the
//! CPU. A shader compiler with fast math assumes that floats are finite, so there a float comparison
//! cannot detect NaN.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

/// Whether `value` is neither infinite nor NaN.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn is_finite(value: f32) -> bool {
    value.to_bits() << 1 < 0xff00_0000u32
}

/// Whether `value` is NaN.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn is_nan(value: f32) -> bool {
    value.to_bits() << 1 > 0xff00_0000u32
}
