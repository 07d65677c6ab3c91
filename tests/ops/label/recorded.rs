//! Every device against the recorded outputs of SciPy, OpenCV and scikit-image.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;

use crate::support::masks::{download_mask, download_values, read_mask_fixture, upload_mask};
use crate::support::{Host, View, devices};

#[test]
fn labels_equal_scipy() {
    for (input, output, connectivity) in [
        ("mask", "labels4", Connectivity::Four),
        ("mask", "labels8", Connectivity::Eight),
        ("volume", "labels6", Connectivity::Six),
        ("volume", "labels18", Connectivity::Eighteen),
        ("volume", "labels26", Connectivity::TwentySix),
    ] {
        for (name, device) in devices() {
            let mask = upload_mask(&read_mask_fixture(input), View::Uploaded, device);
            let actual = Host::download(mask.connected_components(connectivity).labels);
            actual.assert_close(&read_mask_fixture(output), 0.0, (name, output));
        }
    }
}

#[test]
fn region_statistics_equal_opencv_and_scipy() {
    let capacity = read_mask_fixture("areas").values.len();
    for (name, device) in devices() {
        let mask = upload_mask(&read_mask_fixture("mask"), View::Uploaded, device);
        let regions = mask.connected_components(Connectivity::Eight).regions(capacity);
        let image = read_mask_fixture("image").upload::<Float>(DType::F32, device);
        for (output, actual) in [
            ("means", download_values(regions.intensities(image).unwrap().mean)),
            ("centroids", download_values(regions.centroids().unwrap())),
            ("covariances", download_values(regions.covariances().unwrap())),
            ("rotated_boxes", download_values(regions.rotated_boxes().unwrap())),
            ("areas", download_values(regions.areas.clone())),
            ("boxes", download_values(regions.boxes.clone())),
        ] {
            let expected = Host::row(&read_mask_fixture(output).values);
            actual.assert_close(&expected, 2e-4, (name, output));
        }
    }
}

#[test]
fn filters_and_thresholds_equal_scipy_opencv_and_scikit_image() {
    for (name, device) in devices() {
        let mask = upload_mask(&read_mask_fixture("mask"), View::Uploaded, device);
        let bytes = read_mask_fixture("image").upload::<Int>(DType::U8, device);
        let floats = read_mask_fixture("image").upload::<Float>(DType::F32, device);
        let edges = floats.clone().hysteresis_threshold(140.0, 190.0, Connectivity::Four);
        for (output, actual) in [
            ("filled", download_mask(mask.clone().fill_holes(Connectivity::Four))),
            ("cleared", download_mask(mask.clone().clear_border(Connectivity::Eight))),
            ("large", download_mask(mask.remove_small_objects(20, Connectivity::Four))),
            ("hysteresis", download_mask(edges)),
            ("otsu_u8", Host::download(bytes.otsu_threshold())),
            ("otsu_f32", Host::download(floats.otsu_threshold())),
        ] {
            actual.assert_close(&read_mask_fixture(output), 1e-4, (name, output));
        }
    }
}
