//! The definitions of the `Reduce` ops, for floats and for integers.
//!
//! As in ONNX Runtime, an integer reduction cannot overflow internally. Its result is truncated
//! toward zero, and saturates at the limits of the dtype.

use burn::tensor::DType;
use burn_imgproc::extension::supports_dtype;

use crate::array::{
    Array, Binary, Fold, Number, Unary, get_integer_range, get_storage_dtype, widen_dtype,
};
use crate::context::Context;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Fold(Fold),
    Mean,
    L1,
    L2,
    SumSquare,
    LogSum,
    LogSumExp,
}

/// Converts f16 and bf16 to f32, for computations with several steps.
pub fn widen_to_f32(input: &Array, context: &Context) -> Result<Array> {
    input.cast(widen_dtype(input.dtype), context)
}

fn compute_log_sum_exp(input: &Array, axes: &[usize], context: &Context) -> Result<Array> {
    let maximum = input.fold(Fold::Max, axes, context)?;
    let zero = Array::from_scalar(input.dtype, Number::ZERO);
    let shift = maximum.test_finite(context)?.select_where(&maximum, &zero, context)?;
    (input.apply_binary(Binary::Sub, &shift, context)?.apply_unary(Unary::Exp, context)?)
        .fold(Fold::Sum, axes, context)?
        .apply_unary(Unary::Log, context)?
        .apply_binary(Binary::Add, &shift, context)
}

/// Converts f64 to the integer `dtype`, with saturation. NaN becomes the minimum.
fn cast_saturating(input: &Array, dtype: DType, context: &Context) -> Result<Array> {
    let [minimum, maximum] = get_integer_range(dtype);
    let exceeds_minimum = input.apply_scalar(Binary::Greater, minimum, context)?;
    let reaches_maximum = input.apply_scalar(Binary::GreaterOrEqual, maximum, context)?;
    let truncated = input.cast(dtype, context)?;
    let [minimum, maximum] = [minimum, maximum].map(|bound| Array::from_scalar(dtype, bound));
    let bounded_below = exceeds_minimum.select_where(&truncated, &minimum, context)?;
    reaches_maximum.select_where(&maximum, &bounded_below, context)
}

impl Reduction {
    /// Reduces `axes`, which remain with length 1.
    pub fn apply(self, input: &Array, axes: &[usize], context: &Context) -> Result<Array> {
        let dtype = input.dtype;
        if dtype.is_float() || matches!(self, Self::Fold(Fold::Min | Fold::Max)) {
            return self.apply_in_input_dtype(input, axes, context)?.cast(dtype, context);
        }
        input.check_numeric()?;
        let has_f64 = supports_dtype(&context.device, DType::F64);
        let is_polynomial = matches!(self, Self::Fold(_) | Self::L1 | Self::SumSquare);
        let supports_device = (is_polynomial || has_f64)
            && get_storage_dtype(dtype, &context.device)
                .is_ok_and(|storage_dtype| storage_dtype.size() >= dtype.size());
        if input.is_small_on_host() || !supports_device {
            let [minimum, maximum] = get_integer_range(dtype);
            return input.reduce_on_host(axes, dtype, context, |group| {
                self.apply_to_integers(group).clamp(minimum, maximum).into()
            });
        }
        let floats = input.cast(if has_f64 { DType::F64 } else { DType::F32 }, context)?;
        let estimate = self.apply_in_input_dtype(&floats, axes, context)?;
        if is_polynomial {
            saturate_overflow(&self.apply_in_input_dtype(input, axes, context)?, &estimate, context)
        } else {
            cast_saturating(&estimate, dtype, context)
        }
    }

    /// Integers wrap, and support only sums and products. The result for f16 and bf16 may be f32.
    fn apply_in_input_dtype(
        self,
        input: &Array,
        axes: &[usize],
        context: &Context,
    ) -> Result<Array> {
        let compute_sum = |terms: &Array| terms.fold(Fold::Sum, axes, context);
        let compute_sum_square = || {
            let input = widen_to_f32(input, context)?;
            compute_sum(&input.apply_binary(Binary::Mul, &input, context)?)
        };
        match self {
            Self::Fold(fold) => input.fold(fold, axes, context),
            Self::Mean => input.compute_mean(axes, context),
            Self::L1 => compute_sum(&input.apply_unary(Unary::Abs, context)?),
            Self::L2 => compute_sum_square()?.apply_unary(Unary::Sqrt, context),
            Self::SumSquare => compute_sum_square(),
            Self::LogSum => compute_sum(input)?.apply_unary(Unary::Log, context),
            Self::LogSumExp => compute_log_sum_exp(&widen_to_f32(input, context)?, axes, context),
        }
    }

    /// The definition on the host, for the inputs of one output element.
    fn apply_to_integers(self, group: &[Number]) -> i128 {
        let integers = group.iter().map(|number| number.to_i128());
        let floats = group.iter().map(|number| number.to_f64());
        let truncate = |value: f64| if value.is_nan() { i128::MIN } else { value as i128 };
        match self {
            Self::Fold(Fold::Sum) => integers.sum(),
            Self::Fold(Fold::Product) => integers.fold(1, i128::saturating_mul),
            Self::Fold(Fold::Min | Fold::Max) => unreachable!("an extremum cannot overflow"),
            Self::L1 => integers.map(i128::abs).sum(),
            Self::SumSquare => {
                integers.map(|value| value.saturating_mul(value)).fold(0, i128::saturating_add)
            }
            Self::Mean => truncate(floats.sum::<f64>() / group.len().max(1) as f64),
            Self::L2 => truncate(floats.map(|value| value * value).sum::<f64>().sqrt()),
            Self::LogSum => truncate(floats.sum::<f64>().ln()),
            Self::LogSumExp => {
                let maximum = floats.clone().fold(f64::NEG_INFINITY, f64::max);
                truncate(maximum + floats.map(|value| (value - maximum).exp()).sum::<f64>().ln())
            }
        }
    }
}

/// Saturates the elements of `wrapped` that overflowed.
///
/// Integer sums and products are exact modulo the range of the dtype. An element has therefore
/// overflowed if it differs from the float `estimate` by more than half of that range.
fn saturate_overflow(wrapped: &Array, estimate: &Array, context: &Context) -> Result<Array> {
    let [minimum, maximum] = get_integer_range(wrapped.dtype);
    let has_overflowed = estimate
        .apply_binary(Binary::Sub, &wrapped.cast(estimate.dtype, context)?, context)?
        .apply_unary(Unary::Abs, context)?
        .apply_scalar(Binary::Greater, (maximum - minimum) / 2, context)?;
    let [minimum, maximum] =
        [minimum, maximum].map(|bound| Array::from_scalar(wrapped.dtype, bound));
    let is_negative = estimate.apply_scalar(Binary::Less, Number::ZERO, context)?;
    let saturated = is_negative.select_where(&minimum, &maximum, context)?;
    has_overflowed.select_where(&saturated, wrapped, context)
}
