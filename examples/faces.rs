//! From NV12 video frames through a face detector's output to aligned crops, with one
//! synchronization at the end.
//!
//! `cargo run --release --example faces`
//!
//! The frames are synthetic: each face is five bright dots. `simulate_detector` stands for a network
//! with the output of YOLOv8-face. Everything else is the same for real frames and a real network.

use burn::prelude::*;
use burn_imgproc::prelude::*;
use burn_imgproc::{
    ARCFACE_TEMPLATE, Batch, Format, Matrix, PointFormat, Yuv, YuvRange, estimate_similarity,
};

const FRAME_SIZES: [[usize; 2]; 2] = [[720, 1280], [640, 480]];

/// The faces of each frame: x, y, scale and angle in degrees.
const FACES: [&[[f64; 4]]; 2] =
    [&[[300.0, 300.0, 2.0, 20.0], [900.0, 400.0, 1.2, -35.0]], &[[240.0, 320.0, 3.0, 5.0]]];

const MAX_FACE_COUNT: usize = 4;
const CROP_SIDE: usize = 112;
const ANCHOR_COUNT: usize = 8400;
const LANDMARK_COUNT: usize = 5;

/// A box and one class score come before the x and y of the landmarks.
const FIRST_LANDMARK_CHANNEL: usize = 5;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (name, device) = burn_imgproc_workspace::find_fastest_device();
    align_faces(name, device)
}

/// Runs the pipeline, and asserts that each crop has its landmarks on the template.
pub fn align_faces(name: &str, device: Device) -> Result<(), Box<dyn std::error::Error>> {
    let format = Format::Nv12(Yuv { matrix: Matrix::Bt709, range: YuvRange::Limited });
    let buffers =
        FRAME_SIZES.into_iter().zip(FACES).map(|(size, faces)| (draw_frame(size, faces), size));
    let frames = Frames::upload_as(format, buffers, &device)?;

    let batch = Preprocess::letterbox([640, 640]).try_forward(frames.clone())?;
    let output = simulate_detector(&batch);
    let nms = Nms::new(NmsOptions {
        score_threshold: Some(0.5),
        max_detections: MAX_FACE_COUNT,
        ..Default::default()
    });
    let detections = nms.try_forward(Predictions::from_yolov8(output.clone(), 1))?;

    let all_landmarks =
        output.narrow(1, FIRST_LANDMARK_CHANNEL, 2 * LANDMARK_COUNT).swap_dims(1, 2);
    let landmarks = detections.gather(all_landmarks)?;
    let landmarks = landmarks.reshape([FRAME_SIZES.len(), MAX_FACE_COUNT * LANDMARK_COUNT, 2]);
    // A mapping measures from the corner of the first pixel, and a warp from its center.
    let landmarks = batch.mapping().points_as(landmarks, PointFormat::Xy)? - 0.5;
    let landmarks = landmarks.reshape([FRAME_SIZES.len(), MAX_FACE_COUNT, LANDMARK_COUNT, 2]);
    let matrices =
        estimate_similarity(landmarks, Tensor::<2>::from_floats(ARCFACE_TEMPLATE, &device))?;
    let (crops, _) =
        WarpCrops::new([CROP_SIDE; 2]).try_forward(frames, CropRegions::Matrices(matrices))?;

    // This is the only synchronization. A face recognizer would take `crops` on the device.
    let transaction =
        burn::tensor::Transaction::default().register(detections.counts).register(crops);
    let [counts, crops] =
        <[_; 2]>::try_from(transaction.try_execute()?).expect("two tensors were registered");

    let intensities: Vec<f32> = crops.iter().collect();
    let frame_crops = intensities.chunks(MAX_FACE_COUNT * 3 * CROP_SIDE * CROP_SIDE);
    for (frame, (count, crops)) in counts.iter::<i32>().zip(frame_crops).enumerate() {
        assert_eq!(count as usize, FACES[frame].len());
        for crop in crops.chunks(3 * CROP_SIDE * CROP_SIDE).take(count as usize) {
            let get_intensity =
                |[x, y]: [f32; 2]| crop[y.round() as usize * CROP_SIDE + x.round() as usize];
            assert!(ARCFACE_TEMPLATE.into_iter().all(|point| get_intensity(point) > 0.9));
        }
        println!("{name}, frame {frame}: {count} crops with their landmarks on the template");
    }
    Ok(())
}

/// The `(x, y)` of a face's landmarks in its frame, from the corner of the first pixel.
fn get_landmarks([x, y, scale, degrees]: [f64; 4]) -> [[f64; 2]; LANDMARK_COUNT] {
    let (sine, cosine) = degrees.to_radians().sin_cos();
    ARCFACE_TEMPLATE.map(|point| {
        let [u, v] = point.map(|coordinate| scale * (f64::from(coordinate) - 56.0));
        [x + u * cosine - v * sine, y + u * sine + v * cosine]
    })
}

/// A dark NV12 frame with a white dot at each landmark.
fn draw_frame([height, width]: [usize; 2], faces: &[[f64; 4]]) -> Vec<u8> {
    let mut bytes = [vec![40; height * width], vec![128; height * width / 2]].concat();
    for &face in faces {
        let radius = 2.0 * face[2];
        for [x, y] in get_landmarks(face) {
            for row in (y - radius).round() as usize..(y + radius).round() as usize {
                let columns = (x - radius).round() as usize..(x + radius).round() as usize;
                bytes[row * width..][columns].fill(235);
            }
        }
    }
    bytes
}

/// `[N, 15, 8400]` in the pixels of the network's input, with ten overlapping candidates for each face.
fn simulate_detector(batch: &Batch) -> Tensor<3> {
    let shape = [FACES.len(), FIRST_LANDMARK_CHANNEL + 2 * LANDMARK_COUNT, ANCHOR_COUNT];
    let mut values = vec![0f32; shape.iter().product()];
    let images = values.chunks_mut(shape[1] * ANCHOR_COUNT);
    for ((image, faces), placement) in images.zip(FACES).zip(&batch.placements) {
        let ([top, left], [ratio, _]) = (placement.origin, placement.ratio);
        let to_input = |[x, y]: [f64; 2]| [(x - left) / ratio, (y - top) / ratio];
        for (index, &face @ [x, y, scale, _]) in faces.iter().enumerate() {
            for candidate in 0..10 {
                let (error, side) = (candidate as f64, CROP_SIDE as f64 * scale / ratio);
                let landmarks = get_landmarks(face).map(|[x, y]| to_input([x + error, y]));
                let channels =
                    to_input([x + error, y]).into_iter().chain([side, side, 0.95 - 0.03 * error]);
                for (channel, value) in channels.chain(landmarks.concat()).enumerate() {
                    image[channel * ANCHOR_COUNT + 1000 * index + 10 - candidate] = value as f32;
                }
            }
        }
    }
    Tensor::from_data(TensorData::new(values, shape), &batch.images.device())
}
