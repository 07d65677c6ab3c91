//! Test images, and features on the host.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc_surf::{Features, Keypoint, Surf, SurfOptions};

use crate::support::Host;

/// The keypoints of one image, each with its descriptor.
pub type HostFeatures = Vec<(Keypoint, Vec<f32>)>;

pub fn load_image(name: &str) -> Host {
    let file: &[u8] = match name {
        "astronaut" => include_bytes!("../../fixtures/surf/astronaut.png"),
        "camera" => include_bytes!("../../fixtures/surf/camera.png"),
        "camera_warped" => include_bytes!("../../fixtures/surf/camera_warped.png"),
        "coffee" => include_bytes!("../../fixtures/surf/coffee.png"),
        _ => panic!("there is no fixture named {name}"),
    };
    let image = image::load_from_memory(file).unwrap().into_luma8();
    let shape = [1, 1, image.height() as usize, image.width() as usize];
    Host { shape, values: image.iter().map(|&intensity| intensity.into()).collect() }
}

/// A batch of overlapping crops from one fixture.
pub fn create_crops(count: usize, [height, width]: [usize; 2]) -> Host {
    let image = load_image("astronaut");
    Host::from_fn([count, 1, height, width], |[n, _, y, x]| image.get([0, 0, 40 + y, 90 * n + x]))
}

pub fn upload_u8(image: &Host, device: &Device) -> Tensor<4, Int> {
    image.upload(DType::U8, device)
}

/// The options of the recorded OpenCV results.
pub fn get_reference_options() -> SurfOptions {
    SurfOptions { threshold: 400.0, ..Default::default() }
}

pub fn create_detector() -> Surf {
    Surf::new(get_reference_options())
}

pub fn download_features(Features { keypoints, descriptors }: &Features) -> Vec<HostFeatures> {
    let ([_, row_count, len], values) = (descriptors.dims(), descriptors.to_data());
    let images = values.as_slice().unwrap().chunks(row_count * len).zip(keypoints.download());
    images
        .map(|(values, list)| list.into_iter().zip(values.chunks(len).map(Vec::from)).collect())
        .collect()
}

pub fn compute_distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
}
