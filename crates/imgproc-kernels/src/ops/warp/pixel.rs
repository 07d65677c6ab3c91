//! One output pixel of a warp, at any position and with any border mode.

use cubecl::prelude::*;

use super::layers::{ChannelRange, LayerParams};
use super::positions::Sampler;
use crate::device::types::F64;
use crate::primitives::load::{VectorFormat, load_vector};
use crate::primitives::point::interpolate;
use crate::primitives::store::quantize_ties_even;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct PixelBlueprint {
    pub tap_count: usize,
    /// The number of channels whose loads are in flight together.
    pub channels_per_step: usize,
    pub format: VectorFormat,
    /// The type of the images, which may differ from that of the buffers.
    pub elem: ElemType,
}

/// `value` in the type of the output buffer.
#[cube]
pub(super) fn narrow_sample<I: Numeric, V: Size>(
    value: Vector<f32, V>,
    #[comptime] elem: ElemType,
) -> Vector<I, V> {
    if comptime!(elem.is_float()) {
        Vector::<I, V>::cast_from(value)
    } else {
        let mut rounded = Vector::<i32, V>::new(0i32);
        #[unroll]
        for lane in 0..V::value() {
            rounded.insert(lane, quantize_ties_even(value.extract(lane), elem));
        }
        Vector::<I, V>::cast_from(rounded)
    }
}

/// Computes the pixel of `row` whose source position is `(x, y)`.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a struct cannot hold the kernel's buffers")]
pub(super) fn warp_pixel<I: Numeric, V: Size>(
    input: &[Vector<I, V>],
    output: &mut [Vector<I, V>],
    sampler: &Sampler,
    params: &LayerParams,
    channels: &ChannelRange,
    x: f32,
    y: f32,
    row: u32,
    #[comptime] blueprint: PixelBlueprint,
) {
    let (tap_count, step_len) = comptime!((blueprint.tap_count, blueprint.channels_per_step));
    let (view, footprint) = (&params.view, sampler.get_footprint(x, y, tap_count));
    let fill_term = footprint.get_fill_term(sampler.fill);
    let output_start = channels.output_start + row as usize * params.output_row_stride;
    for first in range_stepped(channels.first, channels.end, channels.step * step_len) {
        let mut values = Array::<Vector<I, V>>::new(step_len);
        #[unroll]
        for slot in 0..step_len {
            values[slot] = Vector::<I, V>::new(params.fill.get::<I>());
        }
        if footprint.is_covered() {
            #[unroll]
            for slot in 0..step_len {
                let channel = min(first + slot * channels.step, channels.end - 1);
                let start = channels.input_start + channel * view.channel_stride;
                if comptime!(tap_count == 1) {
                    let index = start + footprint.get_offset(view, 0usize, 0usize);
                    values[slot] = load_vector::<I, V>(input, index, blueprint.format);
                } else if comptime!(blueprint.elem == F64) {
                    let initial = Vector::<I, V>::new(I::cast_from(fill_term));
                    values[slot] = interpolate::<I, I, V>(
                        input,
                        start,
                        view,
                        &footprint,
                        initial,
                        tap_count,
                        blueprint.format,
                    );
                } else {
                    let initial = Vector::<f32, V>::new(fill_term);
                    let sum = interpolate::<I, f32, V>(
                        input,
                        start,
                        view,
                        &footprint,
                        initial,
                        tap_count,
                        blueprint.format,
                    );
                    values[slot] = narrow_sample::<I, V>(sum, blueprint.elem);
                }
            }
        }
        #[unroll]
        for slot in 0..step_len {
            let channel = first + slot * channels.step;
            if comptime!(slot == 0) || channel < channels.end {
                output[output_start + channel * params.output_channel_stride] = values[slot];
            }
        }
    }
}
