//! Pixels as order-preserving keys, so that every type, and erosion too, needs only a maximum.
//!
//! A key is an unsigned integer: zero for the lowest value, and above all others for NaN. Only a
//! 16-bit float on a device with instructions for pairs is its own key. One word of *packed keys*
//! holds one key from each of several strips, which one instruction then processes together.

use cubecl::prelude::*;
use half::{bf16, f16};
use imgproc_plan::Pixel;

use super::problem::PassProblem;
use crate::device::DeviceLimits;
use crate::primitives::store::insert_packed;

pub const SIGN_BIT: u32 = 1 << 31;

type U16Pair = Vector<u16, Const<2>>;
pub type F16Pair = Vector<f16, Const<2>>;
pub type BF16Pair = Vector<bf16, Const<2>>;

/// How pixels are encoded as packed keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyFormat {
    pub pixel: Pixel,
    /// The size of a pixel in memory.
    pub bit_count: usize,
    /// The number of keys in a word: one in its top bits, two in its halves, or booleans in its
    /// lowest bits.
    pub strip_count: usize,
    /// Whether the strips are the same rows of consecutive images, and not rows of one image.
    spans_images: bool,
    /// Whether the device has no type of `bit_count` bits, and so loads the word around a pixel.
    pub loads_words: bool,
}

impl KeyFormat {
    pub fn new(
        &PassProblem { plan, pass, value_bytes, .. }: &PassProblem,
        limits: &DeviceLimits,
    ) -> Self {
        let (height, [up, down]) = (pass.output_size[0], pass.halo()[0]);
        let strip_count = match plan.pixel {
            // Eight would fit, but leave too few units to occupy a large GPU.
            Pixel::Bool if height >= 64 && pass.radius().iter().any(|&radius| radius > 1) => 4,
            // With few rows or few maxima to compute, four are up to 10% slower.
            Pixel::Bool => 2,
            // Each strip reads its own halo rows, which only a tall enough image amortizes.
            pixel if supports_pairs(pixel, limits) && height > up + down => 2,
            _ => 1,
        };
        let bit_count = 8 * value_bytes;
        let loads_words = limits.get_bits_type(bit_count).size() > value_bytes;
        Self { pixel: plan.pixel, bit_count, strip_count, spans_images: false, loads_words }
    }

    /// The format for `image_count` images that are one strip each.
    pub fn across_images(self, image_count: usize, limits: &DeviceLimits) -> Self {
        let max_strip_count = match self.pixel {
            Pixel::Bool => 2,
            pixel if supports_pairs(pixel, limits) => 2,
            _ => 1,
        };
        Self { strip_count: image_count.min(max_strip_count), spans_images: true, ..self }
    }

    /// The number of images that a word has keys of.
    pub fn image_count(self) -> usize {
        if self.spans_images { self.strip_count } else { 1 }
    }

    /// The number of strips that a word has in each of those images.
    pub fn strips_per_image(self) -> usize {
        self.strip_count / self.image_count()
    }

    /// The number of pixels in a word of memory.
    pub fn pixels_per_word(self) -> usize {
        32 / self.bit_count
    }

    /// The number of words of memory that hold `pixel_count` pixels.
    pub fn get_word_count(self, pixel_count: usize) -> usize {
        pixel_count.div_ceil(self.pixels_per_word())
    }

    /// The bits of the first pixel in a word of memory.
    pub fn pixel_mask(self) -> u32 {
        u32::MAX >> (32 - self.bit_count)
    }

    /// The bits of the packed keys that belong to `strip`.
    pub fn get_strip_mask(self, strip: usize) -> u32 {
        match self.pixel {
            Pixel::Bool => 1 << strip,
            _ if self.is_pair() => 0xffff << (16 * strip),
            _ => u32::MAX,
        }
    }

    /// Whether each half of a word holds a key.
    fn is_pair(self) -> bool {
        self.pixel != Pixel::Bool && self.strip_count == 2
    }

    pub fn is_float_pair(self) -> bool {
        self.pixel.is_float() && self.is_pair()
    }

    /// The sign bit of each key in a word.
    fn sign_bits(self) -> u32 {
        if self.is_pair() { 0x8000_8000 } else { SIGN_BIT }
    }

    /// Whether pixels are two's complement. Flipping the sign bit then gives the key.
    fn is_signed_integer(self) -> bool {
        matches!(self.pixel, Pixel::I16 | Pixel::I32)
    }

    /// The packed keys of the lowest value, which are the identity of [`max_packed`].
    pub fn identity(self) -> u32 {
        let negative_infinity = self.infinity_bits() | SIGN_BIT;
        if self.is_float_pair() { negative_infinity | (negative_infinity >> 16) } else { 0 }
    }

    /// Infinity in the top bits of a word.
    fn infinity_bits(self) -> u32 {
        if self.pixel == Pixel::F16 { 0x7c00_0000 } else { 0x7f80_0000 }
    }

    /// Negative infinity after [`flip_bits`]. Negative NaNs are below it, so subtracting it wraps
    /// them around to the top.
    fn key_bias(self) -> u32 {
        !(self.infinity_bits() | SIGN_BIT)
    }
}

/// Whether one instruction takes the maximum of both halves of a word. SPIR-V has the types, but
/// needs so many instructions that it was up to eight times slower for f16.
fn supports_pairs(pixel: Pixel, limits: &DeviceLimits) -> bool {
    pixel.bit_count() <= 16 && !limits.is_wgpu && limits.has_u16
}

