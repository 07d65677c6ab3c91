//! The gather kernel's horizontal pass over NV12 and I420.
//!
//! Each pixel is converted to RGB and clamped before it is weighted, so the result equals that of
//! converting the whole frame first.

use cubecl::prelude::*;
use imgproc_plan::ops::preprocess::{
    CHANNEL_COUNT, NEUTRAL_CHROMA, YuvCoefficients, compute_chroma_terms, convert_to_rgb,
};

use super::blueprint::{LoadParams, YuvConfig};
use crate::device::types::Record;
use crate::ops::resize::column_windows::{CHUNK_LEN, ColumnWindow};
use crate::ops::resize::row_groups::GROUP_LEN;
use crate::primitives::load::funnel_shift_right;
use crate::primitives::math::create_zeros;

/// Bit 8 of this float has the value 1, so a byte in bits 8 to 15 is added to it. An integer to
/// float conversion is four times as slow.
pub const FLOAT_BIAS: f32 = 32_768.0;

/// Loads the four bytes that are `word_offset` words after byte `start`. Only the first of them
/// must be within the buffer.
///
/// `low_words[slot]` must hold the aligned word in which they start. It receives the next word.
#[cube]
fn load_unaligned_word<I: Numeric>(
    words: &[I],
    last_word_index: usize,
    start: usize,
    word_offset: usize,
    low_words: &mut Array<u32>,
    #[comptime] slot: usize,
    #[comptime] has_u64: bool,
) -> u32 {
    let high = u32::cast_from(words[min(start / 4 + word_offset + 1, last_word_index)]);
    let bytes = funnel_shift_right(low_words[slot], high, u32::cast_from(start % 4) * 8, has_u64);
    low_words[slot] = high;
    bytes
}

/// Byte `index` of `word`, plus [`FLOAT_BIAS`]. It takes one shift, where `extract_packed` and
/// `insert_packed` take two, and with `bias_bits` in a register the mask and the OR are one
/// instruction.
#[cube]
fn to_biased_float(word: u32, bias_bits: u32, #[comptime] index: usize) -> f32 {
    let shift = comptime!(8 * (index as u32).saturating_sub(1));
    f32::reinterpret(
        (if comptime!(index == 0) { word << 8 } else { word >> shift } & 0xff00) | bias_bits,
    )
}

/// Sums one window in each row of a block, and returns RGB values from 0 to 1.
///
/// `luma_starts` and `u_starts` have the byte index of the first sample in each row. Each V sample
/// is `v_offset` bytes after its U sample.
#[cube]
pub fn sum_yuv<I: Numeric>(
    words: &[I],
    params: &LoadParams,
    luma_starts: &Array<usize>,
    u_starts: &Array<usize>,
    v_offset: usize,
    columns: &[Record],
    window: &ColumnWindow,
    #[comptime] config: YuvConfig,
    #[comptime] has_u64: bool,
) -> Array<f32> {
    let (chroma_stride, is_block_aligned) =
        comptime!((config.chroma_stride, config.is_block_aligned()));
    let (last_word_index, bias_bits) = (params.last_word_index, params.bias_bits);
    let coefficients = &params.yuv_coefficients;
    let coefficients = YuvCoefficients {
        black_luma: coefficients.black_luma + FLOAT_BIAS,
        luma_gain: coefficients.luma_gain,
        red_v: coefficients.red_v,
        green_u: coefficients.green_u,
        green_v: coefficients.green_v,
        blue_u: coefficients.blue_u,
    };
    let mut sums = create_zeros(comptime!(GROUP_LEN * CHANNEL_COUNT));
    let chunk_count = if is_block_aligned { window.chunk_count() } else { min(window.len, 1) };
    let rows_per_chroma_row = comptime!(if is_block_aligned { 2usize } else { 1 });
    let mut luma_low_words = Array::<u32>::new(GROUP_LEN);
    let mut chroma_low_words = Array::<u32>::new(GROUP_LEN);
    #[unroll]
    for slot in 0..GROUP_LEN {
        luma_low_words[slot] = u32::cast_from(words[luma_starts[slot] / 4]);
        chroma_low_words[slot] = u32::cast_from(words[u_starts[slot] / 4]);
    }
    for chunk in 0..chunk_count {
        let weights = window.load_weights(columns, chunk);
        let mut row_words = Sequence::<(u32, u32, u32)>::new();
        #[unroll]
        for chroma_row in 0..comptime!(GROUP_LEN / rows_per_chroma_row) {
            let first_slot = comptime!(chroma_row * rows_per_chroma_row);
            // In I420, the chroma of a chunk is half a word of each plane.
            let mut chroma_words = Sequence::<u32>::new();
            #[unroll]
            for plane in 0..comptime!(2 / chroma_stride) {
                if comptime!(chroma_stride == 2) {
                    chroma_words.push(load_unaligned_word::<I>(
                        words,
                        last_word_index,
                        u_starts[first_slot],
                        chunk,
                        &mut chroma_low_words,
                        first_slot,
                        has_u64,
                    ));
                } else {
                    let start =
                        u_starts[first_slot] + plane * v_offset + chunk * comptime!(CHUNK_LEN / 2);
                    chroma_low_words[first_slot] = u32::cast_from(words[start / 4]);
                    chroma_words.push(load_unaligned_word::<I>(
                        words,
                        last_word_index,
                        start,
                        0usize,
                        &mut chroma_low_words,
                        first_slot,
                        has_u64,
                    ));
                }
            }
            let u_word = chroma_words[0usize];
            let v_word = chroma_words[comptime!(2 - chroma_stride)]
                >> comptime!(8 * (chroma_stride as u32 - 1));
            #[unroll]
            for slot in first_slot..comptime!(first_slot + rows_per_chroma_row) {
                let luma_word = load_unaligned_word::<I>(
                    words,
                    last_word_index,
                    luma_starts[slot],
                    chunk,
                    &mut luma_low_words,
                    slot,
                    has_u64,
                );
                row_words.push((luma_word, u_word, v_word));
            }
        }
        // The second half of a window's last chunk is often empty.
        let half_len = comptime!(config.chunk_len / 2);
        #[unroll]
        for half_index in 0..2usize {
            if comptime!(half_index == 0) || chunk * CHUNK_LEN + half_len < window.len {
                #[unroll]
                for i in 0..comptime!(GROUP_LEN * half_len) {
                    let (slot, tap) =
                        comptime!((i / half_len, half_index * half_len + i % half_len));
                    let (luma_word, u_word, v_word) = row_words[slot];
                    let parity = if is_block_aligned { 0usize.runtime() } else { window.first % 2 };
                    let shift = u32::cast_from((parity + tap) / 2 * comptime!(8 * chroma_stride));
                    let chroma_bias = comptime!(FLOAT_BIAS + NEUTRAL_CHROMA);
                    let u = to_biased_float(u_word >> shift, bias_bits, 0usize) - chroma_bias;
                    let v = to_biased_float(v_word >> shift, bias_bits, 0usize) - chroma_bias;
                    let luma = to_biased_float(luma_word, bias_bits, tap);
                    let chroma_terms = compute_chroma_terms(&coefficients, u, v);
                    let (red, green, blue) = convert_to_rgb(&coefficients, &chroma_terms, luma);
                    let weight = f32::reinterpret(weights.extract(tap));
                    sums[comptime!(slot * CHANNEL_COUNT)] += weight * red;
                    sums[comptime!(slot * CHANNEL_COUNT + 1)] += weight * green;
                    sums[comptime!(slot * CHANNEL_COUNT + 2)] += weight * blue;
                }
            }
        }
    }
    sums
}
