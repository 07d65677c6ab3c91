//! A stable segmented merge sort of 128-bit keys, for segments whose lengths are on the device.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;

use crate::device::launch::{
    FULL_OCCUPANCY_UNIT_COUNT, MAX_WGPU_LOOP_ITERATIONS, allocate_tensor, bind_buffer,
    get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::{Record, U32};
use crate::device::{DeviceLimits, KernelClient};

/// The number of `u32` in a key.
pub const WORDS_PER_KEY: usize = 4;

/// The number of keys that a cube ranks in one iteration.
const KEYS_PER_BATCH: usize = 16;

/// The number of units that share the binary searches for one key.
const UNITS_PER_KEY: usize = 16;

const UNITS_PER_CUBE: usize = KEYS_PER_BATCH * UNITS_PER_KEY;

/// With 64 runs in a merge, three passes sort 262,144 keys and four sort 16 million.
const RUNS_PER_MERGE: usize = 64;

/// A batch takes fewer than 150 loop iterations: four binary searches of at most 32 steps.
const MAX_WGPU_BATCHES_PER_CUBE: usize = MAX_WGPU_LOOP_ITERATIONS / 150;

/// Sorts the first `lens[s]` keys of each segment `s` in descending order, without synchronizing.
///
/// `keys` is a contiguous `[segment_count, capacity, WORDS_PER_KEY]` of u32, and is overwritten.
/// Word 0 of a key is the most significant. `lens` is `[segment_count]` of 32-bit integers from 0
/// to `capacity`. The output has the shape of `keys`, and is unspecified past each length.
pub fn sort_segments_descending(
    client: &KernelClient,
    keys: TensorHandle,
    lens: &TensorHandle,
) -> TensorHandle {
    let shape @ [segment_count, capacity, _] = keys.shape().dims();
    let cubes_per_segment = select_cubes_per_segment(segment_count, capacity, &client.limits);
    let (mut input, mut output) = (keys, allocate_tensor(client, shape, U32));
    let mut run_len = 1;
    while run_len < capacity {
        let merged_len = capacity.min(run_len * RUNS_PER_MERGE);
        let (cube_count, cube_dim) =
            get_launch_size(client, segment_count * cubes_per_segment, UNITS_PER_CUBE);
        merge_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens([get_buffer_len(&input), UNITS_PER_KEY * run_len]),
            MergeParamsLaunch {
                keys: bind_buffer(&input.handle, U32.size()),
                lens: bind_buffer(&lens.handle, U32.size()),
                segment_count,
                cubes_per_segment,
                capacity,
                run_len,
                merged_len,
            },
            bind_buffer(&output.handle, U32.size()),
        );
        (input, output, run_len) = (output, input, merged_len);
    }
    input
}

/// Segments are usually much shorter than `capacity`, so there are only enough cubes to occupy the
/// device, and each loops over its batches.
fn select_cubes_per_segment(segment_count: usize, capacity: usize, limits: &DeviceLimits) -> usize {
    let batch_count = capacity.div_ceil(KEYS_PER_BATCH);
    let min_count =
        if limits.is_wgpu { batch_count.div_ceil(MAX_WGPU_BATCHES_PER_CUBE) } else { 1 };
    (2 * FULL_OCCUPANCY_UNIT_COUNT / UNITS_PER_CUBE / segment_count).clamp(min_count, batch_count)
}

#[derive(CubeType, CubeLaunch)]
struct MergeParams {
    keys: Box<[Record]>,
    lens: Box<[u32]>,
    segment_count: usize,
    cubes_per_segment: usize,
    capacity: usize,
    /// The length of the sorted runs in `keys`.
    run_len: usize,
    /// The length of the sorted runs in the output.
    merged_len: usize,
}

/// Whether `key` sorts before `other`. For equal keys, that is `has_lower_index`.
#[cube]
fn is_ordered_before(key: Record, other: Record, has_lower_index: bool) -> bool {
    let mut is_before = has_lower_index;
    #[unroll]
    for significance in 0..WORDS_PER_KEY {
        let word = comptime!(WORDS_PER_KEY - 1 - significance);
        let (a, b) = (key.extract(word), other.extract(word));
        is_before = select(a == b, is_before, a > b);
    }
    is_before
}

/// One pass of a multiway merge by ranking. For each batch of keys:
///
/// 1. `UNITS_PER_KEY` units count the keys that sort before one key, by a binary search in each run
///    of its merge.
/// 2. One unit adds those counts in shared memory, and stores the key at that rank.
///
/// The loop has barriers, so surplus units and cubes repeat the work on the last key or segment.
#[cube(launch, address_type = "dynamic")]
fn merge_kernel(params: &MergeParams, output: &mut [Record]) {
    let mut partial_ranks = Shared::<[u32]>::new_slice(UNITS_PER_CUBE);
    let (unit, run_len, merged_len) = (UNIT_POS as usize, params.run_len, params.merged_len);
    let segment = min(CUBE_POS / params.cubes_per_segment, params.segment_count - 1);
    let (segment_start, len) = (segment * params.capacity, params.lens[segment] as usize);
    let first_batch_start = CUBE_POS % params.cubes_per_segment * KEYS_PER_BATCH;
    let batch_stride = params.cubes_per_segment * KEYS_PER_BATCH;
    for batch_start in range_stepped(first_batch_start, len, batch_stride) {
        let index = min(batch_start + unit % KEYS_PER_BATCH, len - 1);
        let (key, merge_start) = (params.keys[segment_start + index], index - index % merged_len);
        let first_run_start = merge_start + unit / KEYS_PER_BATCH * run_len;
        let merge_end = min(merge_start + merged_len, len);
        let mut partial_rank = 0usize;
        for run_start in range_stepped(first_run_start, merge_end, UNITS_PER_KEY * run_len) {
            let mut low = run_start;
            let mut high = min(run_start + run_len, len);
            while low < high {
                let middle = (low + high) / 2;
                let is_before =
                    is_ordered_before(params.keys[segment_start + middle], key, middle < index);
                low = select(is_before, middle + 1, low);
                high = select(is_before, high, middle);
            }
            partial_rank += low - run_start;
        }
        partial_ranks[unit] = partial_rank as u32;
        sync_cube();
        if unit < KEYS_PER_BATCH {
            let mut rank = merge_start;
            #[unroll]
            for i in 0..UNITS_PER_KEY {
                rank += partial_ranks[i * KEYS_PER_BATCH + unit] as usize;
            }
            output[segment_start + rank] = key;
        }
        sync_cube();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn select_cubes_per_segment_occupies_device_without_idle_cubes() {
        let select = |segment_count, capacity| {
            select_cubes_per_segment(segment_count, capacity, &DeviceLimits::H100)
        };
        assert_eq!([select(1, 20), select(1, 1 << 24), select(32, 1 << 18)], [2, 1024, 32]);
        assert_eq!(select(5000, 1 << 18), 1);
    }

    #[test]
    fn select_cubes_per_segment_bounds_shader_loops() {
        for (segment_count, capacity) in [(1, 1 << 27), (600, 200_000), (100_000, 1)] {
            let cube_count =
                select_cubes_per_segment(segment_count, capacity, &DeviceLimits::WEBGPU_MINIMUM);
            let batches_per_cube = capacity.div_ceil(cube_count * KEYS_PER_BATCH);
            assert!(
                150 * batches_per_cube <= MAX_WGPU_LOOP_ITERATIONS,
                "{segment_count} x {capacity}"
            );
        }
    }
}
