//! Statistics of f64 images, with f64 arithmetic. The traversal and the two passes are those of
//! `statistics`, with scalar loads.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::reduce::{Statistic, StatisticSet};

use super::outputs::{Output, OutputBuffers};
use super::reader::{Input, Reader};
use super::select::statistics::{
    StatisticsAlgorithm, StatisticsBlueprint, StatisticsSelection, UNITS_PER_CUBE,
};
use crate::device::launch::{bind_buffer, get_buffer_len, select_address_type_for_lens};
use crate::device::{DeviceLimits, KernelClient};
use crate::primitives::math::{NAN_BITS, create_float, is_finite, is_nan_as_f32};
use crate::primitives::reduce::{Extremum, INVALID_INDEX, UnitGroups, UnitWork};

// An accumulator has the float statistics at their discriminants, and the others as words.
const FLOAT_COUNT: usize = Statistic::MinAt as usize;
const WORD_COUNT: usize = Statistic::ALL.len() - FLOAT_COUNT;
const SUM: usize = Statistic::Sum as usize;
/// The running mean of the variance's algorithm.
const MEAN: usize = Statistic::Mean as usize;
/// The sum of squared deviations from the mean.
const M2: usize = Statistic::Variance as usize;
const NONZERO: usize = get_word_index(Statistic::Nonzero);
const COUNT: usize = get_word_index(Statistic::Count);

const _: () = assert!(
    (8 * FLOAT_COUNT + 4 * WORD_COUNT) * UNITS_PER_CUBE
        <= DeviceLimits::WEBGPU_MINIMUM.max_shared_memory_bytes
);

const fn get_word_index(statistic: Statistic) -> usize {
    statistic as usize - FLOAT_COUNT
}

/// Writes the `requested` statistics to `outputs`.
pub fn launch_f64_statistics(
    client: &KernelClient,
    image: &TensorHandle,
    mask: Option<&TensorHandle>,
    requested: StatisticSet,
    selection: &StatisticsSelection,
    outputs: &OutputBuffers,
) {
    let StatisticsSelection { layout, partition, blueprint } = selection;
    let has_two_passes = blueprint.algorithm == StatisticsAlgorithm::TwoPass;
    let partial_count = if has_two_passes { selection.partial_count() } else { 1 };
    let [floats, words] =
        [8 * FLOAT_COUNT, 4 * WORD_COUNT].map(|bytes| client.empty(bytes * partial_count));
    let bind_partials = || PartialsLaunch {
        floats: bind_buffer(&floats, 8),
        words: bind_buffer(&words, 4),
        count: partial_count,
    };
    let address_type = select_address_type_for_lens([
        get_buffer_len(image),
        mask.map_or(0, get_buffer_len),
        FLOAT_COUNT * partial_count,
        outputs.max_buffer_len(),
    ]);
    let (cube_count, cube_dim) = partition.get_launch_size(client);
    reduce_f64_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        1,
        layout.bind_input(image, mask),
        outputs.bind(&outputs.words, layout),
        bind_partials(),
        partition.bind(),
        requested,
        *blueprint,
        layout.load.mask_format().item,
    );
    if has_two_passes {
        let partition = selection.partition_second_pass();
        let (cube_count, cube_dim) = partition.get_launch_size(client);
        merge_f64_partials_kernel::launch(
            client,
            cube_count,
            cube_dim,
            address_type,
            bind_partials(),
            outputs.bind(&outputs.words, layout),
            partition.bind(),
            requested,
        );
    }
}

/// The `count` accumulators of a first pass.
#[derive(CubeType, CubeLaunch)]
struct Partials {
    floats: Box<[f64]>,
    words: Box<[u32]>,
    count: usize,
}

/// The statistics of a set of pixels. The extrema of an empty set are unspecified.
#[derive(CubeType)]
struct F64Accumulator {
    floats: Array<f64>,
    words: Array<u32>,
    #[cube(comptime)]
    requested: StatisticSet,
}

#[cube]
impl F64Accumulator {
    /// The accumulator of `value` at `position`, or of an empty set unless it `is_selected`.
    fn new(
        value: f64,
        position: u32,
        is_selected: bool,
        #[comptime] requested: StatisticSet,
    ) -> F64Accumulator {
        let value = select(is_selected, value, 0f64);
        let mut floats = Array::<f64>::new(FLOAT_COUNT);
        let mut words = Array::<u32>::new(WORD_COUNT);
        #[unroll]
        for i in 0..FLOAT_COUNT {
            floats[i] = value;
        }
        floats[M2] = 0f64;
        #[unroll]
        for i in 0..2usize {
            words[comptime!(get_word_index(Extremum::ALL[i].position))] =
                select(is_selected, position, INVALID_INDEX);
        }
        words[NONZERO] = u32::cast_from(is_nan_as_f32::<f64>(value) || value != 0f64);
        words[COUNT] = u32::cast_from(is_selected);
        F64Accumulator { floats, words, requested }
    }

