//! Resize fused with an argmax.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::Case;
use crate::support::{Host, View, devices, sample_devices};

/// Asserts that each label is a class whose logit is the maximum, within rounding errors.
#[track_caller]
pub fn assert_is_argmax(labels: &Host, resized: &Host, context: impl std::fmt::Debug) {
    let [image_count, class_count, height, width] = resized.shape;
    let get_logit = |class: usize, [n, _, y, x]: [usize; 4]| resized.get([n, class, y, x]);
    let maxima = Host::from_fn([image_count, 1, height, width], |index| {
        (0..class_count).map(|class| get_logit(class, index)).fold(f64::MIN, f64::max)
    });
    Host::from_fn(labels.shape, |index| get_logit(labels.get(index) as usize, index))
        .assert_close(&maxima, 1e-5, context);
}

#[test]
fn resize_argmax_returns_argmax_of_resized_logits() {
    let rng = &mut Rng::with_seed(130);
    for filter in [Filter::Bilinear, Filter::Bilinear, Filter::Nearest, Filter::Bicubic].repeat(5) {
        let (dtype, source) =
            (rng.choice([DType::F32, DType::F16]).unwrap(), [(); 2].map(|()| rng.usize(1..14)));
        let (view, size) = (View::random(rng), [(); 2].map(|()| rng.usize(1..70)));
        let shape = [rng.usize(1..4), rng.usize(1..22), source[0], source[1]];
        let logits = view.adapt_values(Host::random(shape, dtype, rng));
        let resized = Case::plain(source, size, filter).apply(&logits, false);
        for (name, device) in sample_devices(DType::F32) {
            for label_dtype in [DType::I32, DType::U8] {
                let layer = ResizeArgmax::new(Resize::to(size).filter(filter)).dtype(label_dtype);
                let labels = view.upload::<Float>(&logits, dtype, device).resize_argmax(&layer);
                assert_eq!(labels.dtype(), label_dtype);
                assert_is_argmax(&Host::download(labels), &resized, (name, view, shape, &layer));
            }
        }
    }
}

#[test]
fn resize_argmax_supports_regions_shrinking_and_300_classes() {
    let logits = Host::random([2, 300, 30, 21], DType::F32, &mut Rng::with_seed(131));
    for resize in [Resize::to([37, 50]).region([2.5, 1.0], [6.0, 11.25]), Resize::to([4, 5])] {
        for (name, device) in devices() {
            let tracked =
                logits.upload::<Float>(DType::F32, &device.clone().autodiff()).require_grad();
            let labels = tracked.clone().resize_argmax(&resize);
            assert_eq!(labels.dtype(), DType::I32);
            assert_is_argmax(
                &Host::download(labels),
                &Host::download(tracked.resize(&resize)),
                name,
            );
        }
    }
}

#[test]
fn resize_argmax_supports_interleaved_classes() {
    let (rng, case) = (&mut Rng::with_seed(133), Case::plain([5, 7], [11, 12], Filter::Bilinear));
    for (class_count, dtype) in
        [(6, DType::F32), (8, DType::F32), (6, DType::F16), (48, DType::F16)]
    {
        let logits = Host::random([2, class_count, 5, 7], dtype, rng);
        for (name, device) in devices() {
            let labels = View::ChannelsLast
                .upload::<Float>(&logits, dtype, device)
                .resize_argmax(case.resize());
            assert_is_argmax(
                &Host::download(labels),
                &case.apply(&logits, false),
                (name, class_count, dtype),
            );
        }
    }
}

#[test]
fn resize_argmax_of_long_rows_equals_resize_then_argmax() {
    let logits = Host::random([1, 3, 3, 7001], DType::F32, &mut Rng::with_seed(132));
    for (name, device) in devices() {
        let logits = logits.upload::<Float>(DType::F32, device);
        let resized = Host::download(logits.clone().resize([5, 12_000]));
        assert_is_argmax(&Host::download(logits.resize_argmax([5, 12_000])), &resized, name);
    }
}

#[test]
fn resize_argmax_takes_first_class_on_tie_and_ignores_nan() {
    for (name, device) in devices() {
        let values = [f32::NEG_INFINITY, f32::NAN, -7.0, -7.0].map(|value| [[value; 3]; 2]);
        let labels = Tensor::<3>::from_floats(values, device).resize_argmax([9, 13]);
        assert!(labels.into_data().iter::<i32>().all(|label| label == 2), "{name}");
    }
}

