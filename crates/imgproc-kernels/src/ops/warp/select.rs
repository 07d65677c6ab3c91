//! Kernel selection for warps, grid sampling and remapping.

use cubecl::prelude::ElemType;
use imgproc_plan::Layout;
use imgproc_plan::ops::warp::{RoiPlan, RoiPooling, WarpFilter, WarpLayout};

use crate::device::DeviceLimits;
use crate::device::types::{F64, U8, VECTOR_BYTES};

/// The maximum number of bytes of a pixel that fits a word.
const MAX_PIXEL_BYTES: usize = 4;

/// The maximum number of values in a load. Longer vectors would widen the rows of a shared tile, and
/// the f32 sums of their taps would not fit the registers.
const MAX_VECTOR_SIZE: usize = 8;

/// In a smaller output, too many units of `SharedTile` or `PackedBytes` have no pixels, or are at the
/// border.
const MIN_LARGE_TILE_SIDE: usize = 64;

/// Fewer channels do not amortize the bounding box of a shared tile.
const MIN_SHARED_TILE_CHANNELS: usize = 3;

/// The channels of a pixel then fill whole vectors and whole sectors of a cache line.
const MIN_INTERLEAVED_ROI_CHANNELS: usize = 16;

/// What kernel selection needs to know about a warp.
#[derive(Clone, Debug)]
pub struct WarpProblem {
    /// The layout of the images.
    pub layout: WarpLayout,
    /// Their type.
    pub elem: ElemType,
    /// Whether their rows can be loaded as the vectors of a shared tile.
    pub has_vector_rows: bool,
    /// The filter.
    pub filter: WarpFilter,
    /// The height and width of the output.
    pub output_size: [usize; 2],
}

/// The kernel of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpAlgorithm {
    /// A unit loads each tap of each channel separately, and loops over the channels. It supports
    /// every problem.
    Values,
    /// A unit computes whole u8 pixels of up to four channels, and its cube stores whole words.
    PackedBytes,
    /// A cube copies the source pixels of each planar channel to shared memory.
    SharedTile,
}

impl WarpAlgorithm {
    /// Whether the algorithm can compute `problem`.
    pub fn supports_problem(self, problem: &WarpProblem, limits: &DeviceLimits) -> bool {
        let (images, elem) = (&problem.layout.images, problem.elem);
        match self {
            Self::Values => true,
            Self::PackedBytes => {
                elem == U8 && images.has_dense_rows() && images.channels.len <= MAX_PIXEL_BYTES
            }
            Self::SharedTile => {
                problem.has_vector_rows
                    && problem.filter != WarpFilter::Nearest
                    && !problem.layout.is_interleaved()
                    && elem != F64
                    && limits.get_storage_type(elem) == elem
            }
        }
    }
}

/// The fastest algorithm for `problem`.
pub fn select_warp_algorithm(problem: &WarpProblem, limits: &DeviceLimits) -> WarpAlgorithm {
    let (groups, [height, width]) = (&problem.layout.groups, problem.output_size);
    // The source of a tile would not fit if the warp shrinks the image.
    let prefers_tile = height.min(width) >= MIN_LARGE_TILE_SIDE
        && groups.rows.len * groups.columns.len <= 2 * height * width
        && groups.channels.len >= MIN_SHARED_TILE_CHANNELS;
    // Planar channels share their taps in `Values`, but without u8 it needs a second pass.
    let shares_taps = !problem.layout.is_interleaved() && groups.channels.len > 1;
    // That pass costs less than the idle units of a large tile on a small output.
    let prefers_bytes =
        !shares_taps || (!limits.has_u8 && height.min(width) >= MIN_LARGE_TILE_SIDE);
    [(WarpAlgorithm::SharedTile, prefers_tile), (WarpAlgorithm::PackedBytes, prefers_bytes)]
        .into_iter()
        .find(|(algorithm, is_preferred)| {
            *is_preferred && algorithm.supports_problem(problem, limits)
        })
        .map_or(WarpAlgorithm::Values, |(algorithm, _)| algorithm)
}

