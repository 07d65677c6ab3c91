//! Sums of boxes, from an integral image with wrapping overflow.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;

/// The sum of the box whose top left is at index `corner` of `integral`. The two offsets span its
/// height and its width, in either order.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn compute_box_sum(integral: &[u32], corner: usize, offset: usize, other_offset: usize) -> i32 {
    let far_sum = integral[corner + offset + other_offset].wrapping_sub(integral[corner + offset]);
    far_sum.wrapping_sub(integral[corner + other_offset].wrapping_sub(integral[corner])) as i32
}

/// CubeCL lacks this method, because its subtraction always wraps.
#[cfg(feature = "gpu")]
trait WrappingSub {
    fn __expand_wrapping_sub_method(self, scope: &Scope, other: Self) -> Self;
}

#[cfg(feature = "gpu")]
impl WrappingSub for NativeExpand<u32> {
    fn __expand_wrapping_sub_method(self, scope: &Scope, other: Self) -> Self {
        self.__expand_sub_method(scope, other)
    }
}
