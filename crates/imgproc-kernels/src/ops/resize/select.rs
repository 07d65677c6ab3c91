//! Kernel selection: pure functions of a problem and the device limits.

use imgproc_plan::Taps;
use imgproc_plan::ops::resize::{ResizePlan, Rounding, Step, VolumeResizePlan};

use super::gather::LoadMode;
use super::problem::{InputFormat, MAX_PIXEL_CHANNELS, ResizeProblem};
use super::shared_tile::SharedTileBlueprint;
use super::sliding::{LANE_COUNT, LaneLayout, SampleRun};
use crate::device::DeviceLimits;
use crate::device::launch::MAX_WGPU_LOOP_ITERATIONS;
use crate::device::types::{F32, F64, I16, U8, U16};
use crate::primitives::load::VectorFormat;

/// Each vertical tap costs one register for each lane.
const MAX_TAP_COUNT: usize = 16;

/// With more taps, loading four f32 channels at once was up to 20% slower than the alternatives.
const MAX_TAP_COUNT_F32_CHANNELS: usize = 4;

/// With one lane, longer windows fit. On many channels that is up to twice as fast as the gather
/// kernel.
const MAX_TAP_COUNT_ONE_LANE: usize = 32;

/// Up to this, one lane is 20% faster than the shared-tile kernel where that cannot load vectors.
const MAX_TAP_COUNT_UNALIGNED: usize = 8;

/// Up to this, one lane is up to twice as fast as the gather kernel on planar u8.
const MAX_TAP_COUNT_U8: usize = 10;

/// Rows of up to this many pixels leave most unit groups of the shared-tile kernel idle.
const MAX_NARROW_WIDTH: usize = 32;

/// With more taps, that kernel is still up to 45% faster on such rows where it can load vectors.
const MAX_TAP_COUNT_NARROW: usize = 6;

/// Strided lanes pad a row to whole vectors of pixels, which from this width adds under a quarter.
const MIN_STRIDED_LANES_WIDTH: usize = 3 * LANE_COUNT;

/// These bound the registers and the compile time of the sliding-window kernel on volumes. They
/// allow tricubic enlarging.
const MAX_DEPTH_TAP_COUNT: usize = 4;
const MAX_LOADS_PER_ROW: usize = 32;

/// A resize kernel, for [`resize_with_kernel`](super::resize_with_kernel). None supports f64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResizeKernel {
    /// For copies of any dtype, and for windows that fit in registers.
    SlidingWindow,
    /// For floats and 16-bit integers in dense rows, with at most four interleaved channels.
    SharedTile,
    /// For floats, u8, u16 and i16 with any strides and any windows.
    Gather,
}

/// A kernel with its compile-time configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResizeAlgorithm {
    SlidingWindow(LaneLayout),
    SharedTile(SharedTileBlueprint),
    Gather(LoadMode),
}

/// The fastest algorithm for `problem`.
pub fn select_resize_algorithm(problem: &ResizeProblem, limits: &DeviceLimits) -> ResizeAlgorithm {
    [ResizeKernel::SlidingWindow, ResizeKernel::SharedTile, ResizeKernel::Gather]
        .into_iter()
        .find_map(|kernel| configure_kernel(kernel, problem, limits))
        .expect("a plan only copies values that are labels")
}

/// From this radius, two passes of the convolution kernel are faster than one of another kernel: by 27%
/// on planar f32, and by 9% on interleaved RGB.
const MIN_CONVOLUTION_RADIUS: usize = 8;

/// A smaller image leaves over half of a cube of that kernel idle.
const MIN_CONVOLUTION_SIDE: usize = 32;

/// Whether `plan` is a blur that is fastest on the convolution kernel. That kernel reads and writes
/// each interleaved channel separately.
pub fn prefers_convolution(plan: &ResizePlan, input: InputFormat) -> bool {
    plan.get_blur_radii()
        .is_some_and(|[vertical, horizontal]| vertical.max(horizontal) >= MIN_CONVOLUTION_RADIUS)
        && input.channel_count <= MAX_PIXEL_CHANNELS
        && plan.source_size().iter().all(|&side| side >= MIN_CONVOLUTION_SIDE)
}

/// The scratch memory of a resize, as a multiple of the larger of its input and its output.
const MAX_SCRATCH_RATIO: usize = 2;

