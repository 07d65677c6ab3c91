//! Shapes and strides.

/// The length of an axis, and the distance in elements between neighbours along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// The length of the axis.
    pub len: usize,
    /// Zero on a broadcast axis, negative on a flipped one.
    pub stride: isize,
}

/// An axis that two tensors of one shape share, such as an image and its mask.
#[derive(Clone, Copy, Debug)]
pub struct PairedAxis {
    /// The length of the axis.
    pub len: usize,
    /// Its stride in each tensor.
    pub strides: [isize; 2],
}

impl PairedAxis {
    /// An axis of length 1.
    pub const SINGLE: Self = Self { len: 1, strides: [0; 2] };

    /// A key that sorts axes from innermost to outermost in the first tensor's memory. A broadcast
    /// axis is the outermost.
    pub fn memory_rank(&self) -> usize {
        self.strides[0].unsigned_abs().wrapping_sub(1)
    }

    /// The offset in each tensor that is `count` positions after `offsets`.
    #[inline(always)]
    pub fn advance(self, offsets: [isize; 2], count: usize) -> [isize; 2] {
        let count = count as isize;
        [offsets[0] + count * self.strides[0], offsets[1] + count * self.strides[1]]
    }
}

/// The shortest list of axes that visits the same offsets in the same order as `axes`. Both lists
/// have the outermost axis first.
pub fn merge_axes(axes: impl IntoIterator<Item = PairedAxis>) -> Vec<PairedAxis> {
    let mut merged: Vec<PairedAxis> = Vec::new();
    for axis in axes.into_iter().filter(|axis| axis.len != 1) {
        match merged.last_mut() {
            Some(outer) if outer.strides == axis.advance([0; 2], axis.len) => {
                *outer = PairedAxis { len: outer.len * axis.len, ..axis };
            }
            _ => merged.push(axis),
        }
    }
    merged
}

/// A tensor of any rank and strides, viewed as a batch of images.
///
/// Where the axis before the height is interleaved with the width (NHWC memory), it becomes the
/// pixel's `channels`, so that a row is traversed in memory order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The leading axes, outermost first, merged where their strides allow. Never empty.
    pub batch_axes: Vec<Extent>,
    /// The height axis.
    pub rows: Extent,
    /// The width axis.
    pub columns: Extent,
    /// The values of one pixel. The length is 1 unless channels are interleaved.
    pub channels: Extent,
}

const SINGLE_CHANNEL: Extent = Extent { len: 1, stride: 1 };

impl Layout {
    /// The layout of a tensor of rank 2 or more.
    pub fn new(shape: &[usize], strides: impl IntoIterator<Item = isize>) -> Self {
        let to_extent = |(&len, stride)| Extent { len, stride };
        let mut axes: Vec<_> = shape.iter().zip(strides).map(to_extent).collect();
        let [columns, rows] = [(); 2].map(|()| axes.pop().expect("an image has two axes"));
        let is_interleaved = |axis: &mut Extent| {
            axis.len > 1 && (1..columns.stride.abs()).contains(&axis.stride.abs())
        };
        let channels = axes.pop_if(is_interleaved).unwrap_or(SINGLE_CHANNEL);

        let to_pair = |Extent { len, stride }| PairedAxis { len, strides: [stride; 2] };
        let from_pair = |PairedAxis { len, strides: [stride, _] }| Extent { len, stride };
        let mut batch_axes: Vec<_> =
            merge_axes(axes.into_iter().map(to_pair)).into_iter().map(from_pair).collect();
        if batch_axes.is_empty() {
            batch_axes.push(Extent { len: 1, stride: 0 });
        }
        Self { batch_axes, rows, columns, channels }
    }

    /// The same tensor with each channel as a separate image.
    pub fn to_planar(&self) -> Self {
        let channels = (self.channels.len > 1).then_some(self.channels);
        Self {
            batch_axes: self.batch_axes.iter().copied().chain(channels).collect(),
            channels: SINGLE_CHANNEL,
            ..*self
        }
    }

    /// The same tensor with each value of a row as a separate column. Rows must be dense.
    pub fn to_flat_rows(&self) -> Self {
        let columns = Extent { len: self.columns.len * self.channels.len, stride: 1 };
        Self { columns, channels: SINGLE_CHANNEL, ..self.clone() }
    }

    /// The number of images.
    pub fn image_count(&self) -> usize {
        self.batch_axes.iter().map(|axis| axis.len).product()
    }

    /// The offset of the first element of image `image_index`.
    pub fn get_image_offset(&self, mut image_index: usize) -> isize {
        let mut offset = 0;
        for axis in self.batch_axes.iter().rev() {
            offset += (image_index % axis.len) as isize * axis.stride;
            image_index /= axis.len;
        }
        offset
    }

    /// Whether the values of a row are contiguous.
    pub fn has_dense_rows(&self) -> bool {
        let has_contiguous_pixels = self.columns.stride == self.channels.len as isize;
        self.channels.stride == 1 && (has_contiguous_pixels || self.columns.len == 1)
    }

    /// Whether rows are dense, and each starts on a multiple of `lane_count` elements.
    pub fn has_aligned_rows(&self, lane_count: usize) -> bool {
        let is_aligned =
            |axis: &Extent| axis.len <= 1 || axis.stride.unsigned_abs().is_multiple_of(lane_count);
        self.has_dense_rows() && self.batch_axes.iter().chain([&self.rows]).all(is_aligned)
    }

    /// The number of values in a row.
    pub fn row_len(&self) -> usize {
        self.columns.len * self.channels.len
    }

    /// Whether all values of an image are contiguous.
    pub fn has_dense_images(&self) -> bool {
        self.has_dense_rows() && (self.rows.stride == self.row_len() as isize || self.rows.len == 1)
    }

    /// The layout of an output of the given size that keeps the channels as this one has them,
    /// interleaved or planar, with rows `pitch` elements apart.
    pub fn to_dense(&self, [height, width]: [usize; 2], pitch: usize) -> Self {
        let to_extent = |len, stride: usize| Extent { len, stride: stride as isize };
        Self {
            batch_axes: vec![to_extent(self.image_count(), height * pitch)],
            rows: to_extent(height, pitch),
            columns: to_extent(width, self.channels.len),
            channels: to_extent(self.channels.len, 1),
        }
    }

    /// The strides of a tensor of `shape` with this layout, which is a result of
    /// [`to_dense`](Self::to_dense).
    pub fn get_strides(&self, shape: &[usize]) -> Vec<usize> {
        let mut strides = vec![self.columns.stride as usize, self.rows.stride as usize];
        if self.channels.len > 1 {
            strides.push(1);
        }
        let mut stride = self.batch_axes[0].stride as usize;
        for len in shape.iter().rev().skip(strides.len()) {
            strides.push(stride);
            stride *= len;
        }
        strides.reverse();
        strides
    }
}

/// `shape` with its last axes replaced by `size`.
pub fn with_size<const N: usize>(shape: &[usize], size: [usize; N]) -> Vec<usize> {
    [&shape[..shape.len() - N], &size[..]].concat()
}
