//! The kernels that turn a detector's class outputs into sorted runs of candidates.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::detect::{
    INVALID_SCORE_KEY, NmsPlan, OBJECTNESS_CHANNEL, ScoreActivation, compute_sigmoid,
    from_score_key, to_score_key,
};

use super::candidates::{Entry, PredictionStrides, bind_strides};
use super::select::{get_run_shape, select_units_per_cube};
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::F32;
use crate::primitives::sorted_runs::{SortedRuns, sort_blocks};

/// The number of loads that a unit has in flight. One image has too few anchors to hide their
/// latency otherwise.
const CLASSES_PER_BATCH: usize = 16;

const NORMALIZER_UNITS_PER_CUBE: usize = 256;

/// The candidates of each tile of anchors.
pub fn score_anchors(client: &KernelClient, scores: &TensorHandle, plan: &NmsPlan) -> SortedRuns {
    let (layout, tile_len) = (&plan.layout, select_units_per_cube(&client.limits));
    let normalizers = (layout.activation == ScoreActivation::Softmax)
        .then(|| compute_log_normalizers(client, scores, plan));
    let shape = get_run_shape(plan, &client.limits);
    let runs = SortedRuns::allocate(client, shape);
    let (cube_count, cube_dim) = get_launch_size(client, shape.run_count(), tile_len);
    score_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([get_buffer_len(scores), shape.word_count()]),
        bind_buffer(&scores.handle, scores.dtype.size()),
        bind_buffer(&normalizers.as_ref().unwrap_or(scores).handle, 4),
        bind_score_layout(scores, plan),
        ScoreParamsLaunch {
            run_count: shape.run_count(),
            capacity: shape.capacity,
            tile_count: plan.anchor_count.div_ceil(tile_len),
            candidates_per_anchor: plan.candidates_per_anchor(),
            classes_per_candidate: plan.classes_per_candidate(),
            background_class: layout.background_class.unwrap_or(layout.class_count),
            has_objectness: layout.has_objectness.into(),
            threshold_key: plan.threshold_key(),
        },
        runs.bind(),
        ScoreBlueprint {
            activation: layout.activation,
            classes_per_batch: if plan.classes_per_candidate() > 1 { CLASSES_PER_BATCH } else { 1 },
            tile_len,
        },
        scores.dtype,
    );
    runs
}

fn compute_log_normalizers(
    client: &KernelClient,
    scores: &TensorHandle,
    plan: &NmsPlan,
) -> TensorHandle {
    let unit_count = plan.image_count * plan.anchor_count;
    let normalizers = allocate_tensor(client, [unit_count], F32);
    let cube_count = unit_count.div_ceil(NORMALIZER_UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, NORMALIZER_UNITS_PER_CUBE);
    normalizer_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([get_buffer_len(scores), unit_count]),
        bind_buffer(&scores.handle, scores.dtype.size()),
        bind_score_layout(scores, plan),
        unit_count,
        bind_buffer(&normalizers.handle, 4),
        scores.dtype,
    );
    normalizers
}

fn bind_score_layout(scores: &TensorHandle, plan: &NmsPlan) -> ScoreLayoutLaunch {
    ScoreLayoutLaunch {
        strides: bind_strides(scores, &plan.layout),
        anchor_count: plan.anchor_count,
        class_count: plan.layout.class_count,
        first_class_channel: plan.layout.first_class_channel,
    }
}

#[derive(CubeType, CubeLaunch)]
struct ScoreLayout {
    strides: PredictionStrides,
    anchor_count: usize,
    class_count: usize,
    first_class_channel: usize,
}

#[derive(CubeType, CubeLaunch)]
struct ScoreParams {
    run_count: usize,
    capacity: usize,
    tile_count: usize,
    candidates_per_anchor: usize,
    classes_per_candidate: usize,
    /// The class count if there is no background class.
    background_class: usize,
    has_objectness: u32,
    threshold_key: u32,
}

/// The activation is specialized because CUDA's `exp` needs the toolkit at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ScoreBlueprint {
    activation: ScoreActivation,
    classes_per_batch: usize,
    tile_len: usize,
}

/// Each unit computes the logarithm of the denominator of one anchor's softmax.
#[cube(launch, address_type = "dynamic")]
fn normalizer_kernel<S: Numeric>(
    scores: &[S],
    layout: &ScoreLayout,
    unit_count: usize,
    normalizers: &mut [f32],
    #[define(S)] _type: ElemType,
) {
    if ABSOLUTE_POS >= unit_count {
        terminate!();
    }
    let (image, anchor) = (ABSOLUTE_POS / layout.anchor_count, ABSOLUTE_POS % layout.anchor_count);
    let start = layout.strides.get_offset(image, anchor, layout.first_class_channel);
    let mut maximum = f32::cast_from(scores[start]);
    for class in 1..layout.class_count {
        maximum = max(maximum, f32::cast_from(scores[start + class * layout.strides.channel]));
    }
    let mut sum = 0.0f32;
    for class in 0..layout.class_count {
        sum += (f32::cast_from(scores[start + class * layout.strides.channel]) - maximum).exp();
    }
    normalizers[ABSOLUTE_POS] = maximum + sum.ln();
}

