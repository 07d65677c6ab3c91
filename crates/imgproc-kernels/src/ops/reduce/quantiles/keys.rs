//! The keys of pixels, and their division into digits.

use cubecl::prelude::*;

use crate::device::DeviceLimits;
use crate::device::types::{BF16, F16, F32, F64, I16};
use crate::primitives::wide::{Wide, create_wide};

pub const TARGET_COUNT: usize = 4;

/// With three passes for f32, the histograms of all targets take 32 KiB.
const MAX_DIGIT_BITS: u32 = 11;

/// The histograms of a small image are at most half as long as the image, down to this size.
const MIN_DIGIT_BITS: u32 = 4;

const SIGN_BIT: u32 = 1 << 31;

/// The number of high bits of a key that can differ, besides a copy of the sign. An f16 has the key
/// of its f32 value.
pub fn count_key_bits(elem: ElemType) -> u32 {
    match elem {
        F16 => 19,
        BF16 => 16,
        _ => elem.size_bits() as u32,
    }
}

/// The longest digit whose histograms fit shared memory.
pub fn get_max_digit_bits(limits: &DeviceLimits) -> u32 {
    (limits.max_shared_memory_bytes / 4 / TARGET_COUNT).ilog2().min(MAX_DIGIT_BITS)
}

/// The bit ranges of the digits of the keys of `elem`, from the most significant one. No digit spans
/// both words.
pub fn list_digits(
    elem: ElemType,
    pixel_count: usize,
    limits: &DeviceLimits,
) -> Vec<std::ops::Range<u32>> {
    let max_len =
        pixel_count.ilog2().saturating_sub(3).clamp(MIN_DIGIT_BITS, get_max_digit_bits(limits));
    let bit_count = count_key_bits(elem);
    let digit_count = bit_count.min(32).div_ceil(max_len) * bit_count.div_ceil(32);
    let get_start = |index: u32| 64 - bit_count * index / digit_count;
    (0..digit_count).map(|index| get_start(index + 1)..get_start(index)).collect()
}

/// The digit of one pass.
#[derive(CubeType, CubeLaunch)]
pub struct Digit {
    /// The bits of the earlier digits, in the low and the high word.
    known_low: u32,
    known_high: u32,
    /// The position of the digit's lowest bit.
    shift: u32,
    pub bin_count: usize,
}

/// The kernel argument for the digit with `bits`.
pub fn bind_digit(bits: &std::ops::Range<u32>) -> DigitLaunch {
    let known_bits = u64::MAX.unbounded_shl(bits.end);
    DigitLaunch {
        known_low: known_bits as u32,
        known_high: (known_bits >> 32) as u32,
        shift: bits.start,
        bin_count: 1 << bits.len(),
    }
}

#[cube]
impl Digit {
    /// The earlier digits of `key`.
    pub fn get_prefix(&self, key: Wide) -> Wide {
        create_wide(key.extract(0usize) & self.known_low, key.extract(1usize) & self.known_high)
    }

    /// The value of this digit in `key`.
    pub fn get_bin(&self, key: Wide, #[comptime] elem: ElemType) -> usize {
        let mut word = key.extract(1usize);
        if comptime!(elem == F64) {
            word = select(self.shift < 32, key.extract(0usize), word);
        }
        (word >> (self.shift % 32)) as usize & (self.bin_count - 1)
    }

    /// `prefix` followed by the value `bin` of this digit.
    pub fn append_bin(&self, prefix: Wide, bin: usize) -> Wide {
        let (bits, is_low) = ((bin as u32) << (self.shift % 32), self.shift < 32);
        prefix | create_wide(select(is_low, bits, 0u32), select(is_low, 0u32, bits))
    }
}

