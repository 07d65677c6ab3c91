//! The host memory of a pool's slot, for each kind of device.

mod heap;
#[cfg(feature = "wgpu")]
mod mapped;
#[cfg(feature = "gpu")]
mod pinned;
mod slot;

use burn::tensor::Device;

#[cfg(feature = "wgpu")]
pub use self::mapped::MappedStaging;
pub use self::slot::Staging;

/// The fastest memory for `device` that needs nothing else.
pub fn create(device: &Device) -> Box<dyn Staging> {
    #[cfg(feature = "gpu")]
    if let Some(staging) = pinned::PinnedStaging::new(device) {
        return Box::new(staging);
    }
    Box::new(heap::HeapStaging::new(device))
}