/// Less scratch memory than this does not justify the further launches of slabs.
const MIN_SCRATCH_BYTES_FOR_SLABS: usize = 16 << 20;

/// The number of output slices to compute at once, if the f32 intermediate of `volume_count` u8 volumes
/// would exceed the bound on scratch memory. That of a wider type cannot.
pub fn select_slab_depth(
    plan: &VolumeResizePlan,
    volume_count: usize,
    limits: &DeviceLimits,
) -> Option<usize> {
    let [(depth, area), (output_depth, output_area)] = [plan.source_size(), plan.output_size()]
        .map(|[depth, height, width]| (depth, volume_count * height * width));
    let max_bytes = (MAX_SCRATCH_RATIO * (depth * area).max(output_depth * output_area))
        .max(MIN_SCRATCH_BYTES_FOR_SLABS);
    let intermediate_bytes = F32.size() * (output_depth * area).min(depth * output_area);
    // The slabs of two volumes must not share a word of the output.
    if intermediate_bytes <= max_bytes
        || output_area < 4 * volume_count
        || !plan.list_steps()[0].is_output_f32
    {
        return None;
    }
    // The output of a slab may be stored unpacked first.
    let bytes_per_slice =
        F32.size() * area + (limits.get_storage_type(U8).size() + 1) * output_area;
    let slab_count = output_depth.div_ceil((max_bytes / bytes_per_slice).max(1));
    Some(output_depth.div_ceil(slab_count))
}

/// One pass over a volume loads each slice again for each output slice that it contributes to. On an
/// H200, it is about as fast as two passes if it loads twice the size of the input and the output.
const MAX_VOLUME_LOAD_RATIO: f64 = 2.0;

/// The layout of the sliding-window kernel with which it also resamples the `depth` of volumes, if
/// that is faster than a second pass. `problem` is that of the slices.
pub fn select_volume_layout(
    problem: &ResizeProblem,
    depth: &Taps,
    limits: &DeviceLimits,
) -> Option<LaneLayout> {
    let (Step { rows, columns, .. }, tap_count) =
        (problem.step, depth.max_window_len().next_power_of_two());
    let (area, output_area) =
        (rows.source_len() * columns.source_len(), rows.output_len() * columns.output_len());
    let moved_count = (depth.source_len() * area + depth.output_len() * output_area) as f64;
    let loaded_count = (depth.output_len() * tap_count) as f64 * area as f64;
    let is_supported = problem.input.channel_count == 1
        && problem.input.elem != F64
        && tap_count <= MAX_DEPTH_TAP_COUNT
        && loaded_count <= MAX_VOLUME_LOAD_RATIO * moved_count
        && depth
            .entries()
            .all(|window| !window.weights.is_empty() && !window.weights.contains(&0.0));
    let layout = select_lane_layout(problem, limits).filter(|_| is_supported)?;
    let load_count = tap_count * layout.run.get_sample_count(layout.lane_count);
    (load_count <= MAX_LOADS_PER_ROW && (!layout.is_copy || depth.only_copies())).then_some(layout)
}

/// The configuration of `kernel` for `problem`, if the kernel supports it.
pub fn configure_kernel(
    kernel: ResizeKernel,
    problem @ &ResizeProblem { step, input, source_elem, .. }: &ResizeProblem,
    limits: &DeviceLimits,
) -> Option<ResizeAlgorithm> {
    let is_interpolable = input.elem.is_float() || matches!(input.elem, U8 | U16 | I16);
    match kernel {
        _ if input.elem == F64 => None,
        ResizeKernel::SlidingWindow => {
            select_lane_layout(problem, limits).map(ResizeAlgorithm::SlidingWindow)
        }
        ResizeKernel::SharedTile => {
            // Its vertical pass is first, and it stores single values, which u8 cannot everywhere.
            let supports_rounding = step.rounding == Rounding::Never
                || (step.rounding == Rounding::Once && source_elem != U8);
            (input.has_dense_pixels() && is_interpolable && input.elem != U8 && supports_rounding)
                .then(|| ResizeAlgorithm::SharedTile(SharedTileBlueprint::new(input.elem, limits)))
        }
        ResizeKernel::Gather => is_interpolable.then(|| {
            ResizeAlgorithm::Gather(LoadMode::select(std::slice::from_ref(step), input, limits))
        }),
    }
}

