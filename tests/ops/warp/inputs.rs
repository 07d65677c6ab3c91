//! Random matrices and options, and uploads of coordinates.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::Rows;

pub const FILTERS: [WarpFilter; 3] =
    [WarpFilter::Nearest, WarpFilter::Bilinear, WarpFilter::Bicubic];

pub const BORDERS: [Border; 5] =
    [Border::Constant(1.0), Border::Replicate, Border::Reflect, Border::Reflect101, Border::Wrap];

/// A value from `low` to `high` that f32 represents exactly.
pub fn generate_value(low: f64, high: f64, rng: &mut Rng) -> f64 {
    f64::from((low + rng.f64() * (high - low)) as f32)
}

/// A matrix that rotates, scales and shears about the center of an image of `size`, and shifts it.
pub fn generate_matrix([height, width]: [usize; 2], is_perspective: bool, rng: &mut Rng) -> Rows {
    let (sin, cos) = generate_value(-3.2, 3.2, rng).sin_cos();
    let scale = generate_value(0.5, 2.0, rng);
    let [a, b, c, d] =
        [cos, -sin, sin, cos].map(|value| scale * (value + generate_value(-0.2, 0.2, rng)));
    let (x, y) = (width as f64 / 2.0, height as f64 / 2.0);
    let [shift_x, shift_y] = [x, y].map(|center| center * generate_value(0.5, 1.5, rng));
    let max_slope = if is_perspective { 0.05 / height.max(width).max(70) as f64 } else { 0.0 };
    let [g, h] = [(); 2].map(|()| generate_value(-max_slope, max_slope, rng));
    let rows = [[a, b, shift_x - a * x - b * y], [c, d, shift_y - c * x - d * y], [g, h, 1.0]];
    rows.map(|row| row.map(|value| f64::from(value as f32)))
}

pub fn upload_floats<const D: usize>(
    values: &[f64],
    shape: [usize; D],
    device: &Device,
) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values.to_vec(), shape), (device, DType::F32))
}

/// The first `row_count` rows of each of `matrices`, as `[S, row_count, 3]`.
pub fn upload_matrices(matrices: &[Rows], row_count: usize, device: &Device) -> Tensor<3> {
    let values: Vec<_> = matrices.iter().flat_map(|rows| rows[..row_count].concat()).collect();
    upload_floats(&values, [matrices.len(), row_count, 3], device)
}

pub fn download_floats<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.into_data().iter().collect()
}
