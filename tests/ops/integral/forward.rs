use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::IntegralOptions;
use burn_imgproc::prelude::*;
use fastrand::Rng;
use imgproc_kernels::ops::integral::integral;
use imgproc_plan::ops::integral::IntegralPlan;

use super::reference::compute_integral;
use crate::support::kernels::{gpu_devices, run_kernel, to_webgpu_minimum};
use crate::support::{Host, View, devices, get_devices_supporting, sample_devices};

const DTYPES: [DType; 3] = [DType::F32, DType::F16, DType::U8];

/// Sums of `Host::random` are exact in f64, so an f32 output may differ by at most 1 ULP.
#[track_caller]
fn assert_matches_reference(image: &Host, dtype: DType, view: View, padded: bool, sums: Sums) {
    let (output_dtype, relative_tolerance) = match sums {
        Sums::F32 | Sums::PairedF32 => (DType::F32, f64::from(f32::EPSILON)),
        Sums::F64 => (DType::F64, 0.0),
        Sums::I32 => (DType::I32, 0.0),
        Sums::I64 => (DType::I64, 0.0),
        _ => (DType::U32, 0.0),
    };
    let integral = Integral { options: IntegralOptions { padded, sums: Some(sums) } };
    let expected = compute_integral(image, padded);
    let has_output_dtype = |(_, device): &&(&str, Device)| device.supports_dtype(output_dtype);
    for (name, device) in sample_devices(dtype).filter(has_output_dtype) {
        let table = match dtype {
            _ if !dtype.is_float() => {
                integral.forward(view.upload::<Int>(image, dtype, device)).into_data()
            }
            _ => integral.forward(view.upload::<Float>(image, dtype, device)).into_data(),
        };
        assert_eq!(table.dtype(), output_dtype);
        let actual = Host { shape: table.shape().dims(), values: table.iter().collect() };
        let get_tolerance = |index: usize| expected.values[index].abs() * relative_tolerance;
        actual.assert_within(&expected, get_tolerance, (name, dtype, view, &integral));
    }
}

/// Uses a random view and random options. A float image has up to three non-finite pixels.
fn assert_random_case_matches_reference(shape: [usize; 4], dtype: DType, rng: &mut Rng) {
    let (view, mut image) = (View::random(rng), Host::random(shape, dtype, rng));
    let sums = if dtype.is_float() {
        for _ in 0..rng.usize(..4) {
            let index = rng.usize(..image.values.len());
            image.values[index] = rng.choice([f64::NAN, f64::INFINITY]).unwrap();
        }
        rng.choice([Sums::F64, Sums::F32, Sums::PairedF32])
    } else {
        rng.choice([Sums::I32, Sums::I64, Sums::U32, Sums::WrappingU32])
    };
    assert_matches_reference(&view.adapt_values(image), dtype, view, rng.bool(), sums.unwrap());
}

#[test]
fn integral_of_small_images_matches_reference() {
    let rng = &mut Rng::with_seed(60);
    for dtype in DTYPES.into_iter().cycle().take(30) {
        let [channel_count, height] = [[1, 3, 4, 40], [1, 2, 8, 33]].map(|lens| rng.choice(lens));
        // The width is often a multiple of a vector size.
        let width = rng.usize(1..14) * rng.choice([1, 4, 16]).unwrap();
        let shape = [rng.usize(1..3), channel_count.unwrap(), height.unwrap(), width];
        assert_random_case_matches_reference(shape, dtype, rng);
    }
}

#[test]
fn integral_of_bf16_f64_u16_and_i16_matches_reference() {
    let rng = &mut Rng::with_seed(230);
    for (dtype, shape, sums) in [
        (DType::BF16, [1, 2, 300, 260], Sums::F64),
        (DType::BF16, [2, 3, 9, 13], Sums::PairedF32),
        (DType::F64, [2, 3, 9, 13], Sums::F64),
        (DType::U16, [1, 1, 300, 1024], Sums::I64),
        (DType::U16, [1, 3, 200, 201], Sums::U32),
        (DType::U16, [2, 3, 9, 12], Sums::I32),
        (DType::I16, [1, 2, 300, 261], Sums::I64),
        (DType::I16, [2, 3, 40, 64], Sums::I32),
    ] {
        // The sums of f32 values are exact in f64.
        let image = Host::random(shape, if dtype == DType::F64 { DType::F32 } else { dtype }, rng);
        let view = View::random(rng);
        assert_matches_reference(&view.adapt_values(image), dtype, view, rng.bool(), sums);
    }
}

