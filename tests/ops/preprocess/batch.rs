//! `Preprocess` and its `Batch`.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Align, Fill, IMAGENET_MEAN, IMAGENET_STD, Placement, Rounding};
use fastrand::Rng;

use super::inputs::upload;
use crate::resize::reference::Case;
use crate::support::kernels::gpu_devices;
use crate::support::{Host, devices, sample_devices};

#[test]
fn preprocess_of_mixed_sizes_matches_reference() {
    let rng = &mut Rng::with_seed(20);
    for _ in 0..30 {
        let create_frame = |rng: &mut Rng| {
            Host::random([1, 3, rng.usize(1..90), rng.usize(1..90)], DType::U8, rng)
        };
        let frames: Vec<_> = (0..rng.usize(1..5)).map(|_| create_frame(rng)).collect();
        let [size, canvas] = [(); 2].map(|()| [rng.usize(1..50), rng.usize(1..50)]);
        let filter = rng
            .choice([
                Filter::Nearest,
                Filter::Bilinear,
                Filter::Bicubic,
                Filter::Lanczos3,
                Filter::Area,
            ])
            .unwrap();
        let rounding = rng.choice([Rounding::EachPass, Rounding::Once, Rounding::Never]).unwrap();
        let (dtype, swap, color) =
            (rng.choice([DType::F32, DType::F16]).unwrap(), rng.bool(), [10, 20, 30]);

        let create_case = |frame: &Host| Case {
            rounding,
            ..Case::plain([frame.shape[2], frame.shape[3]], size, filter)
        };
        let resized: Vec<_> =
            frames.iter().map(|frame| create_case(frame).apply(frame, true)).collect();
        let expected = Host::from_fn([frames.len(), 3, canvas[0], canvas[1]], |[n, c, y, x]| {
            let to_resized_index = |axis: usize, index: usize| {
                index
                    .checked_add_signed((size[axis] as isize - canvas[axis] as isize) / 2)
                    .filter(|&index| index < size[axis])
            };
            let intensity = match (to_resized_index(0, y), to_resized_index(1, x)) {
                (Some(y), Some(x)) => resized[n].get([0, if swap { 2 - c } else { c }, y, x]),
                _ => f64::from(color[c]),
            };
            (intensity / 255.0 - IMAGENET_MEAN[c]) / IMAGENET_STD[c]
        });

        let mut preprocess = Preprocess::new(Resize::to(size).filter(filter).rounding(rounding))
            .crop(canvas)
            .fill(Fill::Level(color))
            .normalize(IMAGENET_MEAN, IMAGENET_STD)
            .dtype(dtype);
        preprocess.options.swap_channels = swap;
        let rounding_error = if rounding == Rounding::Never { 0.0 } else { 1.0 / 255.0 / 0.224 };
        let tolerance = rounding_error + if dtype == DType::F16 { 2e-3 } else { 1e-5 };
        for (name, device) in sample_devices(DType::F32) {
            let batch = preprocess.forward(upload(&frames, device));
            assert_eq!(batch.images.dtype(), dtype);
            Host::download(batch.images).assert_close(&expected, tolerance, (name, &preprocess));
        }
    }
}

#[test]
fn preprocess_of_panorama_with_wide_padding_matches_reference() {
    let frame = [Host::random([1, 3, 6, 5000], DType::U8, &mut Rng::with_seed(22))];
    for size @ [height, width] in [[3, 2500], [8, 6000]] {
        let resized =
            Case { rounding: Rounding::Never, ..Case::plain([6, 5000], size, Filter::Bilinear) }
                .apply(&frame[0], true);
        let expected = Host::from_fn([1, 3, height, 3 * width], |[n, c, y, x]| {
            if x / width == 1 { resized.get([n, c, y, x - width]) } else { 7.0 }
        });
        let preprocess = Preprocess::new(Resize::to(size).rounding(Rounding::Never))
            .pad([height, 3 * width])
            .fill(Fill::Level([7; 3]))
            .scale(1.0);
        for (name, device) in devices() {
            let batch = preprocess.forward(upload(&frame, device));
            Host::download(batch.images).assert_close(&expected, 1e-3, (name, size));
        }
    }
}

