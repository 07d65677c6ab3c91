//! Conversion between pixel types and f32.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
pub use half::{bf16, f16};
use imgproc_plan::Pixel;

use super::tensor::DataType;

/// Evaluates an expression with a type alias for the [`Sample`] type that `dtype` names:
/// `dispatch_sample!(input.dtype, |T| gather::<T>(input))`. That compiles it six times, so it is for
/// small loops.
#[macro_export]
macro_rules! dispatch_sample {
    ($dtype:expr, |$alias:ident| $body:expr) => {
        $crate::dispatch_type!(
            $dtype,
            [
                F32 => f32,
                F16 => $crate::primitives::sample::f16,
                BF16 => $crate::primitives::sample::bf16,
                U8 => u8,
                U16 => u16,
                I16 => i16
            ],
            |$alias| $body
        )
    };
}

/// A pixel type that can be interpolated. The arithmetic is always in f32.
pub trait Sample: Pod + Send + Sync {
    /// The value as an f32.
    fn widen(self) -> f32;

    /// The nearest value. For an integer type, `value` must be a result of [`quantize`].
    fn narrow(value: f32) -> Self;

    /// `values` as f32, converted into `buffer` if they are not.
    #[inline(always)]
    fn widen_slice<'a>(values: &'a [Self], buffer: &'a mut [f32]) -> &'a [f32] {
        buffer.iter_mut().zip(values).for_each(|(wide, value)| *wide = value.widen());
        buffer
    }

    /// Narrows each of `values` into `output`.
    #[inline(always)]
    fn narrow_slice(values: &[f32], output: &mut [Self]) {
        output.iter_mut().zip(values).for_each(|(narrow, &value)| *narrow = Self::narrow(value));
    }
}

impl Sample for f32 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn widen_slice<'a>(values: &'a [Self], _: &'a mut [f32]) -> &'a [f32] {
        values
    }
}

/// The difference between the exponent biases of f32 and f16, shifted to the exponent field of f32.
const REBIAS: u32 = (127 - 15) << 23;

/// The bits that an f32's fraction has beyond an f16's.
const EXTRA_FRACTION_BITS: u32 = 13;

/// Without branches these vectorise within a loop, and are four times as fast as `half`'s slices.
impl Sample for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        let bits = u32::from(self.to_bits());
        let (sign, magnitude) = ((bits & 0x8000) << 16, bits & 0x7fff);
        let normal = (magnitude << EXTRA_FRACTION_BITS)
            + if magnitude >= 0x7c00 { 2 * REBIAS } else { REBIAS };
        let subnormal =
            magnitude as i32 as f32 * const { Self::MIN_POSITIVE_SUBNORMAL.to_f32_const() };
        f32::from_bits(sign | if magnitude < 0x400 { subnormal.to_bits() } else { normal })
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs().to_bits());
        let to_even = (1 << (EXTRA_FRACTION_BITS - 1)) - 1 + (magnitude >> EXTRA_FRACTION_BITS & 1);
        let normal =
            ((magnitude + to_even).wrapping_sub(REBIAS) >> EXTRA_FRACTION_BITS).min(0x7c00);
        // One ULP of 0.5 is the smallest f16 subnormal, so this sum rounds to a multiple of it.
        let subnormal = (value.abs() + 0.5).to_bits() & 0x7ff;
        let number = if magnitude < REBIAS + (1 << 23) { subnormal } else { normal };
        Self::from_bits((sign | if value.is_nan() { 0x7e00 } else { number }) as u16)
    }
}

/// A bf16 is the upper half of an f32.
impl Sample for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let rounded = value.to_bits().wrapping_add(0x7fff + (value.to_bits() >> 16 & 1)) >> 16;
        Self::from_bits(if value.is_nan() { 0x7fc0 } else { rounded } as u16)
    }
}

macro_rules! impl_integer_sample {
    ($($integer:ty),*) => {$(
        impl Sample for $integer {
            #[inline(always)]
            fn widen(self) -> f32 {
                self.into()
            }

            #[inline(always)]
            fn narrow(value: f32) -> Self {
                // Adding 1.5 × 2^23 leaves the integer in the low bits, in two's complement. Unlike
                // `as`, that vectorises.
                (value + 12_582_912.0).to_bits() as Self
            }
        }
    )*};
}

