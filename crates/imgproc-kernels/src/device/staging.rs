//! Pinned host memory, which uploads faster than pageable memory.

use std::mem::MaybeUninit;

use cubecl::prelude::Client;
use cubecl_common::bytes::{
    AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes,
};

/// `len` pinned bytes to fill and upload, if the runtime supports pinned memory.
pub fn allocate_pinned(client: &Client, len: usize) -> Option<Bytes> {
    // SAFETY: the controller holds `len` bytes, all zero.
    let mut bytes = unsafe {
        Bytes::from_controller(Box::new(ZeroedAllocation(Box::new_zeroed_slice(len))), len)
    };
    client.staging([&mut bytes].into_iter(), false);
    (bytes.property() == AllocationProperty::Pinned).then_some(bytes)
}

/// CubeCL allocates pinned memory only by copying into it. This source makes that copy a no-op.
struct ZeroedAllocation(Box<[MaybeUninit<u8>]>);

impl AllocationController for ZeroedAllocation {
    fn alloc_align(&self) -> usize {
        1
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        Ok(&mut self.0)
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        Ok(&self.0)
    }

    unsafe fn copy_into(&self, _: &mut [u8]) {}
}
