//! Draws labelled bounding boxes.

use burn_imgproc_models::DetectedObject;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{PrimitiveStyleBuilder, Rectangle, StrokeAlignment};
use embedded_graphics::text::Alignment;
use image::{RgbImage, imageops};

use super::canvas::{Canvas, HIGHLIGHT_COLOR};

/// The ratio of the image's longer side to the scale of strokes and text.
const PIXELS_PER_SCALE: u32 = 500;

/// The colors of the classes. All are light, so that black text on them is readable.
const CLASS_COLORS: [[u8; 3]; 7] = [
    HIGHLIGHT_COLOR,
    [90, 210, 255],
    [130, 235, 110],
    [255, 140, 200],
    [255, 150, 90],
    [190, 170, 255],
    [90, 235, 200],
];

/// Draws the box, the label and the score of each object. The captions are above all boxes.
pub fn draw_objects(image: RgbImage, objects: &[DetectedObject]) -> RgbImage {
    let (size, mut canvas) = ([image.width(), image.height()], Canvas(image));
    let items = objects.iter().rev().map(|object| {
        let [x, y, width, height] = object.bounds;
        let clip = |value: f32, axis: usize| (value.round() as u32).min(size[axis]);
        let (left, top) = (clip(x, 0), clip(y, 1));
        let bounds = [left, top, clip(x + width, 0) - left, clip(y + height, 1) - top];
        (object, bounds, CLASS_COLORS[object.class % CLASS_COLORS.len()])
    });
    items.clone().for_each(|(_, bounds, color)| draw_box(&mut canvas, bounds, color));
    for (object, [x, y, ..], color) in items {
        let text = format!("{} {:.0}%", shorten_label(object.label), 100.0 * object.score);
        draw_caption(&mut canvas, &text, [x, y], color);
    }
    canvas.0
}

/// The first name in `label`, with at most 40 characters.
pub fn shorten_label(label: &str) -> String {
    label.chars().take_while(|&c| c != ',' && !c.is_control()).take(40).collect()
}

fn get_scale(canvas: &Canvas) -> u32 {
    canvas.0.width().max(canvas.0.height()).div_ceil(PIXELS_PER_SCALE)
}

/// Draws an outline on the inside of the box `[x, y, width, height]`.
pub fn draw_box(canvas: &mut Canvas, [x, y, width, height]: [u32; 4], color: [u8; 3]) {
    let style = PrimitiveStyleBuilder::new()
        .stroke_color(Rgb888::new(color[0], color[1], color[2]))
        .stroke_width(2 * get_scale(canvas))
        .stroke_alignment(StrokeAlignment::Inside);
    let corner = Point::new(x as i32, y as i32);
    canvas.draw_shape(Rectangle::new(corner, Size::new(width, height)).into_styled(style.build()));
}

/// Draws `text` on a background of `color`, at `[x, y]` or as near to it as fits the image.
pub fn draw_caption(canvas: &mut Canvas, text: &str, [x, y]: [u32; 2], color: [u8; 3]) {
    let (width, height) = (7 * text.chars().count() as u32 + 8, 16);
    let mut caption = Canvas(RgbImage::from_pixel(width, height, color.into()));
    caption.draw_text(text, Point::new(4, 11), Alignment::Left, Rgb888::BLACK);
    let [width, height] = [width, height].map(|side| side * get_scale(canvas));
    let caption = imageops::resize(&caption.0, width, height, imageops::Nearest);
    let x = x.min(canvas.0.width().saturating_sub(width));
    let y = y.min(canvas.0.height().saturating_sub(height));
    imageops::replace(&mut canvas.0, &caption, x.into(), y.into());
}
