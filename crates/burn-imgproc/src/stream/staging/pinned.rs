//! Memory that CubeCL uploads on a stream of its own. It is pinned if the runtime supports that.

use std::mem::MaybeUninit;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;

use burn::backend::{StreamId, read_sync};
use burn::tensor::{DType, Device, Int, Tensor};
use burn_cubecl::CubeDevice;
use burn_cubecl::cubecl::server::ServerError;
use burn_cubecl::tensor::CubeTensor;
use cubecl_common::bytes::{
    AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes,
};
use imgproc_plan::{Error, Result};

use super::slot::Staging;
use crate::extension::allocate_staging;
use crate::extension::cube::{get_cube_device, register_tensor};
use crate::stream::capture_mode::relax_current_thread;
use crate::stream::recording::exclude_recordings;

type Fence = Pin<Box<dyn Future<Output = std::result::Result<(), ServerError>> + Send>>;

pub struct PinnedStaging {
    device: Device,
    cube_device: CubeDevice,
    /// A launch that reads the frames waits for everything on their stream. So with one stream for the
    /// pool, it would also wait for the uploads of later batches.
    stream: StreamId,
    buffer: Option<Arc<Buffer>>,
    /// Completes when the device has read `buffer`.
    fence: Option<Fence>,
}

/// Bytes that the slot and CubeCL share. CubeCL keeps its reference long after its last read.
struct Buffer {
    pointer: NonNull<[u8]>,
    property: AllocationProperty,
    _owner: Bytes,
}

// SAFETY: `pointer` refers to the heap memory of `_owner`, which is `Send` and `Sync`. The fence of
// the slot orders the accesses.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl PinnedStaging {
    pub fn new(device: &Device) -> Option<Self> {
        let (cube_device, stream) = (get_cube_device(device)?, StreamId::allocate());
        Some(Self { device: device.clone(), cube_device, stream, buffer: None, fence: None })
    }

    fn get_buffer(&self) -> &Arc<Buffer> {
        self.buffer.as_ref().expect("the slot is prepared")
    }
}

impl Staging for PinnedStaging {
    fn prepare(&mut self, len: usize) -> Result<()> {
        let _lock = exclude_recordings();
        relax_current_thread(&self.cube_device.client());
        if let Some(Err(cause)) = self.fence.take().map(read_sync) {
            self.buffer = None;
            return Err(Error::new(
                "the previous upload",
                format_args!("lost ({cause})"),
                "complete",
            ));
        }
        if self.buffer.as_ref().is_none_or(|buffer| buffer.pointer.len() < len) {
            self.buffer = None;
            let mut owner = self.stream.executes(|| allocate_staging(&self.device, len));
            // CubeCL's pinned memory may have held other data of this process.
            owner.fill(0);
            let (pointer, property) = (NonNull::from(&mut owner[..]), owner.property());
            self.buffer = Some(Arc::new(Buffer { pointer, property, _owner: owner }));
        }
        Ok(())
    }

    fn get_bytes(&mut self) -> &mut [u8] {
        // SAFETY: `prepare` has waited for the last read of the previous upload, and the next upload
        // needs `self`, which the result borrows.
        unsafe { &mut *self.get_buffer().pointer.as_ptr() }
    }

    fn upload(&mut self, len: usize) -> Tensor<1, Int> {
        let _lock = exclude_recordings();
        let (client, buffer) = (self.cube_device.client(), self.get_buffer().clone());
        // SAFETY: `prepare` allocated and initialized `len` bytes.
        let bytes = unsafe { Bytes::from_controller(Box::new(SharedBuffer(buffer)), len) };
        // Asking for the fence also makes the device's thread start the copy.
        let (handle, fence) = self.stream.executes(|| (client.create(bytes), client.sync()));
        self.fence = Some(fence);
        let tensor = CubeTensor::new_contiguous(
            client,
            self.cube_device.clone(),
            [len].into(),
            handle,
            DType::U8,
        );
        register_tensor(tensor, &self.device)
    }
}

/// A read-only reference to the buffer of a slot.
struct SharedBuffer(Arc<Buffer>);

impl AllocationController for SharedBuffer {
    fn alloc_align(&self) -> usize {
        1
    }

    fn property(&self) -> AllocationProperty {
        self.0.property
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> std::result::Result<&mut [MaybeUninit<u8>], AccessError> {
        unreachable!("an upload only reads its source")
    }

    fn memory(&self, _: AccessPolicy) -> std::result::Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: CubeCL reads the bytes only before the fence of their upload, and the slot writes them
        // only after it.
        Ok(unsafe { &*(self.0.pointer.as_ptr() as *const [MaybeUninit<u8>]) })
    }
}
