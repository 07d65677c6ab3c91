//! Kernel selection for preprocessing.

use imgproc_plan::ops::preprocess::PreprocessPlan;
use imgproc_plan::ops::resize::Step;

use crate::device::DeviceLimits;
use crate::device::launch::{FULL_OCCUPANCY_UNIT_COUNT, MAX_WGPU_LOOP_ITERATIONS};

/// The number of output rows that a unit of either kernel accumulates at once.
const PENDING_ROW_COUNT: usize = 4;

/// Adjacent strips both read the rows of three outputs. Longer strips leave too few cubes for small
/// outputs: on an H200, 32 rows take from 6% less to 50% more time.
const MAX_STRIP_LEN: usize = 16;

/// With patches or a colored border, an H200 takes 8 to 18% less time than with `MAX_STRIP_LEN`.
const MAX_SPECIAL_OUTPUT_STRIP_LEN: usize = 8;

/// For shrinking, the overlap is 2 with a bilinear filter and 4 with a bicubic one. The gather kernel
/// then computes the horizontal pass of a row 1.25 and 1.75 times. With more than `PENDING_ROW_COUNT`,
/// the streaming kernel repeats it as well.
const STREAMING_OVERLAPS: std::ops::Range<f64> = 2.5..4.5;

/// What kernel selection needs to know about a plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PreprocessProblem {
    /// Whether the plan has patches, gray output or a colored border.
    pub needs_streaming: bool,
    /// The number of output pixels of all frames.
    pub pixel_count: usize,
    /// The mean number of output rows that read a source row.
    pub row_overlap: f64,
    /// The maximum height and width of a window.
    pub max_window_size: [usize; 2],
}

impl PreprocessProblem {
    /// The problem that `plan` poses with its `steps`.
    pub fn new(plan: &PreprocessPlan, steps: &[Step]) -> Self {
        let (mut tap_count, mut row_count, mut max_window_size) = (0, 0, [0; 2]);
        for Step { rows, columns, .. } in steps {
            tap_count += rows.windows().map(|window| window.weights.len()).sum::<usize>();
            row_count += rows.span(0..rows.output_len()).len();
            max_window_size[0] = rows.max_window_len().max(max_window_size[0]);
            max_window_size[1] = columns.max_window_len().max(max_window_size[1]);
        }
        let count_pixels = |&index: &usize| steps[index].output_size().iter().product::<usize>();
        Self {
            needs_streaming: !plan.has_color_images() || plan.border_color().is_some(),
            pixel_count: plan.step_indices().iter().map(count_pixels).sum(),
            row_overlap: tap_count as f64 / row_count.max(1) as f64,
            max_window_size,
        }
    }

    /// An upper bound on the loop iterations of one unit of the streaming kernel. It reads blocks of
    /// 4 × 4 pixels, YUV can add a row at both ends of a window, and each loop has an exit test.
    fn count_iterations(&self, strip_len: usize) -> usize {
        let [height, width] = self.max_window_size;
        (strip_len * (height + 2)).div_ceil(4) * (width.div_ceil(4) + 3) + strip_len
    }
}

/// A kernel for preprocessing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PreprocessAlgorithm {
    /// A unit computes four rows of a color image.
    Gather,
    /// A unit computes a strip of rows, and reads each source row once. It supports every plan.
    Streaming {
        /// The number of rows in a strip, which is at least 1.
        strip_len: usize,
    },
}

/// The fastest algorithm that supports `problem`.
pub fn select_preprocess_algorithm(
    problem: &PreprocessProblem,
    limits: &DeviceLimits,
) -> PreprocessAlgorithm {
    let rows_per_unit = (problem.pixel_count / FULL_OCCUPANCY_UNIT_COUNT).next_power_of_two();
    let max_strip_len =
        if problem.needs_streaming { MAX_SPECIAL_OUTPUT_STRIP_LEN } else { MAX_STRIP_LEN };
    let mut strip_len = rows_per_unit.clamp(PENDING_ROW_COUNT, max_strip_len);
    while limits.is_wgpu
        && strip_len > 1
        && problem.count_iterations(strip_len) > MAX_WGPU_LOOP_ITERATIONS
    {
        strip_len /= 2;
    }
    let is_faster =
        strip_len > PENDING_ROW_COUNT && STREAMING_OVERLAPS.contains(&problem.row_overlap);
    match problem.needs_streaming || is_faster {
        true => PreprocessAlgorithm::Streaming { strip_len },
        false => PreprocessAlgorithm::Gather,
    }
}

#[cfg(test)]
mod tests {
    use imgproc_plan::ops::preprocess::{FrameSet, OutputChannels, PreprocessOptions};
    use imgproc_plan::ops::resize::{Filter, ResizeOptions, Target};

    use super::PreprocessAlgorithm::{Gather, Streaming};
    use super::*;

    #[test]
    fn select_preprocess_algorithm_streams_large_bicubic_batches_and_gray() {
        use Filter::{Bicubic, Bilinear, Lanczos3};
        use OutputChannels::{Color, Gray};
        let stream = |strip_len| Streaming { strip_len };
        for (frame_count, side, filter, channels, expected) in [
            (32, 224, Bilinear, Color, Gather),
            (32, 224, Lanczos3, Color, Gather),
            (1, 224, Bicubic, Color, Gather),
            (32, 224, Bicubic, Color, stream(16)),
            (32, 768, Bicubic, Color, stream(16)),
            (1, 224, Bilinear, Gray, stream(4)),
        ] {
            let target = Target::Size([side; 2]);
            let resize = ResizeOptions { target, filter, ..Default::default() };
            let frames = FrameSet::from_stacked([frame_count, 1080, 1920, 3]).unwrap();
            let options = PreprocessOptions { resize, channels, ..Default::default() };
            let plan = options.plan(frames.into()).unwrap();
            let problem = PreprocessProblem::new(&plan, &plan.build_steps());
            for limits in &DeviceLimits::PROFILES {
                assert_eq!(select_preprocess_algorithm(&problem, limits), expected, "{problem:?}");
            }
        }
    }

    #[test]
    fn select_preprocess_algorithm_fits_loop_limit_for_largest_windows() {
        for max_window_size in [[26_210, 1], [358, 358], [1, 26_210], [4000, 28]] {
            let (pixel_count, row_overlap) = (1 << 30, 4.0);
            let problem = PreprocessProblem {
                needs_streaming: true,
                pixel_count,
                row_overlap,
                max_window_size,
            };
            let algorithm = select_preprocess_algorithm(&problem, &DeviceLimits::WEBGPU_MINIMUM);
            let Streaming { strip_len } = algorithm else { panic!("{algorithm:?}") };
            assert!(problem.count_iterations(strip_len) <= MAX_WGPU_LOOP_ITERATIONS, "{problem:?}");
        }
    }
}
