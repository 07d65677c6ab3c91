//! The cube sizes and the launches of NMS.

use std::ops::Range;

use imgproc_plan::ops::detect::NmsPlan;

use crate::device::DeviceLimits;
use crate::device::launch::MAX_WGPU_LOOP_ITERATIONS;
use crate::primitives::sorted_runs::RunShape;

/// One cube suppresses a segment, so the largest cube is the fastest.
const MAX_UNITS_PER_CUBE: usize = 1024;

/// The intersection of rotated boxes needs more registers than a unit of a larger cube has.
const MAX_ROTATED_UNITS_PER_CUBE: usize = 512;

/// The shared memory for each unit: a box, its rotation, its class and a bit mask.
const SHARED_BYTES_PER_UNIT: usize = 32;

/// Up to this many detections, one cube compares each candidate with all of them. For more, rounds
/// move most comparisons to the whole device.
const MAX_SINGLE_ROUND_DETECTIONS: usize = 1024;

/// The comparisons within a round are quadratic and run on one multiprocessor, whereas each further
/// round costs two launches.
const ROUND_LEN: usize = 4096;

/// The loop iterations of a unit in one round on wgpu. The rest are for padding the output.
const MAX_WGPU_ROUND_ITERATIONS: usize = MAX_WGPU_LOOP_ITERATIONS * 2 / 3;

/// How the candidates of a segment are divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NmsSchedule {
    /// The number of candidates that a cube suppresses at a time, one in each unit. It is a power of
    /// two of at least 32.
    pub batch_len: usize,
    /// The number of candidates in one launch of the sequential kernel.
    pub round_len: usize,
}

impl NmsSchedule {
    /// The positions of each round in a run of `capacity`. Few runs are full, so later rounds grow
    /// by a quarter, and their number is logarithmic. On wgpu, the limit on loops forbids that.
    pub fn list_rounds(
        self,
        capacity: usize,
        limits: &DeviceLimits,
    ) -> impl Iterator<Item = Range<usize>> {
        let get_round = move |start: usize| {
            let len = if limits.is_wgpu { self.round_len } else { self.round_len.max(start / 4) };
            (start < capacity).then(|| start..capacity.min(start + len))
        };
        std::iter::successors(get_round(0), move |round| get_round(round.end))
    }
}

/// The schedule with the fewest launches whose sequential work is bounded.
pub fn select_nms_schedule(plan: &NmsPlan, limits: &DeviceLimits) -> NmsSchedule {
    let batch_len = if plan.layout.angle.is_some() {
        select_units_per_cube(limits).min(MAX_ROTATED_UNITS_PER_CUBE)
    } else {
        select_units_per_cube(limits)
    };
    let max_detections = plan.options.max_detections;
    let mut round_len =
        if max_detections <= MAX_SINGLE_ROUND_DETECTIONS { plan.segment_len() } else { ROUND_LEN };
    if limits.is_wgpu {
        // A unit meets each earlier detection of the round and each candidate of its batch once.
        let iterations_per_batch = max_detections.min(ROUND_LEN) + 2 * batch_len;
        round_len = round_len.min(MAX_WGPU_ROUND_ITERATIONS / iterations_per_batch * batch_len);
    }
    NmsSchedule { batch_len, round_len }
}

/// The size of the cubes that score anchors, and the limit for those that suppress them.
pub fn select_units_per_cube(limits: &DeviceLimits) -> usize {
    let shared_limit = limits.max_shared_memory_bytes / SHARED_BYTES_PER_UNIT;
    1 << limits.max_units_per_cube.min(shared_limit).min(MAX_UNITS_PER_CUBE).ilog2()
}

/// The runs that scoring writes: one for each tile of anchors and each candidate of an anchor.
pub fn get_run_shape(plan: &NmsPlan, limits: &DeviceLimits) -> RunShape {
    let tile_len = select_units_per_cube(limits);
    let runs_per_image = plan.anchor_count.div_ceil(tile_len) * plan.candidates_per_anchor();
    RunShape {
        segment_count: plan.segment_count(),
        runs_per_segment: runs_per_image / plan.segments_per_image(),
        capacity: plan.anchor_count.min(tile_len),
        words_per_entry: 2,
    }
}

/// The length in words of the largest scratch buffer of [`suppress_boxes`](super::suppress_boxes).
pub fn get_scratch_word_count(plan: &NmsPlan, limits: &DeviceLimits) -> usize {
    get_run_shape(plan, limits).get_max_word_count(plan.segment_len())
}

#[cfg(test)]
mod tests {
    use imgproc_plan::ops::detect::{ClassSelection, NmsOptions, PredictionLayout};
    use imgproc_plan::ops::preprocess::crops::BoxFormat;

    use super::*;

    fn create_plan(anchor_count: usize, max_detections: usize) -> NmsPlan {
        NmsPlan {
            options: NmsOptions { max_detections, ..Default::default() },
            layout: PredictionLayout {
                anchor_axis: 2,
                box_format: BoxFormat::Cxcywh,
                angle: None,
                has_objectness: false,
                first_class_channel: 4,
                class_count: 80,
                activation: Default::default(),
                background_class: None,
            },
            selection: ClassSelection::Best,
            image_count: 1,
            anchor_count,
        }
    }

    #[test]
    fn select_nms_schedule_uses_one_round_for_yolo() {
        for (limits, batch_len) in [(DeviceLimits::H100, 1024), (DeviceLimits::WEBGPU_MINIMUM, 256)]
        {
            let schedule = select_nms_schedule(&create_plan(8400, 300), &limits);
            assert_eq!(schedule, NmsSchedule { batch_len, round_len: 8400 });
        }
    }

    #[test]
    fn list_rounds_covers_run_with_few_rounds() {
        let (limits, capacity) = (&DeviceLimits::H100, 11_000_000);
        let schedule = select_nms_schedule(&create_plan(capacity, 2000), limits);
        let rounds: Vec<_> = schedule.list_rounds(capacity, limits).collect();
        assert_eq!(rounds.iter().map(Range::len).sum::<usize>(), capacity);
        assert!(rounds.len() < 40 && rounds.is_sorted_by(|a, b| a.end == b.start));
    }

    #[test]
    fn select_nms_schedule_bounds_shader_loops() {
        for max_detections in [1, 300, 1024, 1025, 1 << 22] {
            let plan = create_plan(1 << 24, max_detections);
            let NmsSchedule { batch_len, round_len } =
                select_nms_schedule(&plan, &DeviceLimits::WEBGPU_MINIMUM);
            let comparison_count =
                round_len.div_ceil(batch_len) * (max_detections.min(round_len) + 2 * batch_len);
            assert!(round_len >= batch_len);
            assert!(comparison_count + max_detections / batch_len <= MAX_WGPU_LOOP_ITERATIONS);
        }
    }
}
