//! What the tests, benchmarks and examples share.

#[cfg(doctest)]
mod manual;

use std::io::Write;
use std::sync::LazyLock;

use burn::tensor::Device;
#[cfg(any(feature = "wgpu", feature = "cuda", feature = "rocm"))]
use burn::tensor::DeviceType;
// Only tests and benchmarks call these, but this package's features go through them.
use burn_imgproc as _;
#[cfg(feature = "pipelines")]
use burn_vision as _;
#[cfg(feature = "cuda")]
use cudarc as _;

/// The CPU and each GPU runtime that is compiled in, slowest first, with a device if it has one.
fn list_candidates() -> Vec<(&'static str, Option<Device>)> {
    vec![
        #[cfg(feature = "flex")]
        ("cpu", Some(Device::flex())),
        #[cfg(feature = "wgpu")]
        (
            "wgpu",
            Device::enumerate(DeviceType::Wgpu).first().map(|_| Device::wgpu(Default::default())),
        ),
        #[cfg(feature = "cuda")]
        ("cuda", Device::enumerate(DeviceType::Cuda).first().cloned()),
        #[cfg(feature = "rocm")]
        ("rocm", Device::enumerate(DeviceType::Rocm).first().cloned()),
    ]
}

/// The CPU, and one device of each GPU runtime that is compiled in and present, with their names.
///
/// # Panics
///
/// If `IMGPROC_REQUIRE_GPU` names a runtime that is absent: `cuda`, `wgpu` or `cuda,wgpu`. The value
/// `1` requires any GPU.
pub fn devices() -> &'static [(&'static str, Device)] {
    static DEVICES: LazyLock<Vec<(&str, Device)>> = LazyLock::new(|| {
        let candidates = list_candidates();
        for (name, _) in candidates.iter().filter(|(_, device)| device.is_none()) {
            // The test harness would capture `eprintln!`.
            let _ = writeln!(std::io::stderr(), "\nGPU TESTS SKIPPED on {name}: no such device");
        }
        candidates.into_iter().filter_map(|(name, device)| Some((name, device?))).collect()
    });
    let required_names = std::env::var("IMGPROC_REQUIRE_GPU").unwrap_or_default();
    for required in required_names.split_terminator(',') {
        let is_match = |name: &str| if required == "1" { name != "cpu" } else { name == required };
        assert!(
            DEVICES.iter().any(|(name, _)| is_match(name)),
            "IMGPROC_REQUIRE_GPU has `{required}`, but there is no such device"
        );
    }
    &DEVICES
}

/// Whether `device` is a GPU that is emulated on the CPU, such as Mesa's software Vulkan driver.
pub fn is_software_adapter(device: &Device) -> bool {
    cfg_select! {
        any(feature = "wgpu", feature = "cuda", feature = "rocm") => {
            device.identity().is_some_and(|identity| identity.physical.is_none())
        }
        _ => {
            let _ = device;
            false
        }
    }
}

/// The fastest device that is not a software adapter, with its name.
///
/// # Panics
///
/// If there is none.
pub fn find_fastest_device() -> (&'static str, Device) {
    let mut present =
        list_candidates().into_iter().filter_map(|(name, device)| Some((name, device?)));
    present.rfind(|(_, device)| !is_software_adapter(device)).expect("there is a device")
}

/// A wgpu device and queue as an application creates them, with every feature of the adapter.
///
/// # Panics
///
/// If there is no adapter.
#[cfg(feature = "wgpu")]
pub fn create_wgpu_setup() -> burn::tensor::wgpu::WgpuSetup {
    use burn::backend::read_sync;
    use burn::tensor::wgpu::{WgpuSetup, wgpu};

    let instance = wgpu::Instance::default();
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    let adapter = read_sync(instance.request_adapter(&options)).expect("there is an adapter");
    let descriptor = wgpu::DeviceDescriptor {
        required_features: adapter.features()
            - wgpu::Features::MAPPABLE_PRIMARY_BUFFERS
            - wgpu::Features::all_experimental_mask(),
        required_limits: adapter.limits(),
        ..Default::default()
    };
    let (device, queue) =
        read_sync(adapter.request_device(&descriptor)).expect("the adapter opens");
    WgpuSetup { backend: adapter.get_info().backend, instance, adapter, device, queue }
}