/// The greatest score key among the classes of a candidate, and the first class that has it.
#[cube]
fn find_best_class<S: Numeric>(
    scores: &[S],
    start: usize,
    stride: usize,
    first_class: usize,
    params: &ScoreParams,
    #[comptime] classes_per_batch: usize,
) -> (u32, usize) {
    let end_class = first_class + params.classes_per_candidate;
    let mut best_key = 0u32;
    let mut best_class = 0usize;
    for batch_start in range_stepped(first_class, end_class, classes_per_batch) {
        let mut values = Sequence::<S>::new();
        #[unroll]
        for i in 0..classes_per_batch {
            // A repetition of the last class is never greater than the class itself.
            values.push(scores[start + min(batch_start + i, end_class - 1) * stride]);
        }
        #[unroll]
        for i in 0..classes_per_batch {
            let class = min(batch_start + i, end_class - 1);
            let key = to_score_key(f32::cast_from(values[i]));
            let is_best = key > best_key && class != params.background_class;
            best_key = select(is_best, key, best_key);
            best_class = select(is_best, class, best_class);
        }
    }
    (best_key, best_class)
}

/// Scores one tile of anchors, for all classes or for one, and writes one run.
///
/// 1. Each unit finds the best class of its anchor, unless the objectness is too low.
/// 2. It applies the activation, which is monotonic, to that class only.
/// 3. If the score is above the threshold, it appends an entry to a list in shared memory.
/// 4. The cube sorts the list, which is usually short, and stores it.
#[cube(launch, address_type = "dynamic")]
fn score_kernel<S: Numeric>(
    scores: &[S],
    normalizers: &[f32],
    layout: &ScoreLayout,
    params: &ScoreParams,
    runs: &mut [Entry],
    #[comptime] blueprint: ScoreBlueprint,
    #[define(S)] _type: ElemType,
) {
    let (run, unit) = (CUBE_POS, UNIT_POS as usize);
    if run >= params.run_count {
        terminate!();
    }
    let mut entries = Shared::<[Entry]>::new_slice(comptime!(blueprint.tile_len));
    let counter = Shared::<[Atomic<u32>]>::new_slice(1usize);
    if unit == 0 {
        counter[0].store(0);
    }
    sync_cube();

    let anchor = run % params.tile_count * comptime!(blueprint.tile_len) + unit;
    let group = run / params.tile_count;
    let (image, first_class) =
        (group / params.candidates_per_anchor, group % params.candidates_per_anchor);
    let strides = &layout.strides;
    if anchor < layout.anchor_count {
        let mut objectness = 1.0f32;
        let mut is_object = true;
        if params.has_objectness != 0 {
            objectness =
                f32::cast_from(scores[strides.get_offset(image, anchor, OBJECTNESS_CHANNEL)]);
            if comptime!(blueprint.activation != ScoreActivation::Identity) {
                objectness = compute_sigmoid(objectness);
            }
            is_object = to_score_key(objectness) > params.threshold_key;
        }
        if is_object {
            let (class_key, class) = find_best_class::<S>(
                scores,
                strides.get_offset(image, anchor, layout.first_class_channel),
                strides.channel,
                first_class,
                params,
                comptime!(blueprint.classes_per_batch),
            );
            let mut score = from_score_key(class_key);
            if comptime!(blueprint.activation == ScoreActivation::Sigmoid) {
                score = compute_sigmoid(score);
            } else if comptime!(blueprint.activation == ScoreActivation::Softmax) {
                score = (score - normalizers[image * layout.anchor_count + anchor]).exp();
            }
            // A product with 1 could flush a subnormal score to zero.
            let key = to_score_key(select(params.has_objectness != 0, score * objectness, score));
            if class_key != INVALID_SCORE_KEY && key > params.threshold_key {
                let mut entry = Entry::new(key);
                entry.insert(1usize, (anchor * layout.class_count + class) as u32 ^ u32::MAX);
                entries[counter[0].fetch_add(1) as usize] = entry;
            }
        }
    }
    sync_cube();

    let len = counter[0].load() as usize;
    sort_blocks::<Const<2>>(&mut entries, len, len);
    let header = run * (params.capacity + 1);
    if unit == 0 {
        runs[header] = Entry::new(len as u32);
    }
    if unit < len {
        runs[header + 1 + unit] = entries[unit];
    }
}
