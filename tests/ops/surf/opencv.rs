use burn_imgproc_surf::{Keypoint, Keypoints, Surf, SurfOptions};
use safetensors::{Dtype, SafeTensors};

use super::common::{
    HostFeatures, compute_distance, create_detector, download_features, get_reference_options,
    load_image, upload_u8,
};
use crate::support::devices;

macro_rules! load_reference {
    ($image:literal, $variant:literal) => {{
        let file =
            include_bytes!(concat!("../../fixtures/surf/", $image, ".", $variant, ".safetensors"));
        ($image, $variant, parse_features(file))
    }};
}

fn parse_features(file: &[u8]) -> HostFeatures {
    let file = SafeTensors::deserialize(file).unwrap();
    let names = ["x", "y", "size", "angle", "response", "octave", "laplacian", "descriptors"];
    let [x, y, size, angle, response, octave, laplacian, descriptors] = names.map(|name| {
        let tensor = file.tensor(name).unwrap();
        let decode_value = |&word: &[u8; 4]| match tensor.dtype() {
            Dtype::I32 => i32::from_le_bytes(word) as f32,
            _ => f32::from_le_bytes(word),
        };
        tensor.data().as_chunks().0.iter().map(decode_value).collect::<Vec<_>>()
    });
    let get_keypoint = |row: usize| Keypoint {
        angle: angle[row],
        response: response[row],
        octave: octave[row] as i32,
        laplacian: laplacian[row] as i32,
        ..Keypoint::new(x[row], y[row], size[row])
    };
    (0..x.len())
        .map(get_keypoint)
        .zip(descriptors.chunks(descriptors.len() / x.len()).map(Vec::from))
        .collect()
}

#[track_caller]
fn assert_matches_opencv(
    actual: &HostFeatures,
    expected: &HostFeatures,
    context: impl std::fmt::Debug,
) {
    let pairs: Vec<_> = (expected.iter())
        .filter_map(|reference @ (b, _)| {
            let is_same = |(a, _): &&(Keypoint, _)| {
                (a.x - b.x).hypot(a.y - b.y) < 0.01
                    && (a.size, a.octave, a.laplacian) == (b.size, b.octave, b.laplacian)
                    && (a.response - b.response).abs() < 1e-4 * b.response
            };
            Some((actual.iter().find(is_same)?, reference))
        })
        .collect();
    let to_fraction = |count: usize| count as f64 / expected.len() as f64;
    let oriented = pairs.iter().filter(|(a, b)| (a.0.angle - b.0.angle).abs() < 0.1).count();
    let described = pairs.iter().filter(|(a, b)| compute_distance(&a.1, &b.1) < 0.05).count();
    let fractions @ [count, located, oriented, described] =
        [actual.len(), pairs.len(), oriented, described].map(to_fraction);
    println!("{context:?}: {fractions:?}");
    assert!((count - 1.0).abs() <= 0.005 && located >= 0.995, "{context:?}: {fractions:?}");
    assert!(oriented >= 0.99 && described >= 0.98, "{context:?}: {fractions:?}");
}

#[test]
fn forward_matches_opencv() {
    for (image, variant, expected) in [
        load_reference!("astronaut", "default"),
        load_reference!("camera", "default"),
        load_reference!("camera", "extended"),
        load_reference!("camera", "upright"),
        load_reference!("camera_warped", "default"),
        load_reference!("coffee", "default"),
        load_reference!("coffee", "extended"),
        load_reference!("coffee", "upright"),
    ] {
        let (extended, upright) = (variant == "extended", variant == "upright");
        let surf = Surf::new(SurfOptions { extended, upright, ..get_reference_options() });
        for (name, device) in devices() {
            let actual =
                download_features(&surf.forward(upload_u8(&load_image(image), device))).remove(0);
            assert_matches_opencv(&actual, &expected, (name, image, variant));
        }
    }
}

#[test]
fn orient_and_describe_of_uploaded_keypoints_match_opencv() {
    let (image, _, expected) = load_reference!("coffee", "default");
    let keypoints: Vec<_> =
        expected.iter().map(|&(keypoint, _)| Keypoint { angle: 7.0, ..keypoint }).collect();
    for (name, device) in devices() {
        let surf = create_detector();
        let images = &surf.prepare(upload_u8(&load_image(image), device)).unwrap();
        let oriented = surf.orient(images, Keypoints::upload(&[&keypoints], device)).unwrap();
        assert_matches_opencv(
            &download_features(&surf.describe(images, oriented).unwrap())[0],
            &expected,
            name,
        );
    }
}
