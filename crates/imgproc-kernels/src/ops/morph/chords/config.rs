//! The blueprint, launch size and step table of the chords kernel.
//!
//! The element is divided into *blocks* that one shared tile covers, and each block is a list of
//! [`TableStep`]s.

use std::collections::BTreeMap;

use imgproc_plan::ops::morph::{Chord, Footprint, TableStep};

use crate::device::DeviceLimits;
use crate::ops::morph::keys::KeyFormat;
use crate::ops::morph::problem::PassProblem;
use crate::ops::morph::reader::LoadConfig;
use crate::ops::morph::strips::StripLayout;
use crate::ops::morph::writer::StoreConfig;

/// The number of rows that a unit loads at once.
pub const BATCH_HEIGHT: usize = 4;

/// A unit holds three times as many words in registers, and 512 units have 128 registers each.
const MAX_BLOCK_HEIGHT: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChordsBlueprint {
    pub load: LoadConfig,
    pub store: StoreConfig,
    pub unit_count: usize,
    /// The height of a block of the element, and of a strip. The tile is twice as high.
    pub block_height: usize,
}

impl ChordsBlueprint {
    /// The number of words in the shared tile. It has one spare row, for reads past its last column.
    pub fn tile_len(&self) -> usize {
        (2 * self.block_height + 1) * self.unit_count
    }

    /// The number of batches that fill the tile.
    pub fn batches_per_tile(&self) -> usize {
        2 * self.block_height / BATCH_HEIGHT
    }
}

#[derive(Debug)]
pub struct ChordsConfig {
    pub blueprint: ChordsBlueprint,
    pub strips: StripLayout,
    block_width: usize,
    /// The number of columns in a row of one image, including the halo of a block.
    pub padded_width: usize,
    pub left_halo: usize,
    pub cubes_per_band: usize,
}

impl ChordsConfig {
    /// The pass must have one stage.
    pub fn new(problem: &PassProblem, limits: &DeviceLimits) -> Self {
        let (pass, stage) = (problem.pass, &problem.pass.stages[0]);
        let target_unit_count: usize =
            if limits.max_shared_memory_bytes > 1 << 16 { 512 } else { 256 };
        let unit_count = target_unit_count.min(limits.max_units_per_cube);
        let max_tile_height = limits.max_shared_memory_bytes / (unit_count * size_of::<u32>());
        let block_height =
            ((max_tile_height - 1) / 2 / BATCH_HEIGHT * BATCH_HEIGHT).min(MAX_BLOCK_HEIGHT);
        let load = LoadConfig {
            format: KeyFormat::new(problem, limits),
            column_count: 1,
            pixel_stride: 1,
            batch_height: BATCH_HEIGHT,
            is_vectorized: false,
            inverts_keys: stage.is_erosion,
            compared_bit_count: problem.compared_bit_count,
        };
        let store = StoreConfig::new(problem, load, 1);

        let [height, width] = stage.footprint.size();
        let block_width = width.div_ceil(width.div_ceil(unit_count / 2));
        let padded_width = pass.output_size[1] + block_width - 1;
        let column_count = problem.layout.to_planar().image_count() * padded_width;
        // The last block loads a whole tile, however few of its rows the element has.
        let min_batch_count = (height.next_multiple_of(block_height) + block_height) / BATCH_HEIGHT;
        let mut strips = StripLayout::new(pass, load, block_height, pass.halo()[0]);
        strips.batch_count = strips.batch_count.max(min_batch_count);
        Self {
            blueprint: ChordsBlueprint { load, store, unit_count, block_height },
            strips,
            block_width,
            padded_width,
            left_halo: pass.halo()[1][0],
            cubes_per_band: column_count.div_ceil(unit_count + 1 - block_width),
        }
    }

    /// The number of units in a cube whose windows are inside its tile.
    pub fn output_unit_count(&self) -> usize {
        self.blueprint.unit_count + 1 - self.block_width
    }
}

/// The element as the kernel reads it.
#[derive(Debug)]
pub struct StepTable {
    /// The first record holds the record count. Each *level* then has a header, `[extension offset,
    /// first batch, first column, end of the level]`, and a record `[offset, offset, 0, 0]` for each
    /// two lookups. An extension offset of zero loads a new block.
    pub records: Vec<[u32; 4]>,
    /// An upper bound on the loop iterations of one unit, summed over all loops. Each loop counts
    /// one more for the test that ends it.
    pub loop_iteration_count: usize,
}

impl StepTable {
    pub fn new(footprint: &Footprint, config: &ChordsConfig) -> Self {
        let ChordsBlueprint { unit_count: tile_pitch, block_height, .. } = config.blueprint;
        let mut records = vec![[0; 4]];
        // The loop that stores the rows, and the end of the loop over levels.
        let mut loop_iteration_count = block_height + 4;
        for (corner @ [top, left], chords) in
            divide_into_blocks(footprint, [block_height, config.block_width])
        {
            let mut levels = vec![(0, Vec::new())];
            for step in TableStep::from_chords(chords, corner.map(|offset| offset as isize)) {
                match step {
                    TableStep::Extend([y, x]) => levels.push((y * tile_pitch + x, Vec::new())),
                    TableStep::Lookup([y, x]) => {
                        levels.last_mut().expect("`levels` is not empty").1.push(y * tile_pitch + x)
                    }
                }
            }
            loop_iteration_count += config.blueprint.batches_per_tile();
            for (extension_offset, lookups) in levels {
                let pair_count = lookups.len().div_ceil(2);
                // One iteration over levels, and the ends of the loops over batches and lookups.
                loop_iteration_count += 3 + pair_count;
                records.push([
                    extension_offset,
                    top / BATCH_HEIGHT,
                    left,
                    records.len() + 1 + pair_count,
                ]);
                records.extend(lookups.chunks(2).map(|pair| [pair[0], pair[pair.len() - 1], 0, 0]));
            }
        }
        records[0][0] = records.len();
        let records = records.into_iter().map(|record| record.map(|field| field as u32)).collect();
        Self { records, loop_iteration_count }
    }
}

/// The chords of each nonempty block, by the block's top left corner. All offsets are from the top
/// left corner of the element's window.
fn divide_into_blocks(
    footprint: &Footprint,
    [block_height, block_width]: [usize; 2],
) -> BTreeMap<[usize; 2], Vec<Chord>> {
    let [[up, _], [left, _]] = footprint.halo();
    let mut blocks: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for chord in footprint.chords() {
        let (y, start) = ((chord.dy + up as isize) as usize, (chord.dx + left as isize) as usize);
        let end = start + chord.len;
        for block_x in (start / block_width * block_width..end).step_by(block_width) {
            let columns = start.max(block_x)..end.min(block_x + block_width);
            let part = Chord { dy: y as isize, dx: columns.start as isize, len: columns.len() };
            blocks.entry([y / block_height * block_height, block_x]).or_default().push(part);
        }
    }
    blocks
}
