//! Reads the pages of a TIFF file as one image or stack.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, TensorData};
use tiff::decoder::Limits;
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation as Photometric, Tag};

use super::page::{PageFormat, get_compression};
use super::stack::{Convention, StackDescription};
use super::tags::{
    Decoder, METAMORPH_PLANES, REFERENCE_BLACK_WHITE, YCBCR_COEFFICIENTS, collect_annotations,
    read_rationals, read_tag,
};
use crate::files::calibration::UNKNOWN_AXIS;
use crate::files::data::create_data;
use crate::files::exif::UPRIGHT;
use crate::files::image::{ColorModel, Image};
use crate::files::metadata::Metadata;
use crate::files::samples::{apply_orientation, get_white_level, is_transposed, map_pixels};

/// The limit on the decoded size of all pages, against decompression bombs. It equals the largest
/// single image in f32 RGBA. A larger file can decode to its own size.
const MAX_DECODED_BYTES: u64 = 4 << 30;

pub fn read_tiff(path: &Path) -> Result<Image> {
    let file_size = path.metadata()?.len();
    let page_indices = find_pages(&mut open_decoder(path)?)?;
    let page_count = page_indices.len();

    let mut decoder = open_decoder(path)?;
    (0..page_indices[0]).try_for_each(|_| decoder.next_image())?;
    let format = PageFormat::read(&mut decoder)?;
    let decoded_size = (format.byte_count() as u64).saturating_mul(page_count as u64);
    ensure!(
        decoded_size <= MAX_DECODED_BYTES.max(file_size),
        "its {page_count} pages decode to {decoded_size} bytes; the limit is 4 GiB"
    );
    let mut metadata = Metadata::default();
    metadata.calibration.resolution = read_resolution(&mut decoder, format.orientation);
    read_stack_description(&mut decoder, &format, page_count, file_size, &mut metadata)?;
    let stack_shape: Vec<_> = metadata.calibration.stack_axes.iter().map(|&(_, len)| len).collect();
    let ycbcr = YcbcrConversion::read(&mut decoder)?;
    metadata.icc_profile = read_tag(&mut decoder, Tag::IccProfile)?.map(|value| value.bytes);

    let shape = [&stack_shape[..], &format.size, &[format.channel_count]].concat();
    let samples = create_data(&shape, format.dtype, |output| {
        let (mut current_index, mut remaining_tag_bytes) = (page_indices[0], 2 * file_size);
        for (&index, page) in page_indices.iter().zip(output.chunks_mut(format.byte_count())) {
            (current_index..index).try_for_each(|_| decoder.next_image())?;
            current_index = index;
            let page_format = PageFormat::read(&mut decoder)?;
            ensure!(
                page_format == format,
                "a TIFF whose pages differ is not supported: page {} is {format}, but page {} is \
                 {page_format}",
                page_indices[0] + 1,
                index + 1
            );
            format.read_pixels(&mut decoder, file_size, page)?;
            collect_annotations(&mut decoder, &mut metadata.annotations, &mut remaining_tag_bytes);
        }
        Ok(())
    })?;

    let annotations = &mut metadata.annotations;
    annotations.unwritable_content = (annotations.unwritable_content)
        .or((format.photometric == Photometric::CMYK).then_some("CMYK channels"))
        .or(annotations.size_dependent_content.filter(|_| format.orientation != UPRIGHT));
    let (samples, color) = convert_color(samples, &format, &ycbcr)?;
    Ok(Image { samples: apply_orientation(samples, format.orientation)?, color, metadata })
}

fn open_decoder(path: &Path) -> Result<Decoder> {
    let mut limits = Limits::default();
    // The default rejects strips above 128 MiB. A strip is streamed, so this allocates nothing.
    limits.intermediate_buffer_size = usize::MAX;
    Ok(Decoder::new(BufReader::new(File::open(path)?))?.with_limits(limits))
}

