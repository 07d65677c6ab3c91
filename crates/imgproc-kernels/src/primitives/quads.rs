//! Loads and stores for masks and label maps, whose values have 8 or 32 bits. The input of a labeling
//! may also have 64.
//!
//! A *quad* is four consecutive pixels of a row, from a column that is a multiple of 4. A *slice*
//! is one `[H, W]` array of a tensor.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;

use super::image::{Image, get_layout};
use super::load::extract_packed;
use super::store::insert_packed;
use super::view::{View, bind_view};
use crate::device::launch::{bind_buffer, get_buffer_len};

/// The number of pixels in a quad.
pub const QUAD_LEN: usize = 4;

/// A tensor of 8-bit or 32-bit values with any strides, as a sequence of slices.
pub struct Slices(pub Image);

impl Slices {
    pub fn new(tensor: TensorHandle) -> Self {
        Self(Image { layout: get_layout(&tensor).to_planar(), tensor })
    }

    /// An uninitialized tensor of the same shape, in row-major order with rows padded to quads.
    pub fn allocate_like(&self, client: &Client, elem: ElemType) -> Self {
        let [_, height, width] = self.size();
        Self(self.0.empty_like(client, [height, width], elem, QUAD_LEN))
    }

    /// `[slice_count, height, width]`.
    pub fn size(&self) -> [usize; 3] {
        let layout = &self.0.layout;
        [layout.image_count(), layout.rows.len, layout.columns.len]
    }

    /// `[slice_count, height, quads_per_row]`.
    pub fn size_in_quads(&self) -> [usize; 3] {
        let [slice_count, height, width] = self.size();
        [slice_count, height, width.div_ceil(QUAD_LEN)]
    }

    pub fn bit_count(&self) -> usize {
        8 * self.0.tensor.dtype.size()
    }

    /// The number of values in the buffer.
    pub fn buffer_len(&self) -> usize {
        get_buffer_len(&self.0.tensor)
    }

    /// Whether each quad can be read with one load.
    fn is_aligned(&self) -> bool {
        let last_row_offset: usize =
            self.0.outer_axes().map(|axis| (axis.len - 1) * axis.stride as usize).sum();
        self.bit_count() <= 32
            && self.0.has_aligned_rows(QUAD_LEN)
            && last_row_offset + self.size()[2].next_multiple_of(QUAD_LEN) <= self.buffer_len()
    }

    /// The number of words in an item of the buffer for [`load_quad()`] and [`store_quad()`].
    pub fn vector_size(&self) -> usize {
        if self.is_aligned() { self.0.tensor.dtype.size() } else { 1 }
    }

    /// The buffer, as words or as vectors of words.
    pub fn bind_words(&self) -> BufferArg {
        bind_buffer(&self.0.tensor.handle, 4)
    }

    pub fn bind_view(&self) -> SliceViewLaunch {
        SliceViewLaunch { is_aligned: self.is_aligned(), ..self.bind_scalar_view() }
    }

    /// The view for a kernel that loads single pixels, so that alignment compiles no other kernel.
    pub fn bind_scalar_view(&self) -> SliceViewLaunch {
        SliceViewLaunch {
            strides: bind_view(&self.0.layout),
            width: self.size()[2],
            bit_count: self.bit_count(),
            is_aligned: false,
        }
    }
}

/// The layout of [`Slices`] in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct SliceView {
    pub strides: View,
    pub width: usize,
    #[cube(comptime)]
    pub bit_count: usize,
    #[cube(comptime)]
    is_aligned: bool,
}

#[cube]
impl SliceView {
    /// The index in the buffer of the first value of a row.
    pub fn get_row_offset(&self, slice: usize, y: usize) -> usize {
        self.strides.get_image_offset(slice) + y * self.strides.row_stride
    }
}

/// The values of the quad at column `x` of the row at `row_offset`. Those past its end are zero.
#[cube]
pub fn load_quad<V: Size>(
    data: &[Vector<u32, V>],
    view: &SliceView,
    row_offset: usize,
    x: usize,
) -> Sequence<u32> {
    load_quad_part::<V>(data, view, row_offset, x, 0usize)
}

/// [`load_quad()`] for word `part` of values that may have 64 bits.
#[cube]
pub fn load_quad_part<V: Size>(
    data: &[Vector<u32, V>],
    view: &SliceView,
    row_offset: usize,
    x: usize,
    #[comptime] part: usize,
) -> Sequence<u32> {
    let (width, bit_count) = (view.width, comptime!(view.bit_count.min(32)));
    let mut values = Sequence::<u32>::new();
    if comptime!(view.is_aligned) {
        let vector = data[(row_offset + min(x, width - 1)) / QUAD_LEN];
        #[unroll]
        for i in 0..QUAD_LEN {
            let value = if comptime!(bit_count == 8) {
                extract_packed(vector.extract(0usize), i, 8usize)
            } else {
                vector.extract(i)
            };
            values.push(select(x + i < width, value, 0u32));
        }
    } else {
        let values_per_word = comptime!(32 / bit_count);
        #[unroll]
        for i in 0..QUAD_LEN {
            let index = row_offset + min(x + i, width - 1) * view.strides.column_stride;
            let word = data
                [index / values_per_word * comptime!(view.bit_count.div_ceil(32)) + part]
                .extract(0usize);
            let value = extract_packed(word, index % values_per_word, bit_count);
            values.push(select(x + i < width, value, 0u32));
        }
    }
    values
}

/// Stores quad `index` of an output of [`Slices::allocate_like`]. The values fit `bit_count` bits.
#[cube]
pub fn store_quad<W: Size>(
    output: &mut [Vector<u32, W>],
    index: usize,
    values: &Sequence<u32>,
    #[comptime] bit_count: usize,
) {
    let mut vector = Vector::<u32, W>::new(0u32);
    let mut word = 0u32;
    #[unroll]
    for i in 0..QUAD_LEN {
        if comptime!(bit_count == 8) {
            word = insert_packed(word, values[i], i, 8usize);
        } else {
            vector.insert(i, values[i]);
        }
    }
    if comptime!(bit_count == 8) {
        vector = Vector::<u32, W>::new(word);
    }
    output[index] = vector;
}

/// A three-dimensional array of work items in row-major order.
#[derive(CubeType, CubeLaunch)]
pub struct ItemGrid {
    rows: FastDivmod<usize>,
    columns: FastDivmod<usize>,
    pub item_count: usize,
}

#[cube]
impl ItemGrid {
    /// The coordinates of item `index`, outermost first.
    pub fn get_coordinates(&self, index: usize) -> (usize, usize, usize) {
        let (row_index, column) = self.columns.div_mod(index);
        let (outer, row) = self.rows.div_mod(row_index);
        (outer, row, column)
    }
}

/// The kernel argument for items of this shape.
pub fn bind_grid(shape @ [_, rows, columns]: [usize; 3]) -> ItemGridLaunch {
    ItemGridLaunch { rows, columns, item_count: shape.iter().product() }
}
