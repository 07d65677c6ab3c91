//! Results that other libraries document, and mistakes that resizers are known to make.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Coordinates, NearestMode};

use super::runner::run;
use crate::support::{Host, View, devices};

#[track_caller]
fn assert_row(input: &[f64], resize: Resize, expected: &[f64]) {
    for (name, device) in devices() {
        run(&Host::row(input), &resize, DType::F32, View::Uploaded, device).assert_close(
            &Host::row(expected),
            1e-4,
            (name, &resize),
        );
    }
}

fn resize_to_width(width: usize) -> Resize {
    Resize::to([1, width])
}

fn create_ramp(len: usize) -> Vec<f64> {
    (0..len).map(|i| i as f64).collect()
}

#[test]
fn standard_floor_rule_is_exact() {
    for (n, m) in [(14, 18), (26, 22)] {
        let expected: Vec<_> = (0..m).map(|i| (i * n / m) as f64).collect();
        let resize = resize_to_width(m).nearest().coordinates(Coordinates::Asymmetric);
        assert_row(&create_ramp(n), resize, &expected);
    }
}

#[test]
fn standard_centre_rule_is_exact() {
    assert_row(&create_ramp(20), resize_to_width(6).nearest(), &[1., 5., 8., 11., 15., 18.]);
    let expected: Vec<_> = (0..1920).map(|i| f64::from((2 * i + 1) * 10 / 3840)).collect();
    assert_eq!(expected[576], 3.0);
    assert_row(&create_ramp(10), resize_to_width(1920).nearest(), &expected);
}

#[test]
fn nearest_doubling_follows_nearest_mode() {
    let double =
        |mode| Resize::scales([1.0, 2.0]).nearest().like(Convention::Onnx).nearest_mode(mode);
    assert_row(&[1., 2., 3., 4.], double(NearestMode::Floor), &[1., 1., 1., 2., 2., 3., 3., 4.]);
    assert_row(&[1., 2., 3., 4.], double(NearestMode::Ceil), &[1., 2., 2., 3., 3., 4., 4., 4.]);
    assert_row(&create_ramp(4), resize_to_width(2).nearest().like(Convention::Onnx), &[0., 2.]);
}

#[test]
fn area_filter_follows_convention() {
    assert_row(&[0., 3., 6.], resize_to_width(2).area(), &[1., 5.]);
    assert_row(&[0., 3., 6.], resize_to_width(2).area().like(Convention::OpenCv), &[1., 5.]);
    assert_row(&[0., 3., 6.], resize_to_width(2).area().like(Convention::Pillow), &[1.5, 6.]);
    assert_row(&[0., 3., 6.], resize_to_width(2).area().like(Convention::Torch), &[1.5, 4.5]);
}

#[test]
fn scale_determines_source_coordinates() {
    let half = Resize::scales([1.0, 0.5]).like(Convention::Onnx);
    assert_row(&create_ramp(5), half.clone(), &[0.5, 2.5]);
    assert_row(&create_ramp(5), half.coordinates(Coordinates::HalfPixelSymmetric), &[1., 3.]);
    assert_row(&create_ramp(5), resize_to_width(2).like(Convention::Onnx), &[0.75, 3.25]);
    assert_row(
        &create_ramp(30),
        Resize::scales([1.0, 0.1]).nearest().like(Convention::Torch),
        &[0., 10., 20.],
    );
}

#[test]
fn cuda4dnn_multiplies_the_index_by_the_ratio() {
    let layer = resize_to_width(4).like(Convention::Cuda4dnn);
    assert_row(&[0., 8.], layer.clone(), &[0., 4., 8., 8.]);
    assert_row(&[0., 8.], layer.clone().ratio([1.0, 0.25]), &[0., 2., 4., 6.]);
    assert_row(&create_ramp(6), layer.clone(), &[0., 1.5, 3., 4.5]);
    assert_row(&create_ramp(6), layer.nearest(), &[0., 1., 3., 4.]);
}

#[test]
fn positions_do_not_drift_past_the_precision_of_f32() {
    let len = (1 << 22) + 1000;
    for (name, device) in devices() {
        let row = TensorData::new((0..len).map(|i| (i % 2) as f32).collect(), [1, len]);
        let output = Tensor::<2>::from_data(row, device).resize([1, 2 * len]).into_data();
        for (i, value) in output.iter::<f32>().enumerate().take(2 * len - 1).skip(1) {
            assert_eq!(value, if i / 2 % 2 == 0 { 0.25 } else { 0.75 }, "{name}, at {i}");
        }
    }
}

#[test]
fn zero_weight_does_not_turn_infinity_into_nan() {
    let row = [1., f64::INFINITY, 3., 4.];
    let expected = Host { shape: [1, 1, 2, 4], values: [row, row].concat() };
    for (name, device) in devices() {
        for resize in [
            Resize::to([2, 4]),
            Resize::to([2, 4]).bicubic().like(Convention::OpenCv),
            Resize::to([2, 4]).lanczos3(),
        ] {
            run(&Host::row(&row), &resize, DType::F32, View::Uploaded, device)
                .assert_close(&expected, 0.0, name);
        }
    }
}

#[test]
fn wide_extrapolated_margin_of_interleaved_channels_is_filled() {
    let [start, end] = [[0.0, -15.0], [1.0, 1.0]];
    let resize = resize_to_width(641).coordinates(Coordinates::CropAndResize {
        start,
        end,
        extrapolation: 7.0,
    });
    let image = Host::from_fn([1, 4, 1, 2], |[_, c, _, x]| (c + 2 * x) as f64);
    let expected = Host::from_fn([1, 4, 1, 641], |[_, c, _, x]| {
        x.checked_sub(600).map_or(7.0, |x| c as f64 + x as f64 / 20.0)
    });
    for (name, device) in devices() {
        run(&image, &resize, DType::F32, View::ChannelsLast, device)
            .assert_close(&expected, 1e-4, name);
    }
}

#[test]
fn f16_is_not_rounded_like_an_integer() {
    for (name, device) in devices() {
        run(&Host::row(&[0., 1.]), &resize_to_width(4), DType::F16, View::Uploaded, device)
            .assert_close(&Host::row(&[0., 0.25, 0.75, 1.]), 0.0, name);
    }
}

#[test]
fn resize_to_2_pow_31_outputs_is_correct_or_rejected() {
    for (name, device) in devices() {
        let images = Host::from_fn([32, 64, 1, 1], |[n, c, ..]| (n * 64 + c) as f64);
        let input = images.upload::<Float>(DType::F16, device).expand([32, 64, 512, 512]);
        match Resize::scale(2.0).try_forward(input) {
            Ok(output) => Host::download(output.slice([0..32, 0..64, 1023..1024, 1023..1024]))
                .assert_close(&images, 0.0, name),
            Err(error) => assert!(
                *name == "wgpu" && error.to_string().contains("this device's buffer limit"),
                "{name}: {error}"
            ),
        }
    }
}

#[test]
fn resize_to_same_size_copies_strided_view() {
    let image = Host::from_fn([2, 3, 4, 5], |[n, _, y, x]| (n * 100 + y * 10 + x) as f64);
    for (name, device) in devices() {
        for view in
            [View::ChannelsLast, View::Transposed, View::Broadcast, View::Sliced, View::Flipped]
        {
            run(&image, &Resize::to([4, 5]), DType::F32, view, device).assert_close(
                &image,
                0.0,
                (name, view),
            );
        }
    }
}
