//! Copies between planes and interleaved channels, where an op is much faster on the other order.

use bytemuck::Pod;
use imgproc_plan::{Extent, Layout};
use rayon::prelude::*;

use crate::dispatch_type;
use crate::primitives::image::Image;
use crate::primitives::memory;
use crate::primitives::row_block::BLOCK;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};
use crate::primitives::transpose::{LINE, transpose};

/// Fewer channels are extracted by shuffles as they are read.
const MIN_DEINTERLEAVED_CHANNELS: usize = 5;

/// Longer rows fill enough vectors to amortize the overhead of each row.
const MAX_INTERLEAVED_ROW_BYTES: usize = 128;

/// The size of a group of images and its output. The allocator would return larger buffers to the
/// system after each group.
const MAX_GROUP_BYTES: usize = 1 << 17;

/// A planar copy of `tensor`, if an op on planar images is faster with that copy.
pub fn deinterleave(tensor: TensorView) -> Option<OwnedTensor> {
    let layout = &tensor.get_layout();
    match tensor.dtype.to_unsigned() {
        DataType::U64 => None,
        dtype => dispatch_type!(dtype, [U8 => u8, U16 => u16, U32 => u32], |T| {
            let values = deinterleave_image::<T>(&tensor.as_image(layout))?;
            Some(OwnedTensor::from_row_major(values, tensor.shape))
        }),
    }
}

/// The channels of an image as planes without padding, if it has so many that an op on planes would
/// otherwise use one value of each vector that it reads.
fn deinterleave_image<T: Pod + Send + Sync>(image: &Image<T>) -> Option<Vec<T>> {
    let Layout { rows, columns, channels, .. } = *image.layout;
    let area = rows.len * columns.len;
    let len = image.layout.image_count() * channels.len * area;
    let has_many = channels.len >= MIN_DEINTERLEAVED_CHANNELS.max(LINE / size_of::<T>());
    // The copy of a broadcast image could be of any size.
    if !(has_many && image.layout.has_dense_images() && len <= image.data.len()) {
        return None;
    }
    let mut planes = memory::allocate_zeroed(len);
    let images = planes.par_chunks_mut(channels.len * area).enumerate();
    images.for_each(|(index, planes)| {
        let pixels = &image.data[image.get_image(index).start as usize..];
        planes.par_chunks_mut(BLOCK * area).enumerate().for_each(|(block, planes)| {
            let size = [area, planes.len() / area];
            transpose((&pixels[block * BLOCK..], channels.len), (planes, area), size);
        });
    });
    Some(planes)
}

/// The output of `op`, which produces images of `size` from a copy of each input with `halo` added.
/// Many narrow images are passed to it in groups, as the interleaved channels of one image.
pub(crate) fn run_interleaved<T: Pod + Send + Sync>(
    image: &Image<T>,
    size: [usize; 2],
    halo: [usize; 2],
    op: impl Fn(&Image<T>) -> Vec<T> + Sync,
) -> Vec<T> {
    let Layout { ref batch_axes, rows, columns, channels } = *image.layout;
    let [Extent { len: count @ BLOCK.., stride: pitch @ 0.. }] = batch_axes[..] else {
        return op(image);
    };
    let (areas, pitch) = ([rows.len * columns.len, size[0] * size[1]], pitch as usize);
    let image_bytes = ((rows.len + halo[0]) * (columns.len + halo[1]) + areas[1]) * size_of::<T>();
    let is_small = columns.len.max(size[1]) * size_of::<T>() <= MAX_INTERLEAVED_ROW_BYTES
        && image_bytes * BLOCK <= MAX_GROUP_BYTES
        && size_of::<T>() <= size_of::<u32>();
    if !(is_small && channels.len == 1 && image.layout.has_dense_images()) {
        return op(image);
    }
    let group_size = (MAX_GROUP_BYTES / image_bytes / BLOCK).min(count.div_ceil(BLOCK)) * BLOCK;
    let strides = [1, columns.len * group_size, group_size].map(|stride| stride as isize);
    let layout = &Layout::new(&[group_size, rows.len, columns.len], strides);

    let mut result = memory::allocate_zeroed(count * areas[1]);
    let allocate_group = || vec![T::zeroed(); group_size * areas[0]];
    let groups = result.par_chunks_mut(group_size * areas[1]).enumerate();
    groups.for_each_init(allocate_group, |data, (index, result)| {
        let (planes, count) =
            (&image.data[image.offset + index * group_size * pitch..], result.len() / areas[1]);
        transpose((planes, pitch), (data, group_size), [count, areas[0]]);
        let group_output = op(&Image { data, dtype: image.dtype, offset: 0, layout });
        transpose((&group_output, group_size), (result, areas[1]), [areas[1], count]);
    });
    result
}
