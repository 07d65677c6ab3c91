//! The elementwise primitives with one input.

use std::f64::consts::{FRAC_1_PI, PI};

use burn::tensor::activation::sigmoid;
use burn::tensor::{DType, Float, Tensor, TensorData};
use burn_imgproc::extension::is_wgpu;

use super::base::Array;
use super::device::DeviceTensor;
use super::operators::{Binary, Unary};
use super::shape::MAX_RANK;
use crate::context::Context;
use crate::error::Result;

/// In f64, `exp` is 0 at the first bound and infinite at the second.
const EXP_INPUT_RANGE: [f64; 2] = [-746.0, 710.0];

/// The degree of the Taylor series of `exp` on `0..1`. The next term, 1 / 19!, is below 2^-56.
const EXP_SERIES_DEGREE: u32 = 18;

/// The terms of the series of `sin` on `-π/2..π/2`, and of `atan` on `-0.2..0.2`. The next term of
/// each is below 2^-56 of the first.
const ODD_SERIES_TERM_COUNT: u32 = 12;

/// The first 26 bits of π.
const PI_HIGH: f64 = f64::from_bits(PI.to_bits() & (u64::MAX << 27));

/// Parts whose sum is π. The first two have exact products with the integers up to 2^25.
const PI_PARTS: [f64; 3] = [PI_HIGH, PI - PI_HIGH, 1.224_646_799_147_353_2e-16];

/// In f64, `atan` is π/2 from here on. The square of this value does not overflow.
const MAX_ATAN_INPUT: f64 = 1e18;

fn compute_factorial(number: u32) -> f64 {
    (1..=number).map(f64::from).product()
}

fn apply_to_floats(op: Unary, tensor: Tensor<MAX_RANK>) -> Tensor<MAX_RANK> {
    match op {
        Unary::Neg => tensor.neg(),
        Unary::Abs => tensor.abs(),
        Unary::Round => tensor.round(),
        Unary::Floor => tensor.floor(),
        Unary::Ceil => tensor.ceil(),
        // On WGSL, Burn's sigmoid maps NaN to zero.
        Unary::Sigmoid => sigmoid(tensor.clone()).mask_where(tensor.clone().is_nan(), tensor),
        // So does the `atan` of Mesa's drivers.
        Unary::Atan => tensor.clone().atan().mask_where(tensor.clone().is_nan(), tensor),
        Unary::Sqrt => tensor.sqrt(),
        Unary::Exp => tensor.exp(),
        Unary::Log => tensor.log(),
        Unary::Sin => tensor.sin(),
        Unary::Cos => tensor.cos(),
    }
}

impl Array {
    pub fn check_float(&self) -> Result<()> {
        let name = self.dtype.name();
        ensure!(self.dtype.is_float(), "the input has dtype {name}; expected a float dtype");
        Ok(())
    }

    pub fn check_numeric(&self) -> Result<()> {
        ensure!(!self.dtype.is_bool(), "the input has dtype Bool; expected a numeric dtype");
        Ok(())
    }

    pub fn apply_unary(&self, op: Unary, context: &Context) -> Result<Self> {
        match op {
            Unary::Abs if self.dtype.is_uint() => return Ok(self.clone()),
            Unary::Abs | Unary::Neg if self.dtype.is_int() => {}
            _ => self.check_float()?,
        }
        if self.dtype == DType::F64 && !self.is_small_on_host() {
            match op {
                // On a GPU, Burn's sigmoid computes in f32.
                Unary::Sigmoid => return self.compute_f64_sigmoid(context),
                _ if !is_wgpu(&context.device) => {}
                // wgpu compiles these functions for f64, but drivers implement them only for f32.
                Unary::Exp => return self.emulate_f64_exp(context),
                Unary::Log => return self.emulate_f64_log(context),
                Unary::Sin => return self.emulate_f64_sin(0.0, context),
                Unary::Cos => return self.emulate_f64_sin(0.5, context),
                Unary::Atan => return self.emulate_f64_atan(context),
                _ => {}
            }
        }
        Self::dispatch(
            &[self],
            (self.shape.clone(), self.dtype),
            context,
            |_, inputs| inputs[0].iter().map(|&number| op.apply_on_host(number)).collect(),
            |_, mut inputs| match inputs.remove(0) {
                DeviceTensor::Int(tensor) => {
                    let output = if op == Unary::Neg { tensor.neg() } else { tensor.abs() };
                    DeviceTensor::Int(output).wrap_to_range(self.dtype)
                }
                floats => DeviceTensor::Float(apply_to_floats(op, floats.into_tensor::<Float>())),
            },
        )
    }

    /// Limits the values to `minimum..=maximum`. NaN is preserved.
    pub fn clamp(&self, [minimum, maximum]: [f64; 2], context: &Context) -> Result<Self> {
        self.apply_scalar(Binary::Max, minimum, context)?.apply_scalar(
            Binary::Min,
            maximum,
            context,
        )
    }

    /// Evaluates a polynomial by Horner's method. `coefficients` start at the constant term.
    fn evaluate_polynomial(&self, coefficients: &[f64], context: &Context) -> Result<Self> {
        let (&leading, others) = coefficients.split_last().expect("there is a coefficient");
        others.iter().rev().try_fold(Self::from_scalar(self.dtype, leading), |sum, &coefficient| {
            sum.apply_binary(Binary::Mul, self, context)?.apply_scalar(
                Binary::Add,
                coefficient,
                context,
            )
        })
    }

