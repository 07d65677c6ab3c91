//! The stages on a GPU: launches, and kernels that share `math` out among their units.

mod describe;
mod detect;
mod nearest;
mod orient;
mod prepare;
mod sort;

use cubecl::prelude::*;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::launch::bind_buffer;

pub use self::describe::describe;
pub use self::detect::{peaks, responses, unpack};
pub use self::nearest::nearest;
pub use self::orient::orient;
pub use self::prepare::prepare;
pub use self::sort::sort;
use crate::math::{Grid, GridLaunch};

/// A tensor of 4-byte values as a kernel's argument.
fn words(tensor: &TensorHandle) -> BufferArg {
    bind_buffer(&tensor.handle, 4)
}

impl Grid {
    /// As a kernel's argument, beside images of these strides.
    fn launch(self, images: &TensorHandle) -> GridLaunch {
        let Self { height, width, octaves, layers, cells, .. } = self;
        GridLaunch::new(height, width, images.strides()[1], octaves, layers, cells)
    }
}

/// The part of a batch from one image on.
#[cube]
fn from<T: CubePrimitive>(batch: &[T], start: usize) -> &[T] {
    &batch[start..batch.len()]
}

#[cube]
fn sums_of<'a>(sums: &'a [u32], grid: &Grid, image: usize) -> &'a [u32] {
    from::<u32>(sums, image * (grid.height + 1) * grid.pitch)
}
