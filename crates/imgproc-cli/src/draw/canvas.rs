//! An image as a drawing target.

use std::convert::Infallible;

use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::mono_font::ascii::FONT_7X13;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::text::{Alignment, Text};
use image::{Rgb, RgbImage};

/// A yellow that contrasts with gray and with most images.
pub const HIGHLIGHT_COLOR: [u8; 3] = [255, 200, 0];

pub struct Canvas(pub RgbImage);

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        self.0.dimensions().into()
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(position, color) in pixels {
            if let Some(pixel) = self.0.get_pixel_mut_checked(position.x as u32, position.y as u32)
            {
                *pixel = Rgb([color.r(), color.g(), color.b()]);
            }
        }
        Ok(())
    }
}

impl Canvas {
    pub fn draw_shape(&mut self, shape: impl Drawable<Color = Rgb888>) {
        let Ok(_) = shape.draw(self);
    }

    pub fn draw_text(&mut self, text: &str, position: Point, alignment: Alignment, color: Rgb888) {
        self.draw_shape(Text::with_alignment(
            text,
            position,
            MonoTextStyle::new(&FONT_7X13, color),
            alignment,
        ));
    }
}

/// Highlights the pixels of a region that have a 4-connected neighbor outside it.
pub fn draw_outline(image: &mut RgbImage, is_inside: impl Fn(u32, u32) -> bool) {
    let (width, height) = image.dimensions();
    let is_outside = |(x, y)| x >= width || y >= height || !is_inside(x, y);
    for (x, y, pixel) in image.enumerate_pixels_mut().filter(|&(x, y, _)| is_inside(x, y)) {
        let neighbors = [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)];
        if neighbors.into_iter().any(is_outside) {
            *pixel = Rgb(HIGHLIGHT_COLOR);
        }
    }
}
