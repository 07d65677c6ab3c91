//! Warps, grid sampling and remapping.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use half::{bf16, f16};
use imgproc_plan::ops::warp::{WarpFilter, WarpLayout, WarpPlan};
use imgproc_plan::with_size;
use rayon::prelude::*;

use super::output::create_output;
use super::positions::Coordinates;
use crate::dispatch_type;
use crate::primitives::image::split_range;
use crate::primitives::point::{BLOCK_LEN, Block, Footprints, TapValues, gather_values};
use crate::primitives::sample::{narrow_values, quantize};
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The number of output pixels of a task, for each of its channels.
const PIXELS_PER_TASK: usize = 256 * BLOCK_LEN;

/// The maximum number of planar channels of a task. Each is another stream of loads and stores.
const MAX_PLANAR_CHANNELS: usize = 8;

/// Some pixels of some channels of one group.
struct Task<'a> {
    group: usize,
    channels: Range<usize>,
    pixels: Range<usize>,
    /// The bytes of those pixels: one slice for each planar channel, or one for interleaved ones.
    outputs: Vec<&'a mut [u8]>,
}

/// Samples `images` of shape `[.., H, W]` at the positions of `plan`. `coordinates` is the tensor
/// that `plan.source` describes. No tensor may be empty.
pub fn warp(images: TensorView, coordinates: Option<TensorView>, plan: &WarpPlan) -> OwnedTensor {
    let layout = images.get_layout();
    let coordinates = &Coordinates::new(coordinates, plan, [layout.rows.len, layout.columns.len]);
    let (layout, size) =
        (&WarpLayout::new(&layout, coordinates.set_count), coordinates.output_size);
    let shape = with_size(images.shape, size);
    let mut output = create_output(&shape, images.dtype, &mut |bytes, value_size| {
        let tasks = create_tasks(bytes, value_size, layout, size[0] * size[1]);
        // A task of small images has too little work to be scheduled alone.
        let min_len = PIXELS_PER_TASK.div_ceil(size[0] * size[1]);
        tasks.into_par_iter().with_min_len(min_len).for_each_init(
            || Warper::new(images, layout, coordinates, plan),
            |warper, task| warper.run(task),
        );
    });
    let dense = layout.images.to_dense(size, size[1] * layout.images.channels.len);
    output.strides = dense.get_strides(&shape).into_iter().map(|stride| stride as isize).collect();
    output
}

fn create_tasks<'a>(
    bytes: &'a mut [u8],
    value_size: usize,
    layout: &WarpLayout,
    area: usize,
) -> Vec<Task<'a>> {
    let (channel_count, pixel_len) = (layout.groups.channels.len, layout.images.channels.len);
    let max_channel_count =
        if layout.is_interleaved() { channel_count } else { MAX_PLANAR_CHANNELS };
    let pixel_size = pixel_len * value_size;
    let (mut slices, mut tasks) = (bytes.chunks_mut(area * pixel_size), Vec::new());
    for group in 0..layout.groups.image_count() {
        for channels in split_range(0..channel_count, max_channel_count) {
            let mut parts: Vec<_> = (slices.by_ref().take(channels.len() / pixel_len))
                .map(|slice| slice.chunks_mut(PIXELS_PER_TASK * pixel_size))
                .collect();
            for pixels in split_range(0..area, PIXELS_PER_TASK) {
                let outputs = parts.iter_mut().filter_map(Iterator::next).collect();
                tasks.push(Task { group, channels: channels.clone(), pixels, outputs });
            }
        }
    }
    tasks
}

/// The arguments of a warp, with the scratch memory of one thread.
struct Warper<'a> {
    images: TensorView<'a>,
    layout: &'a WarpLayout,
    coordinates: &'a Coordinates<'a>,
    plan: &'a WarpPlan,
    footprints: Footprints,
    values: TapValues,
}

impl<'a> Warper<'a> {
    fn new(
        images: TensorView<'a>,
        layout: &'a WarpLayout,
        coordinates: &'a Coordinates<'a>,
        plan: &'a WarpPlan,
    ) -> Self {
        let axes = [layout.groups.rows, layout.groups.columns];
        let (size, strides) = (axes.map(|axis| axis.len), axes.map(|axis| axis.stride));
        let footprints = Footprints::new(plan.filter.tap_count(), size, strides, plan.rule);
        Self { images, layout, coordinates, plan, footprints, values: TapValues::zeroed() }
    }

