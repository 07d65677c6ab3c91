//! Kernel arguments for reading 8-bit frames and normalizing their channels.

use std::sync::Arc;

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::preprocess::{
    CHANNEL_COUNT, Format, FrameLayout, FrameSet, NEUTRAL_CHROMA, Normalization, YuvCoefficients,
    YuvCoefficientsLaunch, compute_chroma_terms, convert_to_rgb,
};

use super::image::Image;
use super::load::load_value;
use super::view::{View, bind_view};
use crate::device::launch::bind_buffer;
use crate::device::types::{Record, U8};
use crate::device::{DeviceLimits, KernelClient, get_tables};

/// `tensor` with the layout of the first plane of `frames`.
pub fn create_frame_image(tensor: TensorHandle, frames: &FrameSet) -> Image {
    let strides = tensor.strides().iter().map(|&stride| stride as isize);
    Image { layout: frames.get_tensor_layout(tensor.shape(), strides), tensor }
}

/// The table record `[u_offset, v_offset, chroma_pitch, 0]` of a frame.
pub fn encode_chroma_layout(layout: &FrameLayout) -> [u32; 4] {
    [layout.u_offset, layout.v_offset, layout.chroma_pitch, 0].map(|field| field as u32)
}

/// The kernel argument for the conversion of `format` to RGB. It is zero unless `format` is YUV.
pub fn bind_yuv_coefficients(format: Format) -> YuvCoefficientsLaunch {
    let YuvCoefficients { black_luma, luma_gain, red_v, green_u, green_v, blue_u } =
        format.chroma().map(|(yuv, _)| yuv.coefficients()).unwrap_or_default();
    YuvCoefficientsLaunch { black_luma, luma_gain, red_v, green_u, green_v, blue_u }
}

/// The two records of a frame: `[height, width, offset, pitch]`, and the layout of its chroma.
fn encode_frame(layout: &FrameLayout) -> [[u32; 4]; 2] {
    let fields = [layout.size[0], layout.size[1], layout.offset, layout.pitch];
    [fields.map(|field| field as u32), encode_chroma_layout(layout)]
}

/// The properties of frames that a kernel which reads single pixels is specialized to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameConfig {
    /// Whether bytes are read out of 32-bit words.
    is_packed: bool,
    /// The stride between consecutive U values, or zero if the frames are not YUV.
    chroma_stride: usize,
}

impl FrameConfig {
    pub fn new(limits: &DeviceLimits, format: Format) -> Self {
        let chroma_stride = format.chroma().map_or(0, |(_, stride)| stride);
        Self { is_packed: limits.get_storage_type(U8) != U8, chroma_stride }
    }
}

/// What a kernel needs to read single pixels of frames, besides their buffer.
#[derive(CubeType, CubeLaunch)]
pub struct FrameReader {
    /// The result of [`encode_frame`] for each frame.
    frame_table: Box<[Record]>,
    view: View,
    yuv_coefficients: YuvCoefficients,
}

/// The kernel argument for `frames`, which `image` holds.
pub fn bind_frame_reader(
    client: &KernelClient,
    image: &Image,
    frames: &Arc<FrameSet>,
) -> FrameReaderLaunch {
    let frame_table = get_tables(client, frames.clone(), |uploader| {
        let records: Vec<_> = frames.frame_layouts().iter().map(encode_frame).collect();
        uploader.upload(&records)
    });
    FrameReaderLaunch {
        frame_table: bind_buffer(&frame_table, 4),
        view: bind_view(&image.layout),
        yuv_coefficients: bind_yuv_coefficients(frames.format()),
    }
}

/// The size of one frame, and its offsets and pitches in the buffer.
#[derive(CubeType)]
pub struct Frame {
    pub height: u32,
    pub width: u32,
    start: usize,
    pitch: usize,
    u_offset: usize,
    v_offset: usize,
    chroma_pitch: usize,
}

