//! Pixels as unsigned keys, so that every type, and erosion too, needs only an integer maximum.
//!
//! The order is that of the GPU kernels: zero is the lowest value, and NaNs are above all others.

use std::mem::MaybeUninit;

use bytemuck::{Pod, cast};
use half::{bf16, f16};
use imgproc_plan::Pixel;

use crate::primitives::sample::Sample;

/// The constants that map pixels to keys. They are run-time values, so that all types of one size
/// share their compiled routines.
#[derive(Clone, Copy)]
pub struct KeyFormat<T> {
    /// The bits to flip in every pixel.
    flip_mask: T,
    /// The further bits to flip in a negative float.
    negative_mask: T,
    /// The lowest float after those flips. NaNs are below it, so subtracting it wraps them around.
    bias: T,
}

impl<T: PixelBits> KeyFormat<T> {
    /// If `is_erosion`, lower values have the higher keys.
    pub fn new(pixel: Pixel, is_erosion: bool) -> Self {
        let sign_bit = if pixel.range()[0] < 0.0 { 1 << (pixel.bit_count() - 1) } else { 0u64 };
        let fraction_bit_count = match pixel {
            Pixel::F64 => f64::MANTISSA_DIGITS - 1,
            Pixel::F32 => f32::MANTISSA_DIGITS - 1,
            Pixel::F16 => f16::MANTISSA_DIGITS - 1,
            Pixel::BF16 => bf16::MANTISSA_DIGITS - 1,
            _ => 0,
        };
        Self {
            flip_mask: T::from_low_bits(if is_erosion { !sign_bit } else { sign_bit }),
            negative_mask: T::from_low_bits(if pixel.is_float() { !sign_bit } else { 0 }),
            bias: T::from_low_bits((1 << fraction_bit_count) - 1),
        }
    }
}

/// Each output with its minuend and its subtrahend.
pub trait Differences<'a, T: 'a>: Iterator<Item = (&'a mut MaybeUninit<T>, [T; 2])> {}

impl<'a, T: 'a, I: Iterator<Item = (&'a mut MaybeUninit<T>, [T; 2])>> Differences<'a, T> for I {}

/// The bits of a pixel, as the unsigned integer of its size.
pub trait PixelBits: Pod + Ord + Send + Sync {
    /// The low bits of `bits`.
    fn from_low_bits(bits: u64) -> Self;

    /// The key of this pixel.
    fn to_key(self, format: KeyFormat<Self>) -> Self;

    /// The pixel whose key this is.
    fn to_pixel(self, format: KeyFormat<Self>) -> Self;

    /// Writes `differences` of values of type `pixel`. Those of integers saturate.
    fn write_differences<'a>(pixel: Pixel, differences: impl Differences<'a, Self>);
}

/// Writes `differences`, whose bits are values of `V`.
#[inline(always)]
fn write_with<'a, T: Pod, V: Pod>(
    differences: impl Differences<'a, T>,
    subtract: impl Fn(V, V) -> V,
) {
    for (output, [minuend, subtrahend]) in differences {
        output.write(cast(subtract(cast(minuend), cast(subtrahend))));
    }
}

#[inline(always)]
fn subtract_samples<V: Sample>(minuend: V, subtrahend: V) -> V {
    V::narrow(minuend.widen() - subtrahend.widen())
}

macro_rules! impl_pixel_bits {
    ($bits:ty, $signed:ty, { $($pixel:pat => $subtract:expr),* }) => {
        impl PixelBits for $bits {
            fn from_low_bits(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn to_key(self, format: KeyFormat<Self>) -> Self {
                // No float has one byte.
                if size_of::<Self>() == 1 {
                    return self ^ format.flip_mask;
                }
                let sign_mask = (self as $signed >> (Self::BITS - 1)) as Self;
                (self ^ format.flip_mask ^ (sign_mask & format.negative_mask)).wrapping_sub(format.bias)
            }

            #[inline(always)]
            fn to_pixel(self, format: KeyFormat<Self>) -> Self {
                if size_of::<Self>() == 1 {
                    return self ^ format.flip_mask;
                }
                let bits = self.wrapping_add(format.bias) ^ format.flip_mask;
                bits ^ ((bits as $signed >> (Self::BITS - 1)) as Self & format.negative_mask)
            }

            #[inline(always)]
            fn write_differences<'a>(pixel: Pixel, differences: impl Differences<'a, Self>) {
                match pixel {
                    $($pixel => write_with(differences, $subtract)),*
                }
            }
        }
    };
}

impl_pixel_bits!(u8, i8, { _ => u8::saturating_sub });
impl_pixel_bits!(u16, i16, {
    Pixel::F16 => subtract_samples::<f16>,
    Pixel::BF16 => subtract_samples::<bf16>,
    Pixel::I16 => i16::saturating_sub,
    _ => u16::saturating_sub
});
impl_pixel_bits!(u32, i32, {
    Pixel::F32 => subtract_samples::<f32>,
    Pixel::I32 => i32::saturating_sub,
    _ => u32::saturating_sub
});
impl_pixel_bits!(u64, i64, { _ => |minuend: f64, subtrahend: f64| minuend - subtrahend });
