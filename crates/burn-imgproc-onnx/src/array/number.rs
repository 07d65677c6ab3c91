//! Scalars on the host, and their conversion to and from `TensorData`.

use burn::tensor::{BoolStore, DType, Element, TensorData};
use half::{bf16, f16};

/// The dtype that the graph sees for every boolean tensor, however a device stores it.
pub const BOOL: DType = DType::Bool(BoolStore::Native);

/// Holds a value of any supported dtype exactly. A boolean is the integer 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Float(f64),
    Int(i128),
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<i128> for Number {
    fn from(value: i128) -> Self {
        Self::Int(value)
    }
}

impl From<bool> for Number {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

impl Number {
    pub const ZERO: Self = Self::Int(0);

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Int(value) => value as f64,
        }
    }

    /// A float is truncated toward zero.
    pub fn to_i128(self) -> i128 {
        match self {
            Self::Float(value) => value as i128,
            Self::Int(value) => value,
        }
    }

    /// A float is truncated and saturates. An integer wraps.
    pub fn to_i64(self) -> i64 {
        match self {
            Self::Float(value) => value as i64,
            Self::Int(value) => value as i64,
        }
    }

    pub fn is_zero(self) -> bool {
        self.to_f64() == 0.0
    }
}

/// f32 for f16 and bf16, which are too coarse for intermediate results, and otherwise `dtype`.
pub fn widen_dtype(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

/// The minimum and the maximum of an integer or boolean `dtype`.
pub fn get_integer_range(dtype: DType) -> [i128; 2] {
    let half_range = 1i128 << (8 * dtype.size() - 1);
    match dtype {
        DType::Bool(_) => [0, 1],
        _ if dtype.is_uint() => [0, 2 * half_range - 1],
        _ => [-half_range, half_range - 1],
    }
}

pub fn decode_numbers(data: &TensorData) -> Vec<Number> {
    let mut numbers = Vec::with_capacity(data.num_elements());
    match data.dtype() {
        _ if data.num_elements() == 0 => {}
        DType::U64 => numbers.extend(data.iter::<u64>().map(|value| Number::Int(value.into()))),
        dtype if dtype.is_float() => numbers.extend(data.iter::<f64>().map(Number::Float)),
        _ => numbers.extend(data.iter::<i64>().map(|value| Number::Int(value.into()))),
    }
    numbers
}

/// Converts as `Cast` does: to a float by rounding, and to an integer by truncating and wrapping.
pub fn encode_numbers(shape: Vec<usize>, dtype: DType, numbers: Vec<Number>) -> TensorData {
    fn encode<E: Element>(
        shape: Vec<usize>,
        numbers: Vec<Number>,
        convert: fn(Number) -> E,
    ) -> TensorData {
        TensorData::new(numbers.iter().copied().map(convert).collect(), shape)
    }
    match dtype {
        DType::F64 => encode(shape, numbers, Number::to_f64),
        DType::F16 => encode(shape, numbers, |number| f16::from_f64(number.to_f64())),
        DType::BF16 => encode(shape, numbers, |number| bf16::from_f64(number.to_f64())),
        DType::I64 => encode(shape, numbers, Number::to_i64),
        DType::I32 => encode(shape, numbers, |number| number.to_i64() as i32),
        DType::I16 => encode(shape, numbers, |number| number.to_i64() as i16),
        DType::I8 => encode(shape, numbers, |number| number.to_i64() as i8),
        DType::U64 => encode(shape, numbers, |number| number.to_i128() as u64),
        DType::U32 => encode(shape, numbers, |number| number.to_i64() as u32),
        DType::U16 => encode(shape, numbers, |number| number.to_i64() as u16),
        DType::U8 => encode(shape, numbers, |number| number.to_i64() as u8),
        DType::Bool(_) => encode(shape, numbers, |number| !number.is_zero()),
        _ => encode(shape, numbers, |number| number.to_f64() as f32),
    }
}
