//! The output of the box filters.

use burn::tensor::{DType, Int, Tensor};
use burn_imgproc::extension::validate_same_device;
use imgproc_plan::{Error, Result};

use crate::math::scale_space::ScaleSpace;

/// The Hessian determinant at every position and scale, from
/// [`Surf::responses`](crate::Surf::responses).
#[derive(Clone, Debug)]
pub struct Responses {
    /// `[N, scale_space.response_count()]`.
    pub(crate) values: Tensor<2>,
    pub(crate) integrals: Tensor<3, Int>,
    pub(crate) scale_space: ScaleSpace,
}

impl Responses {
    /// For each octave `o` that fits the image, an f32 tensor `[N, layers + 2, H >> o, W >> o]`.
    /// The response is zero where the filter extends beyond the image.
    pub fn octaves(&self) -> Vec<Tensor<4>> {
        let (image_count, layer_count) = (self.values.dims()[0], self.scale_space.layer_count + 2);
        let mut start = 0;
        let take_octave = |[height, width]: [usize; 2]| {
            let len = layer_count * height * width;
            let values = self.values.clone().narrow(1, start, len);
            start += len;
            values.reshape([image_count, layer_count, height, width])
        };
        self.scale_space.octave_sizes().map(take_octave).collect()
    }

    /// Replaces the values of [`octaves`](Self::octaves), for example with weighted ones.
    ///
    /// # Errors
    ///
    /// If `octaves` have other shapes or another device than the current ones.
    pub fn with_octaves(self, octaves: Vec<Tensor<4>>) -> Result<Self> {
        let [actual, expected] = [&octaves, &self.octaves()]
            .map(|octaves| octaves.iter().map(Tensor::dims).collect::<Vec<_>>());
        if actual != expected {
            let [actual, expected] = [actual, expected].map(|shapes| format!("{shapes:?}"));
            return Err(Error::new("the shape of `octaves`", actual, expected));
        }
        let device = self.integrals.device();
        let flatten_octave = |octave: Tensor<4>| {
            validate_same_device("the device of `octaves`", &octave.device(), &device)?;
            Ok(octave.without_autodiff().cast(DType::F32).flatten::<2>(1, 3))
        };
        let octaves = octaves.into_iter().map(flatten_octave).collect::<Result<_>>()?;
        Ok(Self { values: Tensor::cat(octaves, 1), ..self })
    }
}
