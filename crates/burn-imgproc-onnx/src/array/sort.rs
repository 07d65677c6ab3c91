//! Top-k selection and sorting, with `burn-imgproc`'s stable sort.

use burn::tensor::{DType, Int};
use burn_imgproc::{SortOrder, TopK};

use super::base::Array;
use super::device::DeviceTensor;
use crate::context::Context;
use crate::error::Result;

impl Array {
    /// The first `k` elements along `axis` in `order`, and their i32 indices. Equal elements keep
    /// their order, and NaN is the largest value. `k` must not exceed the length of `axis`.
    pub fn select_top_k(
        &self,
        k: usize,
        axis: usize,
        order: SortOrder,
        context: &Context,
    ) -> Result<[Self; 2]> {
        self.check_numeric()?;
        let mut shape = self.shape.clone();
        shape[axis] = k;
        if shape.contains(&0) {
            let create_empty = |dtype| Self::from_numbers(shape.clone(), dtype, Vec::new());
            return Ok([self.dtype, DType::I32].map(create_empty));
        }
        let top_k = TopK { k, axis: self.to_device_axis(axis), order };
        let (values, indices) = match self.to_storage_tensor(context)? {
            DeviceTensor::Float(tensor) => {
                let sorted = top_k.try_forward(tensor)?;
                (DeviceTensor::Float(sorted.values), sorted.indices)
            }
            integers => {
                let sorted = top_k.try_forward(integers.into_tensor::<Int>())?;
                (DeviceTensor::Int(sorted.values), sorted.indices)
            }
        };
        Ok([
            Self::from_device_tensor(shape.clone(), self.dtype, values),
            Self::from_device_tensor(shape, DType::I32, DeviceTensor::Int(indices)),
        ])
    }

    /// Sorts the flattened array in ascending order. Returns the values and their i32 indices.
    pub fn sort_flattened(&self, context: &Context) -> Result<[Self; 2]> {
        let len = self.element_count();
        self.reshape(vec![len], context)?.select_top_k(len, 0, SortOrder::Ascending, context)
    }
}
