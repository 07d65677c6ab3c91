//! Frames that a hardware decoder or a renderer writes on the GPU.

use burn::backend::{StreamId, read_sync};
use burn::tensor::Device;
use imgproc_plan::ops::preprocess::{Format, FrameSet, FrameShape, PlaneLayout};
use imgproc_plan::{Error, Result};

use super::device_bytes::DeviceBytes;
use crate::extension::cube::get_client;
use crate::extension::validate_upload;
use crate::ops::preprocess::Frames;

/// Uninitialized GPU memory for a batch of frames, which other code writes directly.
///
/// Copy or decode each plane to its offset in the allocation, from any buffers. Then call
/// [`into_frames`](Self::into_frames).
#[doc(alias = "zero_copy", alias = "nvdec", alias = "interop")]
pub struct DeviceFrames {
    bytes: DeviceBytes,
    frame_set: FrameSet,
}

thread_local! {
    /// On CUDA, an allocation is ready only when its stream is idle. This stream runs no op.
    static ALLOCATION_STREAM: StreamId = StreamId::allocate();
}

impl DeviceFrames {
    /// Allocates frames of `format` with these `shapes`.
    ///
    /// # Errors
    ///
    /// As for [`Frames::upload_as`], or if `device` is not a local CUDA or wgpu device.
    pub fn new(
        format: Format,
        shapes: impl IntoIterator<Item = impl Into<FrameShape>>,
        device: &Device,
    ) -> Result<Self> {
        let frame_set = FrameSet::from_concatenated(format, shapes.into_iter().map(Into::into))?;
        validate_upload(device, frame_set.byte_count())?;
        let allocate = || {
            let bytes = DeviceBytes::allocate(frame_set.byte_count(), device)?;
            // wgpu has one queue, which orders the writes after the earlier users of the memory.
            if let Some(client) = get_client(device).filter(|client| !client.limits.is_wgpu) {
                super::capture_mode::relax_current_thread(&client);
                read_sync(client.sync()).map_err(|cause| {
                    Error::new("the device", format_args!("failing ({cause})"), "running")
                })?;
            }
            Ok(bytes)
        };
        let bytes = ALLOCATION_STREAM.with(|stream| stream.executes(allocate))?;
        Ok(Self { bytes, frame_set })
    }

    /// The address of the allocation in the primary context, on a CUDA device.
    #[cfg(feature = "cuda")]
    pub fn cuda_pointer(&self) -> Option<u64> {
        self.bytes.get_cuda_pointer()
    }

    /// The buffer of the allocation and its offset in that buffer, on a wgpu device. The rest of the
    /// buffer belongs to other tensors.
    #[cfg(feature = "wgpu")]
    pub fn wgpu_buffer(&self) -> Option<(&burn::tensor::wgpu::wgpu::Buffer, u64)> {
        self.bytes.get_wgpu_buffer()
    }

    /// The planes of frame `index` within the allocation: Y and UV for NV12, Y, U and V for I420, and
    /// otherwise one.
    ///
    /// # Panics
    ///
    /// If `index` is not below the number of frames.
    pub fn planes(&self, index: usize) -> Vec<PlaneLayout> {
        self.frame_set.list_planes(index)
    }

    /// The frames. On CUDA, the writes must be complete. On wgpu, they must be submitted to the
    /// device's queue.
    pub fn into_frames(self) -> Frames {
        Frames::from_parts(self.bytes.into_tensor(), self.frame_set.into())
    }
}
