//! GIF input.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use burn::tensor::DType;
use image::codecs::gif::GifDecoder;

use super::decoder::decode_image;
use crate::files::data::create_data;
use crate::files::image::{ColorModel, Image, Palette, validate_image_size};

/// Decodes to RGB, to RGBA if the file has transparency, or with `keeps_indices` to its indices.
pub fn decode_gif(bytes: &[u8], keeps_indices: bool) -> Result<Image> {
    let mut decoder = gif::Decoder::new(bytes)?;
    let screen_size = [decoder.height(), decoder.width()].map(usize::from);
    let frame = decoder.next_frame_info()?.context("the GIF has no frames")?;
    let size @ [height, width] = [frame.height, frame.width].map(usize::from);
    let fills_screen = size == screen_size && [frame.left, frame.top] == [0, 0];
    let transparent_index = frame.transparent.map(usize::from);
    validate_image_size(size)?;
    let colors = decoder.palette()?.to_vec();
    let indices =
        create_data(
            &[height, width, 1],
            DType::U8,
            |output| Ok(decoder.read_into_buffer(output)?),
        )?;
    // An error here is a missing trailer after a complete frame.
    ensure!(
        !matches!(decoder.next_frame_info(), Ok(Some(_))),
        "animated GIF is not supported; extract its frames, or convert it to a TIFF stack"
    );

    if keeps_indices && fills_screen {
        let alphas = (transparent_index.filter(|index| 3 * index < colors.len()))
            .map(|index| [vec![u8::MAX; index], vec![0]].concat());
        return Ok(Image::new(indices, ColorModel::Indexed(Palette { colors, alphas })));
    }
    let image = decode_image(GifDecoder::new(Cursor::new(bytes))?)?;
    let is_opaque = fills_screen && transparent_index.is_none();
    if is_opaque { image.composite_over_white() } else { Ok(image) }
}
