//! Tensors on a device, and the dtypes in which a device stores them.

use burn::backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps};
use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn::tensor::{Bool, DType, Device, FloatDType, Int, IntDType, Tensor, TensorData};
use burn_imgproc::extension::{has_kernels, supports_dtype};
use burn_imgproc::{ImageKind, Reduce, Statistic, check_tensor};

use super::shape::{MAX_RANK, to_device_shape};
use crate::error::Result;
use crate::memory::check_host_allocation;

/// Applies an expression to the tensor in a [`DeviceTensor`] of any kind.
macro_rules! map_tensor {
    ($device_tensor:expr, |$tensor:ident| $body:expr) => {
        match $device_tensor {
            DeviceTensor::Float($tensor) => DeviceTensor::Float($body),
            DeviceTensor::Int($tensor) => DeviceTensor::Int($body),
            DeviceTensor::Bool($tensor) => DeviceTensor::Bool($body),
        }
    };
}

/// A tensor of any kind, padded to [`MAX_RANK`].
#[derive(Clone)]
pub enum DeviceTensor {
    Float(Tensor<MAX_RANK>),
    Int(Tensor<MAX_RANK, Int>),
    Bool(Tensor<MAX_RANK, Bool>),
}

/// WGSL is the only backend without u8.
pub fn is_wgsl(device: &Device) -> bool {
    !supports_dtype(device, DType::U8)
}

/// The dtype in which Burn's ops compute with values of `dtype` on `device`.
pub fn get_storage_dtype(dtype: DType, device: &Device) -> Result<DType> {
    match dtype {
        _ if dtype.is_bool() || supports_dtype(device, dtype) => Ok(dtype),
        DType::U8 | DType::I8 | DType::U16 | DType::I16 | DType::I64 => Ok(DType::I32),
        _ => Err(error!("the device does not support {}", dtype.name())),
    }
}

/// Checks that `device` can allocate the result of an op whose inputs total `input_byte_count`.
pub fn check_allocation(
    shape: &[usize],
    dtype: DType,
    input_byte_count: usize,
    device: &Device,
) -> Result<()> {
    // WGSL stores a boolean as a u32.
    let dtype = if dtype.is_bool() && has_kernels(device) { DType::U32 } else { dtype };
    check_tensor(device, &to_device_shape(shape), dtype)?;
    // An input is copied first if it is on the host, and may be if it is a view.
    if input_byte_count > 0 && !has_kernels(device) {
        check_host_allocation(input_byte_count + shape.iter().product::<usize>() * dtype.size())?;
    }
    Ok(())
}

/// Returns the permutation that moves `axes` to the end, and its inverse.
pub fn move_axes_last(axes: &[usize]) -> [[usize; MAX_RANK]; 2] {
    let other_axes = (0..MAX_RANK).filter(|axis| !axes.contains(axis));
    let [mut permutation, mut inverse] = [[0; MAX_RANK]; 2];
    for (index, axis) in other_axes.chain(axes.iter().copied()).enumerate() {
        (permutation[index], inverse[axis]) = (axis, index);
    }
    [permutation, inverse]
}

/// Skips an identity permutation, which Burn would still queue as an op.
pub fn permute_if_needed<const D: usize, K: ImageKind>(
    tensor: Tensor<D, K>,
    permutation: [usize; D],
) -> Tensor<D, K> {
    if permutation.is_sorted() { tensor } else { tensor.permute(permutation) }
}

/// A tensor of any kind that keeps its original rank.
#[derive(Clone)]
pub struct UnpaddedTensor {
    tensor: DispatchTensor,
    pub device: Device,
}

impl UnpaddedTensor {
    pub fn new<const D: usize, K: ImageKind>(tensor: Tensor<D, K>) -> Self {
        Self { device: tensor.device(), tensor: tensor.into_dispatch() }
    }

    /// `D` and `K` must be the rank and the kind that were passed to [`new`](Self::new).
    pub fn to_tensor<const D: usize, K: ImageKind>(&self) -> Tensor<D, K> {
        Tensor::from_dispatch(self.tensor.clone())
    }

    pub fn to_padded(&self, shape: &[usize]) -> DeviceTensor {
        let (tensor, shape) = (self.tensor.clone(), to_device_shape(shape).into());
        match tensor.dtype() {
            DType::Bool(_) => {
                DeviceTensor::Bool(Tensor::from_dispatch(Dispatch::bool_reshape(tensor, shape)))
            }
            dtype if dtype.is_float() => {
                DeviceTensor::Float(Tensor::from_dispatch(Dispatch::float_reshape(tensor, shape)))
            }
            _ => DeviceTensor::Int(Tensor::from_dispatch(Dispatch::int_reshape(tensor, shape))),
        }
    }
}

impl DeviceTensor {
    /// `K` must be the kind of this tensor.
    pub fn into_tensor<K: ImageKind>(self) -> Tensor<MAX_RANK, K> {
        Tensor::from_dispatch(match self {
            Self::Float(tensor) => tensor.into_dispatch(),
            Self::Int(tensor) => tensor.into_dispatch(),
            Self::Bool(tensor) => tensor.into_dispatch(),
        })
    }

