//! A U-Net with bilinear upsampling.

use burn::nn::conv::Conv2d;
use burn::prelude::*;
use burn::tensor::activation::relu;
use burn::tensor::ops::InterpolateMode;

use crate::layers::{Encoder, Network, create_convolution, create_projection, upsample};

#[derive(Module, Debug)]
pub struct UNet {
    encoder: Encoder,
    decoders: [Conv2d; 2],
    classifier: Conv2d,
}

impl Network for UNet {
    const NAME: &str = "U-Net";

    fn new(class_count: usize, width: usize, device: &Device) -> Self {
        let create_decoder = |width| create_convolution([3 * width, width], 1, 1, device);
        Self {
            encoder: Encoder::new(width, device),
            decoders: [2 * width, width].map(create_decoder),
            classifier: create_projection([width, class_count], device),
        }
    }

    fn forward(&self, images: Tensor<4>) -> Tensor<4> {
        let shape = images.dims();
        let [fine, middle, mut features] = self.encoder.forward(images);
        for (skip, decoder) in [middle, fine].into_iter().zip(&self.decoders) {
            let upsampled = upsample(features, skip.dims(), InterpolateMode::Bilinear);
            features = relu(decoder.forward(Tensor::cat(vec![upsampled, skip], 1)));
        }
        self.classifier.forward(upsample(features, shape, InterpolateMode::Bilinear))
    }
}
