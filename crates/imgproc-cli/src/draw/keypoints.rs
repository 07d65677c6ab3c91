//! Draws SURF keypoints on their image.

use burn_imgproc_surf::Keypoint;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, Line, PrimitiveStyle};
use image::RgbImage;

use super::canvas::{Canvas, HIGHLIGHT_COLOR};
use crate::files::Array;

/// Draws a circle of each keypoint's size, with a radius at its angle. Dark blobs are blue.
pub fn draw_keypoints(gray: Array, [black, white]: [f32; 2], keypoints: &[Keypoint]) -> RgbImage {
    let [height, width] = gray.size().map(|side| side as u32);
    let to_pixel = |value: f32| [(255.0 * (value - black) / (white - black)).round() as u8; 3];
    let samples = gray.into_data().iter().flat_map(to_pixel).collect();
    let mut canvas =
        Canvas(RgbImage::from_raw(width, height, samples).expect("the array has one slice"));
    for keypoint in keypoints.iter().rev() {
        let [red, green, blue] =
            if keypoint.laplacian > 0 { [0, 170, 255] } else { HIGHLIGHT_COLOR };
        let style = PrimitiveStyle::with_stroke(Rgb888::new(red, green, blue), 1);
        let (sin, cos) = keypoint.angle.to_radians().sin_cos();
        let [center, tip] = [0.0, keypoint.size / 2.0].map(|radius| {
            let [x, y] = [keypoint.x + radius * cos, keypoint.y + radius * sin].map(f32::round);
            Point::new(x as i32, y as i32)
        });
        canvas.draw_shape(Circle::with_center(center, keypoint.size as u32).into_styled(style));
        canvas.draw_shape(Line::new(center, tip).into_styled(style));
    }
    canvas.0
}