/// The number of values of `elem` that a unit can load as one vector.
pub(super) fn select_max_vector_size(elem: ElemType, limits: &DeviceLimits) -> usize {
    (VECTOR_BYTES / elem.size()).min(limits.max_vector_size).min(MAX_VECTOR_SIZE)
}

/// Whether RoIAlign of planar features is faster on an interleaved copy, whose taps are vectors. On
/// an H100, an output saves about twice the time that the copy of a value takes.
pub(super) fn prefers_interleaved_features(plan: &RoiPlan) -> bool {
    let [feature_count, output_count] =
        [plan.feature_shape, plan.output_shape].map(|shape| shape.iter().product::<usize>());
    plan.pooling == RoiPooling::Average
        && plan.feature_shape[1].is_multiple_of(MIN_INTERLEAVED_ROI_CHANNELS)
        && 2 * output_count >= feature_count
}

/// The number of interleaved channels of `images` that a unit loads as one vector.
pub(super) fn select_vector_size(images: &Layout, elem: ElemType, limits: &DeviceLimits) -> usize {
    if limits.get_storage_type(elem) != elem || images.channels.stride != 1 {
        return 1;
    }
    let strides = images.batch_axes.iter().chain([&images.rows, &images.columns]);
    let bits = strides.fold(images.channels.len, |bits, axis| bits | axis.stride.unsigned_abs());
    (1 << bits.trailing_zeros()).min(select_max_vector_size(elem, limits))
}

/// `layout` with its strides and its channel count in vectors of `vector_size` channels.
pub(super) fn to_vector_layout(layout: &Layout, vector_size: usize) -> Layout {
    let mut layout = layout.clone();
    let axes = layout.batch_axes.iter_mut().chain([&mut layout.rows, &mut layout.columns]);
    axes.for_each(|axis| axis.stride /= vector_size as isize);
    layout.channels.len /= vector_size;
    layout
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::types::F32;

    fn create_interleaved_layout(channel_count: usize) -> Layout {
        let strides = [20 * channel_count, 1, 5 * channel_count, channel_count];
        Layout::new(&[2, channel_count, 4, 5], strides.map(|stride| stride as isize))
    }

    fn create_problem(layout: &Layout, elem: ElemType, output_size: [usize; 2]) -> WarpProblem {
        let (layout, filter) = (WarpLayout::new(layout, 1), WarpFilter::Bilinear);
        WarpProblem { layout, elem, has_vector_rows: true, filter, output_size }
    }

    #[test]
    fn shared_tile_is_selected_unless_the_warp_shrinks() {
        let planar = &Layout::new(&[3, 512, 512], [512 * 512, 512, 1]);
        for limits in &DeviceLimits::PROFILES {
            let select =
                |side| select_warp_algorithm(&create_problem(planar, F32, [side; 2]), limits);
            assert_eq!([512, 256].map(select), [WarpAlgorithm::SharedTile, WarpAlgorithm::Values]);
        }
    }

    #[test]
    fn packed_bytes_is_selected_for_dense_u8_pixels() {
        use WarpAlgorithm::{PackedBytes, Values};
        let planar = Layout::new(&[2, 3, 4, 5], [60, 20, 5, 1]);
        for (layout, elem, expected) in [
            (create_interleaved_layout(3), U8, [PackedBytes; 2]),
            (create_interleaved_layout(5), U8, [Values; 2]),
            (create_interleaved_layout(3), F32, [Values; 2]),
            (planar, U8, [Values, PackedBytes]),
        ] {
            let problem = create_problem(&layout, elem, [64, 65]);
            let problem = &WarpProblem { has_vector_rows: false, ..problem };
            let devices = [DeviceLimits::H100, DeviceLimits::WEBGPU_MINIMUM];
            assert_eq!(devices.map(|limits| select_warp_algorithm(problem, &limits)), expected);
        }
    }

    #[test]
    fn vector_size_divides_the_channel_count() {
        let get_size = |channel_count| {
            select_vector_size(&create_interleaved_layout(channel_count), F32, &DeviceLimits::H100)
        };
        assert_eq!([1, 3, 6, 64].map(get_size), [1, 1, 2, 4]);
    }
}
