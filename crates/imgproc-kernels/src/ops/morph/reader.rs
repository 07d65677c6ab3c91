//! Loads a batch of rows through the border tables, and encodes it as packed keys.

use cubecl::prelude::*;

use super::keys::{KeyFormat, encode_keys, invert_keys};
use crate::device::DeviceLimits;
use crate::device::types::{Record, VECTOR_BYTES};
use crate::primitives::border::{OUT_OF_BOUNDS, PaddedAxis};
use crate::primitives::load::{extract_packed, load_bits};
use crate::primitives::store::insert_packed;
use crate::primitives::threshold::KeyRange;
use crate::primitives::view::View;

/// The number of row table records that a cube keeps in shared memory.
pub const MAX_SHARED_RECORD_COUNT: usize = 384;

pub const SHARED_ROW_TABLE_BYTES: usize = MAX_SHARED_RECORD_COUNT * size_of::<[u32; 4]>();

/// The shared memory that remains for the tile of a kernel that calls [`load_band_row_table`].
pub fn get_max_tile_bytes(limits: &DeviceLimits) -> usize {
    limits.max_shared_memory_bytes - SHARED_ROW_TABLE_BYTES
}

/// The compile-time settings of a [`Reader`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadConfig {
    pub format: KeyFormat,
    /// The number of consecutive columns that a unit reads from each row.
    pub column_count: usize,
    /// The number of columns from one pixel to the next: above 1 if channels count as columns.
    pub pixel_stride: usize,
    /// The number of rows in a batch.
    pub batch_height: usize,
    /// Whether a unit's columns are one aligned vector, except at the edges of the image.
    pub is_vectorized: bool,
    /// Whether keys are inverted, for an erosion.
    pub inverts_keys: bool,
    /// The size in bits of an input value, if each pixel is the result of a comparison of that value.
    pub compared_bit_count: Option<usize>,
}

impl LoadConfig {
    /// The number of registers for a unit's columns of one row. Scalar loads are packed only when
    /// they are used, so that no instruction stalls on them earlier.
    pub fn registers_per_row(self) -> usize {
        match self.is_vectorized {
            true => self.format.get_word_count(self.column_count),
            false => self.column_count,
        }
    }

    /// Whether each prefetched register is the whole word around its pixel. Extracting the pixel
    /// right after the load would stall on it.
    fn defers_extraction(self) -> bool {
        self.format.loads_words && !self.is_vectorized && self.compared_bit_count.is_none()
    }

    /// The number of words in one vector load of the input, or 0 if there are no such loads.
    pub fn words_per_load(self) -> usize {
        match self.compared_bit_count {
            _ if !self.is_vectorized => 0,
            Some(bit_count) => (self.column_count * bit_count / 32).min(VECTOR_BYTES / 4),
            None => self.registers_per_row(),
        }
    }

    /// The number of rows in a batch, over all strips.
    pub fn rows_per_batch(self) -> usize {
        self.batch_height * self.format.strip_count
    }

    /// The number of row table records for one batch.
    pub fn records_per_batch(self) -> usize {
        1 + self.rows_per_batch().div_ceil(4)
    }
}

/// The input buffer, bound once for each width of load.
#[derive(CubeType, CubeLaunch)]
pub struct InputBuffers<I: Numeric, V: Size> {
    pub scalars: Box<[I]>,
    pub vectors: Box<[Vector<u32, V>]>,
    /// The comparison, if the input is not yet a mask.
    pub range: ComptimeOption<KeyRange>,
}

/// The run-time arguments of a [`Reader`].
#[derive(CubeType, CubeLaunch)]
pub struct LoadParams {
    pub view: View,
    /// For each batch of each band, a record whose first word has a bit set for each out-of-bounds
    /// row, and then the indices of the rows to load.
    pub row_table: Box<[Record]>,
    pub columns: PaddedAxis,
    /// The input row and column of the first output value.
    pub origin_y: usize,
    pub origin_x: usize,
    pub last_image_index: usize,
    pub height: usize,
    /// The number of batches in each band of `row_table`.
    pub batch_count: usize,
    /// A word of the pixel that replaces out-of-bounds pixels.
    pub fill_word: u32,
}

