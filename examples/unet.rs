//! Trains a U-Net on generated shapes, saves it, loads it in f16 and segments with it:
//! `cargo run --release --example unet -- OUT.safetensors`

use std::path::PathBuf;

use burn::tensor::DType;
use burn_imgproc_models::{UNet, shapes};

const WIDTH: usize = 8;
const SIDE: usize = 64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path: PathBuf = std::env::args_os().nth(1).ok_or("usage: unet OUT.safetensors")?.into();
    let (name, device) = &burn_imgproc_workspace::find_fastest_device();
    let (autodiff_device, mut step) = (&device.clone().autodiff(), 0);
    let network = UNet::new(shapes::CLASSES, WIDTH, autodiff_device);
    let network = shapes::train(network, SIDE, 150, autodiff_device, |loss| {
        step += 1;
        if step % 25 == 0 {
            println!("step {step} on {name}: loss {loss:.4}");
        }
    });
    network.save(&path)?;

    let network = UNet::new(shapes::CLASSES, WIDTH, device).load(&path, DType::F16)?;
    let (images, labels) = shapes::generate(16, SIDE, u64::MAX, device);
    let predicted = network.segment(images.cast(DType::F16), [SIDE; 2]).into_data();
    let correct_count = predicted
        .iter::<i32>()
        .zip(labels.into_data().iter::<i32>())
        .filter(|(a, b)| a == b)
        .count();
    println!(
        "pixel accuracy in f16 on held-out images: {:.2}%",
        100.0 * correct_count as f64 / predicted.num_elements() as f64
    );
    Ok(())
}
