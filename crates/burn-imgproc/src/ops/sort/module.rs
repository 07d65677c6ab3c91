//! The modules and the tensor methods.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Float, Int, Shape, Tensor};
use imgproc_plan::ops::sort::{SortOrder, SortPlan, ValueEncoding};
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use super::backend::SortOps;
use crate::extension::{Image, ImageKind, check_tensor, unwrap_or_panic};

/// The result of [`TopK`] and [`Sort`].
#[derive(Clone, Debug)]
pub struct Sorted<const D: usize, K: ImageKind = Float> {
    /// The values, in the dtype of the input. They have a gradient.
    pub values: Tensor<D, K>,
    /// The i32 index of each value along the sorted axis of the input.
    #[doc(alias = "argsort")]
    pub indices: Tensor<D, Int>,
}

/// The `k` largest or smallest values along an axis, in sorted order, with their indices.
///
/// The sort is stable: of equal values, the one with the lower index is first, in both orders. NaN
/// is greater than every number, and -0 equals 0. It does not synchronize, and one kernel serves
/// every `k`.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let scores = Tensor::<2>::from_floats([[0.5, 2.0, 0.5, 1.0]], &device);
/// let top = TopK::largest(3, 1).forward(scores);
/// assert_eq!(top.values.into_data(), TensorData::from([[2f32, 1.0, 0.5]]));
/// assert_eq!(top.indices.into_data(), TensorData::from([[1i32, 3, 0]]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[doc(alias = "topk")]
pub struct TopK {
    /// The number of values to keep.
    pub k: usize,
    /// The axis to select along.
    pub axis: usize,
    /// Descending order keeps the largest values, and ascending order the smallest.
    #[module(skip)]
    #[serde(default)]
    pub order: SortOrder,
}

impl TopK {
    /// Keeps the `k` largest values along `axis`, in descending order.
    pub fn largest(k: usize, axis: usize) -> Self {
        Self { k, axis, order: SortOrder::Descending }
    }

    /// Keeps the `k` smallest values along `axis`, in ascending order.
    pub fn smallest(k: usize, axis: usize) -> Self {
        Self { k, axis, order: SortOrder::Ascending }
    }

    /// Selects the values of `tensor`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, tensor: Tensor<D, K>) -> Sorted<D, K> {
        unwrap_or_panic("top_k", self.try_forward(tensor))
    }

    /// Selects the values of `tensor`, which has any strides and any float or integer dtype. The
    /// outputs have its shape, with `k` as the length of `axis`.
    ///
    /// # Errors
    ///
    /// - `axis` is not below the rank, or is longer than [`MAX_SORT_LEN`](crate::MAX_SORT_LEN).
    /// - `k` is greater than the length of `axis`.
    /// - `tensor` is Bool, or the device does not support its dtype.
    /// - An output or the scratch memory exceeds the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        tensor: Tensor<D, K>,
    ) -> Result<Sorted<D, K>> {
        let (&Self { k, axis, order }, device, dtype) = (self, tensor.device(), tensor.dtype());
        let encoding = get_value_encoding(dtype)?;
        let plan = SortPlan { shape: tensor.dims().into(), axis, k, order, encoding };
        plan.validate()?;
        let shape = Shape::from(plan.output_shape());
        check_tensor(&device, &shape, dtype)?;
        check_tensor(&device, &shape, DType::I32)?;
        if shape.contains(&0) {
            let values = Tensor::empty(shape.clone(), (&device, dtype));
            return Ok(Sorted { values, indices: Tensor::empty(shape, (&device, DType::I32)) });
        }
        #[cfg(feature = "fusion")]
        super::scratch::validate_scratch(&device, &plan, dtype)?;
        let tracked = Image::is_tracked(&tensor).then(|| tensor.clone().into_dispatch());
        let (values, indices) = <Dispatch as SortOps>::top_k(Image::from_tensor(tensor), plan);
        let indices = Tensor::<D, Int>::from_dispatch(indices);
        let values = match tracked.map(Tensor::<D>::from_dispatch) {
            Some(input) => Image::from_tensor(input.gather(axis, indices.clone())),
            None => values,
        };
        Ok(Sorted { values: values.into_tensor(), indices })
    }
}

fn get_value_encoding(dtype: DType) -> Result<ValueEncoding> {
    match dtype {
        DType::F64 => Ok(ValueEncoding::Float { exponent_bit_count: 11 }),
        DType::F32 | DType::BF16 => Ok(ValueEncoding::Float { exponent_bit_count: 8 }),
        DType::F16 => Ok(ValueEncoding::Float { exponent_bit_count: 5 }),
        _ if dtype.is_int() => Ok(ValueEncoding::Signed),
        _ if dtype.is_uint() => Ok(ValueEncoding::Unsigned),
        _ => {
            let allowed = "f64, f32, f16, bf16 or an integer type";
            Err(Error::new("the tensor's dtype", dtype.name(), allowed))
        }
    }
}

/// A stable sort along an axis: a [`TopK`] that keeps all values.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let sorted = Sort::ascending(0).forward(Tensor::<1, Int>::from_ints([7, -2, 7, 3], &device));
/// assert_eq!(sorted.indices.into_data(), TensorData::from([1i32, 3, 0, 2]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sort {
    /// The axis to sort along.
    pub axis: usize,
    /// The direction.
    #[module(skip)]
    pub order: SortOrder,
}

impl Sort {
    /// Sorts along `axis`, with the smallest value first.
    pub fn ascending(axis: usize) -> Self {
        Self { axis, order: SortOrder::Ascending }
    }

    /// Sorts along `axis`, with the largest value first.
    pub fn descending(axis: usize) -> Self {
        Self { axis, order: SortOrder::Descending }
    }

    /// Sorts `tensor`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, tensor: Tensor<D, K>) -> Sorted<D, K> {
        unwrap_or_panic("stable_sort", self.try_forward(tensor))
    }

    /// Sorts `tensor`, which has any strides and any float or integer dtype. The outputs have its
    /// shape.
    ///
    /// # Errors
    ///
    /// As for [`TopK::try_forward`].
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        tensor: Tensor<D, K>,
    ) -> Result<Sorted<D, K>> {
        let k = tensor.dims().get(self.axis).copied().unwrap_or_default();
        TopK { k, axis: self.axis, order: self.order }.try_forward(tensor)
    }
}

/// [`TopK`] and [`Sort`] as tensor methods. Unlike Burn's `topk` and `sort`, they stay on the device.
pub trait SortExt<const D: usize, K: ImageKind> {
    /// The `k` largest values along `axis`, in descending order, and their indices.
    ///
    /// # Panics
    ///
    /// If [`TopK::try_forward`] returns an error.
    #[must_use]
    fn top_k(self, k: usize, axis: usize) -> Sorted<D, K>;

    /// The values in `order` along `axis`, and their indices.
    ///
    /// # Panics
    ///
    /// If [`Sort::try_forward`] returns an error.
    #[must_use]
    fn stable_sort(self, axis: usize, order: SortOrder) -> Sorted<D, K>;
}

impl<const D: usize, K: ImageKind> SortExt<D, K> for Tensor<D, K> {
    #[track_caller]
    fn top_k(self, k: usize, axis: usize) -> Sorted<D, K> {
        TopK::largest(k, axis).forward(self)
    }

    #[track_caller]
    fn stable_sort(self, axis: usize, order: SortOrder) -> Sorted<D, K> {
        Sort { axis, order }.forward(self)
    }
}
