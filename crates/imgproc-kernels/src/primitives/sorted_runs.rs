//! A merge sort that can keep only the greatest entries, for top-k and NMS.
//!
//! A kernel of the caller sorts tiles with [`sort_blocks()`] and stores them as [`SortedRuns`].
//! [`SortedRuns::merge`] then combines the runs of each segment.
//!
//! An entry is a vector of 2 or 4 words, of which word 0 is the most significant. The entries of a
//! segment must be distinct, so their order does not depend on the order of the input.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::FastDivmod;

use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};

const UNITS_PER_CUBE: usize = 256;

/// Each entry is searched for in all other runs of its merge, so more runs save launches but cost
/// loads. With 16, one pass merges the 9 tiles of a 640 × 640 YOLOv8.
const MAX_RUNS_PER_MERGE: usize = 16;

/// The runs of several segments, in descending order.
///
/// Each run occupies `capacity + 1` entries. The first is a header, whose word 0 is the run's length.
pub struct SortedRuns {
    pub handle: Handle,
    pub shape: RunShape,
}

/// The sizes of [`SortedRuns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunShape {
    pub segment_count: usize,
    pub runs_per_segment: usize,
    /// The maximum length of a run.
    pub capacity: usize,
    pub words_per_entry: usize,
}

impl RunShape {
    /// The number of runs in all segments.
    pub fn run_count(&self) -> usize {
        self.segment_count * self.runs_per_segment
    }

    /// The length of the buffer, in words.
    pub fn word_count(&self) -> usize {
        self.run_count() * (self.capacity + 1) * self.words_per_entry
    }

    /// The length in words of the largest buffer that a merge to `max_len` entries uses.
    pub fn get_max_word_count(self, max_len: usize) -> usize {
        let shapes = std::iter::successors(Some(self), |shape| shape.get_merged(max_len));
        shapes.map(|shape| shape.word_count()).fold(0, usize::max)
    }

    /// The least number of runs in a merge that needs no more passes than the greatest does.
    fn runs_per_merge(&self) -> usize {
        let pass_count = (self.runs_per_segment - 1).ilog(MAX_RUNS_PER_MERGE) + 1;
        (2..MAX_RUNS_PER_MERGE)
            .find(|count| count.pow(pass_count) >= self.runs_per_segment)
            .unwrap_or(MAX_RUNS_PER_MERGE)
    }

    /// The shape after one pass, unless each segment is one run already.
    fn get_merged(&self, max_len: usize) -> Option<Self> {
        (self.runs_per_segment > 1).then(|| Self {
            runs_per_segment: self.runs_per_segment.div_ceil(self.runs_per_merge()),
            capacity: max_len.min(self.capacity * self.runs_per_merge()),
            ..*self
        })
    }
}

impl SortedRuns {
    /// Uninitialized runs.
    pub fn allocate(client: &KernelClient, shape: RunShape) -> Self {
        Self { handle: client.empty(shape.word_count() * size_of::<u32>()), shape }
    }

    /// The buffer as a kernel argument.
    pub fn bind(&self) -> BufferArg {
        bind_buffer(&self.handle, size_of::<u32>())
    }

