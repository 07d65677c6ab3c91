//! bf16 in the ops that only convert it, and the error for a dtype that a device lacks. Resize,
//! morphology and the reductions have a `dtypes` module of their own.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, Error};
use burn_imgproc_surf::{Surf, SurfOptions};
use fastrand::Rng;
use half::bf16;

use crate::support::{Host, View, devices, get_devices_supporting, gradient};

/// Asserts that `op` gives the same output for `image` as bf16 and as f32, which both represent it.
#[track_caller]
fn assert_bf16_input_equals_f32(image: &Host, op: impl Fn(Tensor<4>) -> TensorData) {
    for (name, device) in get_devices_supporting(DType::BF16) {
        let [actual, expected] =
            [DType::BF16, DType::F32].map(|dtype| op(image.upload(dtype, device)));
        assert!(actual == expected, "{name}: {actual} differs from {expected}");
    }
}

/// A bright disc on noise, whose values are exact in bf16.
fn create_disc_image(scale: f64) -> Host {
    let rng = &mut Rng::with_seed(240);
    Host::from_fn([1, 1, 48, 64], |[.., y, x]| {
        let is_inside = y.abs_diff(22).pow(2) + x.abs_diff(30).pow(2) < 150;
        scale * f64::from(rng.u8(..20) + 200 * u8::from(is_inside))
    })
}

#[test]
fn resize_argmax_of_bf16_equals_f32() {
    let logits = Host::random([2, 8, 9, 11], DType::BF16, &mut Rng::with_seed(241));
    assert_bf16_input_equals_f32(&logits, |logits| logits.resize_argmax([36, 44]).into_data());
    // The classes are interleaved.
    assert_bf16_input_equals_f32(&logits.permuted([0, 2, 3, 1]), |logits| {
        logits.permute([0, 3, 1, 2]).resize_argmax([18, 22]).into_data()
    });
}

#[test]
fn level_set_of_bf16_equals_f32() {
    // With the second scale, the sums overflow and the data is rescaled.
    for scale in [1.0, 2f64.powi(120)] {
        assert_bf16_input_equals_f32(&create_disc_image(scale), |image| {
            let mask = image.level_set([1.0, 1.0]).mask.int();
            assert!((300..600).contains(&mask.clone().sum().into_scalar::<i32>()));
            mask.into_data()
        });
    }
}

#[test]
fn surf_of_bf16_and_u16_equals_u8() {
    let image = create_disc_image(1.0);
    let create_surf =
        |white| Surf::new(SurfOptions { range: Some([0.0, white]), ..Default::default() });
    for (name, device) in get_devices_supporting(DType::BF16) {
        let expected =
            create_surf(255.0).forward(image.upload::<Int>(DType::U8, device)).keypoints.download();
        assert!(!expected[0].is_empty(), "{name}");
        let floats = create_surf(255.0).forward(image.upload::<Float>(DType::BF16, device));
        let halfwords = create_surf(65_535.0)
            .forward(create_disc_image(257.0).upload::<Int>(DType::U16, device));
        for features in [floats, halfwords] {
            assert_eq!(features.keypoints.download(), expected, "{name}");
        }
    }
}

#[test]
fn preprocess_and_crops_to_bf16_equal_rounded_f32() {
    let rng = &mut Rng::with_seed(242);
    let pixels: Vec<_> = (0..30 * 50 * 3).map(|_| rng.u8(..)).collect();
    for (name, device) in get_devices_supporting(DType::BF16) {
        let frames = Frames::upload([(pixels.clone(), [30, 50])], device).unwrap();
        let [actual, expected] = [DType::BF16, DType::F32].map(|dtype| {
            let preprocess = Preprocess::letterbox([24, 24]).dtype(dtype);
            let boxes = Host::row(&[3.0, 4.0, 40.0, 21.0, 0.0, 0.0, 0.0, 0.0]);
            let boxes = boxes.upload::<Float>(dtype, device).reshape([1, 2, 4]);
            let crops = Crops::new([8, 12], BoxFormat::Xyxy)
                .values(&preprocess)
                .forward(frames.clone(), boxes)
                .0;
            [preprocess.forward(frames.clone()).images, crops].map(|images| {
                assert_eq!(images.dtype(), dtype);
                Host::download(images)
            })
        });
        for (actual, mut expected) in actual.into_iter().zip(expected) {
            expected
                .values
                .iter_mut()
                .for_each(|value| *value = bf16::from_f32(*value as f32).to_f64());
            actual.assert_close(&expected, 0.0, name);
        }
    }
}

