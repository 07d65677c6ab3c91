//! Selects the tiles of an image, and the cubes that compute them.

use cubecl::prelude::*;
use imgproc_plan::{Extent, Layout};

use crate::device::DeviceLimits;
use crate::device::launch::FULL_OCCUPANCY_UNIT_COUNT;
use crate::primitives::load::VectorFormat;
use crate::primitives::scan;

/// Four columns are one vector of a 32-bit output.
pub const DEFAULT_COLUMNS_PER_UNIT: usize = 4;

const SMALL_CUBE_UNIT_COUNT: usize = scan::MIN_UNITS_PER_CUBE;

/// The accumulator bytes that a unit of a large cube has registers for, in each of its columns.
const LARGE_CUBE_BATCH_BYTES: usize = 16;

/// The number of words that a unit prefetches in a pass that only sums columns.
const PREFETCHED_WORD_COUNT: usize = 16;

/// In a lower tile, f64 carries would be a large part of the memory traffic.
const MIN_TILE_HEIGHT: usize = 16;

/// This keeps a unit within `MAX_WGPU_LOOP_ITERATIONS`. A batch of two rows takes up to 11
/// iterations, most of them in the scan.
const MAX_TILE_HEIGHT: usize = 1 << 13;

/// Up to this height, one tile is faster than the two further launches that several tiles need.
const MAX_UNSPLIT_HEIGHT: usize = 256;

/// An image up to this height is *flat*: each of its rows is one batch.
const MAX_FLAT_HEIGHT: usize = 2;

/// The number of interleaved channels that adjacent units read. One at a time took up to twice as
/// long.
const MAX_COALESCED_CHANNEL_COUNT: usize = 4;

/// The type in which sums are computed: `component_count` numbers of `elem`.
#[derive(Clone, Copy, Debug)]
pub struct AccumulatorType {
    pub elem: ElemType,
    pub component_count: usize,
}

impl AccumulatorType {
    /// The size in bytes.
    pub fn size(self) -> usize {
        self.elem.size() * self.component_count
    }
}

/// The integral of a batch of images, or of the tile sums of another problem.
#[derive(Clone, Debug)]
pub struct IntegralProblem {
    /// The input, with one channel.
    pub layout: Layout,
    pub input_format: VectorFormat,
    pub accumulator: AccumulatorType,
    /// The output's type, or `None` if both the input and the output are accumulators.
    pub output_elem: Option<ElemType>,
    pub is_padded: bool,
    pub columns_per_unit: usize,
}

impl IntegralProblem {
    /// The distance between the rows of the output, in values.
    pub fn output_pitch(&self) -> usize {
        let width = self.layout.columns.len + usize::from(self.is_padded);
        width.next_multiple_of(self.columns_per_unit)
    }
}

/// A grid of tiles over each image. One group of units computes each tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub units_per_cube: usize,
    /// The number of rows that a group scans together.
    pub rows_per_batch: usize,
    pub tile_row_count: usize,
    pub tile_height: usize,
    pub tile_column_count: usize,
    /// The number of units of a group that have columns.
    pub units_per_tile: usize,
    /// `units_per_tile`, rounded up to a power of two.
    pub group_size: usize,
    /// The number of groups whose units alternate, as the channels of a pixel do in memory.
    pub coalesced_channel_count: usize,
}

/// A unit has few rows of a flat image, so twice as many columns save a fifth of the time.
pub fn select_columns_per_unit(Layout { rows, columns, .. }: &Layout) -> usize {
    let is_wide = columns.len > SMALL_CUBE_UNIT_COUNT * DEFAULT_COLUMNS_PER_UNIT;
    DEFAULT_COLUMNS_PER_UNIT << usize::from(rows.len <= MAX_FLAT_HEIGHT && is_wide)
}

pub fn select_tiling(problem: &IntegralProblem, limits: &DeviceLimits) -> Tiling {
    let (layout, height) = (&problem.layout, problem.layout.rows.len);
    let units_per_row = problem.output_pitch() / problem.columns_per_unit;
    // Small cubes hide each other's barriers. A large cube is faster only if it spans a whole row.
    let is_large_cube = units_per_row > SMALL_CUBE_UNIT_COUNT
        && height > MAX_FLAT_HEIGHT
        && supports_large_cube(units_per_row.next_power_of_two(), limits);
    let units_per_cube =
        if is_large_cube { units_per_row.next_power_of_two() } else { SMALL_CUBE_UNIT_COUNT };
    let tile_column_count = units_per_row.div_ceil(units_per_cube);
    let units_per_tile = units_per_row.div_ceil(tile_column_count);
    let group_size = units_per_tile.next_power_of_two();

    // Each tile row lengthens the first pass, so there are just enough for full occupancy.
    let units_per_tile_row = layout.image_count() * tile_column_count * group_size;
    let target_tile_row_count = match height {
        ..=MAX_UNSPLIT_HEIGHT => 1,
        _ => (FULL_OCCUPANCY_UNIT_COUNT / units_per_tile_row).max(1),
    };
    let tile_height =
        height.div_ceil(target_tile_row_count).clamp(MIN_TILE_HEIGHT.min(height), MAX_TILE_HEIGHT);

    let is_interleaved = |axis: &Extent| axis.len > 1 && axis.stride < layout.columns.stride;
    let has_interleaved_channels = layout.batch_axes.iter().any(is_interleaved);
    let channel_count = if has_interleaved_channels { MAX_COALESCED_CHANNEL_COUNT } else { 1 };
    Tiling {
        units_per_cube,
        rows_per_batch: select_rows_per_batch(problem, is_large_cube, tile_column_count),
        tile_row_count: height.div_ceil(tile_height),
        tile_height,
        tile_column_count,
        units_per_tile,
        group_size,
        coalesced_channel_count: channel_count.min(units_per_cube / group_size),
    }
}

