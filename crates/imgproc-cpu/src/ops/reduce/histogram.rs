//! Privatized histograms. Of the counters for bins, the first and the last take the dropped values.

use std::ops::Range;

use half::{bf16, f16};
use imgproc_plan::ops::reduce::{BinEdges, HistogramPlan, Scope};
use rayon::prelude::*;

use super::input::{Input, Reader};
use super::layout::ReductionLayout;
use crate::primitives::image::split_range;
use crate::primitives::memory::{allocate_zeroed, ensure_len};
use crate::primitives::sample::Sample;
use crate::primitives::storage::{Storage, widen_run};
use crate::primitives::tensor::{DataType, OwnedTensor};
use crate::primitives::tiles::MIN_VALUES_PER_TASK;

/// Neighbouring pixels are often equal, and increments of a single counter would be serialized.
const COPY_COUNT: usize = 4;

/// Types of up to 16 bits have few bit patterns, so those can be counted and then mapped to bins.
/// With fewer pixels for each pattern, computing each pixel's bin is faster.
const MIN_PIXELS_PER_PATTERN: usize = 2;

/// This many tasks balance the load. Each initializes its own counters, so there are no more.
const TASKS_PER_THREAD: usize = 4;

/// The counts of each image.
pub fn compute_histogram<T: Storage>(input: Input<T>, plan: &HistogramPlan) -> OwnedTensor {
    let (layout, edges) = (&ReductionLayout::new(input, Scope::Image), &plan.compute_edges());
    count_in_parallel(
        layout,
        plan.bin_count,
        || PrivatizedHistogram::new(layout, edges),
        |histogram, image_index, pixels, counts| {
            count_pixels(histogram, image_index, pixels, counts)
        },
    )
}

/// Divides the images and their pixels among threads. `count_pixels` adds a range of the pixels of
/// one image to its counts, with one thread's result of `create_histogram`.
pub fn count_in_parallel<T: bytemuck::Pod, H>(
    layout: &ReductionLayout<T>,
    bin_count: usize,
    create_histogram: impl Fn() -> H + Sync,
    count_pixels: impl Fn(&mut H, usize, Range<usize>, &mut [u32]) + Sync,
) -> OwnedTensor {
    let pixel_count = layout.pixels_per_output();
    let thread_count = rayon::current_num_threads();
    let tasks_per_image =
        (TASKS_PER_THREAD * thread_count).div_ceil(layout.output_count()).min(thread_count);
    let pixels_per_task =
        pixel_count.div_ceil(tasks_per_image).max(MIN_VALUES_PER_TASK).max(bin_count);
    let pixel_ranges: Vec<_> = split_range(0..pixel_count, pixels_per_task).collect();

    let mut words = allocate_zeroed(layout.output_count() * bin_count);
    let images = words.par_chunks_mut(bin_count).enumerate();
    let images = images.with_min_len(MIN_VALUES_PER_TASK.div_ceil(pixel_count + bin_count));
    images.for_each_init(
        &create_histogram,
        |histogram, (image_index, counts)| match &pixel_ranges[..] {
            [pixels] => count_pixels(histogram, image_index, pixels.clone(), counts),
            _ => {
                let compute_partial = |pixels: &Range<usize>| {
                    let mut counts = vec![0; bin_count];
                    count_pixels(&mut create_histogram(), image_index, pixels.clone(), &mut counts);
                    counts
                };
                for partial in pixel_ranges.par_iter().map(compute_partial).collect::<Vec<_>>() {
                    counts
                        .iter_mut()
                        .zip(partial)
                        .for_each(|(count, increment)| *count += increment);
                }
            }
        },
    );
    layout.create_output(words, bin_count, [1, bin_count])
}

/// One thread's counters and scratch buffers.
struct PrivatizedHistogram<'a, T> {
    layout: &'a ReductionLayout<'a, T>,
    edges: &'a BinEdges,
    reader: Reader<'a, T>,
    counters: Vec<[u32; COPY_COUNT]>,
    values: Vec<f32>,
    edge_indices: Vec<u32>,
}

impl<'a, T: Storage> PrivatizedHistogram<'a, T> {
    fn new(layout: &'a ReductionLayout<'a, T>, edges: &'a BinEdges) -> Self {
        let (counters, values, edge_indices) = Default::default();
        Self { layout, edges, reader: layout.create_reader(), counters, values, edge_indices }
    }
}

