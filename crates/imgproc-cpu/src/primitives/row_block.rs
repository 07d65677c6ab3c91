//! Transposing a block of rows to columns, so that a horizontal pass vectorizes across rows.

use std::array::from_fn;

use bytemuck::cast;
use wide::f32x4;

use crate::primitives::transpose::{iterate_square_starts, transpose_square};

/// The rows of a block: two AVX registers, which hides the latency of an addition.
pub const BLOCK: usize = 16;

/// One column of a block.
pub type Lanes = [f32; BLOCK];

/// Fills `columns` from `rows`, each of which is at least as long.
#[inline(always)]
pub fn transpose_byte_rows(rows: &[&[u8]; BLOCK], columns: &mut [Lanes]) {
    if columns.len() < BLOCK {
        for (x, column) in columns.iter_mut().enumerate() {
            *column = from_fn(|lane| rows[lane][x].into());
        }
        return;
    }
    // With one length, the rows share their bounds checks.
    let rows = rows.map(|row| &row[..columns.len()]);
    for left in iterate_square_starts(0..columns.len(), BLOCK) {
        let lines = transpose_square::<u8>(|lane| &rows[lane][left..][..BLOCK]);
        // Kept in memory, they widen with one instruction each.
        let lines = std::hint::black_box(&lines);
        for (column, line) in columns[left..][..BLOCK].iter_mut().zip(lines) {
            *column = line.to_array().map(f32::from);
        }
    }
}

/// Fills lanes `first..first + 4` of `columns` from `rows`, each of which is at least as long.
#[inline(always)]
pub fn transpose_float_rows(rows: [&[f32]; 4], first: usize, columns: &mut [Lanes]) {
    let (squares, rest) = columns.as_chunks_mut::<4>();
    let quads = rows.map(|row| &row.as_chunks::<4>().0[..squares.len()]);
    for (index, square) in squares.iter_mut().enumerate() {
        let transposed = f32x4::transpose(quads.map(|row| cast(row[index])));
        for (column, values) in square.iter_mut().zip(transposed) {
            column.as_chunks_mut::<4>().0[first / 4] = cast(values);
        }
    }
    for (x, column) in (squares.len() * 4..).zip(rest) {
        column[first..][..4].copy_from_slice(&rows.map(|row| row[x]));
    }
}

/// Writes each lane of `columns` to the start of a row of `output`, whose rows are `pitch` apart.
#[inline(always)]
pub fn transpose_columns(columns: &[Lanes], output: &mut [f32], pitch: usize) {
    let (squares, rest) = columns.as_chunks::<4>();
    let mut rows = output.chunks_mut(pitch);
    for quad in 0..BLOCK / 4 {
        let mut rows: [_; 4] = from_fn(|_| rows.next());
        for (index, square) in squares.iter().enumerate() {
            let transposed =
                f32x4::transpose(from_fn(|x| cast(square[x].as_chunks::<4>().0[quad])));
            for (row, values) in rows.iter_mut().zip(transposed) {
                if let Some(row) = row {
                    row.as_chunks_mut::<4>().0[index] = cast(values);
                }
            }
        }
        for (lane, row) in (4 * quad..).zip(rows.into_iter().flatten()) {
            row[4 * squares.len()..]
                .iter_mut()
                .zip(rest)
                .for_each(|(output, column)| *output = column[lane]);
        }
    }
}
