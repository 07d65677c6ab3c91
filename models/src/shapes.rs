//! A synthetic dataset for the [`UNet`]: red discs and blue squares on a noisy background.

use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::activation::log_softmax;
use fastrand::Rng;

use crate::unet::UNet;

/// The number of classes: background, disc and square.
pub const CLASSES: usize = 3;

const CLASS_COLORS: [[f32; 3]; CLASSES] = [[0.3, 0.4, 0.3], [0.7, 0.4, 0.3], [0.3, 0.4, 0.7]];
const NOISE_AMPLITUDE: f32 = 0.5;
const BATCH_SIZE: usize = 4;
const LEARNING_RATE: f64 = 0.005;

/// Generates f32 images `[image_count, 3, side, side]` and i32 labels `[image_count, 1, side, side]`.
pub fn generate(
    image_count: usize,
    side: usize,
    seed: u64,
    device: &Device,
) -> (Tensor<4>, Tensor<4, Int>) {
    let (mut rng, mut values, mut labels) = (Rng::with_seed(seed), Vec::new(), Vec::new());
    for _ in 0..image_count {
        let [disc, square] = [(); 2].map(|()| [rng.f32(), rng.f32(), 0.15 + 0.15 * rng.f32()]);
        let get_class = |index: usize| {
            let [y, x] =
                [index / side, index % side].map(|coordinate| coordinate as f32 / side as f32);
            let in_disc = (y - disc[0]).hypot(x - disc[1]) < disc[2];
            let in_square = (y - square[0]).abs().max((x - square[1]).abs()) < square[2];
            if in_square { 2 } else { usize::from(in_disc) }
        };
        labels.extend((0..side * side).map(|index| get_class(index) as i32));
        let pixels = (0..3).flat_map(|channel| (0..side * side).map(move |index| (channel, index)));
        values.extend(pixels.map(|(channel, index)| {
            CLASS_COLORS[get_class(index)][channel] + NOISE_AMPLITUDE * (rng.f32() - 0.5)
        }));
    }
    (
        Tensor::from_data(
            TensorData::new(values, [image_count, 3, side, side]),
            (device, DType::F32),
        ),
        Tensor::from_data(
            TensorData::new(labels, [image_count, 1, side, side]),
            (device, DType::I32),
        ),
    )
}

/// Trains `network` for `step_count` steps, each on a new batch of `side` × `side` images.
///
/// `device` is the autodiff device of `network`. `report_loss` receives the loss of each step.
pub fn train(
    mut network: UNet,
    side: usize,
    step_count: u64,
    device: &Device,
    mut report_loss: impl FnMut(f32),
) -> UNet {
    let mut optimizer = AdamConfig::new().init();
    for step in 0..step_count {
        let (images, labels) = generate(BATCH_SIZE, side, step, device);
        let loss = -log_softmax(network.forward(images), 1).gather(1, labels).mean();
        let gradients = GradientsParams::from_grads(loss.backward(), &network);
        network = optimizer.step(LEARNING_RATE, network, gradients);
        report_loss(loss.into_scalar());
    }
    network
}
