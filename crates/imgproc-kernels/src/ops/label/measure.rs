//! The record that is accumulated for each region, and its update from a block of pixels.
//!
//! A *block* is 8 rows of one quad. The pixels of a label in it are a word, with bit `4 * row +
//! column`. A record is a list of words that start at zero: maxima, then counts, then 64-bit sums.
//! A minimum is stored as the maximum of complements.
#![allow(clippy::needless_range_loop, reason = "CubeCL lacks iterators")]

use cubecl::prelude::*;

use crate::primitives::quads::QUAD_LEN;
use crate::primitives::wide::{Wide, add_wide, add_wide_atomically, create_wide, multiply_words};

/// The number of rows in a block.
pub const BLOCK_HEIGHT: usize = 32 / QUAD_LEN;

/// For the axes z, y and x, the pixels of a block whose offset along the axis has bit 0, 1 or 2 set.
const OFFSET_MASKS: [&[u32]; 3] =
    [&[], &[0xf0f0_f0f0, 0xff00_ff00, 0xffff_0000], &[0xaaaa_aaaa, 0xcccc_cccc]];

/// The contents of a record. A number is the count of spatial axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    /// The minimum and maximum coordinate on each axis, and the area.
    Boxes(usize),
    /// The sum of each coordinate.
    FirstMoments(usize),
    /// Those sums, and then the sum of each product of two coordinates.
    SecondMoments(usize),
    /// The area.
    Area,
    /// Whether a pixel is on the border of the image.
    Border(usize),
    /// The maximum bits of a second mask.
    Marker,
    /// The minimum and the maximum of a second image, as keys of [`encode_key()`].
    Extrema,
    /// The sum of a second image, in the fixed-point format of [`get_exponent()`].
    Sum,
}

impl Measure {
    pub fn maximum_count(self) -> usize {
        match self {
            Self::Boxes(axis_count) => 2 * axis_count,
            Self::Border(_) | Self::Marker => 1,
            Self::Extrema => 2,
            _ => 0,
        }
    }

    /// The index of the first word of the sums.
    pub fn sums_start(self) -> usize {
        self.maximum_count() + usize::from(matches!(self, Self::Boxes(_) | Self::Area))
    }

    pub fn sum_count(self) -> usize {
        match self {
            Self::FirstMoments(axis_count) => axis_count,
            Self::SecondMoments(axis_count) => axis_count * (axis_count + 3) / 2,
            _ => usize::from(self == Self::Sum),
        }
    }

    pub fn word_count(self) -> usize {
        self.sums_start() + 2 * self.sum_count()
    }

    /// The first of the axes z, y and x that it uses, or 3 for none.
    pub fn first_axis(self) -> usize {
        match self {
            Self::Boxes(axis_count)
            | Self::FirstMoments(axis_count)
            | Self::SecondMoments(axis_count)
            | Self::Border(axis_count) => 3 - axis_count,
            _ => 3,
        }
    }

    pub fn reads_values(self) -> bool {
        matches!(self, Self::Marker | Self::Extrema | Self::Sum)
    }

    /// The index of the first word of the sum of the products of two of the axes z, y and x.
    pub fn get_product_word(self, a: usize, b: usize) -> usize {
        let [low, high] = [a.min(b), a.max(b)].map(|axis| axis - self.first_axis());
        2 * (3 - self.first_axis() + high * (high + 1) / 2 + low)
    }
}

/// A word whose order is that of the float with these `bits`.
#[cube]
pub fn encode_key(bits: u32) -> u32 {
    bits ^ select(bits >= 0x8000_0000u32, 0xffff_ffffu32, 0x8000_0000u32)
}

/// The inverse of [`encode_key()`]. The lowest and the highest key are NaNs.
#[cube]
pub fn decode_key(key: u32) -> u32 {
    key ^ select(key >= 0x8000_0000u32, 0x8000_0000u32, 0xffff_ffffu32)
}

/// The biased exponent `e` of the largest magnitude in a record of [`Measure::Extrema`], and at
/// least 30. A sum adds the region's values times `2^(156 - e)`, each rounded to an i32.
#[cube]
pub fn get_exponent(inverted_min_key: u32, max_key: u32) -> u32 {
    let magnitude = max(decode_key(!inverted_min_key) << 1, decode_key(max_key) << 1);
    max(magnitude >> 24, 30u32)
}

#[cube]
fn add_to_sum(record: &mut Array<u32>, #[comptime] word: usize, value: Wide) {
    let sum = add_wide(create_wide(record[word], record[comptime!(word + 1)]), value);
    record[word] = sum.extract(0usize);
    record[comptime!(word + 1)] = sum.extract(1usize);
}