#[cube]
impl FrameReader {
    pub fn get_frame(&self, index: usize) -> Frame {
        let (layout, chroma_layout) =
            (self.frame_table[2 * index], self.frame_table[2 * index + 1]);
        Frame {
            height: layout.extract(0usize),
            width: layout.extract(1usize),
            start: self.view.get_image_offset(index) + layout.extract(2usize) as usize,
            pitch: self.view.row_stride + layout.extract(3usize) as usize,
            u_offset: chroma_layout.extract(0usize) as usize,
            v_offset: chroma_layout.extract(1usize) as usize,
            chroma_pitch: chroma_layout.extract(2usize) as usize,
        }
    }
}

#[cube]
impl Frame {
    pub fn get_row_offsets(&self, y: usize) -> RowOffsets {
        let chroma_start = self.start + y / 2 * self.chroma_pitch;
        RowOffsets {
            start: self.start + y * self.pitch,
            u: chroma_start + self.u_offset,
            v: chroma_start + self.v_offset,
        }
    }
}

/// The weighted sums of three channels, and the sum of the weights.
pub type WeightedSum = Vector<f32, Const<4>>;

/// The buffer offsets of a row of a frame: in its first plane, and in its U and V planes if any.
#[derive(CubeType)]
pub struct RowOffsets {
    start: usize,
    u: usize,
    v: usize,
}

/// The three intensities of pixel `x` of a row, with a weight of 1.
#[cube]
pub fn load_frame_pixel<I: Numeric>(
    frames: &[I],
    reader: &FrameReader,
    row: &RowOffsets,
    x: usize,
    #[comptime] config: FrameConfig,
) -> WeightedSum {
    let is_packed = comptime!(config.is_packed);
    let mut pixel = WeightedSum::new(1.0f32);
    if comptime!(config.chroma_stride > 0) {
        let chroma_offset = x / 2 * comptime!(config.chroma_stride);
        let u = load_value::<I, f32>(frames, row.u + chroma_offset, is_packed) - NEUTRAL_CHROMA;
        let v = load_value::<I, f32>(frames, row.v + chroma_offset, is_packed) - NEUTRAL_CHROMA;
        let luma = load_value::<I, f32>(frames, row.start + x, is_packed);
        let chroma = compute_chroma_terms(&reader.yuv_coefficients, u, v);
        let (red, green, blue) = convert_to_rgb(&reader.yuv_coefficients, &chroma, luma);
        pixel.insert(0usize, 255.0 * red);
        pixel.insert(1usize, 255.0 * green);
        pixel.insert(2usize, 255.0 * blue);
    } else {
        #[unroll]
        for channel in 0..CHANNEL_COUNT {
            let index =
                row.start + x * reader.view.column_stride + channel * reader.view.channel_stride;
            pixel.insert(channel, load_value::<I, f32>(frames, index, is_packed));
        }
    }
    pixel
}

/// A [`Normalization`] on the device.
#[derive(CubeType, CubeLaunch)]
pub struct ChannelNormalization {
    /// The offset of the output channel from the first one, in elements.
    pub offset: usize,
    pub gain: f32,
    pub bias: f32,
    pub fill: f32,
}

#[cube]
impl ChannelNormalization {
    /// The normalized `intensity`, or the fill value if `is_padding`.
    pub fn apply(&self, intensity: f32, is_padding: bool) -> f32 {
        select(is_padding, self.fill, intensity * self.gain + self.bias)
    }
}

/// The kernel argument for an output whose channels are `channel_stride` elements apart.
pub fn bind_normalizations(
    normalizations: &[Normalization],
    channel_stride: usize,
) -> SequenceArg<ChannelNormalization> {
    let mut channels = SequenceArg::new();
    for &Normalization { output_channel, gain, bias, fill } in normalizations {
        let offset = output_channel * channel_stride;
        channels.push(ChannelNormalizationLaunch { offset, gain, bias, fill });
    }
    channels
}