#[test]
fn resize_argmax_ignores_nan_at_zero_weight_tap() {
    let logits = Host::from_fn([1, 2, 27, 27], |index| match index {
        [_, 0, ..] => 0.0,
        [.., 13, 13] => f64::NAN,
        _ => 1.0,
    });
    let case = Case::plain([27, 27], [9, 9], Filter::Bicubic);
    for (name, device) in devices() {
        let labels = logits.upload::<Float>(DType::F32, device).resize_argmax(case.resize());
        // Every other output is a whole number of output pixels away, where the filter is zero.
        let expected = Host::from_fn([1, 1, 9, 9], |index| f64::from(index != [0, 0, 4, 4]));
        Host::download(labels).assert_close(&expected, 0.0, name);
    }
}

#[test]
fn resize_argmax_selects_infinite_logit_at_nonzero_weight() {
    let logits = Host::from_fn([1, 2, 4, 4], |[_, class, y, x]| match (class, y + x) {
        (0, _) => 0.0,
        (_, 0 | 6) => f64::INFINITY,
        _ => -1.0,
    });
    for (name, device) in devices() {
        for size in [[8, 8], [12, 21], [3, 3]] {
            let logits = logits.upload::<Float>(DType::F16, device);
            let expected = logits.clone().resize(size).narrow(1, 1, 1).greater_elem(0.0);
            let (actual, expected) = (logits.resize_argmax(size), Host::download(expected));
            assert_eq!(expected.values[0], 1.0);
            Host::download(actual).assert_close(&expected, 0.0, (name, size));
        }
    }
}

#[test]
fn default_labels_work_in_burn_ops() {
    for (name, device) in devices() {
        let logits = Tensor::<3>::from_floats([[[0.0; 2]; 2], [[1.0; 2]; 2]], device);
        let labels = logits.resize_argmax([32, 32]);
        assert_eq!(labels.clone().sum().into_scalar::<i32>(), 1024, "{name}");
        assert_eq!(labels.clone().float().sum().into_scalar::<f32>(), 1024.0, "{name}");
        assert_eq!(labels.equal_elem(1).int().sum().into_scalar::<i32>(), 1024, "{name}");
    }
}

#[test]
fn resize_argmax_with_long_loops_returns_argmax() {
    let rng = &mut Rng::with_seed(134);
    for (shape, size, filter) in [
        ([2, 5, 317, 59], [1, 3], Filter::Bicubic),
        ([1, 3000, 7, 7], [9, 8], Filter::Lanczos3),
        ([1, 65_536, 1, 2], [1, 3], Filter::Bilinear),
    ] {
        let logits = Host::random(shape, DType::F32, rng);
        let case = Case::plain([shape[2], shape[3]], size, filter);
        let resized = case.apply(&logits, false);
        for (name, device) in devices() {
            let labels = logits.upload::<Float>(DType::F32, device).resize_argmax(case.resize());
            assert_is_argmax(&Host::download(labels), &resized, (name, shape));
        }
    }
}

#[test]
fn resize_argmax_rejects_wrong_shape_and_dtype() {
    let device = &devices()[0].1;
    let layer = ResizeArgmax::new([9, 9]);
    let error = layer.try_forward(Tensor::<2>::ones([3, 3], device)).unwrap_err();
    assert_eq!(error.argument(), "the shape of `logits`");

    let run_layer = |dtype, class_count| {
        layer.clone().dtype(dtype).try_forward(Tensor::<3>::ones([class_count, 2, 2], device))
    };
    assert_eq!(run_layer(DType::U8, 256).unwrap().dtype(), DType::U8);
    assert_eq!(run_layer(DType::U8, 257).unwrap_err().argument(), "`dtype`");
    assert_eq!(run_layer(DType::F32, 2).unwrap_err().argument(), "`dtype`");
}

#[test]
fn resize_argmax_options_round_trip_and_reject_unknown_fields() {
    let layer = ResizeArgmax::new(Resize::scale(2.0).bicubic()).dtype(DType::U8);
    let parse = serde_json::from_str::<ResizeArgmax>;
    let json = serde_json::to_string(&layer).unwrap();
    assert_eq!(serde_json::from_str::<ResizeArgmax>(&json).unwrap(), layer);
    assert_eq!(parse(r#"{"target": {"size": [4, 5]}}"#).unwrap(), ResizeArgmax::new([4, 5]));
    assert!(parse(r#"{"target": {"size": [4, 5]}, "dtpye": "U8"}"#).is_err());
}
