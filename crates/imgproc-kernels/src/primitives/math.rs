//! Scalar helpers for kernels.

use cubecl::prelude::*;
pub use imgproc_plan::{is_finite, is_nan};

/// The bits of a NaN.
pub const NAN_BITS: u32 = f32::NAN.to_bits();

/// The bits of positive infinity.
pub const INFINITY_BITS: u32 = f32::INFINITY.to_bits();

/// The f32 with these `bits`, which may be an infinity or NaN. WGSL has no literal for those and
/// rejects a constant expression that gives one, so this depends on a run-time value.
#[cube]
pub fn create_float(#[comptime] bits: u32) -> f32 {
    f32::reinterpret(select(CUBE_COUNT_X > 0, u32::new(comptime!(i64::from(bits))), 0u32))
}

/// [`is_nan()`] for any float. It tests the conversion to f32, because a device may have f64 without
/// 64-bit integers.
#[cube]
pub fn is_nan_as_f32<F: Numeric>(value: F) -> bool {
    is_nan(f32::cast_from(value))
}

/// The maximum, or NaN if `a` or `b` is NaN. Unlike `max_nan`, it is independent of fast math.
#[cube]
pub fn max_or_nan(a: f32, b: f32) -> f32 {
    propagate_nan(a, b, max(a, b))
}

/// The minimum, or NaN if `a` or `b` is NaN. Unlike `min_nan`, it is independent of fast math.
#[cube]
pub fn min_or_nan(a: f32, b: f32) -> f32 {
    propagate_nan(a, b, min(a, b))
}

/// `result`, or NaN if `a` or `b` is NaN. It selects among integers, which fast math cannot fold.
#[cube]
fn propagate_nan(a: f32, b: f32, result: f32) -> f32 {
    let bits = select(is_nan(b), u32::reinterpret(b), u32::reinterpret(result));
    f32::reinterpret(select(is_nan(a), u32::reinterpret(a), bits))
}

/// An array of `len` zeros in registers.
#[cube]
pub fn create_zeros(#[comptime] len: usize) -> Array<f32> {
    let mut values = Array::<f32>::new(len);
    #[unroll]
    for i in 0..len {
        values[i] = 0.0;
    }
    values
}

/// Returns a valid `index` unchanged, in a form that proves to the compiler that small additions
/// cannot overflow. Loads from the following indices then share one address register.
#[cube]
pub fn clear_top_bit(index: usize) -> usize {
    (index << 1) >> 1
}