    /// Merges each segment into one run of its `max_len` greatest entries, without synchronizing.
    pub fn merge(mut self, client: &KernelClient, max_len: usize) -> Self {
        while let Some(merged_shape) = self.shape.get_merged(max_len) {
            let (shape, merged) = (self.shape, Self::allocate(client, merged_shape));
            let unit_count = shape.run_count() * shape.capacity;
            let (cube_count, cube_dim) =
                get_launch_size(client, unit_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
            merge_runs_kernel::launch(
                client,
                cube_count,
                cube_dim,
                select_address_type_for_lens([shape.word_count(), merged_shape.word_count()]),
                shape.words_per_entry,
                self.bind(),
                merged.bind(),
                MergeParamsLaunch {
                    capacity_divisor: shape.capacity,
                    capacity: shape.capacity,
                    run_count: shape.run_count(),
                    runs_per_segment: shape.runs_per_segment,
                    runs_per_merge: shape.runs_per_merge(),
                    merged_capacity: merged_shape.capacity,
                    merges_per_segment: merged_shape.runs_per_segment,
                },
            );
            self = merged;
        }
        self
    }
}

#[cube]
fn is_greater<N: Size>(entry: Vector<u32, N>, other: Vector<u32, N>) -> bool {
    let word_count = N::value();
    let mut is_greater = false;
    #[unroll]
    for significance in 0..word_count {
        let word = comptime!(word_count - 1 - significance);
        let (a, b) = (entry.extract(word), other.extract(word));
        is_greater = select(a == b, is_greater, a > b);
    }
    is_greater
}

/// Sorts each block of `block_len` of the first `len` `entries`, in descending order.
///
/// It is a bitonic sort whose comparators all have one direction, so it needs no padding.
/// `block_len` is a power of two or equals `len`, and `len` is at most twice the number of units.
/// There are barriers, also at the start and the end, so all units of the cube must call this.
#[cube]
pub fn sort_blocks<N: Size>(entries: &mut [Vector<u32, N>], len: usize, block_len: usize) {
    let unit = UNIT_POS as usize;
    let mut sorted_len = 1usize;
    while sorted_len < block_len {
        let mut stride = sorted_len;
        let mut partner_mask = 2 * sorted_len - 1;
        while stride > 0 {
            sync_cube();
            let low = 2 * unit - (unit & (stride - 1));
            let high = low ^ partner_mask;
            if high < len {
                let (first, second) = (entries[low], entries[high]);
                if is_greater::<N>(second, first) {
                    entries[low] = second;
                    entries[high] = first;
                }
            }
            stride /= 2;
            partner_mask = stride;
        }
        sorted_len *= 2;
    }
    sync_cube();
}

#[derive(CubeType, CubeLaunch)]
struct MergeParams {
    capacity_divisor: FastDivmod<usize>,
    capacity: usize,
    run_count: usize,
    runs_per_segment: usize,
    runs_per_merge: usize,
    merged_capacity: usize,
    merges_per_segment: usize,
}

/// One pass of a multiway merge by ranking. Each unit takes one entry.
///
/// 1. It counts the greater entries in each other run of its merge, by a binary search.
/// 2. It stores the entry at that rank, unless the rank is beyond the merged capacity.
///
/// The first unit of each merge also writes the header.
#[cube(launch, address_type = "dynamic")]
fn merge_runs_kernel<N: Size>(
    runs: &[Vector<u32, N>],
    merged: &mut [Vector<u32, N>],
    params: &MergeParams,
) {
    let (run, offset) = params.capacity_divisor.div_mod(ABSOLUTE_POS);
    let run_stride = params.capacity + 1;
    if run >= params.run_count {
        terminate!();
    }
    let len = runs[run * run_stride].extract(0usize) as usize;
    if offset >= len && offset > 0 {
        terminate!();
    }
    let segment = run / params.runs_per_segment;
    let segment_start = segment * params.runs_per_segment;
    let merge = (run - segment_start) / params.runs_per_merge;
    let first_run = segment_start + merge * params.runs_per_merge;
    let end_run = min(first_run + params.runs_per_merge, segment_start + params.runs_per_segment);
    let header = (segment * params.merges_per_segment + merge) * (params.merged_capacity + 1);
    if offset == 0 && run == first_run {
        let mut total_len = 0u32;
        for other in first_run..end_run {
            total_len += runs[other * run_stride].extract(0usize);
        }
        merged[header] = Vector::new(min(total_len, params.merged_capacity as u32));
    }
    if offset < len {
        let entry = runs[run * run_stride + 1 + offset];
        let mut rank = offset;
        for other in first_run..end_run {
            if other != run && rank < params.merged_capacity {
                let start = other * run_stride + 1;
                let mut low = 0usize;
                let mut high = runs[start - 1].extract(0usize) as usize;
                while low < high {
                    let middle = (low + high) / 2;
                    let is_before = is_greater::<N>(runs[start + middle], entry);
                    low = select(is_before, middle + 1, low);
                    high = select(is_before, high, middle);
                }
                rank += low;
            }
        }
        if rank < params.merged_capacity {
            merged[header + 1 + rank] = entry;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn get_merged_takes_fewest_passes_and_limits_capacity() {
        let list_passes = |runs_per_segment, max_len| {
            let shape =
                RunShape { segment_count: 3, runs_per_segment, capacity: 100, words_per_entry: 2 };
            let shapes = std::iter::successors(Some(shape), |shape| shape.get_merged(max_len));
            shapes.skip(1).map(|shape| [shape.runs_per_segment, shape.capacity]).collect::<Vec<_>>()
        };
        assert!(list_passes(1, 100).is_empty());
        assert_eq!(list_passes(16, 1550), [[1, 1550]]);
        assert_eq!(list_passes(25, 2500), [[5, 500], [1, 2500]]);
        assert_eq!(list_passes(1000, 300), [[100, 300], [10, 300], [1, 300]]);
    }
}
