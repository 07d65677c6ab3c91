use std::path::PathBuf;

use anyhow::{Context, Result};
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Coordinates, Rounding};
use clap::{Args, ValueEnum};

use crate::alpha::resample_premultiplied;
use crate::files::{Array, DeviceArray, Grouping, OutputFile};
use crate::parse::{AxisValues, Factors, parse_output_spacing, parse_scale, parse_sides};
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// Input image, stack, NIfTI volume or tensor
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Output image, NIfTI or .safetensors file
    #[arg(value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    size: Size,
    /// Interpolation (resampling) filter. Use nearest for masks and label maps [default: bilinear;
    /// nearest for a NIfTI file with a label intent]
    #[arg(long, ignore_case = true)]
    filter: Option<FilterName>,
    /// Library whose resize convention to follow [default: Pillow's filters, antialiased]
    #[arg(long, ignore_case = true)]
    like: Option<Library>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Size {
    /// Output size in pixels. With a depth, the resize is 3-D
    #[arg(long, value_name = "WxH[xD]", value_parser = parse_sides)]
    size: Option<AxisValues<usize>>,
    /// Scale factor for all sides, or one for each of the width, the height and the depth
    #[arg(long, value_name = "S[xS[xS]]", value_parser = parse_scale, allow_negative_numbers = true)]
    scale: Option<Factors>,
    /// Output voxel size for all axes, or as X,Y,Z: in millimeters for NIfTI, or in a TIFF's own unit
    #[arg(
        long,
        value_name = "S[,S[,S]]",
        value_parser = parse_output_spacing,
        allow_hyphen_values = true
    )]
    spacing: Option<Factors>,
    /// Length of the shorter side of each output slice; the aspect ratio is preserved
    #[arg(long, value_name = "N")]
    shortest: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FilterName {
    Nearest,
    Bilinear,
    Bicubic,
    Lanczos3,
    Lanczos4,
    Area,
}

#[derive(Clone, Copy, ValueEnum)]
enum Library {
    Pillow,
    Opencv,
    Torch,
    Cuda4dnn,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output = OutputFile::for_array(&self.output)?;
        let keeps_indices =
            matches!(self.filter, Some(FilterName::Nearest)) && output.supports_palette();
        let mut input = match keeps_indices {
            true => Array::read_indexed(&self.input)?,
            false => Array::read(&self.input)?,
        };
        let resize = self.select_target(&mut input)?;
        let resize = self.apply_options(resize, &input);
        let first_axis = 3 - input.grouping().axis_count();
        let axes = resize.output_axes(&input.item_size()[first_axis..])?;
        let size: [usize; 3] = std::array::from_fn(|axis| {
            axis.checked_sub(first_axis).map_or(1, |axis| axes[axis].len)
        });
        input.resample_metadata(&axes);
        output.validate_array(&input, size)?;
        let device = settings.open_device()?;

        let premultiplies = resize.options.filter != Filter::Nearest && input.has_transparency()?;
        let float_dtype = if input.source_dtype() == DType::F64 { DType::F64 } else { DType::F32 };
        let dtype = settings.dtype().or(premultiplies.then_some(float_dtype));
        // A device without 16-bit integers resizes them as f32, which is rounded only at the end.
        let is_halfword = matches!(input.source_dtype(), DType::U16 | DType::I16);
        let resize = if is_halfword { resize.rounding(Rounding::Once) } else { resize };
        let images = match input.upload_batch(dtype, &device)? {
            DeviceArray::Float(images) if premultiplies => {
                let resample = |images| resize.try_forward(images);
                DeviceArray::Float(resample_premultiplied(images, &input, size, resample)?)
            }
            DeviceArray::Float(images) => DeviceArray::Float(resize.try_forward(images)?),
            DeviceArray::Int(images) => DeviceArray::Int(resize.try_forward(images)?),
            DeviceArray::Bool(images) => DeviceArray::Bool(resize.try_forward(images)?),
        };
        output.write_array(input.download_output(images, settings.dtype())?)
    }

    /// Returns a resize to the requested size, and groups `input` into the items that it applies to.
    fn select_target(&self, input: &mut Array) -> Result<Resize> {
        let Size { size, scale, spacing, shortest } = self.size;
        if let Some(spacing) = spacing {
            let spacing = spacing.expand(input.has_depth_axis());
            input.set_grouping(spacing.grouping())?;
            let voxel_size = (input.get_voxel_size())
                .with_context(|| format!("cannot use --spacing on {}", self.input.display()))?;
            return Ok(match spacing {
                AxisValues::Volume(spacing) => Resize::spacing(voxel_size.spacing(), spacing),
                AxisValues::Slice(spacing) => {
                    let ratio = [0, 1].map(|axis| spacing[axis] / voxel_size.pixel_spacing[axis]);
                    let size = [0, 1].map(|axis| input.size()[axis] as f64 / ratio[axis]);
                    Resize::to(size.map(|side| side.round_ties_even().max(1.0) as usize))
                        .ratio(ratio)
                }
            });
        }
        let is_volume = input.grouping() == Grouping::Volumes && input.has_depth_axis();
        let (resize, grouping) = match (size, scale.map(|scale| scale.expand(is_volume))) {
            (Some(AxisValues::Slice(size)), _) => (Resize::to(size), Grouping::Slices),
            (Some(AxisValues::Volume(size)), _) => (Resize::to_volume(size), Grouping::Volumes),
            (_, Some(AxisValues::Slice(scales))) => (Resize::scales(scales), Grouping::Slices),
            (_, Some(AxisValues::Volume(scales))) => {
                (Resize::volume_scales(scales), Grouping::Volumes)
            }
            (None, None) => {
                (Resize::shortest(shortest.expect("one size is required")), Grouping::Slices)
            }
        };
        input.set_grouping(grouping)?;
        Ok(resize)
    }

    fn apply_options(&self, resize: Resize, input: &Array) -> Resize {
        // Without a qform or an sform, NiBabel puts the center of the volume at the world's origin.
        // Then the center must not move, since the header cannot store an offset.
        let keeps_center = self.like.is_none()
            && input.geometry().is_some_and(|geometry| !geometry.has_transform());
        let resize =
            if keeps_center { resize.coordinates(Coordinates::HalfPixelSymmetric) } else { resize };
        let has_labels = input.geometry().is_some_and(|geometry| geometry.has_labels());
        let default_filter = if has_labels { FilterName::Nearest } else { FilterName::Bilinear };
        let filter = match self.filter.unwrap_or(default_filter) {
            FilterName::Nearest => Filter::Nearest,
            FilterName::Bilinear => Filter::Bilinear,
            FilterName::Bicubic => Filter::Bicubic,
            FilterName::Lanczos3 => Filter::Lanczos3,
            FilterName::Lanczos4 => Filter::Lanczos4,
            FilterName::Area => Filter::Area,
        };
        resize.filter(filter).like(match self.like {
            None => Convention::Standard,
            Some(Library::Pillow) => Convention::Pillow,
            Some(Library::Opencv) => Convention::OpenCv,
            Some(Library::Torch) => Convention::Torch,
            Some(Library::Cuda4dnn) => Convention::Cuda4dnn,
        })
    }
}