fn supports_large_cube(unit_count: usize, limits: &DeviceLimits) -> bool {
    unit_count <= scan::MAX_UNITS_PER_CUBE.min(limits.max_units_per_cube)
        && scan::get_shared_len(unit_count) * LARGE_CUBE_BATCH_BYTES
            <= limits.max_shared_memory_bytes
}

/// As many rows as the registers hold.
fn select_rows_per_batch(
    IntegralProblem { layout, input_format, accumulator, .. }: &IntegralProblem,
    is_large_cube: bool,
    tile_column_count: usize,
) -> usize {
    let has_scalar_loads = input_format.lanes == 1;
    let has_scalar_float_loads = has_scalar_loads && input_format.item.is_float();
    match layout.rows.len {
        ..=MAX_FLAT_HEIGHT => 1,
        _ if is_large_cube && has_scalar_loads => 2,
        _ if is_large_cube => LARGE_CUBE_BATCH_BYTES / accumulator.size(),
        // Half of the default is up to 20% faster here, but 10% slower with scalar float loads.
        _ if tile_column_count > 1 && !has_scalar_float_loads => 16 / accumulator.size(),
        _ => 32 / accumulator.size(),
    }
}

/// The rows in a batch of a pass that only sums columns. It has no scan, so it has more registers.
pub fn select_rows_per_column_sum_batch(problem: &IntegralProblem) -> usize {
    let format = problem.input_format;
    let words_per_load = (format.item.size() * format.vector_size()).div_ceil(4);
    let words_per_row = problem.columns_per_unit / format.lanes * words_per_load;
    (PREFETCHED_WORD_COUNT / words_per_row).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::launch::MAX_WGPU_LOOP_ITERATIONS;
    use crate::device::types::{F32, U32};

    const H100: DeviceLimits = DeviceLimits::H100;
    const MINIMUM: DeviceLimits = DeviceLimits::WEBGPU_MINIMUM;
    const PAIR: AccumulatorType = AccumulatorType { elem: F32, component_count: 2 };
    const WORD: AccumulatorType = AccumulatorType { elem: U32, component_count: 1 };

    fn create_problem(
        shape @ [_, height, width]: [usize; 3],
        lanes: usize,
        accumulator: AccumulatorType,
    ) -> IntegralProblem {
        let layout = Layout::new(&shape, [height * width, width, 1].map(|stride| stride as isize));
        IntegralProblem {
            columns_per_unit: select_columns_per_unit(&layout),
            layout,
            input_format: VectorFormat::new(&H100, F32, lanes),
            accumulator,
            output_elem: Some(accumulator.elem),
            is_padded: false,
        }
    }

    #[test]
    fn select_tiling_spans_4k_row_with_one_cube_if_device_allows() {
        let problem = create_problem([1, 2160, 3840], 4, PAIR);
        let select = |limits| {
            let tiling = select_tiling(&problem, &limits);
            (tiling.units_per_cube, tiling.tile_column_count, tiling.tile_height)
        };
        assert_eq!(select(H100), (1024, 1, 17));
        assert_eq!(select(MINIMUM), (256, 4, 17));
    }

    #[test]
    fn select_tiling_uses_one_tile_for_small_image() {
        let tiling = select_tiling(&create_problem([3, 224, 224], 4, PAIR), &H100);
        assert_eq!((tiling.tile_row_count, tiling.tile_column_count), (1, 1));
    }

    #[test]
    fn select_tiling_fits_device_limits_and_covers_image() {
        let sides = [1, 2, 3, 257, 1025, 2048, 2049, 4096, 4097, 40_000];
        let shapes = sides.into_iter().flat_map(|height| sides.map(|width| [200, height, width]));
        for shape @ [_, height, width] in shapes {
            for limits in DeviceLimits::PROFILES
                .into_iter()
                .chain([DeviceLimits { max_units_per_cube: 1024, ..MINIMUM }])
            {
                for (lanes, accumulator) in [(1, PAIR), (4, PAIR), (1, WORD), (4, WORD)] {
                    let problem = create_problem(shape, lanes, accumulator);
                    let tiling = select_tiling(&problem, &limits);
                    let shared_len =
                        tiling.rows_per_batch * scan::get_shared_len(tiling.units_per_cube);
                    let batch_count = tiling.tile_height.div_ceil(tiling.rows_per_batch);
                    let units_per_row = tiling.tile_column_count * tiling.units_per_tile;
                    let context = format!("{problem:?}: {tiling:?}");
                    assert!(tiling.units_per_cube <= limits.max_units_per_cube, "{context}");
                    assert!(tiling.units_per_cube.is_multiple_of(limits.plane_size), "{context}");
                    assert!(
                        shared_len * accumulator.size() <= limits.max_shared_memory_bytes,
                        "{context}"
                    );
                    assert!(11 * (batch_count + 1) <= MAX_WGPU_LOOP_ITERATIONS, "{context}");
                    assert!(tiling.tile_row_count * tiling.tile_height >= height, "{context}");
                    assert!(units_per_row * problem.columns_per_unit >= width, "{context}");
                }
            }
        }
    }
}
