//! Takes a text detector's probability map to a recognizer's batch of text lines, on the device:
//! `cargo run --release --example ocr -- PAGE PROBABILITY_MAP OUT.png`
//!
//! `tests/fixtures/ocr` has a page and its map. OUT.png shows the crops.

mod lines;

use burn::prelude::*;
use burn_imgproc::Frames;
use image::RgbImage;

const MAX_LINE_COUNT: usize = 64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [page_path, map_path, output_path] = &arguments[..] else {
        return Err("usage: ocr PAGE PROBABILITY_MAP OUT.png".into());
    };
    let (page, map) = (image::open(page_path)?.into_rgb8(), image::open(map_path)?.to_luma32f());
    if page.dimensions() != map.dimensions() {
        return Err("PAGE and PROBABILITY_MAP must have the same size".into());
    }

    let (_, device) = &burn_imgproc_workspace::find_fastest_device();
    let size @ [height, width] = [page.height() as usize, page.width() as usize];
    let pages = Frames::upload([(page.as_raw(), size)], device)?;
    let probabilities =
        Tensor::from_data(TensorData::new(map.into_raw(), [1, 1, height, width]), device);
    let lines = lines::extract_lines(pages, probabilities, MAX_LINE_COUNT)?;

    let line_count = MAX_LINE_COUNT.min(lines.counts.into_scalar::<i32>() as usize);
    if line_count == 0 {
        return Err("PROBABILITY_MAP has no text lines".into());
    }
    let boxes = lines.boxes.into_data().try_into_vec::<f32>()?;
    for [x, y, width, height, angle] in &boxes.as_chunks::<5>().0[..line_count] {
        println!("center {x:.1},{y:.1}  size {width:.1}x{height:.1}  angle {angle:.1}");
    }
    let crops = lines.crops.narrow(0, 0, line_count).permute([0, 2, 3, 1]);
    let [_, crop_height, crop_width, _] = crops.dims();
    let pixels = ((crops + 1.0) * 127.5)
        .into_data()
        .iter::<f32>()
        .map(|value| value.round() as u8)
        .collect();
    let sheet = RgbImage::from_raw(crop_width as u32, (line_count * crop_height) as u32, pixels);
    Ok(sheet.expect("the crops fill the image").save(output_path)?)
}
