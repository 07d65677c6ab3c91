//! Warped crops of frames.

use bytemuck::Zeroable;
use imgproc_plan::Layout;
use imgproc_plan::ops::preprocess::{
    CHANNEL_COUNT, FrameLayout, NEUTRAL_CHROMA, Normalization, Yuv, compute_chroma_terms,
    convert_to_rgb,
};
use imgproc_plan::ops::warp::{
    CONTENT_END, CONTENT_START, RECORD_LEN, SAMPLE_COUNTS, WarpCropPlan, get_sample_offset,
    normalize_sample, read_matrix, write_record,
};
use rayon::prelude::*;

use super::output::create_output;
use super::positions::{get_pixel_coordinates, project_positions};
use crate::primitives::image::split_range;
use crate::primitives::point::{BLOCK_LEN, Block, Footprints, MAX_FOOTPRINT_LEN, TapValues};
use crate::primitives::sample::narrow_values;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The number of pixels of a crop that one task computes.
const PIXELS_PER_TASK: usize = 256 * BLOCK_LEN;

/// The crops of `regions` as `dtype`, and their f32 records. Concatenated `frames` must be contiguous.
pub fn warp_crops(
    frames: TensorView,
    regions: &[f32],
    plan: &WarpCropPlan,
    dtype: DataType,
) -> (OwnedTensor, OwnedTensor) {
    let layout = &plan.frames.get_tensor_layout(frames.shape, frames.strides.iter().copied());
    let (shape @ [crop_count, _, height, width], geometry) =
        (plan.output_shape(), &plan.geometry());
    let mut records = vec![0.0; crop_count * RECORD_LEN];
    for (index, record) in records.chunks_mut(RECORD_LEN).enumerate() {
        write_record(regions, index, geometry, record);
    }
    let images = create_output(&shape, dtype, &mut |bytes, value_size| {
        let channel_size = height * width * value_size;
        let crops = bytes.par_chunks_mut(CHANNEL_COUNT * channel_size).enumerate();
        crops.for_each(|(index, crop)| {
            let (first, others) = crop.split_at_mut(channel_size);
            let (second, third) = others.split_at_mut(channel_size);
            let [first, second, third] = [first, second, third]
                .map(|channel| channel.par_chunks_mut(PIXELS_PER_TASK * value_size));
            (first, second, third).into_par_iter().enumerate().for_each(|(task, outputs)| {
                let sampler =
                    FrameSampler::new(frames, layout, plan, index / plan.regions_per_frame);
                let start = task * PIXELS_PER_TASK;
                let pixels = start..(height * width).min(start + PIXELS_PER_TASK);
                let record = &records[index * RECORD_LEN..][..RECORD_LEN];
                compute_pixels(sampler, record, plan, pixels, outputs.into(), dtype);
            });
        });
    });
    (images, OwnedTensor::from_row_major(records, [crop_count, RECORD_LEN]))
}

/// Computes `pixels` of the crop of `record`, into the bytes of each output channel.
fn compute_pixels(
    mut sampler: FrameSampler,
    record: &[f32],
    plan: &WarpCropPlan,
    pixels: std::ops::Range<usize>,
    outputs: [&mut [u8]; CHANNEL_COUNT],
    dtype: DataType,
) {
    let (matrix, value_size) = (&read_matrix(record, 0, 3), outputs[0].len() / pixels.len());
    let [row_count, column_count] = [1, 0].map(|axis| record[SAMPLE_COUNTS + axis]);
    let [rows, columns] =
        [1, 0].map(|axis| record[CONTENT_START + axis]..record[CONTENT_END + axis]);
    let sample_weight = 1.0 / (row_count * column_count);
    for block in split_range(pixels.clone(), BLOCK_LEN) {
        let [ys, xs] = get_pixel_coordinates(block.clone(), plan.options.size[1]);
        let scales: Block<f32> = std::array::from_fn(|i| {
            if rows.contains(&ys[i]) && columns.contains(&xs[i]) { sample_weight } else { 0.0 }
        });
        let mut sums = [[0.0; BLOCK_LEN]; CHANNEL_COUNT + 1];
        let has_content = scales.iter().any(|&scale| scale > 0.0);
        for row in 0..if has_content { row_count as usize } else { 0 } {
            for column in 0..column_count as usize {
                let offset_y = get_sample_offset(row, row_count.recip());
                let offset_x = get_sample_offset(column, column_count.recip());
                let mut positions = [ys.map(|y| y + offset_y), xs.map(|x| x + offset_x)];
                project_positions(matrix, plan.is_perspective(), &mut positions);
                sampler.footprints.locate(&positions);
                sampler.accumulate(&mut sums);
            }
        }
        for (sum, normalization) in sums.iter().zip(plan.normalizations()) {
            let Normalization { output_channel, gain, bias, fill } = normalization;
            let values: Block<f32> = std::array::from_fn(|i| {
                let weight = sums[CHANNEL_COUNT][i] * scales[i];
                normalize_sample(sum[i] * scales[i], weight, gain, bias, fill)
            });
            let output = &mut outputs[output_channel][(block.start - pixels.start) * value_size..];
            narrow_values(dtype, &values[..block.len()], &mut output[..block.len() * value_size]);
        }
    }
}

