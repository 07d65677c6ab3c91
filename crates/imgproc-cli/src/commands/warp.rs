use std::path::PathBuf;

use anyhow::Result;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{WarpMatrix, WarpOptions};
use clap::{Args, ValueEnum};

use crate::alpha::resample_premultiplied;
use crate::files::{Array, DeviceArray, Grouping, OutputFile};
use crate::parse::{parse_size, parse_warp_border};
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// Input image, stack or tensor
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Output image or .safetensors file
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Rows of an affine (6 values) or perspective (9 values) matrix from input to output x,y
    #[arg(
        long,
        value_name = "A,B,C,D,E,F[,G,H,I]",
        value_parser = parse_matrix,
        allow_hyphen_values = true
    )]
    matrix: Box<WarpMatrix<2>>,
    /// The matrix maps the output to the input
    #[arg(long)]
    inverse: bool,
    /// Output size in pixels [default: the size of the input]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<[usize; 2]>,
    /// Interpolation filter. Use nearest for masks and label maps
    #[arg(long, default_value = "bilinear", ignore_case = true)]
    filter: FilterName,
    /// Border mode (padding): constant:V, replicate, reflect, reflect101 or wrap
    #[arg(long, default_value = "constant:0", value_parser = parse_warp_border)]
    border: Border,
}

#[derive(Clone, Copy, ValueEnum)]
enum FilterName {
    Nearest,
    Bilinear,
    Bicubic,
}

fn parse_matrix(text: &str) -> Result<Box<WarpMatrix<2>>, &'static str> {
    let values: Result<Vec<f64>, _> = text.split(',').map(|value| value.trim().parse()).collect();
    match values.unwrap_or_default().as_chunks() {
        (&[first, second], []) => Ok(WarpMatrix::Affine([first, second]).into()),
        (&[first, second, third], []) => Ok(WarpMatrix::Perspective([first, second, third]).into()),
        _ => Err("expected 6 or 9 numbers, such as 1,0,10,0,1,-5"),
    }
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output = OutputFile::new(&self.output)?;
        let filter = match self.filter {
            FilterName::Nearest => WarpFilter::Nearest,
            FilterName::Bilinear => WarpFilter::Bilinear,
            FilterName::Bicubic => WarpFilter::Bicubic,
        };
        let is_nearest = filter == WarpFilter::Nearest;
        // The constant of a border is an intensity, which a palette may not have.
        let has_constant = matches!(self.border, Border::Constant(value) if value != 0.0);
        let (mut input, border) =
            self.read_input(is_nearest && !has_constant && output.supports_palette())?;
        input.set_grouping(Grouping::Slices)?;
        input.invalidate_positions();
        let size @ [height, width] = self.size.unwrap_or(input.size());
        let item_size = [1, height, width];
        output.validate_array(&input, item_size)?;
        let (inverse, matrix) = (self.inverse, *self.matrix);
        let warp = Warp::from(WarpOptions { size: Some(size), filter, border, inverse });

        // A constant other than zero is not premultiplied, so then each channel is warped alone.
        let premultiplies = !is_nearest && !has_constant && input.has_transparency()?;
        // WGSL has no 16-bit integers, and f32 holds them exactly.
        let widens = !is_nearest && matches!(input.source_dtype(), DType::U16 | DType::I16);
        let dtype = settings.dtype().or((premultiplies || widens).then_some(DType::F32));
        let images = match input.upload_batch(dtype, &settings.open_device()?)? {
            DeviceArray::Float(images) if premultiplies => {
                let resample = |images| warp.try_forward(images, matrix.clone());
                DeviceArray::Float(resample_premultiplied(images, &input, item_size, resample)?)
            }
            DeviceArray::Float(images) => DeviceArray::Float(warp.try_forward(images, matrix)?),
            DeviceArray::Int(images) => DeviceArray::Int(warp.try_forward(images, matrix)?),
            DeviceArray::Bool(images) => DeviceArray::Bool(warp.try_forward(images, matrix)?),
        };
        output.write_array(input.download_output(images, settings.dtype())?)
    }

    /// Returns the input and its border mode. If the input has palette indices, a constant border is
    /// the index of black or of a transparent color.
    fn read_input(&self, keeps_indices: bool) -> Result<(Array, Border)> {
        if keeps_indices {
            let mut input = Array::read_indexed(&self.input)?;
            let border = match (input.palette_mut(), self.border) {
                (Some(palette), Border::Constant(_)) => {
                    palette.find_or_append_zero().map(|index| Border::Constant(index.into()))
                }
                (_, border) => Some(border),
            };
            if let Some(border) = border {
                return Ok((input, border));
            }
        }
        Ok((Array::read(&self.input)?, self.border))
    }
}
