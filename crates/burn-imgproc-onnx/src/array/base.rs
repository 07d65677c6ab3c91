//! The [`Array`] type, and its transfers between the host and a device.

use std::sync::{Arc, OnceLock};

use burn::tensor::{DType, Device, Shape, Tensor, TensorData};
use burn_imgproc::ImageKind;

use super::chain::Chain;
use super::device::{DeviceTensor, UnpaddedTensor, check_allocation, get_storage_dtype, is_wgsl};
use super::number::{BOOL, Number, decode_numbers, encode_numbers};
use super::shape::{MAX_RANK, count_elements, normalize_axes, normalize_axis, pad_shape};
use crate::context::Context;
use crate::error::Result;
use crate::memory::check_host_allocation;

/// An op runs on the host if its inputs are there and no tensor has more elements than this. Shape
/// arithmetic therefore never synchronizes with the device.
const MAX_HOST_ELEMENT_COUNT: usize = 4096;

#[derive(Clone)]
pub struct Array {
    pub shape: Vec<usize>,
    /// The dtype that the graph sees. A device that lacks an integer dtype stores it as i32.
    pub dtype: DType,
    pub(super) residency: Residency,
}

#[derive(Clone)]
pub(super) enum Residency {
    /// An array without elements is always on the host.
    Host(Arc<TensorData>),
    Device(DeviceTensor),
    /// On a device, with its original rank. Padding the rank would queue one more Burn op.
    Unpadded(UnpaddedTensor),
    Deferred(Arc<Deferred>),
}

/// Computes the values of the deferred array that it receives.
pub(super) type Evaluator = Box<dyn Fn(&Array, &Context) -> Result<Array> + Send + Sync>;

/// A lazily evaluated chain of steps on u8 frames.
pub(super) struct Deferred {
    pub source: Array,
    pub chain: Chain,
    pub evaluator: Evaluator,
    pub result: OnceLock<Array>,
}

impl Array {
    pub fn from_data(data: TensorData) -> Self {
        let data = if data.dtype().is_bool() { data.convert_dtype(BOOL) } else { data };
        let (shape, dtype) = (data.shape().to_vec(), data.dtype());
        Self { shape, dtype, residency: Residency::Host(data.into()) }
    }

    /// Converts `numbers` to `dtype` as `Cast` does.
    pub fn from_numbers(shape: Vec<usize>, dtype: DType, numbers: Vec<Number>) -> Self {
        Self::from_data(encode_numbers(shape, dtype, numbers))
    }

    pub fn from_scalar(dtype: DType, value: impl Into<Number>) -> Self {
        Self::from_numbers(Vec::new(), dtype, vec![value.into()])
    }

    pub fn from_device_tensor(shape: Vec<usize>, dtype: DType, tensor: DeviceTensor) -> Self {
        Self { shape, dtype, residency: Residency::Device(tensor) }
    }

    pub fn from_tensor<const D: usize, K: ImageKind>(tensor: Tensor<D, K>) -> Self {
        let dtype = if tensor.dtype().is_bool() { BOOL } else { tensor.dtype() };
        match tensor.dims().to_vec() {
            shape if shape.contains(&0) => Self::from_numbers(shape, dtype, Vec::new()),
            shape => {
                Self { shape, dtype, residency: Residency::Unpadded(UnpaddedTensor::new(tensor)) }
            }
        }
    }

    /// Converts to a tensor of the same kind, padded to rank `D`. It does not widen u8.
    pub fn to_tensor<const D: usize, K: ImageKind>(
        &self,
        context: &Context,
    ) -> Result<Tensor<D, K>> {
        Ok(match &self.residency {
            Residency::Unpadded(tensor) if self.rank() == D => tensor.to_tensor(),
            _ => {
                let tensor = self.to_device_tensor(context)?.into_tensor::<K>();
                tensor.reshape(Shape::from(pad_shape(&self.shape, D)))
            }
        })
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn byte_count(&self) -> usize {
        self.element_count() * self.dtype.size()
    }

    pub fn normalize_axis(&self, axis: i64) -> Result<usize> {
        normalize_axis(axis, self.rank())
    }

    pub fn normalize_axes(&self, axes: &[i64]) -> Result<Vec<usize>> {
        normalize_axes(axes, self.rank())
    }

    /// Converts one of this array's axes to the axis of its [`DeviceTensor`].
    pub fn to_device_axis(&self, axis: usize) -> usize {
        MAX_RANK - self.rank() + axis
    }

    pub fn device(&self) -> Option<Device> {
        match &self.residency {
            Residency::Device(tensor) => Some(tensor.device()),
            Residency::Unpadded(tensor) => Some(tensor.device.clone()),
            _ => None,
        }
    }

    pub fn describe_residency(&self) -> &'static str {
        match self.residency {
            Residency::Host(_) => "host",
            Residency::Device(_) | Residency::Unpadded(_) => "device",
            Residency::Deferred(_) => "deferred",
        }
    }

    pub fn is_small_on_host(&self) -> bool {
        matches!(self.residency, Residency::Host(_))
            && self.element_count() <= MAX_HOST_ELEMENT_COUNT
    }

