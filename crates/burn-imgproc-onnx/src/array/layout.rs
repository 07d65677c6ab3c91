//! The primitives that move elements without changing their values.

use std::ops::Range;

use burn::tensor::{Bool, DType, Float, Int, Tensor, TensorData};
use burn_imgproc::MAX_SIDE;

use super::base::Array;
use super::device::DeviceTensor;
use super::number::Number;
use super::shape::{
    MAX_RANK, broadcast_shapes, broadcast_values, compute_offsets, compute_stride, count_elements,
    gather_values, is_reshape, permute_shape, to_device_shape,
};
use crate::context::Context;
use crate::error::Result;
use crate::memory::collect_checked;

impl Array {
    pub fn full(shape: Vec<usize>, dtype: DType, value: Number, context: &Context) -> Result<Self> {
        Self::from_scalar(dtype, value).expand(shape, context)
    }

    /// Creates an i32 array of rank 1 with the values `get_index(0)` to `get_index(len - 1)`.
    pub(super) fn from_index_fn(len: usize, get_index: impl Fn(usize) -> usize) -> Result<Self> {
        ensure!(len <= MAX_SIDE, "an indexed axis has length {len}; the limit is {MAX_SIDE}");
        let indices = collect_checked((0..len).map(|index| get_index(index) as i32))?;
        Ok(Self::from_data(TensorData::new(indices, [len])))
    }

    pub fn check_same_dtype(&self, other: &Self) -> Result<()> {
        let [left, right] = [self, other].map(|array| array.dtype.name());
        ensure!(self.dtype == other.dtype, "the inputs have different dtypes: {left} and {right}");
        Ok(())
    }

    pub fn expand(&self, shape: Vec<usize>, context: &Context) -> Result<Self> {
        let shape = broadcast_shapes(&self.shape, &shape)?;
        if shape == self.shape {
            return Ok(self.clone());
        }
        Self::dispatch(
            &[self],
            (shape, self.dtype),
            context,
            |shape, inputs| broadcast_values(&inputs[0], &self.shape, shape),
            |shape, mut inputs| inputs.remove(0).expand(shape),
        )
    }

    pub fn reshape(&self, shape: Vec<usize>, context: &Context) -> Result<Self> {
        let has_same_count = count_elements(&shape)? == self.element_count();
        ensure!(has_same_count, "cannot reshape {:?} to {shape:?}", self.shape);
        if shape == self.shape {
            return Ok(self.clone());
        }
        let chain = self.get_chain().and_then(|chain| chain.append_reshape(&self.shape, &shape));
        self.defer(chain, (shape.clone(), self.dtype), context, move |input, context| {
            input.reshape_eagerly(shape.clone(), context)
        })
    }

    /// Reshapes to a matrix, whose rows are indexed by the first `row_rank` axes.
    pub fn flatten(&self, row_rank: usize, context: &Context) -> Result<Self> {
        let (row_shape, column_shape) = self.shape.split_at(row_rank);
        self.reshape(vec![row_shape.iter().product(), column_shape.iter().product()], context)
    }

    /// `permutation` must contain each axis once.
    pub fn permute(&self, permutation: Vec<usize>, context: &Context) -> Result<Self> {
        let shape = permute_shape(&self.shape, &permutation);
        if is_reshape(&self.shape, &permutation) {
            return self.reshape(shape, context);
        }
        let chain = self.get_chain().map(|chain| chain.append_permute(&permutation));
        self.defer(chain, (shape, self.dtype), context, move |input, context| {
            input.permute_eagerly(&permutation, context)
        })
    }

