//! A concurrent union-find forest whose nodes are the runs within the words of a bitmask.
//!
//! Run `i` of word `w` is node `32 * w + i`, so nodes are in raster order. A parent is always
//! below its child, so the root of a set holds the first pixel of its component. The entries of
//! all first runs are stored together, then those of all second runs, and so on. So a mask with
//! long runs touches little of the buffer.

use cubecl::prelude::*;

use crate::primitives::bitmask::get_bits_through;
use crate::primitives::quads::ItemGrid;

/// Set in every node of the forest in global memory. An entry without it is a final label.
pub const NODE_FLAG: u32 = 1 << 31;

/// The bitmask of a batch.
#[derive(CubeType, CubeLaunch)]
pub struct RunWords {
    pub words: Box<[u32]>,
    pub word_count: usize,
    #[cube(comptime)]
    pub is_label_map: bool,
}

#[cube]
impl RunWords {
    /// The foreground bits of word `index`, and the bits at which its runs start.
    pub fn load_word(&self, index: usize) -> (u32, u32) {
        let bits = self.words[index];
        let starts = if comptime!(self.is_label_map) {
            self.words[self.word_count + index]
        } else {
            bits & !(bits << 1)
        };
        (bits, starts)
    }
}

/// The index in its word of the last run that starts at or before `bit`.
#[cube]
pub fn get_run_index(starts: u32, bit: u32) -> u32 {
    (starts & get_bits_through(bit)).count_ones() - 1
}

/// The location of the entries of one image or one tile in a buffer.
#[derive(CubeType)]
pub struct ForestLayout {
    /// The index of the word that holds node 0.
    pub first_word: usize,
    /// The number of words that the buffer is for.
    pub word_count: usize,
}

#[cube]
impl ForestLayout {
    /// The layout in global memory for word `index`, and that word's first node. `grid` has a row
    /// of words for each image.
    pub fn locate_word(grid: &ItemGrid, index: usize) -> (ForestLayout, u32) {
        let (_, _, word_in_image) = grid.get_coordinates(index);
        let layout =
            ForestLayout { first_word: index - word_in_image, word_count: grid.item_count };
        (layout, NODE_FLAG | ((word_in_image as u32) << 5))
    }

    /// The index of the word of `node`.
    pub fn get_word(&self, node: u32) -> usize {
        self.first_word + ((node << 1) >> 6) as usize
    }

    /// The index of the entry of `node`.
    pub fn get_entry(&self, node: u32) -> usize {
        (node & 31) as usize * self.word_count + self.get_word(node)
    }
}

/// Merges the sets of two nodes, with path splitting. Only the higher of the two paths advances, so
/// the root of a large set, which many units would contend for, is rarely read.
#[cube]
pub fn merge_sets(parents: &mut [Atomic<u32>], layout: &ForestLayout, first: u32, second: u32) {
    let mut high = max(first, second);
    let mut low = min(first, second);
    let mut high_child = max(first, second);
    let mut low_child = min(first, second);
    while high != low {
        let mut next = parents[layout.get_entry(high)].load();
        if next == high {
            // If another unit has linked this root meanwhile, the merge continues from its parent.
            let parent = parents[layout.get_entry(high)].fetch_min(low);
            next = select(parent == high, low, parent);
        } else if high_child != high {
            parents[layout.get_entry(high_child)].fetch_min(next);
        }
        let is_swapped = next < low;
        high_child = select(is_swapped, low_child, high);
        low_child = select(is_swapped, high, low_child);
        high = max(next, low);
        low = min(next, low);
    }
}
