//! Images on the host, and comparisons between them.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::ImageKind;
use fastrand::Rng;
use half::{bf16, f16};

/// `[N, C, H, W]` in row-major order.
#[derive(Clone, Debug)]
pub struct Host {
    pub shape: [usize; 4],
    pub values: Vec<f64>,
}

impl Host {
    pub fn from_fn(shape: [usize; 4], mut value: impl FnMut([usize; 4]) -> f64) -> Self {
        let [_, c, h, w] = shape;
        let to_coordinates = |i: usize| [i / (c * h * w), i / (h * w) % c, i / w % h, i % w];
        Self {
            shape,
            values: (0..shape.iter().product()).map(|i| value(to_coordinates(i))).collect(),
        }
    }

    pub fn row(values: &[f64]) -> Self {
        Self { shape: [1, 1, 1, values.len()], values: values.to_vec() }
    }

    /// Random values that `dtype` represents exactly.
    pub fn random(shape: [usize; 4], dtype: DType, rng: &mut Rng) -> Self {
        Self::from_fn(shape, |_| match dtype {
            DType::F32 => f64::from(rng.f32() * 2.0 - 1.0),
            DType::F16 => f16::from_f32(rng.f32() * 2.0 - 1.0).to_f64(),
            DType::BF16 => bf16::from_f32(rng.f32() * 2.0 - 1.0).to_f64(),
            DType::F64 => rng.f64() * 2.0 - 1.0,
            DType::U8 => f64::from(rng.u8(..)),
            DType::U16 => f64::from(rng.u16(..)),
            DType::I16 => f64::from(rng.i16(..)),
            _ => f64::from(rng.i32(..)),
        })
    }

    pub fn get(&self, [n, c, y, x]: [usize; 4]) -> f64 {
        self.values[((n * self.shape[1] + c) * self.shape[2] + y) * self.shape[3] + x]
    }

    pub fn permuted(&self, axes: [usize; 4]) -> Self {
        Self::from_fn(axes.map(|axis| self.shape[axis]), |index| {
            let mut source = [0; 4];
            (0..4).for_each(|i| source[axes[i]] = index[i]);
            self.get(source)
        })
    }

    pub fn upload<K: ImageKind>(&self, dtype: DType, device: &Device) -> Tensor<4, K> {
        Tensor::from_data(
            TensorData::new(self.values.clone(), self.shape).convert_dtype(dtype),
            (device, dtype),
        )
    }

    /// With no padding, which CUDA would add to a tensor uploaded in its own shape.
    pub fn upload_dense<K: ImageKind>(&self, dtype: DType, device: &Device) -> Tensor<4, K> {
        Self::row(&self.values).upload::<K>(dtype, device).reshape(self.shape)
    }

    pub fn download<K: ImageKind>(tensor: Tensor<4, K>) -> Self {
        Self { shape: tensor.dims(), values: tensor.into_data().iter::<f64>().collect() }
    }

    #[track_caller]
    pub fn assert_close(&self, expected: &Self, tolerance: f64, context: impl std::fmt::Debug) {
        self.assert_within(expected, |_| tolerance, context);
    }

    /// With a tolerance for each value.
    #[track_caller]
    pub fn assert_within(
        &self,
        expected: &Self,
        tolerance: impl Fn(usize) -> f64,
        context: impl std::fmt::Debug,
    ) {
        assert_eq!(self.shape, expected.shape, "{context:?}");
        for (index, (&actual, &expected)) in self.values.iter().zip(&expected.values).enumerate() {
            let is_close = actual == expected
                || (expected.is_finite() && (actual - expected).abs() <= tolerance(index))
                || (actual.is_nan() && expected.is_nan());
            assert!(
                is_close,
                "value {index} of {:?} is {actual}, not {expected}: {context:?}",
                self.shape
            );
        }
    }

    /// Compares the output of an interpolating op on `dtype` images, within [`tolerance`].
    ///
    /// An integer may differ by 1 only where f32 arithmetic moves it across a rounding tie. That is
    /// rare, whereas truncation instead of rounding would change half of the values.
    #[track_caller]
    pub fn assert_matches(&self, expected: &Self, dtype: DType, context: impl std::fmt::Debug) {
        self.assert_close(expected, tolerance(dtype), &context);
        if !dtype.is_float() {
            self.assert_mostly_equal(expected, 0.05, context);
        }
    }

    /// Asserts that at most `max_share` of the values differ, rounded up to one value.
    #[track_caller]
    pub fn assert_mostly_equal(
        &self,
        expected: &Self,
        max_share: f64,
        context: impl std::fmt::Debug,
    ) {
        let (pairs, count) = (self.values.iter().zip(&expected.values), self.values.len());
        let mismatch_count = pairs.filter(|(actual, expected)| actual != expected).count();
        assert!(
            mismatch_count as f64 <= (max_share * count as f64).ceil(),
            "{mismatch_count} of {count} values differ: {context:?}"
        );
    }
}

/// The maximum error of a float output of magnitude about 1, or of an integer output.
pub fn tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F32 => 4e-6,
        DType::F16 => 2e-3,
        DType::BF16 => 1.6e-2,
        DType::F64 => 1e-12,
        DType::U8 | DType::U16 | DType::I16 => 1.0,
        _ => 0.0,
    }
}
