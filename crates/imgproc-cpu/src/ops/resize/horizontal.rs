//! The horizontal pass. It transposes a block of rows, so that the rows become the lanes of a
//! vector and every window is a short sequence of whole vectors.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use imgproc_plan::{Taps, Window};
use wide::f32x16;

use crate::primitives::image::{SingleImage, split_range};
use crate::primitives::memory::ensure_len;
use crate::primitives::row_block::{
    BLOCK, Lanes, transpose_byte_rows, transpose_columns, transpose_float_rows,
};
use crate::primitives::sample::quantize;
use crate::primitives::storage::Storage;
use crate::primitives::tensor::DataType;
use crate::primitives::weighted_sum::{compute_weighted_sum, iterate_nonzero_taps};

/// With this many source and output values together, a tile stays in the level 1 cache.
const MAX_TILE_VALUES: usize = 512;

/// With this many tiles, a band of a strip stays in the level 2 cache.
const TILES_PER_STRIP: usize = 16;

/// The minimum number of outputs that amortizes a convolution tile between two transposed tiles.
const MIN_CONVOLUTION_LEN: usize = 64;

/// A range of output columns, and the source columns that they read.
struct Tile {
    outputs: Range<usize>,
    source: Range<usize>,
    /// Whether each window is the previous one shifted by one column, as in a blur.
    is_convolution: bool,
    /// Whether any of its weights is zero. Testing each tap would be 10% slower.
    has_zero_weights: bool,
}

impl Tile {
    /// Whether rows need no transposition. Whole blocks of channels are already lanes.
    fn is_row_wise(&self, channel_count: usize) -> bool {
        self.is_convolution || channel_count.is_multiple_of(BLOCK)
    }

    /// Fills `sums` from the tile's part of one row, if it [`is_row_wise`](Self::is_row_wise).
    #[inline(always)]
    fn resample_row(&self, columns: &Taps, channel_count: usize, row: &[f32], sums: &mut [f32]) {
        if self.is_convolution {
            let shift_row = |(tap, weight)| (&row[tap * channel_count..], weight);
            compute_weighted_sum(
                iterate_nonzero_taps(columns.window(self.outputs.start).weights).map(shift_row),
                sums,
            );
        } else {
            self.resample(columns, row.as_chunks().0, sums.as_chunks_mut().0);
        }
    }

    /// Fills `sums` from the tile's `source`. In both, a column has the same number of vectors.
    #[inline(always)]
    fn resample(&self, columns: &Taps, source: &[Lanes], sums: &mut [Lanes]) {
        let vectors_per_column = sums.len() / self.outputs.len();
        for (x, sums) in self.outputs.clone().zip(sums.chunks_exact_mut(vectors_per_column)) {
            let Window { first, weights } = columns.window(x);
            if weights.is_empty() {
                sums.fill([0.0; BLOCK]);
                continue;
            }
            let values = &source[(first - self.source.start) * vectors_per_column..];
            match sums {
                [_] => sums.copy_from_slice(&self.sum_window::<1>(weights, values.as_chunks().0)),
                [_, _, _] => {
                    sums.copy_from_slice(&self.sum_window::<3>(weights, values.as_chunks().0))
                }
                _ => {
                    for (index, sum) in sums.iter_mut().enumerate() {
                        [*sum] = self.sum_window(
                            weights,
                            values[index..].as_chunks().0.iter().step_by(vectors_per_column),
                        );
                    }
                }
            }
        }
    }

    /// The weighted sums of `N` channels at once, which share their weights and run in parallel pipelines.
    #[inline(always)]
    fn sum_window<'a, const N: usize>(
        &self,
        weights: &[f32],
        pixels: impl IntoIterator<Item = &'a [Lanes; N]>,
    ) -> [Lanes; N] {
        let mut sums = [[0.0; BLOCK]; N];
        for (weight, pixel) in weights.iter().zip(pixels) {
            if self.has_zero_weights && *weight == 0.0 {
                continue;
            }
            for (sum, value) in sums.as_flattened_mut().iter_mut().zip(pixel.as_flattened()) {
                *sum += weight * value;
            }
        }
        sums
    }
}

/// Adjacent tiles, on which both passes run together.
pub struct Strip {
    pub outputs: Range<usize>,
    pub source: Range<usize>,
    /// The outputs that take the fill value, counted from the strip's first.
    pub out_of_bounds: Vec<usize>,
    tiles: Vec<Tile>,
}

impl Strip {
    pub fn size_in_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.tiles[..]) + size_of_val(&self.out_of_bounds[..])
    }
}

/// Splits a row into strips. A tile that holds a single window may be longer than the rest.
pub fn split_into_strips(columns: &Taps, channel_count: usize) -> Vec<Strip> {
    let (len, max_len) =
        (columns.output_len(), (MAX_TILE_VALUES / channel_count).max(4 * columns.max_window_len()));
    let tile_len = (max_len * len / (len + columns.span(0..len).len())).max(1);
    let create_strip = |outputs: Range<usize>| Strip {
        source: columns.span(outputs.clone()),
        out_of_bounds: (0..outputs.len())
            .filter(|x| columns.window(outputs.start + x).weights.is_empty())
            .collect(),
        tiles: split_into_tiles(columns, outputs.clone(), tile_len),
        outputs,
    };
    split_range(0..len, TILES_PER_STRIP * tile_len).map(create_strip).collect()
}

