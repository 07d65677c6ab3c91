//! Gray output, rotation, padding before and after the resize, u8 output and patches.

use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{
    Align, BoxFormat, Canvas, Fill, Format, FrameOrientation, FramePadding, Matrix, PatchLayout,
    PointFormat, Prefilter, Rounding, SideRounding, SizeRule, Target, Yuv, YuvRange,
};
use fastrand::Rng;
use imgproc_kernels::device::types::F32;
use imgproc_kernels::ops::preprocess::{PreprocessAlgorithm, preprocess_with_algorithm};
use imgproc_plan::ops::preprocess::FrameSet;

use super::frames::create_random_frame;
use super::inputs::upload;
use crate::resize::reference::Case;
use crate::support::kernels::{gpu_devices, run_kernel, to_webgpu_minimum};
use crate::support::{Host, devices, sample_devices};

/// Extends `image` by `before` to `size`, with the first channels of a color or with a mirror image.
fn pad_image(image: &Host, before: [usize; 2], size: [usize; 2], fill: Fill) -> Host {
    let find_source = |axis: usize, index: usize| {
        let (mut index, last) =
            (index as isize - before[axis] as isize, image.shape[2 + axis] as isize - 1);
        while !(0..=last).contains(&index) {
            index = match fill {
                Fill::Reflect101 if last == 0 => 0,
                Fill::Reflect101 if index < 0 => -index,
                Fill::Reflect101 => 2 * last - index,
                Fill::Reflect if index < 0 => -1 - index,
                Fill::Reflect => 2 * last + 1 - index,
                _ => return None,
            };
        }
        Some(index as usize)
    };
    Host::from_fn([1, image.shape[1], size[0], size[1]], |[_, c, y, x]| {
        match (find_source(0, y), find_source(1, x), fill) {
            (Some(y), Some(x), _) => image.get([0, c, y, x]),
            (.., Fill::Level(color)) => color[c].into(),
            _ => unreachable!("a mirror covers every position"),
        }
    })
}

fn rotate_clockwise(image: &Host) -> Host {
    let [_, channel_count, height, width] = image.shape;
    Host::from_fn([1, channel_count, width, height], |[_, c, y, x]| {
        image.get([0, c, height - 1 - x, y])
    })
}

/// Pillow's `convert("L")`.
fn convert_to_gray(image: &Host) -> Host {
    Host::from_fn([1, 1, image.shape[2], image.shape[3]], |[.., y, x]| {
        let [red, green, blue] = [0, 1, 2].map(|c| image.get([0, c, y, x]));
        ((19_595.0 * red + 38_470.0 * green + 7_471.0 * blue) / 65_536.0 + 0.5).floor()
    })
}