    /// Uploads with rank 1, because CUDA would pad each pixel of an interleaved image to 16 bytes.
    pub fn upload(data: &TensorData, device: &Device) -> Result<Self> {
        let (host_dtype, shape) = (data.dtype(), to_device_shape(data.shape()));
        let dtype = match host_dtype {
            DType::U8 => DType::U8,
            _ => get_storage_dtype(host_dtype, device)?,
        };
        let is_representable = host_dtype != DType::I64
            || dtype == host_dtype
            || data.iter::<i64>().all(|value| i32::try_from(value).is_ok());
        ensure!(is_representable, "the device does not support i64, and a value exceeds i32");
        let len: usize = shape.iter().product();
        check_allocation(&[len], dtype, 0, device)?;
        check_host_copy(len, host_dtype, dtype)?;
        let flat = TensorData::from_bytes(data.clone().into_bytes(), [len], host_dtype);
        Ok(match dtype {
            DType::Bool(_) => Self::Bool(Tensor::<1, Bool>::from_data(flat, device).reshape(shape)),
            _ if dtype.is_float() => {
                Self::Float(Tensor::<1>::from_data(flat, (device, dtype)).reshape(shape))
            }
            _ => Self::Int(Tensor::<1, Int>::from_data(flat, (device, dtype)).reshape(shape)),
        })
    }

    /// Synchronizes with the device, and converts the values to `dtype`.
    pub fn download(self, shape: &[usize], dtype: DType) -> Result<TensorData> {
        check_host_copy(shape.iter().product(), self.dtype(), dtype)?;
        let data = match self {
            Self::Float(tensor) => tensor.try_into_data(),
            Self::Int(tensor) => tensor.try_into_data(),
            Self::Bool(tensor) => tensor.try_into_data(),
        };
        let data = data.map_err(|cause| error!("cannot download a tensor: {cause}"))?;
        Ok(TensorData::from_bytes(data.convert_dtype(dtype).into_bytes(), shape.to_vec(), dtype))
    }

    pub fn device(&self) -> Device {
        match self {
            Self::Float(tensor) => tensor.device(),
            Self::Int(tensor) => tensor.device(),
            Self::Bool(tensor) => tensor.device(),
        }
    }

    pub fn dtype(&self) -> DType {
        match self {
            Self::Float(tensor) => tensor.dtype(),
            Self::Int(tensor) => tensor.dtype(),
            Self::Bool(tensor) => tensor.dtype(),
        }
    }

    /// Broadcasts to `shape`.
    pub fn expand(self, shape: &[usize]) -> Self {
        map_tensor!(self, |tensor| tensor.expand(to_device_shape(shape)))
    }

    /// Converts u8 to i32 on WGSL, where only `burn-imgproc`'s ops can read u8.
    pub fn widen_u8(self) -> Result<Self> {
        match self {
            Self::Int(tensor) if tensor.dtype() == DType::U8 && is_wgsl(&tensor.device()) => {
                // A sum over an axis of length 1 copies the values, whatever the strides are.
                let shape = tensor.dims();
                let unit_axis = shape.iter().position(|&len| len == 1).ok_or_else(|| {
                    error!("a u8 tensor has shape {shape:?}; on WGSL the rank limit for u8 is 7")
                })?;
                let [permutation, _] = move_axes_last(&[unit_axis]);
                let reduce = Reduce::new([Statistic::Sum]).to_column();
                let sums = reduce.try_forward(tensor.permute(permutation))?.sum;
                let sums = sums.expect("the sum was requested");
                Ok(Self::Int(sums.reshape(shape).cast(IntDType::I32)))
            }
            other => Ok(other),
        }
    }

    /// Converts to `dtype`, which the device must support.
    pub fn cast(self, dtype: DType) -> Self {
        match (self, dtype) {
            (Self::Float(tensor), DType::Bool(_)) => Self::Bool(tensor.not_equal_elem(0.0)),
            (Self::Int(tensor), DType::Bool(_)) => Self::Bool(tensor.not_equal_elem(0)),
            (unchanged @ Self::Bool(_), DType::Bool(_)) => unchanged,
            (Self::Float(tensor), _) if dtype.is_float() => {
                Self::Float(tensor.cast(FloatDType::from(dtype)))
            }
            (Self::Int(tensor), _) if dtype.is_float() => {
                Self::Float(tensor.cast(FloatDType::from(dtype)))
            }
            (Self::Bool(tensor), _) if dtype.is_float() => {
                Self::Float(tensor.cast(FloatDType::from(dtype)))
            }
            // Converting through i32 makes out-of-range values wrap on every device.
            (Self::Float(tensor), _) if dtype.size() < 4 => {
                Self::Int(tensor.cast(IntDType::I32)).cast(dtype)
            }
            (Self::Float(tensor), _) => Self::Int(tensor.cast(IntDType::from(dtype))),
            // In a single cast, WGSL changes the signedness first and then extends incorrectly.
            (Self::Int(tensor), _) if tensor.dtype().size() < dtype.size() && dtype.size() == 8 => {
                let wide = if tensor.dtype().is_uint() { IntDType::U64 } else { IntDType::I64 };
                Self::Int(tensor.cast(wide).cast(IntDType::from(dtype)))
            }
            (Self::Int(tensor), _) => Self::Int(tensor.cast(IntDType::from(dtype))),
            (Self::Bool(tensor), _) => Self::Int(tensor.cast(IntDType::from(dtype))),
        }
    }

    /// Wraps integers that are stored in a wider dtype into the range of `dtype`.
    pub fn wrap_to_range(self, dtype: DType) -> Self {
        match self {
            Self::Int(tensor) if dtype.size() < tensor.dtype().size() => {
                let range = 1 << (8 * dtype.size());
                let offset = if dtype.is_uint() { 0 } else { range / 2 };
                Self::Int((tensor + offset).bitwise_and_scalar(range - 1) - offset)
            }
            other => other,
        }
    }
}

/// Checks the host memory for a copy of `len` elements, and for their conversion to `target`.
fn check_host_copy(len: usize, source: DType, target: DType) -> Result<()> {
    check_host_allocation(len * (source.size() + if source == target { 0 } else { target.size() }))
}
