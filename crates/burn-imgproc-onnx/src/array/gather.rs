//! The primitives that read or write single elements or rows at i32 indices, which must be in range.

use burn::tensor::{DType, IndexingUpdateOp, Int};
use burn_imgproc::extension::create_indices;

use super::base::Array;
use super::device::DeviceTensor;
use super::number::{BOOL, Number};
use super::shape::{compute_offsets, compute_stride, to_device_shape};
use crate::context::Context;
use crate::error::Result;

impl Array {
    /// Creates the i32 array `0..len`.
    pub fn create_indices(len: usize, context: &Context) -> Result<Self> {
        let run_on_host =
            |_: &[usize], _| (0..len).map(|index| Number::Int(index as i128)).collect();
        let run_on_device = |shape: &[usize], _| {
            DeviceTensor::Int(create_indices(len, &context.device).reshape(to_device_shape(shape)))
        };
        Self::dispatch(&[], (vec![len], DType::I32), context, run_on_host, run_on_device)
    }

    /// ONNX's `GatherElements`. `indices` has this array's shape, except on `axis`.
    pub fn gather_elements(&self, axis: usize, indices: &Self, context: &Context) -> Result<Self> {
        let run_on_host = |shape: &[usize], inputs: Vec<Vec<Number>>| {
            let line_starts = compute_offsets(shape, |other_axis, coordinate| {
                if other_axis == axis {
                    0
                } else {
                    coordinate * compute_stride(&self.shape, other_axis)
                }
            });
            let stride = compute_stride(&self.shape, axis);
            let pairs = line_starts.into_iter().zip(&inputs[1]);
            pairs
                .map(|(start, index)| inputs[0][start + index.to_i64() as usize * stride])
                .collect()
        };
        let run_on_device = |_: &[usize], mut inputs: Vec<DeviceTensor>| {
            let (indices, axis) = (inputs.remove(1).into_tensor(), self.to_device_axis(axis));
            map_tensor!(inputs.remove(0), |tensor| tensor.gather(axis, indices))
        };
        let output_type = (indices.shape.clone(), self.dtype);
        Self::dispatch(&[self, indices], output_type, context, run_on_host, run_on_device)
    }

    /// Replaces the slices `rows` along the first axis by those of `updates`. If a row is repeated,
    /// each of its elements comes from an arbitrary one of its updates.
    pub fn scatter_rows(&self, rows: &Self, updates: &Self, context: &Context) -> Result<Self> {
        if updates.element_count() == 0 {
            return Ok(self.clone());
        }
        // Burn cannot scatter booleans.
        if self.dtype.is_bool() {
            let [input, updates] = [self, updates].map(|array| array.cast(DType::I32, context));
            return input?.scatter_rows(rows, &updates?, context)?.cast(BOOL, context);
        }
        let (update_count, row_len) = (rows.element_count(), compute_stride(&self.shape, 0));
        let run_on_host = |_: &[usize], mut inputs: Vec<Vec<Number>>| {
            let mut output = inputs.remove(0);
            for (row, update) in inputs[0].iter().zip(inputs[1].chunks(row_len)) {
                output[row.to_i64() as usize * row_len..][..row_len].copy_from_slice(update);
            }
            output
        };
        let run_on_device = |shape: &[usize], mut inputs: Vec<DeviceTensor>| {
            let [input, rows, updates] = [(); 3].map(|()| inputs.remove(0));
            let rows = rows.into_tensor::<Int>().reshape([update_count, 1]);
            map_tensor!(input, |tensor| {
                let updates = updates.into_tensor().reshape([update_count, row_len]);
                (tensor.reshape([shape[0], row_len]))
                    .scatter_nd(rows, updates, IndexingUpdateOp::Assign)
                    .reshape(to_device_shape(shape))
            })
        };
        let output_type = (self.shape.clone(), self.dtype);
        Self::dispatch(&[self, rows, updates], output_type, context, run_on_host, run_on_device)
    }
}
