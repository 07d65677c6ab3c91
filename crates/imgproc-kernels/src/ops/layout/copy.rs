//! Copies the bytes of one buffer to another.

use cubecl::prelude::*;
use cubecl::server::Handle;

use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::device::types::VECTOR_BYTES;

const UNITS_PER_CUBE: usize = 256;

/// Copies the first `byte_count` bytes of `source` to `destination`, rounded up to a word.
pub fn copy_bytes(client: &KernelClient, source: &Handle, destination: &Handle, byte_count: usize) {
    let word_count = byte_count.div_ceil(4);
    let vector_size =
        if word_count.is_multiple_of(VECTOR_BYTES / 4) { VECTOR_BYTES / 4 } else { 1 };
    let vector_count = word_count / vector_size;
    let (cube_count, cube_dim) =
        get_launch_size(client, vector_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    copy_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([word_count]),
        vector_size,
        bind_buffer(source, 4),
        bind_buffer(destination, 4),
        vector_count,
    );
}

#[cube(launch, address_type = "dynamic")]
fn copy_kernel<N: Size>(
    source: &[Vector<u32, N>],
    destination: &mut [Vector<u32, N>],
    vector_count: usize,
) {
    if ABSOLUTE_POS < vector_count {
        destination[ABSOLUTE_POS] = source[ABSOLUTE_POS];
    }
}
