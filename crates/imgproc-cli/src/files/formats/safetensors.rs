//! Safetensors input and output.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{BoolStore, DType, TensorData};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::files::data::{create_data, normalize_booleans};
use crate::files::metadata::Annotations;
use crate::memory::check_available_memory;

/// The limit of the CPU backend on one tensor.
const MAX_FILE_SIZE: u64 = 16 << 30;

const DTYPES: [(Dtype, DType); 13] = [
    (Dtype::F64, DType::F64),
    (Dtype::F32, DType::F32),
    (Dtype::F16, DType::F16),
    (Dtype::BF16, DType::BF16),
    (Dtype::I64, DType::I64),
    (Dtype::I32, DType::I32),
    (Dtype::I16, DType::I16),
    (Dtype::I8, DType::I8),
    (Dtype::U64, DType::U64),
    (Dtype::U32, DType::U32),
    (Dtype::U16, DType::U16),
    (Dtype::U8, DType::U8),
    (Dtype::BOOL, DType::Bool(BoolStore::Native)),
];

/// Reads a file that has exactly one tensor.
pub fn read_single_tensor(path: &Path) -> Result<(TensorData, Annotations)> {
    let bytes = read_file(path)?;
    let tensors = deserialize_tensors(&bytes)?;
    let [(_, tensor)] = &tensors[..] else { bail!("it has {} tensors; expected 1", tensors.len()) };
    let safetensors_metadata = SafeTensors::read_metadata(&bytes)?.1.metadata().clone();
    Ok((copy_tensor(tensor)?, Annotations { safetensors_metadata, ..Default::default() }))
}

pub fn read_all_tensors(path: &Path) -> Result<BTreeMap<String, TensorData>> {
    let bytes = read_file(path)?;
    let tensors = deserialize_tensors(&bytes)?.into_iter();
    tensors.map(|(name, tensor)| Ok((name, copy_tensor(&tensor)?))).collect()
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file_size = path.metadata()?.len();
    ensure!(file_size <= MAX_FILE_SIZE, "it has {file_size} bytes; the limit is 16 GiB");
    Ok(std::fs::read(path)?)
}

fn deserialize_tensors(bytes: &[u8]) -> Result<Vec<(String, TensorView<'_>)>> {
    let file = SafeTensors::deserialize(bytes);
    Ok(file.context("it is not a valid safetensors file, or it is truncated")?.tensors())
}

fn copy_tensor(tensor: &TensorView) -> Result<TensorData> {
    let Some(&(_, dtype)) = DTYPES.iter().find(|(stored, _)| *stored == tensor.dtype()) else {
        bail!("the dtype {} is not supported", tensor.dtype());
    };
    create_data(tensor.shape(), dtype, |output| {
        output.copy_from_slice(tensor.data());
        if dtype.is_bool() {
            normalize_booleans(output);
        }
        Ok(())
    })
}

pub fn write_tensors(
    tensors: &[(impl AsRef<str>, TensorData)],
    header_metadata: Option<HashMap<String, String>>,
    mut file: impl Write,
) -> Result<()> {
    let mut views = Vec::new();
    for (name, data) in tensors {
        let (stored, _) = (DTYPES.iter().find(|(_, dtype)| *dtype == data.dtype()))
            .with_context(|| format!("safetensors cannot store {}", data.dtype().name()))?;
        let view = TensorView::new(*stored, data.shape().to_vec(), data.as_bytes())?;
        views.push((name.as_ref(), view));
    }
    check_available_memory(tensors.iter().map(|(_, data)| data.as_bytes().len()).sum())?;
    Ok(file.write_all(&safetensors::serialize(views, header_metadata)?)?)
}