#[test]
fn steps_before_and_after_resize_match_reference() {
    let rng = &mut Rng::with_seed(280);
    let nv12 = Format::Nv12(Yuv { matrix: Matrix::Bt709, range: YuvRange::Limited });
    for round in 0..28 {
        let format = [Format::Rgb, nv12, Format::Bgra, Format::Bgr][round % 4];
        let color = Fill::Level([200, 30, 90]);
        let fills =
            [color, Fill::Reflect, color, Fill::Reflect101, color, Fill::Level([0; 3]), color];
        let (fill, is_gray, is_rotated) = (fills[round % 7], round % 3 == 0, rng.u8(..3) == 0);
        let (size, margin) =
            ([rng.usize(1..30), rng.usize(1..30)], [rng.usize(..9), rng.usize(..9)]);
        let (is_square, canvas) = (rng.bool(), size.map(|side| side + rng.usize(..40)));
        let filter = rng.choice([Filter::Bilinear, Filter::Bicubic]).unwrap();
        let rounding = if round % 8 == 7 { Rounding::Never } else { Rounding::EachPass };
        let (bytes, (shapes, images)): (Vec<_>, (Vec<_>, Vec<_>)) =
            (0..3).map(|_| create_random_frame(format, rng)).map(|(a, b, c)| (a, (b, c))).unzip();

        let compute_expected = |image: &Host| {
            let mut image = if is_gray { convert_to_gray(image) } else { image.clone() };
            if is_rotated && image.shape[3] > image.shape[2] {
                image = rotate_clockwise(&image);
            }
            let sides = [image.shape[2], image.shape[3]];
            let long_side = sides[0].max(sides[1]);
            let (before, padded_size) = match is_square {
                true => (sides.map(|side| (long_side - side) / 2), [long_side; 2]),
                false => (margin, [0, 1].map(|axis| sides[axis] + 2 * margin[axis])),
            };
            let padded = pad_image(&image, before, padded_size, fill);
            let resized =
                Case { rounding, ..Case::plain(padded_size, size, filter) }.apply(&padded, true);
            pad_image(&resized, [0, 1].map(|axis| (canvas[axis] - size[axis]) / 2), canvas, fill)
        };
        let expected = Host {
            shape: [3, if is_gray { 1 } else { 3 }, canvas[0], canvas[1]],
            values: images.iter().flat_map(|image| compute_expected(image).values).collect(),
        };

        let padding =
            if is_square { FramePadding::SquareCentered } else { FramePadding::Margin(margin) };
        let mut preprocess = Preprocess::new(Resize::to(size).filter(filter).rounding(rounding))
            .pad_frames(padding)
            .pad(canvas)
            .fill(fill)
            .scale(1.0);
        preprocess = if is_gray { preprocess.grayscale() } else { preprocess };
        preprocess.options.rotate_to = is_rotated.then_some(FrameOrientation::Portrait);
        // The kernels do not round the pixels that they convert from YUV.
        let tolerance = match rounding {
            Rounding::Never => 0.01,
            _ => 1.0 + f64::from(format == nv12),
        };
        for (name, device) in sample_devices(DType::F32) {
            let frames = Frames::upload_as(format, bytes.iter().zip(shapes.clone()), device);
            let actual = Host::download(preprocess.forward(frames.unwrap()).images);
            actual.assert_close(&expected, tolerance, (name, round, &preprocess));
        }
    }
}

#[test]
fn streaming_kernel_matches_reference_for_every_strip_length() {
    let shape = [2, 61, 83, 3];
    let frames = Host::random(shape, DType::U8, &mut Rng::with_seed(281));
    let frame_set = Arc::new(FrameSet::from_stacked(shape).unwrap());
    for height in [5, 29, 61, 100, 400] {
        let size = [height, 37];
        let case =
            Case { rounding: Rounding::EachPass, ..Case::plain([61, 83], size, Filter::Bicubic) };
        let resized = case.apply(&frames.permuted([0, 3, 1, 2]), true);
        let expected = Host::from_fn([2, 3, height + 41, 40], |[n, c, y, x]| {
            let is_content = (9..9 + height).contains(&y) && (2..39).contains(&x);
            if is_content { resized.get([n, c, y - 9, x - 2]) } else { 7.0 }
        });
        let preprocess = Preprocess::new(Resize::to(size).bicubic())
            .pad([height + 41, 40])
            .align(Align::At([9, 2]))
            .fill(Fill::Level([7; 3]))
            .scale(1.0);
        let plan = Arc::new(preprocess.options.plan(frame_set.clone()).unwrap());
        for (name, device) in gpu_devices() {
            for strip_len in [1, 4, 7, 32] {
                let input = frames.upload_dense::<Int>(DType::U8, device);
                let actual = run_kernel(input, DType::F32, |client, input| {
                    let algorithm = Some(PreprocessAlgorithm::Streaming { strip_len });
                    preprocess_with_algorithm(
                        &to_webgpu_minimum(client),
                        input,
                        &plan,
                        F32,
                        algorithm,
                    )
                });
                actual.assert_matches(&expected, DType::U8, (name, height, strip_len));
            }
        }
    }
}

