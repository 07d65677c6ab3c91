//! The primitives that reduce axes. They use `burn-imgproc`'s kernels for f32, f16, bf16 and u8,
//! and Burn's for other dtypes. A reduced axis remains, with length 1.

use burn::tensor::kind::Ordered;
use burn::tensor::{DType, Float, FloatDType, Tensor};
use burn_imgproc::{Reduce, Statistic, Statistics};

use super::base::Array;
use super::device::{DeviceTensor, get_storage_dtype, move_axes_last, permute_if_needed};
use super::number::{BOOL, Number, widen_dtype};
use super::operators::{Binary, Fold};
use super::shape::{MAX_RANK, compute_offsets, compute_stride, to_device_shape};
use crate::context::Context;
use crate::error::Result;
use crate::memory::check_host_allocation;

/// An upper bound for [`Array::reduce_on_host`]: the input, a group, the output and the offsets.
const HOST_REDUCTION_BYTES_PER_ELEMENT: usize = 3 * size_of::<Number>();

fn fold_with_burn<K: Ordered>(
    fold: Fold,
    tensor: Tensor<MAX_RANK, K>,
    axis: usize,
) -> Tensor<MAX_RANK, K> {
    match fold {
        Fold::Sum => tensor.sum_dim(axis),
        Fold::Product => tensor.prod_dim(axis),
        Fold::Min => tensor.min_dim(axis),
        Fold::Max => tensor.max_dim(axis),
    }
}

impl Array {
    fn get_reduced_shape(&self, axes: &[usize]) -> Vec<usize> {
        (0..self.rank())
            .map(|axis| if axes.contains(&axis) { 1 } else { self.shape[axis] })
            .collect()
    }

    /// Returns those of `axes` whose length exceeds 1, in increasing order.
    fn filter_nontrivial_axes(&self, axes: &[usize]) -> Vec<usize> {
        (0..self.rank()).filter(|axis| axes.contains(axis) && self.shape[*axis] > 1).collect()
    }

    fn supports_imgproc_kernels(&self) -> bool {
        matches!(self.dtype, DType::F32 | DType::F16 | DType::BF16 | DType::U8)
            && !self.is_small_on_host()
    }

    /// Calls `reduce_group` with the inputs of each output element. It downloads a device array.
    pub fn reduce_on_host(
        &self,
        axes: &[usize],
        dtype: DType,
        context: &Context,
        reduce_group: impl Fn(&[Number]) -> Number,
    ) -> Result<Self> {
        let shape = self.get_reduced_shape(axes);
        if self.element_count() == 0 {
            return Self::full(shape, dtype, reduce_group(&[]), context);
        }
        check_host_allocation(self.element_count() * HOST_REDUCTION_BYTES_PER_ELEMENT)?;
        let numbers = self.read_numbers(context)?;
        let group_shape: Vec<_> = self.shape.iter().zip(&shape).map(|(a, b)| a / b).collect();
        let [group_starts, group_offsets] = [&shape, &group_shape].map(|shape| {
            compute_offsets(shape, |axis, index| index * compute_stride(&self.shape, axis))
        });
        let compute_output = |start: usize| {
            let group: Vec<_> =
                group_offsets.iter().map(|offset| numbers[start + offset]).collect();
            reduce_group(&group)
        };
        Ok(Self::from_numbers(shape, dtype, group_starts.into_iter().map(compute_output).collect()))
    }

    /// Runs `burn-imgproc`'s kernel over one or two axes.
    fn compute_statistics(
        &self,
        statistic: Statistic,
        axes: &[usize],
        context: &Context,
    ) -> Result<Statistics<MAX_RANK>> {
        let device_axes: Vec<_> = axes.iter().map(|&axis| self.to_device_axis(axis)).collect();
        let [permutation, _] = move_axes_last(&device_axes);
        let reduce = Reduce::new([statistic]);
        let reduce = if axes.len() == 1 { reduce.to_column() } else { reduce };
        Ok(match self.to_device_tensor(context)? {
            DeviceTensor::Int(tensor) if tensor.dtype() == DType::U8 => {
                reduce.try_forward(permute_if_needed(tensor, permutation))
            }
            DeviceTensor::Int(widened) => {
                reduce.try_forward(permute_if_needed(widened.cast(FloatDType::F32), permutation))
            }
            floats => {
                reduce.try_forward(permute_if_needed(floats.into_tensor::<Float>(), permutation))
            }
        }?)
    }

    /// Computes a sum, mean, minimum or maximum over one or two axes, as an array of `dtype`.
    fn compute_statistic(
        &self,
        statistic: Statistic,
        axes: &[usize],
        dtype: DType,
        context: &Context,
    ) -> Result<Self> {
        let shape = self.get_reduced_shape(axes);
        Self::check_result_allocation(&[self], (&shape, DType::F32), context)?;
        let Statistics { sum, mean, min, max, .. } =
            self.compute_statistics(statistic, axes, context)?;
        let output = sum.or(mean).or(min).or(max).expect("one statistic was requested");
        let output = DeviceTensor::Float(output.reshape(to_device_shape(&shape)))
            .cast(get_storage_dtype(dtype, &context.device)?);
        Ok(Self::from_device_tensor(shape, dtype, output))
    }

