//! Loads one column of an image, a batch of rows at a time.

use cubecl::prelude::*;

use super::config::RUN_LEN;
use crate::device::launch::bind_buffer;
use crate::primitives::image::Image;
use crate::primitives::view::{View, bind_view};

/// A batch of images with one channel.
#[derive(CubeType, CubeLaunch)]
pub struct Source<F: Float> {
    values: Box<[F]>,
    view: View,
    pub height: i32,
    pub width: i32,
}

pub fn bind_source<F: Float>(Image { tensor, layout }: &Image) -> SourceLaunch<F> {
    SourceLaunch {
        values: bind_buffer(&tensor.handle, tensor.dtype.size()),
        view: bind_view(&layout.to_planar()),
        height: layout.rows.len as i32,
        width: layout.columns.len as i32,
    }
}

/// `coordinate`, or its mirror image if it is negative and there is a `reflection_sum`.
#[cube]
pub fn reflect_negative(coordinate: i32, #[comptime] reflection_sum: Option<i32>) -> i32 {
    if comptime!(reflection_sum.is_some()) {
        max(coordinate, i32::new(comptime!(i64::from(reflection_sum.unwrap()))) - coordinate)
    } else {
        coordinate
    }
}

#[cube]
fn is_in_bounds(coordinate: i32, len: i32) -> bool {
    u32::reinterpret(coordinate) < u32::reinterpret(len)
}

#[cube]
fn clamp_to_index(coordinate: i32, len: i32) -> usize {
    min(max(coordinate, 0i32), len - 1) as usize
}

/// One unit's column of a [`Source`], and the batch that it last prefetched.
#[derive(CubeType)]
pub struct ColumnReader<F: Float> {
    /// The buffer offset of the column in row 0.
    offset: usize,
    has_column: bool,
    prefetched: Array<F>,
    #[cube(comptime)]
    reflection_sum: Option<i32>,
}

#[cube]
impl<F: Float> ColumnReader<F> {
    /// `image_index` must be in bounds.
    pub fn new(
        source: &Source<F>,
        image_index: usize,
        x: i32,
        #[comptime] reflection_sum: Option<i32>,
    ) -> ColumnReader<F> {
        let column = reflect_negative(x, reflection_sum);
        ColumnReader::<F> {
            offset: source.view.get_image_offset(image_index)
                + clamp_to_index(column, source.width) * source.view.column_stride,
            has_column: is_in_bounds(column, source.width),
            prefetched: Array::<F>::new(RUN_LEN),
            reflection_sum,
        }
    }

    /// Starts the loads of the batch from row `y` on. An out-of-bounds pixel loads the nearest one.
    pub fn prefetch_batch(&mut self, source: &Source<F>, y: i32) {
        let row_stride = source.view.row_stride;
        if contains_batch(y, source.height) {
            let start = self.offset + y as usize * row_stride;
            #[unroll]
            for i in 0..RUN_LEN {
                self.prefetched[i] = source.values[start + i * row_stride];
            }
        } else {
            #[unroll]
            for i in 0..RUN_LEN {
                let row = reflect_negative(y + comptime!(i as i32), comptime!(self.reflection_sum));
                self.prefetched[i] =
                    source.values[self.offset + clamp_to_index(row, source.height) * row_stride];
            }
        }
    }

    /// Value `row` of the prefetched batch.
    pub fn get_value(&self, #[comptime] row: usize) -> f32 {
        f32::cast_from(self.prefetched[row])
    }

    /// Given a word for each pixel of the batch from row `y` on, sets those that are out of bounds
    /// to `fill`.
    pub fn fill_out_of_bounds(
        &self,
        source: &Source<F>,
        y: i32,
        fill: u32,
        words: &mut Array<u32>,
    ) {
        if !self.has_column || !contains_batch(y, source.height) {
            #[unroll]
            for i in 0..RUN_LEN {
                let row = reflect_negative(y + comptime!(i as i32), comptime!(self.reflection_sum));
                let has_source = self.has_column && is_in_bounds(row, source.height);
                words[i] = select(has_source, words[i], fill);
            }
        }
    }
}

/// Whether all rows of the batch from row `y` on are in bounds.
#[cube]
fn contains_batch(y: i32, height: i32) -> bool {
    y >= 0 && y + comptime!(RUN_LEN as i32) <= height
}