    fn empty(#[comptime] requested: StatisticSet) -> F64Accumulator {
        F64Accumulator::new(0f64, 0u32, false, requested)
    }

    /// Adds the pixels of `other`. Of equal extrema, the lower position is kept.
    fn merge(&mut self, other: &F64Accumulator) {
        let tracked = comptime!(self.requested.to_tracked());
        let (count, other_count) = (self.words[COUNT], other.words[COUNT]);
        if comptime!(tracked.contains(Statistic::Variance)) && other_count > 0 {
            // The pairwise update of Chan, Golub and LeVeque.
            let delta = other.floats[MEAN] - self.floats[MEAN];
            let shift = delta * (f64::cast_from(other_count) / f64::cast_from(count + other_count));
            let m2 = self.floats[M2] + other.floats[M2] + delta * shift * f64::cast_from(count);
            self.floats[M2] = select(count == 0, other.floats[M2], m2);
            self.floats[MEAN] = select(count == 0, other.floats[MEAN], self.floats[MEAN] + shift);
        }
        #[unroll]
        for i in 0..2usize {
            let extremum = comptime!(Extremum::ALL[i]);
            if comptime!(tracked.contains(extremum.value)) {
                self.merge_extremum(other, extremum);
            }
        }
        self.floats[SUM] += other.floats[SUM];
        self.words[NONZERO] += other.words[NONZERO];
        self.words[COUNT] = count + other_count;
    }

    fn merge_extremum(&mut self, other: &F64Accumulator, #[comptime] extremum: Extremum) {
        let (float, word) = comptime!((extremum.value as usize, get_word_index(extremum.position)));
        let (value, other_value) = (self.floats[float], other.floats[float]);
        let (is_nan, is_other_nan) =
            (is_nan_as_f32::<f64>(value), is_nan_as_f32::<f64>(other_value));
        let is_earlier = other.words[word] < self.words[word];
        let is_beyond = if comptime!(extremum.value == Statistic::Min) {
            other_value < value
        } else {
            other_value > value
        };
        let is_better = select(
            is_nan || is_other_nan,
            is_other_nan && (!is_nan || is_earlier),
            is_beyond || (other_value == value && is_earlier),
        );
        if other.words[COUNT] > 0 && (self.words[COUNT] == 0 || is_better) {
            self.floats[float] = other_value;
            self.words[word] = other.words[word];
        }
    }

    /// Writes entry `index` of arrays of `len` accumulators, which have one section for each field.
    fn store(&self, floats: &mut [f64], words: &mut [u32], index: usize, len: usize) {
        #[unroll]
        for i in 0..FLOAT_COUNT {
            floats[i * len + index] = self.floats[i];
        }
        #[unroll]
        for i in 0..WORD_COUNT {
            words[i * len + index] = self.words[i];
        }
    }

    /// Merges what [`store`](Self::store) wrote.
    fn merge_stored(&mut self, floats: &[f64], words: &[u32], index: usize, len: usize) {
        let mut other = F64Accumulator::empty(comptime!(self.requested));
        #[unroll]
        for i in 0..FLOAT_COUNT {
            other.floats[i] = floats[i * len + index];
        }
        #[unroll]
        for i in 0..WORD_COUNT {
            other.words[i] = words[i * len + index];
        }
        self.merge(&other);
    }

    /// Tree reduction of a unit group's accumulators in shared memory, in a fixed order. Rank 0
    /// holds the result. This has barriers, so all units must call it.
    fn merge_group(&mut self, groups: &UnitGroups, rank: usize) {
        let mut floats = Shared::<[f64]>::new_slice(comptime!(FLOAT_COUNT * UNITS_PER_CUBE));
        let mut words = Shared::<[u32]>::new_slice(comptime!(WORD_COUNT * UNITS_PER_CUBE));
        let unit = UNIT_POS as usize;
        let mut half = groups.group_size / 2;
        while half > 0 {
            if rank >= half && rank < 2 * half {
                self.store(&mut floats, &mut words, unit, UNITS_PER_CUBE);
            }
            sync_cube();
            if rank < half {
                self.merge_stored(&floats, &words, unit + half * groups.tile_width, UNITS_PER_CUBE);
            }
            half /= 2;
        }
    }

