//! A feature pyramid network (FPN), with YOLO's max pooling on its top level.

use burn::nn::conv::Conv2d;
use burn::prelude::*;
use burn::tensor::module::max_pool2d;
use burn::tensor::ops::{InterpolateMode, MaxPoolOptions};

use crate::layers::{Encoder, Network, create_projection, upsample};

#[derive(Module, Debug)]
pub struct FeaturePyramid {
    encoder: Encoder,
    laterals: [Conv2d; 3],
    classifier: Conv2d,
}

impl Network for FeaturePyramid {
    const NAME: &str = "feature pyramid";

    fn new(class_count: usize, width: usize, device: &Device) -> Self {
        Self {
            encoder: Encoder::new(width, device),
            laterals: [1, 2, 4]
                .map(|factor| create_projection([factor * width, 4 * width], device)),
            classifier: create_projection([4 * width, class_count], device),
        }
    }

    fn forward(&self, images: Tensor<4>) -> Tensor<4> {
        let shape = images.dims();
        let [fine, middle, top] = self.encoder.forward(images);
        let pooling = MaxPoolOptions::new([5, 5]).with_stride([1, 1]).with_padding([2, 2]);
        let mut features = self.laterals[2].forward(max_pool2d(top, pooling));
        for (level, lateral) in [(middle, &self.laterals[1]), (fine, &self.laterals[0])] {
            features =
                upsample(features, level.dims(), InterpolateMode::Nearest) + lateral.forward(level);
        }
        upsample(self.classifier.forward(features), shape, InterpolateMode::Bilinear)
    }
}
