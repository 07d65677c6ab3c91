//! The blueprint, instructions and launch size of the nested chords kernel.
//!
//! A *segment* is the run of columns that one unit processes, and a *step* is the rows of a batch
//! that it processes at once.

use imgproc_plan::ops::morph::Footprint;

use crate::device::DeviceLimits;
use crate::ops::morph::keys::KeyFormat;
use crate::ops::morph::problem::PassProblem;
use crate::ops::morph::reader::LoadConfig;
use crate::ops::morph::strips::StripLayout;
use crate::ops::morph::writer::StoreConfig;

/// Smaller cubes wait less at their barriers. A cube has more units if its halo has more segments.
const MIN_UNIT_COUNT: usize = 128;

/// The number of units that fit a multiprocessor, with as many registers as each can have.
const RESIDENT_UNIT_COUNT: usize = 256;

/// The rows of a step share the maxima of three operands. Two rows were 4 to 18% slower.
pub const STEP_HEIGHT: usize = 4;

/// Two columns share their loads from the tile, but each takes a register for each row of the
/// element. One column was 30 to 55% slower for discs of 51 to 79.
const MAX_SEGMENT_WIDTH: usize = 2;
const MAX_WIDE_SEGMENT_ELEMENT_HEIGHT: usize = 81;

/// This keeps a unit's loop iterations far below `MAX_WGPU_LOOP_ITERATIONS`.
const MAX_STRIP_HEIGHT: usize = 4096;

/// The number of multiprocessors that is assumed where the runtime does not report it.
const DEFAULT_MULTIPROCESSOR_COUNT: usize = 132;

