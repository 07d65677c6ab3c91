//! The partition of a reduction among cubes and their units.
//!
//! The input is a [`WorkShape`]. A cube takes one *chunk* of the items of one or more output groups,
//! and one *tile* of each item's vectors. The units that read the same vector of the same output
//! group form a *unit group*, and read the chunk's items in a strided loop.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::device::launch::get_launch_size;

/// The input of a reduction as an array of vectors, `[output group, item, vector]`, whose middle axis
/// is reduced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkShape {
    pub output_group_count: usize,
    pub item_count: usize,
    pub vectors_per_item: usize,
}

impl WorkShape {
    /// The width of the fewest equal tiles of at most `max_width` vectors that cover an item.
    pub fn fit_tile_width(&self, max_width: usize) -> usize {
        self.vectors_per_item.div_ceil(self.vectors_per_item.div_ceil(max_width))
    }
}

/// The host's description of the partition. `tile_width * group_size` is at most `units_per_cube`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkPartition {
    pub shape: WorkShape,
    pub units_per_cube: usize,
    /// The number of vectors in a tile.
    pub tile_width: usize,
    /// The number of units in a unit group.
    pub group_size: usize,
    pub items_per_chunk: usize,
}

impl WorkPartition {
    pub fn chunk_count(&self) -> usize {
        self.shape.item_count.div_ceil(self.items_per_chunk)
    }

    fn tile_count(&self) -> usize {
        self.shape.vectors_per_item.div_ceil(self.tile_width)
    }

    fn output_groups_per_cube(&self) -> usize {
        self.units_per_cube / (self.tile_width * self.group_size)
    }

    pub fn cube_count(&self) -> usize {
        let block_count = self.shape.output_group_count.div_ceil(self.output_groups_per_cube());
        block_count * self.chunk_count() * self.tile_count()
    }

    pub fn get_launch_size(&self, client: &Client) -> (CubeCount, CubeDim) {
        get_launch_size(client, self.cube_count(), self.units_per_cube)
    }

    /// The partition as a kernel argument.
    pub fn bind(&self) -> UnitGroupsLaunch {
        UnitGroupsLaunch {
            output_group_count: self.shape.output_group_count,
            item_count: self.shape.item_count,
            vectors_per_item: self.shape.vectors_per_item,
            tile_width: self.tile_width,
            group_size: self.group_size,
            output_groups_per_cube: self.output_groups_per_cube(),
            items_per_chunk: self.items_per_chunk,
            chunk_count: self.chunk_count(),
            tile_count_divisor: self.tile_count(),
            chunk_count_divisor: self.chunk_count(),
            tile_width_divisor: self.tile_width,
            group_size_divisor: self.group_size,
        }
    }
}

/// A [`WorkPartition`] in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct UnitGroups {
    pub output_group_count: usize,
    pub item_count: usize,
    pub vectors_per_item: usize,
    pub tile_width: usize,
    pub group_size: usize,
    output_groups_per_cube: usize,
    items_per_chunk: usize,
    pub chunk_count: usize,
    tile_count_divisor: FastDivmod<usize>,
    chunk_count_divisor: FastDivmod<usize>,
    tile_width_divisor: FastDivmod<usize>,
    group_size_divisor: FastDivmod<usize>,
}

/// One unit's work: vector `vector_index` of the items from `first_item` to `end_item`, with a step
/// of the group size.
#[derive(CubeType)]
pub struct UnitWork {
    pub output_group: usize,
    pub chunk: usize,
    pub vector_index: usize,
    /// The unit's rank in its unit group, or the group size for an idle unit.
    pub rank: usize,
    pub first_item: usize,
    /// Zero for an idle unit.
    pub end_item: usize,
}

#[cube]
impl UnitGroups {
    /// The work of unit `unit` of this cube.
    pub fn get_work(&self, unit: usize) -> UnitWork {
        self.get_work_in_cube(CUBE_POS, unit)
    }

    /// The work of unit `unit` of the partition's cube `cube_index`.
    pub fn get_work_in_cube(&self, cube_index: usize, unit: usize) -> UnitWork {
        let (outer_index, tile) = self.tile_count_divisor.div_mod(cube_index);
        let (block, chunk) = self.chunk_count_divisor.div_mod(outer_index);
        let (row, index_in_tile) = self.tile_width_divisor.div_mod(unit);
        let (index_in_block, rank) = self.group_size_divisor.div_mod(row);
        let output_group = block * self.output_groups_per_cube + index_in_block;
        let vector_index = tile * self.tile_width + index_in_tile;
        let is_active = index_in_block < self.output_groups_per_cube
            && output_group < self.output_group_count
            && vector_index < self.vectors_per_item;
        // An idle unit must take no part in the merge, because its group may extend past the cube.
        let rank = select(is_active, rank, self.group_size);
        let chunk_start = chunk * self.items_per_chunk;
        let end_item =
            select(is_active, min(chunk_start + self.items_per_chunk, self.item_count), 0usize);
        UnitWork {
            output_group,
            chunk,
            vector_index,
            rank,
            first_item: chunk_start + rank,
            end_item,
        }
    }

    /// The start, the end and the step of a unit's part of `0..count`, when all units of all chunks
    /// of an output group divide that range.
    pub fn get_strided_range(&self, work: &UnitWork, count: usize) -> (usize, usize, usize) {
        let end = select(work.end_item > 0, count, 0usize);
        (work.chunk * self.group_size + work.rank, end, self.chunk_count * self.group_size)
    }
}
