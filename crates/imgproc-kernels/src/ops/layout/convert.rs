//! Converts between u8 and i32, which Burn's own cast cannot do on WGSL.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;

use crate::device::KernelClient;
use crate::device::launch::{get_launch_size, select_address_type_for_lens};
use crate::device::types::{I32, U8};
use crate::primitives::image::Image;
use crate::primitives::quads::{
    ItemGrid, QUAD_LEN, SliceView, Slices, bind_grid, load_quad, store_quad,
};
use crate::primitives::store::pack_image;

const UNITS_PER_CUBE: usize = 256;

/// The u8 images `input` as i32.
pub fn widen_bytes(client: &KernelClient, input: TensorHandle) -> TensorHandle {
    let input = Slices::new(input);
    let (output, shape) = (input.allocate_like(client, I32), input.size_in_quads());
    let cube_count = shape.iter().product::<usize>().div_ceil(UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
    widen_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([input.buffer_len(), output.buffer_len()]),
        input.vector_size(),
        output.vector_size(),
        input.bind_words(),
        input.bind_view(),
        bind_grid(shape),
        output.bind_words(),
    );
    output.0.tensor
}

/// The contiguous i32 images `input`, whose values are from 0 to 255, as u8.
pub fn narrow_to_bytes(client: &KernelClient, input: TensorHandle) -> TensorHandle {
    pack_image(client, &Image::new(input), U8).tensor
}

/// Each unit converts one quad.
#[cube(launch, address_type = "dynamic")]
fn widen_kernel<V: Size, W: Size>(
    input: &[Vector<u32, V>],
    view: &SliceView,
    grid: &ItemGrid,
    output: &mut [Vector<u32, W>],
) {
    if ABSOLUTE_POS < grid.item_count {
        let (slice, y, quad_column) = grid.get_coordinates(ABSOLUTE_POS);
        let values =
            load_quad::<V>(input, view, view.get_row_offset(slice, y), quad_column * QUAD_LEN);
        store_quad::<W>(output, ABSOLUTE_POS, &values, 32usize);
    }
}
