//! Times and trains three segmentation networks that use only Burn's layers:
//! `cargo run --release --features cuda --example networks [-- --without]`
//!
//! `--without` omits `register_kernels`, and with it the training: Burn's own backward pass of a
//! bilinear `interpolate` panics on a GPU. `--time-only` and `--train-only` run one part, and
//! `BURN_DEVICE=wgpu` selects another device.

mod deeplab;
mod layers;
mod pyramid;
mod unet;

use std::time::Instant;

use burn::module::{ModuleMapper, Param};
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::activation::log_softmax;
use burn::tensor::{Distribution, FloatDType};
use burn_imgproc_models::shapes;

use self::deeplab::DeepLab;
use self::layers::Network;
use self::pyramid::FeaturePyramid;
use self::unet::UNet;

/// The timed networks have the 21 classes of Pascal VOC, and 32 channels at their first level.
const TIMED_CLASS_COUNT: usize = 21;
const TIMED_WIDTH: usize = 32;
const TIMED_SHAPE: [usize; 4] = [16, 3, 512, 512];
const TIMED_CALL_COUNT: u32 = 20;

const TRAINING_WIDTH: usize = 8;
const TRAINING_STEP_COUNT: u64 = 60;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let has_argument = |name: &str| std::env::args().any(|argument| argument == name);
    let is_registered = !has_argument("--without");
    if is_registered {
        burn_imgproc::register_kernels()?;
    }

    let device = &Device::default();
    if !has_argument("--train-only") {
        time_inference::<FeaturePyramid>(device)?;
        time_inference::<UNet>(device)?;
        time_inference::<DeepLab>(device)?;
    }
    if is_registered && !has_argument("--time-only") {
        let device = &device.clone().autodiff();
        train::<FeaturePyramid>(device);
        train::<UNet>(device);
        train::<DeepLab>(device);
    }
    for (op_name, usage) in burn_imgproc::get_kernel_usage() {
        println!("{op_name}: {usage:?}");
    }
    Ok(())
}

struct ToF16;

impl ModuleMapper for ToF16 {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(|tensor| tensor.cast(FloatDType::F16))
    }
}

fn time_inference<N: Network>(device: &Device) -> Result<(), Box<dyn std::error::Error>> {
    let network = N::new(TIMED_CLASS_COUNT, TIMED_WIDTH, device).map(&mut ToF16);
    let images =
        Tensor::<4>::random(TIMED_SHAPE, Distribution::Default, device).cast(FloatDType::F16);
    let time_calls = |call_count| {
        let start = Instant::now();
        for _ in 0..call_count {
            let _logits = network.forward(images.clone());
            device.flush()?;
        }
        device.sync().map(|()| start.elapsed() / call_count)
    };
    // The first calls compile and tune kernels.
    time_calls(3)?;
    println!("{}: {:.2?} for each batch", N::NAME, time_calls(TIMED_CALL_COUNT)?);
    Ok(())
}

fn train<N: Network>(device: &Device) {
    let mut network = N::new(shapes::CLASSES, TRAINING_WIDTH, device);
    let mut optimizer = AdamConfig::new().init();
    for step in 0..TRAINING_STEP_COUNT {
        let (images, labels) = shapes::generate(8, 64, step, device);
        let loss = -log_softmax(network.forward(images), 1).gather(1, labels).mean();
        let gradients = GradientsParams::from_grads(loss.backward(), &network);
        network = optimizer.step(1e-2, network, gradients);
        if step == 0 || step + 1 == TRAINING_STEP_COUNT {
            println!("{}: loss {:.3} at step {step}", N::NAME, loss.into_scalar::<f32>());
        }
    }
}
