//! Allocation of outputs and scratch buffers. On Linux, page faults on 4 KiB pages take longer than
//! most ops, so large outputs request huge pages, as NumPy's arrays do.

/// The maximum scratch, in 32-bit values, that a thread retains between calls.
pub(crate) const MAX_RETAINED_VALUES: usize = 1 << 22;

pub(crate) const CACHE_LINE: usize = 64;

/// A vector of `len` zeros.
pub fn allocate_zeroed<T: bytemuck::Zeroable>(len: usize) -> Vec<T> {
    let mut values = bytemuck::zeroed_vec(len);
    prefer_huge_pages(&mut values);
    values
}

/// An empty vector with capacity for `len` values.
pub(crate) fn with_capacity<T>(len: usize) -> Vec<T> {
    let mut values = Vec::with_capacity(len);
    prefer_huge_pages(values.spare_capacity_mut());
    values
}

/// The first `len` items of a buffer that grows as needed.
#[inline(always)]
pub(crate) fn ensure_len<T: bytemuck::Pod>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        buffer.resize(len, T::zeroed());
    }
    &mut buffer[..len]
}

/// Prefetches `len` values from `start`, which may be out of bounds. The hardware prefetcher detects
/// only long sequential reads.
#[inline(always)]
pub(crate) fn prefetch<T>(data: &[T], start: isize, len: usize) {
    for index in (0..len).step_by(CACHE_LINE / size_of::<T>()) {
        prefetch_index::prefetch_index(data, index.wrapping_add_signed(start));
    }
}

#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(buffer: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_mut_ptr().cast::<u8>();
    let head_bytes = start.align_offset(HUGE_PAGE);
    let len = size_of_val(buffer).saturating_sub(head_bytes) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: these pages lie within `buffer`, and this advice changes none of their bytes. A
        // kernel that has no huge pages returns an error, which is harmless.
        unsafe { libc::madvise(start.add(head_bytes).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}
