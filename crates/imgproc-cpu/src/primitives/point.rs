//! Point sampling, for a block of positions at a time. The arithmetic is that of
//! `imgproc_plan::point`.
//!
//! Only the loads of the taps are scalar. The other loops run over a whole block, so they vectorize.

use bytemuck::{Pod, Zeroable, cast_slice};
use imgproc_plan::point::{
    SampleRule, compute_fill_term, compute_tap_weight, find_first_tap, has_source,
    is_valid_position, resolve_tap, split_position,
};

use super::sample::widen_values;
use super::tensor::{DataType, TensorView};
use crate::dispatch_type;

/// The number of positions in a block. The taps of a bicubic block then fit the L1 cache.
pub const BLOCK_LEN: usize = 64;

const MAX_TAP_COUNT: usize = 4;

/// The maximum number of taps of one sample.
pub const MAX_FOOTPRINT_LEN: usize = MAX_TAP_COUNT * MAX_TAP_COUNT;

/// One value for each position of a block.
pub type Block<T> = [T; BLOCK_LEN];

/// The taps of a block of samples along one axis.
#[derive(Clone, Copy, Zeroable)]
pub struct AxisTaps {
    /// The index of each tap. It is always within the axis.
    pub indices: [Block<i32>; MAX_TAP_COUNT],
    /// The weight of each tap, which is zero for a tap without a source.
    pub weights: [Block<f32>; MAX_TAP_COUNT],
    /// The coordinate of the first tap, before the border mode is applied.
    pub first: Block<i32>,
    /// The fractional part of the position.
    pub fractions: Block<f32>,
    outside_weights: Block<f32>,
    /// Whether any tap has a source, and the position is valid.
    pub is_covered: Block<bool>,
}

impl AxisTaps {
    /// Returns whether all taps are inside the axis.
    #[inline(always)]
    fn locate<const TAP_COUNT: usize>(
        &mut self,
        positions: &Block<f32>,
        len: i32,
        rule: &SampleRule,
    ) -> bool {
        let mut is_interior = true;
        for (i, &position) in positions.iter().enumerate() {
            let is_valid = is_valid_position(position);
            let (whole, fraction) = split_position(position, is_valid);
            // SAFETY: `split_position` returns an integer of at most 2^30 in magnitude. Unlike `as`,
            // this conversion vectorizes.
            let whole = unsafe { whole.to_int_unchecked() };
            let first = find_first_tap(whole, fraction, TAP_COUNT, len, rule);
            (self.first[i], self.fractions[i]) = (first, fraction);
            is_interior &= is_valid & (first >= 0) & (first <= len - TAP_COUNT as i32);
        }
        for tap in 0..TAP_COUNT {
            self.indices[tap] = self.first.map(|first| first + tap as i32);
            for (weight, &fraction) in self.weights[tap].iter_mut().zip(&self.fractions) {
                *weight = compute_tap_weight(fraction, tap, TAP_COUNT);
            }
        }
        (self.outside_weights, self.is_covered) = ([0.0; BLOCK_LEN], [is_interior; BLOCK_LEN]);
        if !is_interior {
            (0..TAP_COUNT).for_each(|tap| self.apply_border(tap, positions, len, rule));
        }
        is_interior
    }

    #[inline(always)]
    fn apply_border(&mut self, tap: usize, positions: &Block<f32>, len: i32, rule: &SampleRule) {
        for (i, &position) in positions.iter().enumerate() {
            let is_inside = has_source(self.indices[tap][i], len, rule);
            let weight = self.weights[tap][i];
            self.weights[tap][i] = if is_inside { weight } else { 0.0 };
            self.outside_weights[i] += if is_inside { 0.0 } else { weight };
            self.is_covered[i] |= is_inside & is_valid_position(position);
        }
        self.indices[tap].iter_mut().for_each(|index| *index = resolve_tap(*index, len, rule));
    }
}

