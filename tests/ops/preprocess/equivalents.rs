//! The calls in `docs/equivalents.md`, against outputs that `tests/fixtures/frames.py` recorded.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Align, BoxFormat, Format, IMAGENET_MEAN, IMAGENET_STD, Matrix, Yuv, YuvRange};
use safetensors::{Dtype, SafeTensors};

use crate::support::{Host, devices};

/// The height and width of the fixture's bytes as a frame of three channels.
const FRAME_SIZE: [usize; 2] = [24, 32];

fn open_fixture() -> SafeTensors<'static> {
    SafeTensors::deserialize(include_bytes!("../../fixtures/frames.safetensors")).unwrap()
}

fn read_expected(name: &str) -> Host {
    let tensor = open_fixture().tensor(name).unwrap();
    let bytes = tensor.data();
    let values = match tensor.dtype() {
        Dtype::U8 => bytes.iter().map(|&value| value.into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word).into()).collect(),
    };
    Host { shape: tensor.shape().try_into().unwrap(), values }
}

fn upload_frame(format: Format, size: [usize; 2], device: &Device) -> Frames {
    let bytes = open_fixture().tensor("bytes").unwrap().data();
    Frames::upload_as(format, [(bytes, size)], device).unwrap()
}

#[test]
fn nv12_and_i420_match_opencv_cvt_color() {
    let (yuv, size) = (Yuv { matrix: Matrix::Bt601, range: YuvRange::Limited }, [32, 48]);
    for (key, format) in [("nv12", Format::Nv12(yuv)), ("i420", Format::I420(yuv))] {
        for (name, device) in devices() {
            let batch =
                Preprocess::new(size).scale(1.0).forward(upload_frame(format, size, device));
            Host::download(batch.images).assert_close(&read_expected(key), 1.0, (name, key));
        }
    }
}

#[test]
fn preprocess_of_bgr_frames_matches_opencv_blob_from_image() {
    let (scale_factor, mean) = (0.5, [10.0, 60.0, 110.0]);
    let swap_rb = Preprocess::new(Resize::to([10, 14]).like(Convention::OpenCv))
        .scale(1.0)
        .normalize(mean, [1.0 / scale_factor; 3]);
    for (key, preprocess) in [("blob", swap_rb.clone().swap_channels()), ("blob_swap_rb", swap_rb)]
    {
        for (name, device) in devices() {
            let batch = preprocess.forward(upload_frame(Format::Bgr, FRAME_SIZE, device));
            // OpenCV's fixed-point resize can be one intensity off the exact result.
            Host::download(batch.images).assert_close(
                &read_expected(key),
                scale_factor,
                (name, key),
            );
        }
    }
}

#[test]
fn crops_match_pillow_resize_with_box() {
    let boxes = [[[0.0, 0.0, 32.0, 24.0], [2.25, 3.5, 29.0, 20.75], [20.5, 17.0, 27.0, 21.25]]];
    for (key, filter) in [
        ("crops_bilinear", Filter::Bilinear),
        ("crops_bicubic", Filter::Bicubic),
        ("crops_lanczos", Filter::Lanczos3),
    ] {
        let crops = Crops::new([10, 14], BoxFormat::Xyxy).filter(filter);
        let expected = read_expected(key);
        for (name, device) in devices() {
            let frames = upload_frame(Format::Rgb, FRAME_SIZE, device);
            let (images, _) = crops.forward(frames, Tensor::from_floats(boxes, device));
            let intensities = images * 255.0;
            match filter {
                Filter::Bilinear => Host::download(intensities).assert_close(&expected, 1.0, name),
                _ => Host::download(intensities.round()).assert_matches(
                    &expected,
                    DType::U8,
                    (name, key),
                ),
            }
        }
    }
}

#[test]
fn preprocess_matches_pillow_resize_with_torchvision_center_crop() {
    let preprocess = Preprocess::new(Resize::shortest(16))
        .crop([13, 14])
        .align(Align::Torchvision)
        .normalize(IMAGENET_MEAN, IMAGENET_STD);
    let (expected, one_intensity) = (read_expected("center_crop"), 1.0 / 255.0 / 0.224);
    for (name, device) in devices() {
        let batch = preprocess.forward(upload_frame(Format::Rgb, FRAME_SIZE, device));
        Host::download(batch.images).assert_close(&expected, 1.001 * one_intensity, name);
    }
}
