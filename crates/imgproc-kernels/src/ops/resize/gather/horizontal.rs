//! The horizontal pass of the gather and the streaming kernel.
//!
//! Each function sums one window in each row of a block. `starts` has the input index of the first
//! sample in each row, and the result has `channel_count` sums for each row.

use cubecl::prelude::*;
use imgproc_plan::ops::preprocess::{CHANNEL_COUNT, GRAY_FRACTION_BITS};
use imgproc_plan::ops::resize::Rounding;

use super::blueprint::{GatherBlueprint, LoadMode, LoadParams};
use super::yuv::sum_yuv;
use crate::device::types::Record;
use crate::ops::resize::column_windows::{CHUNK_LEN, ColumnWindow};
use crate::ops::resize::row_groups::GROUP_LEN;
use crate::primitives::load::{extract_packed, funnel_shift_right, load_value};
use crate::primitives::math::create_zeros;
use crate::primitives::store::quantize;
use crate::primitives::view::View;

/// The position of one unit's window in its frame.
#[derive(CubeType)]
pub struct SourceColumn {
    /// The input index of the window's first sample in row 0.
    pub start: usize,
    pub row_stride: usize,
    /// The offset of the frame, for its chroma planes.
    pub frame_offset: usize,
    /// The index of the frame's chroma layout in the row table.
    pub chroma_record: usize,
}

/// Sums `window` in each of the source rows `row_indices`, and rounds the sums if `blueprint` rounds
/// each pass. With `has_border`, `border_sums` has the border's part of each channel's sum.
#[cube]
pub fn sum_block<I: Numeric>(
    input: &[I],
    rows: &[Record],
    columns: &[Record],
    view: &View,
    params: &LoadParams,
    source: &SourceColumn,
    window: &ColumnWindow,
    row_indices: Record,
    border_sums: &Sequence<f32>,
    #[comptime] blueprint: GatherBlueprint,
) -> Array<f32> {
    let channel_count = comptime!(blueprint.channel_count);
    let mut starts = Array::<usize>::new(GROUP_LEN);
    #[unroll]
    for slot in 0..GROUP_LEN {
        starts[slot] = source.start + row_indices.extract(slot) as usize * source.row_stride;
    }
    let mut sums = match comptime!(blueprint.load_mode) {
        LoadMode::Yuv(config) => {
            let chroma = rows[source.chroma_record];
            let u_column_start = source.frame_offset
                + chroma.extract(0usize) as usize
                + window.first / 2 * comptime!(config.chroma_stride);
            let mut u_starts = Array::<usize>::new(GROUP_LEN);
            #[unroll]
            for slot in 0..GROUP_LEN {
                let chroma_row = row_indices.extract(slot) / 2;
                u_starts[slot] = u_column_start + (chroma_row * chroma.extract(2usize)) as usize;
            }
            let v_offset = (chroma.extract(1usize) - chroma.extract(0usize)) as usize;
            let has_u64 = comptime!(blueprint.has_u64);
            let mut colors = sum_yuv::<I>(
                input, params, &starts, &u_starts, v_offset, columns, window, config, has_u64,
            );
            if comptime!(blueprint.is_gray) {
                convert_sums_to_gray(&mut colors, params);
            }
            colors
        }
        LoadMode::Pixels { chunk_len, pixel_stride } => sum_pixels::<I>(
            input,
            params,
            &starts,
            columns,
            window,
            border_sums,
            chunk_len,
            pixel_stride,
            blueprint,
        ),
        LoadMode::Values { is_packed } => {
            sum_values::<I>(input, view, params, &starts, columns, window, is_packed, blueprint)
        }
    };
    // `sum_pixels` does both steps in fixed point.
    if comptime!(!matches!(blueprint.load_mode, LoadMode::Pixels { .. })) {
        #[unroll]
        for i in 0..comptime!(GROUP_LEN * channel_count) {
            if comptime!(blueprint.has_border) {
                sums[i] += border_sums[comptime!(i % channel_count)];
            }
            if comptime!(blueprint.rounding == Rounding::EachPass) {
                sums[i] = match comptime!(blueprint.load_mode) {
                    // The converted pixels were not rounded either.
                    LoadMode::Yuv(_) => clamp(sums[i], 0.0f32, 1.0f32),
                    _ => quantize(sums[i], comptime!(blueprint.rounded_elem)),
                };
            }
        }
    }
    sums
}

/// Replaces the first value for each row with the gray of that row's three sums.
#[cube]
fn convert_sums_to_gray(sums: &mut Array<f32>, params: &LoadParams) {
    #[unroll]
    for slot in 0..GROUP_LEN {
        let mut gray = 0.0f32;
        #[unroll]
        for channel in 0..CHANNEL_COUNT {
            gray += f32::cast_from(params.gray_coefficients[channel])
                * sums[comptime!(slot * CHANNEL_COUNT + channel)];
        }
        sums[slot] = gray * comptime!(0.5f32.powi(GRAY_FRACTION_BITS as i32));
    }
}

