use serde::{Deserialize, Serialize};

/// The type of a pixel. Each op supports some of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pixel {
    /// A 32-bit float.
    F32,
    /// A 16-bit float.
    F16,
    /// An intensity from 0 to 255.
    Byte,
    /// A boolean, 0 or 1, stored in a byte or a word.
    Bool,
    /// A 16-bit float with the range of f32.
    BF16,
    /// A 64-bit float.
    F64,
    /// An intensity from 0 to 65,535.
    U16,
    /// An intensity from -32,768 to 32,767.
    I16,
    /// A 32-bit label.
    I32,
}

impl Pixel {
    /// Every type.
    pub const ALL: [Self; 9] = {
        use Pixel::*;
        [F32, F16, BF16, F64, Byte, U16, I16, I32, Bool]
    };

    /// The floats whose arithmetic is in f32.
    pub const FLOATS: [Self; 3] = [Self::F32, Self::F16, Self::BF16];

    /// The numeric types whose values are all exact in f32.
    pub const INTENSITIES: [Self; 6] = {
        use Pixel::*;
        [F32, F16, BF16, Byte, U16, I16]
    };

    /// The types that can be summed: the intensities and f64.
    pub const SUMMABLE: [Self; 7] = {
        use Pixel::*;
        [F32, F16, BF16, F64, Byte, U16, I16]
    };

    /// Whether it is a float.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::BF16 | Self::F64)
    }

    /// The number of bits in a value, without the padding that stores a boolean.
    pub fn bit_count(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Byte => 8,
            Self::F16 | Self::BF16 | Self::U16 | Self::I16 => 16,
            Self::F32 | Self::I32 => 32,
            Self::F64 => 64,
        }
    }

    /// The lowest and the highest value. For a float, those are the infinities.
    #[inline]
    pub fn range(self) -> [f64; 2] {
        match self {
            Self::F32 | Self::F16 | Self::BF16 | Self::F64 => [f64::NEG_INFINITY, f64::INFINITY],
            Self::Bool => [0.0, 1.0],
            Self::Byte => [u8::MIN, u8::MAX].map(f64::from),
            Self::U16 => [u16::MIN, u16::MAX].map(f64::from),
            Self::I16 => [i16::MIN, i16::MAX].map(f64::from),
            Self::I32 => [i32::MIN, i32::MAX].map(f64::from),
        }
    }

    /// The name of the dtype, for error messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F64 => "f64",
            Self::Byte => "u8",
            Self::U16 => "u16",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::Bool => "Bool",
        }
    }
}
