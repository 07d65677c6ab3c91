//! Run-length encoding of the rows of masks and label maps.

use std::ops::Range;

use bytemuck::Pod;
use imgproc_plan::{Foreground, Layout};

use super::tensor::{DataType, TensorView};

/// The number of pixels whose comparisons fill one word.
const CHUNK_LEN: usize = 64;

/// Consecutive foreground pixels of a row.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: u32,
    pub end: u32,
    /// The pixels' value for [`Foreground::Labels`], and otherwise 1.
    pub value: u64,
}

impl Run {
    pub fn columns(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A tensor of 8-bit, 32-bit or 64-bit values, as a sequence of `[H, W]` slices.
pub struct RunReader<'a> {
    input: TensorView<'a>,
    layout: Layout,
    foreground: Foreground,
}

impl<'a> RunReader<'a> {
    pub fn new(input: TensorView<'a>, foreground: Foreground) -> Self {
        Self { input, layout: input.get_layout().to_planar(), foreground }
    }

    /// Appends the runs of row `row_index`, which counts the rows of all slices.
    pub fn read_runs(&self, row_index: usize, runs: &mut Vec<Run>) {
        match self.input.dtype.to_unsigned() {
            DataType::U8 => self.read_typed_runs::<u8>(row_index, runs),
            DataType::U64 => self.read_typed_runs::<u64>(row_index, runs),
            _ => self.read_typed_runs::<u32>(row_index, runs),
        }
    }

    fn read_typed_runs<T: Pod + PartialEq + Into<u64>>(
        &self,
        row_index: usize,
        runs: &mut Vec<Run>,
    ) {
        let (height, width) = (self.layout.rows.len, self.layout.columns.len);
        let slice = self.input.as_image::<T>(&self.layout).get_image(row_index / height);
        let mut buffer = [T::zeroed(); CHUNK_LEN];
        let mut previous = slice.get_value(row_index % height, 0, 0);
        let mut current =
            Run { start: 0, end: width as u32, value: self.classify(previous.into()) };
        for left in (0..width).step_by(CHUNK_LEN) {
            let buffer = &mut buffer[..CHUNK_LEN.min(width - left)];
            let values = slice.read_pixels(row_index % height, left, buffer);
            let mut changes = find_changes(previous, values);
            previous = values[values.len() - 1];
            while changes != 0 {
                let offset = changes.trailing_zeros() as usize;
                let (x, value) = ((left + offset) as u32, self.classify(values[offset].into()));
                if value != current.value {
                    if current.value != 0 {
                        runs.push(Run { end: x, ..current });
                    }
                    current = Run { start: x, value, ..current };
                }
                changes &= changes - 1;
            }
        }
        if current.value != 0 {
            runs.push(current);
        }
    }

    /// The [`Run::value`] of a pixel, or 0 for the background.
    #[inline(always)]
    fn classify(&self, value: u64) -> u64 {
        match self.foreground {
            Foreground::Nonzero => (value != 0).into(),
            Foreground::Zero => (value == 0).into(),
            Foreground::Labels => value,
        }
    }
}

/// A bit for each of `values` that differs from the one before it.
#[inline(always)]
fn find_changes<T: Copy + PartialEq>(previous: T, values: &[T]) -> u64 {
    /// Moves the low bit of each byte of a word into its top byte.
    const GATHER_FACTOR: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0u8; CHUNK_LEN];
    flags[0] = (values[0] != previous).into();
    for ((flag, left), right) in flags[1..].iter_mut().zip(values).zip(&values[1..]) {
        *flag = (left != right).into();
    }
    let gather_bits = |bytes| u64::from_le_bytes(bytes).wrapping_mul(GATHER_FACTOR) >> 56;
    flags.as_chunks().0.iter().rfold(0, |changes, &bytes| changes << 8 | gather_bits(bytes))
}