/// Copies a band's part of the row table to shared memory. Reading it from global memory for each
/// batch would delay every load. All units must call this, because it has a barrier.
#[cube]
pub fn load_band_row_table(
    params: &LoadParams,
    band: usize,
    #[comptime] config: LoadConfig,
) -> Shared<[Record]> {
    let mut records = Shared::<[Record]>::new_slice(MAX_SHARED_RECORD_COUNT);
    let record_count = params.batch_count * comptime!(config.records_per_batch());
    for index in range_stepped(UNIT_POS as usize, record_count, CUBE_DIM as usize) {
        records[index] = params.row_table[band * record_count + index];
    }
    sync_cube();
    records
}

/// One unit's columns of the input, and the batch that it last prefetched.
#[derive(CubeType)]
pub struct Reader {
    /// The buffer offset of each column in row 0.
    column_offsets: Array<usize>,
    /// What each image of the packed keys adds to those offsets, with wrapping.
    image_offsets: Array<usize>,
    /// Whether each column has a source index.
    has_source: Array<bool>,
    has_all_sources: bool,
    /// Whether the columns are neither one in-bounds vector nor all without a source.
    needs_scalar_loads: bool,
    prefetched: Array<u32>,
    /// If the extraction is deferred, two bits for each prefetched pixel: its index in its word.
    indices_in_words: Array<u32>,
    /// A bit for each row of the prefetched batch that has no source index.
    missing_row_bits: u32,
    #[cube(comptime)]
    config: LoadConfig,
}

#[cube]
impl Reader {
    /// A reader of the columns that start at `x - left_halo`, relative to the first output column.
    pub fn new(
        params: &LoadParams,
        image_index: usize,
        x: usize,
        left_halo: usize,
        #[comptime] config: LoadConfig,
    ) -> Reader {
        let column_count = comptime!(config.column_count);
        let (padding, width) = (params.columns.padding, params.columns.len);
        let mut column_offsets = Array::<usize>::new(column_count);
        let mut has_source = Array::<bool>::new(column_count);
        let base_offset = params.view.get_image_offset(min(image_index, params.last_image_index));
        let mut image_offsets = Array::<usize>::new(comptime!(config.format.image_count()));
        image_offsets[0] = 0;
        #[unroll]
        for i in 1..comptime!(config.format.image_count()) {
            let clamped_index = min(image_index + i, params.last_image_index);
            image_offsets[i] = params.view.get_image_offset(clamped_index) - base_offset;
        }
        let padded_start = params.origin_x + padding + x - left_halo;
        let mut has_any_source = false;
        let mut has_all_sources = true;
        #[unroll]
        for i in 0..column_count {
            let column = params.columns.get_source_index(padded_start + i);
            has_source[i] = column != OUT_OF_BOUNDS;
            has_any_source = has_any_source || has_source[i];
            has_all_sources = has_all_sources && has_source[i];
            // A column without a source loads from the nearer edge, and is then replaced.
            let edge_column = select(
                padded_start < padding,
                0usize,
                (max(width / column_count, 1) - 1) * column_count,
            );
            column_offsets[i] = base_offset
                + select(has_source[i], column as usize, edge_column) * params.view.column_stride;
        }
        let is_in_bounds =
            padded_start >= padding && padded_start + column_count <= padding + width;
        let register_count = comptime!(config.rows_per_batch() * config.registers_per_row());
        Reader {
            column_offsets,
            image_offsets,
            has_source,
            has_all_sources,
            needs_scalar_loads: has_any_source && !is_in_bounds,
            prefetched: Array::<u32>::new(register_count),
            indices_in_words: Array::<u32>::new(comptime!(register_count.div_ceil(16))),
            missing_row_bits: 0,
            config,
        }
    }

    /// Starts the loads for batch `batch` of `row_table`.
    pub fn prefetch_batch<I: Numeric, V: Size>(
        &mut self,
        input: &InputBuffers<I, V>,
        row_table: &[Record],
        params: &LoadParams,
        batch: usize,
    ) {
        let config = comptime!(self.config);
        let row_count = comptime!(config.rows_per_batch());
        let first_record = batch * comptime!(config.records_per_batch());
        self.missing_row_bits = row_table[first_record].extract(0usize);
        let mut rows = Array::<usize>::new(row_count);
        #[unroll]
        for i in 0..row_count {
            rows[i] =
                row_table[first_record + comptime!(1 + i / 4)].extract(comptime!(i % 4)) as usize;
        }
        #[comptime]
        match &input.range {
            ComptimeOption::Some(range) => self.compare_rows::<I, V>(input, range, params, &rows),
            ComptimeOption::None => self.load_rows::<I, V>(input, params, &rows),
        }
    }

