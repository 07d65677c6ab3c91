//! Casts, and the elementwise primitives with two or three inputs.

use burn::tensor::kind::Ordered;
use burn::tensor::{Bool, DType, Int, Tensor};
use burn_imgproc::extension::{is_wgpu, supports_dtype};

use super::base::Array;
use super::device::{DeviceTensor, get_storage_dtype};
use super::number::{BOOL, Number};
use super::operators::Binary;
use super::shape::{MAX_RANK, broadcast_shapes, broadcast_values, pad_shape};
use crate::context::Context;
use crate::error::Result;

/// A shader may divide with an error of 2.5 ULP, so that 41 / 41 is below 1. The quotient in f64
/// rounds to the correct f32.
fn widen_for_division(tensor: Tensor<MAX_RANK>) -> Tensor<MAX_RANK> {
    let device = tensor.device();
    if tensor.dtype() == DType::F32 && is_wgpu(&device) && supports_dtype(&device, DType::F64) {
        tensor.cast(DType::F64)
    } else {
        tensor
    }
}

/// A scalar operand needs no upload, and Burn fuses and vectorizes the op.
fn apply_with_scalar(op: Binary, left: Tensor<MAX_RANK>, right: f64) -> DeviceTensor {
    use DeviceTensor::{Bool, Float};
    match op {
        Binary::Add => Float(left + right),
        Binary::Sub => Float(left - right),
        Binary::Mul => Float(left * right),
        Binary::Div => {
            let dtype = left.dtype();
            Float((widen_for_division(left) / right).cast(dtype))
        }
        Binary::Rem => unreachable!("the remainder has no scalar form"),
        Binary::Min => Float(left.clone().mask_fill(left.greater_elem(right), right)),
        Binary::Max => Float(left.clone().mask_fill(left.lower_elem(right), right)),
        Binary::Equal => Bool(left.equal_elem(right)),
        Binary::Greater => Bool(left.greater_elem(right)),
        Binary::GreaterOrEqual => Bool(left.greater_equal_elem(right)),
        Binary::Less => Bool(left.lower_elem(right)),
        Binary::LessOrEqual => Bool(left.lower_equal_elem(right)),
    }
}

fn apply_to_tensors<K: Ordered>(
    op: Binary,
    left: Tensor<MAX_RANK, K>,
    right: Tensor<MAX_RANK, K>,
    wrap: fn(Tensor<MAX_RANK, K>) -> DeviceTensor,
) -> DeviceTensor {
    // Burn's minimum and maximum may drop a NaN.
    let select = |takes_right: Tensor<MAX_RANK, Bool>,
                  left: Tensor<MAX_RANK, K>,
                  right: Tensor<MAX_RANK, K>| {
        let takes_right = match wrap(right.clone()) {
            DeviceTensor::Float(floats) => takes_right.bool_or(floats.is_nan()),
            _ => takes_right,
        };
        wrap(left.mask_where(takes_right, right))
    };
    match op {
        Binary::Add => wrap(left + right),
        Binary::Sub => wrap(left - right),
        Binary::Mul => wrap(left * right),
        Binary::Div => wrap(left / right),
        Binary::Rem => unreachable!("the remainder depends on the kind of tensor"),
        Binary::Min => select(right.clone().lower(left.clone()), left, right),
        Binary::Max => select(right.clone().greater(left.clone()), left, right),
        Binary::Equal => DeviceTensor::Bool(left.equal(right)),
        Binary::Greater => DeviceTensor::Bool(left.greater(right)),
        Binary::GreaterOrEqual => DeviceTensor::Bool(left.greater_equal(right)),
        Binary::Less => DeviceTensor::Bool(left.lower(right)),
        Binary::LessOrEqual => DeviceTensor::Bool(left.lower_equal(right)),
    }
}

