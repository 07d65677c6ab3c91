//! Numbers the roots of the forest in raster order, with a two-level prefix sum over the batch.
//!
//! The *rank* of a word is the number of roots in all words before it, modulo 2³².
#![allow(clippy::needless_range_loop, reason = "CubeCL lacks iterators")]

use cubecl::prelude::*;

use super::forest::{ForestLayout, NODE_FLAG};
use crate::primitives::quads::ItemGrid;
use crate::primitives::scan::{
    MIN_UNITS_PER_CUBE, ScanLayout, ScanOperator, exclusive_scan, get_shared_len,
};

pub const SCAN_UNITS_PER_CUBE: usize = MIN_UNITS_PER_CUBE;

const WORDS_PER_UNIT: usize = 4;

/// The number of words that one cube scans.
pub const WORDS_PER_BLOCK: usize = WORDS_PER_UNIT * SCAN_UNITS_PER_CUBE;

/// The roots of a word, as a bit for each of its runs, and the word's rank within its block.
pub type WordRoots = Vector<u32, Const<2>>;

#[derive(CubeType)]
struct Addition {
    zero: u32,
}

#[cube]
impl ScanOperator<u32> for Addition {
    fn get_identity(this: &Self) -> u32 {
        this.zero
    }

    fn combine(_this: &Self, left: u32, right: u32) -> u32 {
        left + right
    }
}

/// The sum of `value` over all lower units of the cube. It has barriers.
#[cube]
fn scan_cube(value: u32) -> u32 {
    let mut shared = Shared::<[u32]>::new_slice(comptime!(get_shared_len(SCAN_UNITS_PER_CUBE)));
    let mut values = Sequence::<u32>::new();
    values.push(value);
    let layout = ScanLayout {
        rank: UNIT_POS as usize,
        segment_len: CUBE_DIM as usize,
        opaque_zero: 0usize,
        units_per_cube: SCAN_UNITS_PER_CUBE,
    };
    let prefixes =
        exclusive_scan::<u32, Addition>(&values, &mut shared, &layout, &Addition { zero: 0u32 });
    prefixes[0usize]
}

#[derive(CubeType, CubeLaunch)]
pub struct CountRootsParams {
    pub parents: Box<[u32]>,
    pub tile_roots: Box<[u32]>,
    /// A row of words for each image.
    pub grid: ItemGrid,
    pub block_count: usize,
}

/// The first level of the prefix sum. `word_roots` has one more entry than there are words.
///
/// 1. Each unit finds which roots of tiles in its words are still roots.
/// 2. The cube scans their counts, and stores its total in `block_totals`.
#[cube(launch, address_type = "dynamic")]
pub fn count_roots_kernel(
    params: &CountRootsParams,
    word_roots: &mut [WordRoots],
    block_totals: &mut [u32],
) {
    let (first_index, word_count) = (ABSOLUTE_POS * WORDS_PER_UNIT, params.grid.item_count);
    let mut root_words = Sequence::<u32>::new();
    let mut total = 0u32;
    #[unroll]
    for i in 0..WORDS_PER_UNIT {
        let index = min(first_index + i, word_count - 1);
        let (layout, first_node) = ForestLayout::locate_word(&params.grid, index);
        let mut candidates = select(first_index + i < word_count, params.tile_roots[index], 0u32);
        let mut roots = 0u32;
        while candidates != 0 {
            let run = candidates.trailing_zeros();
            candidates &= candidates - 1;
            let parent = params.parents[layout.get_entry(first_node + run)];
            roots |= u32::cast_from(parent == first_node + run) << run;
        }
        total += roots.count_ones();
        root_words.push(roots);
    }
    let mut rank = scan_cube(total);
    #[unroll]
    for i in 0..WORDS_PER_UNIT {
        let mut entry = Vector::<u32, Const<2>>::new(root_words[i]);
        entry.insert(1usize, rank);
        if first_index + i <= word_count {
            word_roots[first_index + i] = entry;
        }
        rank += root_words[i].count_ones();
    }
    if UNIT_POS == CUBE_DIM - 1 && CUBE_POS < params.block_count {
        block_totals[CUBE_POS] = rank;
    }
}

/// The second level of the prefix sum, in one cube. Each unit has consecutive blocks.
#[cube(launch)]
pub fn scan_blocks_kernel(block_totals: &[u32], block_ranks: &mut [u32], block_count: usize) {
    let blocks_per_unit = block_count.div_ceil(SCAN_UNITS_PER_CUBE);
    let start = UNIT_POS as usize * blocks_per_unit;
    let end = min(start + blocks_per_unit, block_count);
    let mut total = 0u32;
    for block in start..end {
        total += block_totals[block];
    }
    let mut rank = scan_cube(total);
    for block in start..end {
        block_ranks[block] = rank;
        rank += block_totals[block];
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct LabelRootsParams {
    pub tile_roots: Box<[u32]>,
    pub word_roots: Box<[WordRoots]>,
    pub block_ranks: Box<[u32]>,
    /// A row of words for each image.
    pub grid: ItemGrid,
    pub words_per_image: usize,
}

#[cube]
impl LabelRootsParams {
    /// The number of roots before run `run` of word `index`.
    fn get_rank(&self, index: usize, run: u32) -> u32 {
        let entry = self.word_roots[index];
        let preceding_roots = entry.extract(0usize) & !(0xffff_ffffu32 << run);
        self.block_ranks[index / WORDS_PER_BLOCK]
            + entry.extract(1usize)
            + preceding_roots.count_ones()
    }
}

/// Replaces the entry of each root of a tile with the label of its component, and stores the number
/// of components of each image. A unit has one word.
///
/// A path ends at a root, or at an entry that another unit has already replaced. Labels are below
/// nodes, so the atomic minimum of path splitting never overwrites one.
#[cube(launch, address_type = "dynamic")]
pub fn label_roots_kernel(
    params: &LabelRootsParams,
    parents: &mut [Atomic<u32>],
    counts: &mut [u32],
) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (layout, first_node) = ForestLayout::locate_word(&params.grid, ABSOLUTE_POS);
    let image_rank = params.get_rank(layout.first_word, 0u32);
    if first_node == NODE_FLAG {
        let end_rank = params.get_rank(ABSOLUTE_POS + params.words_per_image, 0u32);
        counts[ABSOLUTE_POS / params.words_per_image] = end_rank - image_rank;
    }
    let mut roots = params.tile_roots[ABSOLUTE_POS];
    while roots != 0 {
        let start = first_node + roots.trailing_zeros();
        let mut child = first_node + roots.trailing_zeros();
        let mut node = first_node + roots.trailing_zeros();
        roots &= roots - 1;
        let mut entry = parents[layout.get_entry(start)].load();
        while entry >= NODE_FLAG && entry != node {
            if child != node {
                parents[layout.get_entry(child)].fetch_min(entry);
            }
            child = node;
            node = entry;
            entry = parents[layout.get_entry(node)].load();
        }
        if entry == node {
            entry = params.get_rank(layout.get_word(node), node & 31) - image_rank + 1;
        }
        parents[layout.get_entry(start)].store(entry);
    }
}
