//! Allocation and data type conversion of `TensorData`, with errors for a lack of memory.

use anyhow::{Context, Result};
use burn::tensor::kind::Basic;
use burn::tensor::{BoolStore, Bytes, DType, Element, Tensor, TensorData};
use bytemuck::Pod;

use crate::memory::{allocate_zeroed, check_available_memory, uses_host_memory};

/// Allocates zeroed data, and passes its bytes to `fill`.
pub fn create_data(
    shape: &[usize],
    dtype: DType,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<TensorData> {
    /// `E` has the size and alignment of the data type, so that Burn does not copy the buffer.
    fn create_bytes<E: Pod + Send + Sync>(
        element_count: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Bytes> {
        let mut elements = allocate_zeroed::<E>(element_count)?;
        fill(bytemuck::cast_slice_mut(&mut elements))?;
        Ok(Bytes::from_elems(elements))
    }
    let element_count = (shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len)))
        .with_context(|| format!("the shape {shape:?} is too large"))?;
    let bytes = match dtype.size() {
        1 => create_bytes::<u8>(element_count, fill),
        2 => create_bytes::<u16>(element_count, fill),
        4 => create_bytes::<u32>(element_count, fill),
        _ => create_bytes::<u64>(element_count, fill),
    }?;
    Ok(TensorData::from_bytes(bytes, shape, dtype))
}

/// Allocates data of `shape` for `values`.
pub fn collect_data<T: Element + Pod>(
    values: impl Iterator<Item = T>,
    shape: &[usize],
) -> Result<TensorData> {
    create_data(shape, T::dtype(), |output| {
        let elements = bytemuck::cast_slice_mut::<u8, T>(output);
        values.enumerate().for_each(|(index, value)| elements[index] = value);
        Ok(())
    })
}

/// Concatenates `parts`, which hold elements of `dtype` and fill `shape` together.
pub fn concatenate_bytes<'a>(
    parts: impl IntoIterator<Item = &'a [u8]>,
    shape: &[usize],
    dtype: DType,
) -> Result<TensorData> {
    create_data(shape, dtype, |mut output| {
        parts.into_iter().try_for_each(|part| Ok(std::io::Write::write_all(&mut output, part)?))
    })
}

/// Replaces nonzero bytes with 1. Files can store any byte for true, but a `bool` cannot.
pub fn normalize_booleans(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
}

pub fn reshape_data(data: TensorData, shape: &[usize]) -> TensorData {
    let (bytes, _, dtype) = data.into_parts();
    TensorData::from_bytes(bytes, shape, dtype)
}

/// Converts `data` to `dtype`. Floats that become integers are rounded and saturated.
pub fn convert_data(data: TensorData, dtype: DType) -> Result<TensorData> {
    let dtype = if dtype.is_bool() { DType::Bool(BoolStore::Native) } else { dtype };
    if data.dtype() == dtype {
        return Ok(data);
    }
    if data.dtype().is_float() && !dtype.is_float() && !dtype.is_bool() {
        return scale_to_integers(&data, 1.0, dtype);
    }
    check_available_memory(data.num_elements() * dtype.size())?;
    Ok(data.convert_dtype(dtype))
}

/// Multiplies by `scale` in f32, and rounds and saturates to the integer type `dtype`.
pub fn scale_to_integers(data: &TensorData, scale: f32, dtype: DType) -> Result<TensorData> {
    round_to_integers(data.iter::<f32>().map(|value| f64::from(value * scale)), data.shape(), dtype)
}

/// Rounds and saturates `values` to the integer type `dtype`. Halves are rounded upwards, as in the
/// ops.
pub fn round_to_integers(
    values: impl Iterator<Item = f64>,
    shape: &[usize],
    dtype: DType,
) -> Result<TensorData> {
    create_data(shape, dtype, |output| {
        let values = values.map(|value| (value + 0.5).floor());
        macro_rules! store {
            ($($dtype:ident => $integer:ty),*) => {
                match dtype {
                    $(DType::$dtype => (bytemuck::cast_slice_mut::<u8, $integer>(output).iter_mut())
                        .zip(values)
                        .for_each(|(element, value)| *element = value as $integer),)*
                    _ => unreachable!("{dtype:?} is not an integer type"),
                }
            };
        }
        store!(
            U8 => u8, U16 => u16, U32 => u32, U64 => u64,
            I8 => i8, I16 => i16, I32 => i32, I64 => i64
        );
        Ok(())
    })
}

/// Whether every finite value is at most `limit` in magnitude.
pub fn is_within_magnitude(data: &TensorData, limit: f64) -> bool {
    data.iter::<f64>().all(|value| !value.is_finite() || value.abs() <= limit)
}

/// Copies `tensor` to host memory.
pub fn download_tensor<const D: usize, K: Basic>(tensor: Tensor<D, K>) -> Result<TensorData> {
    if !uses_host_memory(&tensor.device()) {
        check_available_memory(tensor.shape().num_elements() * tensor.dtype().size())?;
    }
    Ok(tensor.try_into_data()?)
}
