//! The handlers of a server.

use burn::backend::DispatchDevice;
use burn::server::RemoteServer;
use burn::tensor::{DType, Device};

use crate::extension::fusion::ServedBackend;
use crate::extension::served_device::{DESCRIBE_OP_ID, ServedDevice};
use crate::extension::{get_limits, validate_dtype};
use crate::ops::HANDLER_REGISTRATIONS;

/// Adds a handler for every op of this crate to `server`. `device` is any of the server's devices.
///
/// The server keeps the handlers that it has. Call Burn's `with_custom_ops` before this function,
/// because that replaces all handlers.
///
/// # Errors
///
/// If this crate's feature for the backend of `device` is not enabled.
pub fn register_ops(server: RemoteServer, device: &Device) -> crate::Result<RemoteServer> {
    validate_dtype(device, DType::F32)?;
    let server = match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "gpu")]
        DispatchDevice::Cube(_) => register_description::<burn_cubecl::Cube>(server),
        #[cfg(feature = "flex")]
        DispatchDevice::Flex(_) => register_description::<burn::backend::Flex>(server),
        other => {
            let other: &DispatchDevice = other;
            return Err(crate::Error::new("`device`", format_args!("{other:?}"), "a local device"));
        }
    };
    Ok(HANDLER_REGISTRATIONS.iter().fold(server, |server, register| register(server, device)))
}

fn register_description<B: ServedBackend>(server: RemoteServer) -> RemoteServer {
    server.with_custom_op::<B, _>(DESCRIBE_OP_ID, |handles, ir, device| {
        let description = describe_device(&B::wrap_device(device)).encode();
        handles.register_int_tensor::<B>(&ir.outputs[0].id, B::int_from_data(description, device));
    })
}

fn describe_device(device: &Device) -> ServedDevice {
    use DType::{BF16, F16, F32, F64, Flex32, I8, I16, I32, I64, U8, U16, U32, U64};
    let dtypes = [F64, F32, Flex32, F16, BF16, I64, I32, I16, I8, U64, U32, U16, U8].into_iter();
    ServedDevice {
        limits: get_limits(device),
        dtypes: dtypes.clone().filter(|&dtype| validate_dtype(device, dtype).is_ok()).collect(),
        burn_dtypes: dtypes.filter(|&dtype| device.supports_dtype(dtype)).collect(),
    }
}