/// Sums contiguous u8 pixels in fixed point. It loads aligned words and realigns them.
#[cube]
fn sum_pixels<I: Numeric>(
    words: &[I],
    params: &LoadParams,
    starts: &Array<usize>,
    columns: &[Record],
    window: &ColumnWindow,
    border_sums: &Sequence<f32>,
    #[comptime] chunk_len: usize,
    #[comptime] pixel_stride: usize,
    #[comptime] blueprint: GatherBlueprint,
) -> Array<f32> {
    let channel_count = comptime!(blueprint.channel_count);
    let chunk_bytes = comptime!(chunk_len * pixel_stride);
    let chunk_words = comptime!(chunk_bytes.div_ceil(4));
    let is_rounded = comptime!(blueprint.rounding == Rounding::EachPass);
    let mut totals = Array::<i32>::new(comptime!(GROUP_LEN * channel_count));
    #[unroll]
    for i in 0..comptime!(GROUP_LEN * channel_count) {
        totals[i] = i32::cast_from(select(is_rounded, 1u32 << (params.fraction_bits - 1), 0u32));
        if comptime!(blueprint.has_border) {
            let one = f32::cast_from(1u32 << params.fraction_bits);
            totals[i] += i32::cast_from(border_sums[comptime!(i % channel_count)] * one);
        }
    }
    let converts_to_gray = comptime!(blueprint.is_gray && pixel_stride > 1);
    let chunk_count =
        if comptime!(chunk_len == CHUNK_LEN) { window.chunk_count() } else { min(window.len, 1) };
    for chunk in 0..chunk_count {
        let weights = window.load_weights(columns, chunk);
        #[unroll]
        for slot in 0..GROUP_LEN {
            let first_word = (starts[slot] + chunk * comptime!(CHUNK_LEN * pixel_stride)) / 4;
            let shift = u32::cast_from(starts[slot] % 4) * 8;
            let mut low = u32::cast_from(words[first_word]);
            let mut gray = 0u32;
            #[unroll]
            for i in 0..chunk_words {
                let mut next_word = first_word + i + 1;
                if comptime!(i + 1 == chunk_words) {
                    next_word = min(next_word, params.last_word_index);
                }
                let high = u32::cast_from(words[next_word]);
                let word = funnel_shift_right(low, high, shift, blueprint.has_u64);
                low = high;
                #[unroll]
                for byte in comptime!(4 * i)..comptime!((4 * i + 4).min(chunk_bytes)) {
                    let intensity = extract_packed(word, comptime!(byte % 4), 8usize);
                    let channel = comptime!(byte % pixel_stride);
                    let weight = i32::reinterpret(weights.extract(comptime!(byte / pixel_stride)));
                    if comptime!(converts_to_gray) {
                        if comptime!(channel == 0) {
                            gray = params.gray_coefficients[CHANNEL_COUNT];
                        }
                        if comptime!(channel < CHANNEL_COUNT) {
                            gray += params.gray_coefficients[channel] * intensity;
                        }
                        if comptime!(channel + 1 == CHANNEL_COUNT) {
                            totals[slot] += weight * i32::cast_from(gray >> GRAY_FRACTION_BITS);
                        }
                    } else if comptime!(channel < channel_count) {
                        totals[comptime!(slot * channel_count + channel)] +=
                            weight * i32::cast_from(intensity);
                    }
                }
            }
        }
    }
    // This is 2 to the power of minus `fraction_bits`.
    let scale = f32::reinterpret((127 - params.fraction_bits) << 23);
    let mut sums = Array::<f32>::new(comptime!(GROUP_LEN * channel_count));
    #[unroll]
    for i in 0..comptime!(GROUP_LEN * channel_count) {
        let total = totals[comptime!(if pixel_stride == 1 { i - i % channel_count } else { i })];
        sums[i] = match is_rounded {
            true => {
                f32::cast_from(clamp(total >> i32::cast_from(params.fraction_bits), 0i32, 255i32))
            }
            false => f32::cast_from(total) * scale,
        };
    }
    sums
}

/// Sums values with any strides in f32.
#[cube]
fn sum_values<I: Numeric>(
    input: &[I],
    view: &View,
    params: &LoadParams,
    starts: &Array<usize>,
    columns: &[Record],
    window: &ColumnWindow,
    #[comptime] is_packed: bool,
    #[comptime] blueprint: GatherBlueprint,
) -> Array<f32> {
    let channel_count = comptime!(blueprint.channel_count);
    let mut sums = create_zeros(comptime!(GROUP_LEN * channel_count));
    for chunk in 0..window.chunk_count() {
        let weights = window.load_weights(columns, chunk);
        #[unroll]
        for i in 0..CHUNK_LEN {
            let tap = chunk * CHUNK_LEN + i;
            let offset = min(tap, window.len - 1) * view.column_stride;
            #[unroll]
            for sum_index in 0..comptime!(GROUP_LEN * channel_count) {
                let input_index = starts[sum_index / channel_count]
                    + offset
                    + comptime!(sum_index % channel_count) * view.channel_stride;
                let value = if comptime!(blueprint.is_gray) {
                    let mut gray = 0u32;
                    #[unroll]
                    for channel in 0..CHANNEL_COUNT {
                        let index = input_index + channel * view.channel_stride;
                        gray += params.gray_coefficients[channel]
                            * load_value::<I, u32>(input, index, is_packed);
                    }
                    gray += params.gray_coefficients[CHANNEL_COUNT];
                    f32::cast_from(gray >> GRAY_FRACTION_BITS)
                } else {
                    load_value::<I, f32>(input, input_index, is_packed)
                };
                sums[sum_index] = select(
                    tap < window.len,
                    sums[sum_index] + f32::reinterpret(weights.extract(i)) * value,
                    sums[sum_index],
                );
            }
        }
    }
    sums
}
