//! One small call of each op, for tests of what must hold for all of them.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxFormat, ImageKind, estimate_similarity};

/// Two RGB frames `[2, 24, 32, 3]`, and two images `[2, 3, 24, 32]` with values from 0 to 1.
pub type Inputs = (Tensor<4, Int>, Tensor<4>);

/// The name of an op, and a call that neither reads nor uploads.
pub type OpCall = (&'static str, fn(Inputs) -> Vec<Tensor<1>>);

pub fn create_inputs(seed: u64, device: &Device) -> Inputs {
    let mut rng = fastrand::Rng::with_seed(seed);
    let bytes: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(2 * 24 * 32 * 3).collect();
    let values = bytes.iter().map(|&byte| f32::from(byte) / 255.0).collect();
    let frames = Tensor::<1, Int>::from_data(TensorData::from(&bytes[..]), (device, DType::U8));
    (
        frames.reshape([2, 24, 32, 3]),
        Tensor::from_data(TensorData::new(values, [2, 3, 24, 32]), device),
    )
}

pub fn download_all(outputs: Vec<Tensor<1>>) -> Vec<Vec<u32>> {
    let to_bits = |tensor: Tensor<1>| tensor.into_data().iter::<f32>().map(f32::to_bits).collect();
    outputs.into_iter().map(to_bits).collect()
}

fn flatten<const D: usize, K: ImageKind>(tensor: Tensor<D, K>) -> Tensor<1> {
    let (dtype, tensor) = (tensor.dtype(), tensor.reshape::<1, _>([-1]).into_dispatch());
    match dtype {
        _ if dtype.is_float() => Tensor::from_dispatch(tensor),
        _ if dtype.is_bool() => Tensor::<1, Bool>::from_dispatch(tensor).float(),
        _ => Tensor::<1, Int>::from_dispatch(tensor).float(),
    }
}

macro_rules! flatten_all {
    ($($tensor:expr),*) => { vec![$(flatten($tensor)),*] };
}

/// Values `[2, count, len]` from `images`.
fn take_values(images: &Tensor<4>, count: usize, len: usize) -> Tensor<3> {
    images.clone().slice(s![.., 0, ..count, ..len]).squeeze_dim(1)
}

fn take_boxes(images: &Tensor<4>) -> Tensor<3> {
    let corners = take_values(images, 6, 2) * 12.0;
    Tensor::cat(vec![corners.clone(), corners + 10.0], 2)
}

fn threshold(images: Tensor<4>) -> Tensor<4, Bool> {
    images.greater_elem(0.6)
}

const ROTATION: [[f64; 3]; 2] = [[0.9, -0.2, 3.0], [0.2, 0.9, -1.0]];

/// The first three calls take the paths that depend most on the device: those of u8.
pub const OP_CALLS: &[OpCall] = &[
    ("preprocess", |(frames, images)| {
        let batch = Preprocess::letterbox([16, 16]).forward(frames);
        let boxes = batch.mapping().boxes(take_boxes(&images), BoxFormat::Xyxy).unwrap();
        flatten_all![batch.pixel_mask(), boxes, batch.images]
    }),
    ("volume of bytes", |(frames, _)| {
        let volumes = frames.permute([0, 3, 1, 2]).morph_gradient(Element::ball(1));
        flatten_all![volumes.volume_histogram(16, [0.0, 256.0])]
    }),
    ("downloadable bytes", |(frames, _)| {
        flatten_all![frames.permute([0, 3, 1, 2]).into_downloadable().image_sum()]
    }),
    ("crops", |(frames, images)| {
        let crops = Crops::new([8, 8], BoxFormat::Xyxy);
        flatten_all![crops.forward(frames, take_boxes(&images)).0]
    }),
    ("resize", |(_, images)| {
        flatten_all![
            images.clone().resize([13, 41]),
            images.clone().gaussian_blur(1.0),
            images.resize([4, 9, 9])
        ]
    }),
    ("argmax", |(_, images)| {
        let volumes = images.clone().unsqueeze::<5>();
        flatten_all![images.resize_argmax([30, 40]), volumes.resize_argmax([5, 30, 40])]
    }),
    ("morph", |(_, images)| {
        let closed = threshold(images.clone()).close(Element::ball(1));
        flatten_all![
            images.clone().top_hat(Element::disc(2)),
            images.dilate(Element::ball(1)),
            closed
        ]
    }),
    ("reduce", |(_, images)| {
        let masked = images.clone().masked(threshold(images.clone()));
        let (maxima, positions) = images.clone().min_max_at()[1].clone();
        flatten_all![masked.image_mean(), maxima, positions, images.image_quantiles([0.1, 0.5])]
    }),
    ("integral", |(_, images)| flatten_all![Integral::new().sums(Sums::F32).forward(images)]),
    ("label", |(_, images)| {
        let components = threshold(images.clone()).connected_components(Connectivity::Four);
        let regions = components.labels.clone().regions(8);
        flatten_all![
            components.labels,
            components.counts,
            regions.rotated_boxes().unwrap(),
            regions.intensities(images).unwrap().max,
            regions.areas
        ]
    }),
    ("label filters", |(_, images)| {
        flatten_all![
            threshold(images.clone()).keep_largest(2, Connectivity::Eight),
            images.clone().hysteresis_threshold(0.6, 0.95, Connectivity::Four),
            images.otsu_threshold()
        ]
    }),
    ("distance", |(_, images)| flatten_all![threshold(images).distance_transform()]),
    ("sort", |(_, images)| {
        let sorted = images.top_k(5, 3);
        flatten_all![sorted.values, sorted.indices]
    }),
    ("detect", |(_, images)| {
        let scores = take_values(&images, 6, 1).squeeze_dim(2);
        let options = NmsOptions { max_detections: 4, ..Default::default() };
        let detections = take_boxes(&images).non_max_suppression(scores, BoxFormat::Xyxy, options);
        let coefficients = take_values(&images, 4, 3) - 0.5;
        let source = MaskSource::Prototypes { prototypes: images, coefficients };
        let masks = InstanceMasks::default().forward(source, detections.boxes.clone(), [24, 32]);
        flatten_all![detections.boxes, detections.counts, masks]
    }),
    ("warp", |(_, images)| {
        let grid = images.clone().slice(s![.., ..2]).permute([0, 2, 3, 1]) * 2.0 - 1.0;
        flatten_all![
            images.clone().warp(ROTATION, Warp::new()),
            images.clone().grid_sample(grid, GridSample::new()),
            images.clone().roi_align(take_boxes(&images), RoiAlign::new([3, 3]))
        ]
    }),
    ("warped crops", |(frames, images)| {
        let points = take_values(&images, 5, 2) * 20.0;
        let matrices = estimate_similarity(points.clone(), points * 0.5 + 1.0).unwrap();
        let regions = CropRegions::Matrices(matrices.unsqueeze_dim(1));
        flatten_all![WarpCrops::new([8, 8]).forward(frames, regions).0]
    }),
];
