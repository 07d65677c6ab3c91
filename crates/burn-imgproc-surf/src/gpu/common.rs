//! The kernel arguments that several stages share.

use cubecl::prelude::*;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::launch::bind_buffer;
use imgproc_kernels::device::{DeviceLimits, KernelClient, get_tables};

use crate::math::scale_space::{ScaleSpace, ScaleSpaceLaunch};
use crate::math::table::build_table;

const WORD_BYTES: usize = 4;

/// Whether a cube with this many units and words of shared memory runs on every supported device.
pub const fn fits_webgpu_minimum(unit_count: usize, shared_word_count: usize) -> bool {
    let limits = DeviceLimits::WEBGPU_MINIMUM;
    unit_count <= limits.max_units_per_cube
        && shared_word_count * WORD_BYTES <= limits.max_shared_memory_bytes
}

/// A tensor of 32-bit values as a kernel argument.
pub fn bind_words(tensor: &TensorHandle) -> BufferArg {
    bind_buffer(&tensor.handle, WORD_BYTES)
}

/// The cached constant table of `scale_space` as a kernel argument.
pub fn bind_table(client: &KernelClient, scale_space: ScaleSpace) -> BufferArg {
    let table =
        get_tables(client, scale_space, |uploader| uploader.upload(&build_table(&scale_space)));
    bind_buffer(&table, WORD_BYTES)
}

/// `scale_space` as a kernel argument, with the pitch of `images`.
pub fn bind_scale_space(scale_space: ScaleSpace, images: &TensorHandle) -> ScaleSpaceLaunch {
    let ScaleSpace { height, width, octave_count, layer_count, position_count, .. } = scale_space;
    let pitch = images.strides()[1];
    ScaleSpaceLaunch { height, width, pitch, octave_count, layer_count, position_count }
}

#[cube]
pub fn slice_from<T: CubePrimitive>(values: &[T], start: usize) -> &[T] {
    &values[start..values.len()]
}

/// The slice of `integrals` that starts at `image`.
#[cube]
pub fn get_integral<'a>(integrals: &'a [u32], scale_space: &ScaleSpace, image: usize) -> &'a [u32] {
    slice_from::<u32>(integrals, image * (scale_space.height + 1) * scale_space.pitch)
}
