//! Preprocessing, with cached weight tables for each frame size.

use std::sync::Arc;

use imgproc_plan::ops::preprocess::{CHANNEL_COUNT, Normalization, PreprocessPlan};
use rayon::prelude::*;

use super::convert::with_interleaved_frame;
use super::resample::resample_frame;
use super::transform::{needs_transform, with_transformed_frame};
use crate::dispatch_storage;
use crate::ops::resize::Resampler;
use crate::primitives::image::{Image, SingleImage};
use crate::primitives::memory;
use crate::primitives::storage::Storage;
use crate::primitives::table_cache::get_tables;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The output of `plan` as `dtype`, which is f32, f16, bf16 or u8. Concatenated `frames` must
/// be contiguous.
pub fn preprocess(frames: TensorView, plan: &Arc<PreprocessPlan>, dtype: DataType) -> OwnedTensor {
    let layout = &plan.frames().get_tensor_layout(frames.shape, frames.strides.iter().copied());
    dispatch_storage!(dtype, |T| {
        let values = compute_batch::<T>(&frames.as_image(layout), plan, dtype);
        OwnedTensor::from_row_major(values, plan.output_shape())
    })
}

fn compute_batch<O: Storage>(
    frames: &Image<u8>,
    plan: &Arc<PreprocessPlan>,
    dtype: DataType,
) -> Vec<O> {
    let resamplers = get_tables(plan.clone(), || {
        let steps = plan.build_bordered_steps().into_iter();
        let resamplers: Vec<_> = steps.map(|step| Resampler::new(step, CHANNEL_COUNT)).collect();
        let bytes = resamplers.iter().map(Resampler::size_in_bytes).sum();
        (resamplers, bytes)
    });
    let mut batch = memory::allocate_zeroed(plan.output_shape().iter().product());
    let mut remaining = &mut batch[..];
    let split_image = |len| remaining.split_off_mut(..len).expect("the images fill the batch");
    let images: Vec<&mut [O]> = plan.iterate_image_lens().map(split_image).collect();
    let normalizations = plan.normalizations();
    images.into_par_iter().enumerate().for_each(|(index, image)| {
        let resampler = &resamplers[plan.step_indices()[index]];
        let resample = |frame: &SingleImage<u8>| match normalizations[..] {
            [first, second, third] if plan.has_color_images() => {
                resample_frame(frame, resampler, [first, second, third], image, dtype);
            }
            _ => resample_and_scatter(frame, resampler, plan, image, dtype),
        };
        match needs_transform(plan, index) {
            true => with_transformed_frame(frames, plan, index, resample),
            false => {
                with_interleaved_frame(frames, plan.frames(), index, &resampler.step, resample)
            }
        }
    });
    batch
}

/// Resamples `frame` to three planes, and copies their values to their offsets in `image`.
fn resample_and_scatter<O: Storage>(
    frame: &SingleImage<u8>,
    resampler: &Resampler,
    plan: &PreprocessPlan,
    image: &mut [O],
    dtype: DataType,
) {
    let ([height, width], outputs) = (resampler.step.output_size(), plan.normalizations());
    let mut planes = memory::allocate_zeroed::<O>(CHANNEL_COUNT * height * width);
    let normalizations = std::array::from_fn(|output_channel| Normalization {
        output_channel,
        ..outputs[output_channel % outputs.len()]
    });
    resample_frame(frame, resampler, normalizations, &mut planes, dtype);
    let [row_offsets, column_offsets] = plan.compute_output_offsets(&resampler.step);
    for (output, plane) in outputs.iter().zip(planes.chunks(height * width).cycle()) {
        let channel = &mut image[output.output_channel * plan.channel_stride()..];
        for (row, row_offset) in plane.chunks(width).zip(&row_offsets) {
            for (&value, column_offset) in row.iter().zip(&column_offsets) {
                if let Some(destination) = channel.get_mut(row_offset + column_offset) {
                    *destination = value;
                }
            }
        }
    }
}