/// What a unit does for all rows and columns of a step.
#[derive(Clone, Copy, Debug)]
pub enum ChordInstruction {
    /// Appends the keys of the segment at this distance from the unit's own to the loaded keys.
    Load(usize),
    /// Extends the current chord by one pixel. For each column of the segment, it has that pixel's
    /// index among the loaded keys, in the first row of the step.
    Extend([usize; MAX_SEGMENT_WIDTH]),
    /// Adds the current chord to the output that is this many rows before the end of its window.
    Accumulate(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NestedBlueprint {
    pub load: LoadConfig,
    pub store: StoreConfig,
    pub footprint: Footprint,
    pub unit_count: usize,
    /// The number of segments of a window after its first.
    pub halo_segment_count: usize,
}

impl NestedBlueprint {
    /// The number of input rows of a window after its first.
    pub fn row_delay(&self) -> usize {
        self.footprint.size()[0] - 1
    }

    /// The number of words of packed keys that a segment has in a step.
    pub fn keys_per_step(&self) -> usize {
        STEP_HEIGHT * self.load.column_count
    }

    /// The number of segments in the shared tile.
    pub fn tile_pitch(&self) -> usize {
        self.unit_count + self.halo_segment_count
    }

    /// The number of words in the shared tile.
    pub fn tile_len(&self) -> usize {
        self.load.batch_height * self.load.column_count * self.tile_pitch()
    }

    /// The instructions of a step, from the shortest chord to the longest. Each segment is loaded
    /// just before its first use, so that few keys are in registers at a time.
    pub fn list_instructions(&self) -> Vec<ChordInstruction> {
        let ([[_, down], [left, _]], segment_width) =
            (self.footprint.halo(), self.load.column_count);
        let (mut instructions, mut loaded_segments) = (Vec::new(), Vec::new());
        let mut covered_columns = 0..0;
        for chord in self.footprint.to_nested_chords().expect("the method supports the element") {
            let start = (chord.dx + left as isize) as usize;
            let columns = start..start + chord.len;
            for column in columns.clone().filter(|column| !covered_columns.contains(column)) {
                let key_indices = std::array::from_fn(|x| {
                    let tile_column = column + x.min(segment_width - 1);
                    let segment = tile_column / segment_width;
                    let position = loaded_segments.iter().position(|&loaded| loaded == segment);
                    let load_index = position.unwrap_or_else(|| {
                        instructions.push(ChordInstruction::Load(segment));
                        loaded_segments.push(segment);
                        loaded_segments.len() - 1
                    });
                    load_index * self.keys_per_step() + tile_column % segment_width
                });
                instructions.push(ChordInstruction::Extend(key_indices));
            }
            instructions.push(ChordInstruction::Accumulate((down as isize - chord.dy) as usize));
            covered_columns = columns;
        }
        instructions
    }
}

#[derive(Debug)]
pub struct NestedConfig {
    pub blueprint: NestedBlueprint,
    pub strips: StripLayout,
    /// The number of segments in a row of one image, including the halo.
    pub segments_per_row: usize,
    pub cubes_per_band: usize,
}

impl NestedConfig {
    /// The pass must be one stage that `Method::NestedChords` supports.
    pub fn new(problem: &PassProblem, limits: &DeviceLimits) -> Self {
        let (pass, stage) = (problem.pass, &problem.pass.stages[0]);
        let format = KeyFormat::new(problem, limits);
        let [element_height, element_width] = stage.footprint.size();
        let segment_width =
            if element_height <= MAX_WIDE_SEGMENT_ELEMENT_HEIGHT { MAX_SEGMENT_WIDTH } else { 1 };
        let halo_segment_count = (element_width - 1).div_ceil(segment_width);
        let unit_count = halo_segment_count.max(1).next_multiple_of(MIN_UNIT_COUNT);
        let tile_pitch = unit_count + halo_segment_count;
        let max_tile_height =
            limits.max_shared_memory_bytes / (tile_pitch * segment_width * size_of::<u32>());
        let load = LoadConfig {
            format,
            column_count: segment_width,
            pixel_stride: 1,
            batch_height: select_batch_height(format, element_height, max_tile_height, limits),
            is_vectorized: false,
            inverts_keys: stage.is_erosion,
            compared_bit_count: problem.compared_bit_count,
        };
        let blueprint = NestedBlueprint {
            load,
            store: StoreConfig::new(problem, load, segment_width),
            footprint: stage.footprint.clone(),
            unit_count,
            halo_segment_count,
        };

        let [height, width] = pass.output_size;
        let segments_per_row = width.div_ceil(load.column_count) + halo_segment_count;
        let cubes_per_band =
            (problem.layout.to_planar().image_count() * segments_per_row).div_ceil(unit_count);
        let strip_height = select_strip_height(
            height.div_ceil(format.strip_count),
            blueprint.row_delay(),
            cubes_per_band,
            limits.multiprocessor_count.unwrap_or(DEFAULT_MULTIPROCESSOR_COUNT)
                * RESIDENT_UNIT_COUNT
                / unit_count,
        );
        // One more step stores the last rows.
        let [up, down] = pass.halo()[0];
        let strips = StripLayout::new(pass, blueprint.load, strip_height, [up, down + STEP_HEIGHT]);
        Self { blueprint, strips, segments_per_row, cubes_per_band }
    }
}

/// The batch height: whole steps, and at most `max_tile_height`.
fn select_batch_height(
    format: KeyFormat,
    element_height: usize,
    max_tile_height: usize,
    limits: &DeviceLimits,
) -> usize {
    let step_count = match (format.strip_count, element_height) {
        // The partial maxima leave enough registers for this prefetch, which is 6% faster on CUDA.
        // On wgpu it was slower.
        (1, ..=59) if !limits.is_wgpu => 4,
        (1, _) => 2,
        // A word has keys of several rows, each of which takes a register until it is encoded.
        _ => 1,
    };
    STEP_HEIGHT * step_count.min(max_tile_height / STEP_HEIGHT)
}

/// The strip height with the shortest estimated time. Each strip first reads `row_delay` rows without
/// an output, and the last wave of `resident_cube_count` cubes should be full.
fn select_strip_height(
    packed_height: usize,
    row_delay: usize,
    cubes_per_band: usize,
    resident_cube_count: usize,
) -> usize {
    let estimate_time = |band_count: &usize| {
        let wave_count = (band_count * cubes_per_band).div_ceil(resident_cube_count);
        wave_count * (packed_height.div_ceil(*band_count) + row_delay)
    };
    let band_counts = (packed_height.div_ceil(MAX_STRIP_HEIGHT)..).take(resident_cube_count);
    packed_height.div_ceil(band_counts.min_by_key(estimate_time).expect("the range is not empty"))
}