    fn run(&mut self, task: Task) {
        let dtype = self.images.dtype.to_unsigned();
        dispatch_type!(dtype, [U8 => u8, U16 => u16, U32 => u32, U64 => u64], |T| {
            self.run_with_bits::<T>(task)
        });
    }

    /// `T` is the unsigned integer with the size of a value.
    fn run_with_bits<T: Pod>(&mut self, Task { group, channels, pixels, mut outputs }: Task) {
        let (groups, pixel_len) = (&self.layout.groups, self.layout.images.channels.len);
        let mut set = self.coordinates.get_set(group / self.layout.groups_per_set);
        let group_start = self.images.offset as isize + groups.get_image_offset(group);
        let fill: T = encode_fill(self.plan.fill, self.images.dtype);
        let is_nearest = self.plan.filter == WarpFilter::Nearest;
        let has_word_pixels = size_of::<T>() == 1
            && (2..=4).contains(&pixel_len)
            && groups.channels.stride == 1
            && !is_nearest;
        let mut results = [T::zeroed(); BLOCK_LEN];
        for block in split_range(pixels.clone(), BLOCK_LEN) {
            self.footprints.locate(&set.get_positions(block.clone()));
            let offsets = self.footprints.tap_offsets();
            if has_word_pixels {
                self.values.load_pixels(self.images.bytes, group_start, offsets);
            }
            for (slot, channel) in channels.clone().enumerate() {
                let start = group_start + channel as isize * groups.channels.stride;
                if is_nearest {
                    gather_values(self.images.as_elements(), start, &offsets[0], &mut results);
                    for (i, result) in results.iter_mut().enumerate() {
                        *result = if self.footprints.is_covered(i) { *result } else { fill };
                    }
                } else if self.images.dtype == DataType::F64 {
                    let (values, sums) = (self.images.as_elements(), cast_slice_mut(&mut results));
                    self.footprints.interpolate_f64(values, start, self.plan.fill, sums);
                } else {
                    let values = match has_word_pixels {
                        true => self.values.unpack(channel, offsets.len()),
                        false => self.values.load(&self.images, start, offsets),
                    };
                    let mut samples = self.footprints.interpolate(values, self.plan.fill as f32);
                    quantize_ties_even(&mut samples, self.images.dtype);
                    narrow_values(self.images.dtype, &samples, cast_slice_mut(&mut results));
                }
                let output: &mut [T] = cast_slice_mut(outputs[slot / pixel_len]);
                let output = &mut output[(block.start - pixels.start) * pixel_len..];
                store_channel(&results[..block.len()], output, slot % pixel_len, pixel_len);
            }
        }
    }
}

/// Writes `values` to `channel` of the first pixels of `output`.
#[inline(always)]
fn store_channel<T: Copy>(values: &[T], output: &mut [T], channel: usize, pixel_len: usize) {
    if pixel_len == 1 {
        return output[..values.len()].copy_from_slice(values);
    }
    for (pixel, &value) in output.chunks_exact_mut(pixel_len).zip(values) {
        pixel[channel] = value;
    }
}

/// For an integer `dtype`, rounds `samples` as OpenCV does, and clamps them to its range.
#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn quantize_ties_even<S: macerator::Simd>(samples: &mut Block<f32>, dtype: DataType) {
    if matches!(dtype, DataType::U8 | DataType::U16 | DataType::I16) {
        samples.iter_mut().for_each(|sample| *sample = sample.round_ties_even());
        quantize(samples, dtype);
    }
}

/// The bits of `fill` as a value of `dtype`, which has the size of `T`.
fn encode_fill<T: Pod>(fill: f64, dtype: DataType) -> T {
    let bits = match dtype {
        DataType::F64 => fill.to_bits(),
        DataType::F32 => (fill as f32).to_bits().into(),
        DataType::F16 => f16::from_f64(fill).to_bits().into(),
        DataType::BF16 => bf16::from_f64(fill).to_bits().into(),
        _ => fill as i64 as u64,
    };
    let start = if cfg!(target_endian = "big") { 8 - size_of::<T>() } else { 0 };
    bytemuck::pod_read_unaligned(&bits.to_ne_bytes()[start..][..size_of::<T>()])
}
