//! WebP input and lossless output.

use std::io::{Cursor, Write};

use anyhow::{Result, ensure};
use burn::tensor::DType;
use image::codecs::webp::{WebPDecoder, WebPEncoder};
use image::{AnimationDecoder, ExtendedColorType, ImageDecoder, ImageEncoder};

use super::decoder::{decode_image, get_validated_size};
use crate::files::exif::apply_exif;
use crate::files::image::{ColorModel, Image};
use crate::memory::check_available_memory;

pub const MAX_SIDE: usize = 16_384;

/// The codec's working memory for each pixel: two RGBA buffers.
const SCRATCH_BYTES_PER_PIXEL: usize = 8;

pub fn decode_webp(bytes: &[u8]) -> Result<Image> {
    let mut decoder = WebPDecoder::new(Cursor::new(bytes))?;
    let [height, width] = get_validated_size(&decoder)?;
    check_available_memory(height * width * SCRATCH_BYTES_PER_PIXEL)?;
    ensure!(
        !decoder.has_animation()
            || WebPDecoder::new(Cursor::new(bytes))?.into_frames().nth(1).is_none(),
        "animated WebP is not supported; extract its frames, or convert it to a TIFF stack"
    );
    let (exif, xmp) = (decoder.exif_metadata()?, decoder.xmp_metadata()?);
    let mut image = decode_image(decoder)?;
    image.metadata.annotations.unwritable_content = xmp.map(|_| "XMP metadata");
    apply_exif(image, exif.as_deref())
}

pub fn encode_webp(image: Image, file: impl Write) -> Result<()> {
    let image = image.quantize(DType::U8)?;
    let [height, width] = image.size();
    check_available_memory(height * width * SCRATCH_BYTES_PER_PIXEL)?;
    let mut encoder = WebPEncoder::new_lossless(file);
    // WebP stores grayscale as RGB, to which a gray profile does not apply.
    if let Some(profile) = image.icc_profile().filter(|_| image.color.is_rgb()) {
        encoder.set_icc_profile(profile.into())?;
    }
    if let Some(exif) = &image.metadata.annotations.exif {
        encoder.set_exif_metadata(exif.clone())?;
    }
    let color_type = match image.color {
        ColorModel::Gray => ExtendedColorType::L8,
        ColorModel::GrayAlpha => ExtendedColorType::La8,
        ColorModel::Rgb => ExtendedColorType::Rgb8,
        _ => ExtendedColorType::Rgba8,
    };
    Ok(encoder.write_image(image.samples.as_bytes(), width as u32, height as u32, color_type)?)
}
