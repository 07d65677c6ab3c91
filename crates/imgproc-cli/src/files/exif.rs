//! The EXIF orientation of JPEG, PNG and WebP files.

use std::io::Cursor;

use anyhow::Result;
use exif::experimental::Writer;
use exif::{Exif, Field, In, Reader, Tag, Value};

use super::image::Image;
use super::samples::apply_orientation;

/// The identifier of EXIF in a JPEG segment. Some programs also write it in PNG and WebP files.
pub const EXIF_PREFIX: &[u8] = b"Exif\0\0";

/// The orientation of an image that needs no rotation or flip.
pub const UPRIGHT: u32 = 1;

/// Makes `image` upright as the EXIF `block` specifies, and stores the block in its metadata.
pub fn apply_exif(mut image: Image, block: Option<&[u8]>) -> Result<Image> {
    let Some(block) = block else { return Ok(image) };
    let block = block.strip_prefix(EXIF_PREFIX).unwrap_or(block);
    // A damaged field elsewhere in the block must not hide the orientation.
    let exif = (Reader::new().continue_on_error(true).read_raw(block.into()))
        .or_else(|error| error.distill_partial_result(drop))
        .ok();
    let orientation = (exif.as_ref())
        .and_then(|exif| exif.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0))
        .unwrap_or(UPRIGHT);

    let annotations = &mut image.metadata.annotations;
    match exif.filter(|_| orientation != UPRIGHT).map(|exif| reset_orientation(&exif)) {
        None => annotations.exif = Some(block.into()),
        Some(Ok(block)) => annotations.exif = Some(block),
        Some(Err(_)) => annotations.unwritable_content = Some("EXIF metadata"),
    }
    Ok(Image { samples: apply_orientation(image.samples, orientation)?, ..image })
}

/// Encodes `exif` with an upright orientation, and without its thumbnail, which is not upright.
fn reset_orientation(exif: &Exif) -> Result<Vec<u8>> {
    let value = Value::Short(vec![UPRIGHT as u16]);
    let upright = Field { tag: Tag::Orientation, ifd_num: In::PRIMARY, value };
    let mut writer = Writer::new();
    for field in exif.fields().filter(|field| field.ifd_num == In::PRIMARY) {
        writer.push_field(if field.tag == Tag::Orientation { &upright } else { field });
    }
    let mut block = Cursor::new(Vec::new());
    writer.write(&mut block, exif.little_endian())?;
    Ok(block.into_inner())
}
