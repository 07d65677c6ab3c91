//! The argmax over classes of resized logits, computed one tile at a time.

use imgproc_plan::ops::resize::{ResizePlan, Rounding, Step};

use super::horizontal::Strip;
use super::resample::{Resampler, RowSink};
use crate::primitives::image::Image;
use crate::primitives::memory;
use crate::primitives::storage::Storage;
use crate::primitives::table_cache::get_tables;

/// The labels in row-major order. `logits` is planar, with `class_count` images for each output image.
pub fn resize_argmax<T: Storage, L: bytemuck::Pod + Send + Sync>(
    logits: &Image<T>,
    class_count: usize,
    plan: &ResizePlan,
    to_label: impl Fn(usize) -> L + Sync,
) -> Vec<L> {
    let resampler = get_tables(*plan, || {
        let [rows, columns] = plan.build_taps();
        let resampler = Resampler::new(Step { rows, columns, rounding: Rounding::Never }, 1);
        let bytes = resampler.size_in_bytes();
        (resampler, bytes)
    });
    let [height, width] = plan.output_size();
    let mut labels =
        memory::allocate_zeroed(logits.layout.image_count() / class_count * height * width);
    let input_value_count = class_count * logits.layout.rows.len * logits.layout.columns.len;
    resampler.get_tiles(1).for_each(
        &mut labels,
        input_value_count,
        |[image, band, strip], labels| {
            let maxima = vec![f32::MIN; labels.len() * labels[0].len()];
            let mut sink = ArgmaxAccumulator { maxima, labels, label: to_label(0) };
            for class in 0..class_count {
                sink.label = to_label(class);
                resampler.resample_tile(
                    &logits.get_image(image * class_count + class),
                    [band, strip],
                    &mut sink,
                );
            }
        },
    );
    labels
}

/// The running maximum and argmax at each pixel of a tile.
struct ArgmaxAccumulator<'a, L> {
    maxima: Vec<f32>,
    labels: Vec<&'a mut [L]>,
    /// The class that is being resampled.
    label: L,
}

impl<L: Copy> RowSink for ArgmaxAccumulator<'_, L> {
    #[inline(always)]
    fn write_row(&mut self, row_in_band: usize, strip: &Strip, values: Option<&mut [f32]>) {
        let Some(values) = values else { return };
        let (start, current_label) = (row_in_band * strip.outputs.len(), self.label);
        let accumulators = self.maxima[start..].iter_mut().zip(&mut *self.labels[row_in_band]);
        for (&mut value, (maximum, label)) in values.iter_mut().zip(accumulators) {
            *label = if value > *maximum { current_label } else { *label };
            *maximum = if value > *maximum { value } else { *maximum };
        }
    }
}