/// The maximum of each pair of corresponding keys.
#[cube]
pub fn max_packed(a: u32, b: u32, #[comptime] format: KeyFormat) -> u32 {
    if comptime!(format.pixel == Pixel::Bool) {
        a | b
    } else if comptime!(format.is_pair() && format.pixel == Pixel::BF16) {
        u32::reinterpret(max_nan(BF16Pair::reinterpret(a), BF16Pair::reinterpret(b)))
    } else if comptime!(format.is_float_pair()) {
        u32::reinterpret(max_nan(F16Pair::reinterpret(a), F16Pair::reinterpret(b)))
    } else if comptime!(format.is_pair()) {
        u32::reinterpret(max(U16Pair::reinterpret(a), U16Pair::reinterpret(b)))
    } else {
        max(a, b)
    }
}

/// Reverses the order of values. NaNs wrap around, and so remain the highest keys.
#[cube]
pub fn invert_keys(keys: u32, #[comptime] format: KeyFormat) -> u32 {
    if comptime!(format.is_float_pair()) {
        keys ^ comptime!(format.sign_bits())
    } else if comptime!(format.pixel.is_float()) {
        u32::new(comptime!(i64::from((format.infinity_bits() | SIGN_BIT) - format.key_bias())))
            - keys
    } else {
        !keys
    }
}

/// Flips the sign bit of a float, and all its other bits too if `selector` has its top bit set.
#[cube]
fn flip_bits(bits: u32, selector: u32) -> u32 {
    bits ^ (u32::reinterpret(i32::reinterpret(selector) >> 31) | SIGN_BIT)
}

/// The word whose low half is half `half_index` of `low`, and whose high half is that of `high`.
#[cube]
fn zip_halves(low: u32, high: u32, #[comptime] half_index: usize) -> u32 {
    let mut pair = U16Pair::empty();
    pair.insert(0usize, U16Pair::reinterpret(low).extract(half_index));
    pair.insert(1usize, U16Pair::reinterpret(high).extract(half_index));
    u32::reinterpret(pair)
}

/// The packed keys of column `x`. From `first_word` on, `words` holds `column_count` pixels of each
/// strip in turn.
///
/// A pixel is shifted into position without a mask, which saves an instruction. So other bits may
/// remain beside the key of an integer or a boolean, but they never decide a maximum.
#[cube]
pub fn encode_keys(
    words: &Array<u32>,
    #[comptime] first_word: usize,
    #[comptime] column_count: usize,
    #[comptime] x: usize,
    #[comptime] format: KeyFormat,
) -> u32 {
    let index = comptime!(first_word + x / format.pixels_per_word());
    let strip_stride = comptime!(format.get_word_count(column_count));
    let shift = comptime!((x % format.pixels_per_word() * format.bit_count) as u32);
    let mut keys = words[index];
    if comptime!(format.pixel == Pixel::Bool) {
        #[unroll]
        for strip in 1..comptime!(format.strip_count) {
            keys |= words[index + strip * strip_stride] << comptime!(strip as u32);
        }
        keys >>= shift;
    } else if comptime!(format.is_pair()) {
        keys = zip_halves(keys, words[index + strip_stride], comptime!(shift as usize / 16));
        keys <<= comptime!(16 - format.bit_count as u32 - shift % 16);
    } else {
        keys <<= comptime!(32 - format.bit_count as u32 - shift);
        if comptime!(format.pixel.is_float() && format.bit_count == 16) {
            keys &= 0xffff_0000u32;
        }
        if comptime!(format.pixel.is_float()) {
            keys = flip_bits(keys, keys) - comptime!(format.key_bias());
        }
    }
    if comptime!(format.is_signed_integer()) {
        keys ^= comptime!(format.sign_bits());
    }
    keys
}

/// The word of memory that holds the pixels of `strip` for `column_count` entries of `columns`,
/// from `first_column` on.
#[cube]
pub fn decode_keys(
    columns: &Array<u32>,
    #[comptime] first_column: usize,
    #[comptime] column_count: usize,
    #[comptime] strip: usize,
    #[comptime] format: KeyFormat,
) -> u32 {
    // With a pair of keys, each half of the output word is assembled for both strips at once.
    let mut parts = Array::<u32>::new(2usize);
    parts[0] = 0;
    parts[1] = 0;
    #[unroll]
    for x in 0..column_count {
        let mut keys = columns[first_column + x];
        if comptime!(format.pixel.is_float() && !format.is_float_pair()) {
            let ordered = keys + comptime!(format.key_bias());
            keys = flip_bits(ordered, !ordered);
        } else if comptime!(format.is_signed_integer()) {
            keys ^= comptime!(format.sign_bits());
        }
        let shift = comptime!((x * format.bit_count) as u32);
        let top_mask = comptime!(u32::MAX << (32 - format.bit_count));
        if comptime!(format.pixel == Pixel::Bool) {
            parts[0] = insert_packed(parts[0], keys & 0xff, x, comptime!(format.bit_count));
        } else if comptime!(format.is_pair()) {
            parts[comptime!(shift as usize / 16)] |= (keys
                & comptime!(top_mask | (top_mask >> 16)))
                >> comptime!(16 - format.bit_count as u32 - shift % 16);
        } else {
            parts[0] |= (keys & top_mask) >> comptime!(32 - format.bit_count as u32 - shift);
        }
    }
    if comptime!(format.pixel == Pixel::Bool) {
        (parts[0] >> comptime!(strip as u32)) & 0x0101_0101
    } else if comptime!(format.is_pair()) {
        zip_halves(parts[0], parts[1], strip)
    } else {
        parts[0]
    }
}
