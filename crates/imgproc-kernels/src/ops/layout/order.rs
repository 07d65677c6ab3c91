//! The order of a tensor's axes in memory.

use std::cmp::Reverse;

/// A permutation of a tensor's axes, outermost in memory first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AxisOrder(pub(super) Vec<usize>);

impl AxisOrder {
    /// The order in which the last axis is the innermost.
    pub fn row_major(rank: usize) -> Self {
        Self((0..rank).collect())
    }

    /// The order of a tensor with `shape` and `strides`. A broadcast axis keeps its position.
    pub fn new(shape: &[usize], strides: &[usize]) -> Self {
        let positions: Vec<_> = (0..shape.len()).filter(|&axis| strides[axis] != 0).collect();
        // In a contiguous tensor, an axis of length 1 has the stride of the next outer axis.
        let mut sorted_axes = positions.clone();
        sorted_axes.sort_by_key(|&axis| (Reverse(strides[axis]), shape[axis] == 1));
        let mut order = Self::row_major(shape.len());
        for (position, axis) in positions.into_iter().zip(sorted_axes) {
            order.0[position] = axis;
        }
        order
    }

    /// The strides of a tensor of `shape` that is contiguous in this order.
    pub(super) fn get_strides(&self, shape: &[usize]) -> Vec<usize> {
        let (mut strides, mut stride) = (vec![0; shape.len()], 1);
        for &axis in self.0.iter().rev() {
            strides[axis] = stride;
            stride *= shape[axis];
        }
        strides
    }
}
