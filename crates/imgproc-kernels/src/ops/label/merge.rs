//! Builds the forest: first within tiles in shared memory, and then across their boundaries.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_plan::ops::label::Connectivity;

use super::forest::{ForestLayout, NODE_FLAG, RunWords, get_run_index, merge_sets};
use super::select::NODES_PER_TILE;
use crate::primitives::bitmask::WORD_LEN;
use crate::primitives::load::load_bits;
use crate::primitives::quads::{ItemGrid, SliceView};

/// The direction `9 * (dz + 1) + 3 * (dy + 1) + (dx + 1)` of the left neighbour.
const LEFT_DIRECTION: u32 = 12;
const UP_DIRECTION: u32 = 10;

/// A bit for the direction of each preceding neighbour.
pub fn encode_directions(connectivity: Connectivity) -> u32 {
    connectivity.preceding_offsets().map(|[dz, dy, dx]| 1 << (9 * dz + 3 * dy + dx + 13)).sum()
}

#[derive(CubeType, CubeLaunch)]
pub struct MergeParams {
    pub runs: RunWords,
    /// The input, which is read only if it is a label map.
    pub values: Box<[u32]>,
    pub view: SliceView,
    /// The tiles or the words, whichever the kernel has a cube or a unit for.
    pub grid: ItemGrid,
    pub slice_count: usize,
    pub depth_divisor: FastDivmod<usize>,
    pub height: usize,
    pub words_per_row: usize,
    /// The base-2 logarithms of the sides of a tile.
    pub slice_shift: usize,
    pub row_shift: usize,
    pub column_shift: usize,
    pub directions: u32,
}

#[cube]
impl MergeParams {
    /// The index of a word in the batch.
    fn get_word_index(&self, slice: usize, y: usize, column: usize) -> usize {
        (slice * self.height + y) * self.words_per_row + column
    }

    /// The index of a word in its tile.
    fn get_index_in_tile(&self, slice: usize, y: usize, column: usize) -> usize {
        let row = (get_low_bits(slice, self.slice_shift) << self.row_shift)
            | get_low_bits(y, self.row_shift);
        (row << self.column_shift) | get_low_bits(column, self.column_shift)
    }

    /// The slice, row and column in a tile of its word `index`.
    fn get_coordinates_in_tile(&self, index: usize) -> (usize, usize, usize) {
        let row = index >> self.column_shift;
        (
            row >> self.row_shift,
            get_low_bits(row, self.row_shift),
            get_low_bits(index, self.column_shift),
        )
    }

    /// The index in `values` of a pixel.
    fn get_value_index(&self, slice: usize, y: usize, x: usize) -> usize {
        self.view.get_row_offset(slice, y) + x * self.view.strides.column_stride
    }

    /// Whether two values of a label map are equal.
    fn has_equal_values(&self, first: usize, second: usize) -> bool {
        let (part_count, bit_count) =
            comptime!((self.view.bit_count.div_ceil(32), self.view.bit_count.min(32)));
        let mut difference = 0u32;
        #[unroll]
        for part in 0..part_count {
            difference |= load_bits::<u32>(&self.values, first * part_count + part, bit_count)
                ^ load_bits::<u32>(&self.values, second * part_count + part, bit_count);
        }
        difference == 0
    }
}

#[cube]
fn get_low_bits(value: usize, bit_count: usize) -> usize {
    value - ((value >> bit_count) << bit_count)
}

/// The word of a unit.
#[derive(CubeType)]
struct Word {
    slice: usize,
    /// The index of the slice in its volume.
    z: usize,
    y: usize,
    column: usize,
    bits: u32,
    starts: u32,
}

/// The bits at which the runs of a word end.
#[cube]
fn get_ends(bits: u32, starts: u32) -> u32 {
    bits & (!(bits >> 1) | (starts >> 1))
}

/// The links that [`merge_with_neighbours()`] processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    /// Each run takes the first run above it in its tile as its parent. That merges only some sets.
    Hook,
    /// All links within a tile.
    Tile,
    /// All links between tiles.
    Boundary,
}

