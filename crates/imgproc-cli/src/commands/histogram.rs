use std::path::PathBuf;

use anyhow::Result;
use burn_imgproc::prelude::*;
use clap::Args;

use super::grouping::GroupingOptions;
use crate::draw::draw_histograms;
use crate::files::{Grouping, NumericArray, OUTPUT_TENSOR_NAME, OutputFile, download_tensor};
use crate::parse::parse_range;
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// Input image, stack, NIfTI volume or tensor
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A .safetensors file for the counts, or an image file for a plot
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Number of bins, which have equal width
    #[arg(long, value_name = "N")]
    bins: usize,
    /// Range of the values to count. For one bin per 8-bit value: --bins 256 --range 0,256
    #[arg(long, value_name = "LO,HI", value_parser = parse_range, allow_hyphen_values = true)]
    range: [f64; 2],
    #[command(flatten)]
    grouping: GroupingOptions,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output = OutputFile::new(&self.output)?;
        let histogram = Histogram::new(self.bins, self.range);
        histogram.bins.plan()?;
        let input = self.grouping.read_array(&self.input)?;
        let is_volume = input.grouping() == Grouping::Volumes;
        let histogram = if is_volume { histogram.over_volume() } else { histogram };
        let counts = match input.upload_numeric_batch(settings.dtype(), &settings.open_device()?)? {
            NumericArray::Float(images) => histogram.try_forward(images),
            NumericArray::Int(images) => histogram.try_forward(images),
        }?;
        let counts = download_tensor(counts)?;
        if !output.is_image() {
            let counts = input.restore_batch_axes(counts, self.bins);
            return output.write_tensors(&[(OUTPUT_TENSOR_NAME, counts)]);
        }
        // Alpha is mostly in one bin, whose count would compress the curves of the colors.
        let series = input.get_item_names().into_iter().zip(counts.as_slice()?.chunks(self.bins));
        let series: Vec<_> = (series.enumerate())
            .filter_map(|(index, series)| (!input.is_alpha(index)).then_some(series))
            .collect();
        output.stage_drawing(draw_histograms(&series, self.range))?.commit()
    }
}