/// Returns the indices of the pages that are not thumbnails or pyramid levels: at least one.
fn find_pages(decoder: &mut Decoder) -> Result<Vec<usize>> {
    let has_sub_images = decoder.image_ifd().find_entry(Tag::SubIfd).is_some();
    let mut indices = Vec::new();
    for index in 0.. {
        let flags: Option<u32> = decoder.find_tag_unsigned(Tag::NewSubfileType)?;
        let is_reduced = flags.is_some_and(|flags| flags & 1 != 0)
            || decoder.find_tag_unsigned(Tag::SubfileType)? == Some(2u32);
        if !is_reduced {
            indices.push(index);
        }
        if !decoder.more_images() {
            break;
        }
        decoder.next_image().with_context(|| format!("page {} is invalid", index + 2))?;
    }
    if indices.is_empty() {
        ensure!(
            !has_sub_images,
            "TIFF with its image in a SubIFD (DNG, camera raw) is not supported"
        );
        // A pyramid level that was saved as a file of its own keeps its flag.
        indices.push(0);
    }
    Ok(indices)
}

/// Sets the axes over the pages and the voxel size in `metadata`, from the first page's description.
fn read_stack_description(
    decoder: &mut Decoder,
    format: &PageFormat,
    page_count: usize,
    file_size: u64,
    metadata: &mut Metadata,
) -> Result<()> {
    let metamorph_planes = decoder.image_ifd().find_entry(METAMORPH_PLANES);
    ensure!(
        metamorph_planes.is_none_or(|entry| entry.count() <= page_count as u64),
        "MetaMorph STK stacks are not supported"
    );
    let calibration = &mut metadata.calibration;
    calibration.stack_axes.extend((page_count > 1).then_some((UNKNOWN_AXIS, page_count)));
    let text = read_tag(decoder, Tag::ImageDescription)?.map_or_default(|value| value.bytes);
    let Some(description) = StackDescription::parse(&text, format.size, format.channel_count)
    else {
        return Ok(());
    };
    if matches!(description.convention, Convention::Ome(_)) {
        let content = Some("OME-XML metadata");
        metadata.annotations.size_dependent_content = content;
        metadata.annotations.dtype_dependent_content = content;
    }
    let declared_count = description.page_count();
    if declared_count != page_count {
        // If the file is too small for the declared images, the description is from another file.
        ensure!(
            declared_count < page_count
                || declared_count as u64 > file_size / format.byte_count() as u64,
            "it has {declared_count} images but {page_count} TIFF pages; this contiguous layout, \
             which ImageJ uses above 4 GiB, is not supported, so save it as BigTIFF"
        );
        return Ok(());
    }
    calibration.voxel_size =
        description.get_voxel_size(calibration.resolution.map(|(resolution, _)| resolution));
    calibration.stack_axes = description.axes;
    if let Convention::ImageJ(imagej_description) = description.convention {
        calibration.imagej_description = Some(imagej_description);
    }
    Ok(())
}

fn read_resolution(decoder: &mut Decoder, orientation: u32) -> Option<([f64; 2], u16)> {
    const INCH: u16 = 2;
    let [x] = read_rationals(decoder, Tag::XResolution)?;
    let [y] = read_rationals(decoder, Tag::YResolution)?;
    let unit = decoder.find_tag_unsigned(Tag::ResolutionUnit).ok()?.unwrap_or(INCH);
    Some((if is_transposed(orientation) { [x, y] } else { [y, x] }, unit))
}

