use std::path::PathBuf;

use anyhow::Result;
use burn::tensor::{Int, Tensor, TensorData};
use burn_imgproc::Components;
use burn_imgproc::prelude::*;
use clap::Args;
use serde::Serialize;

use crate::console::print_output;
use crate::files::{Array, Grouping, OutputFile, collect_data, download_tensor};
use crate::settings::Settings;

/// An odd factor, so that the first 2²⁴ labels get distinct colors. Its bytes move each channel far
/// from one label to the next.
const COLOR_FACTOR: u32 = 0x00_e3_97_4d;

/// The limit on the rows of a table that holds several images. All of them get the capacity of the
/// one with the most regions, and a row takes up to about 200 bytes.
const MAX_TABLE_ROW_COUNT: usize = 1 << 16;

#[derive(Args)]
pub struct Arguments {
    /// An image, a stack, a tensor or a NIfTI volume. Nonzero values are the foreground
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A .safetensors or NIfTI file for the i32 labels, or an image with a color for each region
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Neighbors of a pixel: 4 or 8 in each slice; 6, 18 or 26 in 3-D [default: 8; 26 for NIfTI]
    #[arg(long, value_name = "N", value_parser = parse_connectivity)]
    connectivity: Option<Connectivity>,
    /// Remove the regions that have fewer than N pixels
    #[arg(long, value_name = "N")]
    min_area: Option<usize>,
    /// Keep only the N largest regions of each image or volume
    #[arg(long, value_name = "N")]
    keep_largest: Option<usize>,
    /// Print the label, area, bounding box and centroid of each region as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct ImageRegions {
    regions: Vec<Region>,
}

/// Coordinates and sides have x first.
#[derive(Serialize)]
struct Region {
    label: usize,
    area: i32,
    r#box: Vec<i32>,
    centroid: Vec<f32>,
}

fn parse_connectivity(text: &str) -> Result<Connectivity, &'static str> {
    match text.trim() {
        "4" => Ok(Connectivity::Four),
        "8" => Ok(Connectivity::Eight),
        "6" => Ok(Connectivity::Six),
        "18" => Ok(Connectivity::Eighteen),
        "26" => Ok(Connectivity::TwentySix),
        _ => Err("expected 4, 8, 6, 18 or 26"),
    }
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output = OutputFile::for_array(&self.output)?;
        let mut input = Array::read_mask(&self.input)?;
        let connectivity = self.connectivity.unwrap_or(match input.grouping() {
            Grouping::Slices => Connectivity::Eight,
            Grouping::Volumes => Connectivity::TwentySix,
        });
        let is_2d = matches!(connectivity, Connectivity::Four | Connectivity::Eight);
        input.set_grouping(if is_2d { Grouping::Slices } else { Grouping::Volumes })?;
        output.validate_array(&input, input.item_size())?;

        let mut mask = input.upload_mask(&settings.open_device()?)?;
        let operations = [
            self.min_area.map(ComponentOperation::RemoveSmall),
            self.keep_largest.map(ComponentOperation::KeepLargest),
        ];
        for operation in operations.into_iter().flatten() {
            mask = ComponentFilter::new(operation, connectivity).try_forward(mask)?;
        }
        let components = ConnectedComponents::new(connectivity).try_forward(mask)?;
        let axis_count = input.grouping().axis_count();
        let images = self.json.then(|| list_regions(&components, axis_count)).transpose()?;
        let labels = input.create_result(download_tensor(components.labels)?)?;
        match output.is_image() {
            true => output.write_rendered(labels, draw_labels),
            false => output.write_array(labels),
        }?;
        if let Some(images) = images {
            print_output(&(serde_json::to_string(&images)? + "\n"))?;
        }
        Ok(())
    }
}

/// Measures consecutive images together, as long as their table stays within the row limit.
fn list_regions(components: &Components<4>, axis_count: usize) -> Result<Vec<ImageRegions>> {
    let counts = download_tensor(components.counts.clone())?.try_into_vec::<i32>()?;
    let mut images = Vec::new();
    while images.len() < counts.len() {
        let start = images.len();
        let (mut len, mut capacity) = (0, 1);
        for &count in &counts[start..] {
            let required_capacity = (count as usize).max(capacity);
            if len > 0 && (len + 1) * required_capacity > MAX_TABLE_ROW_COUNT {
                break;
            }
            (len, capacity) = (len + 1, required_capacity);
        }
        let labels = components.labels.clone().narrow(0, start, len);
        let properties = RegionProperties { capacity, axis_count };
        images.extend(measure_regions(labels, &counts[start..][..len], properties)?);
    }
    Ok(images)
}

/// `counts` has the number of regions in each image of `labels`.
fn measure_regions(
    labels: Tensor<4, Int>,
    counts: &[i32],
    properties: RegionProperties,
) -> Result<Vec<ImageRegions>> {
    let RegionProperties { capacity, axis_count } = properties;
    let table = properties.try_forward(labels)?;
    let centroids = download_tensor(table.centroids()?)?.try_into_vec::<f32>()?;
    let areas = download_tensor(table.areas)?.try_into_vec::<i32>()?;
    let boxes = download_tensor(table.boxes)?.try_into_vec::<i32>()?;
    let get_region = |row: usize| {
        let halves = boxes[2 * axis_count * row..].chunks(axis_count).take(2);
        Region {
            label: row % capacity + 1,
            area: areas[row],
            r#box: halves.flat_map(|half| half.iter().rev().copied()).collect(),
            centroid: centroids[axis_count * row..][..axis_count].iter().rev().copied().collect(),
        }
    };
    let get_image = |(index, &count): (usize, &i32)| ImageRegions {
        regions: (index * capacity..).take(count as usize).map(get_region).collect(),
    };
    Ok(counts.iter().enumerate().map(get_image).collect())
}

/// RGB samples, with a black background.
fn draw_labels(labels: &TensorData) -> Result<TensorData> {
    let get_color = |label: &i32| {
        let [_, rgb @ ..] = label.cast_unsigned().wrapping_mul(COLOR_FACTOR).to_be_bytes();
        rgb
    };
    collect_data(labels.as_slice::<i32>()?.iter().flat_map(get_color), &[labels.num_elements(), 3])
}
