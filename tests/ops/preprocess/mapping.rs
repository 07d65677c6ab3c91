//! The inverse mapping of points, boxes and masks.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, Coordinates, Fit, PointFormat, Rounding, Target};

use super::inputs::{BOX_FORMATS, encode_box, upload};
use crate::support::{Host, devices};

/// A frame whose first two channels hold twice the y and twice the x of each pixel's center.
fn create_ramps([height, width]: [usize; 2]) -> Host {
    Host::from_fn([1, 3, height, width], |[_, c, y, x]| [2 * y + 1, 2 * x + 1, 200][c] as f64)
}

#[test]
fn mapping_points_returns_source_coordinates_of_pixels() {
    let frames = [create_ramps([60, 120]), create_ramps([110, 50])];
    let create_preprocess = |resize: Resize| {
        Preprocess::new(resize.antialias(false).rounding(Rounding::Never)).scale(0.5)
    };
    for (name, device) in devices() {
        let batches = [
            create_preprocess(Resize::longest(32)).pad([32, 32]),
            create_preprocess(Resize::shortest(40)).crop([32, 32]),
        ]
        .map(|preprocess| preprocess.forward(upload(&frames, device)))
        .map(|batch| (batch.images.clone(), batch.mapping()));
        let boxes =
            Tensor::<3>::from_floats([[[-9.0, 7.5, 80.0, 50.0]], [[3.0, 9.0, 30.0, 70.0]]], device);
        let crops = Crops::new([32, 32], BoxFormat::Xyxy).fit(Fit::Centre).antialias(false);
        let cropped =
            crops.values(&create_preprocess([1, 1].into())).forward(upload(&frames, device), boxes);
        for (images, mapping) in batches.into_iter().chain([cropped]) {
            let expected = Host::download(images.slice([0..2, 0..2, 18..19, 13..14]));
            let actual = mapping.points(Tensor::from_floats([[[18.5, 13.5]]; 2], device)).unwrap();
            Host::download(actual.reshape([2, 2, 1, 1])).assert_close(&expected, 1e-3, name);
        }
    }
}

#[test]
fn mapping_points_as_follows_order_and_units_of_format() {
    for (name, device) in devices() {
        // The frame is scaled by a third, and has 10 rows of padding above it.
        let frames = upload(&[create_ramps([60, 150])], device);
        let mapping = Preprocess::letterbox([40, 50]).forward(frames).mapping();
        for (format, point, expected) in [
            (PointFormat::Xy, [10.0, 20.0], [30.0, 30.0]),
            (PointFormat::Yx, [10.0, 20.0], [0.0, 60.0]),
            (PointFormat::NormalizedXy, [0.1, 0.5], [15.0, 30.0]),
            (PointFormat::NormalizedYx, [0.75, 0.2], [60.0, 30.0]),
        ] {
            let actual = mapping.points_as(Tensor::from_floats([[point]], device), format).unwrap();
            Host::download(actual.unsqueeze()).assert_close(
                &Host::row(&expected),
                1e-4,
                (name, format),
            );
        }
    }
}

#[test]
fn mapping_boxes_maps_and_clips_every_format() {
    for (name, device) in devices() {
        let mapping = Preprocess::letterbox([40, 40])
            .forward(upload(&[create_ramps([60, 120])], device))
            .mapping();
        for format in BOX_FORMATS {
            let [input, expected] = [[4.0, 5.0, 50.0, 20.0], [12.0, 0.0, 120.0, 30.0]]
                .map(|corners| Host::row(&encode_box(corners, format)));
            let actual =
                mapping.boxes(input.upload::<Float>(DType::F16, device).reshape([1, 1, 4]), format);
            Host::download(actual.unwrap().unsqueeze()).assert_close(
                &expected,
                1e-4,
                (name, format),
            );
        }
        let result = mapping.boxes(Tensor::zeros([2, 1, 4], device), BoxFormat::Xyxy);
        assert_eq!(result.unwrap_err().argument(), "the shape of `boxes`");
    }
}

#[test]
fn mapping_masks_and_resize_back_restore_frame_pixels() {
    let (size, frame) = ([60, 120], create_ramps([60, 120]));
    let download_interior =
        |images: Tensor<4>| Host::download(images.slice([0..1, 0..3, 8..52, 40..80]));
    for (name, device) in devices() {
        let expected = download_interior(frame.upload(DType::F32, device));
        let frames = upload(std::slice::from_ref(&frame), device);
        let letterbox = Preprocess::letterbox([40, 40]).scale(1.0).forward(frames.clone());
        let coarse = letterbox.images.clone().resize(Resize::scale(0.5).area());
        let resized = coarse.clone().resize(letterbox.resize_back(0, [20, 20]));
        assert_eq!(resized.dims(), [1, 3, 60, 120]);
        download_interior(resized).assert_close(&expected, 1e-3, name);
        download_interior(letterbox.mapping().masks(coarse, size).unwrap())
            .assert_close(&expected, 1e-3, name);

        let cropped =
            Preprocess::new(Resize::shortest(20)).crop([20, 20]).scale(1.0).forward(frames);
        let pasted = cropped.mapping().masks(cropped.images, size).unwrap();
        download_interior(pasted.clone()).assert_close(&expected, 1e-3, name);
        let visible =
            Host::from_fn(
                [1, 1, 60, 120],
                |[.., x]| if (30..90).contains(&x) { 200.0 } else { 0.0 },
            );
        Host::download(pasted.narrow(1, 2, 1)).assert_close(&visible, 1e-3, name);
    }
}

