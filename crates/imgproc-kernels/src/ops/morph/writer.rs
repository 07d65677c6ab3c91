//! Decodes packed keys to pixels, applies the subtraction of the epilogue, and stores the result.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::epilogue::Epilogue;
use super::keys::{KeyFormat, decode_keys, invert_keys};
use super::problem::PassProblem;
use super::reader::LoadConfig;
use super::subtract::subtract_packed;
use crate::primitives::load::{extract_packed, load_bits};
use crate::primitives::store::insert_packed;
use crate::primitives::view::View;

/// The compile-time settings of a [`Writer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreConfig {
    pub format: KeyFormat,
    /// The number of consecutive columns that a unit writes at once.
    pub column_count: usize,
    /// Whether those columns are contiguous in memory, and fill whole words.
    pub is_vectorized: bool,
    /// Whether keys are inverted, after an erosion.
    pub inverts_keys: bool,
    pub epilogue: Epilogue,
}

impl StoreConfig {
    pub fn new(problem: &PassProblem, load: LoadConfig, column_count: usize) -> Self {
        Self {
            format: load.format,
            column_count,
            is_vectorized: problem.layout.channels.len == load.pixel_stride
                && column_count >= load.format.pixels_per_word(),
            inverts_keys: problem.pass.stages.last().is_some_and(|stage| stage.is_erosion),
            epilogue: problem.epilogue,
        }
    }

    /// The number of words of memory for a unit's columns of one row.
    pub fn words_per_row(self) -> usize {
        self.format.get_word_count(self.column_count)
    }

    /// The number of words that [`Writer::prefetch_operand`] returns for each row.
    pub fn operand_words_per_row(self) -> usize {
        usize::from(self.epilogue.reads_operand()) * self.format.strip_count * self.words_per_row()
    }

    /// The number of a unit's columns in each of those words.
    fn columns_per_word(self) -> usize {
        self.column_count.min(self.format.pixels_per_word())
    }

    fn loads_operand_words(self) -> bool {
        self.is_vectorized
            && matches!(self.epilogue, Epilogue::SubtractOperand { is_word_aligned: true, .. })
    }
}

/// The run-time arguments of a [`Writer`].
#[derive(CubeType, CubeLaunch)]
pub struct StoreParams {
    pub view: View,
    pub operand: Box<[u32]>,
    pub operand_view: View,
    /// The offset in an operand image of the pixel for the first output pixel.
    pub operand_origin_offset: usize,
    pub image_count: usize,
    pub height: usize,
    pub width: usize,
    pub strip_height: usize,
    pub band_count: FastDivmod<usize>,
}

#[cube]
impl StoreParams {
    /// The first row of each strip of `band`. The last strips overlap, so that all have full height.
    pub fn get_strip_starts(&self, band: usize, #[comptime] format: KeyFormat) -> Sequence<usize> {
        let strips_per_image = comptime!(format.strips_per_image());
        let mut starts = Sequence::<usize>::new();
        #[unroll]
        for strip in 0..comptime!(format.strip_count) {
            starts.push(min(
                (band * strips_per_image + comptime!(strip % strips_per_image)) * self.strip_height,
                self.height - self.strip_height,
            ));
        }
        starts
    }
}

/// One unit's columns of the output.
#[derive(CubeType)]
pub struct Writer {
    /// The buffer offset of the first column in row 0, for each image of the packed keys.
    offsets: Sequence<usize>,
    operand_offsets: Sequence<usize>,
    /// The number of columns from the unit's first to the end of the row.
    remaining_width: usize,
    strip_starts: Sequence<usize>,
    #[cube(comptime)]
    config: StoreConfig,
}

#[cube]
impl Writer {
    /// A writer of the columns that start at `x`, in the strips of `band`. It may be used only if
    /// `x` and `image_index` are in bounds.
    pub fn new(
        params: &StoreParams,
        image_index: usize,
        band: usize,
        x: usize,
        #[comptime] config: StoreConfig,
    ) -> Writer {
        let mut offsets = Sequence::<usize>::new();
        let mut operand_offsets = Sequence::<usize>::new();
        #[unroll]
        for i in 0..comptime!(config.format.image_count()) {
            // With an odd number of images, the last is computed twice.
            let clamped_index = min(image_index + i, params.image_count - 1);
            offsets
                .push(params.view.get_image_offset(clamped_index) + x * params.view.column_stride);
            operand_offsets.push(
                params.operand_origin_offset
                    + params.operand_view.get_image_offset(clamped_index)
                    + x * params.operand_view.column_stride,
            );
        }
        Writer {
            offsets,
            operand_offsets,
            remaining_width: params.width - x,
            strip_starts: params.get_strip_starts(band, config.format),
            config,
        }
    }

