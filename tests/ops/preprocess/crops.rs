//! The geometry and the limits of crops.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, Fill, Fit, Format};
use fastrand::Rng;

use super::inputs::{BOX_FORMATS, encode_box, upload};
use super::reference::compute_crop_value;
use crate::support::{Host, devices, sample_devices};

#[test]
fn bilinear_crops_match_reference() {
    let rng = &mut Rng::with_seed(150);
    for round in 0..24 {
        let frames = [(); 2]
            .map(|()| Host::random([1, 3, rng.usize(20..60), rng.usize(20..60)], DType::U8, rng));
        let boxes = [(); 12].map(|()| {
            let [x, y, w, h] = [-12..40, -12..40, -2..50, -2..50]
                .map(|range| f64::from(rng.i32(range)) + f64::from(rng.f32()));
            [x, y, x + w, y + h]
        });
        let (format, size @ [height, width]) =
            (BOX_FORMATS[round % 5], [rng.usize(1..24), rng.usize(1..24)]);
        let values =
            Preprocess::new(size).scale(1.0).swap_channels().fill(Fill::Value([-1.0, -2.0, -3.0]));
        let fit = [Fit::Stretch, Fit::Centre, Fit::TopLeft][round % 3];
        let crops = Crops::new(size, format).fit(fit).antialias(round % 4 > 0).values(&values);
        let crops = if round < 15 { crops } else { crops.unclipped() };
        let expected = Host::from_fn([12, 3, height, width], |[index, c, y, x]| {
            compute_crop_value(&frames[index / 6], boxes[index], crops.options, [2 - c, y, x])
                .unwrap_or(-1.0 - c as f64)
        });
        let encoded = Host::row(boxes.map(|corners| encode_box(corners, format)).as_flattened());
        for (name, device) in sample_devices(DType::F32) {
            let boxes = encoded.upload::<Float>(DType::F32, device).reshape([2, 6, 4]);
            let (actual, _) = crops.forward(upload(&frames, device), boxes);
            Host::download(actual).assert_close(&expected, 0.01, (name, crops.options));
        }
    }
}

#[test]
fn unclipped_crop_keeps_position_of_object_at_frame_edge() {
    let frame = [Host::random([1, 3, 6, 8], DType::U8, &mut Rng::with_seed(151))];
    let values = Preprocess::new([4, 4]).scale(1.0).fill(Fill::Value([-1.0; 3]));
    let crops = Crops::new([4, 4], BoxFormat::Xyxy).values(&values).unclipped();
    let expected = Host::from_fn([1, 3, 4, 4], |[_, c, y, x]| match (y, x) {
        (1.., ..2) => frame[0].get([0, c, y - 1, x + 6]),
        _ => -1.0,
    });
    for (name, device) in devices() {
        let boxes = Tensor::from_floats([[[6.0, -1.0, 10.0, 3.0]]], device);
        let (actual, mapping) = crops.forward(upload(&frame, device), boxes);
        Host::download(actual).assert_close(&expected, 1e-3, name);
        let whole = Tensor::from_floats([[[0.0, 0.0, 4.0, 4.0]]], device);
        let visible = mapping.boxes(whole, BoxFormat::Xyxy).unwrap().unsqueeze();
        Host::download(visible).assert_close(&Host::row(&[6.0, 0.0, 8.0, 3.0]), 1e-5, name);
    }
}

#[test]
fn crops_of_large_frame_reject_only_boxes_beyond_footprint_limit() {
    let frame = [Host::from_fn([1, 3, 1700, 800], |[_, c, y, x]| ((y / 8 + c * x) % 256) as f64)];
    let crops = Crops::new([8, 4], BoxFormat::Xyxy).values(&Preprocess::new([8, 4]).scale(1.0));
    let boxes = [[30.0, 900.0, 70.0, 920.0], [50.0, 0.0, 762.0, 1424.0]];
    let expected = Host::from_fn([2, 3, 8, 4], |[index, c, y, x]| {
        compute_crop_value(&frame[0], boxes[index], crops.options, [c, y, x]).unwrap()
    });
    for (name, device) in devices() {
        let frames = upload(&frame, device);
        let (actual, _) = crops.forward(frames.clone(), Tensor::from_floats([boxes], device));
        Host::download(actual).assert_close(&expected, 0.01, name);
        let whole = Tensor::from_floats([[[0.0, 0.0, 800.0, 1700.0]]], device);
        let error = crops.try_forward(frames, whole).unwrap_err();
        assert_eq!(error.argument(), "the number of source pixels for one output");
    }
}

#[test]
fn crops_accept_non_finite_boxes_and_empty_box_lists() {
    let frame = [Host::from_fn([1, 3, 20, 30], |_| 255.0)];
    let crops =
        Crops::new([4, 4], BoxFormat::Xyxy).values(&Preprocess::new([4, 4]).dtype(DType::F16));
    for (name, device) in devices() {
        let (device, inf) = (&device.clone().autodiff(), f32::INFINITY);
        let boxes = [[f32::NAN, 0.0, 9.0, 9.0], [0.0, -inf, 9.0, inf], [-1e20, -1e20, 1e20, 1e20]];
        let boxes = Tensor::<3>::from_floats([boxes], device).require_grad();
        let (actual, _) = crops.forward(upload(&frame, device), boxes.clone());
        assert_eq!(actual.dtype(), DType::F16);
        let expected = Host::from_fn([3, 3, 4, 4], |[index, ..]| f64::from(index == 2));
        Host::download(actual).assert_close(&expected, 1e-3, name);
        let (empty, _) = crops.forward(upload(&frame, device), Tensor::zeros([1, 0, 4], device));
        assert_eq!(empty.dims(), [0, 3, 4, 4]);
        let error =
            crops.try_forward(upload(&frame, device), boxes.reshape([3, 1, 4])).unwrap_err();
        assert_eq!(error.argument(), "the shape of `boxes`");
    }
}

/// With 4 rows in each unit, these boxes need more than Mesa's 65,535 loop iterations.
#[test]
fn crops_of_very_tall_boxes_match_reference_or_are_rejected() {
    for (height, width, antialias) in [(32_000, 1, true), (32_000, 3, true), (131_072, 2, false)] {
        let frame = [Host::from_fn([1, 3, height, width], |[_, c, y, x]| {
            (y * 200 / height + 10 * c + 5 * x) as f64
        })];
        let corners = [0.0, 0.0, width as f64, height as f64];
        let values = Preprocess::new([1, 1]).scale(1.0);
        let crops = Crops::new([4, 1], BoxFormat::Xyxy).antialias(antialias).values(&values);
        let expected = Host::from_fn([1, 3, 4, 1], |[_, c, y, x]| {
            compute_crop_value(&frame[0], corners, crops.options, [c, y, x]).unwrap()
        });
        for (name, device) in devices() {
            let boxes = Tensor::from_floats([[corners]], device);
            let (actual, _) = crops.forward(upload(&frame, device), boxes);
            Host::download(actual).assert_close(&expected, 0.05, (name, height, width));
        }
    }
    for (name, device) in devices() {
        let frames = Frames::upload_as(Format::Grey, [(vec![0; 20_000], [20_000, 1])], device);
        let boxes = Tensor::from_floats([[[0.0, 0.0, 1.0, 20_000.0]]], device);
        let error = Crops::new([1, 1], BoxFormat::Xyxy).try_forward(frames.unwrap(), boxes);
        assert_eq!(error.unwrap_err().argument(), "the filter height of `boxes`", "{name}");
    }
}
