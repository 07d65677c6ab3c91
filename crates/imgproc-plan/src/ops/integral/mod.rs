//! Integral images (summed-area tables), and the selection of their dtype.

use serde::{Deserialize, Serialize};

use crate::common::error::{Error, Result};
use crate::common::pixel::Pixel;
use crate::common::size::validate_pixel_count;

/// The output dtype of an integral image, with its accumulator type.
///
/// # Example
///
/// ```
/// use burn::{prelude::*, tensor::DType};
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let image = Tensor::<2, Int>::from_data([[200u8, 100]], (&device, DType::U8));
/// let table = Integral::new().sums(Sums::U32).forward(image);
/// assert_eq!(table.into_data(), TensorData::from([[200u32, 300]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias("sdepth", "accumulator", "dtype"))]
#[non_exhaustive]
pub enum Sums {
    /// f64.
    F64,
    /// f32, rounded from f64 sums. In a large image, sums over small boxes lose precision.
    F32,
    /// f32, rounded from double-float sums (pairs of f32). A device without f64 uses this for
    /// [`F32`](Self::F32) too.
    PairedF32,
    /// i32, for an integer image that is too small to overflow it.
    I32,
    /// u32, for an unsigned image that is too small to overflow it.
    U32,
    /// i64.
    I64,
    /// u32 with wrapping overflow, for an unsigned image. The sum of a box is still exact up to 2²⁴
    /// pixels of u8, or 2¹⁶ pixels of u16.
    WrappingU32,
}

/// The element type of an integral image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is the Rust type of its name")]
pub enum OutputType {
    F64,
    F32,
    I32,
    U32,
    I64,
}

impl Sums {
    /// Whether it is for float images.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::PairedF32)
    }

    fn output_type(self) -> OutputType {
        match self {
            Self::F64 => OutputType::F64,
            Self::F32 | Self::PairedF32 => OutputType::F32,
            Self::I32 => OutputType::I32,
            Self::U32 | Self::WrappingU32 => OutputType::U32,
            Self::I64 => OutputType::I64,
        }
    }

    fn allows_sum(self, sum: i64) -> bool {
        match self {
            Self::I32 => i32::try_from(sum).is_ok(),
            Self::U32 => u32::try_from(sum).is_ok(),
            Self::WrappingU32 => sum >= 0,
            _ => true,
        }
    }
}

/// The padding and the dtype of an integral image.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{IntegralOptions, prelude::*};
///
/// # let device = Device::flex();
/// let options = IntegralOptions { padded: true, sums: Some(Sums::F32) };
/// let table = Integral { options }.forward(Tensor::<2>::ones([1, 2], &device));
/// assert_eq!(table.into_data(), TensorData::from([[0f32, 0.0, 0.0], [0.0, 1.0, 2.0]]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IntegralOptions {
    /// Whether the output starts with a row and a column of zeros, as OpenCV's does.
    pub padded: bool,
    /// The output dtype. The default for floats is f64. For integers it is the first of i32, i64 and
    /// u32 that the device supports and that the image cannot overflow.
    pub sums: Option<Sums>,
}

/// Validated options for one image size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct IntegralPlan {
    /// The size of the input.
    pub source: [usize; 2],
    /// Whether the output starts with a row and a column of zeros.
    pub padded: bool,
    /// The output and accumulator types.
    pub sums: Sums,
}

impl IntegralPlan {
    /// The size of the output.
    pub fn size(&self) -> [usize; 2] {
        self.source.map(|side| side + usize::from(self.padded))
    }

    /// The element type of the output.
    pub fn output_type(&self) -> OutputType {
        self.sums.output_type()
    }
}

impl IntegralOptions {
    /// The plan for images of size `source`, on a device whose types `supports_type` accepts.
    ///
    /// # Errors
    ///
    /// - An image has 2³¹ pixels or more.
    /// - `self.sums` is not for `pixel`, could overflow, or is not supported by the device.
    pub fn plan(
        &self,
        source: [usize; 2],
        pixel: Pixel,
        supports_type: impl Fn(OutputType) -> bool,
    ) -> Result<IntegralPlan> {
        validate_pixel_count(source)?;
        // An empty image has the sign of its type too. The bounds of a float type saturate.
        let bounds =
            pixel.range().map(|bound| (bound * (source[0] * source[1]).max(1) as f64) as i64);
        let is_supported = |sums: Sums| supports_type(sums.output_type());
        let is_valid = |sums: Sums| {
            sums.is_float() == pixel.is_float() && bounds.iter().all(|&sum| sums.allows_sum(sum))
        };
        let mut defaults = [Sums::F64, Sums::I32, Sums::I64, Sums::U32].into_iter();
        let sums = match self.sums {
            Some(Sums::F32) if !is_supported(Sums::F64) => Some(Sums::PairedF32),
            Some(sums) => Some(sums),
            None => defaults.find(|&sums| is_valid(sums) && is_supported(sums)),
        };
        let allowed = match sums {
            Some(sums) if sums.is_float() != pixel.is_float() => {
                "a float type for float images, and an integer type for integer images".into()
            }
            Some(sums) if !is_valid(sums) => match bounds {
                [0, max_sum] => format!("a type that holds {max_sum}, or `Sums::WrappingU32`"),
                [min_sum, max_sum] => format!("a type that holds {min_sum} to {max_sum}"),
            },
            Some(sums) if !is_supported(sums) => "a type that the device supports".into(),
            Some(sums) => return Ok(IntegralPlan { source, padded: self.padded, sums }),
            None if pixel.is_float() => "`Sums::F32`, because the device has no f64".into(),
            None if bounds[0] < 0 => {
                "`Sums::I64`, which the device lacks; cast the image to f32".into()
            }
            None => "`Sums::WrappingU32`, because the device has no i64".into(),
        };
        let value = self.sums.map_or("not set".into(), |sums| format!("`Sums::{sums:?}`"));
        Err(Error::new("`sums`", value, allowed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_deserialize_missing_fields_as_defaults() {
        let options: IntegralOptions = serde_json::from_str("{}").unwrap();
        assert_eq!(options, IntegralOptions::default());
    }

    #[test]
    fn plan_without_64_bit_types_rejects_lossy_default() {
        let select_sums = |sums, side: usize, pixel| {
            let supports_type = |elem| !matches!(elem, OutputType::F64 | OutputType::I64);
            let plan =
                IntegralOptions { padded: false, sums }.plan([side; 2], pixel, supports_type);
            plan.ok().map(|plan| plan.sums)
        };
        assert_eq!(select_sums(None, 8, Pixel::F32), None);
        assert_eq!(select_sums(Some(Sums::F64), 8, Pixel::F32), None);
        assert_eq!(select_sums(Some(Sums::F32), 8, Pixel::F16), Some(Sums::PairedF32));
        assert_eq!(select_sums(None, 2901, Pixel::Byte), Some(Sums::I32));
        assert_eq!(select_sums(None, 2902, Pixel::Byte), Some(Sums::U32));
        assert_eq!(select_sums(None, 4105, Pixel::Byte), None);
        let wrapping = Some(Sums::WrappingU32);
        assert_eq!(select_sums(wrapping, 4105, Pixel::Byte), wrapping);
        assert_eq!(select_sums(None, 181, Pixel::U16), Some(Sums::I32));
        assert_eq!(select_sums(None, 182, Pixel::U16), Some(Sums::U32));
        assert_eq!(select_sums(None, 256, Pixel::I16), Some(Sums::I32));
        assert_eq!(select_sums(None, 257, Pixel::I16), None);
        assert_eq!(select_sums(wrapping, 8, Pixel::I16), None);
    }
}
