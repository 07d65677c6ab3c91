//! The pixel format and the pixels of one TIFF page.

use std::fmt::{self, Display};

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::DType;
use tiff::decoder::{ChunkType, DecodingResult};
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation as Photometric, Tag};

use super::tags::Decoder;
use crate::files::exif::UPRIGHT;
use crate::files::image::validate_image_size;
use crate::files::samples::unpack_samples;
use crate::memory::allocate_zeroed;

/// The properties that all pages of a stack share.
#[derive(Clone, PartialEq)]
pub struct PageFormat {
    /// `[height, width]`, as stored.
    pub size: [usize; 2],
    pub channel_count: usize,
    /// Samples of fewer than 8 bits are scaled to u8.
    pub dtype: DType,
    bit_depth: usize,
    pub photometric: Photometric,
    /// The meaning of the first sample after the color samples.
    pub extra_sample: Option<ExtraSamples>,
    pub orientation: u32,
}

impl Display for PageFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { size: [height, width], channel_count, photometric, orientation, .. } = self;
        let dtype = self.dtype.name();
        write!(f, "{width}x{height}, {channel_count} x {dtype}, {photometric:?}")?;
        if *orientation == UPRIGHT { Ok(()) } else { write!(f, ", orientation {orientation}") }
    }
}

/// Returns the first value of an integer tag.
fn find_value(decoder: &mut Decoder, tag: Tag) -> Result<Option<u16>> {
    Ok(decoder.find_tag_unsigned_vec(tag)?.and_then(|values| values.first().copied()))
}

pub fn get_compression(decoder: &mut Decoder) -> Result<CompressionMethod> {
    Ok(CompressionMethod::from_u16_exhaustive(find_value(decoder, Tag::Compression)?.unwrap_or(1)))
}

fn validate_compression(compression: CompressionMethod) -> Result<()> {
    use CompressionMethod::*;
    let name = match compression {
        None | LZW | Deflate | OldDeflate | PackBits | ModernJPEG | Fax4 => return Ok(()),
        Huffman | Fax3 => "CCITT Group 3",
        JPEG => "old-style JPEG",
        ZSTD => "Zstandard",
        WebP => "WebP",
        Unknown(33003 | 33005 | 34712) => "JPEG 2000",
        Unknown(34887) => "LERC",
        Unknown(34925) => "LZMA",
        Unknown(50002 | 52546) => "JPEG XL",
        _ => "unknown",
    };
    bail!("TIFF with {name} compression (Compression = {}) is not supported", compression.to_u16())
}

/// Maps the `SampleFormat` and `BitsPerSample` tags to a data type.
fn select_dtype(sample_format: u16, bit_depth: u16, channel_count: usize) -> Result<DType> {
    Ok(match (sample_format, bit_depth) {
        (1, 1 | 2 | 4) if channel_count == 1 => DType::U8,
        (1, 8) => DType::U8,
        (1, 16) => DType::U16,
        (1, 32) => DType::U32,
        (1, 64) => DType::U64,
        (2, 8) => DType::I8,
        (2, 16) => DType::I16,
        (2, 32) => DType::I32,
        (2, 64) => DType::I64,
        (3, 16) => DType::F16,
        (3, 32) => DType::F32,
        (3, 64) => DType::F64,
        (5 | 6, _) => bail!("TIFF with complex samples is not supported"),
        _ => bail!(
            "TIFF with {bit_depth}-bit samples of SampleFormat {sample_format} is not supported"
        ),
    })
}

impl PageFormat {
    /// Reads the format of the current page, and rejects those that the decoder would misread.
    pub fn read(decoder: &mut Decoder) -> Result<Self> {
        let (width, height) = decoder.dimensions()?;
        let size = [height as usize, width as usize];
        validate_image_size(size)?;
        validate_compression(get_compression(decoder)?)?;
        ensure!(
            find_value(decoder, Tag::FillOrder)? != Some(2),
            "TIFF with FillOrder 2 (least significant bit first) is not supported"
        );
        let channel_count = find_value(decoder, Tag::SamplesPerPixel)?.map_or(1, usize::from);
        let bit_depth = find_value(decoder, Tag::BitsPerSample)?.unwrap_or(1);
        let sample_format = find_value(decoder, Tag::SampleFormat)?.unwrap_or(1);
        let dtype = select_dtype(sample_format, bit_depth, channel_count)?;
        let photometric = find_value(decoder, Tag::PhotometricInterpretation)?
            .and_then(Photometric::from_u16)
            .context("the TIFF has no valid PhotometricInterpretation")?;
        match photometric {
            Photometric::BlackIsZero | Photometric::RGB | Photometric::CMYK => {}
            Photometric::WhiteIsZero if channel_count == 1 && dtype.is_uint() => {}
            Photometric::YCbCr if dtype == DType::U8 => {}
            Photometric::RGBPalette => {
                bail!("TIFF with a palette (indexed color) is not supported")
            }
            other => {
                bail!("{other:?} TIFF with {channel_count} x {} is not supported", dtype.name())
            }
        }
        // The decoder drops the samples that its color type does not include.
        ensure!(
            usize::from(decoder.colortype()?.num_samples()) == channel_count,
            "{photometric:?} TIFF with unspecified extra samples (ExtraSamples; {channel_count} \
             bands) is not supported"
        );
        Ok(Self {
            size,
            channel_count,
            dtype,
            bit_depth: bit_depth.into(),
            photometric,
            extra_sample: find_value(decoder, Tag::ExtraSamples)?.and_then(ExtraSamples::from_u16),
            orientation: find_value(decoder, Tag::Orientation)?.map_or(UPRIGHT, u32::from),
        })
    }

