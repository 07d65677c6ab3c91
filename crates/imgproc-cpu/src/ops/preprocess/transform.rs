//! The steps before the resize that the weight tables do not express: the conversion to gray, the
//! rotation, and a border of a constant color.

use imgproc_plan::ops::preprocess::{
    CHANNEL_COUNT, GRAY_FRACTION_BITS, GrayCoefficients, PreprocessPlan,
};
use rayon::prelude::*;

use super::convert::{convert_row, get_frame};
use crate::primitives::image::{Image, SingleImage};
use crate::primitives::tensor::DataType;

type Pixel = [u8; CHANNEL_COUNT];

/// A task of the rotation writes this many rows, so it uses most of each cache line that it reads.
const ROTATION_BAND_LEN: usize = 16;

/// Whether frame `index` has any of these steps.
pub(super) fn needs_transform(plan: &PreprocessPlan, index: usize) -> bool {
    plan.gray_coefficients().is_some() || plan.is_rotated(index) || plan.border_color().is_some()
}

/// Calls `consume` with frame `index` after these steps, in three interleaved channels.
pub(super) fn with_transformed_frame(
    frames: &Image<u8>,
    plan: &PreprocessPlan,
    index: usize,
    consume: impl FnOnce(&SingleImage<u8>),
) {
    let frame_layout = &plan.frames().frame_layouts()[index];
    let (frame, [mut height, mut width]) =
        (get_frame(frames, frame_layout, index), frame_layout.size);
    let mut pixels = vec![Pixel::default(); height * width];
    pixels.par_chunks_mut(width).enumerate().with_min_len(16).for_each(|(y, row)| {
        convert_row(&frame, plan.frames().format(), frame_layout, y, 0..width, row);
        if let Some(coefficients) = plan.gray_coefficients() {
            row.iter_mut().for_each(|pixel| *pixel = convert_to_gray(*pixel, coefficients));
        }
    });
    if plan.is_rotated(index) {
        pixels = rotate_clockwise(&pixels, [height, width]);
        (height, width) = (width, height);
    }
    if let Some(color) = plan.border_color() {
        let mut bordered = vec![color; (height + 2) * (width + 2)];
        for (row, source) in bordered.chunks_mut(width + 2).skip(1).zip(pixels.chunks(width)) {
            row[1..=width].copy_from_slice(source);
        }
        (pixels, height, width) = (bordered, height + 2, width + 2);
    }
    let pitch = CHANNEL_COUNT * width;
    consume(&SingleImage {
        data: pixels.as_flattened(),
        dtype: DataType::U8,
        layout: &frame.layout.to_dense([height, width], pitch),
        start: 0,
        row_stride: pitch as isize,
    });
}

#[inline(always)]
fn convert_to_gray(pixel: Pixel, GrayCoefficients { weights, bias }: GrayCoefficients) -> Pixel {
    let [first, second, third] = pixel.map(u32::from);
    let sum = bias + weights[0] * first + weights[1] * second + weights[2] * third;
    [(sum >> GRAY_FRACTION_BITS) as u8; CHANNEL_COUNT]
}

fn rotate_clockwise(pixels: &[Pixel], [height, width]: [usize; 2]) -> Vec<Pixel> {
    let mut rotated = vec![Pixel::default(); pixels.len()];
    rotated.par_chunks_mut(ROTATION_BAND_LEN * height).enumerate().for_each(|(index, band)| {
        for (x, source_row) in pixels.chunks(width).rev().enumerate() {
            let source = &source_row[index * ROTATION_BAND_LEN..];
            band.chunks_mut(height).zip(source).for_each(|(row, &pixel)| row[x] = pixel);
        }
    });
    rotated
}