#[test]
fn mapping_of_bf16_boxes_and_masks_equals_f32() {
    let preprocess = |device: &Device| {
        let frames = Frames::upload([(vec![0; 30 * 50 * 3], [30, 50])], device).unwrap();
        Preprocess::letterbox([24, 24]).forward(frames)
    };
    assert_bf16_input_equals_f32(&Host::row(&[2.0, 6.5, 20.0, 15.25]), |boxes| {
        let mapping = preprocess(&boxes.device()).mapping();
        mapping.boxes(boxes.reshape([1, 1, 4]), BoxFormat::Xyxy).unwrap().into_data()
    });
    let masks = Host::random([1, 2, 6, 6], DType::BF16, &mut Rng::with_seed(243));
    assert_bf16_input_equals_f32(&masks, |masks| {
        preprocess(&masks.device()).mapping().masks(masks, [30, 50]).unwrap().into_data()
    });
}

#[test]
fn integral_gradient_of_bf16_counts_outputs_below_and_right() {
    let (image, weights) =
        (Host::from_fn([1, 1, 5, 6], |_| 0.5), Host::from_fn([1, 1, 5, 6], |_| 1.0));
    let expected = Host::from_fn(image.shape, |[.., y, x]| ((5 - y) * (6 - x)) as f64);
    for (name, device) in get_devices_supporting(DType::BF16) {
        let integrate =
            |input: Tensor<4>| Integral::new().sums(Sums::F32).forward(input).cast(DType::BF16);
        gradient(&image, &weights, DType::BF16, View::Dense, device, integrate)
            .assert_close(&expected, 0.0, name);
    }
}

#[test]
fn ops_reject_dtype_exactly_if_device_lacks_it() {
    fn list_errors<K: burn_imgproc::ImageKind>(image: &Tensor<4, K>) -> Vec<Option<Error>> {
        vec![
            Resize::to([3, 3]).try_forward(image.clone()).err(),
            Morph::new(Operation::Dilate, Element::disc(1)).try_forward(image.clone()).err(),
            Reduce::new([Statistic::Sum]).try_forward(image.clone()).err(),
            Histogram::new(4, [0.0, 4.0]).try_forward(image.clone()).err(),
            Integral::new().try_forward(image.clone()).err(),
            Surf::new(SurfOptions { range: Some([0.0, 4.0]), ..Default::default() })
                .prepare(image.clone())
                .err(),
        ]
    }
    let image = Host::row(&[1.0, 2.0, 3.0, 4.0]);
    for (name, device) in devices() {
        for dtype in [DType::BF16, DType::U16, DType::I16] {
            let errors = if dtype.is_float() {
                let image = image.upload::<Float>(dtype, device);
                let frames = Frames::upload([(vec![0; 12], [2, 2])], device).unwrap();
                let float_errors = vec![
                    Blur::new([1.0; 2]).try_forward(image.clone()).err(),
                    ResizeArgmax::new([3, 3]).try_forward(image.clone()).err(),
                    LevelSet::new([1.0; 2]).try_forward(image.clone()).err(),
                    Preprocess::new([3, 3]).dtype(dtype).try_forward(frames).err(),
                ];
                [list_errors(&image), float_errors].concat()
            } else {
                list_errors(&image.upload::<Int>(dtype, device))
            };
            let is_supported = get_devices_supporting(dtype).any(|(other, _)| other == name);
            let expected =
                format!("the dtype is {}, but must be one that this device supports", dtype.name());
            for (index, error) in errors.into_iter().enumerate() {
                let actual = error.map(|error| error.to_string());
                assert_eq!(actual, (!is_supported).then(|| expected.clone()), "{name}: op {index}");
            }
        }
    }
}
