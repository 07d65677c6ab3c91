//! Comparisons with a scalar, for kernels that read or write a mask.
//!
//! A kernel maps the bits of a value to an order-preserving key, and tests whether that is in a
//! range. So one compiled kernel serves every comparison, and neither fast math nor flushed
//! subnormals change the result.

use cubecl::ir::FloatKind;
use cubecl::prelude::*;
use half::{bf16, f16};

const SIGN_BIT: u32 = 1 << 31;

/// The relation of a value to a scalar. Each is false for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    GreaterOrEqual,
    Greater,
}

/// A comparison of each value of a tensor with `scalar`, which gives a Bool tensor.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub comparison: Comparison,
    /// For a float tensor it is rounded to the tensor's type, as in Burn.
    pub scalar: f64,
    /// The type in which the device stores a Bool.
    pub mask_elem: ElemType,
}

impl Threshold {
    /// The kernel argument for values of `elem`, which has at most 32 bits.
    pub fn bind(&self, elem: ElemType) -> KeyRangeLaunch {
        let shift = 32 - 8 * elem.size() as u32;
        self.find_key_range(elem, |bits| match elem {
            ElemType::Float(FloatKind::F16) => f16::from_bits((bits >> 16) as u16).into(),
            ElemType::Float(FloatKind::BF16) => bf16::from_bits((bits >> 16) as u16).into(),
            ElemType::Float(_) => f32::from_bits(bits).into(),
            ElemType::Int(_) => (bits.cast_signed() >> shift).into(),
            _ => (bits >> shift).into(),
        })
    }

    /// The kernel argument for f32 values that compare as they would after rounding to `elem`.
    pub fn bind_unrounded(&self, elem: ElemType) -> KeyRangeLaunch {
        self.find_key_range(elem, |bits| round_to(elem, f32::from_bits(bits).into()))
    }

    /// `decode` gives the value of a word, and is monotonic in the word's key.
    fn find_key_range(&self, elem: ElemType, decode: impl Fn(u32) -> f64) -> KeyRangeLaunch {
        let sign_mask = if matches!(elem, ElemType::UInt(_)) { 0 } else { SIGN_BIT };
        let negative_mask = if elem.is_float() { !SIGN_BIT } else { 0 };
        // The number of keys before the first at which `is_before` is false. Negative NaNs have the
        // lowest keys and positive NaNs the highest.
        let count_keys = |is_before: &dyn Fn(f64) -> bool| {
            let (mut low, mut high) = (0, 1u64 << 32);
            while low < high {
                let key = u64::midpoint(low, high) as u32;
                let is_lower_half = key < SIGN_BIT;
                let value = decode(key ^ sign_mask ^ if is_lower_half { negative_mask } else { 0 });
                match if value.is_nan() { is_lower_half } else { is_before(value) } {
                    true => low = u64::from(key) + 1,
                    false => high = u64::from(key),
                }
            }
            low
        };
        let scalar = round_to(elem, self.scalar);
        let equal = count_keys(&|value| value < scalar)..count_keys(&|value| value <= scalar);
        let keys = match self.comparison {
            _ if scalar.is_nan() => 0..0,
            Comparison::Less => count_keys(&|_| false)..equal.start,
            Comparison::LessOrEqual => count_keys(&|_| false)..equal.end,
            Comparison::Equal => equal,
            Comparison::GreaterOrEqual => equal.start..count_keys(&|_| true),
            Comparison::Greater => equal.end..count_keys(&|_| true),
        };
        KeyRangeLaunch {
            sign_mask,
            negative_mask,
            first_key: keys.start as u32,
            max_distance: (keys.end - keys.start).wrapping_sub(1) as u32,
            result_inside: (!keys.is_empty()).into(),
        }
    }
}

fn round_to(elem: ElemType, value: f64) -> f64 {
    match elem {
        ElemType::Float(FloatKind::F16) => f16::from_f64(value).into(),
        ElemType::Float(FloatKind::BF16) => bf16::from_f64(value).into(),
        ElemType::Float(_) => (value as f32).into(),
        _ => value,
    }
}

/// A [`Threshold`] as a kernel evaluates it.
#[derive(CubeType, CubeLaunch)]
pub struct KeyRange {
    /// The bits that are flipped to make a key, and those that also are for a negative value.
    sign_mask: u32,
    negative_mask: u32,
    first_key: u32,
    /// The last key minus the first.
    max_distance: u32,
    /// 1, or 0 for an empty range, whose `max_distance` wraps around to all keys.
    result_inside: u32,
}

#[cube]
impl KeyRange {
    /// The result, 0 or 1, for the value in the top bits of `word`. Lower bits are ignored.
    pub fn compare(&self, word: u32) -> u32 {
        let negative_bits = u32::reinterpret(i32::reinterpret(word) >> 31) & self.negative_mask;
        let distance = (word ^ self.sign_mask ^ negative_bits) - self.first_key;
        select(distance <= self.max_distance, self.result_inside, 0u32)
    }
}
