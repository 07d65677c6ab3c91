//! Access to the tags of the current page of a TIFF decoder.

use std::fs::File;
use std::io::BufReader;

use anyhow::Result;
use tiff::tags::{ByteOrder, Tag, Type, ValueBuffer};

use crate::files::metadata::{Annotations, TiffTag};

pub type Decoder = tiff::decoder::Decoder<BufReader<File>>;

pub const YCBCR_COEFFICIENTS: Tag = Tag::Unknown(529);
pub const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);
/// Its count is the number of planes in a MetaMorph STK file.
pub const METAMORPH_PLANES: Tag = Tag::Unknown(33629);
const ZEISS_LSM_INFO: Tag = Tag::Unknown(34412);
/// ImageJ's slice labels, lookup tables and overlays, in the file's byte order.
const IMAGEJ_METADATA: Tag = Tag::Unknown(50839);
const IMAGEJ_CONTENT: &str = "ImageJ labels, lookup tables or overlays";
const RPC_COEFFICIENTS: Tag = Tag::Unknown(50844);

/// Whether `tag` describes the encoding of the pixels, so that it cannot be copied to another file.
fn is_structural(tag: Tag) -> bool {
    use Tag::*;
    matches!(
        tag,
        NewSubfileType | SubfileType | ImageWidth | ImageLength | BitsPerSample | Compression
            | PhotometricInterpretation | FillOrder | StripOffsets | Orientation | SamplesPerPixel
            | RowsPerStrip | StripByteCounts | MinSampleValue | MaxSampleValue | XResolution
            | YResolution | PlanarConfiguration | FreeOffsets | FreeByteCounts | ResolutionUnit
            | Predictor | TileWidth | TileLength | TileOffsets | TileByteCounts | ExtraSamples
            | SampleFormat | SMinSampleValue | SMaxSampleValue | JPEGTables | ChromaSubsampling
            | ChromaPositioning | IccProfile | YCBCR_COEFFICIENTS | REFERENCE_BLACK_WHITE
            // The options of the CCITT Group 3 and Group 4 compressions.
            | Unknown(292 | 293)
    )
}

/// Reads a tag's value without interpreting it. Text can have any encoding.
pub fn read_tag(decoder: &mut Decoder, tag: Tag) -> Result<Option<TiffTag>> {
    let mut buffer = ValueBuffer::empty(Type::BYTE);
    let entry = decoder.image_ifd().find_tag_buf(tag, &mut buffer)?;
    buffer.set_byte_order(ByteOrder::native());
    Ok(entry.map(|entry| TiffTag {
        tag,
        field_type: entry.field_type(),
        bytes: buffer.as_bytes().into(),
    }))
}

/// Reads a tag of `N` rationals. Returns `None` if it is absent or has another form.
pub fn read_rationals<const N: usize>(decoder: &mut Decoder, tag: Tag) -> Option<[f64; N]> {
    let value = read_tag(decoder, tag).ok()?.filter(|value| value.field_type == Type::RATIONAL)?;
    let pairs = value.bytes.as_chunks::<8>().0.iter().copied().map(bytemuck::cast::<_, [u32; 2]>);
    let quotients = pairs.map(|[numerator, denominator]| numerator as f64 / denominator as f64);
    quotients.filter(|quotient| quotient.is_finite()).collect::<Vec<_>>().try_into().ok()
}

/// Adds the descriptive tags of the current page to `annotations`.
///
/// Pages can share one large value, so at most `remaining_bytes` are kept for all pages together.
pub fn collect_annotations(
    decoder: &mut Decoder,
    annotations: &mut Annotations,
    remaining_bytes: &mut u64,
) {
    let is_native_order = decoder.byte_order() == ByteOrder::native();
    let tags: Vec<_> = decoder.image_ifd().directory().iter().map(|(tag, _)| tag).collect();
    let mut values = Vec::new();
    for tag in tags.into_iter().filter(|&tag| !is_structural(tag)) {
        // The first four hold file offsets, which are invalid in a new file.
        let unwritable_content = match tag {
            Tag::ExifDirectory | Tag::GpsDirectory => "EXIF metadata",
            Tag::SubIfd => "SubIFD images",
            ZEISS_LSM_INFO => "Zeiss LSM metadata",
            METAMORPH_PLANES => "MetaMorph metadata",
            IMAGEJ_METADATA if !is_native_order => IMAGEJ_CONTENT,
            _ if *remaining_bytes == 0 => "TIFF tags",
            _ => match read_tag(decoder, tag) {
                Ok(Some(value)) if !matches!(value.field_type, Type::IFD | Type::IFD8) => {
                    *remaining_bytes = remaining_bytes.saturating_sub(value.bytes.len() as u64);
                    values.push(value);
                    continue;
                }
                _ => "TIFF tags",
            },
        };
        annotations.unwritable_content.get_or_insert(unwritable_content);
    }
    let is_georeference = |value: &TiffTag| {
        matches!(value.tag, Tag::ModelTiepointTag | Tag::ModelTransformationTag | RPC_COEFFICIENTS)
    };
    if values.iter().any(is_georeference) {
        annotations.size_dependent_content = Some("GeoTIFF georeferencing");
    }
    if values.iter().any(|value| value.tag == IMAGEJ_METADATA) {
        annotations.depth_dependent_content = Some(IMAGEJ_CONTENT);
    }
    annotations.tiff_tags.push(values);
}