impl_integer_sample!(u8, u16, i16);

/// Clamps each value to the range of `dtype` and rounds it, halves upwards. For a `dtype` other than
/// u8, u16 and i16, the values are unchanged.
#[inline(always)]
pub fn quantize(values: &mut [f32], dtype: DataType) {
    let pixel = match dtype {
        DataType::U8 => Pixel::Byte,
        DataType::U16 => Pixel::U16,
        DataType::I16 => Pixel::I16,
        _ => return,
    };
    let [lowest, highest] = pixel.range().map(|bound| bound as f32);
    values.iter_mut().for_each(|value| *value = (value.clamp(lowest, highest) + 0.5).floor());
}

/// Converts `bytes`, which are values of a [`Sample`] type `dtype`, to `output`. It is not generic,
/// so its caller is compiled once for all types.
#[inline(never)]
pub fn widen_values(dtype: DataType, bytes: &[u8], output: &mut [f32]) {
    widen_with_simd(dtype, bytes, output);
}

/// The inverse of [`widen_values`]: it writes [`Sample::narrow`] of each of `values` to `bytes`.
#[inline(never)]
pub fn narrow_values(dtype: DataType, values: &[f32], bytes: &mut [u8]) {
    narrow_with_simd(dtype, values, bytes);
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn widen_with_simd<S: macerator::Simd>(dtype: DataType, bytes: &[u8], output: &mut [f32]) {
    dispatch_sample!(dtype, |T| {
        let values: &[T] = cast_slice(bytes);
        output.iter_mut().zip(values).for_each(|(wide, value)| *wide = Sample::widen(*value));
    });
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn narrow_with_simd<S: macerator::Simd>(dtype: DataType, values: &[f32], bytes: &mut [u8]) {
    dispatch_sample!(dtype, |T| T::narrow_slice(values, cast_slice_mut(bytes)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(a: f32, b: f32) -> bool {
        a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
    }

    #[test]
    fn f16_conversions_match_half_crate() {
        for half in (0..=u16::MAX).map(f16::from_bits) {
            assert!(is_same(half.widen(), half.to_f32()), "{half}");
            // Each value, and the tie with the next one, with their neighbours.
            let next = f16::from_bits(half.to_bits().wrapping_add(1)).to_f32();
            let tie = (half.to_f32() + next.clamp(-65536.0, 65536.0)) / 2.0;
            let values = [half.to_f32(), tie, tie * 1e9, tie * 1e-35];
            for value in values.into_iter().flat_map(|at| [at.next_down(), at, at.next_up()]) {
                let [actual, expected] =
                    [f16::narrow(value), f16::from_f32(value)].map(f16::to_f32);
                assert!(is_same(actual, expected), "{value:e}");
            }
        }
    }

    #[test]
    fn bf16_conversions_match_half_crate() {
        for half in (0..=u16::MAX).map(bf16::from_bits) {
            assert!(is_same(half.widen(), half.to_f32()), "{half}");
            // Each value, and the tie with the next one, with their neighbours.
            for low_bits in [0, 1, 0x7fff, 0x8000, 0x8001, 0xffff] {
                let value = f32::from_bits(u32::from(half.to_bits()) << 16 | low_bits);
                let [actual, expected] =
                    [bf16::narrow(value), bf16::from_f32(value)].map(bf16::to_f32);
                assert!(is_same(actual, expected), "{value:e}");
            }
        }
    }

    #[test]
    fn integer_conversions_round_halves_upwards_and_saturate() {
        for (dtype, expected) in [
            (DataType::U16, [0.0, 0.0, 3.0, 40_000.0, 65_535.0]),
            (DataType::I16, [-32_768.0, -2.0, 3.0, 32_767.0, 32_767.0]),
        ] {
            let (mut values, mut stored) = ([-1e9, -2.5, 2.5, 40_000.4, 1e9], [0u16; 5]);
            quantize(&mut values, dtype);
            narrow_values(dtype, &values, cast_slice_mut(&mut stored));
            let mut actual = [0.0; 5];
            widen_values(dtype, cast_slice(&stored), &mut actual);
            assert_eq!(actual, expected);
        }
    }
}
