//! The output of the first stage.

use burn::backend::Dispatch;
use burn::tensor::{Int, Tensor};
use burn_imgproc::ImageKind;
use burn_imgproc::extension::Image;

use crate::backend::SurfOps;
use crate::math::intensity::IntensityMapping;

/// 8-bit images with their integral images, from [`Surf::prepare`](crate::Surf::prepare).
#[derive(Clone, Debug)]
#[doc(alias = "integral")]
pub struct Prepared {
    /// `[N, H, W]` of u32: the 2 × 2 intensities whose top left is each pixel.
    pub(crate) quads: Tensor<3, Int>,
    /// `[N, H + 1, W + 1]` of u32: the padded integral images, with wrapping overflow.
    pub(crate) integrals: Tensor<3, Int>,
}

impl Prepared {
    /// `shape` is the result of `get_batch_shape` for `images`.
    pub(crate) fn new<const D: usize, K: ImageKind>(
        images: Tensor<D, K>,
        shape: [usize; 3],
        mapping: IntensityMapping,
    ) -> Self {
        let images = Image::from_tensor(images.without_autodiff());
        let (quads, integrals) = <Dispatch as SurfOps>::prepare_images(images, shape, mapping);
        Self { quads: Tensor::from_dispatch(quads), integrals: Tensor::from_dispatch(integrals) }
    }

    /// The number of images, their height and their width.
    pub fn dims(&self) -> [usize; 3] {
        self.quads.dims()
    }
}
