//! Reads an input file with the decoder that its content requires, whatever its extension.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use burn::tensor::TensorData;

use super::formats::{Format, bmp, gif, jpeg, nifti, npy, png, pnm, safetensors, tiff, webp};
use super::image::Image;
use super::metadata::Metadata;
use crate::error::catch_panic;

pub enum Input {
    Image(Image),
    Tensor(TensorData, Metadata),
}

/// How an image with a palette is decoded.
#[derive(Clone, Copy, PartialEq)]
pub enum PaletteMode {
    Colors,
    Indices,
}

/// Runs `read`, and adds `path` to its error. A decoder's panic becomes an error too.
fn read_with_context<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(read).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_input(path: &Path, palette_mode: PaletteMode) -> Result<Input> {
    read_with_context(path, || {
        let keeps_indices = palette_mode == PaletteMode::Indices;
        let source_path = Some(path.canonicalize()?);
        let read_bytes = || std::fs::read(path);
        let mut image = match Format::detect(path)? {
            Format::Safetensors => {
                let (data, annotations) = safetensors::read_single_tensor(path)?;
                let metadata = Metadata { source_path, annotations, ..Default::default() };
                return Ok(Input::Tensor(data, metadata));
            }
            Format::Npy => return Ok(Input::Tensor(npy::read_npy(path)?, Metadata::default())),
            Format::Nifti => {
                let (data, metadata) = nifti::read_nifti(path)?;
                return Ok(Input::Tensor(data, Metadata { source_path, ..metadata }));
            }
            Format::Tiff => tiff::read_tiff(path),
            Format::Jpeg => jpeg::decode_jpeg(read_bytes()?),
            Format::Png => png::decode_png(&read_bytes()?, keeps_indices),
            Format::WebP => webp::decode_webp(&read_bytes()?),
            Format::Gif => gif::decode_gif(&read_bytes()?, keeps_indices),
            Format::Bmp => bmp::decode_bmp(&read_bytes()?, keeps_indices),
            Format::Pnm => pnm::decode_pnm(&read_bytes()?),
        }?;
        image.metadata.source_path = source_path;
        Ok(Input::Image(image))
    })
}

/// Reads an image or a stack. A palette is expanded to its colors.
pub fn read_image(path: &Path) -> Result<Image> {
    match read_input(path, PaletteMode::Colors)? {
        Input::Image(image) => Ok(image),
        Input::Tensor(..) => bail!("{} is a tensor; expected an image", path.display()),
    }
}

/// Reads all tensors of a safetensors file, by name.
pub fn read_named_tensors(path: &Path) -> Result<BTreeMap<String, TensorData>> {
    read_with_context(path, || safetensors::read_all_tensors(path))
}
