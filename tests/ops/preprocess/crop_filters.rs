//! Crops with the filter of a `Preprocess`, against that module's resize of the same box.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, Coordinates, Fit, NearestMode, Rounding};
use fastrand::Rng;

use super::inputs::upload;
use crate::support::{Host, devices};

const SIZE: [usize; 2] = [7, 12];

/// As `[top, left, height, width]`: the whole frame, and boxes whose samples for [`SIZE`] lie exactly
/// on pixel boundaries and centers.
const WHOLE_PIXEL_BOXES: [[f32; 4]; 4] =
    [[0.0, 0.0, 40.0, 50.0], [3.0, 5.0, 10.0, 40.0], [26.0, 1.0, 14.0, 8.0], [2.0, 3.0, 7.0, 12.0]];

/// Boxes that shrink, enlarge, do both, reach the frame's edges, and are lower than a pixel.
const FRACTIONAL_BOXES: [[f32; 4]; 5] = [
    [1.37, 2.81, 33.13, 41.59],
    [0.03, 0.07, 3.31, 5.23],
    [36.53, 11.17, 3.46, 38.82],
    [4.19, 43.61, 29.87, 6.37],
    [9.71, 7.43, 0.61, 17.29],
];

fn create_frame() -> [Host; 1] {
    [Host::random([1, 3, 40, 50], DType::U8, &mut Rng::with_seed(151))]
}

fn crop_boxes(crops: &Crops, boxes: &[[f32; 4]], device: &Device) -> Host {
    let boxes = TensorData::new(boxes.as_flattened().to_vec(), [1, boxes.len(), 4]);
    let frames = upload(&create_frame(), device);
    Host::download(crops.forward(frames, Tensor::from_data(boxes, device)).0)
}

/// Asserts that `Crops::values` gives the output of `resize` for each of `boxes`, on every device.
fn assert_crops_match_preprocess(resize: Resize, boxes: &[[f32; 4]]) {
    let frames = upload(&create_frame(), &Device::flex());
    let resize_box = |&[top, left, height, width]: &[f32; 4]| {
        let resize =
            resize.clone().region([top, left].map(f64::from), [height, width].map(f64::from));
        Preprocess::new(resize).scale(1.0).forward(frames.clone()).images
    };
    let expected = Host::download(Tensor::cat(boxes.iter().map(resize_box).collect(), 0));
    let crops =
        Crops::new(SIZE, BoxFormat::Yxhw).values(&Preprocess::new(resize.clone()).scale(1.0));
    let is_rounded = resize.options.rounding != Some(Rounding::Never);
    for (name, device) in devices() {
        let actual = crop_boxes(&crops, boxes, device);
        match is_rounded {
            true => actual.assert_matches(&expected, DType::U8, (name, &resize)),
            false => actual.assert_close(&expected, 0.01, (name, &resize)),
        }
    }
}

#[test]
fn crops_match_preprocess_for_every_filter_and_convention() {
    use Convention::{Cuda4dnn, Onnx, OpenCv, Pillow, Standard, Torch};
    use Filter::{Area, Bicubic, Bilinear, Lanczos3, Lanczos4, Nearest};
    let cases: [(Convention, &[Filter]); 6] = [
        (Standard, &[Nearest, Bilinear, Bicubic, Lanczos3, Lanczos4, Area]),
        (Pillow, &[Nearest, Bilinear, Bicubic, Lanczos3, Area]),
        (OpenCv, &[Nearest, Bilinear, Bicubic, Lanczos4, Area]),
        (Torch, &[Nearest, Bilinear, Bicubic, Area]),
        (Cuda4dnn, &[Nearest, Bilinear]),
        (Onnx, &[Nearest, Bilinear, Bicubic]),
    ];
    for (convention, filters) in cases {
        for &filter in filters {
            let mut resize = Resize::to(SIZE).like(convention).filter(filter);
            if matches!(filter, Bilinear | Area) {
                // Crops do not round the results of these filters.
                resize = resize.rounding(Rounding::Never);
            }
            let mut boxes = FRACTIONAL_BOXES.to_vec();
            if convention == Standard || !matches!(filter, Nearest | Area) {
                boxes.extend(WHOLE_PIXEL_BOXES);
            }
            assert_crops_match_preprocess(resize, &boxes);
        }
    }
}

#[test]
fn crops_match_preprocess_for_explicit_filter_options() {
    let boxes = [&FRACTIONAL_BOXES[..], &WHOLE_PIXEL_BOXES].concat();
    let unrounded = || Resize::to(SIZE).rounding(Rounding::Never);
    for resize in [
        unrounded().bicubic().cubic_coefficient(-1.0).exclude_outside(false),
        unrounded().lanczos3().antialias(false),
        unrounded().coordinates(Coordinates::AlignCorners),
        unrounded().coordinates(Coordinates::HalfPixelUnshifted),
        unrounded().area().coordinates(Coordinates::Asymmetric),
        unrounded().nearest().nearest_mode(NearestMode::RoundPreferFloor),
        unrounded().nearest().nearest_mode(NearestMode::Ceil),
        unrounded().nearest().coordinates(Coordinates::Asymmetric),
    ] {
        assert_crops_match_preprocess(resize, &boxes);
    }
}

