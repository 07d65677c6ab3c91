//! GPU memory that code outside CubeCL writes.

use std::any::Any;

use burn::tensor::{DType, Device, Int, Tensor};
use burn_cubecl::tensor::CubeTensor;
use imgproc_plan::{Error, Result};
#[cfg(any(feature = "cuda", feature = "wgpu"))]
use {burn_cubecl::cubecl, cubecl_runtime::runtime::Runtime};

use crate::extension::cube::{get_cube_device, register_tensor};

/// An allocation that does not move while this value exists.
#[cfg_attr(
    not(any(feature = "cuda", feature = "wgpu")),
    allow(dead_code, reason = "ROCm has no address here")
)]
pub struct DeviceBytes {
    device: Device,
    tensor: CubeTensor,
    address: Address,
    /// CubeCL's resource, which keeps the allocation at its address.
    _resource: Box<dyn Any + Send>,
}

enum Address {
    #[cfg(feature = "cuda")]
    Cuda(u64),
    #[cfg(feature = "wgpu")]
    Wgpu(burn::tensor::wgpu::wgpu::Buffer, u64),
}

#[cfg_attr(
    not(any(feature = "cuda", feature = "wgpu")),
    allow(unreachable_code, unused_variables, reason = "ROCm has no address here")
)]
impl DeviceBytes {
    /// `len` uninitialized bytes. Earlier users of that memory are submitted, but may still be running.
    pub fn allocate(len: usize, device: &Device) -> Result<Self> {
        let reject =
            || Error::new("`device`", format_args!("{device:?}"), "a local CUDA or wgpu device");
        let cube_device = get_cube_device(device).ok_or_else(reject)?;
        let client = cube_device.client();
        let handle = client.empty(len);
        let create_error =
            |cause| Error::new("the device", format_args!("failing ({cause})"), "running");
        let (address, resource): (_, Box<dyn Any + Send>) = match cube_device {
            #[cfg(feature = "cuda")]
            cubecl::Device::Cuda(_) => {
                type Server = <cubecl::cuda::CudaRuntime as Runtime>::Server;
                let resource =
                    client.get_resource::<Server>(handle.clone()).map_err(create_error)?;
                (Address::Cuda(resource.resource().ptr), Box::new(resource))
            }
            #[cfg(feature = "wgpu")]
            cubecl::Device::Wgpu(_) => {
                type Server = <cubecl::wgpu::WgpuRuntime as Runtime>::Server;
                let resource =
                    client.get_resource::<Server>(handle.clone()).map_err(create_error)?;
                let cubecl::wgpu::WgpuResource { buffer, offset, .. } = resource.resource();
                (Address::Wgpu(buffer.clone(), *offset), Box::new(resource))
            }
            _ => return Err(reject()),
        };
        client.flush().map_err(create_error)?;
        let tensor =
            CubeTensor::new_contiguous(client, cube_device, [len].into(), handle, DType::U8);
        Ok(Self { device: device.clone(), tensor, address, _resource: resource })
    }

    #[cfg(feature = "cuda")]
    pub fn get_cuda_pointer(&self) -> Option<u64> {
        match self.address {
            Address::Cuda(pointer) => Some(pointer),
            #[cfg(feature = "wgpu")]
            Address::Wgpu(..) => None,
        }
    }

    #[cfg(feature = "wgpu")]
    pub fn get_wgpu_buffer(&self) -> Option<(&burn::tensor::wgpu::wgpu::Buffer, u64)> {
        match &self.address {
            Address::Wgpu(buffer, offset) => Some((buffer, *offset)),
            #[cfg(feature = "cuda")]
            Address::Cuda(_) => None,
        }
    }

    pub fn into_tensor(self) -> Tensor<1, Int> {
        register_tensor(self.tensor, &self.device)
    }
}
