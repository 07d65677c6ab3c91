//! Reading rows and pixels of strided images.

use std::ops::Range;

use imgproc_plan::Layout;

use super::storage::{widen_into, widen_run};
use super::tensor::DataType;

/// A batch of images with any strides.
pub struct Image<'a, T> {
    /// The whole buffer.
    pub data: &'a [T],
    /// The type of the values that `T` stores.
    pub dtype: DataType,
    /// The index of the first element in `data`.
    pub offset: usize,
    /// The offsets of the other elements from the first.
    pub layout: &'a Layout,
}

impl<'a, T> Image<'a, T> {
    /// Image `index` of the batch.
    pub fn get_image(&self, index: usize) -> SingleImage<'a, T> {
        let Self { data, dtype, offset, layout } = *self;
        let start = offset as isize + layout.get_image_offset(index);
        SingleImage { data, dtype, layout, start, row_stride: layout.rows.stride }
    }
}

/// One image of a batch. An index into a row counts values: a pixel has one for each channel.
pub struct SingleImage<'a, T> {
    pub(crate) data: &'a [T],
    pub(crate) dtype: DataType,
    pub(crate) layout: &'a Layout,
    pub(crate) start: isize,
    pub(crate) row_stride: isize,
}

impl<T: Copy> SingleImage<'_, T> {
    /// One value.
    #[inline(always)]
    pub fn get_value(&self, y: usize, x: usize, channel: usize) -> T {
        let offset_in_row = x as isize * self.layout.columns.stride
            + channel as isize * self.layout.channels.stride;
        self.data[(self.start + y as isize * self.row_stride + offset_in_row) as usize]
    }

    /// The values at `indices` of row `y`, if rows are dense.
    #[inline(always)]
    pub fn get_dense_row(&self, y: usize, indices: Range<usize>) -> Option<&[T]> {
        let start = (self.start + y as isize * self.row_stride + indices.start as isize) as usize;
        match indices.len() {
            _ if !self.layout.has_dense_rows() => None,
            0 => Some(&[]),
            len => Some(&self.data[start..][..len]),
        }
    }

    /// `buffer.len()` values of row `y` from column `left`. Strided values are copied to `buffer`.
    #[inline(always)]
    pub(crate) fn read_pixels<'b>(&'b self, y: usize, left: usize, buffer: &'b mut [T]) -> &'b [T] {
        let Layout { columns, channels, .. } = *self.layout;
        let start = self.start + y as isize * self.row_stride + left as isize * columns.stride;
        let is_dense = self.layout.has_dense_rows();
        if is_dense || channels.len == 1 {
            return gather(self.data, start, if is_dense { 1 } else { columns.stride }, buffer);
        }
        for (x, pixel) in (left..).zip(buffer.chunks_mut(channels.len)) {
            for (channel, value) in pixel.iter_mut().enumerate() {
                *value = self.get_value(y, x, channel);
            }
        }
        buffer
    }
}

impl<T: bytemuck::Pod> SingleImage<'_, T> {
    /// The values at `indices` of row `y` as f32. Other types and strided values are converted into
    /// `buffer`.
    #[inline(always)]
    pub fn read_row<'b>(
        &'b self,
        y: usize,
        indices: Range<usize>,
        buffer: &'b mut [f32],
    ) -> &'b [f32] {
        let buffer = &mut buffer[..indices.len()];
        if let Some(values) = self.get_dense_row(y, indices.clone()) {
            return widen_run(self.dtype, values, buffer);
        }
        let channel_count = self.layout.channels.len;
        let (mut x, mut channel) = (indices.start / channel_count, indices.start % channel_count);
        let mut scratch = [T::zeroed(); 256];
        for output in buffer.chunks_mut(scratch.len()) {
            let scratch = &mut scratch[..output.len()];
            let values = if channel_count == 1 {
                x += output.len();
                self.read_pixels(y, x - output.len(), scratch)
            } else {
                for value in &mut *scratch {
                    *value = self.get_value(y, x, channel);
                    (x, channel) =
                        if channel + 1 < channel_count { (x, channel + 1) } else { (x + 1, 0) };
                }
                scratch
            };
            widen_into(self.dtype, values, output);
        }
        buffer
    }
}

/// `buffer.len()` values of `data`, `stride` apart from `start`. Unless `stride` is 1, they are
/// copied to `buffer`.
#[inline(always)]
pub(crate) fn gather<'a, T: Copy>(
    data: &'a [T],
    start: isize,
    stride: isize,
    buffer: &'a mut [T],
) -> &'a [T] {
    // With a constant stride, the compiler extracts one channel with shuffles.
    #[inline(always)]
    fn gather_constant<T: Copy, const STRIDE: usize>(data: &[T], output: &mut [T]) {
        let (last, output) = output.split_last_mut().expect("`buffer` is not empty");
        *last = data[STRIDE * output.len()];
        let pixels = data.as_chunks::<STRIDE>().0;
        output.iter_mut().zip(pixels).for_each(|(value, pixel)| *value = pixel[0]);
    }
    let suffix = &data[start as usize..];
    match stride {
        1 => return &suffix[..buffer.len()],
        3 => gather_constant::<T, 3>(suffix, buffer),
        4 => gather_constant::<T, 4>(suffix, buffer),
        _ => {
            let values = buffer.iter_mut().zip(0..);
            values.for_each(|(value, index)| *value = data[(start + index * stride) as usize]);
        }
    }
    buffer
}

/// `range` in consecutive parts of at most `max_len`.
#[inline(always)]
pub(crate) fn split_range(
    range: Range<usize>,
    max_len: usize,
) -> impl Iterator<Item = Range<usize>> + Clone {
    range.clone().step_by(max_len).map(move |start| start..range.end.min(start + max_len))
}