/// Merges the runs of `word` with the preceding runs that they touch, for one `phase`.
///
/// For each direction, bit operations give one *link* bit for each touching pair of runs. Runs that
/// overlap have it at their first common column. The others touch at a corner, where one starts.
/// The runs of a mask never abut, so there the direction without a step in x also takes the corners
/// within the word, and their links share one loop.
#[cube]
fn merge_with_neighbours(
    params: &MergeParams,
    word: &Word,
    parents: &mut [Atomic<u32>],
    layout: &ForestLayout,
    #[comptime] phase: Phase,
) {
    let is_in_tile = comptime!(phase != Phase::Boundary);
    let (slice, y, column) = (word.slice, word.y, word.column);
    let own_node = get_first_node(params, layout, slice, y, column, is_in_tile);
    let phase_directions =
        comptime!(if phase == Phase::Hook { 1u32 << UP_DIRECTION } else { u32::MAX });
    let mut directions = select(word.bits != 0, params.directions & phase_directions, 0u32);
    let mut previous_node = 0u32;
    let mut previous_other_node = 0u32;
    while directions != 0 {
        let direction = directions.trailing_zeros();
        directions &= directions - 1;
        let (step_z, step_y, step_x) = (direction / 9, direction / 3 % 3, direction % 3);
        // A coordinate of -1 wraps, and fails the comparison with the length of its axis.
        let (other_slice, other_y) = (slice + step_z as usize - 1, y + step_y as usize - 1);
        let adjacent_column = column + step_x as usize - 1;
        let has_row = word.z + step_z as usize >= 1 && other_y < params.height;
        // The one bit whose neighbour is in the adjacent word.
        let edge_bit = select(step_x == 0, 1u32, (step_x >> 1) << 31);
        let is_row_in_tile = (((slice ^ other_slice) >> params.slice_shift)
            | ((y ^ other_y) >> params.row_shift))
            == 0;
        let outside_edge_bit =
            select((column ^ adjacent_column) >> params.column_shift == 0, 0u32, edge_bit);
        let outside_bits = select(is_row_in_tile, outside_edge_bit, 0xffff_ffffu32);
        let mut candidates = if comptime!(is_in_tile) { !outside_bits } else { outside_bits };
        if comptime!(params.runs.is_label_map) {
            candidates &= word.bits;
        } else if step_x != 1 {
            candidates &= word.bits & edge_bit;
        }
        if has_row && candidates != 0 {
            let has_adjacent = adjacent_column < params.words_per_row;
            let row_start = params.get_word_index(other_slice, other_y, 0usize);
            let (row_bits, row_starts) = params.runs.load_word(row_start + column);
            let (adjacent_bits, adjacent_starts) =
                params.runs.load_word(row_start + select(has_adjacent, adjacent_column, column));
            let bits = select(direction == LEFT_DIRECTION, 0u32, row_bits);
            let starts = row_starts & bits;
            let carry = select(has_adjacent, adjacent_bits, 0u32);
            let left_links = word.starts & ((get_ends(bits, starts) << 1) | (carry >> 31));
            let right_links = get_ends(word.bits, word.starts) & ((starts >> 1) | (carry << 31));
            let mut corner_links = select(step_x == 0, left_links, right_links);
            let mut overlap_links = bits & word.bits & (word.starts | starts);
            if comptime!(!params.runs.is_label_map) {
                corner_links &= !bits;
                if ((params.directions << 1) >> direction) & 1 != 0 {
                    overlap_links |= (word.starts & (bits << 1)) | (starts & (word.bits << 1));
                }
                if direction == LEFT_DIRECTION && y > 0 && corner_links != 0 {
                    // The same two columns of the row above make this link redundant.
                    let above = row_start + column - params.words_per_row;
                    corner_links &=
                        !(params.runs.words[above] & (params.runs.words[above - 1] >> 31));
                }
            }
            let mut links = candidates & select(step_x == 1, overlap_links, corner_links);

            let row_node = get_first_node(params, layout, other_slice, other_y, column, is_in_tile);
            while links != 0 {
                let bit = links.trailing_zeros();
                links &= links - 1;
                let is_edge = (edge_bit >> bit) & 1 != 0;
                let other_first_node = select(is_edge, row_node + 32 * step_x - 32, row_node);
                let other_starts = select(is_edge, adjacent_starts, starts);
                let node = own_node + get_run_index(word.starts, bit);
                let other_node =
                    other_first_node + get_run_index(other_starts, (bit + step_x + 31) & 31);
                let mut is_connected = true;
                if comptime!(params.runs.is_label_map) {
                    let x = column * WORD_LEN + bit as usize;
                    is_connected = params.has_equal_values(
                        params.get_value_index(slice, y, x),
                        params.get_value_index(other_slice, other_y, x + step_x as usize - 1),
                    );
                }
                if is_connected {
                    if comptime!(phase == Phase::Hook) {
                        parents[layout.get_entry(node)].fetch_min(other_node);
                    } else {
                        // Between tiles, starting from the parents keeps every parent a root of a tile.
                        let parent = parents[layout.get_entry(node)].load();
                        let other_parent = parents[layout.get_entry(other_node)].load();
                        if parent != previous_node || other_parent != previous_other_node {
                            merge_sets(parents, layout, parent, other_parent);
                        }
                        previous_node = parent;
                        previous_other_node = other_parent;
                    }
                }
            }
        }
    }
}