    fn finalize_float(&self, #[comptime] statistic: Statistic) -> f64 {
        let count = f64::cast_from(self.words[COUNT]);
        let value = if comptime!(statistic == Statistic::Mean) {
            self.floats[SUM] / count
        } else if comptime!(statistic == Statistic::Variance) {
            // The mean shows whether a pixel is not finite. This factor brings every f64 into the
            // range of f32.
            let has_finite_mean = is_finite(f32::cast_from(self.floats[MEAN] * 1e-272f64));
            select(has_finite_mean, self.floats[M2] / count, f64::cast_from(create_float(NAN_BITS)))
        } else {
            self.floats[comptime!(statistic as usize)]
        };
        let empty_value = create_float(comptime!(statistic.empty_value().to_bits()));
        select(self.words[COUNT] == 0, f64::cast_from(empty_value), value)
    }

    /// Writes the requested statistics of the output value of `work`.
    fn write(&self, output: &mut Output<f64>, work: &UnitWork) {
        let requested = comptime!(self.requested);
        let offset = output.get_offset(work.output_group, work.vector_index);
        #[unroll]
        for i in 0..comptime!(requested.iter().count()) {
            let statistic = comptime!(requested.iter().nth(i).expect("`i` is below the count"));
            if comptime!(statistic.is_float()) {
                output.write_float(self.finalize_float(statistic), offset, statistic);
            } else {
                output.write_word(
                    self.words[comptime!(get_word_index(statistic))],
                    offset,
                    statistic,
                );
            }
        }
    }
}

/// The first pass of a deterministic two-pass reduction, or a complete single-pass one.
///
/// 1. Each unit accumulates a strided range of pixels in registers.
/// 2. Each unit group merges its accumulators, and rank 0 writes the statistics or a partial.
///
/// Step 2 has barriers, so idle units must not return early.
#[cube(launch, address_type = "dynamic")]
fn reduce_f64_kernel<M: Numeric, V: Size>(
    input: &Input<f64, V, M, V>,
    output: &mut Output<f64>,
    partials: &mut Partials,
    groups: &UnitGroups,
    #[comptime] requested: StatisticSet,
    #[comptime] blueprint: StatisticsBlueprint,
    #[define(M)] _mask_type: ElemType,
) {
    let batch_len = comptime!(blueprint.load.batch_len);
    let work = groups.get_work(UNIT_POS as usize);
    let reader = Reader::new::<f64, V, M, V>(input, &work, blueprint.load);
    let mut accumulator = F64Accumulator::empty(requested);
    let step = groups.group_size;
    for item in range_stepped(work.first_item, work.end_item, batch_len * step) {
        let batch = reader.read_batch::<f64, V, M, V, f64>(input, item, step, work.end_item, false);
        #[unroll]
        for i in 0..batch_len {
            let position = (item + i * step) as u32;
            accumulator.merge(&F64Accumulator::new(
                batch.values[i],
                position,
                batch.is_selected[i],
                requested,
            ));
        }
    }
    accumulator.merge_group(groups, work.rank);
    if work.rank == 0 && work.end_item > 0 {
        if comptime!(blueprint.algorithm == StatisticsAlgorithm::SinglePass) {
            accumulator.write(output, &work);
        } else {
            let chunk = work.output_group * groups.chunk_count + work.chunk;
            let (index, count) =
                (chunk * groups.vectors_per_item + work.vector_index, partials.count);
            accumulator.store(&mut partials.floats, &mut partials.words, index, count);
        }
    }
}

/// The second pass, whose items are the `partials` of `reduce_f64_kernel`, in one chunk.
#[cube(launch, address_type = "dynamic")]
fn merge_f64_partials_kernel(
    partials: &Partials,
    output: &mut Output<f64>,
    groups: &UnitGroups,
    #[comptime] requested: StatisticSet,
) {
    let work = groups.get_work(UNIT_POS as usize);
    let mut accumulator = F64Accumulator::empty(requested);
    for item in range_stepped(work.first_item, work.end_item, groups.group_size) {
        let index = (work.output_group * groups.item_count + item) * groups.vectors_per_item
            + work.vector_index;
        accumulator.merge_stored(&partials.floats, &partials.words, index, partials.count);
    }
    accumulator.merge_group(groups, work.rank);
    if work.rank == 0 && work.end_item > 0 {
        accumulator.write(output, &work);
    }
}
