//! Resizing a batch of images.

use std::borrow::Cow;

use imgproc_plan::ops::resize::ResizePlan;
use imgproc_plan::{Extent, Layout};

use super::horizontal::Strip;
use super::resample::{Resampler, RowSink};
use crate::primitives::image::Image;
use crate::primitives::memory;
use crate::primitives::reorder::run_interleaved;
use crate::primitives::row_block::BLOCK;
use crate::primitives::storage::{Storage, narrow_run, narrow_value};
use crate::primitives::table_cache::get_tables;
use crate::primitives::tensor::DataType;

/// All bands share the offsets of this many strips. For a longer row they would take as much memory as
/// the output.
const MAX_SHARED_STRIPS: usize = 16;

/// Resizes an image of the plan's source size. The output has no padding.
pub fn resize<T: Storage>(image: &Image<T>, plan: &ResizePlan) -> Vec<T> {
    run_interleaved(image, plan.output_size(), [0; 2], |image| {
        match &get_resamplers(plan, image.layout, image.dtype)[..] {
            [resampler] if resampler.step.only_copies() => {
                copy_pixels(image, resampler, narrow_value(image.dtype, plan.fill()))
            }
            resamplers => run_steps(image, resamplers, plan.fill(), image.dtype),
        }
    })
}

/// [`resize`] with an output of `dtype`. Either that or the dtype of `image` is f32.
pub fn resize_and_convert<T: Storage, O: Storage>(
    image: &Image<T>,
    plan: &ResizePlan,
    dtype: DataType,
) -> Vec<O> {
    run_steps(image, &get_resamplers(plan, image.layout, dtype), plan.fill(), dtype)
}

fn run_steps<T: Storage, O: Storage>(
    image: &Image<T>,
    resamplers: &[Resampler],
    fill: f32,
    dtype: DataType,
) -> Vec<O> {
    match resamplers {
        [resampler] => interpolate(image, resampler, fill, dtype),
        [first, middle @ .., last] => {
            let get_output_layout = |step: &Resampler| {
                let size = step.step.output_size();
                image.layout.to_dense(size, size[1] * image.layout.channels.len)
            };
            let (mut data, mut layout) = (
                interpolate::<T, f32>(image, first, fill, DataType::F32),
                get_output_layout(first),
            );
            for step in middle {
                (data, layout) = (
                    interpolate(
                        &Image { data: &data, dtype: DataType::F32, offset: 0, layout: &layout },
                        step,
                        fill,
                        DataType::F32,
                    ),
                    get_output_layout(step),
                );
            }
            interpolate(
                &Image { data: &data, dtype: DataType::F32, offset: 0, layout: &layout },
                last,
                fill,
                dtype,
            )
        }
        [] => unreachable!("a plan has a step"),
    }
}

/// Resizes values that cannot be interpolated. `plan` must use the nearest filter.
pub fn resize_labels<T: bytemuck::Pod + Send + Sync>(
    image: &Image<T>,
    plan: &ResizePlan,
    fill: T,
) -> Vec<T> {
    copy_pixels(image, &get_resamplers(plan, image.layout, image.dtype)[0], fill)
}

fn get_resamplers(
    plan: &ResizePlan,
    layout: &Layout,
    dtype: DataType,
) -> std::sync::Arc<Vec<Resampler>> {
    let channels = layout.channels.len;
    get_tables((*plan, channels, dtype), || {
        let steps: Vec<_> = plan
            .build_steps()
            .into_iter()
            .map(|step| Resampler::new(step, channels).with_rounded_dtype(dtype))
            .collect();
        let bytes = steps.iter().map(Resampler::size_in_bytes).sum();
        (steps, bytes)
    })
}

/// Allocates the output, and calls `compute_tile` with the indices and the rows of each tile.
fn compute_tiles<T: bytemuck::Pod + Send>(
    layout: &Layout,
    resampler: &Resampler,
    compute_tile: impl Fn([usize; 3], Vec<&mut [T]>) + Sync,
) -> Vec<T> {
    let ([height, width], channels) = (resampler.step.output_size(), layout.channels.len);
    let mut output = memory::allocate_zeroed(layout.image_count() * height * width * channels);
    let input_value_count = layout.rows.len * layout.columns.len * channels;
    resampler.get_tiles(channels).for_each(&mut output, input_value_count, compute_tile);
    output
}

