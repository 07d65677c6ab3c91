//! Both passes over one strip of one band of output rows.

use std::cell::RefCell;
use std::ops::Range;

use imgproc_plan::Window;
use imgproc_plan::ops::resize::{Rounding, Step};

use super::horizontal::{HorizontalPass, Strip, split_into_strips};
use crate::primitives::image::SingleImage;
use crate::primitives::memory::{MAX_RETAINED_VALUES, ensure_len};
use crate::primitives::row_block::BLOCK;
use crate::primitives::sample::quantize;
use crate::primitives::storage::Storage;
use crate::primitives::tensor::DataType;
use crate::primitives::tiles::Tiles;
use crate::primitives::weighted_sum::{accumulate, compute_weighted_sum, iterate_nonzero_taps};

/// The source rows that a band reads. More would exceed the level 2 cache, and fewer would repeat more of the
/// horizontal pass where bands overlap.
const BAND_SOURCE_ROWS: usize = 4 * BLOCK;

/// A step, prepared for rows with a given number of channels.
pub struct Resampler {
    pub step: Step,
    pub strips: Vec<Strip>,
    /// The output rows of one task.
    pub band: usize,
    is_vertical_first: bool,
    /// The type to which `step.rounding` rounds.
    rounded_dtype: DataType,
}

#[derive(Default)]
struct Scratch {
    horizontal: HorizontalPass,
    intermediate: Vec<f32>,
    output: Vec<f32>,
    row_buffer: Vec<f32>,
    rows: Vec<usize>,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// Receives each output row of a tile, which is one strip of one band.
pub trait RowSink {
    /// `values` is `None` for a row that takes the fill value. Out-of-bounds columns are zero.
    fn write_row(&mut self, row_in_band: usize, strip: &Strip, values: Option<&mut [f32]>);
}

impl Resampler {
    /// A resampler that rounds to u8, if `step` rounds.
    pub fn new(step: Step, channel_count: usize) -> Self {
        let Step { rows, columns, rounding } = &step;
        let (height, source_height) =
            (rows.output_len(), rows.span(0..rows.output_len()).len().max(1));
        // The horizontal pass costs more, so it runs on the smaller height if the order is free.
        let is_vertical_first = *rounding != Rounding::EachPass && height < source_height;
        let span = BAND_SOURCE_ROWS.max(12 * rows.max_window_len()) - rows.max_window_len();
        let band =
            if is_vertical_first { BLOCK } else { (span * height / source_height).clamp(1, 256) };
        let strips = split_into_strips(columns, channel_count);
        Self { strips, band, is_vertical_first, step, rounded_dtype: DataType::U8 }
    }

    pub fn with_rounded_dtype(self, rounded_dtype: DataType) -> Self {
        Self { rounded_dtype, ..self }
    }

    pub fn size_in_bytes(&self) -> usize {
        self.strips
            .iter()
            .fold(self.step.size_in_bytes(), |bytes, strip| bytes + strip.size_in_bytes())
    }

    /// The partition of an output into tiles.
    pub fn get_tiles(&self, channel_count: usize) -> Tiles {
        let strips = self.strips.iter().map(|strip| strip.outputs.len() * channel_count).collect();
        Tiles { height: self.step.rows.output_len(), band: self.band, strips }
    }

    /// Resamples the tile of `image` with these band and strip indices.
    pub fn resample_tile<T: Storage>(
        &self,
        image: &SingleImage<T>,
        [band, strip]: [usize; 2],
        sink: &mut impl RowSink,
    ) {
        let outputs = band * self.band..self.step.rows.output_len().min((band + 1) * self.band);
        SCRATCH.with_borrow_mut(|scratch| {
            resample_strip(self, image, (outputs, &self.strips[strip]), scratch, sink);
            if scratch.intermediate.len() + scratch.output.len() > MAX_RETAINED_VALUES {
                *scratch = Scratch::default();
            }
        });
    }

