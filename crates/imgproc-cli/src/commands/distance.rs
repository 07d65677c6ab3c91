use std::path::PathBuf;

use anyhow::{Context, Result};
use burn::tensor::TensorData;
use burn_imgproc::prelude::*;
use clap::Args;

use crate::files::{Array, OutputFile, collect_data, download_tensor};
use crate::parse::{AxisValues, parse_spacing};
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// An image, a stack, a tensor or a NIfTI volume
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A .safetensors, TIFF or NIfTI file for the f32 distances. Other images get a scaled preview
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Pixel size. Three values make the transform 3-D [default: 1,1; for NIfTI, its voxel size]
    #[arg(long, value_name = "X,Y[,Z]", value_parser = parse_spacing, allow_hyphen_values = true)]
    spacing: Option<AxisValues<f64>>,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output = OutputFile::for_array(&self.output)?;
        let mut input = Array::read_mask(&self.input)?;
        let spacing = match (self.spacing, input.geometry()) {
            (Some(spacing), _) => spacing,
            (None, Some(geometry)) => (geometry.get_spacing().map(AxisValues::Volume))
                .with_context(|| {
                    format!("cannot use {} without --spacing", self.input.display())
                })?,
            (None, None) => AxisValues::Slice([1.0; 2]),
        };
        input.set_grouping(spacing.grouping())?;
        output.validate_array(&input, input.item_size())?;

        let transform = DistanceTransform::new().spacing(spacing.as_slice().to_vec());
        let distances = transform.try_forward(input.upload_mask(&settings.open_device()?)?)?;
        let distances = input.create_result(download_tensor(distances)?)?;
        match output.supports_floats() {
            true => output.write_array(distances),
            false => output.write_rendered(distances, draw_distances),
        }
    }
}

/// Gray samples, in which the largest finite distance is white.
fn draw_distances(distances: &TensorData) -> Result<TensorData> {
    let values = distances.as_slice::<f32>()?;
    let finite_values = values.iter().copied().filter(|value| value.is_finite());
    let max_distance = finite_values.fold(f32::MIN_POSITIVE, f32::max);
    let intensities = values.iter().map(|value| (value / max_distance * 255.0).round() as u8);
    collect_data(intensities, &[values.len()])
}
