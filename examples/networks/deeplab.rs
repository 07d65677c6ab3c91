//! A DeepLab-style head: dilated convolutions and image pooling, then logits enlarged eight times.

use burn::nn::conv::Conv2d;
use burn::prelude::*;
use burn::tensor::activation::relu;
use burn::tensor::module::adaptive_avg_pool2d;
use burn::tensor::ops::InterpolateMode;

use crate::layers::{Encoder, Network, create_convolution, create_projection, upsample};

#[derive(Module, Debug)]
pub struct DeepLab {
    encoder: Encoder,
    branches: [Conv2d; 2],
    classifier: Conv2d,
}

impl Network for DeepLab {
    const NAME: &str = "DeepLab";

    fn new(class_count: usize, width: usize, device: &Device) -> Self {
        Self {
            encoder: Encoder::new(width, device),
            branches: [1, 3]
                .map(|dilation| create_convolution([4 * width; 2], 1, dilation, device)),
            classifier: create_projection([12 * width, class_count], device),
        }
    }

    fn forward(&self, images: Tensor<4>) -> Tensor<4> {
        let shape = images.dims();
        let [.., top] = self.encoder.forward(images);
        let [near, far] = self.branches.each_ref().map(|branch| relu(branch.forward(top.clone())));
        let pooled =
            upsample(adaptive_avg_pool2d(top, [1, 1]), near.dims(), InterpolateMode::Bilinear);
        let logits = self.classifier.forward(Tensor::cat(vec![near, far, pooled], 1));
        upsample(logits, shape, InterpolateMode::Bilinear)
    }
}
