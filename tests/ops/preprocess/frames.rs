//! Pixel formats and padded storage.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, Format, FrameShape, Matrix, Rounding, Yuv, YuvRange};
use fastrand::Rng;

use super::inputs::upload;
use crate::support::{Host, devices, sample_devices};

const OPENCV: Yuv = Yuv { matrix: Matrix::Bt601, range: YuvRange::Limited };

/// The RGB intensities, from the standards' definitions of luma and of the color differences.
fn convert_yuv([y, u, v]: [u8; 3], Yuv { matrix, range }: Yuv) -> [f64; 3] {
    let [kr, kb] = [[0.299, 0.114], [0.2126, 0.0722], [0.2627, 0.0593]][matrix as usize];
    let (y, span) = match range {
        YuvRange::Limited => (f64::from(y.saturating_sub(16)) / 219.0, 224.0),
        YuvRange::Full => (f64::from(y) / 255.0, 255.0),
    };
    let [blue, red] =
        [(u, kb), (v, kr)].map(|(c, k)| y + 2.0 * (1.0 - k) * (f64::from(c) - 128.0) / span);
    [red, (y - kr * red - kb * blue) / (1.0 - kr - kb), blue]
        .map(|c| (255.0 * c).clamp(0.0, 255.0).round())
}

/// Random bytes with random padding, and the RGB image that they encode.
pub fn create_random_frame(format: Format, rng: &mut Rng) -> (Vec<u8>, FrameShape, Host) {
    let size @ [height, width] = [rng.usize(1..50), rng.usize(1..70)];
    let pitch = (width + width % 2) * format.pixel_bytes() + rng.usize(..4);
    let (rows, is_planar) = (height + rng.usize(..3), format.chroma().is_some());
    let (plane_count, chroma_padding) =
        (if let Format::I420(_) = format { 2 } else { 1 }, rng.usize(..3));
    let chroma_pitch = pitch.div_ceil(plane_count) + chroma_padding;
    let chroma_len = if is_planar { plane_count * rows.div_ceil(2) * chroma_pitch } else { 0 };
    let mut bytes = vec![0; rows * pitch + chroma_len];
    rng.fill(&mut bytes);
    let image = Host::from_fn([1, 3, height, width], |[_, c, y, x]| {
        let (pixel, chroma) =
            (&bytes[y * pitch + x * format.pixel_bytes()..], &bytes[rows * pitch..]);
        match format {
            Format::Rgb | Format::Rgba => pixel[c].into(),
            Format::Bgr | Format::Bgra => pixel[2 - c].into(),
            Format::Grey => pixel[0].into(),
            Format::Nv12(yuv) => {
                let offset = y / 2 * chroma_pitch + x / 2 * 2;
                convert_yuv([pixel[0], chroma[offset], chroma[offset + 1]], yuv)[c]
            }
            Format::I420(yuv) => {
                let offset = y / 2 * chroma_pitch + x / 2;
                convert_yuv([pixel[0], chroma[offset], chroma[chroma.len() / 2 + offset]], yuv)[c]
            }
            _ => unimplemented!("{format:?}"),
        }
    });
    let shape = FrameShape::from(size).pitch(pitch).stored_rows(rows);
    (bytes, if chroma_padding > 0 { shape.chroma_pitch(chroma_pitch) } else { shape }, image)
}