#[test]
fn crops_resolve_ties_identically_on_every_device() {
    for convention in [Convention::Pillow, Convention::OpenCv, Convention::Torch] {
        for filter in [Filter::Nearest, Filter::Area] {
            let preprocess = Preprocess::new(Resize::to(SIZE).like(convention).filter(filter));
            let crops = Crops::new(SIZE, BoxFormat::Yxhw).values(&preprocess.scale(1.0));
            let expected = crop_boxes(&crops, &WHOLE_PIXEL_BOXES, &Device::flex());
            for (name, device) in devices() {
                let actual = crop_boxes(&crops, &WHOLE_PIXEL_BOXES, device);
                actual.assert_close(&expected, 0.01, (name, convention, filter));
            }
        }
    }
}

#[test]
fn padded_bicubic_crop_matches_padded_preprocess() {
    let preprocess = Preprocess::new(Resize::to([7, 4]).bicubic().region([5.0, 9.0], [28.0, 16.0]))
        .pad(SIZE)
        .scale(1.0);
    let crops = Crops::new(SIZE, BoxFormat::Yxhw).fit(Fit::Centre).values(&preprocess);
    for (name, device) in devices() {
        let expected = Host::download(preprocess.forward(upload(&create_frame(), device)).images);
        let actual = crop_boxes(&crops, &[[5.0, 9.0, 28.0, 16.0]], device);
        actual.assert_matches(&expected, DType::U8, name);
    }
}

#[test]
fn explicit_filter_and_antialias_override_values_in_any_order() {
    let crop = |crops: Crops| crop_boxes(&crops, &FRACTIONAL_BOXES, &Device::flex()).values;
    let create_crops = || Crops::new(SIZE, BoxFormat::Yxhw);
    let opencv = &Preprocess::new(Resize::to(SIZE).like(Convention::OpenCv).bicubic());
    let bilinear = crop(create_crops());
    assert_ne!(crop(create_crops().values(opencv)), bilinear);
    assert_eq!(crop(create_crops().values(opencv).filter(Filter::Bilinear)), bilinear);
    assert_eq!(crop(create_crops().filter(Filter::Bilinear).values(opencv)), bilinear);

    let letterbox = &Preprocess::letterbox(SIZE);
    let aliased = crop(create_crops().values(letterbox));
    assert_ne!(aliased, bilinear);
    let antialiased = crop(create_crops().antialias(true).values(letterbox));
    assert_ne!(antialiased, aliased);
    assert_eq!(crop(create_crops().values(letterbox).antialias(true)), antialiased);
}

#[test]
fn stored_crops_without_filter_field_stay_bilinear() {
    let stored = r#"{
        "options": {"antialias": true, "boxes": "yxhw", "fit": "stretch", "size": [7, 12]},
        "values": {"dtype": "F32", "options": {"resize": {"filter": "bicubic", "like": "opencv"}}}
    }"#;
    let crops: Crops = serde_json::from_str(stored).unwrap();
    for (name, device) in devices() {
        let expected = crop_boxes(&Crops::new(SIZE, BoxFormat::Yxhw), &FRACTIONAL_BOXES, device);
        crop_boxes(&crops, &FRACTIONAL_BOXES, device).assert_close(&expected, 0.0, name);
    }
    let inheriting = Crops::new(SIZE, BoxFormat::Yxhw).values(&crops.values);
    let json = serde_json::to_string(&inheriting).unwrap();
    assert_eq!(serde_json::from_str::<Crops>(&json).unwrap().options, inheriting.options);
}

#[test]
fn crop_mapping_matches_preprocess_mapping_for_every_coordinate_mode() {
    let points = [[[0.0, 0.0], [6.5, 3.25]]];
    for resize in [
        Resize::to(SIZE).like(Convention::Cuda4dnn),
        Resize::to(SIZE).like(Convention::OpenCv).nearest(),
        Resize::to(SIZE).coordinates(Coordinates::AlignCorners),
    ] {
        let preprocess = Preprocess::new(resize.region([3.0, 5.0], [10.0, 40.0]));
        let crops = Crops::new(SIZE, BoxFormat::Yxhw).values(&preprocess);
        for (name, device) in devices() {
            let frames = upload(&create_frame(), device);
            let boxes = Tensor::from_floats([[[3.0, 5.0, 10.0, 40.0]]], device);
            let mappings =
                [crops.forward(frames.clone(), boxes).1, preprocess.forward(frames).mapping()];
            let [actual, expected] = mappings.map(|mapping| {
                let mapped = mapping.points(Tensor::from_floats(points, device)).unwrap();
                Host::download(mapped.unsqueeze())
            });
            actual.assert_close(&expected, 1e-4, (name, &preprocess));
        }
    }
}
