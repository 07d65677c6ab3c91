use std::path::PathBuf;

use anyhow::{Context, Result};
use burn::tensor::{Tensor, kind::Basic};
use burn_imgproc::prelude::*;
use clap::Args;
use serde::Serialize;

use super::grouping::GroupingOptions;
use crate::console::print_output;
use crate::files::{Grouping, NumericArray};
use crate::number::format_number;
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// Input image, stack, NIfTI volume or tensor
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Also compute the exact quantiles at these probabilities from 0 to 1. The median is 0.5
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = parse_probability)]
    quantiles: Vec<f64>,
    #[command(flatten)]
    grouping: GroupingOptions,
    /// Print a JSON array, in which a value that is not finite is null
    #[arg(long)]
    json: bool,
}

/// The statistics of a slice or a volume. Positions have x first.
#[derive(Serialize)]
struct ItemStatistics {
    sum: f64,
    mean: f64,
    variance: f64,
    min: f64,
    max: f64,
    min_at: Vec<usize>,
    max_at: Vec<usize>,
    nonzero: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    quantiles: Vec<f64>,
}

fn parse_probability(text: &str) -> Result<f64, &'static str> {
    (text.trim().parse().ok().filter(|probability| (0.0..=1.0).contains(probability)))
        .ok_or("expected probabilities from 0 to 1, such as 0.005,0.5,0.995")
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let input = self.grouping.read_array(&self.input)?;
        let batch = input.upload_numeric_batch(settings.dtype(), &settings.open_device()?)?;
        let statistics = compute_statistics(batch, input.grouping(), &self.quantiles)?;
        let text = match self.json {
            true => serde_json::to_string(&statistics)? + "\n",
            false => {
                let headings = list_headings(input.grouping(), &self.quantiles);
                format_table(headings, input.get_item_names(), &statistics)
            }
        };
        Ok(print_output(&text)?)
    }
}

fn download_values<K: Basic>(tensor: Option<Tensor<4, K>>) -> Result<Vec<f64>> {
    Ok(tensor.context("a statistic is missing")?.try_into_data()?.iter().collect())
}

/// Returns the quantiles at `probabilities` for each item of `batch`, in one list.
fn compute_quantiles(
    batch: &NumericArray<4>,
    grouping: Grouping,
    probabilities: &[f64],
) -> Result<Vec<f64>> {
    if probabilities.is_empty() {
        return Ok(Vec::new());
    }
    let quantiles = Quantiles::new(probabilities.iter().copied());
    let quantiles = if grouping == Grouping::Volumes { quantiles.over_volume() } else { quantiles };
    download_values(Some(match batch {
        NumericArray::Float(images) => quantiles.try_forward(images.clone()),
        NumericArray::Int(images) => quantiles.try_forward(images.clone()),
    }?))
}

fn compute_statistics(
    batch: NumericArray<4>,
    grouping: Grouping,
    probabilities: &[f64],
) -> Result<Vec<ItemStatistics>> {
    let quantiles = compute_quantiles(&batch, grouping, probabilities)?;
    let reduce = Reduce::new(Statistic::ALL);
    let reduce = if grouping == Grouping::Volumes { reduce.over_volume() } else { reduce };
    let outputs = match batch {
        NumericArray::Float(images) => reduce.try_forward(images),
        NumericArray::Int(images) => reduce.try_forward(images),
    }?;
    let (sum, mean, variance) = (
        download_values(outputs.sum)?,
        download_values(outputs.mean)?,
        download_values(outputs.variance)?,
    );
    let (min, max, nonzero) = (
        download_values(outputs.min)?,
        download_values(outputs.max)?,
        download_values(outputs.nonzero)?,
    );
    let (min_at, max_at) = (download_values(outputs.min_at)?, download_values(outputs.max_at)?);
    let get_position = |coordinates: &[f64], index: usize| -> Vec<usize> {
        let position = &coordinates[grouping.axis_count() * index..][..grouping.axis_count()];
        position.iter().rev().map(|&coordinate| coordinate as usize).collect()
    };
    let get_statistics = |index: usize| ItemStatistics {
        sum: sum[index],
        mean: mean[index],
        variance: variance[index],
        min: min[index],
        max: max[index],
        min_at: get_position(&min_at, index),
        max_at: get_position(&max_at, index),
        nonzero: nonzero[index] as usize,
        quantiles: quantiles[probabilities.len() * index..][..probabilities.len()].into(),
    };
    Ok((0..sum.len()).map(get_statistics).collect())
}

fn list_headings(grouping: Grouping, probabilities: &[f64]) -> Vec<String> {
    let (item, position) = match grouping {
        Grouping::Slices => ("slice", "at x,y"),
        Grouping::Volumes => ("volume", "at x,y,z"),
    };
    let headings = [item, "sum", "mean", "variance", "min", position, "max", position, "nonzero"];
    let quantiles = probabilities.iter().map(|probability| format!("q{probability}"));
    headings.into_iter().map(String::from).chain(quantiles).collect()
}

fn format_table(headings: Vec<String>, names: Vec<String>, items: &[ItemStatistics]) -> String {
    let format_point =
        |point: &Vec<usize>| point.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
    let format_row = |(name, item): (String, &ItemStatistics)| -> Vec<String> {
        let [sum, mean, variance, min, max] =
            [item.sum, item.mean, item.variance, item.min, item.max].map(format_number);
        let [min_at, max_at] = [&item.min_at, &item.max_at].map(format_point);
        let cells = [name, sum, mean, variance, min, min_at, max, max_at, item.nonzero.to_string()];
        cells.into_iter().chain(item.quantiles.iter().copied().map(format_number)).collect()
    };
    let body = names.into_iter().zip(items).map(format_row);
    let rows: Vec<_> = std::iter::once(headings).chain(body).collect();
    let get_width = |index: usize| rows.iter().fold(0, |width, row| row[index].len().max(width));
    let widths: Vec<usize> = (0..rows[0].len()).map(get_width).collect();
    let format_line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}"));
        cells.collect::<Vec<_>>().join("  ") + "\n"
    };
    rows.iter().map(format_line).collect()
}
