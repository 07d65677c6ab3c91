//! Burn's `grid_sample_2d`, against Flex.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::ops::GridSampleOptions;
use burn::tensor::ops::GridSamplePaddingMode::{Border, Reflection, Zeros};
use burn::tensor::ops::InterpolateMode::{Bicubic, Bilinear, Nearest};
use burn_imgproc::prelude::*;
use fastrand::Rng;

use crate::harness::{expect_replaced, for_each_gpu, upload_to_cpu};
use crate::support::Host;

/// Images, and a grid that reaches beyond them.
fn create_inputs() -> [Host; 2] {
    let mut rng = Rng::with_seed(10);
    let grid = Host::from_fn([2, 6, 5, 2], |_| f64::from(rng.f32() * 3.0 - 1.5));
    [Host::random([2, 3, 7, 9], DType::F32, &mut rng), grid]
}

#[test]
fn grid_sample_equals_flex() {
    let inputs = create_inputs();
    for_each_gpu(|name, device| {
        for (mode, padding) in
            [(Bilinear, Zeros), (Bilinear, Border), (Bilinear, Reflection), (Nearest, Zeros)]
        {
            for align_corners in [false, true] {
                let options = GridSampleOptions::new(mode.clone())
                    .with_padding_mode(padding)
                    .with_align_corners(align_corners);
                let sample = |device: &Device| -> Tensor<4> {
                    let [image, grid]: [Tensor<4>; 2] =
                        inputs.each_ref().map(|host| host.upload(DType::F32, device));
                    image.grid_sample_2d(grid, options.clone())
                };
                let actual = expect_replaced("grid_sample_2d", || sample(device));
                actual.assert_close(
                    &Host::download(sample(&Device::flex())),
                    1e-5,
                    (name, &options),
                );
            }
        }
    });
}

/// Burn has this mode on no device.
#[test]
fn bicubic_grid_sample_equals_our_op_on_cpu() {
    let inputs = create_inputs();
    let [image, grid] = inputs.each_ref().map(upload_to_cpu);
    let layer = GridSample::new().filter(WarpFilter::Bicubic);
    let expected = Host::download(layer.forward(image, grid));
    for_each_gpu(|name, device| {
        let [image, grid]: [Tensor<4>; 2] =
            inputs.each_ref().map(|host| host.upload(DType::F32, device));
        let options = GridSampleOptions::new(Bicubic).with_align_corners(false);
        let actual = expect_replaced("grid_sample_2d", || image.grid_sample_2d(grid, options));
        actual.assert_close(&expected, 1e-5, name);
    });
}
