//! The layout, the work partition and the number of passes for statistics.

use imgproc_plan::Pixel;
use imgproc_plan::ops::reduce::{ReducePlan, Statistic};

use crate::device::DeviceLimits;
use crate::ops::reduce::layout::{LayoutConstraints, ReduceProblem, ReductionLayout};
use crate::ops::reduce::reader::LoadConfig;
use crate::primitives::reduce::{AccumulatorConfig, WorkPartition, WorkShape};

pub const UNITS_PER_CUBE: usize = 256;

/// The number of vectors that neighbouring units read from one item. With 256, `to_row` was 10% slower.
const MAX_TILE_WIDTH: usize = 32;

/// Unit groups grow until a unit has this many items. With a quarter of it, `to_column` was 13% slower.
const TARGET_ITEMS_PER_UNIT: usize = 16;

/// The number of values that amortizes a unit's part of the merge, if lanes are reduced. With a
/// quarter of it, tiny images took twice as long. Large accumulators are 20% faster with twice as many.
const MIN_VALUES_PER_UNIT: usize = 64;

/// A unit adds its batches sequentially, so this also bounds the error of a sum. If each lane writes
/// its own partial, twice as many are faster.
const MAX_ITEMS_PER_UNIT: usize = 64;

/// Each load of a batch also holds an address in registers. Twice as many were up to 80% slower.
const MAX_BATCH_LEN: usize = 16;

/// The same for f64, whose kernel repeats a whole merge for each load of a batch.
const MAX_F64_BATCH_LEN: usize = 4;

/// The kernels that compute statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StatisticsAlgorithm {
    /// One unit group reads all pixels of an output value.
    SinglePass,
    /// Several unit groups write partial results, and a second launch merges them.
    TwoPass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StatisticsBlueprint {
    pub algorithm: StatisticsAlgorithm,
    pub load: LoadConfig,
    pub accumulator: AccumulatorConfig,
    /// Whether all pixels are unsigned integers.
    pub is_integer: bool,
}

pub struct StatisticsSelection {
    pub layout: ReductionLayout,
    pub partition: WorkPartition,
    pub blueprint: StatisticsBlueprint,
}

impl StatisticsSelection {
    pub fn partials_per_output(&self) -> usize {
        self.partition.chunk_count() * self.layout.pixels_per_item
    }

    /// The number of accumulators that a first pass writes.
    pub fn partial_count(&self) -> usize {
        self.partition.shape.output_group_count
            * self.partials_per_output()
            * self.layout.outputs_per_group
    }

    pub fn partition_second_pass(&self) -> WorkPartition {
        let shape = WorkShape {
            output_group_count: self.partition.shape.output_group_count,
            item_count: self.partials_per_output(),
            vectors_per_item: self.layout.outputs_per_group,
        };
        partition_work(shape, 2, None)
    }
}

pub fn select_statistics(
    problem: &ReduceProblem,
    plan: &ReducePlan,
    limits: &DeviceLimits,
) -> StatisticsSelection {
    let tracked = plan.requested.to_tracked();
    let accumulator = AccumulatorConfig {
        tracked,
        handles_overflow: matches!(plan.pixel, Pixel::F32 | Pixel::BF16),
        allows_fast_math: limits.allows_fast_math(),
    };
    // The thresholds below do not count the overflow words, which ordinary data does not compute.
    let word_count = AccumulatorConfig { handles_overflow: false, ..accumulator }.word_count();
    // The kernel for f64 loads scalars.
    let (limits, max_batch_len) = match plan.pixel {
        Pixel::F64 => (&DeviceLimits { max_vector_size: 1, ..*limits }, MAX_F64_BATCH_LEN),
        _ => (limits, MAX_BATCH_LEN),
    };
    // Each accumulator occupies registers and is written separately, which only many rows amortize.
    let max_accumulator_count = match word_count {
        _ if plan.pixel == Pixel::F64 => 1,
        _ if plan.input_size[0] < 8 => 2,
        ..=3 => 8,
        4 => 4,
        _ => 2,
    };
    let is_ordered = plan.requested.contains_any(&[Statistic::MinAt, Statistic::MaxAt]);
    let constraints = LayoutConstraints { scope: plan.scope, is_ordered, max_accumulator_count };
    let layout = ReductionLayout::new(problem, constraints, limits);

    let (target_items, max_items) = if layout.load.reduces_across_lanes {
        let min_values = MIN_VALUES_PER_UNIT << usize::from(word_count > 4);
        (TARGET_ITEMS_PER_UNIT.max(min_values / layout.load.image.lanes), MAX_ITEMS_PER_UNIT)
    } else {
        (TARGET_ITEMS_PER_UNIT, 2 * MAX_ITEMS_PER_UNIT)
    };
    let partition = partition_work(layout.work_shape(), target_items, Some(max_items));
    let blueprint = StatisticsBlueprint {
        algorithm: match (partition.chunk_count(), layout.pixels_per_item) {
            (1, 1) => StatisticsAlgorithm::SinglePass,
            _ => StatisticsAlgorithm::TwoPass,
        },
        load: layout.select_load_config(partition.group_size, max_batch_len),
        accumulator,
        is_integer: plan.pixel.range()[0] == 0.0,
    };
    StatisticsSelection { layout, partition, blueprint }
}

/// Selects unit groups in which a unit has about `target_items`, and chunks in which it has at most
/// `max_items`. Without `max_items`, there is one chunk.
fn partition_work(
    shape: WorkShape,
    target_items: usize,
    max_items: Option<usize>,
) -> WorkPartition {
    // This rounds to nearest, as doubling a group for a few more items was up to 75% slower.
    let target_group_size =
        ((shape.item_count + target_items / 2) / target_items).next_power_of_two();
    // With one chunk, only larger groups bound a unit's items, so tiles are narrowed for them.
    let min_group_size =
        if max_items.is_none() { target_group_size.min(UNITS_PER_CUBE) } else { 1 };
    let tile_width = shape.fit_tile_width(MAX_TILE_WIDTH.min(UNITS_PER_CUBE / min_group_size));
    let group_size = target_group_size.min(1 << (UNITS_PER_CUBE / tile_width).ilog2());
    // Small groups leave units for a wider tile.
    let tile_width = shape.fit_tile_width(UNITS_PER_CUBE / group_size);
    let chunk_count =
        max_items.map_or(1, |max_items| shape.item_count.div_ceil(group_size * max_items));
    let items_per_chunk =
        shape.item_count.div_ceil(chunk_count).next_multiple_of(group_size * target_items);
    WorkPartition { shape, units_per_cube: UNITS_PER_CUBE, tile_width, group_size, items_per_chunk }
}
