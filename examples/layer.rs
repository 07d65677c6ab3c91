//! A resize as a layer of a model: trains a convolution to undo the blur of upsampling.
//!
//! `cargo run --release --example layer`

use burn::nn::PaddingConfig2d;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::prelude::*;
use burn::tensor::Distribution;
use burn_imgproc::prelude::*;

#[derive(Module, Debug)]
struct Upscaler {
    sharpen: Conv2d,
    upsample: Resize,
}

impl Upscaler {
    fn forward(&self, images: Tensor<4>) -> Tensor<4> {
        self.upsample.forward(self.sharpen.forward(images))
    }
}

fn main() {
    let (name, device) = burn_imgproc_workspace::devices().last().expect("a backend is enabled");
    let device = device.clone().autodiff();
    let sharpen = Conv2dConfig::new([1, 1], [3, 3]).with_padding(PaddingConfig2d::Same);
    let mut model =
        Upscaler { sharpen: sharpen.with_bias(false).init(&device), upsample: Resize::scale(2.0) };

    let noise = Tensor::<4>::random([8, 1, 24, 24], Distribution::Normal(0.0, 1.0), &device);
    let target = noise.resize(Resize::to([64, 64]).lanczos3());
    let small = target.clone().resize([32, 32]);
    for step in 0..=100 {
        let loss = (model.forward(small.clone()) - target.clone()).square().mean();
        let gradient = model.sharpen.weight.grad(&loss.backward()).expect("the weight is tracked");
        model.sharpen.weight = model.sharpen.weight.map(|weight| {
            Tensor::from_inner(weight.inner() - gradient.clone() * 0.3).require_grad()
        });
        if step % 20 == 0 {
            println!("step {step:3} on {name}: loss {:.4}", loss.into_scalar::<f32>());
        }
    }
}
