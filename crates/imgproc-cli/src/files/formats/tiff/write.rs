//! Writes an image or a stack as uncompressed TIFF, with one strip for each page.

use std::io::{Seek, Write};

use anyhow::Result;
use tiff::Directory;
use tiff::encoder::{DirectoryEncoder, Rational, TiffEncoder, TiffKind};
use tiff::tags::{
    CompressionMethod, ExtraSamples, PhotometricInterpretation as Photometric, PlanarConfiguration,
    SampleFormat, Tag, Type,
};

use super::stack::update_description;
use crate::files::calibration::{Calibration, NO_RESOLUTION_UNIT, UNKNOWN_AXIS};
use crate::files::image::{ColorModel, Image};

/// An upper bound on the size of a page's directory, without the values of copied tags.
const MAX_DIRECTORY_SIZE: usize = 4096;

/// Writes BigTIFF if the file would exceed the 32-bit offsets of classic TIFF.
pub fn write_tiff(image: &Image, file: impl Write + Seek) -> Result<()> {
    let page_count: usize = image.stack_shape().iter().product();
    let tags = image.metadata.annotations.tiff_tags.iter().flatten();
    let max_file_size = image.samples.as_bytes().len()
        + page_count * (MAX_DIRECTORY_SIZE + image.icc_profile().map_or(0, <[u8]>::len))
        + tags.map(|value| value.bytes.len()).sum::<usize>();
    match u32::try_from(max_file_size) {
        Ok(_) => write_pages(image, page_count, TiffEncoder::new(file)?),
        Err(_) => write_pages(image, page_count, TiffEncoder::new_big(file)?),
    }
}

fn write_pages<W: Write + Seek, K: TiffKind>(
    image: &Image,
    page_count: usize,
    mut encoder: TiffEncoder<W, K>,
) -> Result<()> {
    let bytes = image.samples.as_bytes();
    let (page_size, mut data_offset) = ((bytes.len() / page_count) as u64, 0);
    let calibration = select_calibration(image);
    for page_index in 0..page_count {
        let mut directory = encoder.image_directory()?;
        if page_index == 0 {
            // ImageJ reads only the first directory, and expects all pages to be contiguous.
            data_offset = directory.write_data(bytes)?;
            pad_to_word(&mut directory, bytes.len())?;
        }
        let offset = data_offset + page_index as u64 * page_size;
        directory.write_tag(Tag::StripOffsets, K::convert_offset(offset)?)?;
        directory.write_tag(Tag::StripByteCounts, K::convert_offset(page_size)?)?;
        write_format_tags(image, &mut directory)?;
        write_metadata_tags(image, &calibration, page_index, &mut directory)?;
        directory.finish()?;
    }
    Ok(())
}

/// Returns the calibration to write. A voxel size that no description of the input will hold is
/// written in ImageJ's convention.
fn select_calibration(image: &Image) -> Calibration {
    let mut calibration = image.metadata.calibration.clone();
    // A single image has no axes, and the axes of a tensor have no names.
    if !calibration.stack_axes.iter().map(|(_, len)| len).eq(image.stack_shape()) {
        calibration.stack_axes =
            image.stack_shape().iter().map(|&len| (UNKNOWN_AXIS, len)).collect();
    }
    let mut tags = image.metadata.annotations.tiff_tags.iter().flatten();
    let has_description = calibration.imagej_description.is_some()
        || tags.any(|value| value.tag == Tag::ImageDescription);
    if has_description || !matches!(image.color, ColorModel::Gray | ColorModel::Rgb) {
        return calibration;
    }
    calibration.to_imagej().unwrap_or(calibration)
}

