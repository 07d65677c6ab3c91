//! Point sampling: interpolation at a position that a unit computes or loads. The arithmetic is that
//! of `imgproc_plan::point`.

use cubecl::prelude::*;
use imgproc_plan::point::{
    SampleRule, SampleRuleLaunch, compute_fill_term, compute_tap_weight, find_first_tap,
    has_source, is_valid_position, resolve_tap, split_position,
};

use super::load::{VectorFormat, load_vector};
use super::view::View;

/// The kernel argument for `rule`.
pub fn bind_sample_rule(SampleRule { border, tie }: SampleRule) -> SampleRuleLaunch {
    SampleRuleLaunch { border, tie }
}

/// The taps of one sample along one axis.
#[derive(CubeType)]
pub struct AxisTaps {
    /// The index of each tap. It is always within the axis, so loads need no condition.
    pub indices: Array<u32>,
    /// The weight of each tap, which is zero for a tap without a source.
    pub weights: Array<f32>,
    /// The coordinate of the first tap, before the border mode is applied.
    pub first: i32,
    /// The fractional part of the position.
    pub fraction: f32,
    /// The total weight of the taps without a source.
    pub outside_weight: f32,
    /// Whether any tap has a source.
    pub is_covered: bool,
}

#[cube]
impl AxisTaps {
    /// The taps at `position` on an axis of `len` pixels. Unless `is_valid`, they do not cover it.
    pub fn new(
        position: f32,
        is_valid: bool,
        len: u32,
        rule: &SampleRule,
        #[comptime] tap_count: usize,
    ) -> AxisTaps {
        let (whole, fraction) = split_position(position, is_valid);
        let first = find_first_tap(whole as i32, fraction, tap_count, len as i32, rule);
        let mut indices = Array::<u32>::new(tap_count);
        let mut weights = Array::<f32>::new(tap_count);
        let mut outside_weight = 0.0f32;
        let mut is_covered = false;
        #[unroll]
        for tap in 0..tap_count {
            let coordinate = first + tap as i32;
            let is_inside = has_source(coordinate, len as i32, rule);
            let weight = compute_tap_weight(fraction, tap, tap_count);
            indices[tap] = resolve_tap(coordinate, len as i32, rule) as u32;
            weights[tap] = select(is_inside, weight, 0.0f32);
            outside_weight += select(is_inside, 0.0f32, weight);
            is_covered = is_covered || is_inside;
        }
        let is_sampled = is_covered && is_valid;
        AxisTaps { indices, weights, first, fraction, outside_weight, is_covered: is_sampled }
    }
}

/// The taps of one sample in an image.
#[derive(CubeType)]
pub struct Footprint {
    pub rows: AxisTaps,
    pub columns: AxisTaps,
}

#[cube]
impl Footprint {
    /// The taps at `(x, y)`, which may be any floats, in an image of `height` and `width`.
    pub fn new(
        x: f32,
        y: f32,
        height: u32,
        width: u32,
        rule: &SampleRule,
        #[comptime] tap_count: usize,
    ) -> Footprint {
        Footprint {
            rows: AxisTaps::new(y, is_valid_position(y), height, rule, tap_count),
            columns: AxisTaps::new(x, is_valid_position(x), width, rule, tap_count),
        }
    }

    /// Whether any tap reads the image. Otherwise the sample is the fill value.
    pub fn is_covered(&self) -> bool {
        self.rows.is_covered && self.columns.is_covered
    }

    /// The term that `fill` contributes to a sample that is covered.
    pub fn get_fill_term(&self, fill: f32) -> f32 {
        compute_fill_term(fill, self.rows.outside_weight, self.columns.outside_weight)
    }

    /// The offset of a tap from the start of its image.
    pub fn get_offset(
        &self,
        view: &View,
        #[comptime] row: usize,
        #[comptime] column: usize,
    ) -> usize {
        self.rows.indices[row] as usize * view.row_stride
            + self.columns.indices[column] as usize * view.column_stride
    }

    /// The weight of a tap.
    pub fn get_weight(&self, #[comptime] row: usize, #[comptime] column: usize) -> f32 {
        self.rows.weights[row] * self.columns.weights[column]
    }
}

/// `initial` plus the weighted sum of the taps of `footprint`, in the image at index `start` of
/// `input`. Indices and the strides of `view` count loads of `format`, whose lanes are channels.
#[cube]
pub fn interpolate<I: Numeric, A: Numeric, V: Size>(
    input: &[Vector<I, V>],
    start: usize,
    view: &View,
    footprint: &Footprint,
    initial: Vector<A, V>,
    #[comptime] tap_count: usize,
    #[comptime] format: VectorFormat,
) -> Vector<A, V> {
    let mut sum = initial;
    #[unroll]
    for row in 0..tap_count {
        #[unroll]
        for column in 0..tap_count {
            let index = start + footprint.get_offset(view, row, column);
            let value = Vector::<A, V>::cast_from(load_vector::<I, V>(input, index, format));
            sum += value * Vector::new(A::cast_from(footprint.get_weight(row, column)));
        }
    }
    sum
}
