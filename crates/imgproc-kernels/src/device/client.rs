//! A CubeCL client with the limits that kernel selection uses.

use std::cell::Cell;
use std::ops::Deref;

use cubecl::ir::features::TypeUsage;
use cubecl::prelude::*;
use cubecl_common::device::ServiceId;
use imgproc_plan::{Error, Result};

use super::limits::DeviceLimits;

/// The first argument of every op. It dereferences to the [`Client`] that launches the kernels.
#[derive(Clone)]
pub struct KernelClient {
    client: Client,
    /// A test may lower these, to run the kernels that a smaller device would select.
    pub limits: DeviceLimits,
}

impl KernelClient {
    /// A client with the limits of its device.
    pub fn new(client: Client) -> Self {
        thread_local! {
            /// The limits of the device that this thread used last. Each call needs them twice.
            static LAST_LIMITS: Cell<Option<(ServiceId, DeviceLimits)>> = const { Cell::new(None) };
        }
        let service_id = client.service_id();
        let limits = match LAST_LIMITS.get() {
            Some((last_id, limits)) if last_id == service_id => limits,
            _ => DeviceLimits::query(&client),
        };
        LAST_LIMITS.set(Some((service_id, limits)));
        Self { client, limits }
    }

    /// Rejects a type that kernels cannot load and convert on this device.
    fn validate_type(&self, elem: ElemType) -> Result<()> {
        let usage = self.properties().type_usage(self.limits.get_storage_type(elem));
        match usage.is_superset(TypeUsage::Buffer | TypeUsage::Conversion) {
            true => Ok(()),
            false => Err(Error::new("the dtype", elem, "one that this device supports")),
        }
    }

    /// Rejects a device that cannot run the kernels, and a tensor that the device could not compute
    /// with, allocate or address.
    pub fn validate_tensor(&self, shape: &[usize], elem: ElemType) -> Result<()> {
        // That runtime executes each unit on a thread, and a barrier waits for all of them.
        if self.name() == "cpu" {
            return Err(Error::new(
                "the device",
                "CubeCL's CPU runtime",
                "a GPU or `Device::flex()`",
            ));
        }
        self.limits.validate()?;
        self.validate_type(elem)?;
        self.limits.validate_buffer(shape, elem.size())
    }
}

impl Deref for KernelClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
