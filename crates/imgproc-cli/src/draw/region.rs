//! Draws a region and its bounding box on an image.

use image::RgbImage;

use super::boxes::{draw_box, draw_caption, shorten_label};
use super::canvas::{Canvas, HIGHLIGHT_COLOR, draw_outline};

/// Darkens the pixels outside `mask`, and draws the box `[x, y, width, height]` with its label.
pub fn draw_region(mut image: RgbImage, mask: &[bool], bounds: [u32; 4], label: &str) -> RgbImage {
    let image_width = image.width();
    for (pixel, _) in image.pixels_mut().zip(mask).filter(|(_, is_set)| !**is_set) {
        pixel.0 = pixel.0.map(|intensity| intensity / 2);
    }
    draw_outline(&mut image, |x, y| mask[(y * image_width + x) as usize]);

    let mut canvas = Canvas(image);
    draw_box(&mut canvas, bounds, HIGHLIGHT_COLOR);
    draw_caption(&mut canvas, &shorten_label(label), [bounds[0], bounds[1]], HIGHLIGHT_COLOR);
    canvas.0
}
