//! Warped crops against the reference.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxOrientation, Fill, Fit, Format, Matrix, Yuv, YuvRange};
use fastrand::Rng;

use super::inputs::{
    BORDERS, download_floats, generate_matrix, generate_value, upload_floats, upload_matrices,
};
use super::reference::{assert_within_shift, invert, project, sample};
use crate::preprocess::frames::create_random_frame;
use crate::preprocess::inputs::upload;
use crate::support::{Host, devices};

const FILL: f64 = 114.0;

/// Crops whose values are intensities.
fn create_crops(size: [usize; 2]) -> WarpCrops {
    WarpCrops::new(size)
        .values(&Preprocess::new(size).scale(1.0).fill(Fill::Level([FILL as u8; 3])))
}

/// Compares crops with the mean of a grid of samples. `locate` gives the position in the frame
/// for a point of a crop, or `None` in the padding.
fn check_crops(
    actual: Tensor<4>,
    frames: &[Host],
    crops: &WarpCrops,
    ([column_count, row_count], tolerance): ([usize; 2], f64),
    locate: impl Fn(usize, [f64; 2]) -> Option<[f64; 2]>,
    context: impl std::fmt::Debug,
) {
    let (actual, border) =
        (&Host::download(actual), crops.options.border.unwrap_or(Border::Constant(FILL)));
    let compute = |[dx, dy]: [f64; 2]| {
        Host::from_fn(actual.shape, |[index, c, y, x]| {
            let frame = &frames[index * frames.len() / actual.shape[0]];
            let get_sample = |i: usize| {
                let u = x as f64 - 0.5 + ((i % column_count) as f64 + 0.5) / column_count as f64;
                let v = y as f64 - 0.5 + ((i / column_count) as f64 + 0.5) / row_count as f64;
                locate(index, [u, v]).map_or(FILL, |[x, y]| {
                    sample(frame, [0, c], [x + dx, y + dy], crops.options.filter, border)
                })
            };
            let count = column_count * row_count;
            ((0..count).map(get_sample).sum::<f64>() / count as f64).clamp(0.0, 255.0)
        })
    };
    assert_within_shift(actual, 1e-4, tolerance, compute, (context, crops.options));
}

#[test]
fn matrix_crops_of_each_format_match_reference() {
    let yuv = Yuv { matrix: Matrix::Bt709, range: YuvRange::Limited };
    let formats = [
        Format::Rgb,
        Format::Bgr,
        Format::Rgba,
        Format::Bgra,
        Format::Grey,
        Format::Nv12(yuv),
        Format::I420(yuv),
    ];
    let rng = &mut Rng::with_seed(50);
    for (round, format) in formats.into_iter().cycle().take(14).enumerate() {
        let encoded = [(); 2].map(|()| create_random_frame(format, rng));
        let frames = encoded.each_ref().map(|(.., image)| image.clone());
        let (row_count, is_inverse) = (if format == Format::Bgr { 3 } else { 2 }, round % 2 == 0);
        let matrices = [(); 4].map(|()| generate_matrix([30, 30], row_count == 3, rng));
        let to_source = matrices.map(|rows| if is_inverse { rows } else { invert(rows) });
        // The pixels of YUV frames are rounded only in the reference.
        let tolerance = if format.chroma().is_some() { 0.51 } else { 1e-3 };
        let mut crops = create_crops([rng.usize(1..40), rng.usize(1..40)]);
        crops.options.border = BORDERS.get(round % 6).copied();
        if format == Format::Rgba {
            crops = crops.filter(WarpFilter::Nearest);
        } else if format == Format::Bgra {
            crops = crops.filter(WarpFilter::Bicubic).border(Border::Reflect);
        }
        for (name, device) in devices() {
            let uploaded = Frames::upload_as(
                format,
                encoded.iter().map(|(bytes, shape, _)| (bytes, *shape)),
                device,
            );
            let tensor =
                upload_matrices(&matrices, row_count, device).reshape([2, 2, row_count, 3]);
            let regions = if is_inverse {
                CropRegions::InverseMatrices(tensor)
            } else {
                CropRegions::Matrices(tensor)
            };
            let (actual, _) = crops.forward(uploaded.unwrap(), regions);
            let locate = |index: usize, point| Some(project(&to_source[index], point));
            check_crops(actual, &frames, &crops, ([1, 1], tolerance), locate, (name, format));
        }
    }
}

