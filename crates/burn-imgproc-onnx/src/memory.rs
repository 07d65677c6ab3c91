//! Host allocations whose size comes from a graph. A failure is an error and not an abort.

use crate::error::Result;

/// Returns an empty vector with a capacity of `len`.
pub fn allocate<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| {
        error!("cannot allocate {} bytes of host memory", len.saturating_mul(size_of::<T>()))
    })?;
    Ok(values)
}

/// A fallible `collect`.
pub fn collect_checked<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = allocate(items.len())?;
    values.extend(items);
    Ok(values)
}

/// Probes the allocator, before a call into a library that aborts if its allocation fails.
pub fn check_host_allocation(byte_count: usize) -> Result<()> {
    // The optimizer may remove an unused allocation and assume that it succeeded.
    std::hint::black_box(allocate::<u8>(byte_count)?);
    Ok(())
}