    /// The buffer offset of column `x` in row `row` of a batch with the source rows `rows`.
    fn get_offset(
        &self,
        params: &LoadParams,
        rows: &Array<usize>,
        #[comptime] row: usize,
        #[comptime] x: usize,
    ) -> usize {
        self.column_offsets[x]
            + self.image_offsets[comptime!(row % self.config.format.image_count())]
            + rows[row] * params.view.row_stride
    }

    /// Sets pixel `index` of the prefetched batch. Pixels must be set in order.
    fn set_pixel(&mut self, #[comptime] index: usize, bits: u32) {
        let config = comptime!(self.config);
        let pixels_per_register = comptime!(config.column_count / config.registers_per_row());
        let (register, position) =
            comptime!((index / pixels_per_register, index % pixels_per_register));
        self.prefetched[register] = if comptime!(position == 0) {
            bits
        } else {
            insert_packed(
                self.prefetched[register],
                bits,
                position,
                comptime!(config.format.bit_count),
            )
        };
    }

    /// Loads the values of `rows`, and compares each to get a pixel of the mask.
    fn compare_rows<I: Numeric, V: Size>(
        &mut self,
        input: &InputBuffers<I, V>,
        range: &KeyRange,
        params: &LoadParams,
        rows: &Array<usize>,
    ) {
        let config = comptime!(self.config);
        let (column_count, bit_count) =
            comptime!((config.column_count, config.compared_bit_count.unwrap()));
        let pixel_count = comptime!(config.rows_per_batch() * column_count);
        let values_per_word = comptime!(32 / bit_count);
        let values_per_load = comptime!((config.words_per_load() * values_per_word).max(1));
        if comptime!(config.words_per_load() > 0) && !self.needs_scalar_loads {
            #[unroll]
            for load in 0..comptime!(pixel_count / values_per_load) {
                let first_pixel = comptime!(load * values_per_load);
                let offset =
                    self.get_offset(params, rows, comptime!(first_pixel / column_count), 0usize);
                let words = input.vectors[offset / values_per_load
                    + comptime!(first_pixel % column_count / values_per_load)];
                #[unroll]
                for i in 0..values_per_load {
                    let shift = comptime!((32 - (i % values_per_word + 1) * bit_count) as u32);
                    let word = words.extract(comptime!(i / values_per_word)) << shift;
                    self.set_pixel(comptime!(first_pixel + i), range.compare(word));
                }
            }
        } else {
            #[unroll]
            for i in 0..pixel_count {
                let offset = self.get_offset(
                    params,
                    rows,
                    comptime!(i / column_count),
                    comptime!(i % column_count),
                );
                let bits = load_bits::<I>(&input.scalars, offset, bit_count);
                self.set_pixel(i, range.compare(bits << comptime!(32 - bit_count as u32)));
            }
        }
    }

    /// Starts the loads of the pixels of `rows`.
    fn load_rows<I: Numeric, V: Size>(
        &mut self,
        input: &InputBuffers<I, V>,
        params: &LoadParams,
        rows: &Array<usize>,
    ) {
        let config = comptime!(self.config);
        let (row_count, register_count) =
            comptime!((config.rows_per_batch(), config.registers_per_row()));
        let (column_count, image_count) =
            comptime!((config.column_count, config.format.image_count()));
        if comptime!(config.is_vectorized) && !self.needs_scalar_loads {
            #[unroll]
            for i in 0..row_count {
                let offset =
                    self.column_offsets[0] + self.image_offsets[comptime!(i % image_count)];
                let words = input.vectors
                    [offset / column_count + rows[i] * (params.view.row_stride / column_count)];
                #[unroll]
                for word in 0..register_count {
                    self.prefetched[i * register_count + word] = words.extract(word);
                }
            }
        } else {
            let bit_count = comptime!(config.format.bit_count);
            #[unroll]
            for i in 0..comptime!(row_count * column_count) {
                let offset = self.get_offset(
                    params,
                    rows,
                    comptime!(i / column_count),
                    comptime!(i % column_count),
                );
                if comptime!(config.defers_extraction()) {
                    let pixels_per_word = comptime!(config.format.pixels_per_word());
                    self.prefetched[i] = u32::cast_from(input.scalars[offset / pixels_per_word]);
                    let (word, position) = comptime!((i / 16, i % 16));
                    let index = (offset % pixels_per_word) as u32;
                    self.indices_in_words[word] = if comptime!(position == 0) {
                        index
                    } else {
                        insert_packed(self.indices_in_words[word], index, position, 2usize)
                    };
                } else {
                    self.set_pixel(i, load_bits::<I>(&input.scalars, offset, bit_count));
                }
            }
        }
    }