#[test]
fn forward_u8_equals_unnormalized_floats() {
    let frames = [Host::random([1, 3, 33, 50], DType::U8, &mut Rng::with_seed(282))];
    let color = Preprocess::new(Resize::to([9, 15]).bicubic())
        .pad([11, 15])
        .fill(Fill::Value([300.0, 6.6, 0.0]))
        .normalize([0.5; 3], [0.25; 3]);
    for preprocess in [color.clone(), color.grayscale()] {
        let floats = preprocess.clone().fill(Fill::Level([255, 7, 0]));
        let floats = floats.scale(1.0).normalize([0.0; 3], [1.0; 3]);
        let expected = Host::download(floats.forward(upload(&frames, &Device::flex())).images);
        for (name, device) in devices() {
            let images = preprocess.forward_u8(upload(&frames, device)).images;
            assert_eq!(images.dtype(), DType::U8);
            Host::download(images).assert_matches(&expected, DType::U8, name);
        }
    }
}

#[test]
fn forward_patches_equals_reshaped_images() {
    let rng = &mut Rng::with_seed(283);
    let frames = [[12, 18], [24, 6]].map(|[h, w]| Host::random([1, 3, h, w], DType::U8, rng));
    let merged = PatchLayout { size: 3, merge_size: 2, temporal_size: 2, ..Default::default() };
    let padded = PatchLayout { channels_last: true, padded_count: Some(31), ..merged };
    for layout in [merged, padded] {
        let mut expected = Vec::new();
        for frame in &frames {
            let ([.., height, width], start) = (frame.shape, expected.len());
            for patch in 0..height * width / 9 {
                let (block, index) = (patch / 4, patch % 4);
                let top = block / (width / 6) * 6 + index / 2 * 3;
                let left = block % (width / 6) * 6 + index % 2 * 3;
                expected.extend((0..54).map(|i| {
                    let (copy, pixel) =
                        if layout.channels_last { (i % 6, i / 6) } else { (i / 9, i % 9) };
                    frame.get([0, 2 - copy / 2, top + pixel / 3, left + pixel % 3])
                }));
            }
            if let Some(count) = layout.padded_count {
                expected.resize(start + count * 54, -1.0);
            }
        }
        let preprocess = Preprocess::new(Resize::scale(1.0)).patches(layout).swap_channels();
        let preprocess = preprocess.scale(1.0).fill(Fill::Value([-1.0; 3]));
        for (name, device) in devices() {
            let batch = preprocess.forward_patches(upload(&frames, device));
            assert_eq!(batch.grid_sizes, [[4, 6], [8, 2]]);
            let counts = batch.attention_mask().int().sum_dim(1).into_data();
            let (shape, expected_counts) = match layout.padded_count {
                Some(_) => ([2, 31, 54], vec![24, 16]),
                None => ([1, 40, 54], vec![40]),
            };
            assert_eq!(counts.iter::<i32>().collect::<Vec<_>>(), expected_counts, "{name}");
            assert_eq!(batch.patches.dims(), shape);
            let corner = Tensor::<3>::ones([1, 1, 2], device);
            let corner = batch.mapping(1).points_as(corner, PointFormat::NormalizedXy).unwrap();
            assert_eq!(corner.into_data(), TensorData::from([[[6f32, 24.0]]]));
            assert_eq!(
                batch.patches.into_data().iter::<f64>().collect::<Vec<_>>(),
                expected,
                "{name}"
            );
        }
    }
}