/// Adds one pixel of a second image, for a `measure` that reads values.
#[cube]
pub fn accumulate_value(
    record: &mut Array<u32>,
    bits: u32,
    exponent: u32,
    #[comptime] measure: Measure,
) {
    if comptime!(measure == Measure::Marker) {
        record[0usize] = max(record[0usize], bits);
    } else if comptime!(measure == Measure::Extrema) {
        let nan_key = select(bits << 1 > 0xff00_0000u32, 0xffff_ffffu32, 0u32);
        record[0usize] = max(record[0usize], !encode_key(bits) | nan_key);
        record[1usize] = max(record[1usize], encode_key(bits) | nan_key);
    } else {
        let value = f32::reinterpret(select(exponent == 255, 0u32, bits));
        let fixed = i32::cast_from((value * f32::reinterpret((283 - exponent) << 23)).round());
        let high = select(fixed < 0, 0xffff_ffffu32, 0u32);
        add_to_sum(record, 0usize, create_wide(u32::reinterpret(fixed), high));
    }
}

/// The sum over `pixels` of their offsets in the block along `axis`.
#[cube]
fn sum_offsets(pixels: u32, #[comptime] axis: usize) -> u32 {
    let mut sum = 0u32;
    #[unroll]
    for bit in 0..comptime!(OFFSET_MASKS[axis].len()) {
        sum += (pixels & comptime!(OFFSET_MASKS[axis][bit])).count_ones() << comptime!(bit as u32);
    }
    sum
}

/// The lowest and the highest offset in the block along `axis` of `pixels`, which is not zero.
#[cube]
fn find_offset_range(pixels: u32, #[comptime] axis: usize) -> (u32, u32) {
    let mut low = 0u32;
    let mut high = 0u32;
    if comptime!(axis == 1) {
        low = pixels.trailing_zeros() / 4;
        high = (31 - pixels.leading_zeros()) / 4;
    } else if comptime!(axis == 2) {
        let halves = pixels | (pixels >> 16);
        let quarters = halves | (halves >> 8);
        let columns = (quarters | (quarters >> 4)) & 15;
        low = columns.trailing_zeros();
        high = 31 - columns.leading_zeros();
    }
    (low, high)
}

/// Adds the `pixels` of a block, for a `measure` that reads no values. `origin` has the block's z,
/// y and x, and `size` the depth, height and width of the image.
#[cube]
pub fn accumulate_block(
    record: &mut Array<u32>,
    pixels: u32,
    origin: &Sequence<u32>,
    size: &Sequence<u32>,
    #[comptime] measure: Measure,
) {
    let (area, first_axis) = (pixels.count_ones(), comptime!(measure.first_axis()));
    if comptime!(measure.sums_start() > measure.maximum_count()) {
        record[comptime!(measure.maximum_count())] += area;
    }
    #[unroll]
    for axis in first_axis..3usize {
        let word = comptime!(2 * (axis - first_axis));
        if comptime!(measure.sum_count() == 0) {
            let (low_offset, high_offset) = find_offset_range(pixels, axis);
            let (low, high) = (origin[axis] + low_offset, origin[axis] + high_offset);
            if comptime!(matches!(measure, Measure::Border(_))) {
                record[0usize] |= u32::cast_from(low == 0) | u32::cast_from(high + 1 == size[axis]);
            } else {
                record[word] = max(record[word], !low);
                record[comptime!(word + 1)] = max(record[comptime!(word + 1)], high);
            }
        } else {
            let sum = origin[axis] * area + sum_offsets(pixels, axis);
            add_to_sum(record, word, create_wide(sum, 0u32));
            if comptime!(matches!(measure, Measure::SecondMoments(_))) {
                #[unroll]
                for other in first_axis..comptime!(axis + 1) {
                    let mut offset_products = 0u32;
                    #[unroll]
                    for bit in 0..comptime!(OFFSET_MASKS[other].len()) {
                        let selected = pixels & comptime!(OFFSET_MASKS[other][bit]);
                        offset_products += sum_offsets(selected, axis) << comptime!(bit as u32);
                    }
                    let origin_products = add_wide(
                        multiply_words(origin[other], sum),
                        multiply_words(origin[axis], sum_offsets(pixels, other)),
                    );
                    add_to_sum(
                        record,
                        comptime!(measure.get_product_word(axis, other)),
                        add_wide(origin_products, create_wide(offset_products, 0u32)),
                    );
                }
            }
        }
    }
}

/// Merges `record` into the one at `start` of `words`.
#[cube]
pub fn merge_record(
    words: &mut [Atomic<u32>],
    start: usize,
    record: &Array<u32>,
    #[comptime] measure: Measure,
) {
    #[unroll]
    for word in 0..comptime!(measure.sums_start()) {
        if comptime!(word < measure.maximum_count()) {
            words[start + word].fetch_max(record[word]);
        } else {
            words[start + word].fetch_add(record[word]);
        }
    }
    #[unroll]
    for sum in 0..comptime!(measure.sum_count()) {
        let word = comptime!(measure.sums_start() + 2 * sum);
        add_wide_atomically(words, start + word, record[word], record[comptime!(word + 1)]);
    }
}