/// Interpolates one frame of any format.
struct FrameSampler<'a> {
    frames: TensorView<'a>,
    frame: &'a FrameLayout,
    start: isize,
    channel_stride: isize,
    /// For a YUV frame, its color space and the stride between consecutive U values.
    chroma: Option<(Yuv, usize)>,
    footprints: Footprints,
    values: [TapValues; CHANNEL_COUNT],
}

impl<'a> FrameSampler<'a> {
    fn new(frames: TensorView<'a>, layout: &Layout, plan: &'a WarpCropPlan, index: usize) -> Self {
        let frame = &plan.frames.frame_layouts()[index];
        let strides = [layout.rows.stride + frame.pitch as isize, layout.columns.stride];
        Self {
            frames,
            frame,
            start: (frames.offset + frame.offset) as isize + layout.get_image_offset(index),
            channel_stride: layout.channels.stride,
            chroma: plan.frames.format().chroma(),
            footprints: Footprints::new(
                plan.options.filter.tap_count(),
                frame.size,
                strides,
                plan.rule(),
            ),
            values: Zeroable::zeroed(),
        }
    }

    /// Adds the weighted sum of each channel, and then the sum of the weights, to `sums`.
    fn accumulate(&mut self, sums: &mut [Block<f32>; CHANNEL_COUNT + 1]) {
        static ONES: [Block<f32>; MAX_FOOTPRINT_LEN] = [[1.0; BLOCK_LEN]; MAX_FOOTPRINT_LEN];
        if let Some((yuv, chroma_stride)) = self.chroma {
            self.load_yuv(yuv, chroma_stride);
        }
        let offsets = self.footprints.tap_offsets();
        let has_word_pixels = self.channel_stride == 1;
        if has_word_pixels {
            self.values[0].load_pixels(self.frames.bytes, self.start, offsets);
        }
        for (channel, sums) in sums.iter_mut().enumerate() {
            let values = match channel {
                CHANNEL_COUNT => &ONES[..],
                _ if self.chroma.is_some() => &self.values[channel].floats[..],
                _ if has_word_pixels => self.values[0].unpack(channel, offsets.len()),
                _ => {
                    let start = self.start + channel as isize * self.channel_stride;
                    self.values[0].load(&self.frames, start, offsets)
                }
            };
            let samples = self.footprints.interpolate(values, 0.0);
            sums.iter_mut().zip(samples).for_each(|(sum, sample)| *sum += sample);
        }
    }

    /// Loads the red, green and blue of each tap into `values`.
    fn load_yuv(&mut self, yuv: Yuv, chroma_stride: usize) {
        let ([rows, columns], tap_count) = (&self.footprints.axes, self.footprints.tap_count);
        let (luma_offsets, chroma_pitch) = (self.footprints.tap_offsets(), self.frame.chroma_pitch);
        let mut offsets = [[0; BLOCK_LEN]; MAX_FOOTPRINT_LEN];
        let offsets = &mut offsets[..luma_offsets.len()];
        for (tap, offsets) in offsets.iter_mut().enumerate() {
            let indices =
                rows.indices[tap / tap_count].iter().zip(&columns.indices[tap % tap_count]);
            for (offset, (&y, &x)) in offsets.iter_mut().zip(indices) {
                *offset = (y as usize / 2 * chroma_pitch + x as usize / 2 * chroma_stride) as isize;
            }
        }
        let [first, second, third] = &mut self.values;
        first.load(&self.frames, self.start, luma_offsets);
        second.load(&self.frames, self.start + self.frame.u_offset as isize, offsets);
        third.load(&self.frames, self.start + self.frame.v_offset as isize, offsets);
        let [lumas, us, vs] =
            [first, second, third].map(|values| values.floats[..offsets.len()].as_flattened_mut());
        let coefficients = &yuv.coefficients();
        for ((luma, u), v) in lumas.iter_mut().zip(us).zip(vs) {
            let chroma =
                &compute_chroma_terms(coefficients, *u - NEUTRAL_CHROMA, *v - NEUTRAL_CHROMA);
            let (red, green, blue) = convert_to_rgb(coefficients, chroma, *luma);
            (*luma, *u, *v) = (255.0 * red, 255.0 * green, 255.0 * blue);
        }
    }
}