/// The fastest layout of the sliding-window kernel, unless another kernel is faster.
fn select_lane_layout(problem: &ResizeProblem, limits: &DeviceLimits) -> Option<LaneLayout> {
    let ResizeProblem { step, input, output_elem, .. } = *problem;
    let (columns, width) = (&step.columns, step.columns.output_len());
    let copy_layout = LaneLayout {
        lane_count: if width * input.channel_count < LANE_COUNT { 1 } else { LANE_COUNT },
        lanes_per_load: 1,
        vertical_tap_count: 1,
        run: SampleRun { len: 1, is_shared: false },
        is_copy: true,
    };
    if step.only_copies() && input.elem == output_elem {
        return Some(copy_layout);
    }

    let vertical_tap_count = step.rows.max_window_len().max(1).next_multiple_of(2);
    let run = SampleRun::per_lane(columns);
    let layout = LaneLayout { vertical_tap_count, run, is_copy: false, ..copy_layout };
    let max_tap_count = vertical_tap_count.max(run.len);
    // If the width shrinks, the loads of consecutive units are far apart, for every tap.
    let is_scattered = input.has_dense_pixels() && width < columns.source_len();
    if !is_scattered && max_tap_count <= get_max_tap_count_for_channel_loads(input, limits) {
        return Some(LaneLayout { lanes_per_load: LANE_COUNT, ..layout });
    }

    let is_planar = input.channel_count == 1 && layout.lane_count == LANE_COUNT;
    // Strided lanes store single values, and some devices store u8 only as whole words.
    let supports_strided_lanes =
        input.elem != U8 && !is_scattered && width >= MIN_STRIDED_LANES_WIDTH;
    let fits_registers = |run: SampleRun| {
        run.get_sample_count(LANE_COUNT) <= LANE_COUNT * if is_scattered { 2 } else { 6 }
    };
    let can_share_run = is_planar || (supports_strided_lanes && !fits_registers(run));
    let run = if can_share_run { run.share_if_cheaper(columns) } else { run };
    if vertical_tap_count <= MAX_TAP_COUNT && fits_registers(run) {
        return Some(LaneLayout { run, ..layout });
    }
    // One lane is bound by its loads, so its run is not rounded up to reduce kernel variants.
    let run = SampleRun { len: columns.max_window_len().max(1), is_shared: false };
    let one_lane_layout = LaneLayout { lane_count: 1, run, ..layout };
    (max_tap_count <= get_max_tap_count_for_one_lane(columns, input)).then_some(one_lane_layout)
}

/// The longest window for which one load reads several channels of a pixel.
fn get_max_tap_count_for_channel_loads(input: InputFormat, limits: &DeviceLimits) -> usize {
    let has_vectors = input.channel_count.is_multiple_of(LANE_COUNT)
        && input.has_aligned_rows
        && VectorFormat::supports_lane_count(limits, input.elem, LANE_COUNT);
    match input.elem {
        _ if !has_vectors => 0,
        F32 => MAX_TAP_COUNT_F32_CHANNELS,
        _ => MAX_TAP_COUNT,
    }
}

fn get_max_tap_count_for_one_lane(columns: &Taps, input: InputFormat) -> usize {
    match input.elem {
        _ if !input.has_dense_pixels() => MAX_TAP_COUNT_ONE_LANE,
        _ if input.channel_count > 1 => 0,
        U8 => MAX_TAP_COUNT_U8,
        _ => match (columns.source_len() <= MAX_NARROW_WIDTH, input.has_aligned_rows) {
            (true, false) => MAX_TAP_COUNT_ONE_LANE,
            (true, true) => MAX_TAP_COUNT_NARROW,
            (false, false) => MAX_TAP_COUNT_UNALIGNED,
            (false, true) => 0,
        },
    }
}

/// The sizes that determine the loop lengths of the argmax kernel.
#[derive(Clone, Copy, Debug)]
pub struct ArgmaxProblem {
    /// The depth, the height and the width.
    window_size: [usize; 3],
    class_count: usize,
}

impl ArgmaxProblem {
    /// The problem for logits with `class_count` classes. It builds no table.
    pub fn new(plan: &ResizePlan, class_count: usize) -> Self {
        let [height, width] = plan.get_max_window_size();
        Self { window_size: [1, height, width], class_count }
    }

