//! The file that a command writes: an image, a stack, NIfTI or safetensors.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::TensorData;
use image::RgbImage;

use super::array::Array;
use super::atomic::{StagedFile, describe_write_error, resolve_output_path};
use super::data::reshape_data;
use super::formats::{Format, jpeg, nifti, png, safetensors, tiff, webp};
use super::image::{ColorModel, Image, validate_image_size};
use super::metadata::{Annotations, Metadata};

/// The name of a command's result in a safetensors file.
pub const OUTPUT_TENSOR_NAME: &str = "output";

/// The image or tensor format that the extension of `path` names.
pub(super) fn get_output_format(path: &Path) -> Option<Format> {
    match path.extension()?.to_string_lossy().to_lowercase().as_str() {
        "png" | "apng" => Some(Format::Png),
        "jpg" | "jpeg" | "jpe" | "jfif" => Some(Format::Jpeg),
        "webp" => Some(Format::WebP),
        "tif" | "tiff" => Some(Format::Tiff),
        "safetensors" => Some(Format::Safetensors),
        _ => None,
    }
}

pub struct OutputFile<'a> {
    path: &'a Path,
    resolved_path: PathBuf,
    format: Format,
}

impl<'a> OutputFile<'a> {
    /// Selects the format by the extension, and rejects a path that cannot be written.
    pub fn new(path: &'a Path) -> Result<Self> {
        Self::with_other_extensions(path, "")
    }

    /// Like [`Self::new`], but also accepts NIfTI, which only [`Self::write_array`] writes.
    pub fn for_array(path: &'a Path) -> Result<Self> {
        if [".nii", ".nii.gz"].into_iter().any(|suffix| nifti::has_suffix(path, suffix)) {
            let resolved_path = resolve_output_path(path)?;
            return Ok(Self { path, resolved_path, format: Format::Nifti });
        }
        Self::with_other_extensions(path, ".nii, .nii.gz, ")
    }

    /// The error message for an unknown extension also lists `other_extensions`.
    fn with_other_extensions(path: &'a Path, other_extensions: &str) -> Result<Self> {
        let Some(format) = get_output_format(path) else {
            bail!(
                "{} must end in {other_extensions}.png, .jpg, .webp, .tiff or .safetensors",
                path.display()
            )
        };
        Ok(Self { path, resolved_path: resolve_output_path(path)?, format })
    }

    /// Like [`Self::new`], but rejects image formats.
    pub fn for_tensors(path: &'a Path) -> Result<Self> {
        let output = Self::new(path)?;
        ensure!(!output.is_image(), "{} must be a .safetensors file", path.display());
        Ok(output)
    }

    /// Like [`Self::new`], but accepts only image formats.
    pub fn for_image(path: &'a Path) -> Result<Self> {
        let output = Self::new(path)?;
        ensure!(output.is_image(), "{} must be an image file", path.display());
        Ok(output)
    }

    pub fn is_image(&self) -> bool {
        !matches!(self.format, Format::Nifti | Format::Safetensors)
    }

    pub fn is_nifti(&self) -> bool {
        self.format == Format::Nifti
    }

    pub fn supports_floats(&self) -> bool {
        matches!(self.format, Format::Nifti | Format::Tiff | Format::Safetensors)
    }

    pub fn supports_palette(&self) -> bool {
        self.format == Format::Png
    }

    /// Rejects, before any computation, a result like `input` that this file cannot store without
    /// loss. `item_size` is the `[D, H, W]` of each slice or volume of the result.
    pub fn validate_array(&self, input: &Array, item_size: [usize; 3]) -> Result<()> {
        let [depth, size @ ..] = item_size;
        let layout = input.get_output_layout(depth);
        if !self.supports_floats() {
            (layout.color.validate_displayable().and_then(|()| input.validate_white_level()))
                .map_err(|error| anyhow::anyhow!("{error}; write a .tiff or .safetensors file"))
                .with_context(|| describe_write_error(self.path))?;
        }
        self.validate_output(&layout.stack_shape, size, &input.metadata)
    }