    /// The operand's words for `row_count` rows of each strip, from `first_row` on. They are loaded
    /// early and together, because a load next to each store would stall.
    pub fn prefetch_operand(
        &self,
        params: &StoreParams,
        first_row: usize,
        #[comptime] row_count: usize,
    ) -> Sequence<u32> {
        let config = comptime!(self.config);
        let strip_count = comptime!(config.format.strip_count);
        let mut words = Sequence::<u32>::new();
        if comptime!(config.epilogue.reads_operand()) {
            #[unroll]
            for i in 0..comptime!(row_count * strip_count) {
                let y = self.strip_starts[comptime!(i % strip_count)]
                    + min(first_row + comptime!(i / strip_count), params.strip_height - 1);
                let row_offset = self.operand_offsets[comptime!(i % config.format.image_count())]
                    + y * params.operand_view.row_stride;
                #[unroll]
                for word in 0..comptime!(config.words_per_row()) {
                    let first_column = comptime!(word * config.columns_per_word());
                    words.push(self.load_operand_word(params, row_offset, first_column));
                }
            }
        }
        words
    }

    /// Writes row `first_row + row_index` of each strip, if the strip has that row.
    ///
    /// `results` and `operand_words` start at `first_row`. If the epilogue has a second result, that
    /// is the second half of `results`, with inverted keys.
    pub fn write_row<O: Numeric, W: Size>(
        &self,
        output: &mut [Vector<O, W>],
        operand_words: &Sequence<u32>,
        params: &StoreParams,
        first_row: usize,
        results: &Sequence<u32>,
        #[comptime] row_index: usize,
    ) {
        let config = comptime!(self.config);
        let (format, column_count) = comptime!((config.format, config.column_count));
        let (y, first_result) = (first_row + row_index, comptime!(row_index * column_count));
        let mut row = Array::<u32>::new(comptime!(2 * column_count));
        #[unroll]
        for x in 0..column_count {
            let keys = results[comptime!(first_result + x)];
            row[x] = if comptime!(config.inverts_keys) { invert_keys(keys, format) } else { keys };
            if comptime!(config.epilogue.has_second_result()) {
                row[column_count + x] =
                    invert_keys(results[comptime!(results.len() / 2 + first_result + x)], format);
            }
        }
        let (word_count, columns_per_word) =
            comptime!((config.words_per_row(), config.columns_per_word()));
        if y < params.strip_height {
            #[unroll]
            for strip in 0..comptime!(format.strip_count) {
                let mut words = Array::<u32>::new(word_count);
                #[unroll]
                for i in 0..word_count {
                    let x = comptime!(i * columns_per_word);
                    words[i] = decode_keys(&row, x, columns_per_word, strip, format);
                    if comptime!(config.epilogue.is_subtraction()) {
                        let operand = if comptime!(config.epilogue.has_second_result()) {
                            decode_keys(
                                &row,
                                comptime!(column_count + x),
                                columns_per_word,
                                strip,
                                format,
                            )
                        } else {
                            operand_words[comptime!(
                                (row_index * format.strip_count + strip) * word_count + i
                            )]
                        };
                        words[i] = if comptime!(config.epilogue.is_reversed()) {
                            subtract_packed(operand, words[i], format)
                        } else {
                            subtract_packed(words[i], operand, format)
                        };
                    }
                }
                let offset = self.offsets[comptime!(strip % format.image_count())]
                    + (self.strip_starts[strip] + y) * params.view.row_stride;
                self.store_words::<O, W>(output, params, offset, &words);
            }
        }
    }

    /// A word of the operand's pixels, from the unit's column `first_column` on. Columns beyond the
    /// row are clamped.
    fn load_operand_word(
        &self,
        params: &StoreParams,
        row_offset: usize,
        #[comptime] first_column: usize,
    ) -> u32 {
        let (bit_count, column_count) =
            comptime!((self.config.format.bit_count, self.config.columns_per_word()));
        let mut word = 0u32;
        if comptime!(self.config.loads_operand_words()) {
            word = params.operand
                [(row_offset + min(self.remaining_width - 1, first_column)) / column_count];
        } else {
            #[unroll]
            for i in 0..column_count {
                let x = min(self.remaining_width - 1, comptime!(first_column + i));
                let offset = row_offset + x * params.operand_view.column_stride;
                word = insert_packed(
                    word,
                    load_bits::<u32>(&params.operand, offset, bit_count),
                    i,
                    bit_count,
                );
            }
        }
        word
    }

    fn store_words<O: Numeric, W: Size>(
        &self,
        output: &mut [Vector<O, W>],
        params: &StoreParams,
        offset: usize,
        words: &Array<u32>,
    ) {
        let config = comptime!(self.config);
        let (bit_count, pixels_per_word) =
            comptime!((config.format.bit_count, config.format.pixels_per_word()));
        let vector_size = W::value();
        if comptime!(config.is_vectorized) {
            #[unroll]
            for vector_index in 0..comptime!(config.words_per_row() / vector_size) {
                let mut vector = Vector::<O, W>::empty();
                #[unroll]
                for i in 0..vector_size {
                    vector.insert(i, O::cast_from(words[vector_index * vector_size + i]));
                }
                output[offset / comptime!(vector_size * pixels_per_word) + vector_index] = vector;
            }
        } else {
            #[unroll]
            for x in 0..comptime!(config.column_count) {
                if self.remaining_width > x {
                    let word = words[comptime!(x / pixels_per_word)];
                    let bits = extract_packed(word, comptime!(x % pixels_per_word), bit_count);
                    output[offset + x * params.view.column_stride] = Vector::cast_from(bits);
                }
            }
        }
    }
}
