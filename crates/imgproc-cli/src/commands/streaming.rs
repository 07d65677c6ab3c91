//! How `classify` and `detect` feed a device and run their networks.

use burn::tensor::{DType, Device};
use burn_imgproc::extension::{has_kernels, is_wgpu};
use burn_imgproc::stream::FramePool;
use burn_imgproc::{Format, Frames};

use crate::files::Frame;

/// Copies `frame` to a slot of `pool`, and starts its upload.
pub fn upload_frame((pixels, size): &Frame, pool: &FramePool) -> burn_imgproc::Result<Frames> {
    let mut slot = pool.acquire(Format::Rgb, [*size])?;
    slot.frames_mut()[0].copy_from_slice(pixels);
    Ok(slot.upload())
}

/// Whether to fold the batch normalizations of a network for `dtype` into its convolutions.
///
/// A folded f16 network needs tensor cores, which Burn selects only by tuning. Its other convolutions
/// accumulate in f16, which reorders classes with close logits.
pub fn should_fold_norms(dtype: DType, device: &Device, is_local: bool) -> bool {
    let has_tensor_cores = cfg!(feature = "autotune") && is_local && !is_wgpu(device);
    has_kernels(device) && (dtype == DType::F32 || has_tensor_cores)
}
