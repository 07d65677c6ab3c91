//! Tensors whose element type is a run-time value: the inputs and outputs of the entry points.

use bytemuck::{Pod, cast_slice, cast_vec};
use imgproc_plan::{Layout, with_size};

use super::image::Image;

/// The element type of a tensor. Booleans are the unsigned integers that store them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant is the Rust type of its name")]
pub enum DataType {
    F64,
    F32,
    F16,
    BF16,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
}

impl DataType {
    /// The unsigned integer of the same size, for routines that only copy or compare bits.
    pub fn to_unsigned(self) -> Self {
        match self {
            Self::F64 | Self::I64 | Self::U64 => Self::U64,
            Self::F32 | Self::I32 | Self::U32 => Self::U32,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => Self::U16,
            Self::I8 | Self::U8 => Self::U8,
        }
    }
}

/// Evaluates an expression with a type alias for the listed Rust type that `dtype` names:
/// `dispatch_type!(input.dtype, [F32 => f32, U8 => u8], |T| run::<T>(input))`.
#[macro_export]
macro_rules! dispatch_type {
    ($dtype:expr, [$($variant:ident => $type:ty),*], |$alias:ident| $body:expr) => {
        match $dtype {
            $($crate::DataType::$variant => {
                type $alias = $type;
                $body
            })*
            other => unreachable!("validation rejects the dtype {other:?}"),
        }
    };
}

/// A borrowed tensor with any strides.
#[derive(Clone, Copy)]
pub struct TensorView<'a> {
    /// The whole buffer, aligned for `dtype`.
    pub bytes: &'a [u8],
    /// The element type.
    pub dtype: DataType,
    /// The index of the first element in the buffer.
    pub offset: usize,
    /// The length of each axis.
    pub shape: &'a [usize],
    /// The stride of each axis, in elements.
    pub strides: &'a [isize],
}

impl<'a> TensorView<'a> {
    /// The whole buffer as elements of `T`.
    pub fn as_elements<T: Pod>(&self) -> &'a [T] {
        cast_slice(self.bytes)
    }

    /// The layout of the tensor as a batch of images.
    pub fn get_layout(&self) -> Layout {
        Layout::new(self.shape, self.strides.iter().copied())
    }

    /// The tensor as images of `T` with `layout`.
    pub fn as_image<T: Pod>(&self, layout: &'a Layout) -> Image<'a, T> {
        Image { data: self.as_elements(), dtype: self.dtype, offset: self.offset, layout }
    }
}

/// A vector of elements of any type, as the unsigned integers of the same size and alignment.
#[allow(missing_docs, reason = "each variant is the Rust type of its name")]
pub enum Buffer {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
}

impl Buffer {
    fn new<T: Pod>(values: Vec<T>) -> Self {
        match size_of::<T>() {
            1 => Self::U8(cast_vec(values)),
            2 => Self::U16(cast_vec(values)),
            4 => Self::U32(cast_vec(values)),
            _ => Self::U64(cast_vec(values)),
        }
    }

    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::U8(values) => values,
            Self::U16(values) => cast_slice(values),
            Self::U32(values) => cast_slice(values),
            Self::U64(values) => cast_slice(values),
        }
    }
}

/// The output of an op. Its element type is the one that the op documents.
pub struct OwnedTensor {
    /// The elements, starting with the first.
    pub buffer: Buffer,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The stride of each axis, in elements.
    pub strides: Vec<isize>,
}

impl OwnedTensor {
    /// A tensor of `values` with the given strides.
    pub fn new<T: Pod>(values: Vec<T>, shape: Vec<usize>, strides: Vec<isize>) -> Self {
        Self { buffer: Buffer::new(values), shape, strides }
    }

    /// A tensor of `values` in row-major order.
    pub fn from_row_major<T: Pod>(values: Vec<T>, shape: impl Into<Vec<usize>>) -> Self {
        let shape = shape.into();
        let get_stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        let strides = (0..shape.len()).map(get_stride).collect();
        Self::new(values, shape, strides)
    }

    /// Dense images of `size`, with the leading axes and the channel layout of `input`, whose
    /// layout is `layout`.
    pub fn from_images<T: Pod>(
        values: Vec<T>,
        input: TensorView,
        layout: &Layout,
        size: [usize; 2],
    ) -> Self {
        let shape = with_size(input.shape, size);
        let strides = layout.to_dense(size, size[1] * layout.channels.len).get_strides(&shape);
        Self::new(values, shape, strides.into_iter().map(|stride| stride as isize).collect())
    }

    /// The tensor as the input of another op.
    pub fn as_view(&self, dtype: DataType) -> TensorView<'_> {
        let Self { buffer, shape, strides } = self;
        TensorView { bytes: buffer.as_bytes(), dtype, offset: 0, shape, strides }
    }
}
