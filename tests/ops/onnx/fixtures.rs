//! Access to the recorded cases.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use burn::prelude::*;
use burn::tensor::{BoolStore, DType};
use burn_imgproc_onnx::{Graph, Result, Value};
use safetensors::{Dtype, SafeTensors};

pub static FIXTURES: LazyLock<BTreeMap<String, TensorData>> = LazyLock::new(|| {
    let files: [&[u8]; _] = [
        include_bytes!("../../fixtures/graphs.safetensors"),
        include_bytes!("../../fixtures/warp_graphs.safetensors"),
        include_bytes!("../../fixtures/detection_graphs.safetensors"),
    ];
    let to_entry = |(name, tensor): (String, safetensors::tensor::TensorView)| {
        let dtype = match tensor.dtype() {
            Dtype::BOOL => DType::Bool(BoolStore::Native),
            other => serde_json::from_value(format!("{other:?}").into()).unwrap(),
        };
        (name, TensorData::from_bytes_vec(tensor.data().to_vec(), tensor.shape(), dtype))
    };
    let list_tensors = |bytes| SafeTensors::deserialize(bytes).unwrap().tensors();
    files.into_iter().flat_map(list_tensors).map(to_entry).collect()
});

/// Lists the cases whose names start with `prefix`.
pub fn list_cases(prefix: &str) -> impl Iterator<Item = &'static str> {
    let cases = FIXTURES.keys().filter_map(|name| name.strip_suffix("/model"));
    cases.filter(move |case| case.starts_with(prefix))
}

/// Returns the tensor `name`, or the items of the sequence `name`.
pub fn get_tensors(name: &str) -> Vec<TensorData> {
    let items = (0..).map_while(|index| FIXTURES.get(&format!("{name}/{index}")));
    FIXTURES.get(name).into_iter().chain(items).cloned().collect()
}

pub fn get_model_bytes(case: &str) -> &'static [u8] {
    FIXTURES[&format!("{case}/model")].as_bytes()
}

pub fn load_graph(case: &str) -> Result<Graph> {
    Graph::from_bytes(get_model_bytes(case))
}

/// Loads a case from a file, with `data` as its external data file.
pub fn load_with_external_data(case: &str, data: &[u8]) -> Result<Graph> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("model.onnx"), get_model_bytes(case)).unwrap();
    std::fs::write(directory.path().join("data.bin"), data).unwrap();
    Graph::load(directory.path().join("model.onnx"))
}

/// Uploads `data`, if `device` supports its dtype.
pub fn upload_value(data: TensorData, device: &Device) -> Value {
    fn upload<const D: usize>(data: TensorData, device: &Device) -> Value {
        match data.dtype() {
            DType::Bool(_) => Tensor::<D, Bool>::from_data(data, device).into(),
            dtype if dtype.is_float() => Tensor::<D>::from_data(data, (device, dtype)).into(),
            dtype => Tensor::<D, Int>::from_data(data, (device, dtype)).into(),
        }
    }
    let dtype = data.dtype();
    let is_supported = dtype == DType::U8 || dtype.is_bool() || device.supports_dtype(dtype);
    match data.rank() {
        _ if !is_supported || data.num_elements() == 0 => data.into(),
        1 => upload::<1>(data, device),
        2 => upload::<2>(data, device),
        3 => upload::<3>(data, device),
        4 => upload::<4>(data, device),
        5 => upload::<5>(data, device),
        _ => data.into(),
    }
}
