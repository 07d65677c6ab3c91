//! The shapes and dtypes of an op's inputs and outputs.

use burn::backend::Backend;
use burn::backend::fusion::custom::TensorSpec;
use burn::tensor::{DType, Shape};
use imgproc_plan::{Error, Pixel, Result, validate_equal, validate_that, with_size};

use super::operands::{Primitive, Slots};
use crate::extension::image::{Image, Optional};
use crate::extension::validation::select_pixel_type;

/// Describes an output of `shape` and `dtype`.
pub fn describe_tensor(shape: impl Into<Shape>, dtype: DType) -> TensorSpec {
    TensorSpec::new(shape.into(), dtype)
}

/// Describes an output of `dtype` with the leading axes of `input`, and then the axes of `size`.
pub fn describe_images<const N: usize>(
    input: &TensorSpec,
    size: [usize; N],
    dtype: DType,
) -> TensorSpec {
    describe_tensor(with_size(&input.shape, size), dtype)
}

/// One slot for each of `outputs`.
pub fn collect_specs(
    outputs: impl IntoIterator<Item: Into<Option<TensorSpec>>>,
) -> Slots<TensorSpec> {
    outputs.into_iter().map(Into::into).collect()
}

/// An input of an op.
pub trait ToSpec {
    /// A [`TensorSpec`], in an `Option` if the input is optional.
    type Spec;

    /// Its shape and dtype.
    fn to_spec(&self) -> Self::Spec;
}

impl<T: Primitive> ToSpec for T {
    type Spec = TensorSpec;

    fn to_spec(&self) -> TensorSpec {
        TensorSpec::new(self.shape(), self.dtype())
    }
}

impl<T: Primitive, B> ToSpec for Image<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    type Spec = TensorSpec;

    fn to_spec(&self) -> TensorSpec {
        self.as_inner().to_spec()
    }
}

impl<T: Primitive, B> ToSpec for Optional<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    type Spec = Option<TensorSpec>;

    fn to_spec(&self) -> Self::Spec {
        match self {
            Self::Present(image) => Some(image.to_spec()),
            Self::Absent => None,
        }
    }
}

/// Checks of an input of a request. `name` is what an error calls the input.
pub trait SpecExt {
    /// The lengths of the last `N` axes of a tensor that is not empty.
    fn get_size<const N: usize>(&self, name: &str) -> Result<[usize; N]>;

    /// The shape of a tensor of rank `N` that is not empty.
    fn get_dims<const N: usize>(&self, name: &str) -> Result<[usize; N]>;

    /// Rejects a dtype that is not one of `allowed`.
    fn get_pixel_type(&self, allowed: &[Pixel]) -> Result<Pixel>;

    /// Rejects any other shape or dtype.
    fn validate(&self, name: &str, shape: &[usize], dtype: DType) -> Result<()>;

    /// Rejects a tensor that is empty, or does not hold Bool values or integers of 8 or 32 bits.
    fn validate_mask(&self, name: &str) -> Result<()>;
}

impl SpecExt for TensorSpec {
    fn get_size<const N: usize>(&self, name: &str) -> Result<[usize; N]> {
        let size = self.shape.last_chunk().copied().filter(|_| !self.shape.contains(&0));
        size.ok_or_else(|| {
            let allowed = format_args!("nonempty, with at least {N} axes");
            Error::new(name, format_args!("{self:?}"), allowed)
        })
    }

    fn get_dims<const N: usize>(&self, name: &str) -> Result<[usize; N]> {
        validate_that(self.shape.len() == N, name, self, format_args!("of rank {N}"))?;
        self.get_size(name)
    }

    fn get_pixel_type(&self, allowed: &[Pixel]) -> Result<Pixel> {
        select_pixel_type(self.dtype, allowed)
    }

    fn validate(&self, name: &str, shape: &[usize], dtype: DType) -> Result<()> {
        validate_equal(name, (&self.shape[..], self.dtype), (shape, dtype))
    }

    fn validate_mask(&self, name: &str) -> Result<()> {
        self.get_size::<1>(name)?;
        let is_valid = !self.dtype.is_float() && matches!(self.dtype.size(), 1 | 4);
        validate_that(is_valid, name, self, "Bool, or integers of 8 or 32 bits")
    }
}