    /// The same for volumes.
    pub fn for_volume(plan: &VolumeResizePlan, class_count: usize) -> Self {
        let [height, width] = plan.slices.get_max_window_size();
        Self { window_size: [plan.get_max_window_depth(), height, width], class_count }
    }

    /// Whether a unit of the fused kernel could run more loop iterations than every driver allows.
    pub fn exceeds_loop_limit(&self) -> bool {
        let tap_counts @ [depth, height, width] = self.window_size.map(usize::next_power_of_two);
        // The exit test of a loop counts as one more iteration.
        let iterations_per_batch = match is_window_unrolled(tap_counts) {
            true => 1,
            false => 1 + depth * (height + 1) * (width + 2) + 2 * (depth - 1),
        };
        let batch_count =
            self.class_count.div_ceil(select_class_batch_len(self.class_count, false));
        batch_count.saturating_mul(iterations_per_batch) > MAX_WGPU_LOOP_ITERATIONS
    }
}

/// A way to compute the argmax of resized logits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgmaxAlgorithm {
    /// One kernel, which does not store the resized logits.
    Fused,
    /// A resize to an f32 tensor, whose loops are short, and then an argmax.
    TwoPass,
}

/// The fused kernel, unless the device's driver could truncate its loops.
pub fn select_argmax_algorithm(problem: &ArgmaxProblem, limits: &DeviceLimits) -> ArgmaxAlgorithm {
    match limits.is_wgpu && problem.exceeds_loop_limit() {
        true => ArgmaxAlgorithm::TwoPass,
        false => ArgmaxAlgorithm::Fused,
    }
}

/// Whether the argmax kernel unrolls the loops over windows of these padded lengths.
pub fn is_window_unrolled(tap_counts: [usize; 3]) -> bool {
    const MAX_UNROLLED_TAP_COUNT: usize = 4;
    tap_counts.iter().all(|&tap_count| tap_count <= MAX_UNROLLED_TAP_COUNT)
}

/// The number of classes that a unit of the argmax kernel interpolates at once.
pub fn select_class_batch_len(class_count: usize, has_interleaved_classes: bool) -> usize {
    const MAX_BATCH_LEN: usize = 4;
    /// This keeps enough loads in flight. One was up to 40% slower, and four up to 20%.
    const PLANAR_BATCH_LEN: usize = 2;
    match class_count {
        ..=MAX_BATCH_LEN => class_count,
        _ if has_interleaved_classes => MAX_BATCH_LEN,
        _ => PLANAR_BATCH_LEN,
    }
}

/// The same for the planar classes of volumes, where a unit has `label_count` labels at once.
pub fn select_volume_batch_len(class_count: usize, label_count: usize) -> usize {
    /// Each label has registers for its class, its maximum and the sums of a batch. With 27 labels,
    /// an H200 takes 20% longer for 135 registers than for 108.
    const MAX_REGISTER_COUNT: usize = 112;
    /// This bounds the size of the unrolled kernel.
    const MAX_BATCH_LEN: usize = 16;
    // The bound on loop iterations assumes batches of at least two.
    let max_batch_len = (MAX_REGISTER_COUNT / label_count - 2).clamp(2, MAX_BATCH_LEN);
    class_count.div_ceil(class_count.div_ceil(max_batch_len))
}

#[cfg(test)]
mod tests {
    use cubecl::ir::ElemType;
    use imgproc_plan::ops::resize::{Filter, ResizeOptions, Samples, Target};

    use super::*;
    use crate::device::types::{BF16, F16, I32};

    const DEVICES: [DeviceLimits; 4] = DeviceLimits::PROFILES;

    fn create_plan(sides: [usize; 2], filter: Filter, samples: Samples) -> ResizePlan {
        let target = Target::Size([sides[1]; 2]);
        ResizeOptions { target, filter, ..Default::default() }.plan([sides[0]; 2], samples).unwrap()
    }

    /// Selects for square images from `sides[0]` to `sides[1]`, with aligned rows.
    fn select(
        sides: [usize; 2],
        filter: Filter,
        (elem, channel_count): (ElemType, usize),
        limits: &DeviceLimits,
    ) -> ResizeAlgorithm {
        let samples = match elem {
            U8 => Samples::Byte,
            U16 => Samples::Halfword { signed: false },
            _ => Samples::Float,
        };
        let step = &create_plan(sides, filter, samples).build_steps()[0];
        let input = InputFormat {
            elem,
            channel_count,
            has_dense_rows: true,
            has_aligned_rows: true,
            frame_format: None,
        };
        select_resize_algorithm(
            &ResizeProblem { step, input, output_elem: elem, source_elem: elem },
            limits,
        )
    }

