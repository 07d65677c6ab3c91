//! An image tensor with its mask, and strided reads from both.

use bytemuck::Pod;
use imgproc_plan::PairedAxis;

use crate::primitives::image::gather;
use crate::primitives::memory::ensure_len;
use crate::primitives::tensor::{DataType, TensorView};

/// The offsets of a pixel in the image's buffer and in the mask's.
pub type Offsets = [isize; 2];

#[derive(Clone, Copy)]
pub struct StridedBuffer<'a, T> {
    pub data: &'a [T],
    /// The index of the first element in `data`.
    pub offset: usize,
    pub strides: &'a [isize],
}

impl<'a, T: Pod> StridedBuffer<'a, T> {
    fn new(tensor: TensorView<'a>) -> Self {
        Self { data: tensor.as_elements(), offset: tensor.offset, strides: tensor.strides }
    }
}

#[derive(Clone, Copy)]
pub struct Input<'a, T> {
    /// The shape of both tensors. No axis is empty.
    pub shape: &'a [usize],
    pub image: StridedBuffer<'a, T>,
    /// The type of the values that `T` stores.
    pub dtype: DataType,
    /// Nonzero for the selected pixels.
    pub mask: Option<StridedBuffer<'a, u8>>,
}

impl<'a, T: Pod> Input<'a, T> {
    pub fn new(image: TensorView<'a>, mask: Option<TensorView<'a>>) -> Self {
        Self {
            shape: image.shape,
            dtype: image.dtype,
            image: StridedBuffer::new(image),
            mask: mask.map(StridedBuffer::new),
        }
    }
}

/// Reads pixels along an axis as contiguous slices, with a copy only if they are strided or masked.
pub struct Reader<'a, T> {
    input: Input<'a, T>,
    value_buffer: Vec<T>,
    flag_buffer: Vec<u8>,
    selected_buffer: Vec<T>,
}

impl<'a, T: Pod> Reader<'a, T> {
    pub fn new(input: Input<'a, T>) -> Self {
        Self {
            input,
            value_buffer: Vec::new(),
            flag_buffer: Vec::new(),
            selected_buffer: Vec::new(),
        }
    }

    /// `len` pixels from `start` along `axis`, and their mask values.
    #[inline(always)]
    pub fn read_all(
        &mut self,
        start: Offsets,
        axis: PairedAxis,
        len: usize,
    ) -> (&[T], Option<&[u8]>) {
        let (values, flags, _) = self.read_pixels(start, axis, len);
        (values, flags)
    }

    /// The selected ones of those pixels, and a function from an index into them to an index into
    /// all `len`.
    #[inline(always)]
    pub fn read_selected(
        &mut self,
        start: Offsets,
        axis: PairedAxis,
        len: usize,
    ) -> (&[T], impl Fn(usize) -> usize) {
        let (values, flags, buffer) = self.read_pixels(start, axis, len);
        let to_original_index = move |index| match flags {
            Some(flags) => {
                let mut selected = (0..).zip(flags).filter(|(_, flag)| **flag != 0);
                selected.nth(index).expect("`index` is below the number of selected pixels").0
            }
            None => index,
        };
        let values =
            flags.map_or(values, |flags| compact_selected(values, flags, ensure_len(buffer, len)));
        (values, to_original_index)
    }

    #[inline(always)]
    fn read_pixels(
        &mut self,
        start: Offsets,
        axis: PairedAxis,
        len: usize,
    ) -> (&[T], Option<&[u8]>, &mut Vec<T>) {
        let Input { image, mask, .. } = self.input;
        let values =
            gather(image.data, start[0], axis.strides[0], ensure_len(&mut self.value_buffer, len));
        let flags = match mask {
            Some(mask) => Some(gather(
                mask.data,
                start[1],
                axis.strides[1],
                ensure_len(&mut self.flag_buffer, len),
            )),
            None => None,
        };
        (values, flags, &mut self.selected_buffer)
    }
}

/// Copies the `values` whose flag is nonzero to `buffer`. In most masks, most blocks are all ones or
/// all zeros.
#[inline]
fn compact_selected<'a, T: Copy>(values: &[T], flags: &[u8], buffer: &'a mut [T]) -> &'a [T] {
    const BLOCK_LEN: usize = 32;
    let mut len = 0;
    for (values, flags) in values.chunks(BLOCK_LEN).zip(flags.chunks(BLOCK_LEN)) {
        if flags == [1; BLOCK_LEN] {
            buffer[len..][..BLOCK_LEN].copy_from_slice(&values[..BLOCK_LEN]);
            len += BLOCK_LEN;
        } else if flags != [0; BLOCK_LEN] {
            for (&value, &flag) in values.iter().zip(flags) {
                buffer[len] = value;
                len += usize::from(flag != 0);
            }
        }
    }
    &buffer[..len]
}
