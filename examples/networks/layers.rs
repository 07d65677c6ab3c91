//! The layers that the networks share.

use burn::nn::PaddingConfig2d;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::prelude::*;
use burn::tensor::activation::relu;
use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};

/// A network from RGB images to logits of the same size.
pub trait Network: Module {
    const NAME: &str;

    fn new(class_count: usize, width: usize, device: &Device) -> Self;

    fn forward(&self, images: Tensor<4>) -> Tensor<4>;
}

/// A 1 × 1 convolution.
pub fn create_projection(channels: [usize; 2], device: &Device) -> Conv2d {
    Conv2dConfig::new(channels, [1, 1]).init(device)
}

/// A 3 × 3 convolution that keeps the size, apart from its `stride`.
pub fn create_convolution(
    channels: [usize; 2],
    stride: usize,
    dilation: usize,
    device: &Device,
) -> Conv2d {
    let padding = PaddingConfig2d::Explicit(dilation, dilation, dilation, dilation);
    let config = Conv2dConfig::new(channels, [3, 3]).with_padding(padding);
    config.with_stride([stride; 2]).with_dilation([dilation; 2]).init(device)
}

/// Resizes `input` to the height and width of `target_shape`.
pub fn upsample(input: Tensor<4>, target_shape: [usize; 4], mode: InterpolateMode) -> Tensor<4> {
    let [.., height, width] = target_shape;
    let options = InterpolateOptions::new(mode).with_align_corners(false);
    interpolate(input, options.with_output_size([height, width]))
}

/// Three levels, each with half the size and twice the channels of the one before.
#[derive(Module, Debug)]
pub struct Encoder {
    levels: [Conv2d; 3],
}

impl Encoder {
    pub fn new(width: usize, device: &Device) -> Self {
        let channels = [[3, width], [width, 2 * width], [2 * width, 4 * width]];
        Self { levels: channels.map(|channels| create_convolution(channels, 2, 1, device)) }
    }

    /// The features of each level, largest first.
    pub fn forward(&self, mut features: Tensor<4>) -> [Tensor<4>; 3] {
        self.levels.each_ref().map(|level| {
            features = relu(level.forward(features.clone()));
            features.clone()
        })
    }
}
