//! The slices or the volumes of an array as a batch, `[N, D, H, W]`.

use anyhow::Result;
use burn::tensor::TensorData;

use super::data::{concatenate_bytes, reshape_data};

/// Whether an operator processes each 2-D slice or each 3-D volume of an array.
#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    Slices,
    Volumes,
}

impl Grouping {
    pub fn from_axis_count(axis_count: usize) -> Self {
        if axis_count == 3 { Self::Volumes } else { Self::Slices }
    }

    pub fn axis_count(self) -> usize {
        if self == Self::Volumes { 3 } else { 2 }
    }
}

/// The axes before the height, split at the depth axis. Channels can follow that axis, as in a stack
/// `[Z, C, H, W]`. Without a depth axis, each item of the batch is one slice.
pub struct BatchLayout<'a> {
    outer_shape: &'a [usize],
    depth: Option<usize>,
    inner_shape: &'a [usize],
}

impl<'a> BatchLayout<'a> {
    pub fn new(leading_shape: &'a [usize], depth_axis: Option<usize>) -> Self {
        let Some(axis) = depth_axis else {
            return Self { outer_shape: &[], depth: None, inner_shape: leading_shape };
        };
        Self {
            outer_shape: &leading_shape[..axis],
            depth: Some(leading_shape[axis]),
            inner_shape: &leading_shape[axis + 1..],
        }
    }

    pub fn depth(&self) -> usize {
        self.depth.unwrap_or(1)
    }

    /// The axes that are flattened to `N`.
    pub fn batch_shape(&self) -> Vec<usize> {
        [self.outer_shape, self.inner_shape].concat()
    }

    /// The axes before the height, for items of `depth` slices.
    pub fn get_leading_shape(&self, depth: usize) -> Vec<usize> {
        let depth = (self.depth.is_some() || depth > 1).then_some(depth);
        [self.outer_shape, depth.as_slice(), self.inner_shape].concat()
    }

    /// Converts the array's `data` to a batch.
    pub fn gather_batch(&self, data: TensorData) -> Result<TensorData> {
        let [height, width] = *data.shape().last_chunk().expect("an array has two axes");
        let shape = [self.batch_shape().iter().product(), self.depth(), height, width];
        transpose_slices(data, [self.depth(), self.inner_shape.iter().product()], &shape)
    }

    /// Converts a `batch`, whose items can have another size, to the array's axes.
    pub fn scatter_batch(&self, batch: TensorData) -> Result<TensorData> {
        let [depth, height, width] = *batch.shape().last_chunk().expect("a batch has four axes");
        let shape = [self.get_leading_shape(depth), vec![height, width]].concat();
        transpose_slices(batch, [self.inner_shape.iter().product(), depth], &shape)
    }
}

/// Transposes each consecutive matrix whose elements are the `[H, W]` slices of `data`.
fn transpose_slices(
    data: TensorData,
    [row_count, column_count]: [usize; 2],
    shape: &[usize],
) -> Result<TensorData> {
    if row_count == 1 || column_count == 1 {
        return Ok(reshape_data(data, shape));
    }
    let slice_size = shape.iter().rev().take(2).product::<usize>() * data.dtype().size();
    let slices = data.as_bytes().chunks(row_count * column_count * slice_size).flat_map(|matrix| {
        (0..column_count)
            .flat_map(move |column| matrix.chunks(slice_size).skip(column).step_by(column_count))
    });
    concatenate_bytes(slices, shape, data.dtype())
}
