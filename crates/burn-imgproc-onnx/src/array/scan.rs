//! Prefix sums, and the stream compaction that is built on them.

use burn::tensor::DType;

use super::base::Array;
use super::device::DeviceTensor;
use super::number::Number;
use super::operators::Binary;
use super::shape::compute_stride;
use crate::context::Context;
use crate::error::Result;

/// On a GPU, Burn's `cumsum` reads all earlier elements for each output, so it only runs on blocks
/// of this length. That is 16 reads for each element, and 4 levels for a million elements.
const BLOCK_LEN: usize = 32;

impl Array {
    /// The inclusive prefix sums along `axis`, in linear time. Integers wrap.
    ///
    /// It scans each block, scans the totals of the blocks recursively, and adds those as offsets.
    pub fn compute_prefix_sums(&self, axis: usize, context: &Context) -> Result<Self> {
        if self.element_count() == 0 {
            return Ok(self.clone());
        }
        let (len, inner_count) = (self.shape[axis], compute_stride(&self.shape, axis));
        let outer_count = self.element_count() / (len * inner_count);
        let (block_len, block_count) = (len.min(BLOCK_LEN), len.div_ceil(BLOCK_LEN));
        let mut sums = (self.reshape(vec![outer_count, len, inner_count], context)?)
            .crop_or_pad_axis(1, 0..(block_count * block_len) as i64, context)?
            .reshape(vec![outer_count, block_count, block_len, inner_count], context)?
            .scan_blocks(context)?;
        if block_count > 1 {
            let offsets = (sums.narrow(2, block_len - 1..block_len, context)?)
                .crop_or_pad_axis(1, -1..block_count as i64 - 1, context)?
                .compute_prefix_sums(1, context)?;
            sums = sums.apply_binary(Binary::Add, &offsets, context)?;
        }
        (sums.reshape(vec![outer_count, block_count * block_len, inner_count], context)?)
            .narrow(1, 0..len, context)?
            .reshape(self.shape.clone(), context)
    }

    /// The prefix sums along axis 2 of an array of rank 4.
    fn scan_blocks(&self, context: &Context) -> Result<Self> {
        let run_on_host = |shape: &[usize], mut inputs: Vec<Vec<Number>>| {
            let (mut sums, stride) = (inputs.remove(0), shape[3]);
            for block in sums.chunks_mut(shape[2] * stride) {
                for index in stride..block.len() {
                    block[index] = Binary::Add.apply_on_host(block[index - stride], block[index]);
                }
            }
            sums
        };
        let axis = self.to_device_axis(2);
        let run_on_device = |_: &[usize], mut inputs: Vec<DeviceTensor>| match inputs.remove(0) {
            DeviceTensor::Float(tensor) => DeviceTensor::Float(tensor.cumsum(axis)),
            integers => {
                DeviceTensor::Int(integers.into_tensor().cumsum(axis)).wrap_to_range(self.dtype)
            }
        };
        let output_type = (self.shape.clone(), self.dtype);
        Self::dispatch(&[self], output_type, context, run_on_host, run_on_device)
    }

    /// The increasing i32 indices at which this flattened boolean array is true. On a device, it
    /// synchronizes once, to read their number.
    pub fn find_true_indices(&self, context: &Context) -> Result<Self> {
        let len = self.element_count();
        let mask = self.reshape(vec![len], context)?;
        let ranks = mask.cast(DType::I32, context)?.compute_prefix_sums(0, context)?;
        let last_rank = ranks.narrow(0, len.saturating_sub(1)..len, context)?;
        let count = last_rank.read_parameter(context)?.first().map_or(0, |n| n.to_i64() as usize);
        // The ranks of true elements start at 1. All false elements are written to row 0.
        let rows =
            mask.select_where(&ranks, &Self::from_scalar(DType::I32, Number::ZERO), context)?;
        Self::full(vec![count + 1], DType::I32, Number::ZERO, context)?
            .scatter_rows(&rows, &Self::create_indices(len, context)?, context)?
            .narrow(0, 1..count + 1, context)
    }
}
