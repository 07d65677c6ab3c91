//! Powers of floats and of integers.

use burn::tensor::{DType, Int, Tensor};
use burn_imgproc::extension::is_wgpu;

use super::base::Array;
use super::device::DeviceTensor;
use super::number::Number;
use super::operators::{Binary, Unary};
use super::shape::{MAX_RANK, broadcast_shapes};
use crate::context::Context;
use crate::error::Result;

/// Completes `magnitude`, which is `|base|` to the power of `exponent`. A shader leaves the power
/// of a base that is not positive undefined, and also `1^inf`.
fn apply_special_cases([base, exponent, magnitude]: [Tensor<MAX_RANK>; 3]) -> Tensor<MAX_RANK> {
    let is_integer = |tensor: Tensor<MAX_RANK>| tensor.clone().floor().equal(tensor);
    let is_one = exponent.clone().equal_elem(0.0).bool_or(base.clone().abs().equal_elem(1.0));
    let power_of_zero = (exponent.clone().detach() * f64::NEG_INFINITY)
        .mask_fill(exponent.clone().greater_elem(0.0), 0.0);
    let magnitude = magnitude
        .mask_where(base.clone().equal_elem(0.0), power_of_zero)
        .mask_where(base.clone().is_nan(), base.clone())
        .mask_fill(is_one, 1.0);
    let power_of_negative = (magnitude.clone().neg())
        .mask_where(is_integer(exponent.clone() * 0.5), magnitude.clone())
        .mask_fill(is_integer(exponent).bool_not(), f64::NAN);
    magnitude.mask_where(base.lower_elem(0.0), power_of_negative)
}

impl Array {
    /// Both arrays must be f32, or both f64.
    pub fn compute_float_power(&self, exponent: &Self, context: &Context) -> Result<Self> {
        let shape = broadcast_shapes(&self.shape, &exponent.shape)?;
        if shape == self.shape && exponent.get_host_numbers() == Some(vec![Number::Float(2.0)]) {
            return self.apply_binary(Binary::Mul, self, context);
        }
        let [base, exponent] = [self, exponent].map(|array| array.expand(shape.clone(), context));
        let (mut inputs, is_shader) = (vec![base?, exponent?], is_wgpu(&context.device));
        // Drivers implement `pow` only for f32.
        if is_shader && self.dtype == DType::F64 && !inputs.iter().all(Self::is_small_on_host) {
            let logarithm =
                inputs[0].apply_unary(Unary::Abs, context)?.apply_unary(Unary::Log, context)?;
            let product = logarithm.apply_binary(Binary::Mul, &inputs[1], context)?;
            inputs.push(product.apply_unary(Unary::Exp, context)?);
        }
        let run_on_host = |_: &[usize], inputs: Vec<Vec<Number>>| {
            let pairs = inputs[0].iter().zip(&inputs[1]);
            pairs.map(|(base, exponent)| base.to_f64().powf(exponent.to_f64()).into()).collect()
        };
        let run_on_device = |_: &[usize], mut inputs: Vec<DeviceTensor>| {
            let [base, exponent]: [Tensor<MAX_RANK>; 2] =
                [(); 2].map(|()| inputs.remove(0).into_tensor());
            let magnitude = match inputs.pop() {
                Some(emulated) => emulated.into_tensor(),
                None if is_shader => base.clone().abs().powf(exponent.clone()),
                None => return DeviceTensor::Float(base.powf(exponent)),
            };
            DeviceTensor::Float(apply_special_cases([base, exponent, magnitude]))
        };
        let inputs: Vec<_> = inputs.iter().collect();
        Self::dispatch(&inputs, (shape, self.dtype), context, run_on_host, run_on_device)
    }

    /// Both arrays must be i32, or both i64. The result wraps, and is truncated toward zero.
    pub fn compute_integer_power(&self, exponent: &Self, context: &Context) -> Result<Self> {
        let shape = broadcast_shapes(&self.shape, &exponent.shape)?;
        let [base, exponent] = [self, exponent].map(|array| array.expand(shape.clone(), context));
        let run_on_host = |_: &[usize], inputs: Vec<Vec<Number>>| {
            let raise = |(base, exponent): (&Number, &Number)| {
                let (base, exponent) = (base.to_i128(), exponent.to_i128());
                let is_fraction = exponent < 0 && base.abs() != 1;
                Number::Int(if is_fraction {
                    0
                } else {
                    base.wrapping_pow(exponent.unsigned_abs() as u32)
                })
            };
            inputs[0].iter().zip(&inputs[1]).map(raise).collect()
        };
        let run_on_device = |_: &[usize], mut inputs: Vec<DeviceTensor>| {
            let [base, exponent]: [Tensor<MAX_RANK, Int>; 2] =
                [(); 2].map(|()| inputs.remove(0).into_tensor());
            let is_fraction =
                exponent.clone().lower_elem(0).bool_and(base.clone().abs().not_equal_elem(1));
            DeviceTensor::Int(base.powi(exponent.abs()).mask_fill(is_fraction, 0))
        };
        let inputs = [&base?, &exponent?];
        Self::dispatch(&inputs, (shape, self.dtype), context, run_on_host, run_on_device)
    }
}