/// The point of a rotated box at the fractions `[u, v]` of its width and height.
fn locate_in_box([x, y, width, height, degrees]: [f64; 5], [u, v]: [f64; 2]) -> [f64; 2] {
    let ((sin, cos), along, across) =
        (degrees.to_radians().sin_cos(), (u - 0.5) * width, (v - 0.5) * height);
    [x + along * cos - across * sin, y + along * sin + across * cos]
}

#[test]
fn rotated_boxes_and_their_corners_match_reference() {
    let rng = &mut Rng::with_seed(51);
    let frames = [(); 2]
        .map(|()| Host::random([1, 3, rng.usize(30..50), rng.usize(30..50)], DType::U8, rng));
    for fit in [Fit::Stretch, Fit::Centre, Fit::TopLeft] {
        let ranges = [[0.0, 40.0], [0.0, 40.0], [3.0, 40.0], [3.0, 40.0], [-400.0, 400.0]];
        let boxes = [(); 6].map(|()| ranges.map(|[low, high]| generate_value(low, high, rng)));
        let (crops, sides) = (create_crops([13, 21]).fit(fit), [21.0, 13.0]);
        let locate = |index: usize, point: [f64; 2]| {
            let ratio = (boxes[index][2] / sides[0]).max(boxes[index][3] / sides[1]);
            let fractions = [0, 1].map(|axis| {
                let len = if fit == Fit::Stretch {
                    sides[axis]
                } else {
                    (boxes[index][2 + axis] / ratio).round().max(1.0)
                };
                let offset =
                    if fit == Fit::Centre { ((sides[axis] - len) / 2.0).floor() } else { 0.0 };
                (point[axis] + 0.5 - offset) / len
            });
            fractions
                .iter()
                .all(|value| (0.0..1.0).contains(value))
                .then(|| locate_in_box(boxes[index], fractions))
        };
        let corners = boxes.map(|row| {
            [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]
                .map(|corner| locate_in_box(row, corner))
        });
        for (name, device) in devices() {
            for regions in [
                CropRegions::RotatedBoxes(upload_floats(boxes.as_flattened(), [2, 3, 5], device)),
                CropRegions::Quadrilaterals(upload_floats(
                    corners.as_flattened().as_flattened(),
                    [2, 3, 4, 2],
                    device,
                )),
            ] {
                check_crops(
                    crops.forward(upload(&frames, device), regions).0,
                    &frames,
                    &crops,
                    ([1, 1], 1e-3),
                    locate,
                    name,
                );
            }
        }
    }
}

#[test]
fn mapping_sends_crop_corners_to_quadrilateral_and_invalid_regions_give_fill() {
    let valid = [3.0, 2.0, 31.0, 7.5, 24.0, 22.0, 6.0, 17.0];
    let (mut concave, mut with_nan) = (valid, valid);
    (concave[4], concave[5], with_nan[2]) = (10.0, 8.0, f64::NAN);
    let corners = [-0.5, -0.5, 7.5, -0.5, 7.5, 3.5, -0.5, 3.5].repeat(4);
    let boxes = [
        [9.0, 9.0, 5.0, 5.0, 0.0],
        [9.0, 9.0, 0.0, 5.0, 0.0],
        [9.0, 9.0, -5.0, -5.0, 0.0],
        [9.0, 9.0, 5.0, 5.0, f64::INFINITY],
    ];
    let frames = [Host::from_fn([1, 3, 30, 40], |_| 200.0)];
    let expected = Host::from_fn([4, 3, 4, 8], |[index, ..]| if index == 0 { 200.0 } else { FILL });
    let crops = create_crops([4, 8]).border(Border::Replicate);
    for (name, device) in devices() {
        let points = upload_floats(
            [valid, concave, with_nan, [0.0; 8]].as_flattened(),
            [1, 4, 4, 2],
            device,
        );
        let (actual, mapping) =
            crops.forward(upload(&frames, device), CropRegions::Quadrilaterals(points));
        Host::download(actual).assert_close(&expected, 1e-3, name);
        let mapped =
            download_floats(mapping.points(upload_floats(&corners, [4, 4, 2], device)).unwrap());
        Host::row(&mapped).assert_close(
            &Host::row(&[&valid[..], &[f64::NAN; 24]].concat()),
            1e-4,
            name,
        );

        let regions =
            CropRegions::RotatedBoxes(upload_floats(boxes.as_flattened(), [1, 4, 5], device));
        Host::download(crops.forward(upload(&frames, device), regions).0)
            .assert_close(&expected, 1e-3, name);
    }
}