/// The frame's channels are its own x and y, so each output shows where it was sampled.
#[test]
fn mapping_returns_to_sampled_position_after_each_step() {
    let [height, width] = [60, 100];
    let frame = [Host::from_fn([1, 3, height, width], |[_, c, y, x]| [y, x, 0][c] as f64 + 1.0)];
    let plain = Preprocess::new(Resize::to([24, 30]).rounding(Rounding::Never)).scale(1.0);
    let mut document = plain.clone().size_rule(SizeRule::Thumbnail([40, 36])).pad([48, 36]);
    document.options.rotate_to = Some(FrameOrientation::Portrait);
    document.options.prefilter = Some(Prefilter::Resize(Target::Shortest(36)));
    let mut blurred = plain.clone().pad_frames(FramePadding::SquareTopLeft);
    blurred.options.prefilter = Some(Prefilter::Gaussian);
    let mut mirrored = plain.clone().fill(Fill::Reflect);
    mirrored.options.canvas = Canvas::PadToNextMultiple(8);
    for preprocess in [
        document,
        blurred,
        mirrored,
        plain.clone().pad_frames(FramePadding::SquareCentered),
        plain.clone().pad_frames(FramePadding::SquareRootMargin).fill(Fill::Reflect101),
        plain.size_rule(SizeRule::Cover([20, 20], SideRounding::HalfEven)).crop([20, 20]),
    ] {
        for (name, device) in sample_devices(DType::F32) {
            let batch = preprocess.forward(upload(&frame, device));
            let (mapping, placement) = (batch.mapping(), &batch.placements[0]);
            let images = Host::download(batch.images.clone());
            let [y, x] = placement.content.clone().map(|range| range.start + range.len() / 3);
            let expected = [0, 1].map(|c| images.get([0, c, y, x]) - 0.5);
            let point = [y as f64 + 0.5, x as f64 + 0.5];
            let points = Tensor::<3>::from_floats([[[point[1] as f32, point[0] as f32]]], device);
            let mapped = mapping.points_as(points, PointFormat::Xy).unwrap().flip([2]).into_data();
            for actual in [placement.to_source(point).to_vec(), mapped.iter().collect()] {
                let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.1);
                assert!(is_close, "{name}: {actual:?}, expected {expected:?}: {preprocess:?}");
            }

            let restored = Host::download(mapping.masks(batch.images, [height, width]).unwrap());
            let actual = [0, 1].map(|c| restored.get([0, c, 20, 60]));
            assert!(
                (actual[0] - 21.0).abs() + (actual[1] - 61.0).abs() < 0.3,
                "{name}: {actual:?}"
            );

            let everything = Tensor::<3>::from_floats([[[-9.0, -9.0, 99.0, 99.0]]], device);
            let clipped = mapping.boxes(everything, BoxFormat::Xyxy).unwrap().into_data();
            let is_cropped = matches!(preprocess.options.canvas, Canvas::Crop(_));
            let expected = if is_cropped { [18.18, 0., 78.79, 60.] } else { [0., 0., 100., 60.] };
            let is_close = clipped.iter::<f64>().zip(expected).all(|(a, b)| (a - b).abs() < 0.01);
            assert!(is_close, "{name}: {clipped}: {preprocess:?}");
        }
    }
}

#[test]
fn invalid_steps_are_rejected_by_name() {
    let device = &Device::flex();
    let frames = upload(&[Host::from_fn([1, 3, 2, 600], |_| 0.0)], device);
    let square = Preprocess::new([8, 8]);
    let layout = PatchLayout { size: 4, ..Default::default() };
    let budget = |multiple| SizeRule::PixelBudget {
        min_pixels: 4.0,
        max_pixels: 99.0,
        multiple,
        enlarges_short_side: false,
    };
    for (preprocess, argument) in [
        (square.clone().patches(layout), "`patches`"),
        (square.clone().size_rule(budget(0)), "`size_rule`"),
        (square.clone().size_rule(budget(2)), "the size of a frame"),
        (square.clone().pad_frames(FramePadding::SquareTopLeft).fill(Fill::Zero), "`fill`"),
        (
            square.clone().pad_frames(FramePadding::Margin([usize::MAX; 2])),
            "the size of a padded frame",
        ),
        (square.clone().pad([1 << 16; 2]), "the output length of one frame"),
    ] {
        assert_eq!(preprocess.try_forward(frames.clone()).unwrap_err().argument(), argument);
    }
    for (patches, argument) in [
        (None, "`patches`"),
        (Some(PatchLayout { size: 0, ..layout }), "`patches.size`"),
        (Some(PatchLayout { temporal_size: 5, ..layout }), "`patches.temporal_size`"),
        (Some(PatchLayout { merge_size: 3, ..layout }), "the size of a resized frame"),
        (Some(PatchLayout { padded_count: Some(3), ..layout }), "the size of a resized frame"),
    ] {
        let mut preprocess = square.clone();
        preprocess.options.patches = patches;
        assert_eq!(
            preprocess.try_forward_patches(frames.clone()).unwrap_err().argument(),
            argument
        );
    }
    let crops = Crops::new([4, 4], BoxFormat::Xyxy).values(&square.grayscale());
    let error = crops.try_forward(frames, Tensor::ones([1, 1, 4], device)).unwrap_err();
    assert_eq!(error.argument(), "`channels`");
}
