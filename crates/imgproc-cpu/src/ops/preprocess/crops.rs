//! Crops, with weight tables that are built for each box.

use imgproc_plan::ops::preprocess::crops::{CropPlan, MAPPING_LEN, locate_box, write_mapping};
use imgproc_plan::ops::preprocess::{CHANNEL_COUNT, Normalization};
use rayon::prelude::*;

use super::convert::with_interleaved_frame;
use super::resample::resample_frame;
use crate::dispatch_type;
use crate::ops::resize::Resampler;
use crate::primitives::image::Image;
use crate::primitives::memory;
use crate::primitives::storage::{Storage, narrow_value};
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The crops of `boxes` as `dtype`, which is f32, f16 or bf16, and the f32 table of their mapping.
/// Concatenated `frames` must be contiguous.
pub fn crop_boxes(
    frames: TensorView,
    boxes: &[f32],
    plan: &CropPlan,
    dtype: DataType,
) -> (OwnedTensor, OwnedTensor) {
    let layout = &plan.frames.get_tensor_layout(frames.shape, frames.strides.iter().copied());
    let shape = plan.output_shape();
    dispatch_type!(dtype.to_unsigned(), [U32 => f32, U16 => u16], |T| {
        let (images, mapping) = compute_crops::<T>(&frames.as_image(layout), boxes, plan, dtype);
        let mapping = OwnedTensor::from_row_major(mapping, [shape[0], MAPPING_LEN]);
        (OwnedTensor::from_row_major(images, shape), mapping)
    })
}

fn compute_crops<O: Storage>(
    frames: &Image<u8>,
    boxes: &[f32],
    plan: &CropPlan,
    dtype: DataType,
) -> (Vec<O>, Vec<f32>) {
    let ([crop_count, _, height, width], geometry) = (plan.output_shape(), &plan.geometry());
    let area = height * width;
    let mut images: Vec<O> = memory::allocate_zeroed(crop_count * CHANNEL_COUNT * area);
    let mut mapping = vec![0.0; crop_count * MAPPING_LEN];
    let crops =
        images.par_chunks_mut(CHANNEL_COUNT * area).zip(mapping.par_chunks_mut(MAPPING_LEN));
    crops.enumerate().for_each(|(index, (image, mapping_row))| {
        let frame_index = index / plan.boxes_per_frame;
        let size = plan.frames.frame_layouts()[frame_index].size;
        let (rows, columns) = &locate_box(boxes, index, geometry, size[0] as f32, size[1] as f32);
        write_mapping(rows, geometry, mapping_row, 0);
        write_mapping(columns, geometry, mapping_row, 1);
        let Some(step) = plan.build_step(size, [rows, columns]) else {
            for Normalization { output_channel, fill, .. } in plan.normalizations() {
                image[output_channel * area..][..area].fill(narrow_value(dtype, fill));
            }
            return;
        };
        let resampler = &Resampler::new(step, CHANNEL_COUNT);
        with_interleaved_frame(frames, &plan.frames, frame_index, &resampler.step, |frame| {
            resample_frame(frame, resampler, plan.normalizations(), image, dtype);
        });
    });
    (images, mapping)
}
