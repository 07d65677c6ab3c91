//! Aligns faces to 112 × 112 for a face recognizer, and saves them side by side:
//! `cargo run --release --example align_faces -- IMAGE OUT.png X1,Y1,X2,Y2,X3,Y3,X4,Y4,X5,Y5...`
//!
//! Each list has the landmarks of one face, in pixels: the two eyes, the nose and the two corners of
//! the mouth, with the left one in the image first. The result equals InsightFace's recipe, which is
//! scikit-image's `SimilarityTransform` and then OpenCV's `warpAffine`.

use burn::prelude::*;
use burn_imgproc::prelude::*;
use burn_imgproc::{ARCFACE_TEMPLATE, estimate_similarity};
use image::{Rgb, RgbImage};

const FACE_SIDE: usize = 112;

type Landmarks = [[f32; 2]; 5];

/// The faces of one frame as `[K, 3, 112, 112]`, with intensities from 0 to 255.
pub fn align_faces(frame: Frames, faces: &[Landmarks]) -> burn_imgproc::Result<Tensor<4>> {
    let device = &frame.device();
    let points = faces.as_flattened().as_flattened().to_vec();
    let landmarks = Tensor::<4>::from_data(TensorData::new(points, [1, faces.len(), 5, 2]), device);
    let matrices =
        estimate_similarity(landmarks, Tensor::<2>::from_floats(ARCFACE_TEMPLATE, device))?;
    // A recognizer needs its own normalization here, such as `.normalize([0.5; 3], [0.5; 3])`.
    let values = Preprocess::new([FACE_SIDE; 2]).scale(1.0);
    let crops = WarpCrops::new([FACE_SIDE; 2]).values(&values);
    Ok(crops.try_forward(frame, CropRegions::Matrices(matrices))?.0)
}

fn parse_landmarks(text: &str) -> Result<Landmarks, String> {
    let values: Result<Vec<f32>, _> = text.split(',').map(|value| value.trim().parse()).collect();
    match values.unwrap_or_default().as_chunks() {
        (points, []) => points.try_into().ok(),
        _ => None,
    }
    .ok_or_else(|| {
        format!("the landmarks are {text}; expected 10 numbers with commas between them")
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [input_path, output_path, _, ..] = &arguments[..] else {
        return Err("usage: align_faces IMAGE OUT.png X1,Y1,X2,Y2,X3,Y3,X4,Y4,X5,Y5...".into());
    };
    let faces: Vec<_> =
        arguments[2..].iter().map(|text| parse_landmarks(text)).collect::<Result<_, _>>()?;
    let image = image::open(input_path)?.into_rgb8();
    let size = [image.height() as usize, image.width() as usize];

    let (_, device) = &burn_imgproc_workspace::find_fastest_device();
    let aligned = align_faces(Frames::upload([(image.as_raw(), size)], device)?, &faces)?;
    let values: Vec<f32> = aligned.into_data().iter().collect();

    let get_pixel = |x: u32, y: u32| {
        let (face, column) = (x as usize / FACE_SIDE, x as usize % FACE_SIDE);
        let get_index =
            |channel| ((3 * face + channel) * FACE_SIDE + y as usize) * FACE_SIDE + column;
        Rgb([0, 1, 2].map(|channel| values[get_index(channel)].round() as u8))
    };
    let strip = RgbImage::from_fn((faces.len() * FACE_SIDE) as u32, FACE_SIDE as u32, get_pixel);
    Ok(strip.save(output_path)?)
}