#[test]
fn resize_back_keeps_labels_and_mapping_points_has_gradient() {
    let expected = Host::from_fn([1, 1, 60, 120], |[.., y, x]| (5 + y / 6 + x / 6 * 7) as f64);
    for (name, device) in devices() {
        let letterbox = |device| {
            Preprocess::letterbox([40, 40]).forward(upload(&[create_ramps([60, 120])], device))
        };
        let labels = Host::from_fn([1, 1, 20, 20], |[.., y, x]| (y + x * 7) as f64);
        let inverse = letterbox(device).resize_back(0, [20, 20]).nearest();
        Host::download(labels.upload::<Int>(DType::I32, device).resize(inverse))
            .assert_close(&expected, 0.0, name);

        let autodiff = &device.clone().autodiff();
        let points = Tensor::<3>::from_floats([[[18.5, 13.5]]], autodiff).require_grad();
        let gradients =
            letterbox(autodiff).mapping().points(points.clone()).unwrap().sum().backward();
        let actual = Host::download(points.grad(&gradients).unwrap().unsqueeze());
        actual.assert_close(&Host::row(&[3.0, 3.0]), 1e-6, name);
    }
}

#[test]
fn mapping_masks_rejects_size_that_differs_from_any_frame() {
    let sizes = [[36, 64], [45, 30]];
    for (name, device) in devices() {
        let frames = upload(&sizes.map(create_ramps), device);
        let boxes = Tensor::<3>::from_floats([[[0.0, 0.0, 20.0, 20.0]]; 2], device);
        let (_, crop_mapping) = Crops::new([8, 8], BoxFormat::Xyxy).forward(frames.clone(), boxes);
        for mapping in [Preprocess::letterbox([16, 16]).forward(frames).mapping(), crop_mapping] {
            for size in sizes {
                let error = mapping.masks(Tensor::ones([2, 1, 8, 8], device), size).unwrap_err();
                assert_eq!(error.argument(), "`size`", "{name}");
            }
        }
        let frames = upload(&[create_ramps([36, 64])], device);
        let mapping = Preprocess::letterbox([16, 16]).forward(frames).mapping();
        let error = mapping.masks(Tensor::ones([1, 1, 8, 8], device), [64, 36]).unwrap_err();
        assert!(error.to_string().contains("frame 0 is [36, 64]"), "{error}");
    }
}

#[test]
fn masks_per_frame_returns_each_frame_at_its_own_size() {
    let frames = [[36, 64], [45, 30]].map(create_ramps);
    let preprocess =
        Preprocess::new(Resize::longest(32).antialias(false).rounding(Rounding::Never))
            .pad([32, 32])
            .scale(1.0);
    let crops = Crops::new([8, 8], BoxFormat::Xyxy).values(&preprocess);
    let boxes =
        [[[2.0, 4.0, 26.0, 28.0], [4.0, 6.0, 28.0, 22.0]], [[0.0, 2.0, 24.0, 34.0], [0.0; 4]]];
    for (name, device) in devices() {
        let batch = preprocess.forward(upload(&frames, device));
        let (images, mapping) =
            crops.forward(upload(&frames, device), Tensor::from_floats(boxes, device));
        let crop_masks = mapping.masks_per_frame(images).unwrap();
        assert_eq!(crop_masks[1].clone().narrow(0, 1, 1).abs().sum().into_scalar::<f32>(), 0.0);
        let batch_masks = batch.mapping().masks_per_frame(batch.images).unwrap();
        for (masks, image_count) in [(batch_masks, 1), (crop_masks, 2)] {
            assert_eq!(masks.len(), frames.len());
            for (mask, frame) in masks.into_iter().zip(&frames) {
                assert_eq!(mask.dims(), [image_count, 3, frame.shape[2], frame.shape[3]]);
                let expected =
                    Host::from_fn([1, 3, 10, 10], |[_, c, y, x]| frame.get([0, c, 10 + y, 10 + x]));
                let actual = Host::download(mask.slice([0..1, 0..3, 10..20, 10..20]));
                actual.assert_close(&expected, 1e-3, (name, image_count));
            }
        }

        let no_boxes = Tensor::zeros([2, 0, 4], device);
        let (images, mapping) = crops.forward(upload(&frames, device), no_boxes);
        let masks = mapping.masks_per_frame(images).unwrap();
        assert_eq!([masks[0].dims(), masks[1].dims()], [[0, 3, 36, 64], [0, 3, 45, 30]]);
    }
}

#[test]
fn resize_back_returns_each_frame_at_its_own_size() {
    let frames = [[120, 35], [45, 90]].map(create_ramps);
    // The first rounds 35 / 6 up to 6 columns. The outermost pixels of the second extend past a frame.
    for resize in [
        Resize::from(Target::NotLarger([20, 20])),
        Resize::longest(20).coordinates(Coordinates::AlignCorners),
    ] {
        let resize = resize.antialias(false).rounding(Rounding::Never);
        let preprocess = Preprocess::new(resize).pad([20, 20]).scale(1.0);
        for (name, device) in devices() {
            let batch = preprocess.forward(upload(&frames, device));
            for (index, frame) in frames.iter().enumerate() {
                let image = batch.images.clone().narrow(0, index, 1);
                let restored = image.resize(batch.resize_back(index, [20, 20]));
                assert_eq!(restored.dims(), frame.shape, "{name}");
                let expected =
                    Host::from_fn([1, 3, 20, 15], |[_, c, y, x]| frame.get([0, c, 10 + y, 10 + x]));
                let actual = Host::download(restored.slice([0..1, 0..3, 10..30, 10..25]));
                actual.assert_close(&expected, 1e-3, (name, index, &preprocess));
            }
        }
    }
}
