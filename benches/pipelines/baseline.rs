//! The same steps as a Burn user would write them without this library.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use burn_imgproc::{IMAGENET_MEAN, IMAGENET_STD};
use burn_imgproc_models::UNet;
use burn_vision::{MorphOptions, Morphology};
use image::{RgbImage, imageops};
use rayon::prelude::*;

/// Resizes frames on all cores and crops their centres, as bytes `[N, H, W, 3]`.
pub fn resize_and_crop(frames: &[RgbImage], size: [usize; 2], crop: [usize; 2]) -> TensorData {
    let [[height, width], [crop_height, crop_width]] =
        [size, crop].map(|pair| pair.map(|side| side as u32));
    let process_frame = |frame| {
        let small = imageops::resize(frame, width, height, imageops::Triangle);
        let cropped = imageops::crop_imm(
            &small,
            (width - crop_width) / 2,
            (height - crop_height) / 2,
            crop_width,
            crop_height,
        );
        cropped.to_image().into_raw()
    };
    let parts: Vec<_> = frames.par_iter().map(process_frame).collect();
    TensorData::new(parts.concat(), [frames.len(), crop[0], crop[1], 3])
}

/// Flat, so that CUDA does not pad each pixel.
pub fn upload(pixels: TensorData, device: &Device) -> Tensor<4, Int> {
    let (bytes, shape, dtype) = pixels.into_parts();
    let flat = TensorData::from_bytes(bytes, [shape.num_elements()], dtype);
    Tensor::<1, Int>::from_data(flat, (device, dtype)).reshape(shape)
}

pub fn normalize(pixels: Tensor<4, Int>) -> Tensor<4> {
    let [mean, std] = [IMAGENET_MEAN, IMAGENET_STD]
        .map(|values| Tensor::<1>::from_floats(values, &pixels.device()).unsqueeze::<4>());
    ((pixels.float() / 255.0 - mean) / std).cast(DType::F16).permute([0, 3, 1, 2])
}

fn resize_bilinear(images: Tensor<4>, size: [usize; 2]) -> Tensor<4> {
    let options = InterpolateOptions::new(InterpolateMode::Bilinear).with_align_corners(false);
    interpolate(images, options.with_output_size(size))
}

pub fn segment(network: &UNet, images: Tensor<4>, size: [usize; 2]) -> Vec<Tensor<3, Int>> {
    let logits = network.forward_with(images, |layer, features| {
        let [.., height, width] = features.dims();
        resize_bilinear(features, layer.output_size([height, width]).expect("it is valid"))
    });
    let square = Tensor::<2>::ones([3, 3], &logits.device()).greater_elem(0.0);
    let open = |labels: Tensor<4, Int>| {
        let eroded =
            labels.reshape([size[0], size[1], 1]).erode(square.clone(), MorphOptions::default());
        eroded.dilate(square.clone(), MorphOptions::default())
    };
    resize_bilinear(logits, size).argmax(1).cast(DType::U8).iter_dim(0).map(open).collect()
}
