//! The resize of volumes, as a resize of their slices and one along their depth.

use bytemuck::Pod;
use imgproc_plan::Layout;
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};
use rayon::prelude::*;

use super::argmax::resize_argmax;
use super::images::resize_and_convert;
use super::slices::resize;
use crate::primitives::image::Image;
use crate::primitives::memory::allocate_zeroed;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};
use crate::primitives::weighted_sum::{accumulate, iterate_nonzero_taps};
use crate::{dispatch_storage, dispatch_type};

/// Resizes the last three axes of `input`. The output has its dtype.
pub fn resize_volume(input: TensorView, plan: &VolumeResizePlan) -> OwnedTensor {
    let (depth_axis, mut previous) = (input.shape.len() - 3, None::<(OwnedTensor, DataType)>);
    for step in plan.list_steps() {
        let swap = |shape: &mut [usize], strides: &mut [isize]| {
            let other_axis = depth_axis + usize::from(step.swaps_depth);
            shape.swap(depth_axis, other_axis);
            strides.swap(depth_axis, other_axis);
        };
        let source = previous.as_ref().map_or(input, |(tensor, dtype)| tensor.as_view(*dtype));
        let (shape, strides) = (&mut source.shape.to_vec(), &mut source.strides.to_vec());
        swap(shape, strides);
        let dtype = if step.is_output_f32 { DataType::F32 } else { input.dtype };
        let mut output =
            resize_to_dtype(TensorView { shape, strides, ..source }, &step.plan, dtype);
        swap(&mut output.shape, &mut output.strides);
        previous = Some((output, dtype));
    }
    previous.expect("a plan has a step").0
}

/// A resize to `dtype`. That and the dtype of `input` are equal, or one is f32.
fn resize_to_dtype(input: TensorView, plan: &ResizePlan, dtype: DataType) -> OwnedTensor {
    let (layout, size) = (&input.get_layout(), plan.output_size());
    if input.dtype == dtype {
        resize(input, plan)
    } else if dtype == DataType::F32 {
        let values = dispatch_storage!(input.dtype, |T| resize_and_convert::<T, f32>(
            &input.as_image(layout),
            plan,
            dtype
        ));
        OwnedTensor::from_images(values, input, layout, size)
    } else {
        dispatch_storage!(dtype, |T| {
            let values = resize_and_convert::<f32, T>(&input.as_image(layout), plan, dtype);
            OwnedTensor::from_images(values, input, layout, size)
        })
    }
}

/// Resizes `[.., classes, d, h, w]` logits of f32, f16 or bf16, and returns the `[.., 1, D, H, W]`
/// argmax as `label_type`, which is u8 or i32.
pub fn resize_volume_argmax(
    logits: TensorView,
    plan: &VolumeResizePlan,
    label_type: DataType,
) -> OwnedTensor {
    let (leading, &[class_count, ..]) =
        logits.shape.split_last_chunk::<4>().expect("logits have a class axis");
    let (layout, shape) =
        (&logits.get_layout().to_planar(), [leading, &[1], &plan.output_size()].concat());
    dispatch_type!(logits.dtype.to_unsigned(), [U32 => f32, U16 => u16], |T| {
        dispatch_type!(label_type, [U8 => u8, I32 => i32], |Label| {
            let mut labels = allocate_zeroed::<Label>(shape.iter().product());
            write_labels(&logits.as_image::<T>(layout), class_count, plan, &mut labels, |planes| {
                resize_argmax(planes, class_count, &plan.slices, |class| class as Label)
            });
            OwnedTensor::from_row_major(labels, shape)
        })
    })
}

/// For each output slice, interpolates every class along the depth, and passes those images to
/// `compute_labels`.
fn write_labels<T: Pod + Sync, L: Pod + Send>(
    logits: &Image<T>,
    class_count: usize,
    plan: &VolumeResizePlan,
    labels: &mut [L],
    compute_labels: impl Fn(&Image<f32>) -> Vec<L> + Sync,
) {
    let ([depth, height, width], [output_depth, output_height, output_width]) =
        (plan.source_size(), plan.output_size());
    let strides = [height * width, width, 1].map(|stride| stride as isize);
    let (taps, layout) =
        (plan.build_depth_taps(), &Layout::new(&[class_count, height, width], strides));
    labels.par_chunks_mut(output_height * output_width).enumerate().for_each_init(
        || (vec![0.0; class_count * height * width], vec![0.0; width]),
        |(planes, buffer), (slice, labels)| {
            let window = taps.window(slice % output_depth);
            for (class, plane) in planes.chunks_mut(height * width).enumerate() {
                let first_slice =
                    (slice / output_depth * class_count + class) * depth + window.first;
                for (index, (tap, weight)) in iterate_nonzero_taps(window.weights).enumerate() {
                    let image = logits.get_image(first_slice + tap);
                    for (y, sums) in plane.chunks_mut(width).enumerate() {
                        accumulate(
                            [(image.read_row(y, 0..width, buffer), weight)],
                            sums,
                            index == 0,
                        );
                    }
                }
            }
            let planes = &Image { data: planes, dtype: DataType::F32, offset: 0, layout };
            labels.copy_from_slice(&compute_labels(planes));
        },
    );
}
