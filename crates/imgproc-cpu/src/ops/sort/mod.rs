//! Top-k and sort along an axis.

use bytemuck::Pod;
use imgproc_plan::PairedAxis;
use imgproc_plan::ops::sort::{SortPlan, compute_sort_key};
use rayon::prelude::*;

use crate::dispatch_type;
use crate::primitives::memory::allocate_zeroed;
use crate::primitives::tensor::{OwnedTensor, TensorView};

/// The number of values below which another task costs more than it saves.
const MIN_VALUES_PER_TASK: usize = 1 << 13;

/// The values and the i32 indices of `plan`, whose output is not empty. In their memory, the sorted
/// axis is the innermost.
pub fn top_k(input: TensorView, plan: &SortPlan) -> (OwnedTensor, OwnedTensor) {
    dispatch_type!(
        input.dtype.to_unsigned(),
        [U8 => u8, U16 => u16, U32 => u32, U64 => u64],
        |T| select_rows::<T>(input, plan)
    )
}

fn select_rows<T: Pod + Send + Sync + Into<u64>>(
    input: TensorView,
    plan: &SortPlan,
) -> (OwnedTensor, OwnedTensor) {
    let (elements, stride) = (input.as_elements::<T>(), input.strides[plan.axis]);
    let (axes, format) = (plan.get_row_axes(input.strides.iter().copied()), plan.key_format());
    let mut values = allocate_zeroed::<T>(plan.row_count() * plan.k);
    let mut indices = allocate_zeroed::<u32>(values.len());
    let rows = values.par_chunks_mut(plan.k).zip(indices.par_chunks_mut(plan.k)).enumerate();
    rows.with_min_len(MIN_VALUES_PER_TASK.div_ceil(plan.row_len())).for_each_init(
        <(Vec<u64>, Vec<u128>)>::default,
        |(narrow_entries, wide_entries), (row, (values, indices))| {
            let start = input.offset as isize + get_row_offset(&axes, row);
            let get_value = |index: u32| elements[(start + index as isize * stride) as usize];
            // With the complement of the key above the index, ascending order is the stable order.
            let keys = (0..plan.row_len() as u32).map(|index| {
                let bits = get_value(index).into() << (64 - 8 * size_of::<T>());
                let (high, low) = compute_sort_key((bits >> 32) as u32, bits as u32, &format);
                (u64::from(!high) << 32, u64::from(!low), u64::from(index))
            });
            if size_of::<T>() == 8 {
                let entries =
                    keys.map(|(high, low, index)| u128::from(high | low) << 32 | u128::from(index));
                select_least(entries, wide_entries, indices, |entry| entry as u32);
            } else {
                let entries = keys.map(|(high, _, index)| high | index);
                select_least(entries, narrow_entries, indices, |entry| entry as u32);
            }
            values.iter_mut().zip(indices).for_each(|(value, index)| *value = get_value(*index));
        },
    );
    let (shape, strides) = (plan.output_shape(), get_output_strides(plan));
    (
        OwnedTensor::new(values, shape.clone(), strides.clone()),
        OwnedTensor::new(indices, shape, strides),
    )
}

/// Fills `indices` from the least `entries`, in ascending order.
fn select_least<E: Copy + Ord + Send>(
    entries: impl Iterator<Item = E>,
    buffer: &mut Vec<E>,
    indices: &mut [u32],
    get_index: impl Fn(E) -> u32,
) {
    buffer.clear();
    buffer.extend(entries);
    sort_least(buffer, indices.len());
    indices.iter_mut().zip(buffer).for_each(|(index, entry)| *index = get_index(*entry));
}

/// Moves the `count` least `entries` to the front, in ascending order.
fn sort_least<E: Ord + Send>(entries: &mut [E], count: usize) {
    if count < entries.len() {
        entries.select_nth_unstable(count);
    }
    if count < 16 * MIN_VALUES_PER_TASK {
        entries[..count].sort_unstable();
    } else {
        entries[..count].par_sort_unstable();
    }
}

fn get_row_offset(axes: &[PairedAxis], row: usize) -> isize {
    let add_axis = |(offset, outer): (isize, usize), axis: &PairedAxis| {
        (offset + (outer % axis.len) as isize * axis.strides[0], outer / axis.len)
    };
    axes.iter().rev().fold((0, row), add_axis).0
}

fn get_output_strides(plan: &SortPlan) -> Vec<isize> {
    let mut strides = vec![1; plan.shape.len()];
    let mut stride = plan.k;
    for axis in (0..strides.len()).rev().filter(|&axis| axis != plan.axis) {
        strides[axis] = stride as isize;
        stride *= plan.shape[axis];
    }
    strides
}