/// Converts CMYK and YCbCr to RGB, and premultiplied alpha to straight alpha.
fn convert_color(
    samples: TensorData,
    format: &PageFormat,
    ycbcr: &YcbcrConversion,
) -> Result<(TensorData, ColorModel)> {
    let white = f64::from(get_white_level(format.dtype));
    let unpremultiply =
        |value: f64, alpha: f64| if alpha > 0.0 { value * white / alpha } else { 0.0 };
    let convert_ink = |ink: f64, black: f64| (white - ink) * (white - black) / white;
    let is_premultiplied = format.extra_sample == Some(ExtraSamples::AssociatedAlpha);
    // The alpha of other data types has no defined range, so it is only another band.
    let has_alpha = matches!(format.dtype, DType::U8 | DType::U16 | DType::F32)
        && format.extra_sample != Some(ExtraSamples::Unspecified);
    let has_gray_alpha = has_alpha && format.extra_sample.is_some();

    let converted = match (format.photometric, format.channel_count, is_premultiplied) {
        (Photometric::YCbCr, ..) => map_pixels(&samples, |pixel| ycbcr.convert_pixel(pixel))?,
        (Photometric::CMYK, 4, _) => map_pixels(&samples, |[inks @ .., black]: [f64; 4]| {
            inks.map(|ink| convert_ink(ink, black))
        })?,
        (Photometric::CMYK, ..) => {
            map_pixels(&samples, |[cyan, magenta, yellow, black, alpha]| {
                let [cyan, magenta, yellow, black] = [cyan, magenta, yellow, black]
                    .map(|ink| if is_premultiplied { unpremultiply(ink, alpha) } else { ink });
                let [red, green, blue] = [cyan, magenta, yellow].map(|ink| convert_ink(ink, black));
                [red, green, blue, alpha]
            })?
        }
        (Photometric::RGB, 4, true) => map_pixels(&samples, |[rgb @ .., alpha]: [f64; 4]| {
            let [red, green, blue] = rgb.map(|value| unpremultiply(value, alpha));
            [red, green, blue, alpha]
        })?,
        (_, 2, true) => map_pixels(&samples, |[gray, alpha]| [unpremultiply(gray, alpha), alpha])?,
        (Photometric::RGB, 3, _) | (_, 1, _) => samples,
        (Photometric::RGB, 4, _) if has_alpha => samples,
        (_, 2, _) if has_gray_alpha => samples,
        (_, channel_count, _) => return Ok((samples, ColorModel::Multiband(channel_count))),
    };
    let color = ColorModel::from_channel_count(converted.shape()[converted.rank() - 1]);
    Ok((converted, color))
}

/// The parameters of section 21 of the TIFF 6.0 specification.
struct YcbcrConversion {
    /// The weights of red, green and blue in the luma.
    luma_weights: [f64; 3],
    /// The sample values of zero and of the maximum, for each of Y, Cb and Cr.
    reference_ranges: [f64; 6],
}

impl YcbcrConversion {
    /// Full-range BT.601, which is the default and which JPEG always uses.
    const JFIF: Self = Self {
        luma_weights: [0.299, 0.587, 0.114],
        reference_ranges: [0.0, 255.0, 128.0, 255.0, 128.0, 255.0],
    };

    fn read(decoder: &mut Decoder) -> Result<Self> {
        if get_compression(decoder)? == CompressionMethod::ModernJPEG {
            return Ok(Self::JFIF);
        }
        Ok(Self {
            luma_weights: read_rationals(decoder, YCBCR_COEFFICIENTS)
                .unwrap_or(Self::JFIF.luma_weights),
            reference_ranges: read_rationals(decoder, REFERENCE_BLACK_WHITE)
                .unwrap_or(Self::JFIF.reference_ranges),
        })
    }

    fn convert_pixel(&self, pixel: [f64; 3]) -> [f64; 3] {
        let [luma, cb, cr] = [(0, 255.0), (1, 127.0), (2, 127.0)].map(|(index, maximum)| {
            let [zero, full] = self.reference_ranges.as_chunks().0[index];
            (pixel[index] - zero) * maximum / (full - zero)
        });
        let [red_weight, green_weight, blue_weight] = self.luma_weights;
        let red = luma + cr * (2.0 - 2.0 * red_weight);
        let blue = luma + cb * (2.0 - 2.0 * blue_weight);
        [red, (luma - red_weight * red - blue_weight * blue) / green_weight, blue]
    }
}
