//! The counters, their number of copies and the work partition for a histogram.

use cubecl::prelude::ElemType;
use imgproc_plan::ops::reduce::Scope;

use crate::device::DeviceLimits;
use crate::device::launch::FULL_OCCUPANCY_UNIT_COUNT;
use crate::device::types::U8;
use crate::ops::reduce::layout::{LayoutConstraints, ReduceProblem, ReductionLayout};
use crate::ops::reduce::reader::LoadConfig;
use crate::primitives::reduce::WorkPartition;

const INTENSITY_COUNT: usize = 256;
const BANK_COUNT: usize = 32;

/// The maximum shared memory for several copies of the counters. More would reduce occupancy.
const MAX_COPY_BYTES: usize = 48 << 10;

/// Clearing and summing a counter costs as much as counting about this many values.
const MIN_VALUES_PER_COUNTER: usize = 8;

/// The number of values that amortizes another cube, and the launch that then clears the output.
const MIN_VALUES_PER_CHUNK: usize = 64 << 10;

/// Mesa's software driver ends all loops of a unit after 65,535 iterations in total. This many items
/// take at most 8,192 batches, and 11,200 head and tail values.
const MAX_ITEMS_PER_UNIT: usize = 1 << 14;

/// On wgpu, for the same reason. Each bin takes three iterations of nested loops, and the intensities'
/// counters take 8,704 more.
const MAX_BINS_PER_UNIT: usize = 1 << 13;

/// Twice as many loads in a batch were up to 7% slower.
const MAX_BATCH_LEN: usize = 8;

/// The counters for a range of bins take up to 128 KiB, which leaves an H100 some level 1 cache.
const MAX_BINS_PER_RANGE: usize = 1 << 15;

/// Each range of bins reads the image again. With more reads, atomic additions to the output are as
/// fast: on an H200, eight ranges and those both take 11 ps for a value.
const MAX_READ_COUNT: usize = 8;

/// The unit of a read from the level 2 cache.
const SECTOR_BYTES: usize = 32;

/// With fewer values in all images, the large cubes of `SharedBinRanges` leave most of a device idle.
const MIN_VALUE_COUNT_FOR_RANGES: usize = 1 << 20;

/// Where a histogram kernel counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HistogramAlgorithm {
    /// Shared memory has counters for the 256 values of u8, which are summed into bins at the end.
    SharedIntensities,
    /// Shared memory has counters for each bin.
    SharedBins,
    /// Shared memory has counters for one range of the bins, and each range has its own cubes.
    SharedBinRanges,
    /// Atomic additions go directly to the output. This supports every problem.
    GlobalBins,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HistogramBlueprint {
    pub algorithm: HistogramAlgorithm,
    pub load: LoadConfig,
    /// The number of counters in shared memory. Counter 0 takes the dropped values.
    pub counter_count: usize,
    /// The number of copies of each counter, which is 0 for `GlobalBins`.
    pub copy_count: usize,
    /// Whether the kernel adds to the output, which must then be cleared first.
    pub adds_to_output: bool,
    /// Whether NaN must be detected by its bits.
    pub tests_nan_bits: bool,
}

pub struct HistogramSelection {
    pub layout: ReductionLayout,
    pub partition: WorkPartition,
    pub blueprint: HistogramBlueprint,
    /// The number of ranges of bins, each of which has all cubes of `partition`.
    pub range_count: usize,
}

impl HistogramSelection {
    /// Whether ranges of bins in shared memory are faster than atomic additions to the output.
    fn amortizes_ranges(&self, problem: &ReduceProblem, bin_count: usize) -> bool {
        let value_count: usize = problem.shape.iter().product();
        let channel_count = self.layout.outputs_per_group;
        let image_count = self.partition.shape.output_group_count * channel_count;
        // A cube counts one interleaved channel, but reads whole sectors.
        let reads_per_range = channel_count.min(SECTOR_BYTES / problem.image.dtype.size());
        self.range_count * reads_per_range <= MAX_READ_COUNT
            && value_count >= MIN_VALUE_COUNT_FOR_RANGES.max(image_count * bin_count)
    }
}

/// The fastest algorithm that supports the problem.
pub fn select_histogram(
    problem: &ReduceProblem,
    bin_count: usize,
    limits: &DeviceLimits,
) -> HistogramSelection {
    use HistogramAlgorithm::*;
    [SharedIntensities, SharedBins, SharedBinRanges, GlobalBins]
        .into_iter()
        .filter_map(|algorithm| configure_histogram(problem, bin_count, algorithm, limits))
        .find(|selection| {
            selection.blueprint.algorithm != SharedBinRanges
                || selection.amortizes_ranges(problem, bin_count)
        })
        .expect("`GlobalBins` supports every problem")
}