/// The index of the first of `prefixes` that equals `prefix`, or their number. Targets with the same
/// prefix share its histogram.
#[cube]
pub fn find_histogram(
    prefixes: &Sequence<Wide>,
    prefix: Wide,
    #[comptime] elem: ElemType,
) -> usize {
    let mut index = TARGET_COUNT.runtime();
    #[unroll]
    for i in 0..TARGET_COUNT {
        let target = comptime!(TARGET_COUNT - 1 - i);
        let mut difference = prefix.extract(1usize) ^ prefixes[target].extract(1usize);
        if comptime!(elem == F64) {
            difference |= prefix.extract(0usize) ^ prefixes[target].extract(0usize);
        }
        index = select(difference == 0, target.runtime(), index);
    }
    index
}

/// The bits of a pixel of `elem`, which is loaded as u64 if it is f64, at the high end of two words.
#[cube]
pub fn get_pixel_bits<I: Numeric>(value: I, #[comptime] elem: ElemType) -> Wide {
    let high = if comptime!(elem == F64) {
        u32::cast_from(u64::cast_from(value) >> 32)
    } else if comptime!(elem.is_float()) {
        u32::reinterpret(f32::cast_from(value))
    } else {
        u32::reinterpret(i32::cast_from(value)) << comptime!(32 - count_key_bits(elem))
    };
    let mut low = 0u32;
    if comptime!(elem == F64) {
        low = u32::cast_from(u64::cast_from(value));
    }
    create_wide(low, high)
}

/// Whether `bits`, from [`get_pixel_bits()`], are those of a NaN.
#[cube]
pub fn has_nan_bits(bits: Wide, #[comptime] elem: ElemType) -> bool {
    let infinity = comptime!(if elem == F64 { 0x7ff0_0000u32 } else { 0x7f80_0000u32 });
    let magnitude = bits.extract(1usize) & 0x7fff_ffffu32;
    comptime!(elem.is_float()) && (magnitude | u32::cast_from(bits.extract(0usize) != 0)) > infinity
}

/// The result of [`get_pixel_bits()`] for the pixel with `key`. The key of a signed pixel has its sign
/// inverted, and that of a negative float all its bits.
#[cube]
pub fn convert_key_to_bits(key: Wide, #[comptime] elem: ElemType) -> Wide {
    let (low, high) = (key.extract(0usize), key.extract(1usize));
    let mut inverted_bits = 0u32;
    if comptime!(elem.is_float()) {
        inverted_bits = u32::reinterpret(i32::reinterpret(!high) >> 31);
    }
    let sign_mask = comptime!(if elem.is_float() || elem == I16 { SIGN_BIT } else { 0u32 });
    create_wide(low ^ inverted_bits, high ^ (inverted_bits | sign_mask))
}

/// The bits of the pixel whose key has the digits of `prefix`: as f64 for f64, and otherwise as an f32
/// in the high word.
#[cube]
pub fn decode_key(prefix: Wide, #[comptime] elem: ElemType) -> Wide {
    if comptime!(elem.is_float()) {
        let digit_bits = comptime!(if elem == F64 || elem == F32 {
            u32::MAX
        } else {
            !(u32::MAX >> count_key_bits(elem))
        });
        let bits = convert_key_to_bits(prefix, elem);
        create_wide(bits.extract(0usize), bits.extract(1usize) & digit_bits)
    } else {
        let high = prefix.extract(1usize);
        let value = f32::cast_from(high >> comptime!(32 - count_key_bits(elem)));
        create_wide(
            0u32,
            u32::reinterpret(value - comptime!(if elem == I16 { 32_768f32 } else { 0f32 })),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_digits_covers_each_key_without_spanning_words() {
        assert_eq!(list_digits(F32, 1 << 23, &DeviceLimits::H100), [54..64, 43..54, 32..43]);
        assert_eq!(list_digits(F16, 1 << 23, &DeviceLimits::H100), [55..64, 45..55]);
        for (limits, pixel_count) in DeviceLimits::PROFILES.iter().zip([1, 700, 5000, 1 << 30]) {
            let digits = list_digits(F64, pixel_count, limits);
            assert_eq!(digits.iter().map(|bits| bits.len()).sum::<usize>(), 64);
            assert!(digits.iter().any(|bits| bits.start == 32));
            assert!(digits.iter().all(|bits| bits.len() as u32 <= get_max_digit_bits(limits)));
        }
    }
}
