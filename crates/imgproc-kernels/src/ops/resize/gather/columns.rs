//! The host side of the horizontal pass: its weights and its arguments.

use cubecl::prelude::*;
use imgproc_plan::ops::preprocess::{Format, GrayCoefficients};
use imgproc_plan::{Taps, Window};

use super::blueprint::{LoadMode, LoadParamsLaunch};
use super::yuv::FLOAT_BIAS;
use crate::ops::resize::column_windows::PaddedWindow;
use crate::primitives::frames::bind_yuv_coefficients;
use crate::primitives::image::Image;

/// The kernel argument for reading `input`, whose pixels have `format`.
pub fn bind_load_params(
    input: &Image,
    format: Format,
    fraction_bits: u32,
    gray: Option<GrayCoefficients>,
) -> LoadParamsLaunch {
    let mut gray_coefficients = SequenceArg::new();
    if let Some(GrayCoefficients { weights, bias }) = gray {
        weights.into_iter().chain([bias]).for_each(|value| gray_coefficients.push(value));
    }
    LoadParamsLaunch {
        last_word_index: (input.tensor.handle.size_in_used() as usize - 1) / 4,
        bias_bits: FLOAT_BIAS.to_bits(),
        fraction_bits,
        gray_coefficients,
        yuv_coefficients: bind_yuv_coefficients(format),
    }
}

/// The entries of `columns`, with the leading zeros and the weight format of `load_mode`.
pub fn pad_windows(columns: &Taps, load_mode: LoadMode, fraction_bits: u32) -> Vec<PaddedWindow> {
    let encode_weight = |weight: &f32| match load_mode {
        LoadMode::Pixels { .. } => (weight * 2f32.powi(fraction_bits as i32)).round() as i32 as u32,
        _ => weight.to_bits(),
    };
    let pad_window = |(entry, Window { first, weights }): (usize, Window)| {
        let padding = match load_mode {
            LoadMode::Yuv(config) if config.is_block_aligned() => first % 2,
            // A window starts earlier if its last chunk would extend beyond the row.
            LoadMode::Pixels { chunk_len, .. } => {
                let end = first + weights.len().next_multiple_of(chunk_len);
                end.saturating_sub(columns.get_max_end(entry))
            }
            _ => 0,
        };
        let weights = std::iter::repeat_n(0, padding).chain(weights.iter().map(encode_weight));
        PaddedWindow { first: first - padding, weights: weights.collect() }
    };
    columns.entries().enumerate().map(pad_window).collect()
}

/// The maximum number of fraction bits with which no weighted sum of u8 values overflows an i32. It
/// is 22 or 23 for the common filters, which represents Pillow's weights exactly.
pub fn compute_fraction_bits(columns: &Taps) -> u32 {
    let compute_gain = |window: Window| window.weights.iter().map(|w| w.abs()).sum::<f32>();
    let max_sum = 255.0 * columns.entries().map(compute_gain).fold(0.0, f32::max) + 0.75;
    (31.0 - max_sum.log2()).clamp(1.0, 30.0) as u32
}