/// The index of one of the edges of the bin of `value`, or of the outer edge that `value` is beyond.
#[inline(always)]
fn estimate_edge_index(BinEdges { edges, scale, offset }: &BinEdges, value: f32) -> u32 {
    let (last_index, [low, high]) = (edges.len() - 1, [edges[0], edges[edges.len() - 1]]);
    let estimate = if value >= low { (value - low) * scale + offset } else { 0.0 };
    // Adding 2^23 leaves an integer in the low bits. Unlike `as`, that vectorizes.
    let index = (estimate.floor() + 8_388_608.0).to_bits() & 0x7f_ffff;
    if value >= high { last_index as u32 } else { index }
}

#[inline(always)]
fn get_counter_index(edges: &[f32], edge_index: u32, value: f32) -> usize {
    edge_index as usize + usize::from(value >= edges[edge_index as usize])
}

/// Adds the given `pixels` of an image to its `counts`.
#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn count_pixels<S: macerator::Simd, T: Storage>(
    histogram: &mut PrivatizedHistogram<'_, T>,
    image_index: usize,
    pixels: Range<usize>,
    counts: &mut [u32],
) {
    let PrivatizedHistogram { layout, edges, reader, counters, values, edge_indices } = histogram;
    let pattern_count = 256usize.saturating_pow(size_of::<T>() as u32);
    let counts_patterns =
        size_of::<T>() <= 2 && pixels.len() / MIN_PIXELS_PER_PATTERN >= pattern_count;
    counters.clear();
    counters
        .resize(if counts_patterns { pattern_count } else { counts.len() + 2 }, [0; COPY_COUNT]);
    for (start, run) in layout.split_into_runs(layout.get_start(image_index), pixels) {
        let (pixels, _) = reader.read_selected(start, layout.columns, run.len());
        if counts_patterns {
            increment_counters(pixels, pixels, &mut counters[..pattern_count], |pixel, _| {
                match size_of::<T>() {
                    1 => bytemuck::cast::<T, u8>(pixel).into(),
                    _ => bytemuck::cast::<T, u16>(pixel).into(),
                }
            });
        } else {
            let values = widen_run(layout.dtype(), pixels, ensure_len(values, pixels.len()));
            let edge_indices = ensure_len(edge_indices, values.len());
            edge_indices
                .iter_mut()
                .zip(values)
                .for_each(|(index, &value)| *index = estimate_edge_index(edges, value));
            let edges = &edges.edges[..];
            increment_counters(edge_indices, values, counters, |index, value| {
                get_counter_index(edges, index, value)
            });
        }
    }
    let totals = counters.iter().map(|copies| copies.iter().sum::<u32>());
    if counts_patterns {
        for (bits, total) in (0..=u16::MAX).zip(totals).filter(|&(_, total)| total > 0) {
            let value = match layout.dtype() {
                DataType::F16 => f16::from_bits(bits).widen(),
                DataType::BF16 => bf16::from_bits(bits).widen(),
                DataType::I16 => bits.cast_signed().into(),
                _ => bits.into(),
            };
            let bin = get_counter_index(&edges.edges, estimate_edge_index(edges, value), value)
                .checked_sub(1);
            bin.and_then(|bin| counts.get_mut(bin)).into_iter().for_each(|count| *count += total);
        }
    } else {
        counts.iter_mut().zip(totals.skip(1)).for_each(|(count, total)| *count += total);
    }
}

/// For each pair of items from `left` and `right`, increments the counter at `get_index` of the pair.
#[inline(always)]
fn increment_counters<A: Copy, B: Copy>(
    left: &[A],
    right: &[B],
    counters: &mut [[u32; COPY_COUNT]],
    get_index: impl Fn(A, B) -> usize,
) {
    let (left_chunks, left_tail) = left.as_chunks::<COPY_COUNT>();
    let (right_chunks, right_tail) = right.as_chunks::<COPY_COUNT>();
    for (a, b) in left_chunks.iter().zip(right_chunks) {
        (0..COPY_COUNT).for_each(|copy| counters[get_index(a[copy], b[copy])][copy] += 1);
    }
    left_tail.iter().zip(right_tail).for_each(|(&a, &b)| counters[get_index(a, b)][0] += 1);
}
