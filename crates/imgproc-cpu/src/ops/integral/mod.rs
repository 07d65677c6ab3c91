//! Integral images (summed-area tables).

mod table;

use std::convert::identity;
use std::num::Wrapping;

use bytemuck::Pod;
use half::{bf16, f16};
use imgproc_plan::ops::integral::{IntegralPlan, Sums};
use imgproc_plan::with_size;

use self::table::{Accumulator, compute_tables};
use crate::primitives::reorder::deinterleave;
use crate::primitives::sample::Sample;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The integral images of `input`, of floats, u8, u16 or i16, in row-major order and as `plan.sums`.
pub fn integral(input: TensorView, plan: &IntegralPlan) -> OwnedTensor {
    let planar = deinterleave(input);
    let input = planar.as_ref().map_or(input, |planar| planar.as_view(input.dtype));
    match input.dtype {
        DataType::F64 => integrate_floats(input, plan, identity),
        DataType::F32 => integrate_floats(input, plan, |value: f32| value.into()),
        DataType::F16 | DataType::BF16 => {
            let is_f16 = input.dtype == DataType::F16;
            integrate_floats(input, plan, move |bits: u16| {
                let [as_f16, as_bf16] =
                    [f16::from_bits(bits).widen(), bf16::from_bits(bits).widen()];
                if is_f16 { as_f16 } else { as_bf16 }.into()
            })
        }
        DataType::U16 | DataType::I16 => {
            // This sign-extends i16 without a branch, so that both types share one routine.
            let sign_bit = if input.dtype == DataType::I16 { 0x8000 } else { 0 };
            integrate_integers(input, plan, move |bits: u16| {
                (i32::from(bits) ^ sign_bit) - sign_bit
            })
        }
        _ => integrate_integers(input, plan, |value: u8| value.into()),
    }
}

fn integrate_integers<T: Pod + Sync>(
    input: TensorView,
    plan: &IntegralPlan,
    widen: impl Fn(T) -> i32 + Sync,
) -> OwnedTensor {
    match plan.sums {
        Sums::I64 => integrate(input, plan, move |value| i64::from(widen(value)), identity),
        _ => integrate(input, plan, move |value| Wrapping(widen(value)), |sum| sum.0),
    }
}

fn integrate_floats<T: Pod + Sync>(
    input: TensorView,
    plan: &IntegralPlan,
    widen: impl Fn(T) -> f64 + Sync,
) -> OwnedTensor {
    match plan.sums {
        Sums::F64 => integrate(input, plan, widen, identity),
        _ => integrate(input, plan, widen, |sum| sum as f32),
    }
}

fn integrate<T: Pod + Sync, A: Accumulator, O: Pod + Send + Sync>(
    input: TensorView,
    plan: &IntegralPlan,
    widen: impl Fn(T) -> A + Sync,
    narrow: impl Fn(A) -> O + Sync,
) -> OwnedTensor {
    let sums = compute_tables(input.as_image(&input.get_layout().to_planar()), plan, widen, narrow);
    OwnedTensor::from_row_major(sums, with_size(input.shape, plan.size()))
}
