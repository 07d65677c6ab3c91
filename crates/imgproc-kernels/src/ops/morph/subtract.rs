//! The subtraction of a gradient, top-hat or black-hat, on words of packed pixels.

use cubecl::prelude::*;
use imgproc_plan::Pixel;

use super::keys::{BF16Pair, F16Pair, KeyFormat, SIGN_BIT};
use crate::primitives::load::extract_packed;
use crate::primitives::math::is_nan;
use crate::primitives::store::insert_packed;

/// `a - b` for each pair of pixels in two words of memory. For integers and Bool it saturates.
#[cube]
pub fn subtract_packed(a: u32, b: u32, #[comptime] format: KeyFormat) -> u32 {
    let pixel = comptime!(format.pixel);
    if comptime!(pixel == Pixel::Bool) {
        a & !b
    } else if comptime!(pixel == Pixel::F32) {
        u32::reinterpret(f32::reinterpret(a) - f32::reinterpret(b))
    } else if comptime!(pixel == Pixel::I32) {
        // The difference overflows if the operands differ in sign, and it has the sign of `b`.
        let difference = a - b;
        select((a ^ b) & (a ^ difference) >= SIGN_BIT, 0x7fff_ffffu32 + (a >> 31), difference)
    } else if comptime!(matches!(pixel, Pixel::Byte | Pixel::U16)) {
        // Each pixel is subtracted where it is, which needs no shifts.
        let mut word = 0u32;
        #[unroll]
        for index in 0..comptime!(format.pixels_per_word()) {
            let mask = comptime!(format.pixel_mask() << (format.bit_count * index));
            word |= max(a & mask, b & mask) - (b & mask);
        }
        word
    } else if comptime!(format.is_float_pair() && pixel == Pixel::BF16) {
        u32::reinterpret(BF16Pair::reinterpret(a) - BF16Pair::reinterpret(b))
    } else if comptime!(format.is_float_pair()) {
        u32::reinterpret(F16Pair::reinterpret(a) - F16Pair::reinterpret(b))
    } else {
        let low = subtract_halves(a, b, 0usize, pixel);
        insert_packed(low, subtract_halves(a, b, 1usize, pixel), 1usize, 16usize)
    }
}

/// The bits of the difference of the f16, bf16 or i16 values at `index` in the words `a` and `b`.
#[cube]
fn subtract_halves(a: u32, b: u32, index: usize, #[comptime] pixel: Pixel) -> u32 {
    let (left, right) = (extract_packed(a, index, 16usize), extract_packed(b, index, 16usize));
    if comptime!(pixel == Pixel::F16) {
        narrow_f16(widen_f16(left) - widen_f16(right))
    } else if comptime!(pixel == Pixel::BF16) {
        narrow_bf16(f32::reinterpret(left << 16) - f32::reinterpret(right << 16))
    } else {
        // Flipping the sign bit adds the same offset to both operands.
        let difference = i32::reinterpret(left ^ 0x8000) - i32::reinterpret(right ^ 0x8000);
        u32::reinterpret(clamp(difference, -32_768i32, 32_767i32)) & 0xffff
    }
}

/// The bits of the bf16 nearest to `value`, with ties to even.
#[cube]
fn narrow_bf16(value: f32) -> u32 {
    let bits = u32::reinterpret(value);
    select(is_nan(value), 0x7fc0u32, (bits + 0x7fff + ((bits >> 16) & 1)) >> 16)
}

/// The f16 with these `bits`. WGSL's compiler turns a bit cast to f16 into a conversion.
#[cube]
fn widen_f16(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let normal = (magnitude << 13) + select(magnitude >= 0x7c00, 0x7000_0000u32, 0x3800_0000u32);
    let subnormal = u32::reinterpret(f32::cast_from(magnitude) / 16_777_216.0);
    f32::reinterpret(select(magnitude < 0x400, subnormal, normal) | ((bits & 0x8000) << 16))
}

/// The bits of the f16 nearest to `value`. That must be a difference of two f16 values, so that a
/// subnormal result needs no rounding.
#[cube]
fn narrow_f16(value: f32) -> u32 {
    let magnitude = u32::reinterpret(value) & comptime!(!SIGN_BIT);
    let normal = min((magnitude - 0x3800_0000 + 0xfff + ((magnitude >> 13) & 1)) >> 13, 0x7c00);
    let subnormal = u32::cast_from(f32::reinterpret(magnitude) * 16_777_216.0);
    let number = select(magnitude < 0x3880_0000, subnormal, normal);
    select(magnitude > 0x7f80_0000, 0x7e00u32, number) | ((u32::reinterpret(value) >> 16) & 0x8000)
}