/// The settings of `algorithm`, if it supports the problem. A cube takes one output group, and as
/// many of its interleaved channels as it has copies of the counters.
pub fn configure_histogram(
    problem: &ReduceProblem,
    bin_count: usize,
    algorithm: HistogramAlgorithm,
    limits: &DeviceLimits,
) -> Option<HistogramSelection> {
    let is_shared = algorithm != HistogramAlgorithm::GlobalBins;
    let counter_count = 1 + match algorithm {
        HistogramAlgorithm::SharedIntensities if problem.image.dtype != U8 => return None,
        HistogramAlgorithm::SharedIntensities => INTENSITY_COUNT,
        HistogramAlgorithm::SharedBins => bin_count.next_power_of_two().max(INTENSITY_COUNT),
        // Counter 0 and the placeholder for the bin edges take up to 16 bytes.
        HistogramAlgorithm::SharedBinRanges => {
            MAX_BINS_PER_RANGE.min(limits.max_shared_memory_bytes / 4 - 4)
        }
        HistogramAlgorithm::GlobalBins => 0,
    };
    let (max_copy_count, range_count, cube_limits) = match algorithm {
        HistogramAlgorithm::GlobalBins => (0, 1, CubeLimits::new(BANK_COUNT)),
        HistogramAlgorithm::SharedBinRanges => {
            (1, bin_count.div_ceil(counter_count - 1), CubeLimits::BIN_RANGES)
        }
        _ => {
            let copy_count = fit_copy_count(counter_count, problem.image.dtype, limits)?;
            (copy_count, 1, CubeLimits::new(copy_count))
        }
    };

    let HistogramLayout { layout, partition, load } =
        partition_images(problem, cube_limits, limits);
    let WorkPartition { tile_width, group_size, items_per_chunk, .. } = partition;
    if is_shared
        && limits.is_wgpu
        && bin_count.div_ceil(range_count) > MAX_BINS_PER_UNIT * group_size
    {
        return None;
    }

    let values_per_chunk =
        items_per_chunk.min(partition.shape.item_count) * layout.load.image.lanes * tile_width;
    let amortizes_all_copies =
        values_per_chunk >= max_copy_count * counter_count * MIN_VALUES_PER_COUNTER;
    let copy_count = match amortizes_all_copies {
        true => max_copy_count,
        false => tile_width.next_power_of_two().min(max_copy_count),
    };
    let adds_to_output = !is_shared || partition.chunk_count() > 1;
    let blueprint = HistogramBlueprint {
        algorithm,
        load,
        counter_count,
        copy_count,
        adds_to_output,
        tests_nan_bits: limits.allows_fast_math() && problem.image.dtype.is_float(),
    };
    Some(HistogramSelection { layout, partition, blueprint, range_count })
}

/// The division of images among cubes that each count privately.
pub struct HistogramLayout {
    pub layout: ReductionLayout,
    pub partition: WorkPartition,
    pub load: LoadConfig,
}

/// The bounds on the work of one cube.
#[derive(Clone, Copy)]
pub struct CubeLimits {
    /// The number of interleaved channels.
    max_tile_width: usize,
    max_unit_count: usize,
    /// The number of values that a unit loads at once.
    max_values_per_batch: usize,
}

impl CubeLimits {
    /// Only one cube fits a multiprocessor, so it has as many units as possible, with few registers.
    /// Half as many values in a batch were 23% slower, and twice as many 14%.
    const BIN_RANGES: Self =
        Self { max_tile_width: 1, max_unit_count: 1024, max_values_per_batch: 8 };

    /// The limits of a cube with up to `max_tile_width` channels, of which several fit a multiprocessor.
    pub fn new(max_tile_width: usize) -> Self {
        Self { max_tile_width, max_unit_count: 512, max_values_per_batch: usize::MAX }
    }
}

/// A cube takes one chunk of one output group, and some of its interleaved channels.
pub fn partition_images(
    problem: &ReduceProblem,
    CubeLimits { max_tile_width, max_unit_count, max_values_per_batch }: CubeLimits,
    limits: &DeviceLimits,
) -> HistogramLayout {
    let constraints =
        LayoutConstraints { scope: Scope::Image, is_ordered: false, max_accumulator_count: 1 };
    let layout = ReductionLayout::new(problem, constraints, limits);
    let shape = layout.work_shape();
    let tile_width = shape.fit_tile_width(max_tile_width);
    let values_per_tile = shape.item_count * layout.load.image.lanes * tile_width;
    // Large cubes have fewer counters to sum, and small cubes have fewer idle units.
    let units_per_cube = match values_per_tile {
        ..1024 => BANK_COUNT,
        1024..16_384 => 64,
        _ => max_unit_count,
    };
    let units_per_cube = units_per_cube.max(limits.plane_size).min(limits.max_units_per_cube);
    let group_size = units_per_cube / tile_width;
    let max_batch_len = (max_values_per_batch / layout.load.image.lanes).clamp(1, MAX_BATCH_LEN);
    let load = layout.select_load_config(group_size, max_batch_len);
    let tile_count = shape.output_group_count * shape.vectors_per_item.div_ceil(tile_width);
    // Twice full occupancy, since with a few hundred cubes the last wave leaves much of the device idle.
    let target_chunk_count = 2 * FULL_OCCUPANCY_UNIT_COUNT / units_per_cube / tile_count;
    let chunk_count = target_chunk_count
        .min(values_per_tile / MIN_VALUES_PER_CHUNK)
        .max(shape.item_count.div_ceil(group_size * MAX_ITEMS_PER_UNIT));
    let items_per_chunk =
        shape.item_count.div_ceil(chunk_count).next_multiple_of(group_size * load.batch_len);
    let partition =
        WorkPartition { shape, units_per_cube, tile_width, group_size, items_per_chunk };

    HistogramLayout { layout, partition, load }
}

/// The largest power of two of copies, up to one for each bank, that fits in shared memory.
fn fit_copy_count(counter_count: usize, dtype: ElemType, limits: &DeviceLimits) -> Option<usize> {
    // The bin edges take the memory of one copy, or of two if they are f64.
    let edge_word_count = dtype.size().div_ceil(size_of::<u32>());
    let count_copies =
        |bytes: usize| (bytes / (counter_count * size_of::<u32>())).saturating_sub(edge_word_count);
    let copy_count = count_copies(limits.max_shared_memory_bytes)
        .min(count_copies(MAX_COPY_BYTES).clamp(1, BANK_COUNT));
    Some(1 << copy_count.checked_ilog2()?)
}
