use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use burn_imgproc::prelude::*;
use clap::{Args, ValueEnum};

use crate::files::{Array, DeviceArray, Grouping, OutputFile};
use crate::parse::{
    AxisValues, parse_length, parse_morph_border, parse_point, parse_sides, parse_size,
};
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// Morphological operation
    #[arg(ignore_case = true)]
    operation: OperationName,
    /// Input image, stack, NIfTI volume or tensor
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Output image, NIfTI or .safetensors file
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Structuring element (kernel): rect:WxH, ellipse:WxH, cross:WxH, disc:R, diamond:R or a file.
    /// In 3-D: box:WxHxD, cross:WxHxD, or ball:R in voxels or with a unit, such as ball:2.5mm
    #[arg(long, value_parser = parse_element)]
    element: ElementSource,
    /// Anchor (origin) of the structuring element [default: its center]
    #[arg(long, value_name = "X,Y[,Z]", value_parser = parse_point)]
    anchor: Option<AxisValues<usize>>,
    /// Number of times that each erosion and dilation is applied
    #[arg(long, value_name = "N", default_value = "1")]
    iterations: usize,
    /// Border mode (padding): ignore, replicate, reflect, reflect101 or constant:V
    #[arg(long, default_value = "ignore", value_parser = parse_morph_border)]
    border: Border,
}

#[derive(Clone, Copy, ValueEnum)]
enum OperationName {
    Erode,
    Dilate,
    Open,
    Close,
    Gradient,
    Tophat,
    Blackhat,
}

#[derive(Clone)]
enum ElementSource {
    Named(Element),
    /// A ball with this radius in millimeters.
    PhysicalBall(f64),
    File(PathBuf),
}

fn parse_element(text: &str) -> Result<ElementSource, &'static str> {
    let parse_radius =
        |text: &str| text.trim().parse().map_err(|_| "expected a radius, such as disc:3");
    Ok(ElementSource::Named(match text.to_lowercase().split_once(':') {
        Some(("rect" | "box", size)) => match parse_sides(size)? {
            AxisValues::Slice(size) => Element::rect(size),
            AxisValues::Volume(size) => Element::cuboid(size),
        },
        Some(("ellipse", size)) => Element::ellipse(parse_size(size)?),
        Some(("cross", size)) => match parse_sides(size)? {
            AxisValues::Slice(size) => Element::cross(size),
            AxisValues::Volume(size) => Element::cross_3d(size),
        },
        Some(("disc", text)) => Element::disc(parse_radius(text)?),
        Some(("diamond", text)) => Element::diamond(parse_radius(text)?),
        Some(("ball", text)) => match parse_length(text) {
            Some(radius) => return Ok(ElementSource::PhysicalBall(radius)),
            None => Element::ball(parse_radius(text).map_err(|_| {
                "expected a radius in voxels, such as ball:3, or with a unit, such as ball:2.5mm"
            })?),
        },
        _ if Path::new(text).exists() || text.contains('.') => {
            return Ok(ElementSource::File(text.into()));
        }
        _ => {
            return Err("expected rect:WxH, ellipse:WxH, cross:WxH, disc:R, diamond:R, box:WxHxD, \
                        cross:WxHxD, ball:R or a file");
        }
    }))
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let (output, mut input) = (OutputFile::for_array(&self.output)?, Array::read(&self.input)?);
        let morph = self.build_morph(self.build_element(&mut input)?);
        output.validate_array(&input, input.item_size())?;

        let images = match input.upload_batch(settings.dtype(), &settings.open_device()?)? {
            DeviceArray::Float(images) => DeviceArray::Float(morph.try_forward(images)?),
            DeviceArray::Int(images) => DeviceArray::Int(morph.try_forward(images)?),
            DeviceArray::Bool(images) => DeviceArray::Bool(morph.try_forward(images)?),
        };
        let mut result = input.download_output(images, settings.dtype())?;
        let subtracts = matches!(
            morph.operation,
            Operation::Gradient | Operation::TopHat | Operation::BlackHat
        );
        if subtracts {
            result.invalidate_value_range();
        }
        // A difference of alphas would make the result transparent, and so would a constant border
        // at the edges of an opaque image.
        if input.has_alpha() && (subtracts || !input.has_transparency()?) {
            result.copy_alpha_from(&input)?;
        }
        output.write_array(result)
    }

    /// Builds the element with its anchor, and groups `input` into the items that it applies to.
    fn build_element(&self, input: &mut Array) -> Result<Element> {
        let element = match &self.element {
            ElementSource::Named(element) => element.clone(),
            ElementSource::PhysicalBall(radius) => {
                input.set_grouping(Grouping::Volumes)?;
                let voxel_size = input.get_voxel_size().with_context(|| {
                    format!("cannot use a radius with a unit on {}", self.input.display())
                })?;
                Element::ball_with_spacing(radius / voxel_size.unit_length, voxel_size.spacing())
            }
            ElementSource::File(path) => {
                let (size, entries) = Array::read(path)?.to_element_mask().with_context(|| {
                    format!("cannot use {} as a structuring element", path.display())
                })?;
                match size {
                    [1, height, width] => Element::mask([height, width], entries),
                    size => Element::mask_3d(size, entries),
                }
            }
        };
        let axis_count = element.axis_count();
        input.set_grouping(Grouping::from_axis_count(axis_count))?;
        Ok(match (self.anchor, axis_count) {
            (None, _) => element,
            (Some(AxisValues::Slice(anchor)), 2) => element.anchor(anchor),
            (Some(AxisValues::Volume(anchor)), 3) => element.anchor_3d(anchor),
            (Some(anchor), _) => bail!(
                "--anchor has {} coordinates; expected {axis_count}, one for each axis of --element",
                anchor.as_slice().len()
            ),
        })
    }

    fn build_morph(&self, element: Element) -> Morph {
        let operation = match self.operation {
            OperationName::Erode => Operation::Erode,
            OperationName::Dilate => Operation::Dilate,
            OperationName::Open => Operation::Open,
            OperationName::Close => Operation::Close,
            OperationName::Gradient => Operation::Gradient,
            OperationName::Tophat => Operation::TopHat,
            OperationName::Blackhat => Operation::BlackHat,
        };
        Morph::new(
            operation,
            MorphOptions::new(element).iterations(self.iterations).border(self.border),
        )
    }
}
