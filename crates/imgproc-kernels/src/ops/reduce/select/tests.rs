use cubecl::prelude::ElemType;
use imgproc_plan::Pixel;
use imgproc_plan::ops::reduce::{MAX_BINS, ReducePlan, Scope, Statistic};

use super::histogram::{HistogramAlgorithm, HistogramSelection, select_histogram};
use super::statistics::{StatisticsAlgorithm, StatisticsSelection, select_statistics};
use crate::device::DeviceLimits;
use crate::device::types::{BF16, F32, F64, U8};
use crate::ops::reduce::layout::{ReduceProblem, TensorFormat};
use crate::primitives::reduce::WorkPartition;

const ALL_LIMITS: [DeviceLimits; 2] = [DeviceLimits::H100, DeviceLimits::WEBGPU_MINIMUM];
const MAX_MESA_LOOP_ITERATIONS: usize = 65_535;
const UHD: [usize; 3] = [1, 2160, 3840];
const SHAPES: [[usize; 3]; 8] = [
    [1, 1, 1],
    [3, 7, 7],
    [64, 20, 33],
    UHD,
    [3, 2161, 3839],
    [32, 46_340, 46_340],
    [1, 1, i32::MAX as usize],
    [2, i32::MAX as usize, 1],
];

/// A dense `[C, H, W]` input.
#[derive(Clone, Copy, Debug)]
struct Case {
    shape: [usize; 3],
    is_interleaved: bool,
    dtype: ElemType,
}

impl Case {
    fn planar(shape: [usize; 3], dtype: ElemType) -> Self {
        Self { shape, is_interleaved: false, dtype }
    }

    fn with_problem<T>(self, select: impl FnOnce(&ReduceProblem) -> T) -> T {
        let [channels, height, width] = self.shape;
        let strides = match self.is_interleaved {
            true => [1, width * channels, channels],
            false => [height * width, width, 1],
        };
        let image = TensorFormat { strides: &strides, dtype: self.dtype };
        select(&ReduceProblem { shape: &self.shape, image, mask: None })
    }

    fn select_statistics(
        self,
        statistics: &[Statistic],
        scope: Scope,
        limits: &DeviceLimits,
    ) -> StatisticsSelection {
        let pixel = match self.dtype {
            U8 => Pixel::Byte,
            BF16 => Pixel::BF16,
            F64 => Pixel::F64,
            _ => Pixel::F32,
        };
        let requested = statistics.iter().copied().collect();
        let plan =
            ReducePlan::new(requested, scope, [self.shape[1], self.shape[2]], pixel).unwrap();
        self.with_problem(|problem| select_statistics(problem, &plan, limits))
    }

    fn select_histogram(self, bin_count: usize, limits: &DeviceLimits) -> HistogramSelection {
        self.with_problem(|problem| select_histogram(problem, bin_count, limits))
    }
}

fn list_cases() -> impl Iterator<Item = (Case, DeviceLimits)> {
    let formats = [
        (false, F32),
        (true, F32),
        (false, U8),
        (true, U8),
        (true, BF16),
        (false, F64),
        (true, F64),
    ];
    SHAPES
        .into_iter()
        .flat_map(move |shape| {
            formats.map(|(is_interleaved, dtype)| Case { shape, is_interleaved, dtype })
        })
        .flat_map(|case| DeviceLimits::PROFILES.map(|limits| (case, limits)))
}

fn fits_cube(partition: &WorkPartition, limits: &DeviceLimits) -> bool {
    partition.tile_width * partition.group_size <= partition.units_per_cube
        && partition.units_per_cube <= limits.max_units_per_cube
        && partition.units_per_cube.is_multiple_of(limits.plane_size)
}

fn count_items_per_unit(partition: &WorkPartition) -> usize {
    partition.items_per_chunk.div_ceil(partition.group_size)
}

