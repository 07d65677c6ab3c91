//! Decodes ONNX's dtypes, tensors and value declarations.

use std::cell::RefCell;
use std::collections::HashMap;

use burn::tensor::{DType, TensorData};
use onnx_ir::{TensorProto, TypeProto, ValueInfoProto};

use crate::array::{Array, BOOL, count_elements};
use crate::error::Result;
use crate::memory::{allocate, check_host_allocation, collect_checked};
use crate::signature::{Dimension, Port};

/// Decodes each constant of a model once, however often its function is inlined.
///
/// The key is the address of the protobuf message, so the model must outlive the cache.
#[derive(Default)]
pub struct ConstantCache(RefCell<HashMap<*const (), Result<Array>>>);

impl ConstantCache {
    pub fn get_or_decode<T>(
        &self,
        message: &T,
        decode: impl FnOnce() -> Result<Array>,
    ) -> Result<Array> {
        self.0.borrow_mut().entry(std::ptr::from_ref(message).cast()).or_insert_with(decode).clone()
    }

    pub fn decode_tensor(&self, tensor: &TensorProto) -> Result<Array> {
        self.get_or_decode(tensor, || decode_tensor(tensor))
    }
}

/// Converts a value of `TensorProto.DataType`.
pub fn decode_dtype(data_type: i64) -> Result<DType> {
    use DType::*;
    let reject = |name: &str| Err(error!("dtype {name} is not supported"));
    match data_type {
        1..=7 => Ok([F32, U8, I8, U16, I16, I32, I64][data_type as usize - 1]),
        9..=13 => Ok([BOOL, F16, F64, U32, U64][data_type as usize - 9]),
        8 => reject("string"),
        16 => Ok(BF16),
        _ => reject(&format!("number {data_type}")),
    }
}

fn copy_bytes(source: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = allocate(source.len())?;
    bytes.extend_from_slice(source);
    Ok(bytes)
}

/// Returns the `element_size` least significant bytes of each of `values`, in little-endian order.
fn truncate_elements<T: Copy, const N: usize>(
    values: &[T],
    to_bytes: fn(T) -> [u8; N],
    element_size: usize,
) -> Result<Vec<u8>> {
    let mut bytes = allocate(values.len() * element_size)?;
    values.iter().for_each(|&value| bytes.extend_from_slice(&to_bytes(value)[..element_size]));
    Ok(bytes)
}

fn decode_tensor(tensor: &TensorProto) -> Result<Array> {
    let TensorProto { name, dims, .. } = tensor;
    let dtype = decode_dtype(tensor.data_type.into())?;
    let shape: Option<Vec<_>> = dims.iter().map(|&len| usize::try_from(len).ok()).collect();
    let shape = shape.ok_or_else(|| error!("tensor {name:?} has a negative length in {dims:?}"))?;
    ensure!(
        tensor.external_data.is_empty(),
        "tensor {name:?} has external data; load the model from its path with `Graph::load`"
    );
    ensure!(tensor.segment.is_none(), "tensor {name:?} is segmented, which is not supported");
    let element_size = if dtype.is_bool() { 1 } else { dtype.size() };
    let bytes = match dtype {
        _ if !tensor.raw_data.is_empty() => copy_bytes(&tensor.raw_data),
        DType::F32 => copy_bytes(bytemuck::cast_slice(&tensor.float_data)),
        DType::F64 => copy_bytes(bytemuck::cast_slice(&tensor.double_data)),
        DType::I64 => copy_bytes(bytemuck::cast_slice(&tensor.int64_data)),
        DType::U32 | DType::U64 => {
            truncate_elements(&tensor.uint64_data, u64::to_le_bytes, element_size)
        }
        _ => truncate_elements(&tensor.int32_data, i32::to_le_bytes, element_size),
    }?;
    let expected_len = count_elements(&shape)? * element_size;
    ensure!(
        bytes.len() == expected_len,
        "tensor {name:?} has {} bytes; expected {expected_len} for {} {shape:?}",
        bytes.len(),
        dtype.name()
    );
    Ok(match dtype {
        _ if bytes.is_empty() => Array::from_numbers(shape, dtype, Vec::new()),
        DType::Bool(_) => {
            let values = collect_checked(bytes.iter().map(|&byte| byte != 0))?;
            Array::from_data(TensorData::new(values, shape))
        }
        _ => {
            // Burn copies the bytes if they are not aligned.
            check_host_allocation(bytes.len())?;
            Array::from_data(TensorData::from_bytes_vec(bytes, shape, dtype))
        }
    })
}

pub fn decode_port(info: &ValueInfoProto) -> Result<Port> {
    let is_sequence = info.type_.has_sequence_type();
    let item_type: &TypeProto =
        if is_sequence { &info.type_.sequence_type().elem_type } else { &info.type_ };
    ensure!(
        item_type.has_tensor_type() || item_type.value.is_none(),
        "only tensors and sequences of tensors are supported"
    );
    let tensor_type = item_type.tensor_type();
    let shape = tensor_type.shape.as_ref().map(|shape| {
        // Some exporters write -1 for a dynamic length.
        let dimensions = shape.dim.iter().map(|dim| match usize::try_from(dim.dim_value()) {
            Ok(len) if dim.has_dim_value() => Dimension::Fixed(len),
            _ => Dimension::Dynamic(dim.dim_param().into()),
        });
        dimensions.collect()
    });
    let dtype = (tensor_type.elem_type != 0).then(|| decode_dtype(tensor_type.elem_type.into()));
    Ok(Port { name: info.name.clone(), is_sequence, dtype: dtype.transpose()?, shape })
}
