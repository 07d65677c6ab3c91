//! Resizing f64 images, with f64 weights. Each output is a direct sum over its window.

use imgproc_plan::ops::resize::{ResizePlan, Step};
use rayon::prelude::*;

use crate::primitives::image::Image;
use crate::primitives::memory;
use crate::primitives::table_cache::get_tables;
use crate::primitives::tiles::MIN_VALUES_PER_TASK;
use crate::primitives::weighted_sum::iterate_nonzero_taps;

/// Resizes an image of the plan's source size. The output has no padding.
pub fn resize_f64(image: &Image<f64>, plan: &ResizePlan) -> Vec<f64> {
    let steps = get_tables((*plan, image.dtype), || {
        let steps = plan.build_f64_steps();
        let bytes = steps.iter().map(Step::size_in_bytes).sum();
        (steps, bytes)
    });
    steps[1..].iter().fold(run_step(image, &steps[0], plan.fill_f64()), |data, step| {
        let size = [step.rows.source_len(), step.columns.source_len()];
        let layout = &image.layout.to_dense(size, size[1] * image.layout.channels.len);
        run_step(
            &Image { data: &data, dtype: image.dtype, offset: 0, layout },
            step,
            plan.fill_f64(),
        )
    })
}

fn run_step(images: &Image<f64>, step: &Step<f64>, fill: f64) -> Vec<f64> {
    let ([height, width], channel_count) = (step.output_size(), images.layout.channels.len);
    let row_len = width * channel_count;
    let mut output = memory::allocate_zeroed(images.layout.image_count() * height * row_len);
    let tap_count = (step.rows.max_window_len() * step.columns.max_window_len()).max(1);
    let rows = output.par_chunks_mut(row_len).enumerate();
    rows.with_min_len(MIN_VALUES_PER_TASK.div_ceil(row_len * tap_count)).for_each(
        |(index, row)| {
            let (image, vertical) =
                (images.get_image(index / height), step.rows.window(index % height));
            for (pixel, horizontal) in row.chunks_mut(channel_count).zip(step.columns.windows()) {
                if vertical.weights.is_empty() || horizontal.weights.is_empty() {
                    pixel.fill(fill);
                    continue;
                }
                for (channel, value) in pixel.iter_mut().enumerate() {
                    let sum_row = |y: usize| -> f64 {
                        iterate_nonzero_taps(horizontal.weights)
                            .map(|(tap, weight)| {
                                weight * image.get_value(y, horizontal.first + tap, channel)
                            })
                            .sum()
                    };
                    *value = iterate_nonzero_taps(vertical.weights)
                        .map(|(tap, weight)| weight * sum_row(vertical.first + tap))
                        .sum();
                }
            }
        },
    );
    output
}
