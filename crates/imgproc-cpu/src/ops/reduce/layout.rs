//! The order in which a reduction traverses a tensor of any strides, and its mask.
//!
//! Each output value reduces some rows of pixels. Consecutive outputs along the last kept axis are
//! *lanes*, and are computed together.

use std::ops::Range;

use imgproc_plan::ops::reduce::{ReducePlan, Scope, Statistic};
use imgproc_plan::{PairedAxis, merge_axes, with_size};

use super::input::{Input, Offsets, Reader};
use super::run::MAX_RUN_LEN;
use crate::primitives::image::split_range;
use crate::primitives::memory::prefetch;
use crate::primitives::tensor::{DataType, OwnedTensor};

/// Vectorizing across fewer lanes is no faster.
const MIN_LANE_COUNT: usize = 16;

/// A shorter row does not amortize the horizontal sum of its vector.
const MIN_ROW_LEN: usize = 40;

pub struct ReductionLayout<'a, T> {
    input: Input<'a, T>,
    /// The indices of the kept axes in the memory order of the outputs, outermost first.
    output_order: Vec<usize>,
    outer_axes: Vec<PairedAxis>,
    pub lanes: PairedAxis,
    rows: PairedAxis,
    pub columns: PairedAxis,
    /// Whether a vector holds one pixel of each of several outputs, and not several pixels of one.
    pub vectorizes_across_lanes: bool,
}

impl<'a, T: bytemuck::Pod> ReductionLayout<'a, T> {
    pub fn new(input: Input<'a, T>, scope: Scope) -> Self {
        let Input { shape, image, mask, .. } = input;
        let tensor_strides = [image.strides, mask.map_or(image.strides, |mask| mask.strides)];
        let get_axis = |&index: &usize| PairedAxis {
            len: shape[index],
            strides: tensor_strides.map(|strides| strides[index]),
        };
        let [reduced, mut output_order] = scope.partition_axes(shape.len());
        let mut pixel_axes = merge_axes(reduced.iter().map(get_axis));
        let [columns, rows] = [(); 2].map(|()| pixel_axes.pop().unwrap_or(PairedAxis::SINGLE));

        output_order.sort_by_key(|index| !get_axis(index).memory_rank());
        let vector_axis = merge_axes(output_order.iter().map(get_axis))
            .into_iter()
            .rfind(|axis| axis.len >= MIN_LANE_COUNT)
            .filter(|axis| axis.memory_rank() < columns.memory_rank() || columns.len < MIN_ROW_LEN);
        if let Some(axis) = &vector_axis {
            output_order.sort_by_key(|index| get_axis(index).memory_rank() >= axis.memory_rank());
        }
        let mut outer_axes = merge_axes(output_order.iter().map(get_axis));
        let lanes = outer_axes.pop().unwrap_or(PairedAxis::SINGLE);
        let vectorizes_across_lanes = vector_axis.is_some();
        Self { input, output_order, outer_axes, lanes, rows, columns, vectorizes_across_lanes }
    }

    pub fn dtype(&self) -> DataType {
        self.input.dtype
    }

    pub fn output_count(&self) -> usize {
        self.outer_axes.iter().fold(self.lanes.len, |count, axis| count * axis.len)
    }

    pub fn pixels_per_output(&self) -> usize {
        self.rows.len * self.columns.len
    }

    /// Whether the lanes share their cache lines, as the channels of a pixel do.
    pub fn is_interleaved(&self) -> bool {
        self.lanes.memory_rank() < self.columns.memory_rank()
    }

    /// A tensor whose last two axes are `size`, from `words_per_output` consecutive `words` for each
    /// output.
    pub fn create_output<W: bytemuck::Pod>(
        &self,
        words: Vec<W>,
        words_per_output: usize,
        size: [usize; 2],
    ) -> OwnedTensor {
        let (mut strides, mut stride) = (vec![1; self.input.shape.len()], words_per_output);
        for &axis in self.output_order.iter().rev() {
            strides[axis] = stride as isize;
            stride *= self.input.shape[axis];
        }
        OwnedTensor::new(words, with_size(self.input.shape, size), strides)
    }

    /// The tensor for `statistic`, from the 32 bits of each output. A position is a pixel index.
    pub fn create_statistic(
        &self,
        plan: &ReducePlan,
        statistic: Statistic,
        words: Vec<u32>,
    ) -> OwnedTensor {
        let (width, size) = (plan.input_size[1] as u32, plan.get_output_size(statistic));
        let to_point = |index: u32| {
            if (index as i32) < 0 { [index; 2] } else { [index / width, index % width] }
        };
        match plan.is_point(statistic) {
            true => self.create_output(words.into_iter().flat_map(to_point).collect(), 2, size),
            false => self.create_output(words, 1, size),
        }
    }

    /// The offsets of the first pixel of an output.
    pub fn get_start(&self, mut output_index: usize) -> Offsets {
        let Input { image, mask, .. } = self.input;
        let mut offsets =
            [image.offset, mask.map_or(0, |mask| mask.offset)].map(|offset| offset as isize);
        for axis in self.outer_axes.iter().chain([&self.lanes]).rev() {
            offsets = axis.advance(offsets, output_index % axis.len);
            output_index /= axis.len;
        }
        offsets
    }

    /// Splits `outputs` into groups of at most `max_lane_count` lanes.
    pub fn split_into_groups(
        &self,
        outputs: Range<usize>,
        max_lane_count: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        split_at_period(outputs, self.lanes.len, max_lane_count)
    }

    /// Splits the `pixels` of the output at `start` into runs within a row, each with its offsets.
    #[inline(always)]
    pub fn split_into_runs(
        &self,
        start: Offsets,
        pixels: Range<usize>,
    ) -> impl Iterator<Item = (Offsets, Range<usize>)> {
        let Self { rows, columns, .. } = *self;
        split_at_period(pixels, columns.len, MAX_RUN_LEN).map(move |run| {
            let (y, x) = (run.start / columns.len, run.start % columns.len);
            (columns.advance(rows.advance(start, y), x), run)
        })
    }

    /// The bytes of `len` pixels from `start`, if the image is unmasked u8 with `lane_count` densely
    /// interleaved channels.
    #[inline(always)]
    pub fn get_interleaved_bytes(
        &self,
        start: Offsets,
        lane_count: usize,
        len: usize,
    ) -> Option<&'a [u8]> {
        let is_contiguous =
            self.lanes.strides[0] == 1 && self.columns.strides[0] == lane_count as isize;
        (is_contiguous && size_of::<T>() == 1 && self.input.mask.is_none()).then(|| {
            bytemuck::cast_slice(&self.input.image.data[start[0] as usize..][..lane_count * len])
        })
    }

    /// Prefetches one pixel of each of `lane_count` lanes, if those are contiguous and the next pixels
    /// do not follow them directly.
    #[inline(always)]
    pub fn prefetch_lanes(&self, start: Offsets, lane_count: usize) {
        if self.lanes.strides[0] == 1 && self.columns.strides[0] != lane_count as isize {
            prefetch(self.input.image.data, start[0], lane_count);
        }
    }

    pub fn create_reader(&self) -> Reader<'a, T> {
        Reader::new(self.input)
    }
}

/// Splits `range` into ranges of at most `max_len`, none of which crosses a multiple of `period`.
#[inline(always)]
fn split_at_period(
    range: Range<usize>,
    period: usize,
    max_len: usize,
) -> impl Iterator<Item = Range<usize>> {
    let starts = (range.start / period * period..range.end).step_by(period);
    starts.flat_map(move |start| {
        split_range(range.start.max(start)..range.end.min(start + period), max_len)
    })
}