    /// The pixels of register `register` of the prefetched batch.
    fn get_pixels(&self, #[comptime] register: usize) -> u32 {
        let config = comptime!(self.config);
        if comptime!(config.defers_extraction()) {
            let indices = self.indices_in_words[comptime!(register / 16)];
            let index = extract_packed(indices, comptime!(register % 16), 2usize);
            extract_packed(
                self.prefetched[register],
                index as usize,
                comptime!(config.format.bit_count),
            )
        } else {
            self.prefetched[register]
        }
    }

    /// The packed keys of the prefetched batch, in row-major order.
    pub fn encode_batch(&self, params: &LoadParams) -> Sequence<u32> {
        let config = comptime!(self.config);
        let (format, column_count) = comptime!((config.format, config.column_count));
        let words_per_row = comptime!(format.get_word_count(column_count));
        let word_count = comptime!(config.rows_per_batch() * words_per_row);
        let registers_per_word = comptime!(config.registers_per_row() / words_per_row);
        let mut words = Array::<u32>::new(word_count);
        #[unroll]
        for word in 0..word_count {
            let mut bits = self.get_pixels(comptime!(word * registers_per_word));
            #[unroll]
            for i in 1..registers_per_word {
                let pixel = self.get_pixels(comptime!(word * registers_per_word + i));
                bits = insert_packed(bits, pixel, i, comptime!(format.bit_count));
            }
            words[word] = bits;
        }
        if self.missing_row_bits != 0 || !self.has_all_sources {
            #[unroll]
            for word in 0..word_count {
                let mut source_mask = 0u32;
                #[unroll]
                for i in 0..comptime!(column_count.min(format.pixels_per_word())) {
                    let pixel_mask = u32::new(comptime!(i64::from(
                        format.pixel_mask() << (i * format.bit_count)
                    )));
                    let x = comptime!(word % words_per_row * format.pixels_per_word() + i);
                    source_mask |= select(self.has_source[x], pixel_mask, 0u32);
                }
                source_mask = select(
                    self.missing_row_bits & comptime!(1u32 << (word / words_per_row)) == 0,
                    source_mask,
                    0u32,
                );
                words[word] = (words[word] & source_mask) | (params.fill_word & !source_mask);
            }
        }
        let mut keys = Sequence::<u32>::new();
        #[unroll]
        for i in 0..comptime!(config.batch_height * column_count) {
            let first_word = comptime!(i / column_count * format.strip_count * words_per_row);
            keys.push(encode_column(&words, first_word, comptime!(i % column_count), config));
        }
        keys
    }
}

/// The packed keys of the pixel that replaces out-of-bounds pixels.
#[cube]
pub fn encode_fill(params: &LoadParams, #[comptime] config: LoadConfig) -> u32 {
    let word_count =
        comptime!(config.format.strip_count * config.format.get_word_count(config.column_count));
    let mut words = Array::<u32>::new(word_count);
    #[unroll]
    for i in 0..word_count {
        words[i] = params.fill_word;
    }
    encode_column(&words, 0usize, 0usize, config)
}

/// [`encode_keys`] for the columns of `config`, inverted for an erosion.
#[cube]
pub fn encode_column(
    words: &Array<u32>,
    #[comptime] first_word: usize,
    #[comptime] x: usize,
    #[comptime] config: LoadConfig,
) -> u32 {
    let keys = encode_keys(words, first_word, comptime!(config.column_count), x, config.format);
    if comptime!(config.inverts_keys) { invert_keys(keys, config.format) } else { keys }
}
