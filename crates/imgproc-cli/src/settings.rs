//! The global options, which every command accepts.

use anyhow::{Result, bail};
use burn::tensor::{DType, Device};
use clap::{Args, ValueEnum};

use crate::device::DeviceSelector;

#[derive(Args)]
pub struct Settings {
    /// Compute device: auto, cpu, wgpu, cuda or rocm, optionally with a GPU index such as cuda:1; or a
    /// server, as ws://ADDRESS:PORT. Repeat it to spread classify or detect over several devices
    #[arg(long = "device", value_name = "DEVICE", global = true, default_value = "auto")]
    devices: Vec<DeviceSelector>,
    /// Floating-point precision [default: the input's data type; f32 for preprocess and models]
    #[arg(long, global = true)]
    dtype: Option<Precision>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F32,
    F16,
}

impl Settings {
    pub fn open_device(&self) -> Result<Device> {
        self.get_single_device()?.open()
    }

    pub fn get_single_device(&self) -> Result<&DeviceSelector> {
        let [device] = &self.devices[..] else {
            bail!(
                "--device is given {} times; only classify and detect use several devices",
                self.devices.len()
            );
        };
        Ok(device)
    }

    pub fn devices(&self) -> &[DeviceSelector] {
        &self.devices
    }

    pub fn dtype(&self) -> Option<DType> {
        self.dtype.map(|precision| match precision {
            Precision::F32 => DType::F32,
            Precision::F16 => DType::F16,
        })
    }
}
