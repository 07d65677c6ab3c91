use std::path::PathBuf;

use anyhow::{Context, Result};
use burn::tensor::Device;
use burn_imgproc::Frames;
use burn_imgproc_models::{Classifier, Location};
use clap::Args;
use image::RgbImage;
use serde::Serialize;

use super::model::ModelOption;
use crate::console::{escape_control_characters, print_output};
use crate::draw::draw_region;
use crate::files::{Frame, Image, OutputFile, read_image};
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// Input image or stack
    image: PathBuf,
    /// Output image, with the region and its bounding box drawn on the input
    #[arg(value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    model: ModelOption,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    class: usize,
    label: &'a str,
    /// `[x, y, width, height]`.
    #[serde(rename = "box")]
    bounds: [u32; 4],
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output = OutputFile::for_image(&self.output)?;
        let image = read_image(&self.image)?;
        let (stack_shape, metadata) = (image.stack_shape().to_vec(), image.metadata.clone());
        output.validate_output(&stack_shape, image.size(), &metadata)?;
        let frames =
            image.into_frames().with_context(|| format!("cannot use {}", self.image.display()))?;
        let device = settings.open_device()?;
        let classifier = self
            .model
            .load_classifier(settings.dtype().unwrap_or(burn::tensor::DType::F32), &device)?;

        let results = frames.into_iter().map(|frame| locate_class(frame, &classifier, &device));
        let (entries, pages): (Vec<_>, Vec<_>) = results.collect::<Result<_>>()?;
        let image = Image { metadata, ..Image::from_rgb_pages(&pages, &stack_shape)? };
        output.stage_image(image)?.commit()?;

        let format_entry = |&Entry { label, bounds: [x, y, width, height], .. }: &Entry| {
            format!("{}: {width}x{height} at {x},{y}\n", escape_control_characters(label))
        };
        let text = match self.json {
            true => serde_json::to_string(&entries)? + "\n",
            false => entries.iter().map(format_entry).collect(),
        };
        Ok(print_output(&text)?)
    }
}

/// Returns the top class of a frame, and the frame with that class's region drawn on it.
fn locate_class<'a>(
    (pixels, size @ [height, width]): Frame,
    classifier: &'a Classifier,
    device: &Device,
) -> Result<(Entry<'a>, RgbImage)> {
    let Location { class, region, bounds } =
        classifier.locate(Frames::upload([(&pixels, size)], device)?)?;
    let class = class.try_into_scalar::<i64>()? as usize;
    let label = classifier.labels.get(class).context("the model's output is not finite")?;
    let bounds: Vec<u32> = bounds.try_into_data()?.iter().collect();
    let bounds = [1, 0, 3, 2].map(|index| bounds[index]);
    let mask: Vec<bool> = region.try_into_data()?.iter().collect();
    let image = RgbImage::from_raw(width as u32, height as u32, pixels).expect("a frame is RGB");
    Ok((Entry { class, label, bounds }, draw_region(image, &mask, bounds, label)))
}
