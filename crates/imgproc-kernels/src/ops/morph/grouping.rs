//! Which stages of a plan share a launch. Like kernel selection, this is a pure function.

use imgproc_plan::Layout;
use imgproc_plan::ops::morph::{Method, MorphPlan, Stage};

use super::epilogue::Epilogue;
use super::lines::{MAX_LINES_SIDE, RUN_LEN};
use super::registers::{count_carried_values, get_max_channel_count};

/// At 15 the registers and lines kernels are equally fast, and at 21 the lines kernel is 15% faster.
pub const MAX_REGISTERS_RECT_SIDE: usize = 17;

/// The lines kernel processes one channel at a time, and so wastes the rest of each cache line.
const MAX_LINES_CHANNEL_COUNT: usize = 4;

/// The number of partial maxima of fused stages. With its window, a unit then uses all its registers.
const MAX_CARRIED_COUNT: usize = 100;

/// With a fused subtraction, spilling some registers is faster than loading a third image.
const MAX_CARRIED_COUNT_WITH_SUBTRACTION: usize = 160;

/// The same for interleaved channels, whose loads take more registers.
const MAX_CARRIED_COUNT_WITH_INTERLEAVED_SUBTRACTION: usize = 128;

/// These bound the size and the compile time of a fused program that carries few values.
const MAX_FUSED_STAGE_COUNT: usize = 8;
const MAX_FUSED_HORIZONTAL_RADIUS: usize = 16;

/// A plan on an input of a known layout.
pub struct MorphProblem<'a> {
    pub plan: &'a MorphPlan,
    pub layout: &'a Layout,
    /// The size of one stored value.
    pub value_bytes: usize,
}

impl MorphProblem<'_> {
    /// Whether one launch can compute `stages` and the second result of `epilogue`.
    pub fn can_fuse_subtraction(&self, stages: &[Stage], epilogue: Epilogue) -> bool {
        let max_carried_count = match self.layout.channels.len {
            1 => MAX_CARRIED_COUNT_WITH_SUBTRACTION,
            _ => MAX_CARRIED_COUNT_WITH_INTERLEAVED_SUBTRACTION,
        };
        self.can_fuse(stages, epilogue, max_carried_count) && !self.should_transpose(&stages[0])
    }

    /// Whether `stage` is faster as a vertical line and then a transposed horizontal line.
    pub fn should_transpose(&self, stage: &Stage) -> bool {
        let (footprint, channel_count) = (&stage.footprint, self.layout.channels.len);
        // Otherwise the output would have padding between its pixels.
        let can_transpose = self.layout.has_dense_rows() && channel_count.is_multiple_of(RUN_LEN);
        // Scalar loads of bytes cost more than a second launch. Those of floats cost slightly less.
        let needs_scalar_byte_loads = || {
            self.value_bytes == 1
                && channel_count
                    > get_max_channel_count(&self.plan.create_pass(vec![stage.clone()]))
        };
        (can_transpose && footprint.is_rect() && self.plan.method.is_none())
            && (footprint.max_side() > MAX_REGISTERS_RECT_SIDE || needs_scalar_byte_loads())
    }

    /// One vertical or horizontal line for each launch, for stages that should be transposed.
    pub fn separate_stages(&self, stages: &[Stage]) -> Vec<Vec<Stage>> {
        // The vertical line is first, so that the horizontal one processes only the output's rows.
        let lines = stages.iter().flat_map(|stage| stage.separate_axes().into_iter().rev());
        let parts = lines.flat_map(|line| self.plan.decompose_stage(&line, MAX_LINES_SIDE));
        parts.map(|part| vec![part]).collect()
    }

    /// The stages of each launch, with as many fused as possible.
    pub fn group_stages(&self, stages: &[Stage]) -> Vec<Vec<Stage>> {
        let (max_side, max_carried_count) = match (self.layout.channels.len, self.value_bytes) {
            // Fused stages would load these bytes as scalars, which costs more than a second launch.
            (2..=MAX_LINES_CHANNEL_COUNT, 1) => (MAX_LINES_SIDE, 0),
            (..=MAX_LINES_CHANNEL_COUNT, _) => (MAX_LINES_SIDE, MAX_CARRIED_COUNT),
            _ => (MAX_REGISTERS_RECT_SIDE, MAX_CARRIED_COUNT),
        };
        let mut groups: Vec<Vec<Stage>> = Vec::new();
        for stage in stages.iter().flat_map(|stage| self.plan.decompose_stage(stage, max_side)) {
            let can_append = |group: &[Stage]| {
                let stages = [group, std::slice::from_ref(&stage)].concat();
                self.can_fuse(&stages, Epilogue::None, max_carried_count)
            };
            match groups.last_mut() {
                Some(group) if can_append(group) => group.push(stage),
                _ => groups.push(vec![stage]),
            }
        }
        groups
    }

    /// Whether the registers kernel can compute `stages` and `epilogue` in one launch. A fused stage
    /// ignores out-of-bounds pixels, so the border must make no difference to it.
    fn can_fuse(&self, stages: &[Stage], epilogue: Epilogue, max_carried_count: usize) -> bool {
        let (plan, pass) = (self.plan, self.plan.create_pass(stages.to_vec()));
        let is_fusable = |stage: &Stage| {
            plan.is_border_redundant(stage)
                && Method::Registers.supports_footprint(&stage.footprint)
        };
        plan.method.is_none_or(|method| method == Method::Registers)
            && stages.iter().all(is_fusable)
            && stages.len() <= MAX_FUSED_STAGE_COUNT
            && pass.radius()[1] <= MAX_FUSED_HORIZONTAL_RADIUS
            && count_carried_values(&pass, epilogue) <= max_carried_count
    }
}
