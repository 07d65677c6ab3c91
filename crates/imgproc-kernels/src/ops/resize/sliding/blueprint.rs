//! The compile-time and run-time arguments of the sliding-window kernel.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_plan::ops::resize::Rounding;

use super::sample_run::{LANE_COUNT, SampleRun};
use crate::primitives::load::VectorFormat;

/// 64 and 256 were no faster.
pub const UNITS_PER_CUBE: usize = 128;

/// What a unit keeps in registers. Kernel selection chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneLayout {
    /// The values of an output row that a unit computes.
    pub lane_count: usize,
    /// If this is above 1, the lanes are channels of one pixel, and have the same weights.
    pub lanes_per_load: usize,
    /// The padded length of a vertical window.
    pub vertical_tap_count: usize,
    pub run: SampleRun,
    /// Whether values are copied without arithmetic.
    pub is_copy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlidingBlueprint {
    pub lane_count: usize,
    /// The number of rows of a batch that are loaded: all, unless the source has only one row.
    pub batch_len: usize,
    pub vertical_tap_count: usize,
    /// The number of slices whose weighted sum is the image of a unit, or 0 unless it is a volume's.
    pub depth_tap_count: usize,
    pub run: SampleRun,
    pub is_copy: bool,
    /// The distance between the samples of a run, if it is small and they need no clamping.
    pub pixel_stride: Option<usize>,
    /// Whether the lanes are adjacent pixels in one of several interleaved channels, instead of
    /// adjacent values. They then share a run, but are stored one by one.
    pub has_strided_lanes: bool,
    pub load_format: VectorFormat,
    /// Whether the input cannot hold an infinity or NaN.
    pub is_always_finite: bool,
    pub has_out_of_bounds: bool,
    /// Whether the lanes are u8 values that are stored as one word, on a device without u8.
    pub is_output_packed: bool,
    /// The number of its strip's records that each unit copies to shared memory.
    pub records_per_unit: usize,
    pub rounding: Rounding,
    /// The type to which `rounding` rounds and clamps.
    pub rounded_elem: ElemType,
}

impl SlidingBlueprint {
    /// The number of lanes that have their own weights.
    pub fn pixel_count(self) -> usize {
        self.lane_count / self.load_format.lanes
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct SlidingParams {
    pub strip_count: FastDivmod<usize>,
    pub records_per_strip: usize,
    pub batches_per_strip: usize,
    pub vectors_per_row: FastDivmod<usize>,
    pub channel_count_divisor: FastDivmod<usize>,
    pub channel_count: usize,
    pub image_count: usize,
    pub output_height: usize,
    pub output_row_len: usize,
    /// The distance between rows, in items of the output buffer.
    pub output_pitch: usize,
    pub last_source_column: usize,
    /// `SlidingBlueprint::run.len`, for a loop that must not be unrolled.
    pub run_len: usize,
    pub fill: f32,
    /// The index in the row table of the depth's records: a slice and its weight for each tap.
    pub first_depth_record: usize,
    pub output_depth: usize,
    pub slice_stride: usize,
}

#[cube]
impl SlidingParams {
    /// The first pixel and the channel of a vector with strided lanes.
    pub fn locate_strided_vector(&self, vector_index: usize) -> (usize, usize) {
        let (pixel_group, channel) = self.channel_count_divisor.div_mod(vector_index);
        (pixel_group * LANE_COUNT, channel)
    }
}