/// Runs one step, with an output of `dtype`.
fn interpolate<T: Storage, O: Storage>(
    image: &Image<T>,
    resampler: &Resampler,
    fill: f32,
    dtype: DataType,
) -> Vec<O> {
    let (channels, fill) = (image.layout.channels.len, narrow_value::<O>(dtype, fill));
    compute_tiles(image.layout, resampler, |[image_index, band, strip], rows| {
        let mut sink = OutputRows { rows, dtype, channels, fill };
        resampler.resample_tile(&image.get_image(image_index), [band, strip], &mut sink);
    })
}

struct OutputRows<'a, O> {
    rows: Vec<&'a mut [O]>,
    dtype: DataType,
    channels: usize,
    fill: O,
}

impl<O: Storage> RowSink for OutputRows<'_, O> {
    #[inline(always)]
    fn write_row(&mut self, row_in_band: usize, strip: &Strip, values: Option<&mut [f32]>) {
        let row = &mut *self.rows[row_in_band];
        let Some(values) = values else { return row.fill(self.fill) };
        narrow_run(self.dtype, values, row);
        strip
            .out_of_bounds
            .iter()
            .for_each(|x| row[x * self.channels..][..self.channels].fill(self.fill));
    }
}

/// Runs a step that only copies pixels.
fn copy_pixels<T: bytemuck::Pod + Send + Sync>(
    image: &Image<T>,
    resampler: &Resampler,
    fill: T,
) -> Vec<T> {
    let (rows, columns) = (&resampler.step.rows, &resampler.step.columns);
    let Layout { columns: source_columns, channels, .. } = *image.layout;
    // RGB pixels and blocks of feature channels are common, so they are copied as whole chunks.
    let chunk_len = match channels {
        Extent { len: 3, stride: 1 } => 3,
        Extent { len, stride: 1 } if len.is_multiple_of(BLOCK) => BLOCK,
        _ => 1,
    };
    let chunks_per_pixel = channels.len / chunk_len;
    let compute_offsets = |strip: &Strip| {
        let mut offsets = vec![0; strip.outputs.len() * chunks_per_pixel];
        for (x, offsets) in strip.outputs.clone().zip(offsets.chunks_exact_mut(chunks_per_pixel)) {
            let first = columns.window(x).first as isize * source_columns.stride;
            for (chunk_index, offset) in offsets.iter_mut().enumerate() {
                *offset = first + (chunk_index * chunk_len) as isize * channels.stride;
            }
        }
        offsets
    };
    let shared_offsets: Vec<_> =
        resampler.strips.iter().take(MAX_SHARED_STRIPS).map(compute_offsets).collect();

    compute_tiles(image.layout, resampler, |[image_index, band, strip_index], output| {
        let (source_image, strip) = (image.get_image(image_index), &resampler.strips[strip_index]);
        let offsets = shared_offsets
            .get(strip_index)
            .map_or_else(|| compute_offsets(strip).into(), Cow::from);
        let mut previous: (_, &[T]) = (None, &[]);
        for (y, row) in (band * resampler.band..).zip(output) {
            let source = rows.window(y).span().next();
            match source {
                None => row.fill(fill),
                Some(_) if source == previous.0 => row.copy_from_slice(previous.1),
                Some(source) => {
                    let start = source_image.start + source as isize * source_image.row_stride;
                    match chunk_len {
                        3 => gather_chunks::<T, 3>(source_image.data, start, &offsets, row),
                        BLOCK => gather_chunks::<T, BLOCK>(source_image.data, start, &offsets, row),
                        _ => gather_chunks::<T, 1>(source_image.data, start, &offsets, row),
                    }
                    for x in &strip.out_of_bounds {
                        row[x * channels.len..][..channels.len].fill(fill);
                    }
                }
            }
            previous = (source, row);
        }
    })
}

/// Fills `row` with the `N` values at each of `offsets` from `start`.
fn gather_chunks<T: Copy, const N: usize>(
    data: &[T],
    start: isize,
    offsets: &[isize],
    row: &mut [T],
) {
    for (chunk, offset) in row.as_chunks_mut::<N>().0.iter_mut().zip(offsets) {
        chunk.copy_from_slice(&data[(start + offset) as usize..][..N]);
    }
}