#[test]
fn preprocess_and_crops_of_every_format_match_rgb() {
    let rng = &mut Rng::with_seed(140);
    for round in 0..28 {
        let matrix = rng.choice([Matrix::Bt601, Matrix::Bt709, Matrix::Bt2020]).unwrap();
        let yuv = Yuv { matrix, range: rng.choice([YuvRange::Limited, YuvRange::Full]).unwrap() };
        use Format::*;
        let format = [Rgb, Bgr, Rgba, Bgra, Grey, Nv12(yuv), I420(yuv)][round % 7];
        let (bytes, (shapes, images)): (Vec<_>, (Vec<_>, Vec<_>)) =
            (0..3).map(|_| create_random_frame(format, rng)).map(|(a, b, c)| (a, (b, c))).unzip();
        let resize = Resize::to([rng.usize(1..40), rng.usize(1..40)]).antialias(round % 4 > 0);
        let rounding = [Rounding::Never, Rounding::EachPass][round % 2];
        let preprocess = Preprocess::new(resize.rounding(rounding)).crop([30, 21]).scale(1.0);
        let crops = Crops::new([9, 14], BoxFormat::Xyxy).antialias(true).values(&preprocess);
        // The kernels do not round the converted intensities.
        let tolerance = match (format.chroma(), rounding) {
            (None, Rounding::Never) => 1e-3,
            (Some(_), Rounding::Never) => 0.52,
            _ => 1.0,
        };
        for (name, device) in sample_devices(DType::F32) {
            let frames = match round % 3 {
                0 => {
                    let concatenated =
                        Tensor::<1, Int>::from_data(&bytes.concat()[..], (device, DType::U8));
                    Frames::on_device(format, concatenated, shapes.clone())
                }
                _ => Frames::upload_as(format, bytes.iter().zip(shapes.clone()), device),
            };
            let inputs = [frames.unwrap(), upload(&images, device)];
            let [actual, expected] =
                inputs.clone().map(|frames| Host::download(preprocess.forward(frames).images));
            actual.assert_close(&expected, tolerance, (name, format, round));
            let boxes = Tensor::<3>::from_floats([[[0.5, 0.0, 31.0, 99.0]]; 3], device);
            let [actual, expected] =
                inputs.map(|frames| Host::download(crops.forward(frames, boxes.clone()).0));
            actual.assert_close(&expected, 0.52, (name, format, round));
        }
    }
}

#[test]
fn preprocess_accepts_stacked_frames_with_one_or_four_channels() {
    let rng = &mut Rng::with_seed(141);
    for channels in [1, 4] {
        let stacked = Host::random([2, 31, 45, channels], DType::U8, rng);
        let rgb = [0, 1].map(|n| {
            Host::from_fn([1, 3, 31, 45], |[_, c, y, x]| stacked.get([n, y, x, c % channels]))
        });
        let preprocess = Preprocess::new([12, 17]).scale(1.0);
        for (name, device) in devices() {
            let expected = Host::download(preprocess.forward(upload(&rgb, device)).images);
            for frames in
                [stacked.upload::<Int>(DType::U8, device), stacked.upload_dense(DType::U8, device)]
            {
                Host::download(preprocess.forward(frames).images)
                    .assert_close(&expected, 1.0, name);
            }
        }
    }
}

#[test]
fn frames_reject_wrong_lengths_and_pitches() {
    let (device, shape) = (&devices()[0].1, FrameShape::from([4, 6]));
    let get_argument = |format, len, shape: FrameShape| {
        let frames = Frames::upload_as(format, [(vec![0; len], shape)], device);
        frames.err().map(|error| error.argument().to_owned())
    };
    assert_eq!(get_argument(Format::Bgra, 3 * 32 + 24, shape.pitch(32)), None);
    assert_eq!(
        get_argument(Format::Bgra, 3 * 32 + 23, shape.pitch(32)).unwrap(),
        "the length of frame 0"
    );
    assert_eq!(get_argument(Format::Nv12(OPENCV), 72, shape).unwrap(), "the length of frame 0");
    assert_eq!(get_argument(Format::Rgb, 72, shape.pitch(17)).unwrap(), "`pitch` of frame 0");
    assert_eq!(
        get_argument(Format::Grey, 24, shape.stored_rows(3)).unwrap(),
        "`stored_rows` of frame 0"
    );
    assert_eq!(
        get_argument(Format::Nv12(OPENCV), 36, shape.chroma_pitch(5)).unwrap(),
        "`chroma_pitch` of frame 0"
    );
    let short = Tensor::<1, Int>::zeros([35], (device, DType::U8));
    let error = Frames::on_device(Format::I420(OPENCV), short, [shape]).unwrap_err();
    assert_eq!(error.argument(), "`bytes`");
}