/// Splits a strip into tiles of up to `max_len` outputs, except for one convolution tile in the
/// middle. That is as long as possible, because the processor prefetches only long sequential reads.
fn split_into_tiles(columns: &Taps, outputs: Range<usize>, max_len: usize) -> Vec<Tile> {
    let middle = outputs.start.midpoint(outputs.end);
    let Window { first, weights } = columns.window(middle);
    let is_different = |&x: &usize| {
        let window = columns.window(x);
        window.first + middle != first + x || window.weights != weights
    };
    let start = (outputs.start..middle).rfind(is_different).map_or(outputs.start, |x| x + 1);
    let end = (middle..outputs.end).find(is_different).unwrap_or(outputs.end);

    let create_tile = |outputs: Range<usize>, is_convolution| Tile {
        source: columns.span(outputs.clone()),
        has_zero_weights: outputs.clone().any(|x| columns.window(x).weights.contains(&0.0)),
        outputs,
        is_convolution,
    };
    let split_transposed =
        |outputs| split_range(outputs, max_len).map(|part| create_tile(part, false));
    if weights.is_empty() || end - start < MIN_CONVOLUTION_LEN.min(outputs.len()) {
        return split_transposed(outputs).collect();
    }
    split_transposed(outputs.start..start)
        .chain([create_tile(start..end, true)])
        .chain(split_transposed(end..outputs.end))
        .collect()
}

/// The scratch buffers of the horizontal pass.
#[derive(Default)]
pub struct HorizontalPass {
    rows: [Vec<f32>; 4],
    // As vectors, which keeps each column within one cache line.
    source: Vec<f32x16>,
    sums: Vec<f32x16>,
}

impl HorizontalPass {
    /// Resamples a strip of up to [`BLOCK`] `rows` of `image` into the consecutive rows of `output`.
    /// With `rounded_dtype`, the sums are rounded and clamped to that type.
    #[inline(always)]
    pub fn resample_rows<T: Storage>(
        &mut self,
        image: &SingleImage<T>,
        rows: &[usize],
        (columns, strip): (&Taps, &Strip),
        rounded_dtype: Option<DataType>,
        output: &mut [f32],
    ) {
        let channel_count = image.layout.channels.len;
        let row_len = strip.outputs.len() * channel_count;
        for tile @ Tile { outputs, source, .. } in &strip.tiles {
            let value_range = source.start * channel_count..source.end * channel_count;
            let left = outputs.start - strip.outputs.start;
            let output = &mut output[left * channel_count..rows.len() * row_len];
            if tile.is_row_wise(channel_count) {
                for (&y, output) in rows.iter().zip(output.chunks_mut(row_len)) {
                    let row = image.read_row(
                        y,
                        value_range.clone(),
                        ensure_len(&mut self.rows[0], value_range.len()),
                    );
                    let sums = &mut output[..outputs.len() * channel_count];
                    tile.resample_row(columns, channel_count, row, sums);
                    if let Some(dtype) = rounded_dtype {
                        quantize(sums, dtype);
                    }
                }
                continue;
            }
            self.transpose_source(image, rows, value_range);
            let sums = cast_slice_mut(ensure_len(&mut self.sums, outputs.len() * channel_count));
            tile.resample(columns, cast_slice(&self.source), sums);
            if let Some(dtype) = rounded_dtype {
                quantize(sums.as_flattened_mut(), dtype);
            }
            transpose_columns(sums, output, row_len);
        }
    }

    #[inline(always)]
    fn transpose_source<T: Storage>(
        &mut self,
        image: &SingleImage<T>,
        rows: &[usize],
        value_range: Range<usize>,
    ) {
        let source = cast_slice_mut(ensure_len(&mut self.source, value_range.len()));
        let get_row = |lane: usize| rows[lane.min(rows.len() - 1)];
        if size_of::<T>() == 1 && image.layout.has_dense_rows() {
            let mut byte_rows = [&[][..]; BLOCK];
            for (lane, byte_rows) in byte_rows.iter_mut().enumerate() {
                *byte_rows = cast_slice(
                    image.get_dense_row(get_row(lane), value_range.clone()).unwrap_or_default(),
                );
            }
            return transpose_byte_rows(&byte_rows, source);
        }
        for first in (0..rows.len()).step_by(4) {
            let [a, b, c, d] = &mut self.rows;
            let len = value_range.len();
            let four_rows = [
                image.read_row(get_row(first), value_range.clone(), ensure_len(a, len)),
                image.read_row(get_row(first + 1), value_range.clone(), ensure_len(b, len)),
                image.read_row(get_row(first + 2), value_range.clone(), ensure_len(c, len)),
                image.read_row(get_row(first + 3), value_range.clone(), ensure_len(d, len)),
            ];
            transpose_float_rows(four_rows, first, source);
        }
    }
}
