//! The networks' convolutions with nothing between them, to find their share of the time.

use burn::prelude::*;
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{DType, Distribution};

/// The channels in and out, the kernel's side, the stride, and the downsampling factor of the input.
type Layer = [usize; 5];

pub const UNET: [Layer; 6] = [
    [3, 16, 3, 1, 1],
    [16, 32, 3, 1, 2],
    [32, 64, 3, 1, 4],
    [96, 32, 3, 1, 2],
    [48, 16, 3, 1, 1],
    [16, 3, 1, 1, 1],
];

pub fn list_resnet50_layers() -> Vec<Layer> {
    let (mut layers, mut input, mut downsampling) = (vec![[3, 64, 7, 2, 1]], 64, 4);
    for (blocks, width) in [(3, 64), (4, 128), (6, 256), (3, 512)] {
        for block in 0..blocks {
            let stride = if block == 0 && width > 64 { 2 } else { 1 };
            layers.extend((block == 0).then_some([input, 4 * width, 1, stride, downsampling]));
            layers.extend([
                [input, width, 1, 1, downsampling],
                [width, width, 3, stride, downsampling],
            ]);
            (input, downsampling) = (4 * width, downsampling * stride);
            layers.push([width, input, 1, 1, downsampling]);
        }
    }
    layers
}

/// A closure that runs all `layers` on a batch of images of `size`.
pub fn prepare_convolutions(
    layers: &[Layer],
    batch: usize,
    size: [usize; 2],
    device: &Device,
) -> impl Fn() -> Vec<Tensor<4>> + use<> {
    let create_channels_last = |shape: [usize; 4]| {
        Tensor::<4>::random(shape, Distribution::Default, (device, DType::F16))
            .permute([0, 3, 1, 2])
    };
    let prepare = |&[input, output, side, stride, downsampling]: &Layer| {
        let images =
            create_channels_last([batch, size[0] / downsampling, size[1] / downsampling, input]);
        let bias = Tensor::<1>::ones([output], (device, DType::F16));
        let options = ConvOptions::new([stride; 2], [side / 2; 2], [1; 2], 1);
        (images, create_channels_last([output, side, side, input]), bias, options)
    };
    let calls: Vec<_> = layers.iter().map(prepare).collect();
    move || {
        let run = |(images, weight, bias, options)| conv2d(images, weight, Some(bias), options);
        calls.iter().cloned().map(run).collect()
    }
}
