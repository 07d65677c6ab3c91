//! Reshapes and permutations that are never deferred. On a device they are usually views.

use super::base::Array;
use super::device::DeviceTensor;
use super::shape::{
    MAX_RANK, compute_offsets, compute_stride, gather_values, is_reshape, permute_shape,
    to_device_shape,
};
use crate::context::Context;
use crate::error::Result;

impl Array {
    /// `shape` must have the same number of elements.
    pub(super) fn reshape_eagerly(&self, shape: Vec<usize>, context: &Context) -> Result<Self> {
        if shape == self.shape {
            return Ok(self.clone());
        }
        if self.device().is_some() && to_device_shape(&shape) == to_device_shape(&self.shape) {
            let tensor = self.to_device_tensor(context)?;
            return Ok(Self::from_device_tensor(shape, self.dtype, tensor));
        }
        Self::dispatch(
            &[self],
            (shape, self.dtype),
            context,
            |_, mut inputs| inputs.remove(0),
            |shape, mut inputs| {
                map_tensor!(inputs.remove(0), |tensor| tensor.reshape(to_device_shape(shape)))
            },
        )
    }

    /// `permutation` must contain each axis once.
    pub(super) fn permute_eagerly(&self, permutation: &[usize], context: &Context) -> Result<Self> {
        let shape = permute_shape(&self.shape, permutation);
        if self.element_count() == 0 || is_reshape(&self.shape, permutation) {
            return self.reshape_eagerly(shape, context);
        }
        if let Some(numbers) = self.get_host_numbers() {
            let offsets = compute_offsets(&shape, |axis, coordinate| {
                coordinate * compute_stride(&self.shape, permutation[axis])
            });
            let numbers = gather_values(&numbers, offsets);
            return Ok(Self::from_numbers(shape, self.dtype, numbers));
        }
        // A permutation is a view, so u8 on WGSL does not have to be widened.
        let mut axes: [usize; MAX_RANK] = std::array::from_fn(|axis| axis);
        for (axis, &source_axis) in permutation.iter().enumerate() {
            axes[self.to_device_axis(axis)] = self.to_device_axis(source_axis);
        }
        let tensor = map_tensor!(self.to_device_tensor(context)?, |tensor| tensor.permute(axes));
        Ok(Self::from_device_tensor(shape, self.dtype, tensor))
    }
}
