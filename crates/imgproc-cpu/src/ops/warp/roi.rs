//! RoIAlign and its gradient. A block holds the same sample of consecutive bins of one box.

use std::ops::Range;

use bytemuck::Zeroable;
use imgproc_plan::ops::warp::{Roi, RoiPlan, RoiPooling, locate_roi, locate_roi_sample};
use imgproc_plan::point::INVALID_POSITION;
use rayon::prelude::*;

use super::output::{create_output, create_summed_output, read_floats};
use super::positions::{Positions, get_pixel_coordinates};
use crate::primitives::image::split_range;
use crate::primitives::point::{BLOCK_LEN, Block, Footprints, TapValues};
use crate::primitives::sample::narrow_values;
use crate::primitives::tensor::{OwnedTensor, TensorView};

fn create_footprints(plan: &RoiPlan, strides: [isize; 2]) -> Footprints {
    let [_, _, height, width] = plan.feature_shape;
    Footprints::new(2, [height, width], strides, plan.rule())
}

/// The positions of each sample of `bins`. A sample that is zero has an invalid position.
fn iterate_samples(
    roi: &Roi,
    bins: Range<usize>,
    plan: &RoiPlan,
) -> impl Iterator<Item = Positions> {
    let (coordinates, shape) =
        (get_pixel_coordinates(bins, plan.output_shape[3]), plan.feature_shape);
    let locate = move |axis: usize, sample: usize| {
        coordinates[axis].map(|bin| {
            let (samples, len) = ([&roi.rows, &roi.columns][axis], shape[2 + axis] as f32);
            let (position, is_inside) = locate_roi_sample(samples, bin as usize, sample, len);
            if is_inside { position } else { INVALID_POSITION }
        })
    };
    (0..roi.rows.sample_count).flat_map(move |row| {
        let ys = locate(0, row);
        (0..roi.columns.sample_count).map(move |column| [ys, locate(1, column)])
    })
}

/// The pooled `features` of `boxes`, in row-major order.
pub fn roi_align(features: TensorView, boxes: &[f32], plan: &RoiPlan) -> OwnedTensor {
    let ([_, channel_count, height, width], strides) = (plan.output_shape, features.strides);
    let bin_count = height * width;
    create_output(&plan.output_shape, features.dtype, &mut |bytes, value_size| {
        let create_scratch =
            || (create_footprints(plan, [strides[2], strides[3]]), TapValues::zeroed());
        let outputs = bytes.par_chunks_mut(channel_count * bin_count * value_size).enumerate();
        outputs.for_each_init(create_scratch, |(footprints, values), (index, output)| {
            let roi = &locate_roi(boxes, index, &plan.geometry);
            let image_start = features.offset as isize + roi.image_index as isize * strides[0];
            let scale = if plan.pooling == RoiPooling::Average { roi.sample_weight } else { 1.0 };
            for bins in split_range(0..bin_count, BLOCK_LEN) {
                let mut results = vec![[0.0; BLOCK_LEN]; channel_count];
                for (sample, positions) in iterate_samples(roi, bins.clone(), plan).enumerate() {
                    footprints.locate(&positions);
                    for (channel, results) in results.iter_mut().enumerate() {
                        let start = image_start + channel as isize * strides[1];
                        let taps = values.load(&features, start, footprints.tap_offsets());
                        if plan.pooling == RoiPooling::Average {
                            let pairs = results.iter_mut().zip(footprints.interpolate(taps, 0.0));
                            pairs.for_each(|(sum, value)| *sum += value);
                        } else {
                            update_maxima(footprints, taps, sample == 0, results);
                        }
                    }
                }
                for (results, output) in
                    results.iter().zip(output.chunks_mut(bin_count * value_size))
                {
                    let output = &mut output[bins.start * value_size..bins.end * value_size];
                    let results = results.map(|result| result * scale);
                    narrow_values(features.dtype, &results[..bins.len()], output);
                }
            }
        });
    })
}

/// Includes the product of each of `taps` and its weight in `maxima`. NaN propagates.
fn update_maxima(
    footprints: &Footprints,
    taps: &[Block<f32>],
    is_first: bool,
    maxima: &mut Block<f32>,
) {
    if is_first {
        maxima.fill(f32::NEG_INFINITY);
    }
    for (tap, values) in taps.iter().enumerate() {
        for (i, maximum) in maxima.iter_mut().enumerate() {
            let product = if footprints.is_covered(i) {
                values[i] * footprints.get_weight(tap, i)
            } else {
                0.0
            };
            if product > *maximum || product.is_nan() {
                *maximum = product;
            }
        }
    }
}

/// The gradient for the features, given the contiguous `gradient` for the output of average pooling.
pub fn compute_roi_gradient(gradient: TensorView, boxes: &[f32], plan: &RoiPlan) -> OwnedTensor {
    let [image_count, channel_count, height, width] = plan.feature_shape;
    let bin_count = plan.output_shape[2] * plan.output_shape[3];
    let mut rois_by_image: Vec<Vec<_>> = (0..image_count).map(|_| Vec::new()).collect();
    for index in 0..plan.output_shape[0] {
        let roi = locate_roi(boxes, index, &plan.geometry);
        rois_by_image[roi.image_index].push((index, roi));
    }
    create_summed_output(&plan.feature_shape, gradient.dtype, channel_count, &|channels, sums| {
        let mut footprints = create_footprints(plan, [width as isize, 1]);
        for (index, roi) in &rois_by_image[channels.start / channel_count] {
            for bins in split_range(0..bin_count, BLOCK_LEN) {
                for positions in iterate_samples(roi, bins.clone(), plan) {
                    footprints.locate(&positions);
                    for (channel, sums) in channels.clone().zip(sums.chunks_mut(height * width)) {
                        let start = (index * channel_count + channel % channel_count) * bin_count;
                        let values = read_floats(&gradient, start + bins.start..start + bins.end);
                        footprints.scatter(
                            &values.map(|value| value * roi.sample_weight)[..bins.len()],
                            sums,
                        );
                    }
                }
            }
        }
    })
}
