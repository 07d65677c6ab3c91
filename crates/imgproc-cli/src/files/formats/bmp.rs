//! BMP input.

use std::io::Cursor;

use anyhow::Result;
use image::codecs::bmp::BmpDecoder;

use super::decoder::decode_image;
use crate::files::image::{ColorModel, Image, Palette};
use crate::files::samples::map_pixels;

/// With `keeps_indices`, a file with a color palette is decoded to its indices.
pub fn decode_bmp(bytes: &[u8], keeps_indices: bool) -> Result<Image> {
    let mut decoder = BmpDecoder::new(Cursor::new(bytes))?;
    let Some(palette) = decoder.get_palette().map(<[_]>::to_vec) else {
        return decode_image(decoder);
    };
    // BMP stores grayscale as a palette of gray entries.
    if palette.iter().all(|&[red, green, blue]| red == green && green == blue) {
        let image = decode_image(decoder)?;
        let samples = map_pixels(&image.samples, |[gray, _, _]| [gray])?;
        return Ok(Image { samples, color: ColorModel::Gray, ..image });
    }
    // The decoder returns correct indices only for 8 bits for each pixel without compression.
    if keeps_indices && bytes.get(28..34) == Some(&[8, 0, 0, 0, 0, 0]) {
        decoder.set_indexed_color(true);
        let color = ColorModel::Indexed(Palette { colors: palette.concat(), alphas: None });
        return Ok(Image { color, ..decode_image(decoder)? });
    }
    decode_image(decoder)
}
