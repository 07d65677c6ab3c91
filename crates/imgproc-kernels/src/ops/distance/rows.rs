//! The nearest site in each row, from a *row record* for each word of a bitmask of the sites.
//!
//! A row record has the word's bits, the distance from its first pixel to the nearest site on its
//! left, and the distance from its last pixel to the nearest site on its right.

use cubecl::prelude::*;
use cubecl::server::Handle;
use imgproc_plan::Foreground;

use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::device::types::Record;
use crate::primitives::bitmask::{Bitmask, WORD_LEN};
use crate::primitives::quads::{ItemGrid, Slices, bind_grid};

const UNITS_PER_CUBE: usize = 256;

/// A distance of at least this means that there is no site.
pub const NO_SITE: u32 = 1 << 30;

/// Each pass extends the search by this factor, so one pass covers a row of 4096 pixels.
const MAX_STEP_COUNT: usize = 128;

/// The row records of the `sites` of `input`. Sites beyond `max_distance` may be missing.
pub fn create_row_records(
    client: &KernelClient,
    input: &Slices,
    sites: Foreground,
    max_distance: usize,
) -> Handle {
    let bitmask = Bitmask::new(client, input, sites);
    let (shape @ [.., words_per_row], word_count) = (bitmask.shape, bitmask.word_count());
    let max_word_distance = max_distance.div_ceil(WORD_LEN).min(words_per_row);
    let (mut source, mut stride) = (bitmask.words, 1);
    loop {
        let records = client.empty(16 * word_count);
        let (cube_count, cube_dim) =
            get_launch_size(client, word_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
        find_gaps_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens([4 * word_count]),
            GapParamsLaunch {
                source: bind_buffer(&source, 4),
                grid: bind_grid(shape),
                words_per_row,
                stride,
                max_word_distance: max_word_distance.min(MAX_STEP_COUNT * stride),
                is_first: stride == 1,
            },
            bind_buffer(&records, 4),
        );
        (source, stride) = (records, stride * MAX_STEP_COUNT);
        if stride >= max_word_distance {
            return source;
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct GapParams {
    /// The bitmask in the first pass, and otherwise records that cover `stride` words on each side.
    source: Box<[u32]>,
    grid: ItemGrid,
    words_per_row: usize,
    stride: usize,
    max_word_distance: usize,
    #[cube(comptime)]
    is_first: bool,
}

/// The distance from word `index` to the nearest site on one side, which has `word_count` words.
#[cube]
fn find_gap(params: &GapParams, index: usize, word_count: usize, #[comptime] is_left: bool) -> u32 {
    let end = min(word_count, params.max_word_distance);
    let mut gap = NO_SITE.runtime();
    let mut skipped_count = 0usize;
    while gap >= NO_SITE && skipped_count < end {
        let other = if comptime!(is_left) { index - skipped_count } else { index + skipped_count };
        let other_gap = if comptime!(!params.is_first) {
            params.source[4 * other + comptime!(if is_left { 1usize } else { 2usize })]
        } else {
            let bits = params.source[if comptime!(is_left) { other - 1 } else { other + 1 }];
            let zero_count =
                if comptime!(is_left) { bits.leading_zeros() } else { bits.trailing_zeros() };
            select(bits == 0, NO_SITE, zero_count + 1)
        };
        gap = min(other_gap + (skipped_count * WORD_LEN) as u32, NO_SITE);
        skipped_count += params.stride;
    }
    gap
}

/// Each unit searches outwards from one word, in steps of `params.stride` words.
#[cube(launch, address_type = "dynamic")]
fn find_gaps_kernel(params: &GapParams, records: &mut [Record]) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (_, _, column) = params.grid.get_coordinates(ABSOLUTE_POS);
    let bits =
        params.source[ABSOLUTE_POS * comptime!(if params.is_first { 1usize } else { 4usize })];
    let mut record = Vector::<u32, Const<4>>::new(bits);
    record.insert(1usize, find_gap(params, ABSOLUTE_POS, column, true));
    record.insert(2usize, find_gap(params, ABSOLUTE_POS, params.words_per_row - 1 - column, false));
    records[ABSOLUTE_POS] = record;
}

/// The distances from pixel `bit` of a word to the nearest sites on its left and on its right.
#[cube]
pub fn get_row_distances(record: Record, bit: u32) -> (u32, u32) {
    let (left_bits, right_bits) =
        (record.extract(0usize) << (31 - bit), record.extract(0usize) >> bit);
    (
        select(left_bits == 0, record.extract(1usize) + bit, left_bits.leading_zeros()),
        select(right_bits == 0, record.extract(2usize) + 31 - bit, right_bits.trailing_zeros()),
    )
}