/// The taps of a block of samples. The taps of one sample are in row-major order.
pub struct Footprints {
    /// The vertical and the horizontal axis.
    pub axes: [AxisTaps; 2],
    /// The number of taps along each axis.
    pub tap_count: usize,
    /// The offset of each tap from the start of its image.
    pub offsets: [Block<isize>; MAX_FOOTPRINT_LEN],
    /// Whether all taps are inside the image.
    is_interior: bool,
    size: [usize; 2],
    strides: [isize; 2],
    rule: SampleRule,
}

impl Footprints {
    /// The taps for images whose height and width are `size`, with `strides`.
    pub fn new(tap_count: usize, size: [usize; 2], strides: [isize; 2], rule: SampleRule) -> Self {
        let (axes, offsets) = Zeroable::zeroed();
        Self { axes, tap_count, offsets, is_interior: false, size, strides, rule }
    }

    /// Finds the taps at positions `[ys, xs]`, which may be any floats.
    pub fn locate(&mut self, positions: &[Block<f32>; 2]) {
        locate_with_simd(self, positions);
    }

    /// The offsets of the taps.
    pub fn tap_offsets(&self) -> &[Block<isize>] {
        &self.offsets[..self.tap_count * self.tap_count]
    }

    /// Whether any tap of sample `i` reads the image. Otherwise the sample is the fill value.
    #[inline(always)]
    pub fn is_covered(&self, i: usize) -> bool {
        self.axes[0].is_covered[i] & self.axes[1].is_covered[i]
    }

    /// The weight of `tap` of sample `i`.
    #[inline(always)]
    pub fn get_weight(&self, tap: usize, i: usize) -> f32 {
        self.axes[0].weights[tap / self.tap_count][i]
            * self.axes[1].weights[tap % self.tap_count][i]
    }

    /// The samples, given the `values` of their taps.
    pub fn interpolate(&self, values: &[Block<f32>], fill: f32) -> Block<f32> {
        interpolate_with_simd(self, values, fill)
    }

    /// Writes the samples of the image at index `start` of `values` to `sums`.
    pub fn interpolate_f64(&self, values: &[f64], start: isize, fill: f64, sums: &mut [f64]) {
        for (i, sum) in sums.iter_mut().enumerate() {
            let [row_weight, column_weight] =
                self.axes.each_ref().map(|axis| axis.outside_weights[i]);
            let fill_term = compute_fill_term(fill as f32, row_weight, column_weight);
            let terms = self.tap_offsets().iter().enumerate().map(|(tap, offsets)| {
                values[(start + offsets[i]) as usize] * f64::from(self.get_weight(tap, i))
            });
            *sum =
                if self.is_covered(i) { f64::from(fill_term) + terms.sum::<f64>() } else { fill };
        }
    }

