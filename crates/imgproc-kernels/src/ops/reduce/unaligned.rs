//! Contiguous runs that do not start or end on a vector boundary, such as rows of an odd width.
//!
//! The *body* of a run is a fixed number of aligned vectors, from the first vector boundary in the
//! run. The *head* before it and the *tail* after it are read with scalar loads.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::primitives::view::{Axes, AxesLaunch};

/// The number of aligned vectors that a run of `run_len` values contains at any alignment.
pub fn count_body_vectors(run_len: usize, lane_count: usize) -> usize {
    run_len.saturating_sub(lane_count - 1) / lane_count
}

/// The kernel argument for the `run_count` runs of an output group, whose offsets are `run_axes`.
pub fn bind_unaligned_runs(
    run_axes: AxesLaunch,
    run_count: usize,
    run_len: usize,
    lane_count: usize,
) -> UnalignedRunsLaunch {
    let body_len = count_body_vectors(run_len, lane_count) * lane_count;
    // Aligned layouts also pass this argument, and a divisor must not be zero.
    UnalignedRunsLaunch {
        run_axes,
        scalar_count: run_count * (run_len - body_len),
        run_len,
        body_len,
        body_len_divisor: body_len.max(1),
        scalars_per_run_divisor: (run_len - body_len).max(1),
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct UnalignedRuns {
    run_axes: Axes,
    /// The number of head and tail values in an output group.
    pub scalar_count: usize,
    run_len: usize,
    body_len: usize,
    body_len_divisor: FastDivmod<usize>,
    scalars_per_run_divisor: FastDivmod<usize>,
}

#[cube]
fn get_head_len(run_offset: usize, #[comptime] lane_count: usize) -> usize {
    (lane_count - run_offset % lane_count) % lane_count
}

#[cube]
impl UnalignedRuns {
    /// The buffer offset and the pixel index of head or tail value `index` of the output group at
    /// `group_offset`.
    pub fn locate_scalar(
        &self,
        group_offset: usize,
        index: usize,
        #[comptime] lane_count: usize,
    ) -> (usize, usize) {
        let (run, scalar) = self.scalars_per_run_divisor.div_mod(index);
        let run_offset = group_offset + self.run_axes.get_offset(run);
        let is_in_head = scalar < get_head_len(run_offset, lane_count);
        let index_in_run = select(is_in_head, scalar, scalar + self.body_len);
        (run_offset + index_in_run, run * self.run_len + index_in_run)
    }

    /// The pixel index of body value `index` of the output group at `group_offset`.
    pub fn locate_body_value(
        &self,
        group_offset: usize,
        index: usize,
        #[comptime] lane_count: usize,
    ) -> usize {
        let (run, index_in_body) = self.body_len_divisor.div_mod(index);
        let head_len = get_head_len(group_offset + self.run_axes.get_offset(run), lane_count);
        run * self.run_len + head_len + index_in_body
    }
}
