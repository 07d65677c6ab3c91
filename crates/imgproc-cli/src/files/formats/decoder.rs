//! The adapter for the decoders of the `image` crate.

use anyhow::Result;
use burn::tensor::DType;
use image::ImageDecoder;

use crate::files::data::create_data;
use crate::files::image::{ColorModel, Image, validate_image_size};

/// Returns the `[height, width]` in the header, unless it is too large.
pub fn get_validated_size(decoder: &impl ImageDecoder) -> Result<[usize; 2]> {
    let (width, height) = decoder.dimensions();
    let size = [height as usize, width as usize];
    validate_image_size(size).map(|()| size)
}

/// Decodes the pixels, which have 8 or 16 bits for each sample, and the ICC profile.
pub fn decode_image(mut decoder: impl ImageDecoder) -> Result<Image> {
    let ([height, width], color_type) = (get_validated_size(&decoder)?, decoder.color_type());
    let channel_count = color_type.channel_count();
    let dtype = if color_type.bytes_per_pixel() == channel_count { DType::U8 } else { DType::U16 };
    let icc_profile = decoder.icc_profile()?;
    let shape = [height, width, channel_count.into()];
    let samples = create_data(&shape, dtype, |output| Ok(decoder.read_image(output)?))?;
    let mut image = Image::new(samples, ColorModel::from_channel_count(channel_count.into()));
    image.metadata.icc_profile = icc_profile;
    Ok(image)
}
