//! Strided copies of bytes that need no u8 type on the device.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;

use super::order::AxisOrder;
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type};
use crate::primitives::load::load_bits;
use crate::primitives::store::insert_packed;
use crate::primitives::view::{Axes, bind_axes};

const UNITS_PER_CUBE: usize = 256;

/// The u8 tensor `input` with exactly the strides that are contiguous in `order`. It is copied only
/// if its bytes are in another order.
pub fn reorder_bytes(
    client: &KernelClient,
    input: TensorHandle,
    order: &AxisOrder,
) -> TensorHandle {
    let (shape, input_strides) = (input.shape().clone(), input.strides().clone());
    let strides = order.get_strides(&shape);
    let long_axes = || order.0.iter().copied().filter(|&axis| shape[axis] > 1);
    if long_axes().all(|axis| input_strides[axis] == strides[axis]) {
        return TensorHandle::new(input.handle, shape, strides, input.dtype);
    }
    let byte_count = shape.num_elements();
    let output = TensorHandle::new(client.empty(byte_count), shape.clone(), strides, input.dtype);
    let (cube_count, cube_dim) =
        get_launch_size(client, byte_count.div_ceil(4 * UNITS_PER_CUBE), UNITS_PER_CUBE);
    reorder_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(&input, &output),
        ReorderParamsLaunch {
            input: bind_buffer(&input.handle, 4),
            input_axes: bind_axes(long_axes().map(|axis| (shape[axis], input_strides[axis]))),
            byte_count,
        },
        bind_buffer(&output.handle, 4),
    );
    output
}

/// Copies the u8 volumes `slab` to the slices from `first_slice` of the contiguous volumes `output`.
///
/// # Panics
///
/// If a slice has under four bytes, since two volumes could then update one word at the same time.
pub(crate) fn copy_bytes_to_slab(
    client: &KernelClient,
    slab: &TensorHandle,
    output: &TensorHandle,
    first_slice: usize,
) {
    let (shape, depth_axis) = (slab.shape(), slab.shape().len() - 3);
    let (byte_count, area) = (shape.num_elements(), shape[depth_axis + 1] * shape[depth_axis + 2]);
    assert!(area >= 4, "a slice of `slab` has {area} bytes; expected at least 4");
    let slab_len = shape[depth_axis] * area;
    // A slab that starts within a word may span one more.
    let words_per_slab = slab_len.div_ceil(4) + 1;
    let cube_count = (byte_count / slab_len * words_per_slab).div_ceil(UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
    let extents = shape.iter().copied().zip(slab.strides().iter().copied()).collect::<Vec<_>>();
    copy_to_slab_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(slab, output),
        ReorderParamsLaunch {
            input: bind_buffer(&slab.handle, 4),
            input_axes: bind_axes(extents.into_iter().filter(|&(len, _)| len > 1)),
            byte_count,
        },
        SlabParamsLaunch {
            words_per_slab,
            slab_len,
            first_byte: first_slice * area,
            volume_len: output.shape()[depth_axis] * area,
        },
        bind_buffer(&output.handle, 4),
    );
}

#[derive(CubeType, CubeLaunch)]
struct ReorderParams {
    input: Box<[u32]>,
    /// The lengths and input strides of the axes, in the output's order.
    input_axes: Axes,
    byte_count: usize,
}

#[cube]
impl ReorderParams {
    /// The four bytes from `first_byte` in the output's order. The last byte repeats beyond the end.
    fn gather_word(&self, first_byte: usize) -> u32 {
        let mut word = 0u32;
        #[unroll]
        for i in 0..4usize {
            let offset = self.input_axes.get_offset(min(first_byte + i, self.byte_count - 1));
            word = insert_packed(word, load_bits::<u32>(&self.input, offset, 8usize), i, 8usize);
        }
        word
    }
}

/// Each unit gathers the four bytes of one output word.
#[cube(launch, address_type = "dynamic")]
fn reorder_kernel(params: &ReorderParams, output: &mut [u32]) {
    let first_byte = ABSOLUTE_POS * 4;
    if first_byte < params.byte_count {
        output[ABSOLUTE_POS] = params.gather_word(first_byte);
    }
}

/// The lengths and the offset are in bytes, for one volume.
#[derive(CubeType, CubeLaunch)]
struct SlabParams {
    words_per_slab: FastDivmod<usize>,
    slab_len: usize,
    first_byte: usize,
    volume_len: usize,
}

/// Each unit gathers one output word, and keeps those of its bytes that are outside the slab.
#[cube(launch, address_type = "dynamic")]
fn copy_to_slab_kernel(params: &ReorderParams, slab: &SlabParams, output: &mut [u32]) {
    let (volume, word_in_slab) = slab.words_per_slab.div_mod(ABSOLUTE_POS);
    let slab_start = volume * slab.volume_len + slab.first_byte;
    let word_index = slab_start / 4 + word_in_slab;
    let start = max(4 * word_index, slab_start);
    let end = min(4 * word_index + 4, slab_start + slab.slab_len);
    if volume * slab.slab_len < params.byte_count && start < end {
        let (shift, bit_count) = (8 * (start % 4) as u32, 8 * (end - start) as u32);
        let mut word = params.gather_word(volume * slab.slab_len + start - slab_start) << shift;
        if bit_count < 32 {
            let mask = ((1u32 << bit_count) - 1) << shift;
            word = (word & mask) | (output[word_index] & !mask);
        }
        output[word_index] = word;
    }
}