/// These windows are the tallest that the limit on the footprint allows for their widths.
#[test]
fn preprocess_of_very_tall_frames_matches_cpu() {
    let preprocess = Preprocess::new(Resize::to([4, 1]).rounding(Rounding::Never)).scale(1.0);
    for [height, width] in [[52_000, 1], [29_000, 5]] {
        let frame = [Host::from_fn([1, 3, height, width], |[_, c, y, x]| {
            (y * 200 / height + 10 * c + 5 * x) as f64
        })];
        let expected = Host::download(preprocess.forward(upload(&frame, &Device::flex())).images);
        for (name, device) in gpu_devices() {
            let actual = Host::download(preprocess.forward(upload(&frame, device)).images);
            actual.assert_close(&expected, 0.05, (name, height));
        }
    }
}

#[test]
fn preprocess_accepts_stacked_frames_with_any_strides() {
    let planar = Host::random([2, 3, 37, 53], DType::U8, &mut Rng::with_seed(21));
    let frames =
        [0, 1].map(|n| Host::from_fn([1, 3, 37, 53], |[_, c, y, x]| planar.get([n, c, y, x])));
    let interleaved = planar.permuted([0, 2, 3, 1]);
    let preprocess = Preprocess::new(Resize::shortest(16).rounding(Rounding::Never)).crop([16, 16]);
    for (name, device) in devices() {
        let expected = Host::download(preprocess.forward(upload(&frames, device)).images);
        let tensors = [
            interleaved.upload::<Int>(DType::U8, device),
            interleaved.upload_dense(DType::U8, device),
            interleaved.upload_dense(DType::U8, &device.clone().autodiff()),
            planar.upload(DType::U8, device).permute([0, 2, 3, 1]),
        ];
        for (index, tensor) in tensors.into_iter().enumerate() {
            Host::download(preprocess.forward(tensor).images).assert_close(
                &expected,
                1e-6,
                (name, index),
            );
        }
    }
}

#[test]
fn align_splits_odd_margin_like_each_library() {
    let cases: [(Align, usize, usize, &[f64]); 8] = [
        (Align::Centre, 5, 2, &[2., 3.]),
        (Align::Centre, 2, 5, &[0., 1., 2., 0., 0.]),
        (Align::Torchvision, 5, 2, &[3., 4.]),
        (Align::Torchvision, 3, 2, &[1., 2.]),
        (Align::Torchvision, 2, 5, &[0., 1., 2., 0., 0.]),
        (Align::HuggingFace, 5, 2, &[2., 3.]),
        (Align::HuggingFace, 2, 5, &[0., 0., 1., 2., 0.]),
        (Align::TopLeft, 2, 3, &[1., 2., 0.]),
    ];
    for (align, width, crop, expected) in cases {
        let frame = [Host::from_fn([1, 3, 1, width], |[.., x]| x as f64 + 1.0)];
        let preprocess =
            Preprocess::new(Resize::scale(1.0)).crop([1, crop]).align(align).scale(1.0);
        for (name, device) in devices() {
            let result = Host::download(preprocess.forward(upload(&frame, device)).images);
            assert_eq!(&result.values[..crop], expected, "{name}: {align:?}");
        }
    }
}