    #[test]
    fn enlarging_and_copying_select_sliding_window() {
        for limits in &DEVICES {
            let get_layout = |sides, filter, input| match select(sides, filter, input, limits) {
                ResizeAlgorithm::SlidingWindow(layout) => layout,
                other => panic!("{other:?}"),
            };
            assert!(get_layout([64, 128], Filter::Bilinear, (F32, 1)).run.is_shared);
            assert_eq!(get_layout([64, 128], Filter::Bicubic, (F16, 64)).lanes_per_load, 4);
            assert_eq!(get_layout([512, 128], Filter::Bilinear, (U8, 1)).lane_count, 1);
            assert!(get_layout([1024, 16], Filter::Nearest, (I32, 1)).is_copy);
        }
    }

    #[test]
    fn shrinking_floats_selects_shared_tile_within_device_limits() {
        for limits in &DEVICES {
            for input in [(F32, 1), (F32, 3), (F16, 1), (F16, 4), (BF16, 1), (U16, 1)] {
                let algorithm = select([1024, 100], Filter::Bicubic, input, limits);
                let ResizeAlgorithm::SharedTile(blueprint) = algorithm else {
                    panic!("{algorithm:?}")
                };
                assert!(blueprint.lane_count <= limits.max_vector_size);
                assert!(blueprint.unit_count <= limits.max_units_per_cube);
                assert!(blueprint.unit_count.is_multiple_of(limits.plane_size));
                assert!(4 * blueprint.shared_tile_len() <= limits.max_shared_memory_bytes);
            }
        }
    }

    #[test]
    fn shrinking_u8_or_many_channels_selects_gather() {
        for limits in &DEVICES {
            let select = |input| select([1024, 100], Filter::Bicubic, input, limits);
            let pixels = LoadMode::Pixels { chunk_len: 4, pixel_stride: 3 };
            assert_eq!(select((U8, 3)), ResizeAlgorithm::Gather(pixels));
            let values = |is_packed| ResizeAlgorithm::Gather(LoadMode::Values { is_packed });
            assert_eq!(select((U8, 7)), values(!limits.has_u8));
            assert_eq!(select((F32, 16)), values(false));
        }
    }

    #[test]
    fn slabs_bound_scratch_memory_of_u8_volumes() {
        let select = |side: usize, size, limits| {
            let options = ResizeOptions { target: Target::VolumeSize(size), ..Default::default() };
            select_slab_depth(&options.plan_volume([side; 3], Samples::Byte).unwrap(), 1, limits)
        };
        for limits in &DEVICES {
            for size @ [_, height, width] in [[1000; 3], [600, 1100, 900], [1100, 800, 800]] {
                let slab_depth = select(1024, size, limits).unwrap();
                let scratch_bytes = slab_depth * (4 * 1024 * 1024 + height * width);
                assert!((1 << 29..=1 << 31).contains(&scratch_bytes), "{size:?}: {slab_depth}");
            }
            assert_eq!(select(1024, [512; 3], limits), None);
            assert_eq!(select(1024, [1024, 900, 900], limits), None);
            assert_eq!(select(100, [90; 3], limits), None);
        }
    }

    #[test]
    fn argmax_takes_two_passes_only_for_long_loops_on_wgpu() {
        use ArgmaxAlgorithm::{Fused, TwoPass};
        for (sides, filter, class_count, expected_on_wgpu) in [
            ([128, 1024], Filter::Bilinear, 65_536, Fused),
            ([128, 1024], Filter::Bicubic, 65_536, Fused),
            ([128, 1024], Filter::Lanczos3, 150, Fused),
            ([128, 1024], Filter::Lanczos3, 2000, TwoPass),
            ([300, 4], Filter::Bicubic, 2, TwoPass),
        ] {
            let plan = create_plan(sides, filter, Samples::Float);
            let problem = ArgmaxProblem::new(&plan, class_count);
            let actual = DEVICES.map(|limits| select_argmax_algorithm(&problem, &limits));
            assert_eq!(actual, [Fused, expected_on_wgpu, Fused, expected_on_wgpu], "{problem:?}");
        }
    }
}
