//! Fallible allocation. Rust aborts the process when an ordinary allocation fails, so buffers whose
//! size comes from a file or an argument are allocated or checked here.

use anyhow::{Result, anyhow};
use burn::tensor::Device;
use bytemuck::Zeroable;

pub fn allocate_zeroed<E: Zeroable>(element_count: usize) -> Result<Vec<E>> {
    bytemuck::allocation::try_zeroed_vec(element_count).map_err(|()| {
        let byte_count = element_count.saturating_mul(size_of::<E>());
        anyhow!("out of memory: cannot allocate {byte_count} bytes")
    })
}

/// Checks that a library will be able to allocate `byte_count` bytes. No page is touched.
pub fn check_available_memory(byte_count: usize) -> Result<()> {
    // Without `black_box`, the optimizer removes the unused allocation.
    std::hint::black_box(allocate_zeroed::<u8>(byte_count)?);
    Ok(())
}

/// Whether the tensors of `device` are allocated in this process's memory.
pub fn uses_host_memory(device: &Device) -> bool {
    *device == Device::flex()
}
