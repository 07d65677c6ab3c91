//! Buffers, address types and launch sizes.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use cubecl::zspace::Shape;

/// The number of units that fully occupies a large GPU.
pub const FULL_OCCUPANCY_UNIT_COUNT: usize = 128 << 10;

/// A bound on the loop iterations of one unit on wgpu, summed over all its loops. Mesa's software
/// driver silently ends every loop after 65,535, and this leaves a margin.
pub const MAX_WGPU_LOOP_ITERATIONS: usize = 60_000;

/// An uninitialized tensor without padding.
pub fn allocate_tensor(client: &Client, shape: impl Into<Shape>, elem: ElemType) -> TensorHandle {
    let shape: Shape = shape.into();
    let handle = client.empty(shape.num_elements() * elem.size());
    TensorHandle::new_contiguous(shape, handle, elem)
}

/// The number of elements in a tensor's buffer, including padding.
pub fn get_buffer_len(tensor: &TensorHandle) -> usize {
    tensor.handle.size_in_used() as usize / tensor.dtype.size()
}

/// The narrowest index type for buffers of these lengths.
pub fn select_address_type_for_lens<const N: usize>(lens: [usize; N]) -> AddressType {
    // `FastDivmod` and `clear_top_bit` need a spare bit.
    AddressType::from_len(2 * lens.into_iter().fold(0, usize::max))
}

/// The narrowest index type for a kernel with this input and output.
pub fn select_address_type(input: &TensorHandle, output: &TensorHandle) -> AddressType {
    select_address_type_for_lens([input, output].map(get_buffer_len))
}

/// All of `handle` as a kernel argument, in items of `item_bytes`.
pub fn bind_buffer(handle: &Handle, item_bytes: usize) -> BufferArg {
    let len = (handle.size_in_used() as usize).div_ceil(item_bytes);
    // SAFETY: the length is the handle's own. It is rounded up only for bytes read as words, and
    // every runtime starts and ends its allocations on a word.
    unsafe { BufferArg::from_raw_parts(handle.clone(), len) }
}

/// The size of a launch of at least `cube_count` cubes. The kernel must guard against extra cubes.
pub fn get_launch_size(
    client: &Client,
    cube_count: usize,
    units_per_cube: usize,
) -> (CubeCount, CubeDim) {
    let cube_dim = CubeDim::new_1d(units_per_cube as u32);
    (cubecl::calculate_cube_count_elemwise(client, cube_count * units_per_cube, cube_dim), cube_dim)
}
