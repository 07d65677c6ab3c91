//! Matrix transposition, in square blocks of SIMD vectors.

use std::ops::Range;

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
use wide::{u8x16, u16x8, u32x4};

use crate::primitives::image::split_range;
use crate::primitives::memory::CACHE_LINE;

/// The bytes in a line of a square, which has as many lines as one has values.
pub const LINE: usize = size_of::<u8x16>();

/// Writes the first `rows` × `columns` of `input`, transposed, to `output`. Each has its row pitch.
pub fn transpose<T: Pod>(
    input: (&[T], usize),
    output: (&mut [T], usize),
    [rows, columns]: [usize; 2],
) {
    let ((input, input_pitch), (output, output_pitch), side) =
        (input, output, LINE / size_of::<T>());
    if rows.min(columns) < side {
        for (y, x) in (0..rows).flat_map(|y| (0..columns).map(move |x| (y, x))) {
            output[x * output_pitch + y] = input[y * input_pitch + x];
        }
        return;
    }
    // Each cache line is written whole before the next, because rows may map to the same cache set.
    for band in split_range(0..rows, CACHE_LINE / size_of::<T>()) {
        for left in iterate_square_starts(0..columns, side) {
            for top in iterate_square_starts(band.clone(), side) {
                let line = |y: usize| cast_slice(&input[(top + y) * input_pitch + left..][..side]);
                for (x, line) in transpose_square::<T>(line)[..side].iter().enumerate() {
                    let output = &mut output[(left + x) * output_pitch + top..][..side];
                    cast_slice_mut(output).copy_from_slice(line.as_array());
                }
            }
        }
    }
}

/// The start of each square that covers `range`. The last square may overlap the previous one.
#[inline(always)]
pub fn iterate_square_starts(range: Range<usize>, side: usize) -> impl Iterator<Item = usize> {
    let last = range.end - side;
    range.step_by(side).map(move |start| start.min(last))
}

/// The columns of the square block of `T` whose row `y` is `line(y)`.
#[inline(always)]
pub fn transpose_square<'a, T>(line: impl Fn(usize) -> &'a [u8]) -> [u8x16; LINE] {
    let (mut lines, side) = ([u8x16::ZERO; LINE], LINE / size_of::<T>());
    for (y, output) in lines[..side].iter_mut().enumerate() {
        *output = bytemuck::pod_read_unaligned(line(y));
    }
    // A perfect shuffle moves one bit of a value's row to its column.
    for _ in 0..side.ilog2() {
        let previous = lines;
        for y in 0..side / 2 {
            [lines[2 * y], lines[2 * y + 1]] = interleave::<T>(previous[y], previous[y + side / 2]);
        }
    }
    lines
}

#[inline(always)]
fn interleave<T>(a: u8x16, b: u8x16) -> [u8x16; 2] {
    macro_rules! halves {
        ($line:ty) => {
            cast([
                <$line>::interleave_low(cast(a), cast(b)),
                <$line>::interleave_high(cast(a), cast(b)),
            ])
        };
    }
    match size_of::<T>() {
        1 => halves!(u8x16),
        2 => halves!(u16x8),
        4 => halves!(u32x4),
        _ => unreachable!("a pixel has up to four bytes"),
    }
}
