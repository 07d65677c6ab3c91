//! A quad is the 2 × 2 intensities of a bilinear sample in one word, in row-major order.

/// Pixel `index` of `quad`.
#[inline(always)]
pub fn extract_pixel(quad: u32, index: usize) -> i32 {
    i32::from(quad.to_le_bytes()[index])
}

/// A kernel's call of a function `f` is a call of `f::expand`.
#[cfg(feature = "gpu")]
pub mod extract_pixel {
    use cubecl::prelude::*;
    use imgproc_kernels::primitives::load::extract_packed;

    pub use self::extract_pixel_in_kernel::expand;

    #[cube]
    pub fn extract_pixel_in_kernel(quad: u32, index: usize) -> i32 {
        extract_packed(quad, index, 8usize) as i32
    }
}
