//! Strided indexing in kernels.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_plan::Layout;

/// Nested axes that one linear index traverses.
#[derive(CubeType, CubeLaunch)]
pub struct Axes {
    /// The lengths of all axes except the outermost, innermost first.
    lens: Sequence<FastDivmod<usize>>,
    /// The strides of all axes, innermost first.
    strides: Sequence<usize>,
}

#[cube]
impl Axes {
    /// The buffer offset of the element with linear index `index`.
    pub fn get_offset(&self, index: usize) -> usize {
        let inner_count = comptime!(self.lens.len());
        let mut outer_index = index;
        let mut offset = 0usize;
        #[unroll]
        for axis in 0..inner_count {
            let (quotient, coordinate) = self.lens[axis].div_mod(outer_index);
            offset += coordinate * self.strides[axis];
            outer_index = quotient;
        }
        offset + outer_index * self.strides[inner_count]
    }
}

/// The kernel argument for axes with these lengths and strides, outermost first.
pub fn bind_axes(mut extents: impl DoubleEndedIterator<Item = (usize, usize)>) -> AxesLaunch {
    let (mut lens, mut strides) = (SequenceArg::new(), SequenceArg::new());
    let (_, outermost_stride) = extents.next().unwrap_or_default();
    for (len, stride) in extents.rev() {
        lens.push(len);
        strides.push(stride);
    }
    strides.push(outermost_stride);
    AxesLaunch { lens, strides }
}

/// The strides of a [`Layout`], in elements.
#[derive(CubeType, CubeLaunch)]
pub struct View {
    batch_axes: Axes,
    pub row_stride: usize,
    pub column_stride: usize,
    pub channel_stride: usize,
}

#[cube]
impl View {
    /// The buffer offset of the first element of an image.
    pub fn get_image_offset(&self, image_index: usize) -> usize {
        self.batch_axes.get_offset(image_index)
    }
}

/// The kernel argument for `layout`.
pub fn bind_view(layout: &Layout) -> ViewLaunch {
    ViewLaunch {
        batch_axes: bind_axes(
            layout.batch_axes.iter().map(|axis| (axis.len, axis.stride as usize)),
        ),
        row_stride: layout.rows.stride as usize,
        column_stride: layout.columns.stride as usize,
        channel_stride: layout.channels.stride as usize,
    }
}

/// The shape of a dense image batch that has one unit for each value.
#[derive(CubeType, CubeLaunch)]
pub struct DenseShape {
    channel_divisor: FastDivmod<usize>,
    channel_count: usize,
    width: FastDivmod<usize>,
    height: FastDivmod<usize>,
    pub value_count: usize,
}

#[cube]
impl DenseShape {
    /// This unit's planar image index, row and column.
    pub fn get_coordinates(&self) -> (usize, usize, usize) {
        let (pixel_index, channel) = self.channel_divisor.div_mod(ABSOLUTE_POS);
        let (row_index, x) = self.width.div_mod(pixel_index);
        let (image_index, y) = self.height.div_mod(row_index);
        (image_index * self.channel_count + channel, y, x)
    }
}

/// The kernel argument for the shape of `layout`, whose strides are ignored.
pub fn bind_dense_shape(layout: &Layout) -> DenseShapeLaunch {
    DenseShapeLaunch {
        channel_divisor: layout.channels.len,
        channel_count: layout.channels.len,
        width: layout.columns.len,
        height: layout.rows.len,
        value_count: layout.image_count() * layout.rows.len * layout.row_len(),
    }
}
