//! Computes integral images in parallel blocks of rows. Each block starts from its column carries:
//! the sum of each column above it.

use std::mem::MaybeUninit;
use std::ops::{Add, Range};

use imgproc_plan::ops::integral::IntegralPlan;
use rayon::prelude::*;

use crate::primitives::image::{Image, SingleImage, split_range};
use crate::primitives::memory;
use crate::primitives::tiles::MIN_VALUES_PER_TASK;

/// It is independent of the thread count, so that results are too.
const BLOCK_HEIGHT: usize = 256;

/// A block is computed in strips of this width, which bounds the scratch memory for a long row.
const STRIP_WIDTH: usize = 4096;

/// A type in which sums are computed.
pub trait Accumulator: Copy + Default + Add<Output = Self> + Send + Sync {}

impl<A: Copy + Default + Add<Output = A> + Send + Sync> Accumulator for A {}

/// The integral images of planar `images`, in row-major order. `widen` converts a pixel to an
/// accumulator, and `narrow` converts an accumulator to an output value.
pub fn compute_tables<T: bytemuck::Pod + Sync, A: Accumulator, O: Copy + Send>(
    images: Image<T>,
    plan: &IntegralPlan,
    widen: impl Fn(T) -> A + Sync,
    narrow: impl Fn(A) -> O + Sync,
) -> Vec<O> {
    let ([height, width], padding) = (plan.source, usize::from(plan.padded));
    // The safety of `set_len` depends on this.
    assert_eq!([images.layout.rows.len, images.layout.columns.len], plan.source);
    let (pitch, table_len) = (width + padding, plan.size().iter().product());
    let len = images.layout.image_count() * table_len;
    let create_zero = || MaybeUninit::new(narrow(A::default()));
    let write_block = |image: &SingleImage<T>, top, carries: &[A], block: &mut [MaybeUninit<O>]| {
        let padding_column = block.iter_mut().step_by(pitch).take(padding * height);
        padding_column.for_each(|value| *value = create_zero());
        integrate_block(image, top, carries, (&mut block[padding..], pitch), (&widen, &narrow));
    };

    let mut output = memory::with_capacity(len);
    let tables = output.spare_capacity_mut()[..len].par_chunks_mut(table_len).enumerate();
    tables.with_min_len(MIN_VALUES_PER_TASK.div_ceil(table_len)).for_each(|(index, table)| {
        let (padding_row, table) = table.split_at_mut(padding * pitch);
        padding_row.fill(create_zero());
        let image = &images.get_image(index);
        if height <= BLOCK_HEIGHT {
            return write_block(image, 0, &[], table);
        }
        let carries = compute_column_carries(image, &widen);
        let blocks = table.par_chunks_mut(BLOCK_HEIGHT * pitch).zip(carries).enumerate();
        blocks.for_each(|(index, (block, carries))| {
            write_block(image, index * BLOCK_HEIGHT, &carries, block);
        });
    });
    // SAFETY: this function wrote each table's padding, and `integrate_block` the rest of each row.
    unsafe { output.set_len(len) };
    output
}

/// Writes the output rows from `top` on. `output` is their buffer and their pitch.
/// `column_carries` may be empty for the first block.
#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn integrate_block<
    S: macerator::Simd,
    T: bytemuck::Pod,
    A: Accumulator,
    O,
    W: Fn(T) -> A,
    N: Fn(A) -> O,
>(
    image: &SingleImage<'_, T>,
    top: usize,
    column_carries: &[A],
    output: (&mut [MaybeUninit<O>], usize),
    conversions: (&W, &N),
) {
    let ((block, pitch), (widen, narrow)) = (output, conversions);
    let width = image.layout.columns.len;
    let mut row_carries = vec![A::default(); block.len().div_ceil(pitch)];
    let (mut column_sums, mut buffer) = (Vec::new(), vec![T::zeroed(); STRIP_WIDTH.min(width)]);
    for columns in split_range(0..width, STRIP_WIDTH) {
        column_sums.clear();
        column_sums.extend_from_slice(column_carries.get(columns.clone()).unwrap_or_default());
        column_sums.resize(columns.len(), A::default());
        for ((y, row), carry) in (top..).zip(block.chunks_mut(pitch)).zip(&mut row_carries) {
            accumulate_row(image, y, columns.start, &mut column_sums, &mut buffer, widen);
            let mut prefix = *carry;
            for (value, &column_sum) in row[columns.clone()].iter_mut().zip(&column_sums) {
                prefix = prefix + column_sum;
                value.write(narrow(prefix));
            }
            *carry = prefix;
        }
    }
}

/// Adds row `y`, from column `left` on, to `column_sums`.
#[inline(always)]
fn accumulate_row<T: Copy, A: Accumulator>(
    image: &SingleImage<T>,
    y: usize,
    left: usize,
    column_sums: &mut [A],
    buffer: &mut [T],
    widen: impl Fn(T) -> A,
) {
    let pixels = image.read_pixels(y, left, &mut buffer[..column_sums.len()]);
    column_sums.iter_mut().zip(pixels).for_each(|(sum, &pixel)| *sum = *sum + widen(pixel));
}

/// For each block, the sum of each column above it.
fn compute_column_carries<T: bytemuck::Pod + Sync, A: Accumulator>(
    image: &SingleImage<T>,
    widen: &(impl Fn(T) -> A + Sync),
) -> Vec<Vec<A>> {
    let sum_previous_block = |block: usize| {
        sum_columns(image, block.saturating_sub(1) * BLOCK_HEIGHT..block * BLOCK_HEIGHT, widen)
    };
    let blocks = (0..image.layout.rows.len.div_ceil(BLOCK_HEIGHT)).into_par_iter();
    let mut carries: Vec<_> = blocks.map(sum_previous_block).collect();
    for block in 1..carries.len() {
        let (previous, remaining) = carries.split_at_mut(block);
        let pairs = remaining[0].iter_mut().zip(&previous[block - 1]);
        pairs.for_each(|(sum, &carry)| *sum = *sum + carry);
    }
    carries
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn sum_columns<S: macerator::Simd, T: bytemuck::Pod, A: Accumulator, W: Fn(T) -> A>(
    image: &SingleImage<'_, T>,
    rows: Range<usize>,
    widen: &W,
) -> Vec<A> {
    let width = image.layout.columns.len;
    let (mut sums, mut buffer) = (vec![A::default(); width], vec![T::zeroed(); width]);
    for y in rows {
        accumulate_row(image, y, 0, &mut sums, &mut buffer, widen);
    }
    sums
}
