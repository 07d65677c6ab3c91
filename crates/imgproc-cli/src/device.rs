//! Device enumeration and selection.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use burn::prelude::*;

use crate::console::print_message;
use crate::error::catch_panic;
use crate::remote::Server;

#[derive(Clone, Copy, PartialEq)]
pub enum Runtime {
    Cuda,
    Rocm,
    Wgpu,
}

/// The value of `--device`.
#[derive(Clone, PartialEq)]
pub enum DeviceSelector {
    Auto,
    Cpu,
    Gpu(Runtime, usize),
    /// The URL of a server.
    Remote(String),
}

/// Stores compiled kernels and tuning results in the user's cache directory.
#[cfg(feature = "autotune")]
pub fn enable_disk_cache() {
    use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig, cache::CacheConfig};

    let mut config = CubeClRuntimeConfig::default();
    config.compilation.cache = true;
    // This level shares one result among the most shapes.
    config.autotune.level = cubecl::config::autotune::AutotuneLevel::Minimal;
    config.environment.path = CacheConfig::Global;
    CubeClRuntimeConfig::set(config.override_from_env());
}

/// A GPU or a software adapter of a runtime.
pub struct Adapter {
    pub selector: DeviceSelector,
    device: Device,
}

impl Runtime {
    /// In order of preference.
    pub const ALL: [Self; 3] = [Self::Cuda, Self::Rocm, Self::Wgpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Rocm => "rocm",
            Self::Wgpu => "wgpu",
        }
    }

    /// Lists the adapters in order of preference.
    pub fn list_adapters(self) -> Result<Vec<Adapter>> {
        let devices: Option<Vec<Device>> = match self {
            #[cfg(feature = "cuda")]
            Self::Cuda => Some(Device::enumerate(burn::tensor::DeviceType::Cuda).into_vec()),
            #[cfg(feature = "rocm")]
            Self::Rocm => Some(Device::enumerate(burn::tensor::DeviceType::Rocm).into_vec()),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => Some(list_wgpu_devices()),
            #[allow(unreachable_patterns, reason = "it is reached without a feature")]
            _ => None,
        };
        let name = self.name();
        let devices = devices.with_context(|| {
            format!("this build does not include {name}; build with `--features {name}`")
        })?;
        let create_adapter =
            |(index, device)| Adapter { selector: DeviceSelector::Gpu(self, index), device };
        Ok(devices.into_iter().enumerate().map(create_adapter).collect())
    }
}

#[cfg(feature = "wgpu")]
fn list_wgpu_devices() -> Vec<Device> {
    use burn::tensor::{DeviceKind, DeviceType};

    let mut devices = Device::enumerate(DeviceType::Wgpu).into_vec();
    let kinds = [DeviceKind::DiscreteGpu, DeviceKind::IntegratedGpu, DeviceKind::VirtualGpu];
    let preferred: Vec<_> = (kinds.iter())
        .flat_map(|kind| (0..devices.len()).map(|index| Device::wgpu(kind(index))))
        .collect();
    devices.sort_by_key(|device| {
        preferred.iter().position(|other| other == device).unwrap_or(usize::MAX)
    });
    devices
}

impl Adapter {
    /// Runs a test kernel, and returns the name of the adapter and whether it is hardware.
    pub fn probe(&self) -> Result<(String, bool)> {
        catch_panic(|| {
            let sum: f32 =
                (Tensor::<1>::from_floats([1.0], &self.device) + 1.0).try_into_scalar()?;
            ensure!(sum == 2.0, "the test kernel returned {sum}; expected 2");
            #[cfg(any(feature = "wgpu", feature = "cuda", feature = "rocm"))]
            if let Some(identity) = self.device.identity() {
                return Ok((identity.name, identity.physical.is_some()));
            }
            Ok(("unnamed".into(), false))
        })
    }
}

impl DeviceSelector {
    pub fn open(&self) -> Result<Device> {
        match *self {
            Self::Remote(ref url) => Ok(Server::connect(url)?.device().clone()),
            Self::Cpu => Ok(Device::flex()),
            Self::Gpu(runtime, index) => {
                let Some(adapter) = runtime.list_adapters()?.into_iter().nth(index) else {
                    bail!(
                        "device {self} was not found; `imgproc devices` lists the available devices"
                    );
                };
                adapter.probe().with_context(|| format!("device {self} failed"))?;
                Ok(adapter.device)
            }
            Self::Auto => {
                let adapters = Runtime::ALL.into_iter().flat_map(Runtime::list_adapters).flatten();
                for adapter in adapters {
                    match adapter.probe() {
                        Ok((name, true)) => {
                            print_message(format_args!("device: {} ({name})", adapter.selector));
                            return Ok(adapter.device);
                        }
                        Ok((_, false)) => {}
                        Err(error) => {
                            print_message(format_args!("skipping {}: {error:#}", adapter.selector))
                        }
                    }
                }
                print_message("device: cpu (no GPU was found)");
                Ok(Device::flex())
            }
        }
    }
}

impl FromStr for DeviceSelector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, index) = text.split_once(':').unwrap_or((text, "0"));
        let runtime = Runtime::ALL.into_iter().find(|runtime| runtime.name() == name);
        match (text, runtime, index.parse()) {
            ("auto", ..) => Ok(Self::Auto),
            ("cpu", ..) => Ok(Self::Cpu),
            _ if name == "ws" => Ok(Self::Remote(text.into())),
            (_, Some(runtime), Ok(index)) => Ok(Self::Gpu(runtime, index)),
            _ => Err(
                "expected auto, cpu, wgpu, wgpu:N, cuda, cuda:N, rocm, rocm:N or ws://ADDRESS:PORT",
            ),
        }
    }
}

impl Display for DeviceSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Cpu => f.pad("cpu"),
            Self::Remote(url) => f.pad(url),
            Self::Gpu(runtime, index) => f.pad(&format!("{}:{index}", runtime.name())),
        }
    }
}
