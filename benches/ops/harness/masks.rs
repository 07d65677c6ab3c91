//! Masks for labeling and distances. Each function returns a constructor, as in `inputs`.

use std::f64::consts::PI;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;

use super::inputs::{PLANAR, create_dense_floats};
use super::sweep::Images;

pub const VOLUME: [usize; 4] = [1, 384, 512, 512];

/// The points of a standard normal distribution that 30%, 20% and 10% of its values exceed.
pub const TOP_30_PERCENT: f64 = 0.5244;
pub const TOP_20_PERCENT: f64 = 0.8416;
pub const TOP_10_PERCENT: f64 = 1.2816;

/// Blurred uniform noise, set where it exceeds its mean by `z_score` standard deviations. Its rows
/// have no padding. Without `sigmas`, a `z_score` of zero sets half of the pixels independently.
pub fn create_blobs(
    shape: [usize; 4],
    sigmas: &'static [f64],
    z_score: f64,
) -> impl Fn(&Device) -> Tensor<4, Bool> + Copy {
    move |device| {
        let noise = create_dense_floats(shape, PLANAR, DType::F32)(device);
        let smooth =
            if sigmas.is_empty() { noise } else { Blur::new(sigmas.to_vec()).forward(noise) };
        let variance =
            sigmas.iter().fold(1f64 / 12.0, |variance, sigma| variance / (2.0 * PI.sqrt() * sigma));
        smooth.flatten::<1>(0, 3).greater_elem(0.5 + z_score * variance.sqrt()).reshape(shape)
    }
}

/// Copies of one image, whose pixel at `[y, x]` is `is_set(y, x)`.
pub fn create_pattern(
    shape @ [.., height, width]: [usize; 4],
    is_set: fn(usize, usize) -> bool,
) -> impl Fn(&Device) -> Tensor<4, Bool> + Copy {
    move |device| {
        let values =
            (0..height * width).map(|index| i32::from(is_set(index / width, index % width)));
        let data = TensorData::new(values.collect(), [1, 1, height, width]);
        Tensor::<4, Int>::from_data(data, device).expand(shape).greater_elem(0)
    }
}

/// A mask of about half of the pixels of a float input of the sweep.
pub fn threshold_images(images: Images) -> Option<Tensor<4, Bool>> {
    Some(images.into_floats()?.greater_elem(127.5))
}