    /// Rejects images of `size` and `stack_shape` that exceed the limits of the format, and a write
    /// that would replace the input file and lose part of its `metadata`.
    pub fn validate_output(
        &self,
        stack_shape: &[usize],
        size: [usize; 2],
        metadata: &Metadata,
    ) -> Result<()> {
        let validate = || {
            if self.is_image() {
                self.validate_format_limits(stack_shape.iter().product(), size)?;
            }
            if self.is_nifti() {
                nifti::validate_shape(&[stack_shape, &size].concat())?;
            }
            let lost_content = metadata.annotations.unwritable_content;
            if let Some(content) = lost_content.filter(|_| self.replaces_source(metadata)) {
                bail!("replacing the input file would lose its {content}; write to another file");
            }
            Ok(())
        };
        validate().with_context(|| describe_write_error(self.path))
    }

    fn validate_format_limits(&self, page_count: usize, size: [usize; 2]) -> Result<()> {
        ensure!(
            page_count == 1 || self.format == Format::Tiff,
            "the result has {page_count} slices, and only TIFF images can store a stack"
        );
        validate_image_size(size)?;
        let max_side = match self.format {
            Format::Jpeg => jpeg::MAX_SIDE,
            Format::WebP => webp::MAX_SIDE,
            _ => usize::MAX,
        };
        let [height, width] = size;
        ensure!(
            height.max(width) <= max_side,
            "the image size is {width}x{height}; the format allows at most {max_side} for each side"
        );
        Ok(())
    }

    fn replaces_source(&self, metadata: &Metadata) -> bool {
        metadata.source_path.as_ref() == Some(&self.resolved_path)
    }

    /// Removes the annotations, unless this file replaces their source.
    fn filter_annotations(&self, metadata: &mut Metadata) {
        if !self.replaces_source(metadata) {
            metadata.annotations = Annotations::default();
        }
    }

    /// Writes a result that has passed [`Self::validate_array`].
    pub fn write_array(&self, mut array: Array) -> Result<()> {
        if self.is_image() {
            return self.stage_image(array.into_image()?)?.commit();
        }
        self.filter_annotations(&mut array.metadata);
        if self.is_nifti() {
            let (volumes, is_compressed) =
                (array.to_volumes()?, nifti::has_suffix(self.path, ".gz"));
            let metadata = array.metadata;
            return self
                .stage(|file| nifti::write_nifti(volumes, metadata, is_compressed, file))?
                .commit();
        }
        let header_metadata = array.metadata.annotations.safetensors_metadata.take();
        let tensors = [(OUTPUT_TENSOR_NAME, array.into_data())];
        self.stage(|file| safetensors::write_tensors(&tensors, header_metadata, file))?.commit()
    }

    /// Writes a single-channel result as an image. `render` converts its values to interleaved samples.
    pub fn write_rendered(
        &self,
        array: Array,
        render: impl FnOnce(&TensorData) -> Result<TensorData>,
    ) -> Result<()> {
        let image = array.into_image()?;
        let samples = render(&image.samples)?;
        let channel_count = samples.num_elements() / image.samples.num_elements();
        let shape = [image.stack_shape(), &image.size(), &[channel_count]].concat();
        let color = ColorModel::from_channel_count(channel_count);
        self.stage_image(Image { samples: reshape_data(samples, &shape), color, ..image })?.commit()
    }

    pub fn write_tensors(&self, tensors: &[(impl AsRef<str>, TensorData)]) -> Result<()> {
        self.stage(|file| safetensors::write_tensors(tensors, None, file))?.commit()
    }

    /// Writes a plot or another visualization to a temporary file.
    pub fn stage_drawing(&self, drawing: RgbImage) -> Result<StagedFile> {
        self.stage_image(Image::from_rgb_pages(&[drawing], &[])?)
    }

    /// Writes `image` to a temporary file.
    pub fn stage_image(&self, mut image: Image) -> Result<StagedFile> {
        self.validate_output(image.stack_shape(), image.size(), &image.metadata)?;
        self.filter_annotations(&mut image.metadata);
        self.stage(|file| match self.format {
            Format::Png => png::encode_png(image, file),
            Format::Jpeg => jpeg::encode_jpeg(image, file),
            Format::WebP => webp::encode_webp(image, file),
            Format::Tiff => tiff::write_tiff(&image, file),
            _ => bail!("it is not an image file"),
        })
    }

    fn stage(&self, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<StagedFile> {
        StagedFile::create(self.path, |temporary| {
            let mut file = BufWriter::new(temporary.as_file());
            write(&mut file)?;
            Ok(file.flush()?)
        })
    }
}