/// The node of the first run of a word, in the forest of its tile or of its image.
#[cube]
fn get_first_node(
    params: &MergeParams,
    layout: &ForestLayout,
    slice: usize,
    y: usize,
    column: usize,
    #[comptime] is_in_tile: bool,
) -> u32 {
    if comptime!(is_in_tile) {
        (params.get_index_in_tile(slice, y, column) as u32) << 5
    } else {
        NODE_FLAG | (((params.get_word_index(slice, y, column) - layout.first_word) as u32) << 5)
    }
}

/// The layout in global memory of the forest of the image that has `word`.
#[cube]
fn get_image_layout(params: &MergeParams, word: &Word) -> ForestLayout {
    ForestLayout {
        first_word: params.get_word_index(word.slice - word.z, 0usize, 0usize),
        word_count: params.runs.word_count,
    }
}

/// Run-based union-find in shared memory. A cube has one tile, and a unit one word of it.
///
/// 1. Each unit makes each of its runs a root.
/// 2. It links each to a run above it, as in Komura's method. Pointer jumping flattens those trees.
/// 3. It merges its runs with all preceding runs of the tile that they touch.
/// 4. It stores the root of each run in `parents`, and in `tile_roots` a bit for each run that is a
///    root.
///
/// There are barriers between the steps, so units outside the batch take part with an empty word.
#[cube(launch, address_type = "dynamic")]
pub fn merge_tiles_kernel(params: &MergeParams, parents: &mut [u32], tile_roots: &mut [u32]) {
    let mut tile_parents = Shared::<[Atomic<u32>]>::new_slice(NODES_PER_TILE);
    let unit = UNIT_POS as usize;
    let (tile_slice, tile_row, tile_column) = params.grid.get_coordinates(CUBE_POS);
    let first_slice = tile_slice << params.slice_shift;
    let (top, first_column) = (tile_row << params.row_shift, tile_column << params.column_shift);
    let (unit_slice, unit_y, unit_column) = params.get_coordinates_in_tile(unit);
    let (slice, y, column) = (first_slice + unit_slice, top + unit_y, first_column + unit_column);
    let is_inside =
        slice < params.slice_count && y < params.height && column < params.words_per_row;
    let index = select(is_inside, params.get_word_index(slice, y, column), 0usize);
    let (bits, starts) = params.runs.load_word(index);
    let word = Word {
        slice,
        z: params.depth_divisor.modulo(slice),
        y,
        column,
        bits: select(is_inside, bits, 0u32),
        starts: select(is_inside, starts, 0u32),
    };
    let unit_count = comptime!(NODES_PER_TILE / if params.runs.is_label_map { 32 } else { 16 });
    let tile_layout = ForestLayout { first_word: 0usize, word_count: unit_count.runtime() };
    let (first_node, run_count) = (UNIT_POS << 5, word.starts.count_ones());
    for run in 0..run_count {
        tile_parents[run as usize * unit_count + unit].store(first_node + run);
    }
    sync_cube();
    merge_with_neighbours(params, &word, &mut tile_parents, &tile_layout, comptime!(Phase::Hook));
    for _ in 0..params.row_shift {
        sync_cube();
        for run in 0..run_count {
            let entry = run as usize * unit_count + unit;
            let parent = tile_parents[entry].load();
            tile_parents[entry].store(tile_parents[tile_layout.get_entry(parent)].load());
        }
    }
    sync_cube();
    merge_with_neighbours(params, &word, &mut tile_parents, &tile_layout, comptime!(Phase::Tile));
    sync_cube();

    let layout = get_image_layout(params, &word);
    let mut roots = 0u32;
    for run in 0..run_count {
        let mut root = first_node + run;
        let mut parent = tile_parents[run as usize * unit_count + unit].load();
        roots |= u32::cast_from(parent == root) << run;
        while parent != root {
            root = parent;
            parent = tile_parents[tile_layout.get_entry(root)].load();
            tile_parents[run as usize * unit_count + unit].store(parent);
        }
        let (root_slice, root_y, root_column) =
            params.get_coordinates_in_tile((root >> 5) as usize);
        let root_node = get_first_node(
            params,
            &layout,
            first_slice + root_slice,
            top + root_y,
            first_column + root_column,
            false,
        );
        parents[run as usize * layout.word_count + index] = root_node | (root & 31);
    }
    if is_inside {
        tile_roots[index] = roots;
    }
}

/// Each unit merges the runs of one word with the preceding runs of other tiles that they touch.
/// Only the entries of the roots of tiles change.
#[cube(launch, address_type = "dynamic")]
pub fn merge_boundaries_kernel(params: &MergeParams, parents: &mut [Atomic<u32>]) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (slice, y, column) = params.grid.get_coordinates(ABSOLUTE_POS);
    let (bits, starts) = params.runs.load_word(ABSOLUTE_POS);
    let word = Word { slice, z: params.depth_divisor.modulo(slice), y, column, bits, starts };
    merge_with_neighbours(
        params,
        &word,
        parents,
        &get_image_layout(params, &word),
        comptime!(Phase::Boundary),
    );
}
