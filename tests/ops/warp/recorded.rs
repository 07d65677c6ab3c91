//! The outputs of OpenCV, PyTorch, torchvision and scikit-image that `tests/fixtures/warp.py` recorded.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{
    ARCFACE_TEMPLATE, GridSampleOptions, ImageKind, RoiAlignOptions, WarpOptions,
    create_affine_grid, estimate_homography, estimate_similarity,
};
use serde_json::{Value, from_value};

use super::inputs::{download_floats, upload_floats};
use crate::support::recorded::{generate_noise, parse_pair, read_cases};
use crate::support::{Host, View, devices};

#[expect(dead_code, reason = "the test calls only the alignment")]
#[path = "../../../examples/align_faces.rs"]
mod example;

const OUTPUT_SIZE: [usize; 2] = [9, 12];

/// The cases of `source`, which are `expected_count`.
fn list_cases(source: &str, expected_count: usize) -> Vec<(Value, Host)> {
    let cases = read_cases(include_bytes!("../../fixtures/warp.safetensors")).into_iter();
    let cases = cases.filter(|(name, ..)| name.starts_with(source));
    let cases: Vec<_> = cases.map(|(_, case, output)| (case, output)).collect();
    assert_eq!(cases.len(), expected_count);
    cases
}

/// A matrix of the case as a tensor.
fn upload_rows(rows: &Value, device: &Device) -> Tensor<2> {
    let rows: Vec<Vec<f64>> = from_value(rows.clone()).unwrap();
    upload_floats(&rows.concat(), [rows.len(), rows[0].len()], device)
}

/// The script's positions, times `scale`, plus `offset`.
fn upload_positions(scale: f64, offset: f64, device: &Device) -> Tensor<4> {
    let mut positions = generate_noise([1, OUTPUT_SIZE[0], OUTPUT_SIZE[1], 2]);
    positions.values.iter_mut().for_each(|value| *value = (*value / 64.0 - 2.0) * scale + offset);
    positions.upload(DType::F32, device)
}

/// The output for each matrix of an OpenCV case, and then that of `remap`.
fn run_opencv_case<K: ImageKind>(case: &Value, images: Tensor<4, K>) -> Vec<f64> {
    let device = &images.device();
    let (filter, border) =
        (from_value(case["filter"].clone()).unwrap(), from_value(case["border"].clone()).unwrap());
    let warp_images = |matrix: &Value| {
        let options =
            WarpOptions { size: Some(OUTPUT_SIZE), filter, border, inverse: matrix[1] == true };
        images.clone().warp(upload_rows(&matrix[0], device), options)
    };
    let remap = Remap::new().filter(filter).border(border);
    let remapped = images.clone().remap(upload_positions(8.0, 5.0, device), remap);
    let outputs = case["matrices"].as_array().unwrap().iter().map(warp_images).chain([remapped]);
    outputs.flat_map(|output| View::ChannelsLast.download(output).values).collect()
}

#[test]
fn warps_and_remap_match_opencv() {
    let image = generate_noise([1, 3, 11, 14]);
    let first_channel = Host::from_fn([1, 1, 11, 14], |index| image.get(index));
    for (case, expected) in list_cases("opencv", 30) {
        let (is_u8, is_nearest) = (case["dtype"] == "u8", case["filter"] == "nearest");
        for (name, device) in devices() {
            // The other filters on u8 are compared with the reference, which saves six shaders.
            if is_u8
                && case["filter"] != "bilinear"
                && burn_imgproc_workspace::is_software_adapter(device)
            {
                continue;
            }
            let values = match is_u8 {
                true => run_opencv_case(
                    &case,
                    View::ChannelsLast.upload::<Int>(&image, DType::U8, device),
                ),
                false => run_opencv_case(&case, first_channel.upload::<Float>(DType::F32, device)),
            };
            let (actual, context) = (Host { shape: expected.shape, values }, (name, &case));
            let tolerance = if is_nearest {
                0.0
            } else if is_u8 {
                1.0
            } else {
                2e-3
            };
            actual.assert_close(&expected, tolerance, context);
            if is_u8 {
                actual.assert_mostly_equal(&expected, 0.002, context);
            }
        }
    }
}

#[test]
fn grid_sample_and_affine_grid_match_pytorch() {
    for (name, device) in devices() {
        for (case, expected) in list_cases("grid_sample", 18) {
            let [height, width] = parse_pair(&case["size"]);
            let images = generate_noise([1, 1, height, width]).upload::<Float>(DType::F32, device);
            let options: GridSampleOptions = from_value(case["options"].clone()).unwrap();
            let actual = images.grid_sample(upload_positions(1.0, 0.0, device), options);
            Host::download(actual).assert_close(&expected, 5e-4, (name, case));
        }
        for (case, expected) in list_cases("affine_grid", 4) {
            let (theta, [_, height, width, _]) =
                (upload_rows(&case["theta"], device), expected.shape);
            let actual = create_affine_grid(
                theta.unsqueeze(),
                [height, width],
                case["align_corners"] == true,
            );
            Host::download(actual.unwrap()).assert_close(&expected, 1e-6, (name, case));
        }
    }
}

#[test]
fn roi_align_matches_torchvision() {
    for (case, expected) in list_cases("roi_align", 6) {
        let options: RoiAlignOptions = from_value(case["options"].clone()).unwrap();
        for (name, device) in devices() {
            let features = generate_noise([2, 3, 11, 14]).upload::<Float>(DType::F32, device);
            let actual = features.roi_align(upload_rows(&case["boxes"], device), options);
            Host::download(actual).assert_close(&expected, 1e-3, (name, options));
        }
    }
}

#[test]
fn estimates_match_scikit_image_and_opencv() {
    let [(similarity, expected_similarity), (homography, expected_homography)] =
        ["similarity", "homography"].map(|source| list_cases(source, 1).remove(0));
    for (name, device) in devices() {
        let template = Tensor::<2>::from_floats(ARCFACE_TEMPLATE, device);
        let [source, target] =
            ["source", "target"].map(|key| upload_rows(&homography[key], device));
        for (actual, expected) in [
            (
                estimate_similarity(upload_rows(&similarity["source"], device), template),
                &expected_similarity,
            ),
            (estimate_homography(source, target), &expected_homography),
        ] {
            let actual = Host { shape: expected.shape, values: download_floats(actual.unwrap()) };
            actual.assert_within(expected, |index| 1e-4 * expected.values[index].abs(), name);
        }
    }
}

#[test]
fn face_example_matches_opencv_recipe_within_one_level() {
    let (case, expected) = list_cases("face", 1).remove(0);
    let landmarks: [[f32; 2]; 5] = from_value(case["landmarks"].clone()).unwrap();
    let pixels = generate_noise([1, 3, 150, 170]).permuted([0, 2, 3, 1]).values;
    let bytes: Vec<_> = pixels.into_iter().map(|value| value as u8).collect();
    for (name, device) in devices() {
        let frames = Frames::upload([(&bytes, [150, 170])], device).unwrap();
        let faces = example::align_faces(frames, &[landmarks]).unwrap();
        // OpenCV rounds to whole levels, and the crops are not rounded.
        Host::download(faces).assert_close(&expected, 0.52, name);
    }
}