/// Burn's remainder has the sign of the divisor, so it is applied to the magnitudes.
fn compute_float_remainder(left: Tensor<MAX_RANK>, right: Tensor<MAX_RANK>) -> Tensor<MAX_RANK> {
    let (dividend, divisor) = (left.clone().abs(), right.abs());
    let magnitude = dividend.clone().remainder(divisor.clone());
    let remainder = magnitude.clone().mask_where(left.clone().lower_elem(0.0), magnitude.neg());
    // A GPU multiplies the divisor by the quotient, which gives NaN for an infinite divisor.
    remainder.mask_where(dividend.lower(divisor), left)
}

/// Flex panics on a division by 0, and on `i64::MIN / -1`, so neither reaches the device.
fn divide_integers(
    op: Binary,
    left: Tensor<MAX_RANK, Int>,
    right: Tensor<MAX_RANK, Int>,
) -> Tensor<MAX_RANK, Int> {
    let divisor = right.clone().mask_fill(right.clone().equal_elem(0), 1);
    let quotient = if divisor.dtype() == DType::I64 {
        let is_minus_one = right.equal_elem(-1);
        let quotient = left.clone() / divisor.clone().mask_fill(is_minus_one.clone(), 1);
        quotient.mask_where(is_minus_one, left.clone().neg())
    } else {
        left.clone() / divisor.clone()
    };
    if op == Binary::Div { quotient } else { left - quotient * divisor }
}

fn apply_on_device(op: Binary, shape: &[usize], mut inputs: Vec<DeviceTensor>) -> DeviceTensor {
    // Arithmetic broadcasts implicitly, and so remains one fused kernel. `mask_where` does not.
    let uses_mask = matches!(op, Binary::Min | Binary::Max | Binary::Rem)
        || (op == Binary::Div && inputs[0].dtype() == DType::I64);
    let [left, right] =
        [(); 2].map(|()| if uses_mask { inputs.remove(0).expand(shape) } else { inputs.remove(0) });
    match (left, op) {
        (DeviceTensor::Float(left), Binary::Rem) => {
            DeviceTensor::Float(compute_float_remainder(left, right.into_tensor()))
        }
        (DeviceTensor::Float(left), Binary::Div) => {
            let dtype = left.dtype();
            let quotient = widen_for_division(left) / widen_for_division(right.into_tensor());
            DeviceTensor::Float(quotient.cast(dtype))
        }
        (DeviceTensor::Float(left), _) => {
            apply_to_tensors(op, left, right.into_tensor(), DeviceTensor::Float)
        }
        (left, Binary::Div | Binary::Rem) => {
            DeviceTensor::Int(divide_integers(op, left.into_tensor(), right.into_tensor()))
        }
        (left, _) => {
            apply_to_tensors(op, left.into_tensor(), right.into_tensor(), DeviceTensor::Int)
        }
    }
}

impl Array {
    pub fn cast(&self, dtype: DType, context: &Context) -> Result<Self> {
        if dtype == self.dtype {
            return Ok(self.clone());
        }
        let is_fusible = matches!(
            (self.dtype, dtype),
            (DType::U8, DType::F32) | (DType::U8 | DType::F32, DType::F16 | DType::BF16)
        );
        let chain = self.get_chain().filter(|_| is_fusible).map(|chain| chain.append_step("Cast"));
        self.defer(chain, (self.shape.clone(), dtype), context, move |input, context| {
            let storage_dtype = match input.is_small_on_host() {
                true => dtype,
                false => get_storage_dtype(dtype, &context.device)?,
            };
            Self::dispatch(
                &[input],
                (input.shape.clone(), dtype),
                context,
                |_, mut inputs| inputs.remove(0),
                |_, mut inputs| inputs.remove(0).cast(storage_dtype).wrap_to_range(dtype),
            )
        })
    }

    /// Applies `op` with a scalar right operand, which is converted to this array's dtype.
    pub fn apply_scalar(
        &self,
        op: Binary,
        right: impl Into<Number>,
        context: &Context,
    ) -> Result<Self> {
        self.apply_binary(op, &Self::from_scalar(self.dtype, right), context)
    }

