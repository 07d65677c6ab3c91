//! Scores as unsigned integers with the same order. The CPU routine and the kernels share this.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;

use crate::common::float::is_nan;

/// The key of NaN. It is below the key of every number.
pub const INVALID_SCORE_KEY: u32 = 0;

const SIGN_BIT: u32 = 1 << 31;

/// An integer that increases with `score`. Both zeros have one key.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn to_score_key(score: f32) -> u32 {
    let bits = score.to_bits();
    let key = if bits > SIGN_BIT { bits ^ u32::MAX } else { bits | SIGN_BIT };
    if is_nan(score) { 0u32 } else { key }
}

/// The inverse of [`to_score_key()`]. [`INVALID_SCORE_KEY`] gives NaN.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn from_score_key(key: u32) -> f32 {
    f32::from_bits(if key >= SIGN_BIT { key ^ SIGN_BIT } else { key ^ u32::MAX })
}

/// The logistic function.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn compute_sigmoid(logit: f32) -> f32 {
    1.0f32 / (1.0f32 + (-logit).exp())
}