#[test]
fn integral_of_large_images_matches_reference() {
    let rng = &mut Rng::with_seed(61);
    let shapes = [
        [1, 2, 300, 1024],
        [1, 3, 520, 260],
        [2, 1, 1, 140_001],
        [1, 1, 70_001, 2],
        [1, 3, 290, 1101],
        [30, 70, 7, 7],
    ];
    for (shape, dtype) in shapes.into_iter().zip(DTYPES.into_iter().cycle()) {
        assert_random_case_matches_reference(shape, dtype, rng);
    }
}

#[test]
fn integral_with_row_and_column_carries_matches_reference() {
    let rng = &mut Rng::with_seed(62);
    for (dtype, padded, sums) in [
        (DType::F32, true, Sums::PairedF32),
        (DType::F16, false, Sums::F64),
        (DType::U8, true, Sums::I32),
    ] {
        let image = Host::random([1, 2, 270, 8192], dtype, rng);
        assert_matches_reference(&image, dtype, View::Uploaded, padded, sums);
    }
}

#[test]
fn integral_of_flat_or_interleaved_images_matches_reference() {
    let rng = &mut Rng::with_seed(63);
    for (shape, view) in [
        ([1, 2, 2, 4104], View::Dense),
        ([1, 1, 1, 4100], View::Dense),
        ([1, 3, 2, 1027], View::ChannelsLast),
        ([2, 7, 270, 130], View::ChannelsLast),
        ([1, 5, 9, 400], View::ChannelsLast),
        ([1, 3, 300, 1100], View::ChannelsLast),
    ] {
        for (dtype, sums) in [(DType::F16, Sums::F32), (DType::U8, Sums::I32)] {
            let image = Host::random(shape, dtype, rng);
            assert_matches_reference(&image, dtype, view, rng.bool(), sums);
        }
    }
}

#[test]
fn integral_under_webgpu_minimum_matches_reference() {
    // A larger device would span each row with one cube of 1,024 units.
    let image = Host::random([1, 1, 260, 2100], DType::U8, &mut Rng::with_seed(65));
    let plan = IntegralPlan { source: [260, 2100], padded: true, sums: Sums::I32 };
    let expected = compute_integral(&image, plan.padded);
    for (name, device) in gpu_devices() {
        let input = image.upload::<Int>(DType::U8, device);
        let actual = run_kernel(input, DType::I32, |client, input| {
            integral(&to_webgpu_minimum(client), input, &plan)
        });
        actual.assert_close(&expected, 0.0, name);
    }
}

#[test]
fn padded_integral_has_opencv_shape_and_dtype() {
    let image = Host { shape: [1, 1, 2, 2], values: vec![1.0, 2.0, 3.0, 4.0] };
    let expected = TensorData::from([[[[0, 0, 0], [0, 1, 3], [0, 4, 10]]]]);
    let integral = Integral::new().padded();
    for (_, device) in devices() {
        let table = integral.forward(image.upload::<Int>(DType::U8, device));
        table.into_data().assert_eq(&expected, true);
        let empty = Tensor::<2, Int>::zeros([0, 2], (device, DType::U8));
        integral.forward(empty).into_data().assert_eq(&TensorData::from([[0; 3]]), true);
    }
    for (_, device) in get_devices_supporting(DType::F64) {
        let table = integral.forward(image.upload::<Float>(DType::F32, device));
        table.into_data().assert_eq(&expected.clone().convert::<f64>(), true);
    }
}

#[test]
fn integral_of_large_white_image_is_exact() {
    let create_white_image = |side: usize, device: &Device| {
        let data = TensorData::new(vec![255u8; side * side], [side; 2]);
        Tensor::<2, Int>::from_data(data, (device, DType::U8))
    };
    for (name, device) in devices() {
        let total = create_white_image(4096, device).integral().slice([4095..4096, 4095..4096]);
        assert_eq!(total.into_data().iter::<i64>().next(), Some(4_278_190_080), "{name}");

        let wrapping = Integral::new().sums(Sums::WrappingU32);
        let boxes = Tensor::from_ints([[4000, 3900, 200, 300]], device);
        let sums = wrapping.box_sums(wrapping.forward(create_white_image(4200, device)), boxes);
        assert_eq!(sums.into_data().iter::<i64>().next(), Some(255 * 200 * 300), "{name}");
    }
}
