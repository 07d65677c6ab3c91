//! JPEG input and output. `zune-jpeg` is used directly, because `image` fills the missing part of a
//! damaged file with gray and reports no error.

use std::io::{Cursor, Write};

use anyhow::{Context, Result};
use burn::tensor::DType;
use image::codecs::jpeg::JpegEncoder;
use image::{ExtendedColorType, ImageEncoder};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::files::data::create_data;
use crate::files::exif::{EXIF_PREFIX, apply_exif};
use crate::files::image::{ColorModel, Image, validate_image_size};
use crate::memory::check_available_memory;

pub const MAX_SIDE: usize = 65_535;

/// High enough to preserve the sharpness of a resize. The encoder's default is 75.
const QUALITY: u8 = 95;

const START_OF_IMAGE: [u8; 2] = [0xff, 0xd8];
const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
const START_OF_SCAN: u8 = 0xda;
/// JFIF, which has the resolution.
const APP0: u8 = 0xe0;
/// EXIF and XMP.
const APP1: u8 = 0xe1;
/// The ICC profile, and the index of a multi-picture file.
const APP2: u8 = 0xe2;
/// Adobe's color transform, which describes the encoded data.
const APP14: u8 = 0xee;
const APP15: u8 = 0xef;
const COMMENT: u8 = 0xfe;

pub fn decode_jpeg(mut bytes: Vec<u8>) -> Result<Image> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    // Cameras leave padding between segments, so only the pixel data is decoded in strict mode.
    fn decode_headers(bytes: &[u8], options: DecoderOptions) -> Result<JpegDecoder<Cursor<&[u8]>>> {
        let options = options.set_strict_mode(false);
        let mut decoder = JpegDecoder::new_with_options(Cursor::new(bytes), options);
        decoder.decode_headers().context("its JPEG header is invalid or truncated")?;
        Ok(decoder)
    }
    let has_several_scans =
        decode_headers(&bytes, options)?.buffers_all_coefficients() == Some(true);
    let last_nonzero_index = bytes.iter().rposition(|&byte| byte != 0).unwrap_or_default();
    let has_trailer = !bytes[..=last_nonzero_index].ends_with(&END_OF_IMAGE);
    // A single scan that lacks only its end marker is complete, and strict mode detects any missing
    // block. With several scans, only the end marker shows that no scan is missing.
    if has_trailer && !has_several_scans {
        bytes.extend(END_OF_IMAGE);
    }

    let mut decoder = decode_headers(&bytes, options)?;
    let (width, height) = decoder.dimensions().context("its JPEG header has no size")?;
    validate_image_size([height, width])?;
    let stored_channel_count = decoder.input_colorspace().map_or(3, |space| space.num_components());
    let (color, color_space) = match stored_channel_count {
        1 => (ColorModel::Gray, ColorSpace::Luma),
        _ => (ColorModel::Rgb, ColorSpace::RGB),
    };
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(color_space));
    let samples = create_data(&[height, width, color.channel_count()], DType::U8, |output| {
        if has_several_scans {
            check_available_memory(height * width * stored_channel_count * size_of::<i16>())?;
        }
        decoder.decode_into(output).context("its JPEG data is corrupt or truncated")
    })?;

    let mut image = Image::new(samples, color);
    image.metadata.icc_profile = decoder.icc_profile();
    let annotations = &mut image.metadata.annotations;
    annotations.unwritable_content = (stored_channel_count == 4)
        .then_some("CMYK channels")
        .or(has_trailer.then_some("data after the image, such as a motion photo's video"));
    for (marker, payload) in iterate_segments(&bytes) {
        match marker {
            APP1 if payload.starts_with(EXIF_PREFIX) => {}
            APP2 if payload.starts_with(b"MPF\0") => {
                annotations.unwritable_content = Some("additional images (MPF)");
            }
            APP2 | APP14 => {}
            APP0..=APP15 | COMMENT => annotations.jpeg_segments.push((marker, payload.into())),
            _ => {}
        }
    }
    apply_exif(image, decoder.exif().map(Vec::as_slice))
}

/// Iterates over the marker and the payload of each segment before the first scan.
fn iterate_segments(bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut remaining = &bytes[START_OF_IMAGE.len()..];
    std::iter::from_fn(move || {
        let start = remaining.windows(2).position(|pair| matches!(pair, [0xff, 0x01..=0xfe]))?;
        let (&[_, marker, high, low], rest) = remaining[start..].split_first_chunk()?;
        let payload;
        (payload, remaining) =
            rest.split_at_checked(usize::from(u16::from_be_bytes([high, low])).checked_sub(2)?)?;
        (marker != START_OF_SCAN).then_some((marker, payload))
    })
}

pub fn encode_jpeg(image: Image, mut file: impl Write) -> Result<()> {
    let image = image.composite_over_white()?.quantize(DType::U8)?;
    let ([height, width], samples) = (image.size(), image.samples.as_bytes());
    check_available_memory(samples.len())?;
    let mut encoded = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut encoded, QUALITY);
    if let Some(profile) = image.icc_profile() {
        encoder.set_icc_profile(profile.into())?;
    }
    let color_type =
        if image.color.is_rgb() { ExtendedColorType::Rgb8 } else { ExtendedColorType::L8 };
    encoder.write_image(samples, width as u32, height as u32, color_type)?;

    // The encoder cannot write arbitrary segments, so they are inserted after its JFIF segment.
    let (_, default_jfif) = iterate_segments(&encoded).next().context("no JFIF segment")?;
    let annotations = &image.metadata.annotations;
    let (jfif, others): (Vec<_>, Vec<_>) =
        annotations.jpeg_segments.iter().cloned().partition(|(marker, _)| *marker == APP0);
    let jfif = if jfif.is_empty() { vec![(APP0, default_jfif.into())] } else { jfif };
    let exif = annotations.exif.as_ref().map(|block| (APP1, [EXIF_PREFIX, block].concat()));
    file.write_all(&START_OF_IMAGE)?;
    for (marker, payload) in jfif.into_iter().chain(exif).chain(others) {
        let length = u16::try_from(payload.len() + 2).context("its EXIF block exceeds 64 KiB")?;
        file.write_all(&[&[0xff, marker], &length.to_be_bytes(), &payload[..]].concat())?;
    }
    // The marker and the length of the JFIF segment take four bytes.
    Ok(file.write_all(&encoded[START_OF_IMAGE.len() + 4 + default_jfif.len()..])?)
}
