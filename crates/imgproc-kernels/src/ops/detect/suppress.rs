//! The kernels of greedy suppression, on one sorted run of candidates for each segment.
//!
//! A *round* is a range of each run. `suppress_kernel` decides the candidates of a round, with one
//! cube for each segment. If there are further rounds, `prune_kernel` then compares all later
//! candidates with the new detections, on the whole device. No matrix of overlaps is stored.

use std::ops::Range;

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::detect::{BoxPairs, INVALID_SCORE_KEY, NmsPlan, from_score_key};

use super::candidates::{
    Candidate, CandidateLayout, CandidateTile, Entry, SuppressionRule, bind_candidate_layout,
    bind_suppression_rule, create_candidate, get_anchor, load_candidate,
};
use super::outputs::{OutputBuffer, OutputLayout};
use super::select::NmsSchedule;
use crate::device::KernelClient;
use crate::device::launch::{
    bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::primitives::sorted_runs::SortedRuns;

/// The number of candidates that are decided at once: one for each bit of a word.
const CHUNK_LEN: usize = 32;

/// Small cubes spread the candidates of one image over many multiprocessors.
const PRUNE_UNITS_PER_CUBE: usize = 128;

/// Fills `outputs` from `runs`, which has one run for each segment and is overwritten.
pub fn suppress_candidates(
    client: &KernelClient,
    boxes: &TensorHandle,
    classes: Option<&TensorHandle>,
    runs: &SortedRuns,
    outputs: &OutputBuffer,
    plan: &NmsPlan,
    schedule: NmsSchedule,
) {
    let (segment_count, segment_len) = (plan.segment_count(), plan.segment_len());
    let class_len = classes.map_or(0, get_buffer_len);
    let lens = [get_buffer_len(boxes), class_len, runs.shape.word_count(), outputs.word_count];
    for Range { start, end } in schedule.list_rounds(segment_len, &client.limits) {
        // The two kernels have the same parameters.
        macro_rules! launch {
            ($kernel:ident, $cubes_per_segment:expr, $units_per_cube:expr) => {
                let (cube_count, cube_dim) =
                    get_launch_size(client, segment_count * $cubes_per_segment, $units_per_cube);
                $kernel::launch(
                    client,
                    cube_count,
                    cube_dim,
                    select_address_type_for_lens(lens),
                    bind_buffer(&boxes.handle, boxes.dtype.size()),
                    RoundParamsLaunch {
                        candidates: bind_candidate_layout(boxes, classes, plan),
                        rule: bind_suppression_rule(plan),
                        output: outputs.bind_layout(plan),
                        segment_count,
                        cubes_per_segment: $cubes_per_segment,
                        capacity: runs.shape.capacity,
                        start,
                        end,
                    },
                    runs.bind(),
                    bind_buffer(&outputs.handle, 4),
                    Blueprint { unit_count: $units_per_cube, box_len: plan.layout.box_len() },
                    boxes.dtype,
                );
            };
        }
        launch!(suppress_kernel, 1, schedule.batch_len);
        if end < segment_len {
            let cubes_per_segment = (segment_len - end).div_ceil(PRUNE_UNITS_PER_CUBE);
            launch!(prune_kernel, cubes_per_segment, PRUNE_UNITS_PER_CUBE);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Blueprint {
    unit_count: usize,
    box_len: usize,
}

impl Blueprint {
    fn is_rotated(&self) -> bool {
        self.box_len == 5
    }
}

#[derive(CubeType, CubeLaunch)]
struct RoundParams {
    candidates: CandidateLayout,
    rule: SuppressionRule,
    output: OutputLayout,
    segment_count: usize,
    cubes_per_segment: usize,
    /// The capacity of a run, which is also the end of the last round.
    capacity: usize,
    /// The position of the first candidate of the round.
    start: usize,
    end: usize,
}

/// Stores the values of the output at `index`, counted over all rows.
#[cube]
fn store_detection(
    outputs: &mut [u32],
    layout: &OutputLayout,
    index: usize,
    candidate: &Candidate,
    score: f32,
    anchor: u32,
    #[comptime] blueprint: Blueprint,
) {
    let start = index * comptime!(blueprint.box_len);
    outputs[start] = candidate.pairs.first_x.to_bits();
    outputs[start + 1] = candidate.pairs.first_y.to_bits();
    outputs[start + 2] = candidate.pairs.second_x.to_bits();
    outputs[start + 3] = candidate.pairs.second_y.to_bits();
    if comptime!(blueprint.is_rotated()) {
        outputs[start + 4] = candidate.angle.to_bits();
    }
    outputs[layout.scores + index] = score.to_bits();
    outputs[layout.classes + index] = candidate.class;
    outputs[layout.indices + index] = anchor;
}

#[cube]
fn load_detection(
    outputs: &mut [u32],
    layout: &OutputLayout,
    index: usize,
    #[comptime] blueprint: Blueprint,
) -> Candidate {
    let start = index * comptime!(blueprint.box_len);
    let pairs = BoxPairs {
        first_x: f32::from_bits(outputs[start]),
        first_y: f32::from_bits(outputs[start + 1]),
        second_x: f32::from_bits(outputs[start + 2]),
        second_y: f32::from_bits(outputs[start + 3]),
    };
    let mut angle = 0.0f32;
    if comptime!(blueprint.is_rotated()) {
        angle = f32::from_bits(outputs[start + 4]);
    }
    create_candidate(pairs, angle, outputs[layout.classes + index])
}

/// Whether `candidate` is valid, and no detection from `first` to `end` suppresses it. The
/// detections pass through `tile`, so all units of the cube must call this.
#[cube]
#[allow(clippy::too_many_arguments, reason = "buffers and shared memory cannot be grouped")]
fn is_unsuppressed(
    outputs: &mut [u32],
    params: &RoundParams,
    tile: &mut CandidateTile,
    first: usize,
    end: usize,
    candidate: &Candidate,
    is_valid: bool,
    #[comptime] blueprint: Blueprint,
) -> bool {
    let mut survives = is_valid;
    for tile_start in range_stepped(first, end, comptime!(blueprint.unit_count)) {
        let index = min(tile_start + UNIT_POS as usize, end - 1);
        tile.fill(&load_detection(outputs, &params.output, index, blueprint));
        let slot_count = min(end - tile_start, comptime!(blueprint.unit_count));
        let mut slot = 0usize;
        while survives && slot < slot_count {
            survives = !tile.suppresses(slot, candidate, &params.rule);
            slot += 1;
        }
    }
    survives
}

/// The bits of the kept candidates of a chunk, from the mask of each one's possible suppressors.
/// The mask of a candidate that is already suppressed has all bits, including its own.
#[cube]
fn resolve_chunk(suppressor_masks: &[u32], chunk_start: usize) -> u32 {
    let mut kept = 0u32;
    #[unroll]
    for i in 0..CHUNK_LEN {
        let with_candidate = kept | comptime!(1u32 << i);
        kept =
            select(suppressor_masks[chunk_start + i] & with_candidate == 0, with_candidate, kept);
    }
    kept
}

/// Greedy NMS of one round of one segment. For each batch, with one candidate in each unit:
///
/// 1. A unit compares its candidate with the detections of the earlier batches of the round.
/// 2. It records which earlier candidates of its chunk overlap it, in a bit mask.
/// 3. For each chunk in turn, one unit decides from those masks which candidates are kept. The
///    units of later chunks compare their candidates with those.
/// 4. The units of the kept candidates append them to the output.
///
/// It stops when the output is full. Word 1 of the run's header receives the number of detections
/// before this round. The last round also pads the output.
#[cube(launch, address_type = "dynamic")]
fn suppress_kernel<B: Numeric>(
    boxes: &[B],
    params: &RoundParams,
    runs: &mut [Entry],
    outputs: &mut [u32],
    #[comptime] blueprint: Blueprint,
    #[define(B)] _type: ElemType,
) {
    let (segment, unit) = (CUBE_POS, UNIT_POS as usize);
    if segment >= params.segment_count {
        terminate!();
    }
    let (unit_count, is_rotated) = comptime!((blueprint.unit_count, blueprint.is_rotated()));
    let mut tile = CandidateTile::new(unit_count, is_rotated);
    let mut suppressor_masks = Shared::<[u32]>::new_slice(unit_count);
    let mut kept_mask = Shared::<[u32]>::new_slice(1usize);
    let (layout, header) = (&params.output, segment * (params.capacity + 1));
    let row_start = segment * layout.max_detections;
    let (lane, own_chunk_start) = (unit % CHUNK_LEN, unit - unit % CHUNK_LEN);
    let len = runs[header].extract(0usize);
    let end = min(len as usize, params.end);
    let first_count = select(params.start == 0, 0u32, outputs[layout.counts + segment]) as usize;

    let mut count = first_count;
    let mut batch_start = params.start;
    while batch_start < end && count < layout.max_detections {
        // This makes the detections of the previous batch visible.
        if batch_start > params.start {
            sync_storage();
        }
        let entry = runs[header + 1 + min(batch_start + unit, end - 1)];
        let candidate = load_candidate::<B>(boxes, &params.candidates, segment, entry, is_rotated);
        let mut survives = is_unsuppressed(
            outputs,
            params,
            &mut tile,
            row_start + first_count,
            row_start + count,
            &candidate,
            batch_start + unit < end && entry.extract(0usize) != INVALID_SCORE_KEY,
            blueprint,
        );

        tile.fill(&candidate);
        let mut suppressors = select(survives, 0u32, 0xffff_ffffu32);
        for i in 0..select(survives, lane, 0usize) {
            if tile.suppresses(own_chunk_start + i, &candidate, &params.rule) {
                suppressors |= 1u32 << i as u32;
            }
        }
        suppressor_masks[unit] = suppressors;

        let batch_len = min(end - batch_start, unit_count);
        let mut rank = layout.max_detections;
        let mut chunk_start = 0usize;
        while chunk_start < batch_len && count < layout.max_detections {
            sync_cube();
            if unit == 0 {
                kept_mask[0] = resolve_chunk(&suppressor_masks, chunk_start);
            }
            sync_cube();
            let kept = kept_mask[0];
            let own_bit = 1u32 << lane as u32;
            if own_chunk_start == chunk_start && kept & own_bit != 0 {
                rank = count + (kept & (own_bit - 1)).count_ones() as usize;
            }
            let mut remaining = select(survives && own_chunk_start > chunk_start, kept, 0u32);
            while remaining != 0 {
                let slot = chunk_start + remaining.trailing_zeros() as usize;
                remaining &= remaining - 1;
                if tile.suppresses(slot, &candidate, &params.rule) {
                    survives = false;
                    suppressor_masks[unit] = 0xffff_ffffu32;
                    remaining = 0;
                }
            }
            count = min(count + kept.count_ones() as usize, layout.max_detections);
            chunk_start += CHUNK_LEN;
        }

        if rank < layout.max_detections {
            let score = from_score_key(entry.extract(0usize));
            let anchor = get_anchor(entry, &params.candidates);
            store_detection(
                outputs,
                layout,
                row_start + rank,
                &candidate,
                score,
                anchor,
                blueprint,
            );
        }
        batch_start += unit_count;
    }

    if unit == 0 {
        outputs[layout.counts + segment] = count as u32;
        let mut updated_header = Entry::new(len);
        updated_header.insert(1usize, first_count as u32);
        runs[header] = updated_header;
    }
    if params.end == params.capacity {
        let pairs = BoxPairs { first_x: 0.0, first_y: 0.0, second_x: 0.0, second_y: 0.0 };
        let padding = create_candidate(pairs, 0.0f32, 0xffff_ffffu32);
        for rank in range_stepped(count + unit, layout.max_detections, unit_count) {
            let index = row_start + rank;
            store_detection(outputs, layout, index, &padding, 0.0f32, 0xffff_ffffu32, blueprint);
        }
    }
}

/// Each unit compares one candidate after the round with the detections of the round. It marks a
/// suppressed candidate with an invalid score key.
#[cube(launch, address_type = "dynamic")]
fn prune_kernel<B: Numeric>(
    boxes: &[B],
    params: &RoundParams,
    runs: &mut [Entry],
    outputs: &mut [u32],
    #[comptime] blueprint: Blueprint,
    #[define(B)] _type: ElemType,
) {
    let (unit_count, is_rotated) = comptime!((blueprint.unit_count, blueprint.is_rotated()));
    let segment = CUBE_POS / params.cubes_per_segment;
    if segment >= params.segment_count {
        terminate!();
    }
    let (layout, header) = (&params.output, segment * (params.capacity + 1));
    let len = runs[header].extract(0usize) as usize;
    let count = outputs[layout.counts + segment] as usize;
    let first_position = params.end + CUBE_POS % params.cubes_per_segment * unit_count;
    if first_position >= len || count == layout.max_detections {
        terminate!();
    }
    let mut tile = CandidateTile::new(unit_count, is_rotated);
    let position = first_position + UNIT_POS as usize;
    // Marking keeps the id, so a surplus unit may read an entry that another unit is marking.
    let mut entry = runs[header + 1 + min(position, len - 1)];
    let is_valid = position < len && entry.extract(0usize) != INVALID_SCORE_KEY;
    let candidate = load_candidate::<B>(boxes, &params.candidates, segment, entry, is_rotated);
    let row_start = segment * layout.max_detections;
    let first = row_start + runs[header].extract(1usize) as usize;
    let survives = is_unsuppressed(
        outputs,
        params,
        &mut tile,
        first,
        row_start + count,
        &candidate,
        is_valid,
        blueprint,
    );
    if is_valid && !survives {
        entry.insert(0usize, INVALID_SCORE_KEY);
        runs[header + 1 + position] = entry;
    }
}