    /// Multiplies a table entry for the integer part by a Taylor series for the fractional part.
    fn emulate_f64_exp(&self, context: &Context) -> Result<Self> {
        let [minimum, maximum] = EXP_INPUT_RANGE;
        let input = self.clamp(EXP_INPUT_RANGE, context)?;
        let integer_part = input.apply_unary(Unary::Floor, context)?;
        let fraction = input.apply_binary(Binary::Sub, &integer_part, context)?;
        let coefficients: Vec<_> =
            (0..=EXP_SERIES_DEGREE).map(|degree| 1.0 / compute_factorial(degree)).collect();
        let series = fraction.evaluate_polynomial(&coefficients, context)?;

        let table: Vec<_> =
            (minimum as i32..=maximum as i32).map(|power| f64::from(power).exp()).collect();
        let table_len = table.len();
        // NaN converts to an arbitrary index, so the indices are clamped too.
        let indices = (integer_part.apply_scalar(Binary::Sub, minimum, context)?)
            .cast(DType::I32, context)?
            .clamp([0.0, maximum - minimum], context)?;
        Self::from_data(TensorData::new(table, [table_len]))
            .select(0, &indices, context)?
            .reshape(self.shape.clone(), context)?
            .apply_binary(Binary::Mul, &series, context)
    }

    /// Refines an f32 estimate: `log(x) = estimate + log(1 + d)` for `d = x / exp(estimate) - 1`.
    fn emulate_f64_log(&self, context: &Context) -> Result<Self> {
        // The 16th root of any finite f64 is within the range of f32.
        let root =
            (0..4).try_fold(self.clone(), |root, _| root.apply_unary(Unary::Sqrt, context))?;
        let estimate = (root.cast(DType::F32, context)?.apply_unary(Unary::Log, context)?)
            .cast(DType::F64, context)?
            .apply_scalar(Binary::Mul, 16.0, context)?;
        // `exp(-estimate)` overflows for a subnormal input, so its root is applied twice.
        let factor = estimate.apply_scalar(Binary::Mul, -0.5, context)?.emulate_f64_exp(context)?;
        let correction = (self.apply_binary(Binary::Mul, &factor, context)?)
            .apply_binary(Binary::Mul, &factor, context)?
            .apply_scalar(Binary::Sub, 1.0, context)?
            .evaluate_polynomial(&[0.0, 1.0, -1.0 / 2.0, 1.0 / 3.0, -1.0 / 4.0], context)?;
        let refined = estimate.apply_binary(Binary::Add, &correction, context)?;
        estimate.test_finite(context)?.select_where(&refined, &estimate, context)
    }

    /// Evaluates `x - x³ / get_divisor(3) + x⁵ / get_divisor(5) - ...`.
    fn evaluate_odd_series(&self, get_divisor: fn(u32) -> f64, context: &Context) -> Result<Self> {
        let coefficients: Vec<_> = (0..ODD_SERIES_TERM_COUNT)
            .map(|term| (-1f64).powi(term as i32) / get_divisor(2 * term + 1))
            .collect();
        (self.apply_binary(Binary::Mul, self, context)?)
            .evaluate_polynomial(&coefficients, context)?
            .apply_binary(Binary::Mul, self, context)
    }

    /// Computes `sin(x + phase * π)` by a Cody-Waite reduction and a Taylor series.
    fn emulate_f64_sin(&self, phase: f64, context: &Context) -> Result<Self> {
        let floor_affine = |input: &Self, gain: f64, bias: f64| {
            input.evaluate_polynomial(&[bias, gain], context)?.apply_unary(Unary::Floor, context)
        };
        let half_turns = floor_affine(self, FRAC_1_PI, phase + 0.5)?;
        let multiple = half_turns.apply_scalar(Binary::Sub, phase, context)?;
        let reduced = PI_PARTS.into_iter().try_fold(self.clone(), |angle, part| {
            let product = multiple.apply_scalar(Binary::Mul, part, context)?;
            // The clamp keeps the compiler from adding the parts first. It also keeps the inexact
            // result for a huge input within the range of the series.
            angle.apply_binary(Binary::Sub, &product, context)?.clamp([-3.0, 3.0], context)
        })?;
        let sign =
            (floor_affine(&half_turns, 0.5, 0.0)?.apply_scalar(Binary::Mul, -2.0, context)?)
                .apply_binary(Binary::Add, &half_turns, context)?
                .evaluate_polynomial(&[1.0, -2.0], context)?;
        reduced.evaluate_odd_series(compute_factorial, context)?.apply_binary(
            Binary::Mul,
            &sign,
            context,
        )
    }

    /// Halves the angle three times, with `tan(a / 2) = t / (1 + sqrt(1 + t²))` for `t = tan(a)`.
    fn emulate_f64_atan(&self, context: &Context) -> Result<Self> {
        let mut tangent = self.clamp([-MAX_ATAN_INPUT, MAX_ATAN_INPUT], context)?;
        for _ in 0..3 {
            let divisor = (tangent.evaluate_polynomial(&[1.0, 0.0, 1.0], context)?)
                .apply_unary(Unary::Sqrt, context)?
                .apply_scalar(Binary::Add, 1.0, context)?;
            tangent = tangent.apply_binary(Binary::Div, &divisor, context)?;
        }
        tangent.evaluate_odd_series(f64::from, context)?.apply_scalar(Binary::Mul, 8.0, context)
    }

    fn compute_f64_sigmoid(&self, context: &Context) -> Result<Self> {
        let exponential =
            self.apply_unary(Unary::Neg, context)?.apply_unary(Unary::Exp, context)?;
        let denominator = exponential.apply_scalar(Binary::Add, 1.0, context)?;
        Self::from_scalar(DType::F64, 1.0).apply_binary(Binary::Div, &denominator, context)
    }

    /// Returns a boolean array that is false for NaN and for infinities.
    pub fn test_finite(&self, context: &Context) -> Result<Self> {
        self.apply_unary(Unary::Abs, context)?.apply_scalar(Binary::Less, f64::INFINITY, context)
    }
}