    /// Uploads or evaluates the array. On WGSL, Burn's ops cannot read a u8 result.
    pub fn to_device_tensor(&self, context: &Context) -> Result<DeviceTensor> {
        context.check_device_access()?;
        match &self.residency {
            Residency::Host(data) => DeviceTensor::upload(data, &context.device),
            Residency::Device(tensor) => Ok(tensor.clone()),
            Residency::Unpadded(tensor) => Ok(tensor.to_padded(&self.shape)),
            Residency::Deferred(_) => self.evaluate(context)?.to_device_tensor(context),
        }
    }

    /// Returns a device tensor in the storage dtype, which Burn's ops can read.
    pub fn to_storage_tensor(&self, context: &Context) -> Result<DeviceTensor> {
        self.to_device_tensor(context)?.widen_u8()
    }

    /// Converts u8 to its storage dtype once, so that later ops do not repeat the conversion.
    pub fn widen_u8(&self, context: &Context) -> Result<Self> {
        if self.dtype != DType::U8 || !is_wgsl(&context.device) {
            return Ok(self.clone());
        }
        let tensor = self.to_storage_tensor(context)?;
        Ok(Self::from_device_tensor(self.shape.clone(), self.dtype, tensor))
    }

    /// Runs the deferred steps, if there are any.
    pub fn evaluate(&self, context: &Context) -> Result<Self> {
        let Residency::Deferred(deferred) = &self.residency else { return Ok(self.clone()) };
        if let Some(result) = deferred.result.get() {
            return Ok(result.clone());
        }
        context.check_device_access()?;
        let result = (deferred.evaluator)(self, context)?;
        Ok(deferred.result.get_or_init(|| result).clone())
    }

    /// Downloads or copies the values. The array must be [evaluated](Self::evaluate).
    pub fn to_data(&self) -> Result<TensorData> {
        let tensor = match &self.residency {
            Residency::Host(data) => {
                check_host_allocation(self.byte_count())?;
                return Ok(TensorData::clone(data));
            }
            Residency::Device(tensor) => tensor.clone(),
            Residency::Unpadded(tensor) => tensor.to_padded(&self.shape),
            Residency::Deferred(_) => unreachable!("the array was evaluated"),
        };
        tensor.widen_u8()?.download(&self.shape, self.dtype)
    }

    /// Returns the values if the array is small and on the host.
    pub fn get_host_numbers(&self) -> Option<Vec<Number>> {
        match &self.residency {
            Residency::Host(data) if self.is_small_on_host() => Some(decode_numbers(data)),
            _ => None,
        }
    }

    /// Reads a parameter, such as a size. It synchronizes if the parameter is on the device.
    pub fn read_parameter(&self, context: &Context) -> Result<Vec<Number>> {
        let count = self.element_count();
        ensure!(
            count <= MAX_HOST_ELEMENT_COUNT,
            "a parameter has {count} elements; the limit is {MAX_HOST_ELEMENT_COUNT}"
        );
        self.read_numbers(context)
    }

    /// Reads the values. The caller must have checked the host memory for a large array.
    pub(super) fn read_numbers(&self, context: &Context) -> Result<Vec<Number>> {
        Ok(match &self.residency {
            Residency::Host(data) => decode_numbers(data),
            _ => {
                decode_numbers(&self.to_storage_tensor(context)?.download(&self.shape, self.dtype)?)
            }
        })
    }

    /// Checks that the device can run an op from `inputs` to a result of `shape` and `dtype`.
    pub fn check_result_allocation(
        inputs: &[&Self],
        (shape, dtype): (&[usize], DType),
        context: &Context,
    ) -> Result<()> {
        let dtype = get_storage_dtype(dtype, &context.device)?;
        let input_byte_count = inputs.iter().map(|input| input.byte_count()).sum();
        check_allocation(shape, dtype, input_byte_count, &context.device)
    }

    /// Runs a primitive: on the host if `inputs` are small and there, and the result is small.
    pub(super) fn dispatch(
        inputs: &[&Self],
        (shape, dtype): (Vec<usize>, DType),
        context: &Context,
        run_on_host: impl FnOnce(&[usize], Vec<Vec<Number>>) -> Vec<Number>,
        run_on_device: impl FnOnce(&[usize], Vec<DeviceTensor>) -> DeviceTensor,
    ) -> Result<Self> {
        let count = count_elements(&shape)?;
        if count == 0 {
            return Ok(Self::from_numbers(shape, dtype, Vec::new()));
        }
        if count <= MAX_HOST_ELEMENT_COUNT && inputs.iter().all(|input| input.is_small_on_host()) {
            let inputs = inputs.iter().flat_map(|input| input.get_host_numbers()).collect();
            let numbers = run_on_host(&shape, inputs);
            return Ok(Self::from_numbers(shape, dtype, numbers));
        }
        context.check_device_access()?;
        Self::check_result_allocation(inputs, (&shape, dtype), context)?;
        let to_tensor = |input: &&Self| input.to_storage_tensor(context);
        let tensors = inputs.iter().map(to_tensor).collect::<Result<_>>()?;
        let tensor = run_on_device(&shape, tensors);
        Ok(Self::from_device_tensor(shape, dtype, tensor))
    }
}
