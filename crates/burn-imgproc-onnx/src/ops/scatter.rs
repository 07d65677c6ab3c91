//! `ScatterND`.
//!
//! On a GPU, Burn's reducing scatter loses updates if an index is repeated. So the updates of each
//! row are first reduced, by a sort and a segmented scan. The result is the same in every run.

use burn::tensor::DType;

use super::common::{Op, create_op};
use super::indices::{check_index_dtype, compute_flat_indices};
use super::reduction::widen_to_f32;
use crate::array::{Array, Binary, Number};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;

#[derive(Clone, Copy)]
enum ScatterReduction {
    Assign,
    Fold(Binary),
    Mean,
}

/// The target rows of one or more updates, in ascending order. A run of equal rows is a segment.
struct Segments {
    /// `[T, 1]`: the row of each sorted update.
    rows: Array,
    /// `[T]`: the index of each sorted update.
    order: Array,
}

impl Segments {
    fn new(rows: &Array, context: &Context) -> Result<Self> {
        let [rows, order] = rows.sort_flattened(context)?;
        Ok(Self { rows: rows.flatten(1, context)?, order })
    }

    /// Whether each sorted update has the same row as the one `offset` positions after it.
    fn compare_rows(&self, offset: i64, context: &Context) -> Result<Array> {
        let ranges = vec![offset..offset + self.rows.shape[0] as i64, 0..1];
        let other_rows = self.rows.crop_or_pad(ranges, Number::Int(-1), context)?;
        self.rows.apply_binary(Binary::Equal, &other_rows, context)
    }

    /// Combines each row of `data` with its `updates`. Both have rank 2.
    fn fold(&self, op: Binary, [data, updates]: [&Array; 2], context: &Context) -> Result<Array> {
        let (row_count, update_count) = (data.shape[0], updates.shape[0] as i64);
        // A Hillis-Steele scan leaves the result of each segment in its last element.
        let mut partials = updates.select(0, &self.order, context)?;
        for distance in (0..).map(|level| 1 << level).take_while(|&len| len < update_count) {
            let combined = partials
                .crop_or_pad_axis(0, -distance..update_count - distance, context)?
                .apply_binary(op, &partials, context)?;
            let is_same_segment = self.compare_rows(-distance, context)?;
            partials = is_same_segment.select_where(&combined, &partials, context)?;
        }
        let results = data.select(0, &self.rows, context)?.apply_binary(op, &partials, context)?;
        // The other elements are written to an additional row, which is then removed.
        let unused_row = Array::from_scalar(DType::I32, row_count as i128);
        let rows = self.compare_rows(1, context)?.select_where(&unused_row, &self.rows, context)?;
        (data.crop_or_pad_axis(0, 0..row_count as i64 + 1, context)?)
            .scatter_rows(&rows, &results, context)?
            .narrow(0, 0..row_count, context)
    }

    /// The mean of each row of `data` and its `updates`. `rows` are the unsorted target rows.
    fn compute_mean(
        &self,
        rows: &Array,
        [data, updates]: [&Array; 2],
        context: &Context,
    ) -> Result<Array> {
        let create_ones =
            |array: &Array| Array::full(vec![array.shape[0], 1], DType::I32, 1.into(), context);
        let counts =
            (self.fold(Binary::Add, [&create_ones(data)?, &create_ones(updates)?], context)?)
                .cast(data.dtype, context)?;
        if data.dtype.is_float() {
            let sums = self.fold(Binary::Add, [data, updates], context)?;
            return sums.apply_binary(Binary::Div, &counts, context);
        }
        // The sum of integers may overflow, but the sums of their quotients and remainders do not.
        let update_counts = counts.select(0, rows, context)?;
        let [quotients, remainders] = [Binary::Div, Binary::Rem].map(|op| {
            let data = data.apply_binary(op, &counts, context)?;
            let updates = updates.apply_binary(op, &update_counts, context)?;
            self.fold(Binary::Add, [&data, &updates], context)
        });
        let remainders = remainders?;
        let rounds_down = (remainders.apply_binary(Binary::Rem, &counts, context)?).apply_scalar(
            Binary::Less,
            Number::ZERO,
            context,
        )?;
        (remainders.apply_binary(Binary::Div, &counts, context)?)
            .apply_binary(Binary::Add, &quotients?, context)?
            .apply_binary(Binary::Sub, &rounds_down.cast(data.dtype, context)?, context)
    }
}

impl ScatterReduction {
    /// `data` and `updates` have rank 2 and are not empty. The result may have a wider dtype.
    fn apply(self, rows: &Array, operands: [&Array; 2], context: &Context) -> Result<Array> {
        let widen = |array: &Array| match self {
            Self::Mean if !array.dtype.is_float() && array.dtype.size() < 8 => {
                array.check_numeric()?;
                array.cast(DType::I64, context)
            }
            Self::Assign => Ok(array.clone()),
            _ => widen_to_f32(array, context),
        };
        let (data, updates) = (&widen(operands[0])?, &widen(operands[1])?);
        match self {
            Self::Assign => data.scatter_rows(rows, updates, context),
            Self::Fold(op) => Segments::new(rows, context)?.fold(op, [data, updates], context),
            Self::Mean => {
                Segments::new(rows, context)?.compute_mean(rows, [data, updates], context)
            }
        }
    }
}

pub fn build_scatter_nd(node: &mut NodeReader) -> Op {
    node.require_input_count(3..=3);
    let reductions = [
        ("none", ScatterReduction::Assign),
        ("add", ScatterReduction::Fold(Binary::Add)),
        ("mul", ScatterReduction::Fold(Binary::Mul)),
        ("min", ScatterReduction::Fold(Binary::Min)),
        ("max", ScatterReduction::Fold(Binary::Max)),
        ("mean", ScatterReduction::Mean),
    ];
    let reduction = node.read_enum("reduction", &reductions);
    create_op(move |inputs, context| {
        let [data, indices, updates] = [0, 1, 2].map(|index| inputs.get_array(index));
        let (data, indices, updates) = (data?, indices?, updates?);
        check_index_dtype(indices)?;
        data.check_same_dtype(updates)?;
        let (shape, rank) = (&indices.shape, data.rank());
        let (&tuple_len, outer_shape) =
            shape.split_last().filter(|(tuple_len, _)| **tuple_len <= rank).ok_or_else(|| {
                error!("`indices` has shape {shape:?}; expected a last axis of at most {rank}")
            })?;
        let (row_shape, slice_shape) = data.shape.split_at(tuple_len);
        let expected_shape = [outer_shape, slice_shape].concat();
        ensure!(
            updates.shape == expected_shape,
            "`updates` has shape {:?}; expected {expected_shape:?}",
            updates.shape
        );
        if updates.element_count() == 0 {
            return Ok(data.clone());
        }
        let updates = updates.flatten(outer_shape.len(), context)?;
        let tuples = indices.reshape(vec![1, updates.shape[0], tuple_len], context)?;
        let operands = [&data.flatten(tuple_len, context)?, &updates];
        (reduction.apply(&compute_flat_indices(&tuples, row_shape, context)?, operands, context)?)
            .reshape(data.shape.clone(), context)?
            .cast(data.dtype, context)
    })
}
