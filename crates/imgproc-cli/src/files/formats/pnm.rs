//! Netpbm input: PBM, PGM, PPM and PAM.

use anyhow::{Result, ensure};
use image::codecs::pnm::PnmDecoder;

use super::decoder::decode_image;
use crate::files::image::Image;

pub fn decode_pnm(mut bytes: &[u8]) -> Result<Image> {
    let image = decode_image(PnmDecoder::new(&mut bytes)?)?;
    ensure!(
        !matches!(bytes.trim_ascii_start(), [b'P', b'1'..=b'7', ..]),
        "a PNM file with several images is not supported; convert it to a TIFF stack"
    );
    Ok(image)
}
