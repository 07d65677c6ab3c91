//! The steps of loading a pretrained model that all networks share.

use std::path::{Path, PathBuf};

use burn::prelude::*;
use burn::store::{ModuleAdapter, ModuleSnapshot, SafetensorsStore};
use burn::tensor::DType;

use crate::error::Error;

/// Rejects a `dtype` other than f32 and f16, and one that `device` lacks.
pub(crate) fn validate_model_dtype(dtype: DType, device: &Device) -> Result<(), Error> {
    if matches!(dtype, DType::F32 | DType::F16) && device.supports_dtype(dtype) {
        return Ok(());
    }
    let reason =
        format!("`dtype` is {}; expected f32, or f16 on a device that supports it", dtype.name());
    Err(Error::Device(reason.into()))
}

/// Returns `model` if it is a directory, and otherwise its directory in the Hub cache.
///
/// `extra_filenames` are JSON files that the model needs besides its config and its weights. Nothing
/// else is downloaded unless `validate_config` accepts the path of the config.
#[cfg_attr(not(feature = "hub"), allow(unused_variables, reason = "only a download uses them"))]
pub(crate) fn resolve_model_directory(
    model: &str,
    extra_filenames: &[&'static str],
    validate_config: impl Fn(&Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    if Path::new(model).is_dir() {
        return Ok(model.into());
    }
    cfg_select! {
        feature = "hub" => crate::hub::fetch_snapshot(model, extra_filenames, validate_config),
        _ => Err(Error::HubDisabled(model.into())),
    }
}

/// Loads all parameters of `network` from a safetensors file, which must have no other weights.
///
/// `remappings` are regular expressions with their replacements, which are applied to the tensor
/// names in order.
pub(crate) fn load_weights(
    network: &mut impl ModuleSnapshot,
    network_name: &str,
    path: &Path,
    remappings: impl IntoIterator<Item = (&'static str, &'static str)>,
    adapter: impl ModuleAdapter + 'static,
) -> Result<(), Error> {
    let store = SafetensorsStore::from_file(path).with_from_adapter(adapter);
    let mut store = (remappings.into_iter()).fold(store, |store, (pattern, replacement)| {
        store.with_key_remapping(pattern, replacement)
    });
    let loaded = network.load_from(&mut store).map_err(|error| Error::file(path, error))?;
    match loaded.unused.iter().find(|name| !name.ends_with("num_batches_tracked")) {
        Some(name) => {
            let reason = format!("tensor `{name}` matches no parameter of this {network_name}");
            Err(Error::file(path, reason))
        }
        None => Ok(()),
    }
}
