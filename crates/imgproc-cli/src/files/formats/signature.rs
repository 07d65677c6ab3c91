//! Detects a file's format from its first bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};

use super::nifti::{find_header_file, has_nifti_name};

/// Enough for every signature below, and for the list of brands of an AVIF or HEIF file.
const HEADER_SIZE: u64 = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Bmp,
    Gif,
    Jpeg,
    Nifti,
    Npy,
    Png,
    Pnm,
    Safetensors,
    Tiff,
    WebP,
}

impl Format {
    /// Returns the format of the file at `path`. The error for an unsupported format names it.
    pub fn detect(path: &Path) -> Result<Self> {
        // The data file of a NIfTI pair has no signature.
        if find_header_file(path).is_some() {
            return Ok(Self::Nifti);
        }
        let mut header = Vec::new();
        File::open(path)?.take(HEADER_SIZE).read_to_end(&mut header)?;
        Ok(match header[..] {
            // The 64-bit length of a JSON object. Its low bytes can equal a short signature.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::WebP,
            // 42 is classic TIFF, and 43 is BigTIFF.
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::Tiff,
            [b'G', b'I', b'F', b'8', ..] => Self::Gif,
            [b'B', b'M', ..] => Self::Bmp,
            [b'P', b'1'..=b'7', ..] => Self::Pnm,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            // The size of a NIfTI-1 or NIfTI-2 header, in either byte order.
            [0x5c, 1, 0, 0, ..]
            | [0, 0, 1, 0x5c, ..]
            | [0x1c, 2, 0, 0, ..]
            | [0, 0, 2, 0x1c, ..] => Self::Nifti,
            // No other supported format is compressed with gzip.
            [0x1f, 0x8b, ..] => Self::Nifti,
            [] => bail!("the file is empty"),
            _ => match identify_unsupported_format(&header) {
                Some(name) => bail!("the {name} format is not supported"),
                None if has_nifti_name(path) => Self::Nifti,
                None => bail!(
                    "unknown format; expected JPEG, PNG, WebP, TIFF, BMP, GIF, PNM, NIfTI, \
                     safetensors or NPY"
                ),
            },
        })
    }
}

fn identify_unsupported_format(header: &[u8]) -> Option<&'static str> {
    const SIGNATURES: [(&[u8], &str); 15] = [
        (b"\xff\x0a", "JPEG XL"),
        (b"\0\0\0\x0cJXL ", "JPEG XL"),
        (b"\xff\x4f\xff\x51", "JPEG 2000"),
        (b"\0\0\0\x0cjP  ", "JPEG 2000"),
        (b"\x76\x2f\x31\x01", "OpenEXR"),
        (b"#?RADIANCE", "Radiance HDR"),
        (b"8BPS", "Photoshop PSD"),
        (b"DDS ", "DDS"),
        (b"qoif", "QOI"),
        (b"\0\0\x01\0", "ICO"),
        (b"PF", "PFM"),
        (b"Pf", "PFM"),
        (b"NRRD", "NRRD"),
        (b"%PDF", "PDF"),
        (b"PK\x03\x04", "ZIP or NPZ"),
    ];
    if header.get(4..8) == Some(b"ftyp") {
        let has_brand = |brands: &[&[u8]]| header.chunks(4).any(|brand| brands.contains(&brand));
        if has_brand(&[b"avif", b"avis"]) {
            return Some("AVIF");
        }
        if has_brand(&[b"heic", b"heix", b"hevc", b"mif1", b"msf1"]) {
            return Some("HEIC (HEIF)");
        }
    }
    SIGNATURES.iter().find(|(signature, _)| header.starts_with(signature)).map(|&(_, name)| name)
}