    /// Adds each of `values`, times the weight of each tap of its sample, to that tap of `image`.
    pub fn scatter(&self, values: &[f32], image: &mut [f32]) {
        for (tap, offsets) in self.tap_offsets().iter().enumerate() {
            let row_weights = &self.axes[0].weights[tap / self.tap_count];
            let column_weights = &self.axes[1].weights[tap % self.tap_count];
            for (i, value) in values.iter().enumerate().filter(|&(i, _)| self.is_covered(i)) {
                image[offsets[i] as usize] += value * (row_weights[i] * column_weights[i]);
            }
        }
    }
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn locate_with_simd<S: macerator::Simd>(footprints: &mut Footprints, positions: &[Block<f32>; 2]) {
    let Footprints { axes, tap_count, offsets, is_interior, size, strides, rule } = footprints;
    *is_interior = true;
    for axis in 0..2 {
        let (taps, positions, len) = (&mut axes[axis], &positions[axis], size[axis] as i32);
        *is_interior &= match *tap_count {
            1 => taps.locate::<1>(positions, len, rule),
            2 => taps.locate::<2>(positions, len, rule),
            _ => taps.locate::<4>(positions, len, rule),
        };
    }
    let [rows, columns] = [&axes[0].indices[..*tap_count], &axes[1].indices[..*tap_count]];
    let [row_stride, column_stride] = *strides;
    for (tap, offsets) in offsets[..*tap_count * *tap_count].iter_mut().enumerate() {
        let indices = rows[tap / *tap_count].iter().zip(&columns[tap % *tap_count]);
        for (offset, (&row, &column)) in offsets.iter_mut().zip(indices) {
            *offset = row as u32 as isize * row_stride + column as u32 as isize * column_stride;
        }
    }
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn interpolate_with_simd<S: macerator::Simd>(
    footprints: &Footprints,
    values: &[Block<f32>],
    fill: f32,
) -> Block<f32> {
    let ([rows, columns], tap_count) = (&footprints.axes, footprints.tap_count);
    let mut sums = [0.0; BLOCK_LEN];
    for (row_values, row_weights) in values.chunks(tap_count).take(tap_count).zip(&rows.weights) {
        for (values, column_weights) in row_values.iter().zip(&columns.weights) {
            for i in 0..BLOCK_LEN {
                sums[i] += values[i] * (row_weights[i] * column_weights[i]);
            }
        }
    }
    if !footprints.is_interior {
        for (i, sum) in sums.iter_mut().enumerate() {
            let term = compute_fill_term(fill, rows.outside_weights[i], columns.outside_weights[i]);
            *sum = if footprints.is_covered(i) { *sum + term } else { fill };
        }
    }
    sums
}

/// The values of the taps of a block, for one channel.
#[derive(Zeroable)]
pub struct TapValues {
    /// The values as f32.
    pub floats: [Block<f32>; MAX_FOOTPRINT_LEN],
    /// Storage for the values in their own type.
    words: [Block<u32>; MAX_FOOTPRINT_LEN],
}

impl TapValues {
    /// Loads the values at `offsets` from index `start` of the buffer of `input`.
    pub fn load(
        &mut self,
        input: &TensorView,
        start: isize,
        offsets: &[Block<isize>],
    ) -> &[Block<f32>] {
        let (offsets, floats) = (offsets.as_flattened(), self.floats.as_flattened_mut());
        if input.dtype == DataType::F32 {
            gather_values(input.as_elements(), start, offsets, floats);
        } else {
            dispatch_type!(input.dtype.to_unsigned(), [U8 => u8, U16 => u16], |T| {
                let values = &mut bytemuck::cast_slice_mut::<_, T>(&mut self.words)[..offsets.len()];
                gather_values(input.as_elements(), start, offsets, values);
                widen_values(input.dtype, cast_slice(values), floats);
            });
        }
        &self.floats[..offsets.len() / BLOCK_LEN]
    }

    /// Loads the four bytes at each of `offsets` from index `start` of `bytes`, for
    /// [`unpack`](Self::unpack). That takes one load for all channels of a pixel.
    pub fn load_pixels(&mut self, bytes: &[u8], start: isize, offsets: &[Block<isize>]) {
        #[cold]
        fn load_tail(tail: &[u8]) -> u32 {
            u32::from_le_bytes(std::array::from_fn(|i| tail.get(i).copied().unwrap_or(0)))
        }
        for (word, offset) in self.words.as_flattened_mut().iter_mut().zip(offsets.as_flattened()) {
            let tail = &bytes[(start + offset) as usize..];
            *word = tail
                .first_chunk()
                .map_or_else(|| load_tail(tail), |&four| u32::from_le_bytes(four));
        }
    }

    /// Byte `channel` of the first `tap_count` blocks of pixels that were loaded.
    pub fn unpack(&mut self, channel: usize, tap_count: usize) -> &[Block<f32>] {
        let floats = self.floats[..tap_count].as_flattened_mut();
        unpack_with_simd(self.words.as_flattened(), channel, floats);
        &self.floats[..tap_count]
    }
}

#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
fn unpack_with_simd<S: macerator::Simd>(words: &[u32], channel: usize, floats: &mut [f32]) {
    for (float, word) in floats.iter_mut().zip(words) {
        *float = (word >> (8 * channel) & 0xff) as i32 as f32;
    }
}

/// Copies the values at `offsets` from index `start` of `data` to `output`.
#[inline(never)]
pub fn gather_values<T: Pod>(data: &[T], start: isize, offsets: &[isize], output: &mut [T]) {
    for (value, offset) in output.iter_mut().zip(offsets) {
        *value = data[(start + offset) as usize];
    }
}
