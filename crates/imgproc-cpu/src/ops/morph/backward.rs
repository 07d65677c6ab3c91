//! The backward pass of one erosion or dilation.

use std::ops::AddAssign;

use bytemuck::Pod;
use imgproc_plan::ops::morph::MorphPlan;
use rayon::prelude::*;

use crate::primitives::image::Image;
use crate::primitives::memory;

/// The gradient for `input`, given the `gradient` for the output of a plan of one stage. Each
/// output adds its gradient to its argmax pixel. The result is planar for any input layout.
/// `widen` converts a pixel to the type of the sums, and `narrow` converts a sum back.
pub fn morph_backward<T: Pod + Send + Sync, A: Pod + AddAssign + Into<f64>>(
    input: &Image<T>,
    gradient: &Image<T>,
    plan: &MorphPlan,
    widen: impl Fn(T) -> A + Sync,
    narrow: impl Fn(A) -> T + Sync,
) -> Vec<T> {
    let (stage, [height, width]) = (&plan.stages[0], plan.input_size);
    let [output_height, output_width] = plan.output_size;
    let offsets: Vec<_> = stage.footprint.offsets().collect();
    let sign: f64 = if stage.is_erosion { -1.0 } else { 1.0 };
    let [input_layout, gradient_layout] = [input, gradient].map(|image| image.layout.to_planar());
    let input = Image { layout: &input_layout, ..*input };
    let gradient = Image { layout: &gradient_layout, ..*gradient };

    let mut result = memory::allocate_zeroed(input_layout.image_count() * height * width);
    result.par_chunks_mut(height * width).enumerate().for_each(|(image_index, result)| {
        let (input, gradient) = (input.get_image(image_index), gradient.get_image(image_index));
        let mut sums = vec![A::zeroed(); height * width];
        for (y, x) in (0..output_height).flat_map(|y| (0..output_width).map(move |x| (y, x))) {
            // The signed value at `offset`, and its pixel index unless it is the border's constant.
            let read_candidate = |offset: &[isize; 2]| {
                let get_source_index = |axis: usize, output_index| {
                    let coordinate = (plan.origin[axis] + output_index) as isize + offset[axis];
                    plan.border().get_source_index(coordinate, plan.input_size[axis])
                };
                match get_source_index(0, y).zip(get_source_index(1, x)) {
                    Some((y, x)) => {
                        Some((sign * widen(input.get_value(y, x, 0)).into(), Some(y * width + x)))
                    }
                    None => plan.border_constant().map(|value| (sign * value, None)),
                }
            };
            let maximum = offsets.iter().filter_map(read_candidate).reduce(|best, next| {
                if !best.0.is_nan() && (next.0.is_nan() || next.0 > best.0) { next } else { best }
            });
            if let Some((_, Some(argmax_index))) = maximum {
                sums[argmax_index] += widen(gradient.get_value(y, x, 0));
            }
        }
        result.iter_mut().zip(sums).for_each(|(value, sum)| *value = narrow(sum));
    });
    result
}