    /// Extracts `ranges`, one for each axis. An element outside this array is `fill_value`.
    pub fn crop_or_pad(
        &self,
        ranges: Vec<Range<i64>>,
        fill_value: Number,
        context: &Context,
    ) -> Result<Self> {
        let get_len = |range: &Range<i64>| {
            usize::try_from(range.end.saturating_sub(range.start)).map_err(|_| {
                error!("cropping {:?} to {ranges:?} gives a negative length", self.shape)
            })
        };
        let shape = ranges.iter().map(get_len).collect::<Result<Vec<_>>>()?;
        count_elements(&shape)?;
        if shape == self.shape && ranges.iter().all(|range| range.start == 0) {
            return Ok(self.clone());
        }
        let clamp_range = |(range, &len): (&Range<i64>, &usize)| {
            let [start, end] =
                [range.start, range.end].map(|bound| bound.clamp(0, len as i64) as usize);
            start..end
        };
        let source_ranges: Vec<_> = ranges.iter().zip(&self.shape).map(clamp_range).collect();
        if source_ranges.iter().any(Range::is_empty) {
            return Self::full(shape, self.dtype, fill_value, context);
        }
        let chain = (self.get_chain())
            .and_then(|chain| chain.append_crop_or_pad(&self.shape, &ranges, fill_value.to_f64()));
        self.defer(chain, (shape.clone(), self.dtype), context, move |input, context| {
            let to_target_range = |(source, range): (&Range<usize>, &Range<i64>)| {
                let start = (source.start as i64 - range.start) as usize;
                start..start + source.len()
            };
            let target_ranges: Vec<_> =
                source_ranges.iter().zip(&ranges).map(to_target_range).collect();
            input.copy_region(&source_ranges, &target_ranges, shape.clone(), fill_value, context)
        })
    }

    /// Copies `source_ranges` to `target_ranges` of a new array of `shape` and `fill_value`.
    fn copy_region(
        &self,
        source_ranges: &[Range<usize>],
        target_ranges: &[Range<usize>],
        shape: Vec<usize>,
        fill_value: Number,
        context: &Context,
    ) -> Result<Self> {
        let region_shape: Vec<_> = source_ranges.iter().map(Range::len).collect();
        let run_on_host = |shape: &[usize], inputs: Vec<Vec<Number>>| {
            let [source_offsets, target_offsets] =
                [(source_ranges, &self.shape[..]), (target_ranges, shape)].map(
                    |(ranges, shape)| {
                        compute_offsets(&region_shape, |axis, coordinate| {
                            (ranges[axis].start + coordinate) * compute_stride(shape, axis)
                        })
                    },
                );
            let mut output = vec![fill_value; shape.iter().product()];
            for (source, target) in source_offsets.into_iter().zip(target_offsets) {
                output[target] = inputs[0][source];
            }
            output
        };
        let run_on_device = |shape: &[usize], mut inputs: Vec<DeviceTensor>| {
            let [source, target] =
                [source_ranges, target_ranges].map(|ranges| -> [Range<usize>; MAX_RANK] {
                    std::array::from_fn(|device_axis| {
                        let axis = device_axis.checked_sub(self.to_device_axis(0));
                        axis.map_or(0..1, |axis| ranges[axis].clone())
                    })
                });
            let region = map_tensor!(inputs.remove(0), |tensor| tensor.slice(source));
            if region_shape == shape {
                return region;
            }
            let (shape, device, dtype) = (to_device_shape(shape), region.device(), region.dtype());
            map_tensor!(region, |region| match fill_value {
                Number::Float(value) => Tensor::full(shape, value, (&device, dtype)),
                Number::Int(value @ 0..) => Tensor::full(shape, value as u64, (&device, dtype)),
                Number::Int(value) => Tensor::full(shape, value as i64, (&device, dtype)),
            }
            .slice_assign(target, region))
        };
        Self::dispatch(&[self], (shape, self.dtype), context, run_on_host, run_on_device)
    }

    /// The ranges for which [`crop_or_pad`](Self::crop_or_pad) is the identity.
    pub fn get_full_ranges(&self) -> Vec<Range<i64>> {
        self.shape.iter().map(|&len| 0..len as i64).collect()
    }

    /// Extracts `range` of one axis. An element outside this array is zero.
    pub fn crop_or_pad_axis(
        &self,
        axis: usize,
        range: Range<i64>,
        context: &Context,
    ) -> Result<Self> {
        let mut ranges = self.get_full_ranges();
        ranges[axis] = range;
        self.crop_or_pad(ranges, Number::ZERO, context)
    }

    /// Slices one axis.
    pub fn narrow(&self, axis: usize, range: Range<usize>, context: &Context) -> Result<Self> {
        self.crop_or_pad_axis(axis, range.start as i64..range.end as i64, context)
    }

