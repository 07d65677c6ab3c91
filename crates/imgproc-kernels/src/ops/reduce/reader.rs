//! Batched loads of an image and its mask.

use cubecl::prelude::*;

use super::unaligned::UnalignedRuns;
use crate::primitives::load::{VectorFormat, extract_lane, load_vector};
use crate::primitives::reduce::UnitWork;
use crate::primitives::view::Axes;

/// The compile-time settings of a [`Reader`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadConfig {
    pub image: VectorFormat,
    pub mask: Option<VectorFormat>,
    /// Whether all lanes of a vector belong to one output value. Otherwise each has its own.
    pub reduces_across_lanes: bool,
    /// Whether runs have an [unaligned](super::unaligned) head and tail.
    pub is_unaligned: bool,
    /// The number of items that a unit loads before it uses any of them.
    pub batch_len: usize,
}

impl LoadConfig {
    /// The format of [`Input::mask`].
    pub fn mask_format(self) -> VectorFormat {
        self.mask.unwrap_or(self.image.to_scalar())
    }
}

/// The strides of one tensor along the axes of a `WorkShape`.
#[derive(CubeType, CubeLaunch)]
pub struct InputStrides {
    pub output_group_axes: Axes,
    pub item_axes: Axes,
    pub vector_stride: usize,
}

#[derive(CubeType, CubeLaunch)]
pub struct Input<I: Numeric, V: Size, M: Numeric, W: Size> {
    pub image: Box<[Vector<I, V>]>,
    /// Without a mask, this is the image as scalars, from which heads and tails are read.
    pub mask: Box<[Vector<M, W>]>,
    pub image_strides: InputStrides,
    pub mask_strides: InputStrides,
    pub unaligned_runs: UnalignedRuns,
}

/// The lanes of several items, one item after another.
#[derive(CubeType)]
pub struct Batch<A: Numeric> {
    pub values: Sequence<A>,
    /// False for a value that is masked out or past the end.
    pub is_selected: Sequence<bool>,
}

/// Reads one unit's vector of each item of an output group.
#[derive(CubeType)]
pub struct Reader {
    image_offset: usize,
    mask_offset: usize,
    #[cube(comptime)]
    config: LoadConfig,
}

#[cube]
fn get_start_offset(strides: &InputStrides, work: &UnitWork) -> usize {
    strides.output_group_axes.get_offset(work.output_group)
        + work.vector_index * strides.vector_stride
}

#[cube]
impl Reader {
    pub fn new<I: Numeric, V: Size, M: Numeric, W: Size>(
        input: &Input<I, V, M, W>,
        work: &UnitWork,
        #[comptime] config: LoadConfig,
    ) -> Reader {
        Reader {
            image_offset: get_start_offset(&input.image_strides, work),
            mask_offset: get_start_offset(&input.mask_strides, work),
            config,
        }
    }

    /// Loads the batch of items from `first_item`, with `step`. Unless `is_full`, items from
    /// `end_item` on are not selected.
    pub fn read_batch<I: Numeric, V: Size, M: Numeric, W: Size, A: Numeric>(
        &self,
        input: &Input<I, V, M, W>,
        first_item: usize,
        step: usize,
        end_item: usize,
        #[comptime] is_full: bool,
    ) -> Batch<A> {
        let (image_format, mask_format) = comptime!((self.config.image, self.config.mask_format()));
        let mut values = Sequence::<A>::new();
        let mut is_selected = Sequence::<bool>::new();
        #[unroll]
        for index in 0..comptime!(self.config.batch_len) {
            let mut item = first_item + index * step;
            let mut is_in_bounds = true;
            if comptime!(!is_full) {
                is_in_bounds = item < end_item;
                item = select(is_in_bounds, item, first_item);
            }
            let mut offset = self.image_offset + input.image_strides.item_axes.get_offset(item);
            if comptime!(self.config.is_unaligned) {
                offset =
                    (offset + comptime!(image_format.lanes - 1)) / comptime!(image_format.lanes);
            }
            let pixels = load_vector::<I, V>(&input.image, offset, image_format);
            #[unroll]
            for lane in 0..comptime!(image_format.lanes) {
                values.push(extract_lane::<I, V, A>(pixels, lane, image_format));
            }
            if comptime!(self.config.mask.is_some()) {
                let mask_offset = self.mask_offset + input.mask_strides.item_axes.get_offset(item);
                let flags = load_vector::<M, W>(&input.mask, mask_offset, mask_format);
                #[unroll]
                for lane in 0..comptime!(image_format.lanes) {
                    is_selected.push(
                        is_in_bounds && extract_lane::<M, W, u32>(flags, lane, mask_format) != 0,
                    );
                }
            } else {
                #[unroll]
                for _ in 0..comptime!(image_format.lanes) {
                    is_selected.push(is_in_bounds);
                }
            }
        }
        Batch::<A> { values, is_selected }
    }

    /// Head or tail value `index` of the output group as a batch of one, and its pixel index.
    pub fn read_scalar<I: Numeric, V: Size, M: Numeric, W: Size, A: Numeric>(
        &self,
        input: &Input<I, V, M, W>,
        index: usize,
    ) -> (Batch<A>, usize) {
        let (lane_count, format) = comptime!((self.config.image.lanes, self.config.mask_format()));
        let (offset, pixel_index) =
            input.unaligned_runs.locate_scalar(self.image_offset, index, lane_count);
        let (mut values, mut is_selected) = (Sequence::<A>::new(), Sequence::<bool>::new());
        let pixel = load_vector::<M, W>(&input.mask, offset, format);
        values.push(extract_lane::<M, W, A>(pixel, 0usize, format));
        is_selected.push(true.runtime());
        (Batch::<A> { values, is_selected }, pixel_index)
    }

    /// The pixel index of value `index` of the bodies of the output group's `runs`.
    pub fn locate_body_value(&self, runs: &UnalignedRuns, index: usize) -> usize {
        runs.locate_body_value(self.image_offset, index, comptime!(self.config.image.lanes))
    }
}
