use burn::tensor::{DType, Device, Shape, Tensor, TensorData};
use burn_imgproc::ImageKind;

use crate::array::{Array, MAX_RANK, get_storage_dtype};
use crate::context::Context;
use crate::error::Result;
use crate::memory::allocate;

/// An input or an output of a graph: a tensor, or a sequence of tensors.
///
/// Create one from a `Tensor` on the graph's device, or from `TensorData`, which is uploaded when
/// it is needed. Pass sizes and other parameters as `TensorData`, so that reading them does not
/// synchronize with the device.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc_onnx::Value;
///
/// # let device = Device::flex();
/// let frames = Value::unstack(Tensor::<3>::ones([2, 4, 6], &device));
/// let first: Tensor<2> = frames.into_items()?.remove(0).into_tensor(&device)?;
/// assert_eq!(first.dims(), [4, 6]);
/// # Ok::<(), burn_imgproc_onnx::Error>(())
/// ```
#[derive(Clone)]
pub struct Value(pub(crate) Content);

#[derive(Clone)]
pub(crate) enum Content {
    Tensor(Array),
    Sequence(Vec<Array>),
    /// A sequence along the first axis of one tensor.
    Stack(Array),
}

impl From<TensorData> for Value {
    fn from(data: TensorData) -> Self {
        Array::from_data(data).into()
    }
}

impl<const D: usize, K: ImageKind> From<Tensor<D, K>> for Value {
    fn from(tensor: Tensor<D, K>) -> Self {
        const { assert!(D <= MAX_RANK, "the rank limit for a tensor in a graph is 8") };
        Array::from_tensor(tensor).into()
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self(Content::Tensor(array))
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.0 {
            Content::Tensor(array) => {
                write!(
                    f,
                    "{} {:?}, {}",
                    array.dtype.name(),
                    array.shape,
                    array.describe_residency()
                )
            }
            Content::Sequence(items) => write!(f, "a sequence of {}", items.len()),
            Content::Stack(stack) => write!(f, "a sequence of {}", stack.shape[0]),
        }
    }
}

impl Value {
    /// Creates a sequence of tensors, whose shapes may differ. Frames that are passed as
    /// `TensorData` share one upload and one launch.
    ///
    /// # Errors
    ///
    /// If one of `items` is a sequence.
    pub fn sequence(items: impl IntoIterator<Item = impl Into<Self>>) -> Result<Self> {
        let arrays = items.into_iter().map(|item| item.into().as_array().cloned());
        Ok(Self(Content::Sequence(arrays.collect::<Result<_>>()?)))
    }

    /// Creates the sequence of the slices of `tensor` along its first axis. Frames that are already
    /// on the device share one launch when they are passed in this form.
    pub fn unstack<const D: usize, K: ImageKind>(tensor: Tensor<D, K>) -> Self {
        let Content::Tensor(stack) = Self::from(tensor).0 else {
            unreachable!("a `Tensor` converts to `Content::Tensor`")
        };
        if stack.element_count() > 0 {
            return Self(Content::Stack(stack));
        }
        let create_item = |_| Array::from_numbers(stack.shape[1..].into(), stack.dtype, Vec::new());
        Self(Content::Sequence((0..stack.shape[0]).map(create_item).collect()))
    }

    /// Whether this value is a sequence.
    pub fn is_sequence(&self) -> bool {
        !matches!(self.0, Content::Tensor(_))
    }

    /// Returns the tensors of a sequence. A tensor is returned as the only item.
    ///
    /// # Errors
    ///
    /// If the device cannot allocate the items.
    pub fn into_items(self) -> Result<Vec<Self>> {
        let items = match &self.0 {
            Content::Tensor(_) => return Ok(vec![self]),
            Content::Sequence(items) => items.clone(),
            Content::Stack(stack) => {
                let context = &Context::new(&stack.device().expect("a stack is on a device"));
                let items = self.to_items(context)?;
                items.iter().map(|item| item.evaluate(context)).collect::<Result<_>>()?
            }
        };
        Ok(items.into_iter().map(Self::from).collect())
    }

    /// Downloads a tensor, in the dtype that the graph gave it. This synchronizes with the device.
    ///
    /// # Errors
    ///
    /// If this value is a sequence, the host is out of memory, or the device reports an error.
    pub fn into_data(self) -> Result<TensorData> {
        self.as_array()?.to_data()
    }

    /// Converts to a tensor on `device`, which must be the device that ran the graph. A scalar has
    /// rank 1. Integers are i32 if the device does not support their dtype.
    ///
    /// # Errors
    ///
    /// If this value is a sequence, its rank is not `D`, or its kind is not `K`.
    pub fn into_tensor<const D: usize, K: ImageKind>(
        self,
        device: &Device,
    ) -> Result<Tensor<D, K>> {
        let array = self.as_array()?;
        ensure!(
            array.rank().max(1) == D && K::holds(array.dtype),
            "cannot convert {} {:?} to a tensor of rank {D} and kind {}",
            array.dtype.name(),
            array.shape,
            std::any::type_name::<K>().rsplit("::").next().unwrap_or_default()
        );
        if array.element_count() == 0 {
            let shape = Shape::from(array.shape.clone());
            return Ok(match array.dtype {
                DType::Bool(_) => Tensor::empty(shape, device),
                dtype => Tensor::empty(shape, (device, get_storage_dtype(dtype, device)?)),
            });
        }
        let context = &Context::new(device);
        array.widen_u8(context)?.to_tensor(context)
    }

    pub(crate) fn as_array(&self) -> Result<&Array> {
        match &self.0 {
            Content::Tensor(array) => Ok(array),
            _ => Err(error!("expected a tensor, found {self:?}")),
        }
    }

    pub(crate) fn to_items(&self, context: &Context) -> Result<Vec<Array>> {
        match &self.0 {
            Content::Tensor(_) => Err(error!("expected a sequence, found a tensor")),
            Content::Sequence(items) => Ok(items.clone()),
            Content::Stack(stack) => {
                let stack = stack.widen_u8(context)?;
                let mut items = allocate(stack.shape[0])?;
                for index in 0..stack.shape[0] {
                    let item = stack.narrow(0, index..index + 1, context)?;
                    items.push(item.reshape(stack.shape[1..].to_vec(), context)?);
                }
                Ok(items)
            }
        }
    }

    /// Runs all deferred steps.
    pub(crate) fn evaluate(&self, context: &Context) -> Result<Self> {
        Ok(Self(match &self.0 {
            Content::Tensor(array) => Content::Tensor(array.evaluate(context)?),
            Content::Stack(stack) => Content::Stack(stack.evaluate(context)?),
            Content::Sequence(items) => Content::Sequence(
                items.iter().map(|item| item.evaluate(context)).collect::<Result<_>>()?,
            ),
        }))
    }
}