    /// The size of a decoded page in bytes.
    pub fn byte_count(&self) -> usize {
        self.size[0] * self.size[1] * self.channel_count * self.dtype.size()
    }

    /// Decodes the current page to interleaved samples in `output`.
    ///
    /// Each strip or tile is decoded separately, because the decoder's whole-image functions
    /// overrun their buffer on tiled planar pages.
    pub fn read_pixels(
        &self,
        decoder: &mut Decoder,
        file_size: u64,
        output: &mut [u8],
    ) -> Result<()> {
        let [height, width] = self.size;
        let chunk_count = validate_chunks(decoder, file_size)?;
        let is_planar = find_value(decoder, Tag::PlanarConfiguration)? == Some(2);
        let chunk_channel_count = if is_planar { 1 } else { self.channel_count };
        let (chunk_width, chunk_height) = decoder.chunk_dimensions();
        let (chunk_width, chunk_height) = (chunk_width as usize, chunk_height as usize);
        let column_count = width.div_ceil(chunk_width);
        let chunks_per_channel = column_count * height.div_ceil(chunk_height);
        let pixel_size = self.channel_count * self.dtype.size();
        let get_row_size =
            |width: usize| (width * chunk_channel_count * self.bit_depth).div_ceil(8);
        let row_stride = get_row_size(chunk_width);

        let mut buffer = DecodingResult::U8(Vec::new());
        for index in 0..chunk_count {
            let (data_width, data_height) = decoder.chunk_data_dimensions(index as u32);
            let chunk_size = row_stride * data_height as usize;
            match decoder.get_chunk_type() {
                ChunkType::Strip => {
                    buffer = DecodingResult::U8(allocate_zeroed(chunk_size)?);
                    decoder.read_chunk_bytes(index as u32, buffer.as_buffer(0).as_bytes_mut())
                }
                // With the stride of a full tile, an edge tile is decompressed in one read. The LZW
                // decoder can report a false end of data when it is read row by row.
                ChunkType::Tile => {
                    decoder.read_chunk_to_buffer(&mut buffer, index as u32, row_stride)
                }
            }
            .context("its TIFF data is corrupt, truncated or in an unsupported layout")?;
            let chunk = buffer.as_buffer(0);

            let (channel, position) = (index / chunks_per_channel, index % chunks_per_channel);
            let top = position / column_count * chunk_height;
            let left = position % column_count * chunk_width;
            for (y, row) in (top..height).zip(chunk.as_bytes()[..chunk_size].chunks(row_stride)) {
                let row = &row[..get_row_size(data_width as usize)];
                let pixels = &mut output[(y * width + left) * pixel_size..];
                self.copy_row(row, &mut pixels[..data_width as usize * pixel_size], channel);
            }
        }
        Ok(())
    }

    /// Copies a chunk's `row`, which has either all channels or only `channel`, to `pixels`.
    fn copy_row(&self, row: &[u8], pixels: &mut [u8], channel: usize) {
        let sample_size = self.dtype.size();
        if self.bit_depth < 8 {
            let scale = u8::MAX / ((1 << self.bit_depth) - 1);
            let pairs = pixels.iter_mut().zip(unpack_samples(row, self.bit_depth));
            pairs.for_each(|(pixel, sample)| *pixel = sample * scale);
        } else if row.len() == pixels.len() {
            pixels.copy_from_slice(row);
        } else {
            let pixels = pixels.chunks_exact_mut(self.channel_count * sample_size);
            for (pixel, sample) in pixels.zip(row.chunks_exact(sample_size)) {
                pixel[channel * sample_size..][..sample_size].copy_from_slice(sample);
            }
        }
    }
}

/// Checks that every strip or tile of the current page is in the file, and returns their number.
fn validate_chunks(decoder: &mut Decoder, file_size: u64) -> Result<usize> {
    let (offsets_tag, sizes_tag) = match decoder.get_chunk_type() {
        ChunkType::Strip => (Tag::StripOffsets, Tag::StripByteCounts),
        ChunkType::Tile => {
            let (width, height) = decoder.chunk_dimensions();
            validate_image_size([height as usize, width as usize]).context("invalid tile size")?;
            (Tag::TileOffsets, Tag::TileByteCounts)
        }
    };
    let (offsets, sizes) =
        (decoder.get_tag_u64_vec(offsets_tag)?, decoder.get_tag_u64_vec(sizes_tag)?);
    ensure!(!offsets.contains(&0), "sparse TIFF (with omitted strips or tiles) is not supported");
    // The JPEG decoder fills truncated data with gray. The other decoders report it.
    if get_compression(decoder)? == CompressionMethod::ModernJPEG {
        let mut ends = offsets.iter().zip(sizes).map(|(offset, size)| offset.saturating_add(size));
        ensure!(ends.all(|end| end <= file_size), "its TIFF data is truncated");
    }
    Ok(offsets.len())
}
