use burn::tensor::DType;

use super::common::{Inputs, Op, create_op};
use super::reduction::widen_to_f32;
use crate::array::{Array, Binary, Number, Unary};
use crate::context::Context;
use crate::error::Result;
use crate::proto::{NodeReader, decode_dtype};
use burn_imgproc::extension::supports_dtype;

pub fn build_unary(node: &mut NodeReader, op: Unary) -> Op {
    node.require_input_count(1..=1);
    create_op(move |inputs, context| inputs.get_array(0)?.apply_unary(op, context))
}

pub fn build_binary(node: &mut NodeReader, op: Binary) -> Op {
    let is_variadic = matches!(op, Binary::Min | Binary::Max);
    node.require_input_count(if is_variadic { 1..=usize::MAX } else { 2..=2 });
    create_op(move |inputs, context| {
        (1..inputs.0.len()).try_fold(inputs.get_array(0)?.clone(), |result, index| {
            result.apply_binary(op, inputs.get_array(index)?, context)
        })
    })
}

pub fn build_mod(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    let truncates = node.read_bool("fmod", false);
    create_op(move |inputs, context| {
        let (dividend, divisor) = (inputs.get_array(0)?, inputs.get_array(1)?);
        dividend.check_same_dtype(divisor)?;
        let dtype = dividend.dtype;
        // A GPU computes `a - b * floor(a / b)`, which is exact only in a wider dtype.
        let wide_dtype = match dtype {
            DType::F16 | DType::BF16 | DType::F32
                if supports_dtype(&context.device, DType::F64) =>
            {
                DType::F64
            }
            DType::F16 | DType::BF16 => DType::F32,
            _ => dtype,
        };
        let divisor = divisor.cast(wide_dtype, context)?;
        let remainder =
            dividend.cast(wide_dtype, context)?.apply_binary(Binary::Rem, &divisor, context)?;
        match truncates || dtype.is_uint() {
            true => remainder.cast(dtype, context),
            false => to_floored_remainder(&remainder, &divisor, context)?.cast(dtype, context),
        }
    })
}

/// Converts the remainder of a truncated division to one with the sign of `divisor`.
fn to_floored_remainder(remainder: &Array, divisor: &Array, context: &Context) -> Result<Array> {
    let compare_with_zero = |array: &Array, op| array.apply_scalar(op, Number::ZERO, context);
    let has_opposite_sign = compare_with_zero(divisor, Binary::Less)?.select_where(
        &compare_with_zero(remainder, Binary::Greater)?,
        &compare_with_zero(remainder, Binary::Less)?,
        context,
    )?;
    let shifted = remainder.apply_binary(Binary::Add, divisor, context)?;
    has_opposite_sign.select_where(&shifted, remainder, context)
}

pub fn build_cast(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    // These two attributes apply only to the 8-bit floats, which are not supported.
    node.read_int("saturate");
    node.read_enum("round_mode", &[("up", ()), ("down", ()), ("nearest", ())]);
    let dtype = decode_dtype(node.read_int("to").unwrap_or_default());
    let dtype = node.record_error(dtype).unwrap_or(DType::F32);
    create_op(move |inputs, context| inputs.get_array(0)?.cast(dtype, context))
}

pub fn build_clip(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=3);
    let attribute_bounds =
        ["min", "max"].map(|name| (node.opset < 11).then(|| node.read_float(name)).flatten());
    create_op(move |inputs, context| {
        let mut result = inputs.get_array(0)?.clone();
        for (index, op) in [Binary::Max, Binary::Min].into_iter().enumerate() {
            if let Some(bound) = attribute_bounds[index] {
                result = result.apply_scalar(op, bound, context)?;
            } else if let Some(bound) = inputs.get_optional_array(1 + index)? {
                result = result.apply_binary(op, bound, context)?;
            }
        }
        Ok(result)
    })
}

pub fn build_where(node: &mut NodeReader) -> Op {
    node.require_input_count(3..=3);
    create_op(|inputs, context| {
        inputs.get_array(0)?.select_where(inputs.get_array(1)?, inputs.get_array(2)?, context)
    })
}

pub fn build_relu(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    create_op(|inputs, context| {
        let input = inputs.get_array(0)?;
        input.check_numeric()?;
        input.apply_scalar(Binary::Max, Number::ZERO, context)
    })
}

fn get_boolean_input<'a>(inputs: &'a Inputs, index: usize) -> Result<&'a Array> {
    let input = inputs.get_array(index)?;
    ensure!(input.dtype.is_bool(), "input {index} has dtype {}; expected Bool", input.dtype.name());
    Ok(input)
}

pub fn build_not(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    create_op(|inputs, context| {
        get_boolean_input(inputs, 0)?.apply_scalar(Binary::Equal, false, context)
    })
}

/// For booleans, `Mul` is `And`, and `Add` is `Or`.
pub fn build_logical(node: &mut NodeReader, op: Binary) -> Op {
    node.require_input_count(2..=2);
    create_op(move |inputs, context| {
        get_boolean_input(inputs, 0)?.apply_binary(op, get_boolean_input(inputs, 1)?, context)
    })
}

pub fn build_pow(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    create_op(|inputs, context| {
        let (base, exponent) = (inputs.get_array(0)?, inputs.get_array(1)?);
        exponent.check_numeric()?;
        let dtype = base.dtype;
        let power = match dtype {
            _ if dtype.is_float() => {
                let base = widen_to_f32(base, context)?;
                base.compute_float_power(&exponent.cast(base.dtype, context)?, context)?
            }
            DType::I32 | DType::I64 if exponent.dtype.is_float() => {
                raise_integer_to_float(base, exponent, context)?
            }
            DType::I32 | DType::I64 => {
                base.compute_integer_power(&exponent.cast(dtype, context)?, context)?
            }
            _ => {
                return Err(error!("`X` has dtype {}; expected a float, i32 or i64", dtype.name()));
            }
        };
        power.cast(dtype, context)
    })
}

/// Returns floats. A power that differs from an integer only by the rounding error of a GPU becomes
/// that integer, so that truncation does not turn the root of 9 into 2.
fn raise_integer_to_float(base: &Array, exponent: &Array, context: &Context) -> Result<Array> {
    // A power has a relative error of up to about `log(power)` units in the last place.
    let (dtype, tolerance) = match supports_dtype(&context.device, DType::F64) {
        true => (DType::F64, 64.0 * f64::EPSILON),
        false => (DType::F32, 32.0 * f64::from(f32::EPSILON)),
    };
    let power =
        base.cast(dtype, context)?.compute_float_power(&exponent.cast(dtype, context)?, context)?;
    let nearest = power.apply_unary(Unary::Round, context)?;
    let [distance, max_distance] = [
        power.apply_binary(Binary::Sub, &nearest, context),
        power.apply_scalar(Binary::Mul, tolerance, context),
    ]
    .map(|array| array?.apply_unary(Unary::Abs, context));
    (distance?.apply_binary(Binary::LessOrEqual, &max_distance?, context)?)
        .select_where(&nearest, &power, context)
}