#[test]
fn placements_map_outputs_to_frame_coordinates() {
    let frames = [[90, 160], [20, 10]]
        .map(|[height, width]| Host::from_fn([1, 3, height, width], |_| 255.0));
    for (name, device) in devices() {
        let batch = Preprocess::letterbox([64, 64]).only_shrink().forward(upload(&frames, device));
        let expected = [
            Placement {
                origin: [-35.0, 0.0],
                ratio: [2.5; 2],
                content: [14..50, 0..64],
                frame_size: [90, 160],
                is_rotated: false,
            },
            Placement {
                origin: [-22.0, -27.0],
                ratio: [1.0; 2],
                content: [22..42, 27..37],
                frame_size: [20, 10],
                is_rotated: false,
            },
        ];
        assert_eq!(batch.placements, expected);
        let white = batch.images.clone().slice([0..2, 0..1]).squeeze_dim::<3>(1).greater_elem(0.9);
        assert_eq!(batch.pixel_mask().int().into_data(), white.int().into_data(), "{name}");

        let batch = Preprocess::letterbox([64, 64])
            .pad_to_multiple(16)
            .forward(upload(&frames[..1], device));
        assert_eq!(batch.images.dims(), [1, 3, 48, 64]);
        let batch = Preprocess::new(Resize::shortest(45))
            .crop([40, 40])
            .forward(upload(&frames[..1], device));
        assert_eq!(batch.placements[0].to_source([0.0, 40.0]), [4.0, 120.0]);
    }
}

#[test]
fn preprocess_errors_name_invalid_frames_and_options() {
    let device = &devices()[0].1;
    let get_argument = |frames: Vec<(Vec<u8>, [usize; 2])>| {
        Frames::upload(frames, device).unwrap_err().argument().to_owned()
    };
    assert_eq!(get_argument(vec![]), "`frames`");
    assert_eq!(get_argument(vec![(vec![0; 11], [2, 2])]), "the length of frame 0");
    assert_eq!(get_argument(vec![(vec![0; 3], [1, 1]), (vec![], [0, 2])]), "the size of frame 1");

    let frames = upload(
        &[[4, 6], [600, 400]].map(|[height, width]| Host::from_fn([1, 3, height, width], |_| 0.0)),
        device,
    );
    let square = Preprocess::new([4, 4]);
    let cases = [
        (Preprocess::new(Resize::shortest(8)), "the size of a resized frame"),
        (square.clone().pad([3, 9]), "the size of a resized frame"),
        (square.clone().crop([0, 9]), "the size of `canvas`"),
        (square.clone().pad_to_multiple(0), "`multiple`"),
        (square.clone().normalize([0.0; 3], [1.0, 0.0, 1.0]), "the normalization"),
        (square.clone().dtype(DType::U8), "`dtype`"),
        (Preprocess::new([1, 1]), "the number of source pixels for one output"),
    ];
    for (preprocess, argument) in cases {
        assert_eq!(preprocess.try_forward(frames.clone()).unwrap_err().argument(), argument);
    }
    for (tensor, argument) in [
        (Tensor::<4, Int>::zeros([1, 4, 4, 3], device), "the dtype of `frames`"),
        (Tensor::zeros([1, 3, 4, 5], (device, DType::U8)), "the shape of `frames`"),
    ] {
        assert_eq!(square.try_forward(tensor).unwrap_err().argument(), argument);
    }
}

#[test]
fn preprocess_of_very_narrow_frames_runs_vertical_pass_first() {
    let rng = &mut Rng::with_seed(23);
    let sizes = [[520, 5], [30, 20], [701, 3], [520, 5]];
    // Bicubic overshoots on black and white noise, so clamping makes the order of the passes visible.
    let frames = sizes.map(|[h, w]| Host::from_fn([1, 3, h, w], |_| 255.0 * f64::from(rng.bool())));
    let resize = Resize::to([400, 11]).bicubic().like(Convention::Pillow);
    let resized = frames.each_ref().map(|frame| {
        Host::download(frame.upload::<Int>(DType::U8, &Device::flex()).resize(&resize))
    });
    let expected =
        Host::from_fn([4, 3, 398, 9], |[n, c, y, x]| resized[n].get([0, 2 - c, y + 1, x + 1]));
    let preprocess = Preprocess::new(resize).crop([398, 9]).swap_channels().scale(1.0);
    for (name, device) in devices() {
        let actual = Host::download(preprocess.forward(upload(&frames, device)).images);
        actual.assert_matches(&expected, DType::U8, name);
    }
}
