//! Sizes, errors, and use as a layer.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::MultipleRounding;
use burn_imgproc::prelude::*;

use crate::support::devices;

#[test]
fn output_size_follows_the_target() {
    let image = Tensor::<2>::zeros([50, 75], &devices()[0].1);
    let cases = [
        (Resize::shortest(33), [33, 49]),
        (Resize::longest(100), [67, 100]),
        (Resize::scales([0.7, 0.5]), [35, 37]),
        (Resize::scale(0.5).like(Convention::OpenCv), [25, 38]),
        (Resize::shortest(100).multiple_of(32), [96, 160]),
        (Resize::shortest(100).only_shrink(), [50, 75]),
        (Resize::shortest(100).only_shrink().multiple_of(32), [32, 64]),
        (Resize::scale(2.0).region([10.0, 5.0], [20.0, 7.5]), [40, 15]),
    ];
    for (resize, size) in cases {
        assert_eq!(image.clone().resize(&resize).dims(), size, "{resize:?}");
    }
}

#[test]
fn multiple_of_rounds_in_the_requested_direction() {
    use MultipleRounding::{Down, Nearest, Up};
    let unlimited = Resize::scale(1.0).multiple_of(32);
    let limited = unlimited.clone().only_shrink();
    assert_eq!(unlimited.output_size([500, 630]), Ok([512, 640]));
    assert_eq!(limited.output_size([500, 630]), Ok([480, 608]));
    for (rounding, source, expected) in [
        (Nearest, [500, 650], [512, 640]),
        (Nearest, [48, 80], [64, 64]),
        (Down, [500, 640], [480, 640]),
        (Down, [5, 63], [32, 32]),
        (Up, [481, 640], [512, 640]),
    ] {
        for resize in [&unlimited, &limited] {
            let resize = resize.clone().multiple_rounding(rounding);
            assert_eq!(resize.output_size(source), Ok(expected), "{resize:?}");
        }
    }
}

#[test]
fn resize_errors_name_the_wrong_argument() {
    for (name, device) in devices() {
        let image = Tensor::<3>::zeros([3, 8, 8], device);
        let cases = [
            (Resize::to([0, 4]), "the output size"),
            (Resize::scale(0.01), "the output size"),
            (Resize::to([4, usize::MAX]), "the output size"),
            (Resize::to([1 << 25, 1 << 25]), "the tensor"),
            (Resize::scale(f64::NAN), "`scale`"),
            (Resize::scale(f64::INFINITY), "`scale`"),
            (Resize::scale(-1.0), "`scale`"),
            (Resize::scale(2.0).multiple_of(0), "`multiple`"),
            (Resize::to([4, 4]).ratio([1.0, 1e6]), "`ratio`"),
            (Resize::to([4, 4]).region([6.0, 0.0], [4.0, 4.0]), "`region`"),
            (Resize::to([4, 4]).region([0.0, f64::NAN], [4.0, 4.0]), "`region`"),
            (Resize::to([4, 4]).bicubic().cubic_coefficient(f64::NAN), "`cubic_coefficient`"),
            (Resize::to([4, 4]).lanczos3().like(Convention::OpenCv), "`filter`"),
        ];
        for (resize, argument) in cases {
            assert_eq!(
                resize.try_forward(image.clone()).unwrap_err().argument(),
                argument,
                "{name}: {resize:?}"
            );
        }
        let bilinear = Resize::to([4, 4]);
        assert_eq!(bilinear.try_forward(image.clone().int()).unwrap_err().argument(), "`filter`");
        assert_eq!(bilinear.try_forward(image.clone().bool()).unwrap_err().argument(), "`filter`");
        assert_eq!(
            bilinear.try_forward(image.flatten::<1>(0, 2)).unwrap_err().argument(),
            "the tensor's rank"
        );
    }
}

#[test]
#[should_panic(expected = "resize: `scale` is NaN, but must be a finite number")]
fn tensor_method_panics_with_the_error() {
    let _ = Tensor::<2>::zeros([2, 2], &devices()[0].1).resize(Resize::scale(f64::NAN));
}

#[test]
fn resize_of_empty_batch_returns_empty_batch() {
    for (name, device) in devices() {
        let output = Tensor::<4>::zeros([0, 3, 8, 8], (device, DType::F16)).resize([4, 5]);
        assert_eq!((output.dims(), output.dtype()), ([0, 3, 4, 5], DType::F16), "{name}");
    }
}

#[test]
fn resize_works_as_layer_and_config_field() {
    #[derive(Config, Debug)]
    struct UpConfig {
        resize: Resize,
    }
    #[derive(Module, Debug)]
    struct Up {
        conv: Conv2d,
        resize: Resize,
    }

    let saved = UpConfig::new(Resize::scale(2.0).bicubic()).to_string();
    let config = UpConfig::load_binary(saved.as_bytes()).unwrap();
    assert_eq!(config.resize, Resize::scale(2.0).bicubic());
    for (name, device) in devices() {
        let device = &device.clone().autodiff();
        let up = Up {
            conv: Conv2dConfig::new([1, 2], [1, 1]).init(device),
            resize: config.resize.clone(),
        };
        let output = up.resize.forward(up.conv.forward(Tensor::ones([1, 1, 3, 5], device)));
        let gradient = up.conv.weight.grad(&output.sum().backward()).unwrap();
        // With `autotune`, Burn's convolution on CUDA may round its inputs to TF32.
        let tolerance = if *name == "cuda" { 60.0 / 1024.0 } else { 1e-3 };
        assert!(
            gradient.into_data().iter::<f32>().all(|gradient| (gradient - 60.0).abs() < tolerance),
            "{name}"
        );
    }
}