    #[inline(always)]
    fn resample_horizontal_first<T: Storage>(
        &self,
        image: &SingleImage<T>,
        (outputs, strip): (Range<usize>, &Strip),
        scratch: &mut Scratch,
        sink: &mut impl RowSink,
    ) {
        let Step { rows, columns, rounding } = &self.step;
        let row_len = strip.outputs.len() * image.layout.channels.len;
        let source_rows = &mut scratch.rows;
        source_rows.clear();
        let mut previous_span = 0..0;
        for y in outputs.clone() {
            let span = rows.window(y).span();
            source_rows.extend(span.clone().filter(|row| !previous_span.contains(row)));
            previous_span = span;
        }
        source_rows.sort_unstable();
        source_rows.dedup();

        let intermediate = ensure_len(&mut scratch.intermediate, source_rows.len() * row_len);
        for (block, block_output) in
            source_rows.chunks(BLOCK).zip(intermediate.chunks_mut(BLOCK * row_len))
        {
            scratch.horizontal.resample_rows(
                image,
                block,
                (columns, strip),
                (*rounding == Rounding::EachPass).then_some(self.rounded_dtype),
                block_output,
            );
        }
        let output = ensure_len(&mut scratch.output, row_len);
        for (index, y) in outputs.enumerate() {
            let window = rows.window(y);
            let first = source_rows.partition_point(|&row| row < window.first);
            let get_row = |(tap, weight)| (&intermediate[(first + tap) * row_len..], weight);
            compute_weighted_sum(iterate_nonzero_taps(window.weights).map(get_row), output);
            sink.write_row(index, strip, self.finalize_row(window, output));
        }
    }

    #[inline(always)]
    fn resample_vertical_first<T: Storage>(
        &self,
        image: &SingleImage<T>,
        (outputs, strip): (Range<usize>, &Strip),
        scratch: &mut Scratch,
        sink: &mut impl RowSink,
    ) {
        let Step { rows, columns, .. } = &self.step;
        let channel_count = image.layout.channels.len;
        let value_range = strip.source.start * channel_count..strip.source.end * channel_count;
        let layout = image.layout.to_dense([outputs.len(), strip.source.end], value_range.len());

        let intermediate = ensure_len(&mut scratch.intermediate, outputs.len() * value_range.len());
        let row_buffer = ensure_len(&mut scratch.row_buffer, value_range.len());
        for (index, y) in outputs.clone().enumerate() {
            let window = rows.window(y);
            let sums = &mut intermediate[index * value_range.len()..][..value_range.len()];
            let mut is_first = true;
            for (tap, weight) in iterate_nonzero_taps(window.weights) {
                let row = image.read_row(window.first + tap, value_range.clone(), row_buffer);
                accumulate([(row, weight)], sums, std::mem::take(&mut is_first));
            }
            if is_first {
                sums.fill(0.0);
            }
        }

        let row_len = strip.outputs.len() * channel_count;
        let output = ensure_len(&mut scratch.output, outputs.len() * row_len);
        let (start, row_stride) = (-(value_range.start as isize), layout.rows.stride);
        let intermediate = SingleImage {
            data: intermediate,
            dtype: DataType::F32,
            layout: &layout,
            start,
            row_stride,
        };
        let block: [usize; BLOCK] = std::array::from_fn(|row| row);
        scratch.horizontal.resample_rows(
            &intermediate,
            &block[..outputs.len()],
            (columns, strip),
            None,
            output,
        );
        for (index, (y, values)) in outputs.zip(output.chunks_exact_mut(row_len)).enumerate() {
            sink.write_row(index, strip, self.finalize_row(rows.window(y), values));
        }
    }

    #[inline(always)]
    fn finalize_row<'a>(&self, window: Window, values: &'a mut [f32]) -> Option<&'a mut [f32]> {
        if self.step.rounding != Rounding::Never {
            quantize(values, self.rounded_dtype);
        }
        (!window.weights.is_empty()).then_some(values)
    }
}

/// Compiled once for each instruction set, with all that it calls inlined.
#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn resample_strip<S: macerator::Simd, T: Storage, K: RowSink>(
    resampler: &Resampler,
    image: &SingleImage<'_, T>,
    tile: (Range<usize>, &Strip),
    scratch: &mut Scratch,
    sink: &mut K,
) {
    match resampler.is_vertical_first {
        true => resampler.resample_vertical_first(image, tile, scratch, sink),
        false => resampler.resample_horizontal_first(image, tile, scratch, sink),
    }
}
