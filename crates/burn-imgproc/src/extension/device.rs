//! Queries about a Burn device.

use burn::backend::DispatchDevice;
use burn::tensor::{Bytes, DType, Device};
use imgproc_plan::{Error, Result, validate_that};

#[cfg(feature = "gpu")]
use super::cube::get_client;
#[cfg(feature = "remote")]
use super::served_device::get_served_device;

/// Burn closes a remote session at a message of 1 GiB. The rest is for the queued ops.
const MAX_REMOTE_UPLOAD_BYTES: usize = 1000 << 20;

/// The limits of `device`, or of the device that its server runs, if that is a GPU.
#[cfg(feature = "fusion")]
pub fn get_limits(device: &Device) -> Option<imgproc_kernels::device::DeviceLimits> {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "gpu")]
        DispatchDevice::Cube(_) => get_client(device).map(|client| client.limits),
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(device) => get_served_device(device).ok()?.limits,
        _ => None,
    }
}

/// Whether `device` runs the CubeCL kernels, itself or on its server.
pub fn has_kernels(device: &Device) -> bool {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "gpu")]
        DispatchDevice::Cube(_) => true,
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(_) => get_limits(device).is_some(),
        _ => false,
    }
}

/// Whether `device` is wgpu, with any of its compilers.
pub fn is_wgpu(device: &Device) -> bool {
    cfg_select! {
        feature = "fusion" => get_limits(device).is_some_and(|limits| limits.is_wgpu),
        _ => has_kernels(device),
    }
}

/// Burn's `Device::supports_dtype`, but without a network round trip on a remote device.
pub fn supports_dtype(device: &Device, dtype: DType) -> bool {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(device) if !dtype.is_bool() => {
            get_served_device(device).is_ok_and(|served| served.burn_dtypes.contains(&dtype))
        }
        _ => device.supports_dtype(dtype),
    }
}

/// Rejects an upload of `len` bytes that `device` cannot receive or hold.
pub fn validate_upload(device: &Device, len: usize) -> Result<()> {
    let is_remote = cfg_select! {
        feature = "remote" => matches!(device.clone().without_autodiff().as_dispatch(), DispatchDevice::Remote(_)),
        _ => false,
    };
    let allowed = format_args!("at most {MAX_REMOTE_UPLOAD_BYTES} on a remote device");
    let is_valid = !is_remote || len <= MAX_REMOTE_UPLOAD_BYTES;
    validate_that(is_valid, "the byte count of an upload", len, allowed)?;
    // Kernels read the bytes as words, so no device needs a word for each byte.
    check_tensor(device, &[len.div_ceil(4)], DType::U32)
}

/// `len` bytes of host memory, pinned if `device` uploads faster from pinned memory.
pub fn allocate_staging(device: &Device, len: usize) -> Bytes {
    #[cfg(feature = "gpu")]
    if let Some(client) = get_client(device)
        && let Some(pinned) = imgproc_kernels::device::allocate_pinned(&client, len)
    {
        return pinned;
    }
    let _ = device;
    Bytes::from_elems(vec![0u8; len])
}

/// Rejects a `dtype` that `device` lacks. [`check_tensor`] includes this check, so it is for an
/// input whose dtype differs from that of the output.
pub fn validate_dtype(device: &Device, dtype: DType) -> Result<()> {
    check_tensor(device, &[1], dtype)
}

/// Checks that the ops support `device`, and that it can hold a tensor of `shape` and `dtype`.
///
/// The ops check their outputs with this. Burn's own uploads panic instead, so call it before a
/// large upload.
///
/// # Errors
///
/// - This crate's feature for the device's backend is not enabled, or the device is CubeCL's CPU
///   runtime.
/// - The server of a remote device is lost, or does not serve this version of the ops.
/// - A GPU does not support `dtype`, or the tensor exceeds its buffer limit.
/// - On the CPU, the tensor exceeds 16 GiB or the memory that the process may allocate.
///
/// # Example
///
/// ```
/// use burn::tensor::{DType, Device};
/// use burn_imgproc::check_tensor;
///
/// # let device = Device::flex();
/// assert!(check_tensor(&device, &[8, 3, 1080, 1920], DType::F32).is_ok());
/// assert!(check_tensor(&device, &[80_000, 3, 1080, 1920], DType::F32).is_err());
/// ```
pub fn check_tensor(device: &Device, shape: &[usize], dtype: DType) -> Result<()> {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "gpu")]
        DispatchDevice::Cube(device) => super::cube::validate_tensor(device, shape, dtype),
        #[cfg(feature = "flex")]
        DispatchDevice::Flex(_) => super::flex::validate_tensor(shape, dtype),
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(device) => get_served_device(device)?.validate_tensor(shape, dtype),
        other => {
            let _: (&DispatchDevice, _, _) = (other, shape, dtype);
            let allowed = "one whose feature burn-imgproc has too: enable its `flex`, `wgpu`, `cuda`, `rocm` or `remote`";
            Err(Error::new("the device", format_args!("{other:?}"), allowed))
        }
    }
}
