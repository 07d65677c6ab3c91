//! A batch of images in device memory, as the host sees it.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::{Extent, Layout, with_size};

/// The layout that the shape and strides of `tensor` describe.
pub fn get_layout(tensor: &TensorHandle) -> Layout {
    Layout::new(tensor.shape(), tensor.strides().iter().map(|&stride| stride as isize))
}

/// A tensor with its layout.
pub struct Image {
    pub tensor: TensorHandle,
    pub layout: Layout,
}

impl Image {
    pub fn new(tensor: TensorHandle) -> Self {
        Self { layout: get_layout(&tensor), tensor }
    }

    /// An uninitialized image with the same leading axes and channel layout, but of `size` and
    /// `elem`, whose rows are padded to a multiple of `row_alignment` elements.
    pub fn empty_like(
        &self,
        client: &Client,
        size: [usize; 2],
        elem: ElemType,
        row_alignment: usize,
    ) -> Self {
        let shape = with_size(self.tensor.shape(), size);
        let pitch = (size[1] * self.layout.channels.len).next_multiple_of(row_alignment);
        let layout = self.layout.to_dense(size, pitch);
        let handle = client.empty(layout.image_count() * size[0] * pitch * elem.size());
        let strides = layout.get_strides(&shape);
        Self { tensor: TensorHandle::new(handle, shape, strides, elem), layout }
    }

    /// The number of values in a row.
    pub fn row_len(&self) -> usize {
        self.layout.row_len()
    }

    /// The batch axes and the height axis, except those of length 1.
    pub fn outer_axes(&self) -> impl Iterator<Item = &Extent> {
        self.layout.batch_axes.iter().chain([&self.layout.rows]).filter(|axis| axis.len > 1)
    }

    /// Whether rows are dense, and each starts on a multiple of `lane_count` elements.
    pub fn has_aligned_rows(&self, lane_count: usize) -> bool {
        self.layout.has_aligned_rows(lane_count)
    }

    /// Whether rows can be loaded as vectors, the last of which may extend beyond its row.
    pub fn supports_vector_loads(&self, lane_count: usize) -> bool {
        let last_row_offset: usize =
            self.outer_axes().map(|axis| (axis.len - 1) * axis.stride as usize).sum();
        let end = last_row_offset + self.row_len().next_multiple_of(lane_count);
        let end_bytes = (end * self.tensor.dtype.size()) as u64;
        self.has_aligned_rows(lane_count) && end_bytes <= self.tensor.handle.size_in_used()
    }

    /// The distance between rows, in elements.
    pub fn pitch(&self) -> usize {
        self.layout.rows.stride as usize
    }
}