    /// The mean of floats over `axes`. The result for f16 and bf16 is f32.
    pub fn compute_mean(&self, axes: &[usize], context: &Context) -> Result<Self> {
        let nontrivial_axes = self.filter_nontrivial_axes(axes);
        if self.supports_imgproc_kernels()
            && self.element_count() > 0
            && (1..=2).contains(&nontrivial_axes.len())
        {
            return self.compute_statistic(Statistic::Mean, &nontrivial_axes, DType::F32, context);
        }
        let count: f64 = axes.iter().map(|&axis| self.shape[axis] as f64).product();
        self.fold(Fold::Sum, axes, context)?.apply_scalar(Binary::Div, count, context)
    }

    /// Reduces `axes`. A sum of f16 or bf16 is f32. A sum or a product of integers wraps.
    pub fn fold(&self, fold: Fold, axes: &[usize], context: &Context) -> Result<Self> {
        let dtype = if fold == Fold::Sum { widen_dtype(self.dtype) } else { self.dtype };
        if self.element_count() == 0 || self.is_small_on_host() {
            return self.reduce_on_host(axes, dtype, context, |group| {
                let result =
                    group.iter().copied().reduce(|a, b| fold.to_binary().apply_on_host(a, b));
                result.unwrap_or(fold.get_identity(dtype))
            });
        }
        if self.dtype.is_bool() {
            return self.cast(DType::I32, context)?.fold(fold, axes, context)?.cast(BOOL, context);
        }
        let nontrivial_axes = self.filter_nontrivial_axes(axes);
        let statistic = match fold {
            _ if nontrivial_axes.is_empty() => return self.cast(dtype, context),
            Fold::Sum if dtype.is_float() => Some(Statistic::Sum),
            Fold::Min => Some(Statistic::Min),
            Fold::Max => Some(Statistic::Max),
            _ => None,
        };
        if let Some(statistic) = statistic.filter(|_| self.supports_imgproc_kernels()) {
            let (outer_axes, inner_axes) =
                nontrivial_axes.split_at(nontrivial_axes.len().saturating_sub(2));
            let partial = self.compute_statistic(statistic, inner_axes, dtype, context)?;
            return partial.fold(fold, outer_axes, context);
        }
        let shape = self.get_reduced_shape(axes);
        Self::check_result_allocation(&[self], (&shape, dtype), context)?;
        let mut output = self.to_storage_tensor(context)?;
        for axis in nontrivial_axes.into_iter().map(|axis| self.to_device_axis(axis)) {
            output = match output {
                DeviceTensor::Float(tensor) => {
                    DeviceTensor::Float(fold_with_burn(fold, tensor, axis))
                }
                integers => DeviceTensor::Int(fold_with_burn(fold, integers.into_tensor(), axis))
                    .wrap_to_range(dtype),
            };
        }
        Ok(Self::from_device_tensor(shape, dtype, output))
    }

    /// The index of the first minimum or maximum along `axis`, or of the first NaN.
    pub fn find_extremum_index(&self, fold: Fold, axis: usize, context: &Context) -> Result<Self> {
        let len = self.shape[axis];
        ensure!(len > 0, "axis {axis} of the input shape {:?} is empty", self.shape);
        self.check_numeric()?;
        if self.element_count() > 0 && self.supports_imgproc_kernels() {
            let shape = self.get_reduced_shape(&[axis]);
            Self::check_result_allocation(&[self], (&shape, DType::I64), context)?;
            let statistic = if fold == Fold::Min { Statistic::MinAt } else { Statistic::MaxAt };
            let Statistics { min_at, max_at, .. } =
                self.compute_statistics(statistic, &[axis], context)?;
            let indices = min_at.or(max_at).expect("one index statistic was requested");
            let indices = DeviceTensor::Int(indices.reshape(to_device_shape(&shape)))
                .cast(get_storage_dtype(DType::I64, &context.device)?);
            return Ok(Self::from_device_tensor(shape, DType::I64, indices));
        }
        // Replace each index by `len` unless its element is the extremum or NaN. Take the minimum.
        let mut index_shape = vec![1; self.rank()];
        index_shape[axis] = len;
        let indices = Self::from_index_fn(len, |index| index)?.reshape(index_shape, context)?;
        let extremum = self.fold(fold, &[axis], context)?;
        let is_extremum = self.apply_binary(Binary::Equal, &extremum, context)?;
        let is_not_nan = self.apply_binary(Binary::Equal, self, context)?;
        let invalid_index = Self::from_scalar(DType::I32, len as i128);
        let nan_indices = is_not_nan.select_where(&invalid_index, &indices, context)?;
        (is_extremum.select_where(&indices, &nan_indices, context)?)
            .fold(Fold::Min, &[axis], context)?
            .cast(DType::I64, context)
    }
}