    pub fn apply_binary(&self, op: Binary, right: &Self, context: &Context) -> Result<Self> {
        self.check_same_dtype(right)?;
        if self.dtype.is_bool() {
            let [left, right] = [self, right].map(|input| input.cast(DType::I32, context));
            return left?.apply_binary(op, &right?, context)?.cast(BOOL, context);
        }
        let is_commutative = matches!(op, Binary::Add | Binary::Mul);
        if is_commutative && self.is_small_on_host() && !right.is_small_on_host() {
            return right.apply_binary(op, self, context);
        }
        let constants: Option<Vec<_>> = right
            .get_host_numbers()
            .map(|numbers| numbers.into_iter().map(Number::to_f64).collect());
        if matches!(op, Binary::Div | Binary::Rem) && !self.dtype.is_float() {
            let has_zero = constants.as_ref().is_some_and(|values| values.contains(&0.0));
            ensure!(!has_zero, "integer division by zero");
        }

        let shape = broadcast_shapes(&self.shape, &right.shape)?;
        let dtype = if op.is_comparison() { BOOL } else { self.dtype };
        let has_scalar_form =
            self.dtype.is_float() && op != Binary::Rem && !self.is_small_on_host();
        let scalar = match constants.as_deref() {
            Some(&[value]) if has_scalar_form && value.is_finite() => Some(value),
            _ => None,
        };
        let fusible_constants = constants.filter(|_| dtype.is_float() && shape == self.shape);
        let chain = fusible_constants.and_then(|values| {
            self.get_chain()?.append_affine(op, &pad_shape(&right.shape, shape.len()), &values)
        });
        let right = right.clone();
        self.defer(chain, (shape.clone(), dtype), context, move |left, context| {
            if let Some(scalar) = scalar {
                Self::check_result_allocation(&[left], (&shape, dtype), context)?;
                let output =
                    apply_with_scalar(op, left.to_storage_tensor(context)?.into_tensor(), scalar);
                return Ok(Self::from_device_tensor(shape.clone(), dtype, output));
            }
            let run_on_host = |shape: &[usize], inputs: Vec<Vec<Number>>| {
                let left = broadcast_values(&inputs[0], &left.shape, shape);
                let right = broadcast_values(&inputs[1], &right.shape, shape);
                left.into_iter().zip(right).map(|(a, b)| op.apply_on_host(a, b)).collect()
            };
            let run_on_device =
                |shape: &[usize], inputs| apply_on_device(op, shape, inputs).wrap_to_range(dtype);
            let output_type = (shape.clone(), dtype);
            Self::dispatch(&[left, &right], output_type, context, run_on_host, run_on_device)
        })
    }

    /// ONNX's `Where`, with this array as the condition.
    pub fn select_where(&self, if_true: &Self, if_false: &Self, context: &Context) -> Result<Self> {
        ensure!(
            self.dtype.is_bool(),
            "the condition has dtype {}; expected Bool",
            self.dtype.name()
        );
        if_true.check_same_dtype(if_false)?;
        let arrays = [self, if_true, if_false];
        let shape =
            broadcast_shapes(&self.shape, &broadcast_shapes(&if_true.shape, &if_false.shape)?)?;
        let run_on_host = |shape: &[usize], inputs: Vec<Vec<Number>>| {
            let [condition, if_true, if_false] = [0, 1, 2]
                .map(|index| broadcast_values(&inputs[index], &arrays[index].shape, shape));
            let select = |index: usize| match condition[index].is_zero() {
                true => if_false[index],
                false => if_true[index],
            };
            (0..condition.len()).map(select).collect()
        };
        let run_on_device = |shape: &[usize], mut inputs: Vec<DeviceTensor>| {
            let [condition, if_true, if_false] = [(); 3].map(|()| inputs.remove(0).expand(shape));
            map_tensor!(if_false, |tensor| tensor
                .mask_where(condition.into_tensor(), if_true.into_tensor()))
        };
        Self::dispatch(&arrays, (shape, if_true.dtype), context, run_on_host, run_on_device)
    }
}
