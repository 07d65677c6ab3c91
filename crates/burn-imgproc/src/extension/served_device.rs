//! What a client knows about the device that its server runs.
//!
//! With it, a call on a remote device takes the same path, and gets the same errors, as on that
//! device itself.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use burn::BurnConfig;
use burn::backend::fusion::custom::{CustomOpIr, TensorIr};
use burn::backend::ops::IntTensorOps;
use burn::backend::{Device as _, Remote, RemoteDevice, StreamId, read_sync};
use burn::remote::CustomOpClient;
use burn::tensor::{DType, TensorData};
use cubecl_environment::config::RuntimeConfig;
use imgproc_kernels::device::DeviceLimits;
use imgproc_plan::{Error, Result, validate_host_tensor, validate_that};
use serde::{Deserialize, Serialize};

/// The op without inputs whose output is an encoded [`ServedDevice`].
pub const DESCRIBE_OP_ID: &str = "imgproc::describe_device";

/// The length of that output, in i32 values. It must stay the same in every version.
const DESCRIPTION_LEN: usize = 256;

/// The encoding of an op's options changes between versions, so both sides need the same one.
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Serialize, Deserialize)]
pub struct ServedDevice {
    /// Absent for the CPU.
    pub limits: Option<DeviceLimits>,
    /// The dtypes that the ops support, except those of Bool.
    pub dtypes: Vec<DType>,
    /// The dtypes that Burn supports, except those of Bool.
    pub burn_dtypes: Vec<DType>,
}

impl ServedDevice {
    pub fn encode(&self) -> TensorData {
        let mut words = vec![0i32; DESCRIPTION_LEN];
        postcard::to_slice(&(VERSION, self), bytemuck::cast_slice_mut(&mut words))
            .expect("a description has fewer than 100 values");
        TensorData::new(words, [DESCRIPTION_LEN])
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let create_error = |cause| Error::new("the reply of the server", cause, "a device");
        let (version, bytes): (&str, _) = postcard::take_from_bytes(bytes).map_err(create_error)?;
        let argument = "the version of burn-imgproc on the server";
        validate_that(version == VERSION, argument, version, VERSION)?;
        postcard::from_bytes(bytes).map_err(create_error)
    }

    /// The checks of `check_tensor` that do not depend on the server's free memory.
    pub fn validate_tensor(&self, shape: &[usize], dtype: DType) -> Result<()> {
        if !dtype.is_bool() && !self.dtypes.contains(&dtype) {
            return Err(Error::new("the dtype", dtype.name(), "one that this device supports"));
        }
        match self.limits {
            Some(limits) => limits.validate_buffer(shape, dtype.size()),
            None => validate_host_tensor(shape, dtype.size(), |_| true),
        }
    }
}

/// The device behind `device`. Only the first call asks the server.
pub fn get_served_device(device: &RemoteDevice) -> Result<Arc<ServedDevice>> {
    static CACHE: RwLock<BTreeMap<u16, Arc<ServedDevice>>> = RwLock::new(BTreeMap::new());
    let key = device.to_id().index_id;
    if let Some(served) = CACHE.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
        return Ok(served.clone());
    }
    // A stream reads Burn's configuration at its first op, so the caller's stream must not run this.
    let served = Arc::new(StreamId::allocate().executes(|| request_description(device))?);
    if served.limits.is_none() {
        disable_graph_cache();
    }
    CACHE.write().unwrap_or_else(PoisonError::into_inner).insert(key, served.clone());
    Ok(served)
}

fn request_description(device: &RemoteDevice) -> Result<ServedDevice> {
    let client = CustomOpClient::new(device);
    let output =
        TensorIr::uninit(client.create_empty_handle(), [DESCRIPTION_LEN].into(), DType::I32);
    let output = client.register(CustomOpIr::new(DESCRIBE_OP_ID, &[], &[output])).remove(0);
    let data = read_sync(Remote::int_into_data(output)).map_err(|_| {
        let allowed = "on a running server that has called `burn_imgproc::remote::register_ops`";
        Error::new("the device", format_args!("{device:?}"), allowed)
    })?;
    ServedDevice::decode(data.as_bytes())
}

/// Makes Burn send each op alone, instead of graphs that servers cache. Only remote devices use this
/// setting.
///
/// In a graph, Burn 0.22.1 labels `permute` and `flip` of floats as integer ops. A GPU has one type
/// for all tensors and runs them anyway, but a CPU server closes the session.
fn disable_graph_cache() {
    // The fields of the configuration are private.
    let mut config =
        serde_json::to_value(&*BurnConfig::get()).expect("the configuration is plain data");
    config["fusion"]["max_graph_size"] = 0.into();
    let config = serde_json::from_value(config).expect("only one number has changed");
    *BurnConfig::storage().lock() = Some(Arc::new(config));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_rejects_another_version_by_name() {
        let served = ServedDevice { limits: None, dtypes: vec![DType::F32], burn_dtypes: vec![] };
        let decoded = ServedDevice::decode(served.encode().as_bytes()).unwrap();
        assert_eq!(decoded.dtypes, [DType::F32]);
        let other = postcard::to_vec(&("0.0.9", &served)).unwrap();
        let error = ServedDevice::decode(&other).unwrap_err().to_string();
        assert!(error.contains("0.0.9") && error.contains(VERSION), "{error}");
    }
}
