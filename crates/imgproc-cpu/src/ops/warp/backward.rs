//! The gradients of a warp. All tensors are contiguous, except a grid. Each sum has a fixed order.

use std::ops::Range;

use bytemuck::Zeroable;
use imgproc_plan::ops::warp::WarpPlan;
use imgproc_plan::point::{compute_tap_derivative, has_source};
use imgproc_plan::with_size;
use rayon::prelude::*;

use super::output::{create_output, create_summed_output, read_floats};
use super::positions::Coordinates;
use crate::primitives::image::split_range;
use crate::primitives::point::{BLOCK_LEN, Block, Footprints, TapValues};
use crate::primitives::sample::narrow_values;
use crate::primitives::tensor::{OwnedTensor, TensorView};

/// The number of output pixels of a task of the grid's gradient.
const PIXELS_PER_TASK: usize = 16 * BLOCK_LEN;

fn create_dense_footprints(plan: &WarpPlan, size: [usize; 2]) -> Footprints {
    Footprints::new(plan.filter.tap_count(), size, [size[1] as isize, 1], plan.rule)
}

/// The number of pixels of an output image, and the number of images of a coordinate set.
fn count_pixels_and_images(gradient: &TensorView, coordinates: &Coordinates) -> (usize, usize) {
    let area: usize = coordinates.output_size.iter().product();
    (area, gradient.shape.iter().product::<usize>() / area / coordinates.set_count)
}

fn shift_range(range: &Range<usize>, offset: usize) -> Range<usize> {
    offset + range.start..offset + range.end
}

/// The gradient for images of `input_size`, given the `gradient` for their warp.
pub fn compute_image_gradient(
    gradient: TensorView,
    coordinates: Option<TensorView>,
    plan: &WarpPlan,
    input_size: [usize; 2],
) -> OwnedTensor {
    let coordinates = &Coordinates::new(coordinates, plan, input_size);
    let (area, images_per_set) = count_pixels_and_images(&gradient, coordinates);
    let (shape, input_area) =
        (with_size(gradient.shape, input_size), input_size[0] * input_size[1]);
    create_summed_output(&shape, gradient.dtype, images_per_set, &|images, sums| {
        let mut set = coordinates.get_set(images.start / images_per_set);
        let mut footprints = create_dense_footprints(plan, input_size);
        for block in split_range(0..area, BLOCK_LEN) {
            footprints.locate(&set.get_positions(block.clone()));
            for (image, sums) in images.clone().zip(sums.chunks_mut(input_area)) {
                let values = read_floats(&gradient, shift_range(&block, image * area));
                footprints.scatter(&values[..block.len()], sums);
            }
        }
    })
}

/// The gradient for `grid`, given the `gradient` for the warp of `images`.
pub fn compute_grid_gradient(
    gradient: TensorView,
    images: TensorView,
    grid: TensorView,
    plan: &WarpPlan,
) -> OwnedTensor {
    let input_size: [usize; 2] = *images.shape.last_chunk().expect("an image has two axes");
    let coordinates = &Coordinates::new(Some(grid), plan, input_size);
    let (area, images_per_set) = count_pixels_and_images(&gradient, coordinates);
    // The derivatives of all taps add up to zero, so subtracting the fill value from each pixel
    // accounts for the taps without a source.
    let fill = Some(plan.fill as f32).filter(|fill| fill.is_finite()).unwrap_or(0.0);
    let compute_task = |set_index: usize, pixels: Range<usize>, output: &mut [u8]| {
        let mut set = coordinates.get_set(set_index);
        let mut footprints = create_dense_footprints(plan, input_size);
        let (mut values, mut pairs) = (TapValues::zeroed(), Vec::with_capacity(2 * pixels.len()));
        for block in split_range(pixels, BLOCK_LEN) {
            footprints.locate(&set.get_positions(block.clone()));
            let weights = compute_derivative_weights(&footprints, plan, input_size);
            let mut sums = [[0.0; BLOCK_LEN]; 2];
            for image in shift_range(&(0..images_per_set), set_index * images_per_set) {
                let upstream = read_floats(&gradient, shift_range(&block, image * area));
                let start = images.offset + image * input_size[0] * input_size[1];
                let taps = values.load(&images, start as isize, footprints.tap_offsets());
                for (values, weights) in taps.iter().zip(&weights) {
                    for (sums, weights) in sums.iter_mut().zip(weights) {
                        for i in 0..BLOCK_LEN {
                            sums[i] += upstream[i] * ((values[i] - fill) * weights[i]);
                        }
                    }
                }
            }
            pairs.extend((0..block.len()).flat_map(|i| {
                let get_sum = |axis: usize| sums[axis][i] * coordinates.scales[axis].scale;
                if footprints.is_covered(i) { [get_sum(1), get_sum(0)] } else { [0.0; 2] }
            }));
        }
        narrow_values(grid.dtype, &pairs, output);
    };
    create_output(grid.shape, grid.dtype, &mut |bytes, value_size| {
        bytes.par_chunks_mut(2 * area * value_size).enumerate().for_each(|(set_index, bytes)| {
            let tasks = bytes.par_chunks_mut(2 * PIXELS_PER_TASK * value_size).enumerate();
            tasks.for_each(|(index, output)| {
                let start = index * PIXELS_PER_TASK;
                compute_task(set_index, start..area.min(start + PIXELS_PER_TASK), output);
            });
        });
    })
}

/// For each tap, the derivatives of its weight with respect to y and to x.
fn compute_derivative_weights(
    footprints: &Footprints,
    plan: &WarpPlan,
    size: [usize; 2],
) -> Vec<[Block<f32>; 2]> {
    let tap_count = footprints.tap_count;
    let get_weights = |taps: [usize; 2], axis: usize| {
        let (own, other) = (&footprints.axes[axis], &footprints.axes[1 - axis]);
        std::array::from_fn(|i| {
            let is_inside =
                has_source(own.first[i] + taps[axis] as i32, size[axis] as i32, &plan.rule);
            let derivative = compute_tap_derivative(own.fractions[i], taps[axis], tap_count);
            if is_inside { derivative * other.weights[taps[1 - axis]][i] } else { 0.0 }
        })
    };
    let taps = (0..tap_count * tap_count).map(|tap| [tap / tap_count, tap % tap_count]);
    taps.map(|taps| [0, 1].map(|axis| get_weights(taps, axis))).collect()
}
