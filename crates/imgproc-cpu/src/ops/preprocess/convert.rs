//! Converts frames of any format to three interleaved channels, on which the resampler is fastest.

use std::ops::Range;

use imgproc_plan::ops::preprocess::{
    CHANNEL_COUNT, Format, FrameLayout, FrameSet, NEUTRAL_CHROMA, compute_chroma_terms,
    convert_to_rgb,
};
use imgproc_plan::ops::resize::Step;
use rayon::prelude::*;

use crate::primitives::image::{Image, SingleImage};
use crate::primitives::sample::Sample;
use crate::primitives::tensor::DataType;

/// The number of pixels whose chroma is upsampled at a time, so that their conversion vectorizes.
const CHUNK_LEN: usize = 64;

/// The first plane of frame `index`, which has `layout`.
pub(super) fn get_frame<'a>(
    frames: &Image<'a, u8>,
    layout: &FrameLayout,
    index: usize,
) -> SingleImage<'a, u8> {
    let mut frame = frames.get_image(index);
    frame.start += layout.offset as isize;
    frame.row_stride += layout.pitch as isize;
    frame
}

/// Calls `consume` with frame `index`. Only the pixels that `step` reads are converted.
pub(super) fn with_interleaved_frame(
    frames: &Image<u8>,
    frame_set: &FrameSet,
    index: usize,
    step: &Step,
    consume: impl FnOnce(&SingleImage<u8>),
) {
    let frame_layout = &frame_set.frame_layouts()[index];
    let frame = get_frame(frames, frame_layout, index);
    if frame.layout.has_dense_rows() {
        return consume(&frame);
    }
    let [rows, columns] = [&step.rows, &step.columns].map(|taps| taps.span(0..taps.output_len()));
    let (columns, pitch) = (columns.start & !1..columns.end, CHANNEL_COUNT * columns.end.max(1));
    let mut pixels = vec![0; rows.len() * pitch];
    pixels.par_chunks_mut(pitch).zip(rows.clone()).with_min_len(16).for_each(|(row, y)| {
        let output = &mut row.as_chunks_mut().0[columns.clone()];
        convert_row(&frame, frame_set.format(), frame_layout, y, columns.clone(), output);
    });
    let layout = &frame.layout.to_dense(frame_layout.size, pitch);
    let start = -((rows.start * pitch) as isize);
    consume(&SingleImage {
        data: &pixels,
        dtype: DataType::U8,
        layout,
        start,
        row_stride: pitch as isize,
    });
}

/// Converts `columns` of row `y`. The first column must be even.
#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
pub(super) fn convert_row<S: macerator::Simd>(
    frame: &SingleImage<'_, u8>,
    format: Format,
    layout: &FrameLayout,
    y: usize,
    columns: Range<usize>,
    output: &mut [[u8; CHANNEL_COUNT]],
) {
    let Some((yuv, chroma_stride)) = format.chroma() else {
        let (stride, channel_stride) = (frame.layout.columns.stride, frame.layout.channels.stride);
        let start = frame.start + y as isize * frame.row_stride + columns.start as isize * stride;
        let get_row = |channel: isize| &frame.data[(start + channel * channel_stride) as usize..];
        match (stride, channel_stride) {
            (1, _) => {
                let intensities = get_row(0).iter().zip(get_row(1)).zip(get_row(2));
                for (pixel, ((&first, &second), &third)) in output.iter_mut().zip(intensities) {
                    *pixel = [first, second, third];
                }
            }
            (3, 1) => {
                let bytes = output.as_flattened_mut();
                bytes.copy_from_slice(&get_row(0)[..bytes.len()]);
            }
            (4, 1) if format.pixel_bytes() == 4 => {
                let pixels = output.iter_mut().zip(get_row(0).as_chunks().0);
                pixels.for_each(|(pixel, &[color @ .., _]): (_, &[u8; 4])| *pixel = color);
            }
            _ => {
                for (x, pixel) in columns.zip(output) {
                    *pixel = [0, 1, 2].map(|channel| frame.get_value(y, x, channel));
                }
            }
        }
        return;
    };
    let (coefficients, bytes) = (&yuv.coefficients(), &frame.data[frame.start as usize..]);
    for (x, chunk) in columns.step_by(CHUNK_LEN).zip(output.chunks_mut(CHUNK_LEN)) {
        let [u_pairs, v_pairs] = [layout.u_offset, layout.v_offset].map(|plane_offset| {
            let row_offset = plane_offset + y / 2 * layout.chroma_pitch;
            let mut pairs = [[0; 2]; CHUNK_LEN / 2];
            for (index, pair) in pairs[..chunk.len().div_ceil(2)].iter_mut().enumerate() {
                *pair = [bytes[row_offset + (x / 2 + index) * chroma_stride]; 2];
            }
            pairs
        });
        let lumas = &bytes[y * layout.pitch + x..];
        let chromas = u_pairs.as_flattened().iter().zip(v_pairs.as_flattened());
        for ((pixel, &luma), (&u, &v)) in chunk.iter_mut().zip(lumas).zip(chromas) {
            let (u, v) = (f32::from(u) - NEUTRAL_CHROMA, f32::from(v) - NEUTRAL_CHROMA);
            let chroma = &compute_chroma_terms(coefficients, u, v);
            let (red, green, blue) = convert_to_rgb(coefficients, chroma, f32::from(luma));
            *pixel = [u8::narrow(255.0 * red), u8::narrow(255.0 * green), u8::narrow(255.0 * blue)];
        }
    }
}
