//! The validation and the shapes of top-k.

use serde::{Deserialize, Serialize};

use super::key::KeyFormat;
use crate::common::error::{Error, Result};
use crate::common::layout::{PairedAxis, merge_axes};

/// The maximum length of a sorted axis. It keeps each index within an i32.
pub const MAX_SORT_LEN: usize = i32::MAX as usize;

/// The direction of a sort. NaN is greater than every number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SortOrder {
    /// The greatest value is first.
    #[default]
    Descending,
    /// The least value is first.
    Ascending,
}

/// The meaning of the bits of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ValueEncoding {
    /// An unsigned integer.
    Unsigned,
    /// An integer in two's complement.
    Signed,
    /// An IEEE 754 float.
    Float {
        /// The width of the exponent field.
        exponent_bit_count: u32,
    },
}

/// The first `k` values of each row of a tensor in sorted order. A row is a line along `axis`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortPlan {
    /// The shape of the input.
    pub shape: Vec<usize>,
    /// The sorted axis.
    pub axis: usize,
    /// The length of that axis in the output.
    pub k: usize,
    /// The direction of the sort.
    pub order: SortOrder,
    /// The encoding of the input's dtype.
    pub encoding: ValueEncoding,
}

impl SortPlan {
    /// Rejects an `axis` or a `k` that does not fit `shape`.
    pub fn validate(&self) -> Result<()> {
        let Self { shape, axis, k, .. } = self;
        let Some(&len) = shape.get(*axis) else {
            let allowed = format_args!("below the tensor's rank, {}", shape.len());
            return Err(Error::new("`axis`", axis, allowed));
        };
        if len > MAX_SORT_LEN {
            let allowed = format_args!("at most {MAX_SORT_LEN}");
            return Err(Error::new(format_args!("the length of axis {axis}"), len, allowed));
        }
        if *k > len {
            let allowed = format_args!("at most {len}, the length of axis {axis}");
            return Err(Error::new("`k`", k, allowed));
        }
        Ok(())
    }

    /// The number of values in a row of the input.
    pub fn row_len(&self) -> usize {
        self.shape[self.axis]
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.shape[..self.axis].iter().product::<usize>() * self.inner_len()
    }

    /// The product of the lengths of the axes after `axis`.
    pub fn inner_len(&self) -> usize {
        self.shape[self.axis + 1..].iter().product()
    }

    /// The shape of the values and of the indices.
    pub fn output_shape(&self) -> Vec<usize> {
        [&self.shape[..self.axis], &[self.k], &self.shape[self.axis + 1..]].concat()
    }

    /// The axes that enumerate the rows of an input with `strides`, outermost first.
    pub fn get_row_axes(&self, strides: impl IntoIterator<Item = isize>) -> Vec<PairedAxis> {
        let axes = self.shape.iter().zip(strides).enumerate();
        let other_axes = axes.filter(|&(axis, _)| axis != self.axis);
        merge_axes(other_axes.map(|(_, (&len, stride))| PairedAxis { len, strides: [stride; 2] }))
    }

    /// The argument of [`compute_sort_key`](super::compute_sort_key()).
    pub fn key_format(&self) -> KeyFormat {
        KeyFormat {
            sign_mask: u32::from(self.encoding != ValueEncoding::Unsigned) << 31,
            infinity: match self.encoding {
                ValueEncoding::Float { exponent_bit_count } => {
                    !(u32::MAX >> exponent_bit_count) >> 1
                }
                _ => 0,
            },
            order_mask: if self.order == SortOrder::Ascending { u32::MAX } else { 0 },
        }
    }
}