fn write_format_tags<W: Write + Seek, K: TiffKind>(
    image: &Image,
    directory: &mut DirectoryEncoder<W, K>,
) -> Result<()> {
    let ([height, width], dtype) = (image.size(), image.samples.dtype());
    let channel_count = image.color.channel_count();
    let sample_format = match dtype {
        _ if dtype.is_float() => SampleFormat::IEEEFP,
        _ if dtype.is_uint() => SampleFormat::Uint,
        _ => SampleFormat::Int,
    };
    let (photometric, color_count) =
        if image.color.is_rgb() { (Photometric::RGB, 3) } else { (Photometric::BlackIsZero, 1) };
    directory.write_tag(Tag::ImageWidth, width as u32)?;
    directory.write_tag(Tag::ImageLength, height as u32)?;
    directory.write_tag(Tag::RowsPerStrip, height as u32)?;
    directory.write_tag(Tag::Compression, CompressionMethod::None)?;
    directory.write_tag(Tag::PlanarConfiguration, PlanarConfiguration::Chunky)?;
    directory.write_tag(Tag::PhotometricInterpretation, photometric)?;
    directory.write_tag(Tag::SamplesPerPixel, channel_count as u16)?;
    directory.write_tag(Tag::BitsPerSample, &vec![8 * dtype.size() as u16; channel_count][..])?;
    directory.write_tag(Tag::SampleFormat, &vec![sample_format.to_u16(); channel_count][..])?;
    if channel_count > color_count {
        let extra_sample = match image.color.has_alpha() {
            true => ExtraSamples::UnassociatedAlpha,
            false => ExtraSamples::Unspecified,
        };
        let extra_samples = vec![extra_sample.to_u16(); channel_count - color_count];
        directory.write_tag(Tag::ExtraSamples, &extra_samples[..])?;
    }
    Ok(())
}

fn write_metadata_tags<W: Write + Seek, K: TiffKind>(
    image: &Image,
    calibration: &Calibration,
    page_index: usize,
    directory: &mut DirectoryEncoder<W, K>,
) -> Result<()> {
    let (resolution, unit) = calibration.resolution.unwrap_or(([1.0; 2], NO_RESOLUTION_UNIT));
    directory.write_tag(Tag::YResolution, approximate_rational(resolution[0]))?;
    directory.write_tag(Tag::XResolution, approximate_rational(resolution[1]))?;
    directory.write_tag(Tag::ResolutionUnit, unit)?;
    if let Some(profile) = image.icc_profile() {
        write_raw_tag(directory, Tag::IccProfile, Type::UNDEFINED, profile)?;
    }

    let imagej_description = calibration.imagej_description.as_ref().map(|text| text.to_bytes());
    let mut description = imagej_description.as_deref();
    for value in image.metadata.annotations.tiff_tags.get(page_index).into_iter().flatten() {
        if page_index == 0 && value.tag == Tag::ImageDescription {
            description.get_or_insert(&value.bytes);
        } else {
            write_raw_tag(directory, value.tag, value.field_type, &value.bytes)?;
        }
    }
    if page_index == 0 && (description.is_some() || !image.stack_shape().is_empty()) {
        let mut shape = image.samples.shape().to_vec();
        let is_gray = shape.pop_if(|channel_count| *channel_count == 1).is_some();
        let names: String = calibration.stack_axes.iter().map(|&(name, _)| name).collect();
        let axis_names = (!names.is_empty() && !names.contains(UNKNOWN_AXIS))
            .then(|| names + if is_gray { "YX" } else { "YXS" });
        let description = update_description(description, &shape, axis_names);
        write_raw_tag(directory, Tag::ImageDescription, Type::ASCII, &description)?;
    }
    Ok(())
}

fn write_raw_tag<W: Write + Seek, K: TiffKind>(
    directory: &mut DirectoryEncoder<W, K>,
    tag: Tag,
    field_type: Type,
    bytes: &[u8],
) -> Result<()> {
    let entry = directory.write_entry_bytes(field_type, bytes)?;
    directory.extend_from(&Directory::from_iter([(tag, entry)]));
    // A value that fits in an offset is stored in its entry.
    if bytes.len() > size_of::<K::OffsetType>() {
        pad_to_word(directory, bytes.len())?;
    }
    Ok(())
}

/// Restores the even offset that TIFF requires, after `byte_count` bytes were written.
fn pad_to_word<W: Write + Seek, K: TiffKind>(
    directory: &mut DirectoryEncoder<W, K>,
    byte_count: usize,
) -> Result<()> {
    if !byte_count.is_multiple_of(2) {
        directory.write_data(0u8)?;
    }
    Ok(())
}

/// The denominator is the largest power of ten for which both terms fit in 32 bits.
fn approximate_rational(value: f64) -> Rational {
    let denominator = 10u32.pow((f64::from(u32::MAX) / value.max(1.0)).log10() as u32);
    Rational { n: (value * f64::from(denominator)).round() as u32, d: denominator }
}
