//! Kernel selection for crops.

use imgproc_plan::ops::preprocess::crops::{CropPlan, WindowBounds};

use crate::device::DeviceLimits;
use crate::device::launch::MAX_WGPU_LOOP_ITERATIONS;

pub(super) const UNITS_PER_CUBE: usize = 128;

/// Up to this many source pixels per output, the horizontal loop reads one tap per iteration. A
/// unit reads up to 4 times the pixels of one output, so beyond this it nears the loop limit of wgpu.
const MAX_ROLLED_FOOTPRINT: usize = 1 << 14;

/// What kernel selection needs to know about crops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CropProblem {
    /// The maximum number of source pixels of one output.
    pub max_footprint: usize,
    /// The bounds on the filter windows of all boxes.
    pub window_bounds: WindowBounds,
}

impl CropProblem {
    /// The problem that `plan` poses.
    pub fn new(plan: &CropPlan) -> Self {
        Self { max_footprint: plan.max_footprint(), window_bounds: plan.window_bounds }
    }
}

/// How the crops kernel divides its work. In all variants a unit computes one column of outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CropAlgorithm {
    /// A unit computes 4 rows, which share the horizontal pass.
    RowGroup,
    /// The same, with 8 taps in each iteration of the horizontal loop.
    UnrolledRowGroup,
    /// A unit computes 1 row, with 8 taps in each iteration. It stays within the loop limit for
    /// every window that a plan accepts.
    UnrolledSingleRow,
}

impl CropAlgorithm {
    /// All algorithms.
    pub const ALL: [Self; 3] = [Self::RowGroup, Self::UnrolledRowGroup, Self::UnrolledSingleRow];

    pub(super) fn rows_per_unit(self) -> usize {
        if self == Self::UnrolledSingleRow { 1 } else { 4 }
    }

    pub(super) fn taps_per_iteration(self) -> usize {
        if self == Self::RowGroup { 1 } else { 8 }
    }

    /// The number of units that are launched for a crop of this size.
    pub(super) fn get_units_per_crop(self, [height, width]: [usize; 2]) -> usize {
        let unit_count = height.div_ceil(self.rows_per_unit()) * width;
        // Units that run in lockstep share one loop counter, so a tall window and a wide window in
        // one cube would add up.
        match self {
            Self::UnrolledSingleRow => unit_count.next_multiple_of(UNITS_PER_CUBE),
            _ => unit_count,
        }
    }

    /// Whether the algorithm gives the right result for `problem` on a device with `limits`.
    pub fn supports_problem(self, problem: &CropProblem, limits: &DeviceLimits) -> bool {
        let WindowBounds { size, row_step } = problem.window_bounds;
        // See `WindowBounds` for why the actual values can be 1.5 times as large.
        let add_margin = |len: usize| len + len.div_ceil(2);
        let bounds = WindowBounds { size: size.map(add_margin), row_step: add_margin(row_step) };
        !limits.is_wgpu
            || self == Self::UnrolledSingleRow
            || self.count_iterations(bounds) <= MAX_WGPU_LOOP_ITERATIONS
    }

    /// The loop iterations of one unit. The exit test of each loop counts as one.
    fn count_iterations(self, bounds: WindowBounds) -> usize {
        let WindowBounds { size: [height, width], row_step } = bounds;
        let row_count = height + (self.rows_per_unit() - 1) * row_step;
        (row_count + 1) * (width.div_ceil(self.taps_per_iteration()) + 2)
    }
}

/// The fastest algorithm that supports `problem`.
pub fn select_crop_algorithm(problem: &CropProblem, limits: &DeviceLimits) -> CropAlgorithm {
    let is_supported = |algorithm: CropAlgorithm| algorithm.supports_problem(problem, limits);
    if problem.max_footprint <= MAX_ROLLED_FOOTPRINT && is_supported(CropAlgorithm::RowGroup) {
        CropAlgorithm::RowGroup
    } else if is_supported(CropAlgorithm::UnrolledRowGroup) {
        CropAlgorithm::UnrolledRowGroup
    } else {
        CropAlgorithm::UnrolledSingleRow
    }
}

#[cfg(test)]
mod tests {
    use imgproc_plan::Result;
    use imgproc_plan::ops::preprocess::crops::{BoxFormat, CropOptions, Fit};
    use imgproc_plan::ops::preprocess::{FrameSet, PreprocessOptions};

    use super::*;

    /// The problem for one box that covers a frame of `[height, width]`.
    fn create_problem(
        [height, width]: [usize; 2],
        size: [usize; 2],
        antialias: bool,
    ) -> Result<CropProblem> {
        let (boxes, fit, antialias) = (BoxFormat::Yxhw, Fit::Stretch, Some(antialias));
        let options = CropOptions { size, boxes, fit, antialias, filter: None, unclipped: false };
        let frames = FrameSet::from_stacked([1, height, width, 3])?.into();
        let read_boxes = || vec![0.0, 0.0, height as f32, width as f32];
        let plan = options.plan(frames, 1, &PreprocessOptions::default(), read_boxes)?;
        Ok(CropProblem::new(&plan))
    }

    #[test]
    fn select_crop_algorithm_follows_window_size_and_loop_limit() {
        use CropAlgorithm::*;
        for (frame_size, size, antialias, expected) in [
            ([1080, 1920], [224, 224], true, [RowGroup; 2]),
            ([2160, 3840], [48, 320], true, [RowGroup; 2]),
            ([1000, 1000], [10, 10], true, [UnrolledRowGroup; 2]),
            ([1424, 712], [8, 4], true, [UnrolledRowGroup, UnrolledSingleRow]),
            ([32_000, 1], [4, 1], true, [RowGroup, UnrolledSingleRow]),
            ([100_000, 2], [4, 2], false, [RowGroup, UnrolledSingleRow]),
        ] {
            let problem = create_problem(frame_size, size, antialias).unwrap();
            let actual = [DeviceLimits::H100, DeviceLimits::WEBGPU_MINIMUM]
                .map(|limits| select_crop_algorithm(&problem, &limits));
            assert_eq!(actual, expected, "{frame_size:?} to {size:?}");
        }
    }

    #[test]
    fn select_crop_algorithm_fits_webgpu_minimum_for_every_accepted_window() {
        let limits = DeviceLimits::WEBGPU_MINIMUM;
        assert!(UNITS_PER_CUBE <= limits.max_units_per_cube);
        let sides = || std::iter::successors(Some(1), |side| Some(side + side / 8 + 1)).take(80);
        let mut accepted_count = 0;
        for frame_size in sides().flat_map(|height| sides().map(move |width| [height, width])) {
            for (size, antialias) in [([1, 1], true), ([4, 1], true), ([4, 4], false)] {
                let Ok(problem) = create_problem(frame_size, size, antialias) else { continue };
                let algorithm = select_crop_algorithm(&problem, &limits);
                let iteration_count = algorithm.count_iterations(problem.window_bounds);
                assert!(iteration_count <= MAX_WGPU_LOOP_ITERATIONS, "{problem:?}: {algorithm:?}");
                accepted_count += 1;
            }
        }
        assert!(accepted_count > 10_000, "{accepted_count}");
    }
}
