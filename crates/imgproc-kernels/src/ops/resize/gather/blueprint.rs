//! The compile-time and run-time arguments of the gather kernel.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_plan::ops::preprocess::{Format, YuvCoefficients};
use imgproc_plan::ops::resize::{Rounding, Step};

use crate::device::DeviceLimits;
use crate::device::types::{U8, U32};
use crate::ops::resize::column_windows::CHUNK_LEN;
use crate::ops::resize::problem::InputFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GatherBlueprint {
    /// The number of channels that a unit computes.
    pub channel_count: usize,
    pub load_mode: LoadMode,
    /// Whether the input cannot hold an infinity or NaN.
    pub is_always_finite: bool,
    pub has_u64: bool,
    pub rounding: Rounding,
    /// The type to which `rounding` rounds and clamps.
    pub rounded_elem: ElemType,
    /// Whether each pixel is converted to one gray channel before it is weighted.
    pub is_gray: bool,
    /// Whether the weights that windows lack belong to a border of a constant color.
    pub has_border: bool,
}

impl GatherBlueprint {
    /// The intensity that a sum of 1 represents.
    pub fn intensity_scale(self) -> f32 {
        if matches!(self.load_mode, LoadMode::Yuv(_)) { 255.0 } else { 1.0 }
    }
}

/// How the horizontal pass reads the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoadMode {
    /// Whole u8 pixels, `chunk_len` at a time, loaded as words and summed in fixed point. With a
    /// `pixel_stride` of 1, all channels have the same value.
    Pixels { chunk_len: usize, pixel_stride: usize },
    /// A luma plane and subsampled chroma.
    Yuv(YuvConfig),
    /// Single values with any strides. With `is_packed`, they are bytes within words.
    Values { is_packed: bool },
}

impl LoadMode {
    /// Whether each half of a block of source rows must be within one row of chroma samples.
    pub fn needs_row_pairs(self) -> bool {
        matches!(self, Self::Yuv(config) if config.is_block_aligned())
    }

    /// The type of the items in which the kernel reads an input of `elem`.
    pub fn get_item_type(self, elem: ElemType, limits: &DeviceLimits) -> ElemType {
        match self {
            Self::Pixels { .. } | Self::Yuv(_) => U32,
            Self::Values { .. } => limits.get_storage_type(elem),
        }
    }

    /// The fastest mode that supports all `steps`.
    pub fn select(steps: &[Step], input: InputFormat, limits: &DeviceLimits) -> Self {
        let max_window_len = steps.iter().map(|step| step.columns.max_window_len()).max();
        let chunk_len = if max_window_len.unwrap_or(0) <= 2 { 2 } else { CHUNK_LEN };
        let fits_whole_chunks = |Step { columns, .. }: &Step| {
            columns.fits_padded_window(columns.max_window_len().next_multiple_of(chunk_len))
        };
        let pixel_stride = input.pixel_stride().filter(|_| input.elem == U8);
        match (input.frame_format.and_then(Format::chroma), pixel_stride) {
            (Some((_, chroma_stride)), _) => Self::Yuv(YuvConfig { chroma_stride, chunk_len }),
            (_, Some(pixel_stride)) if steps.iter().all(fits_whole_chunks) => {
                Self::Pixels { chunk_len, pixel_stride }
            }
            _ => Self::Values { is_packed: limits.get_storage_type(input.elem) != input.elem },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct YuvConfig {
    /// The distance from one U sample to the next: 2 for NV12 and 1 for I420.
    pub chroma_stride: usize,
    /// The number of pixels in one load.
    pub chunk_len: usize,
}

impl YuvConfig {
    /// Whether windows start on even columns and rows come in pairs, so that each 2 × 2 block of
    /// pixels shares one chroma sample.
    pub fn is_block_aligned(self) -> bool {
        self.chunk_len == CHUNK_LEN
    }
}

/// The run-time arguments of the horizontal pass.
#[derive(CubeType, CubeLaunch)]
pub struct LoadParams {
    /// The index of the last word of the input buffer.
    pub last_word_index: usize,
    /// The bits of `FLOAT_BIAS`, at run time so that they stay in a register.
    pub bias_bits: u32,
    /// The number of fraction bits of fixed-point weights.
    pub fraction_bits: u32,
    /// With `is_gray`, the weight of each channel and then the bias of the conversion.
    pub gray_coefficients: Sequence<u32>,
    pub yuv_coefficients: YuvCoefficients,
}

#[derive(CubeType, CubeLaunch)]
pub struct GatherParams {
    pub units_per_row: FastDivmod<usize>,
    pub units_per_pixel: FastDivmod<usize>,
    pub group_count: FastDivmod<usize>,
    pub image_count: usize,
    pub last_frame_index: usize,
    pub output_height: usize,
    pub output_image_stride: usize,
    pub output_row_stride: usize,
    pub output_column_stride: usize,
}