#[test]
fn statistics_use_two_passes_only_for_long_reductions() {
    use StatisticsAlgorithm::*;
    for limits in ALL_LIMITS {
        let select = |shape, scope| {
            Case::planar(shape, F32).select_statistics(&[Statistic::Sum], scope, &limits).blueprint
        };
        assert_eq!(select(UHD, Scope::Image).algorithm, TwoPass);
        assert_eq!(select(UHD, Scope::Row).algorithm, SinglePass);
        assert_eq!(select([512, 28, 28], Scope::Image).algorithm, SinglePass);
        let odd_width = select([1, 2161, 3839], Scope::Row).load;
        assert!(odd_width.is_unaligned && odd_width.image.lanes == 4, "{odd_width:?}");
    }
}

#[test]
fn statistics_fit_device_limits_and_mesa_loop_limit() {
    for (case, limits) in list_cases() {
        for scope in [Scope::Image, Scope::Column, Scope::Row] {
            for statistics in [&Statistic::ALL[..1], &Statistic::ALL] {
                let selection = case.select_statistics(statistics, scope, &limits);
                let word_count = selection.blueprint.accumulator.word_count();
                for partition in [selection.partition, selection.partition_second_pass()] {
                    let shared_bytes = 4 * word_count * partition.units_per_cube;
                    assert!(shared_bytes <= limits.max_shared_memory_bytes, "{case:?}");
                    assert!(fits_cube(&partition, &limits), "{case:?}: {partition:?}");
                    // A unit has fewer head and tail values than items.
                    let iteration_count = 2 * count_items_per_unit(&partition);
                    assert!(iteration_count < MAX_MESA_LOOP_ITERATIONS, "{case:?}: {partition:?}");
                }
            }
        }
    }
}

#[test]
fn histogram_uses_shared_memory_where_counters_fit() {
    use HistogramAlgorithm::*;
    for (shape, dtype, bin_count, expected) in [
        (UHD, U8, 256, [(SharedIntensities, 32), (SharedIntensities, 8)]),
        (UHD, F32, 256, [(SharedBins, 32), (SharedBins, 8)]),
        (UHD, F32, 4096, [(SharedBins, 1), (SharedBinRanges, 1)]),
        (UHD, F32, 65_536, [(SharedBinRanges, 1), (GlobalBins, 0)]),
        (UHD, F32, MAX_BINS, [(GlobalBins, 0), (GlobalBins, 0)]),
        ([1000, 64, 64], F32, 65_536, [(GlobalBins, 0), (GlobalBins, 0)]),
        ([1, 7, 7], U8, MAX_BINS, [(SharedIntensities, 1), (GlobalBins, 0)]),
    ] {
        let actual = ALL_LIMITS.map(|limits| {
            let blueprint =
                Case::planar(shape, dtype).select_histogram(bin_count, &limits).blueprint;
            (blueprint.algorithm, blueprint.copy_count)
        });
        assert_eq!(actual, expected, "{shape:?}, {dtype:?}, {bin_count} bins");
    }
}

#[test]
fn histogram_fits_device_limits_and_mesa_loop_limit() {
    for (case, limits) in list_cases() {
        for bin_count in [1, 256, 2000, 16_384, 70_000, MAX_BINS] {
            let HistogramSelection { partition, blueprint, range_count, .. } =
                case.select_histogram(bin_count, &limits);
            let copy_words = blueprint.counter_count * blueprint.copy_count;
            let has_shared_edges = blueprint.algorithm == HistogramAlgorithm::SharedBins;
            let edge_count = if has_shared_edges { blueprint.counter_count } else { 1 };
            let shared_bytes = 4 * copy_words.max(1) + case.dtype.size().max(4) * edge_count;
            assert!(shared_bytes <= limits.max_shared_memory_bytes, "{case:?}: {blueprint:?}");
            assert!(fits_cube(&partition, &limits), "{case:?}: {partition:?}");

            let bins_per_unit = bin_count.div_ceil(range_count * partition.group_size)
                * blueprint.copy_count.min(1);
            let iteration_count =
                2 * (count_items_per_unit(&partition) + copy_words) + 3 * bins_per_unit;
            assert!(
                !limits.is_wgpu || iteration_count < MAX_MESA_LOOP_ITERATIONS,
                "{case:?}: {partition:?}"
            );
        }
    }
}
