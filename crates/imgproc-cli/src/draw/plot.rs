//! Plots histograms.

use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, Polyline, PrimitiveStyle};
use embedded_graphics::text::Alignment;
use image::{Rgb, RgbImage};

use super::canvas::Canvas;
use crate::number::format_number;

/// The size of the plot area, and its margin, in pixels.
const WIDTH: i32 = 768;
const HEIGHT: i32 = 400;
const MARGIN: Point = Point::new(88, 40);

/// The number of intervals between the ticks of each axis.
const TICK_INTERVAL_COUNT: i32 = 4;

/// Red, green and blue come first, for an image's channels.
const COLORS: [Rgb888; 6] = [
    Rgb888::new(213, 45, 45),
    Rgb888::new(30, 145, 60),
    Rgb888::new(40, 90, 215),
    Rgb888::new(220, 140, 0),
    Rgb888::new(150, 70, 180),
    Rgb888::new(0, 150, 160),
];

/// Draws the outline of each named series of counts. Bins that share a pixel show their maximum.
pub fn draw_histograms(series: &[(String, &[i32])], [low, high]: [f64; 2]) -> RgbImage {
    let size = Point::new(WIDTH, HEIGHT) + MARGIN * 2;
    let mut canvas = Canvas(RgbImage::from_pixel(size.x as u32, size.y as u32, Rgb([255; 3])));
    let to_point = |x: i32, y: i32| MARGIN + Point::new(x, HEIGHT - y);
    let max_count =
        series.iter().flat_map(|(_, counts)| *counts).fold(1, |maximum, &count| count.max(maximum));
    let axis_limit = i64::from((max_count as u32).next_multiple_of(TICK_INTERVAL_COUNT as u32));

    let grid = PrimitiveStyle::with_stroke(Rgb888::new(220, 220, 220), 1);
    for tick in 0..=TICK_INTERVAL_COUNT {
        let (x, y) = (WIDTH * tick / TICK_INTERVAL_COUNT, HEIGHT * tick / TICK_INTERVAL_COUNT);
        canvas.draw_shape(Line::new(to_point(x, 0), to_point(x, HEIGHT)).into_styled(grid));
        canvas.draw_shape(Line::new(to_point(0, y), to_point(WIDTH, y)).into_styled(grid));
        let value = low + (high - low) * f64::from(tick) / f64::from(TICK_INTERVAL_COUNT);
        canvas.draw_text(&format_number(value), to_point(x, -20), Alignment::Center, Rgb888::BLACK);
        let count = axis_limit / i64::from(TICK_INTERVAL_COUNT) * i64::from(tick);
        canvas.draw_text(&count.to_string(), to_point(-8, y - 4), Alignment::Right, Rgb888::BLACK);
    }
    for (index, (name, counts)) in series.iter().enumerate() {
        let color = if series.len() == 1 { Rgb888::BLACK } else { COLORS[index % COLORS.len()] };
        let get_step = |x: i32| {
            let [first, end] = [x, x + 1].map(|x| x as usize * counts.len() / WIDTH as usize);
            let count = counts[first..end.max(first + 1)]
                .iter()
                .fold(0, |maximum, &count| count.max(maximum));
            [x, x + 1]
                .map(|x| to_point(x, (i64::from(count) * i64::from(HEIGHT) / axis_limit) as i32))
        };
        let outline: Vec<_> = (0..WIDTH).flat_map(get_step).collect();
        canvas
            .draw_shape(Polyline::new(&outline).into_styled(PrimitiveStyle::with_stroke(color, 1)));
        if (2..=COLORS.len()).contains(&series.len()) {
            let position = to_point(WIDTH / COLORS.len() as i32 * index as i32, HEIGHT + 14);
            canvas.draw_text(name, position, Alignment::Left, color);
        }
    }
    canvas.0
}