    /// Gives `axis` the length `len`, and reads its index `i` from `get_source_index(i)`.
    pub fn remap_axis(
        &self,
        axis: usize,
        len: usize,
        get_source_index: impl Fn(usize) -> usize,
        context: &Context,
    ) -> Result<Self> {
        let mut shape = self.shape.clone();
        shape[axis] = len;
        if count_elements(&shape)? == 0 {
            return Self::full(shape, self.dtype, Number::ZERO, context);
        }
        let start = get_source_index(0);
        if (0..len).all(|index| get_source_index(index) == start + index) {
            return self.narrow(axis, start..start + len, context);
        }
        let indices = Self::from_index_fn(len, &get_source_index)?;
        let is_flip = len == self.shape[axis]
            && (0..len).all(|index| get_source_index(index) == len - 1 - index);
        let chain = self.get_chain().filter(|_| is_flip).and_then(|chain| chain.append_flip(axis));
        self.defer(chain, (shape, self.dtype), context, move |input, context| {
            input.select(axis, &indices, context)
        })
    }

    /// Gathers `indices` along `axis`. They are flattened, and must be in range.
    pub fn select(&self, axis: usize, indices: &Self, context: &Context) -> Result<Self> {
        let mut shape = self.shape.clone();
        shape[axis] = indices.element_count();
        let run_on_host = |shape: &[usize], inputs: Vec<Vec<Number>>| {
            let offsets = compute_offsets(shape, |current_axis, coordinate| {
                let source = match current_axis == axis {
                    true => inputs[1][coordinate].to_i64() as usize,
                    false => coordinate,
                };
                source * compute_stride(&self.shape, current_axis)
            });
            gather_values(&inputs[0], offsets)
        };
        let run_on_device = |shape: &[usize], mut inputs: Vec<DeviceTensor>| {
            let indices = inputs.remove(1).cast(DType::I32).into_tensor::<Int>();
            let (indices, axis) = (indices.reshape([shape[axis]]), self.to_device_axis(axis));
            map_tensor!(inputs.remove(0), |tensor| tensor.select(axis, indices))
        };
        Self::dispatch(&[self, indices], (shape, self.dtype), context, run_on_host, run_on_device)
    }

    pub fn concat(arrays: &[Self], axis: i64, context: &Context) -> Result<Self> {
        let first = arrays.first().ok_or_else(|| error!("cannot concatenate zero tensors"))?;
        let axis = first.normalize_axis(axis)?;
        let mut shape = first.shape.clone();
        for array in arrays {
            let is_compatible = array.rank() == shape.len()
                && (0..shape.len())
                    .all(|other| other == axis || array.shape[other] == shape[other]);
            ensure!(
                is_compatible,
                "cannot concatenate the shapes {shape:?} and {:?} along axis {axis}",
                array.shape
            );
            first.check_same_dtype(array)?;
        }
        shape[axis] = arrays.iter().map(|array| array.shape[axis]).sum();
        let arrays: Vec<_> = arrays.iter().filter(|array| array.shape[axis] > 0).collect();
        if let [only] = arrays[..] {
            return Ok(only.clone());
        }
        let run_on_host = |shape: &[usize], inputs: Vec<Vec<Number>>| {
            let outer_count: usize = shape[..axis].iter().product();
            let get_chunks = |index| {
                let inputs = inputs.iter();
                inputs.flat_map(move |input| input.chunks(input.len() / outer_count).nth(index))
            };
            (0..outer_count).flat_map(get_chunks).flatten().copied().collect()
        };
        let run_on_device = |_: &[usize], inputs: Vec<DeviceTensor>| {
            let (kind, axis) = (inputs[0].clone(), first.to_device_axis(axis));
            let inputs = inputs.into_iter();
            match kind {
                DeviceTensor::Float(_) => DeviceTensor::Float(Tensor::cat(
                    inputs.map(DeviceTensor::into_tensor::<Float>).collect(),
                    axis,
                )),
                DeviceTensor::Int(_) => DeviceTensor::Int(Tensor::cat(
                    inputs.map(DeviceTensor::into_tensor::<Int>).collect(),
                    axis,
                )),
                DeviceTensor::Bool(_) => DeviceTensor::Bool(Tensor::cat(
                    inputs.map(DeviceTensor::into_tensor::<Bool>).collect(),
                    axis,
                )),
            }
        };
        Self::dispatch(&arrays, (shape, first.dtype), context, run_on_host, run_on_device)
    }
}
