//! The backend extension trait. Its arguments are already validated.

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, TensorMetadata, backend_extension};
use burn::tensor::{DType, Shape};
use imgproc_plan::ops::integral::{IntegralPlan, OutputType};

use crate::extension::Image;

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait IntegralOps: Backend {
    fn integral(#[extension_type] image: Image<Self>, plan: IntegralPlan) -> Image<Self>;

    /// Zeros as the output of an op that reads no value of `input`. The gradient of `input` is zero.
    fn create_zero_output(
        input: FloatTensor<Self>,
        shape: Shape,
        dtype: DType,
    ) -> FloatTensor<Self> {
        Self::float_zeros(shape, &input.device(), dtype.into())
    }
}

/// The dtype of an integral image.
pub fn to_dtype(output_type: OutputType) -> DType {
    match output_type {
        OutputType::F64 => DType::F64,
        OutputType::F32 => DType::F32,
        OutputType::I32 => DType::I32,
        OutputType::U32 => DType::U32,
        OutputType::I64 => DType::I64,
    }
}
