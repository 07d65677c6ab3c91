//! Matches two images with SURF, and draws the matches:
//! `cargo run --release --example matches -- FIRST SECOND OUT.png`

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc_surf::{Matcher, Surf, SurfOptions};
use image::{Rgb, RgbImage, imageops};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [first_path, second_path, output_path] = &arguments[..] else {
        return Err("usage: matches FIRST SECOND OUT.png".into());
    };
    let images = [image::open(first_path)?, image::open(second_path)?];

    let (_, device) = &burn_imgproc_workspace::find_fastest_device();
    let surf = Surf::new(SurfOptions { threshold: 400.0, ..Default::default() });
    let [from, to] = images.each_ref().map(|image| {
        let size = [image.height() as usize, image.width() as usize];
        let intensities = TensorData::new(image.to_luma8().into_raw(), size);
        surf.try_forward(Tensor::<2, Int>::from_data(intensities, (device, DType::U8)))
    });
    let (from, to) = (from?, to?);
    let matcher = Matcher { cross_check: true, ..Default::default() };
    let pairs = matcher.forward(&from, &to).download().remove(0);
    let [from, to] = [from, to].map(|features| features.keypoints.download().remove(0));
    println!("{} matches between {} and {} keypoints", pairs.len(), from.len(), to.len());

    let [left, right] = images.map(|image| image.into_rgb8());
    let mut canvas = RgbImage::new(left.width() + right.width(), left.height().max(right.height()));
    imageops::replace(&mut canvas, &left, 0, 0);
    imageops::replace(&mut canvas, &right, left.width().into(), 0);
    for (from_row, to_row) in pairs {
        let (start, end) = (from[from_row], to[to_row]);
        draw_line(&mut canvas, [start.x, start.y], [end.x + left.width() as f32, end.y]);
    }
    Ok(canvas.save(output_path)?)
}

fn draw_line(canvas: &mut RgbImage, [start_x, start_y]: [f32; 2], [end_x, end_y]: [f32; 2]) {
    let (dx, dy) = (end_x - start_x, end_y - start_y);
    let step_count = dx.abs().max(dy.abs()).ceil();
    for fraction in (0..=step_count as u32).map(|step| step as f32 / step_count) {
        let [x, y] = [start_x + fraction * dx, start_y + fraction * dy].map(f32::round);
        canvas.put_pixel(x as u32, y as u32, Rgb([255, 200, 0]));
    }
}
