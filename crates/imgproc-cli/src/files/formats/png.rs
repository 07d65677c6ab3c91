//! PNG input and output. The `png` crate is used directly, because `image` hides palettes and the
//! chunks after the pixels.

use std::borrow::Cow;
use std::io::{Cursor, Write};

use anyhow::{Result, ensure};
use burn::tensor::DType;
use png::{BitDepth, ColorType, Compression, Decoder, Encoder, Info, Limits, Transformations};

use crate::files::data::create_data;
use crate::files::exif::apply_exif;
use crate::files::image::{ColorModel, Image, Palette, validate_image_size};
use crate::files::samples::unpack_samples;
use crate::memory::{allocate_zeroed, check_available_memory};

/// The limit on the decoder's own buffers, which hold rows and decompressed metadata chunks.
const MAX_DECODER_BYTES: usize = 1 << 30;

/// With `keeps_indices`, a file with a palette is decoded to its indices.
pub fn decode_png(bytes: &[u8], keeps_indices: bool) -> Result<Image> {
    let limits = Limits { bytes: MAX_DECODER_BYTES };
    let mut decoder = Decoder::new_with_limits(Cursor::new(bytes), limits);
    let header = decoder.read_header_info()?;
    let size @ [height, width] = [header.height as usize, header.width as usize];
    validate_image_size(size)?;
    let has_palette = header.color_type == ColorType::Indexed;
    if !(has_palette && keeps_indices) {
        decoder.set_transformations(Transformations::EXPAND);
    }
    let mut reader = decoder.read_info()?;
    // Without a frame control chunk, the default image is not one of the animation's frames.
    let Info { animation_control, frame_control, .. } = reader.info();
    ensure!(
        animation_control.is_none_or(|control| control.num_frames == 1 && frame_control.is_some()),
        "animated PNG is not supported; extract its frames, or convert it to a TIFF stack"
    );

    let (color_type, bit_depth) = reader.output_color_type();
    let dtype = if bit_depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    let samples = create_data(&[height, width, color_type.samples()], dtype, |output| {
        let bit_depth = bit_depth as usize;
        if bit_depth >= 8 {
            reader.next_frame(output)?;
            convert_byte_order(output, dtype);
            return Ok(());
        }
        let row_size = (width * bit_depth).div_ceil(8);
        let mut packed = allocate_zeroed(height * row_size)?;
        reader.next_frame(&mut packed)?;
        for (row, packed_row) in output.chunks_mut(width).zip(packed.chunks(row_size)) {
            let pairs = row.iter_mut().zip(unpack_samples(packed_row, bit_depth));
            pairs.for_each(|(sample, index)| *sample = index);
        }
        Ok(())
    })?;
    // This reads the chunks after the pixels. The image is complete even if they are damaged.
    let _ = reader.finish();

    let info = reader.info();
    let color = match (&info.palette, color_type) {
        (Some(colors), ColorType::Indexed) => ColorModel::Indexed(Palette {
            colors: colors.to_vec(),
            alphas: info.trns.as_deref().map(Into::into),
        }),
        _ => ColorModel::from_channel_count(color_type.samples()),
    };
    let mut image = Image::new(samples, color);
    image.metadata.icc_profile = info.icc_profile.as_deref().map(Into::into);
    image.metadata.annotations.png_info = Some(info.clone());
    image.metadata.annotations.unwritable_content = (has_palette && !keeps_indices)
        .then_some("palette indices, which only `resize --filter nearest` keeps")
        .or(info.coding_independent_code_points.map(|_| "cICP color space"));
    apply_exif(image, info.exif_metadata.as_deref())
}

/// Floats are written with 16 bits.
pub fn encode_png(image: Image, file: impl Write) -> Result<()> {
    let (dtype, bit_depth) = match image.samples.dtype() {
        DType::U8 => (DType::U8, BitDepth::Eight),
        _ => (DType::U16, BitDepth::Sixteen),
    };
    let image = image.quantize(dtype)?;
    let [height, width] = image.size();
    let mut info = Info::with_size(width as u32, height as u32);
    info.bit_depth = bit_depth;
    info.color_type = match &image.color {
        ColorModel::Indexed(Palette { colors, alphas }) => {
            info.palette = Some(colors.into());
            info.trns = alphas.as_ref().map(Into::into);
            ColorType::Indexed
        }
        ColorModel::Gray => ColorType::Grayscale,
        ColorModel::GrayAlpha => ColorType::GrayscaleAlpha,
        ColorModel::Rgb => ColorType::Rgb,
        _ => ColorType::Rgba,
    };
    info.icc_profile = image.icc_profile().map(Into::into);
    info.exif_metadata = image.metadata.annotations.exif.as_ref().map(Into::into);
    if let Some(source) = image.metadata.annotations.png_info.clone() {
        info.pixel_dims = source.pixel_dims;
        // The encoder omits the profile if there is an sRGB chunk.
        info.srgb = source.srgb.filter(|_| info.icc_profile.is_none());
        info.source_gamma = source.gama_chunk;
        info.source_chromaticities = source.chrm_chunk;
        info.uncompressed_latin1_text = source.uncompressed_latin1_text;
        info.compressed_latin1_text = source.compressed_latin1_text;
        info.utf8_text = source.utf8_text;
    }

    let mut bytes = Cow::from(image.samples.as_bytes());
    // The big-endian copy, and the compressed stream, which the encoder holds in memory.
    check_available_memory(2 * bytes.len())?;
    if dtype == DType::U16 {
        convert_byte_order(bytes.to_mut(), dtype);
    }
    let mut encoder = Encoder::with_info(file, info)?;
    encoder.set_compression(Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&bytes)?;
    Ok(writer.finish()?)
}

/// Converts samples between PNG's big-endian order and the native one.
fn convert_byte_order(bytes: &mut [u8], dtype: DType) {
    if dtype == DType::U16 {
        for sample in bytes.as_chunks_mut().0 {
            *sample = u16::from_be_bytes(*sample).to_ne_bytes();
        }
    }
}
