//! Pastes masks into frames with a separable bilinear filter. Only the windows are written.

use bytemuck::Pod;
use imgproc_plan::ops::detect::{
    MaskTaps, PastePlan, get_mask_taps, interpolate_taps, locate_mask,
};
use rayon::prelude::*;

use super::lines::read_line;
use crate::dispatch_type;
use crate::primitives::memory::allocate_zeroed;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The number of output rows of a task. Each task filters about two mask rows more than its share.
const ROWS_PER_TASK: usize = 128;

/// The tensors of a [`PastePlan`].
pub struct PasteInputs<'a> {
    /// Float masks `[N, K, h, w]`, or prototypes `[N, P, h, w]`, with any strides.
    pub masks: TensorView<'a>,
    /// The float coefficients `[N, K, P]` of prototypes, with any strides.
    pub coefficients: Option<TensorView<'a>>,
    /// Boxes `[N, K, 4]`.
    pub boxes: Option<&'a [f32]>,
    /// A mapping table.
    pub table: Option<&'a [f32]>,
}

/// The output of `plan`, which is not empty. `dtype` is f32, or with a threshold the integer type
/// that stores a boolean.
pub fn paste_masks(inputs: &PasteInputs, plan: &PastePlan, dtype: DataType) -> OwnedTensor {
    let len = plan.output_shape().iter().product();
    match plan.threshold {
        None => paste_all(inputs, plan, allocate_zeroed(len), |value| value),
        // Most pages are never written, so huge pages would only add memory to clear.
        Some(threshold) => dispatch_type!(dtype, [U8 => u8, U32 => u32], |T| {
            paste_all(inputs, plan, vec![0; len], |value| T::from(value > threshold))
        }),
    }
}

fn paste_all<T: Pod + Send>(
    inputs: &PasteInputs,
    plan: &PastePlan,
    mut output: Vec<T>,
    convert: impl Fn(f32) -> T + Sync,
) -> OwnedTensor {
    let [height, width] = plan.frame_size;
    let axes = plan.get_axes(inputs.table.is_some(), inputs.boxes.is_some());
    let (table, boxes) = (inputs.table.unwrap_or_default(), inputs.boxes.unwrap_or_default());
    output.par_chunks_mut(height * width).enumerate().for_each(|(mask, frame)| {
        let image = mask / plan.masks_per_image;
        let [rows, columns] = axes.map(|axis| locate_mask(table, image, boxes, mask, &axis));
        if rows.first >= rows.end || columns.first >= columns.end {
            return;
        }
        let horizontal: Vec<_> =
            (columns.first..columns.end).map(|x| get_mask_taps(&columns, x, &axes[1])).collect();
        let bands =
            frame[rows.first * width..rows.end * width].par_chunks_mut(ROWS_PER_TASK * width);
        bands.enumerate().for_each(|(band_index, band)| {
            let mut filter =
                RowFilter::new(inputs, image, mask % plan.masks_per_image, &horizontal);
            let top = rows.first + band_index * ROWS_PER_TASK;
            for (y, row) in (top..).zip(band.chunks_mut(width)) {
                let taps = get_mask_taps(&rows, y, &axes[0]);
                let [upper, lower] = filter.get_rows(&taps);
                for (pixel, (&upper, &lower)) in
                    row[columns.first..].iter_mut().zip(upper.iter().zip(lower))
                {
                    *pixel = convert(interpolate_taps(upper, lower, &taps));
                }
            }
        });
    });
    OwnedTensor::from_row_major(output, plan.output_shape())
}

/// The horizontal pass of one mask, with a cache of the last even and the last odd row.
struct RowFilter<'a> {
    masks: TensorView<'a>,
    image: usize,
    /// The channels of `masks` that the mask is a sum of, and their weights.
    terms: Vec<(usize, f32)>,
    horizontal: &'a [MaskTaps],
    first_column: usize,
    /// A line of one channel, and the weighted sum of such lines.
    lines: [Vec<f32>; 2],
    cached_rows: [(Option<usize>, Vec<f32>); 2],
}

impl<'a> RowFilter<'a> {
    fn new(
        inputs: &PasteInputs<'a>,
        image: usize,
        mask_in_image: usize,
        horizontal: &'a [MaskTaps],
    ) -> Self {
        let terms = inputs.coefficients.map_or(vec![(mask_in_image, 1.0)], |coefficients| {
            let mut weights = vec![0.0; coefficients.shape[2]];
            read_line(&coefficients, &[image, mask_in_image], 2, &mut weights);
            weights.into_iter().enumerate().collect()
        });
        let first_column = horizontal[0].before;
        let line_len = horizontal[horizontal.len() - 1].after + 1 - first_column;
        Self {
            masks: inputs.masks,
            image,
            terms,
            horizontal,
            first_column,
            lines: [(); 2].map(|()| vec![0.0; line_len]),
            cached_rows: Default::default(),
        }
    }

    /// The two filtered rows of `taps`.
    fn get_rows(&mut self, taps: &MaskTaps) -> [&[f32]; 2] {
        for y in [taps.before, taps.after] {
            if self.cached_rows[y % 2].0.replace(y) != Some(y) {
                self.filter_row(y);
            }
        }
        [taps.before, taps.after].map(|y| &self.cached_rows[y % 2].1[..])
    }

    fn filter_row(&mut self, y: usize) {
        let ([line, sums], first_column) = (&mut self.lines, self.first_column);
        sums.fill(0.0);
        for &(channel, weight) in &self.terms {
            read_line(&self.masks, &[self.image, channel, y, first_column], 3, line);
            sums.iter_mut().zip(&*line).for_each(|(sum, value)| *sum += weight * value);
        }
        let row = &mut self.cached_rows[y % 2].1;
        row.clear();
        row.extend(self.horizontal.iter().map(|taps| {
            let [before, after] = [taps.before, taps.after].map(|x| sums[x - first_column]);
            interpolate_taps(before, after, taps)
        }));
    }
}