#[test]
fn orientation_gives_one_crop_for_all_descriptions_of_a_box() {
    let frames = [Host::random([1, 3, 30, 30], DType::U8, &mut Rng::with_seed(52))];
    for (orientation, expected) in [
        (BoxOrientation::Upright, [14.0, 15.0, 6.0, 20.0, -20.0]),
        (BoxOrientation::Landscape, [14.0, 15.0, 20.0, 6.0, 70.0]),
    ] {
        let boxes = [-2, -1, 0, 1, 2].map(|turns: i32| {
            let sides = if turns % 2 == 0 { [20.0, 6.0] } else { [6.0, 20.0] };
            [14.0, 15.0, sides[0], sides[1], 70.0 + 90.0 * f64::from(turns)]
        });
        let crops = create_crops([8, 8]).orientation(orientation);
        for (name, device) in devices() {
            let regions =
                CropRegions::RotatedBoxes(upload_floats(boxes.as_flattened(), [1, 5, 5], device));
            let locate = |_, point: [f64; 2]| {
                Some(locate_in_box(expected, point.map(|value| (value + 0.5) / 8.0)))
            };
            check_crops(
                crops.forward(upload(&frames, device), regions).0,
                &frames,
                &crops,
                ([1, 1], 1e-3),
                locate,
                name,
            );
        }
    }
}

#[test]
fn antialiased_crops_average_one_sample_per_source_pixel() {
    let frames = [Host::random([1, 3, 70, 60], DType::U8, &mut Rng::with_seed(53))];
    let crops = create_crops([2, 3]).antialias(true);
    for (row, sample_counts) in [
        ([29.5, 34.5, 12.0, 6.0, 0.0], [4, 3]),
        ([20.0, 30.0, 20.0, 1.5, 33.0], [7, 1]),
        ([30.0, 30.0, 300.0, 200.0, -10.0], [64, 64]),
    ] {
        for (name, device) in devices() {
            let regions = CropRegions::RotatedBoxes(upload_floats(&row, [1, 1, 5], device));
            let (actual, _) = crops.forward(upload(&frames, device), regions);
            let locate =
                |_, [x, y]: [f64; 2]| Some(locate_in_box(row, [(x + 0.5) / 3.0, (y + 0.5) / 2.0]));
            check_crops(actual, &frames, &crops, (sample_counts, 0.02), locate, name);
        }
    }
}

#[test]
fn stacked_frames_are_normalized_to_f16_with_swapped_channels() {
    let frame = Host::random([1, 3, 9, 12], DType::U8, &mut Rng::with_seed(54));
    let (mean, std) = ([0.4, 0.5, 0.6], [0.2, 0.3, 0.4]);
    let values = Preprocess::new([1, 1])
        .swap_channels()
        .normalize(mean, std)
        .fill(Fill::Zero)
        .dtype(DType::F16);
    // The box has the last two columns of the frame, and two more beyond them.
    let expected = Host::from_fn([1, 3, 3, 4], |[_, c, y, x]| match x {
        0 | 1 => (frame.get([0, 2 - c, 5 + y, 10 + x]) / 255.0 - mean[c]) / std[c],
        _ => 0.0,
    });
    for (name, device) in devices() {
        let frames = frame.upload_dense::<Int>(DType::U8, device).permute([0, 2, 3, 1]);
        let regions = CropRegions::RotatedBoxes(upload_floats(
            &[11.5, 6.0, 4.0, 3.0, 0.0],
            [1, 1, 5],
            device,
        ));
        let (actual, _) = WarpCrops::new([3, 4]).values(&values).forward(frames, regions);
        assert_eq!(actual.dtype(), DType::F16);
        Host::download(actual).assert_close(&expected, 2e-3, name);
    }
}
