//! Matrix products.

use burn::tensor::{DType, Tensor};
use burn_imgproc::extension::{has_kernels, is_wgpu};

use super::base::Array;
use super::device::DeviceTensor;
use super::number::Number;
use super::operators::{Binary, Fold};
use super::shape::{count_elements, to_device_shape};
use crate::context::Context;
use crate::error::Result;

/// The number of products that the elementwise path holds at once: 32 MiB of f64.
const MAX_PRODUCT_COUNT: usize = 1 << 22;

/// The number of terms of a sum in one launch. Mesa's software driver ends a unit's loops after
/// 65,535 iterations in total.
const MAX_TERM_COUNT: usize = 2048;

/// 2 to the power of the 13 mantissa bits that f32 has and TF32 lacks.
const TF32_SPLIT_FACTOR: f32 = 8192.0;

fn replace_non_finite_by_zero(tensor: Tensor<3>) -> Tensor<3> {
    tensor.clone().mask_fill(tensor.is_finite().bool_not(), 0.0)
}

/// Returns the part of `tensor` that TF32 represents, and the remainder, which has no gradient.
///
/// This is Veltkamp's splitting. The product is exact, so a fused multiply-add changes nothing.
fn split_for_tf32(tensor: Tensor<3>) -> [Tensor<3>; 2] {
    let values = tensor.clone().detach();
    let scaled = values.clone() * TF32_SPLIT_FACTOR;
    let rounded = (scaled.clone() + values.clone()) - scaled;
    let remainder = replace_non_finite_by_zero(values - rounded);
    [tensor - remainder.clone(), remainder]
}

/// On CUDA, Burn rounds f32 factors to the 11 bits of TF32, which moves a coordinate of 600 pixels
/// by up to a quarter of a pixel. Three products of the parts of the factors keep 21 bits.
fn multiply_in_three_parts(left: Tensor<3>, right: Tensor<3>) -> Tensor<3> {
    let ([left, left_remainder], [right, right_remainder]) =
        (split_for_tf32(left), split_for_tf32(right));
    let correction = left.clone().detach().matmul(right_remainder)
        + left_remainder.matmul(right.clone().detach());
    left.matmul(right) + replace_non_finite_by_zero(correction)
}

impl Array {
    /// Multiplies `[B, M, K]` by `[B, K, N]`, where either `B` may be 1. Integers wrap.
    ///
    /// Burn's product is used for f32. It does not support every other dtype on every device, so
    /// those are multiplied elementwise and then summed.
    pub fn multiply_matrices(&self, right: &Self, context: &Context) -> Result<Self> {
        let batch_len = if self.shape[0] == 1 { right.shape[0] } else { self.shape[0] };
        let (shape, term_count) = (vec![batch_len, self.shape[1], right.shape[2]], self.shape[2]);
        let output_count = count_elements(&shape)?;
        if output_count == 0 || term_count == 0 {
            return Self::full(shape, self.dtype, Number::ZERO, context);
        }
        let uses_burn =
            self.dtype == DType::F32 && !(self.is_small_on_host() && right.is_small_on_host());
        let chunk_len = match uses_burn {
            true => MAX_TERM_COUNT,
            false => (MAX_PRODUCT_COUNT / output_count).clamp(1, MAX_TERM_COUNT),
        };
        let multiply_chunk = |start: usize| {
            let terms = start..term_count.min(start + chunk_len);
            let left = self.narrow(2, terms.clone(), context)?;
            let right = right.narrow(1, terms, context)?;
            match uses_burn {
                true => left.multiply_with_burn(&right, &shape, context),
                false => {
                    left.multiply_elementwise(&right, context)?.reshape(shape.clone(), context)
                }
            }
        };
        (chunk_len..term_count).step_by(chunk_len).try_fold(multiply_chunk(0)?, |sum, start| {
            sum.apply_binary(Binary::Add, &multiply_chunk(start)?, context)
        })
    }

    fn multiply_with_burn(&self, right: &Self, shape: &[usize], context: &Context) -> Result<Self> {
        Self::check_result_allocation(&[self, right], (shape, DType::F32), context)?;
        let (left, right): (Tensor<3>, _) = (self.to_tensor(context)?, right.to_tensor(context)?);
        let product = match has_kernels(&context.device) && !is_wgpu(&context.device) {
            true => multiply_in_three_parts(left, right),
            false => left.matmul(right),
        };
        let product = DeviceTensor::Float(product.reshape(to_device_shape(shape)));
        Ok(Self::from_device_tensor(shape.to_vec(), DType::F32, product))
    }

    /// Returns the product with the shape `[B, M, 1, N]`.
    fn multiply_elementwise(&self, right: &Self, context: &Context) -> Result<Self> {
        let right_shape = vec![right.shape[0], 1, right.shape[1], right.shape[2]];
        (self.reshape([&self.shape[..], &[1]].concat(), context)?)
            .apply_binary(Binary::Mul, &right.reshape(right_shape, context)?, context)?
            .fold(Fold::Sum, &[2], context)
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;

    #[test]
    fn tf32_split_is_exact_and_leaves_11_bits() {
        let values = [600.3f32, -1.0 / 3.0, 1.999_999_9, 1e-20, 123_456.79, 0.0];
        let parts = split_for_tf32(Tensor::from_floats([[values]], &Device::flex()));
        let [rounded, remainder] = parts.map(|part| part.into_data().iter().collect::<Vec<f32>>());
        for (index, value) in values.into_iter().enumerate() {
            assert_eq!(rounded[index] + remainder[index], value);
            assert!(rounded[index].to_bits().trailing_zeros() >= 13, "{value}");
            assert!(remainder[index].abs() <= value.abs() / 1024.0, "{value}");
        }
    }

    #[test]
    fn three_part_product_keeps_precision_and_infinity() {
        let device = &Device::flex();
        let left = Tensor::from_floats([[[600.3, 0.7], [f32::INFINITY, 1.0], [3e38, 0.0]]], device);
        let product = multiply_in_three_parts(left, Tensor::from_floats([[[0.5], [-9.1]]], device));
        let product: Vec<f32> = product.into_data().iter().collect();
        assert!((product[0] - 293.78).abs() < 1e-4, "{product:?}");
        assert_eq!(product[1..], [f32::INFINITY, 1.5e38]);
    }
}
