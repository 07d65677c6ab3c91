//! The elementwise and reduction operators, and their definitions on the host.

use burn::tensor::DType;

use super::number::{Number, get_integer_range};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Neg,
    Abs,
    Round,
    Floor,
    Ceil,
    Sigmoid,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Atan,
}

impl Unary {
    pub(super) fn apply_on_host(self, number: Number) -> Number {
        let value = number.to_f64();
        match (self, number) {
            (Self::Neg, Number::Int(value)) => (-value).into(),
            (Self::Abs, Number::Int(value)) => value.abs().into(),
            (Self::Neg, _) => (-value).into(),
            (Self::Abs, _) => value.abs().into(),
            (Self::Round, _) => value.round_ties_even().into(),
            (Self::Floor, _) => value.floor().into(),
            (Self::Ceil, _) => value.ceil().into(),
            (Self::Sigmoid, _) => (1.0 / (1.0 + (-value).exp())).into(),
            (Self::Sqrt, _) => value.sqrt().into(),
            (Self::Exp, _) => value.exp().into(),
            (Self::Log, _) => value.ln().into(),
            (Self::Sin, _) => value.sin().into(),
            (Self::Cos, _) => value.cos().into(),
            (Self::Atan, _) => value.atan().into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// The remainder of a truncated division. It has the sign of the dividend.
    Rem,
    Min,
    Max,
    Equal,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
}

impl Binary {
    pub(super) fn is_comparison(self) -> bool {
        use Binary::*;
        matches!(self, Equal | Greater | GreaterOrEqual | Less | LessOrEqual)
    }

    /// An integer divisor must not be zero.
    pub(super) fn apply_on_host(self, left: Number, right: Number) -> Number {
        match (left, right) {
            (Number::Int(left), Number::Int(right)) => self.apply_to_integers(left, right).into(),
            _ => self.apply_to_floats(left.to_f64(), right.to_f64()).into(),
        }
    }

    fn apply_to_integers(self, left: i128, right: i128) -> i128 {
        match self {
            Self::Add => left.wrapping_add(right),
            Self::Sub => left.wrapping_sub(right),
            Self::Mul => left.wrapping_mul(right),
            Self::Div => left / right,
            Self::Rem => left % right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            _ => self.compare(left, right).into(),
        }
    }

    pub(super) fn apply_to_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Sub => left - right,
            Self::Mul => left * right,
            Self::Div => left / right,
            Self::Rem => left % right,
            Self::Min | Self::Max if left.is_nan() || right.is_nan() => f64::NAN,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            _ => self.compare(left, right).into(),
        }
    }

    fn compare<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Equal => left == right,
            Self::Greater => left > right,
            Self::GreaterOrEqual => left >= right,
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            _ => unreachable!("{self:?} is not a comparison"),
        }
    }
}

/// A reduction by one associative operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    Sum,
    Product,
    Min,
    Max,
}

impl Fold {
    pub(super) fn to_binary(self) -> Binary {
        match self {
            Self::Sum => Binary::Add,
            Self::Product => Binary::Mul,
            Self::Min => Binary::Min,
            Self::Max => Binary::Max,
        }
    }

    /// The result for an empty input.
    pub fn get_identity(self, dtype: DType) -> Number {
        let [minimum, maximum] = match dtype.is_float() {
            true => [f64::NEG_INFINITY, f64::INFINITY].map(Number::Float),
            false => get_integer_range(dtype).map(Number::Int),
        };
        match self {
            Self::Sum => Number::ZERO,
            Self::Product => Number::Int(1),
            Self::Min => maximum,
            Self::Max => minimum,
        }
    }
}
