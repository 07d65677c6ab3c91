//! Statistics of the regions of a label map, accumulated from its runs.

use imgproc_plan::Foreground;
use imgproc_plan::ops::label::{Property, RegionPlan, encode_point, fit_rectangle};
use rayon::prelude::*;

use crate::primitives::runs::{Run, RunReader};
use crate::primitives::tensor::{OwnedTensor, TensorView};

/// Calls `accumulate` in raster order with the accumulator of each run's region, the image index,
/// the run's `[z, y]` and the run. Returns each image's accumulators and its largest label.
fn accumulate_regions<A: Clone + Send + Sync>(
    labels: TensorView,
    plan: &RegionPlan,
    initial: A,
    accumulate: impl Fn(&mut A, usize, [usize; 2], &Run) + Sync,
) -> (Vec<A>, Vec<i32>) {
    let (reader, [depth, height, _]) =
        (RunReader::new(labels, Foreground::Labels), plan.batch.size);
    let mut accumulators = vec![initial; plan.row_count()];
    let accumulate_image = |(image_index, accumulators): (usize, &mut [A])| {
        let (mut runs, mut max_label) = (Vec::new(), 0);
        for row in 0..depth * height {
            reader.read_runs(image_index * depth * height + row, &mut runs);
            for run in runs.drain(..) {
                max_label = max_label.max(run.value as i32);
                if let Some(accumulator) = accumulators.get_mut(run.value as usize - 1) {
                    accumulate(accumulator, image_index, [row / height, row % height], &run);
                }
            }
        }
        max_label
    };
    let images = accumulators.par_chunks_mut(plan.capacity).enumerate();
    let max_labels = images.map(accumulate_image).collect();
    (accumulators, max_labels)
}

/// The largest label of each image, and the areas and bounding boxes of its regions. All are i32.
pub fn measure_boxes(labels: TensorView, plan: &RegionPlan) -> [OwnedTensor; 3] {
    let initial = (0u32, [u32::MAX; 3], [0u32; 3]);
    let (regions, counts) =
        accumulate_regions(labels, plan, initial, |(area, starts, ends), _, [z, y], run| {
            let (z, y) = (z as u32, y as u32);
            *area += run.end - run.start;
            *starts = [starts[0].min(z), starts[1].min(y), starts[2].min(run.start)];
            *ends = [ends[0].max(z + 1), ends[1].max(y + 1), ends[2].max(run.end)];
        });
    let (axes, shape) = (3 - plan.batch.axis_count..3, plan.box_shape());
    let mut boxes = Vec::with_capacity(shape.iter().product());
    for (_, starts, ends) in &regions {
        boxes.extend(axes.clone().map(|axis| starts[axis].min(ends[axis])));
        boxes.extend(axes.clone().map(|axis| ends[axis].saturating_sub(starts[axis])));
    }
    let areas: Vec<u32> = regions.iter().map(|&(area, ..)| area).collect();
    [
        OwnedTensor::from_row_major(counts, &shape[..1]),
        OwnedTensor::from_row_major(areas, &shape[..2]),
        OwnedTensor::from_row_major(boxes, shape),
    ]
}

/// The f32 table of `property`. `values` is the f32 image of [`Property::Intensities`].
pub fn measure_property(
    labels: TensorView,
    values: Option<TensorView>,
    plan: &RegionPlan,
    property: Property,
) -> OwnedTensor {
    let table = match property {
        Property::Centroids => measure_moments(labels, plan, false),
        Property::Covariances => measure_moments(labels, plan, true),
        Property::Intensities => {
            measure_intensities(labels, values.expect("intensities have an image"), plan)
        }
        Property::RotatedBoxes => measure_rotated_boxes(labels, plan),
    };
    OwnedTensor::from_row_major(table, plan.get_shape(property))
}

#[derive(Clone, Default)]
struct Moments {
    area: i128,
    sums: [i128; 3],
    product_sums: [[i128; 3]; 3],
}

fn measure_moments(labels: TensorView, plan: &RegionPlan, is_second_order: bool) -> Vec<f32> {
    let (regions, _) =
        accumulate_regions(labels, plan, Moments::default(), |moments, _, [z, y], run| {
            let (start, end) = (i64::from(run.start), i64::from(run.end));
            let (len, coordinates) = (end - start, [z as i64, y as i64]);
            let sums = [coordinates[0] * len, coordinates[1] * len, (start + end - 1) * len / 2];
            moments.area += i128::from(len);
            moments.sums = [0, 1, 2].map(|axis| moments.sums[axis] + i128::from(sums[axis]));
            if is_second_order {
                for (row, coordinate) in moments.product_sums.iter_mut().zip(coordinates) {
                    *row = [0, 1, 2]
                        .map(|axis| row[axis] + i128::from(coordinate) * i128::from(sums[axis]));
                }
                let sum_squares = |end: i128| (end - 1) * end * (2 * end - 1) / 6;
                moments.product_sums[2][2] += sum_squares(end.into()) - sum_squares(start.into());
            }
        });
    let (axes, mut table) = (3 - plan.batch.axis_count..3, Vec::new());
    for Moments { area, sums, product_sums } in regions {
        let divisor = area.max(1) as f64;
        for a in axes.clone() {
            let get_covariance = |b: usize| {
                let numerator = area * product_sums[a.min(b)][a.max(b)] - sums[a] * sums[b];
                (numerator as f64 / (divisor * divisor)) as f32
            };
            match is_second_order {
                true => table.extend(axes.clone().map(get_covariance)),
                false => table.push((sums[a] as f64 / divisor) as f32),
            }
        }
    }
    table
}

#[derive(Clone)]
struct Intensities {
    area: usize,
    sum: f64,
    min: f32,
    max: f32,
}

fn measure_intensities(labels: TensorView, values: TensorView, plan: &RegionPlan) -> Vec<f32> {
    let layout = values.get_layout().to_planar();
    let values = values.as_image::<f32>(&layout);
    let initial = Intensities { area: 0, sum: 0.0, min: f32::INFINITY, max: f32::NEG_INFINITY };
    let (regions, _) =
        accumulate_regions(labels, plan, initial, |region, image_index, [z, y], run| {
            let slice = values.get_image(image_index * plan.batch.size[0] + z);
            region.area += run.columns().len();
            for value in run.columns().map(|x| slice.get_value(y, x, 0)) {
                region.sum += f64::from(value);
                region.min = if value < region.min || value.is_nan() { value } else { region.min };
                region.max = if value > region.max || value.is_nan() { value } else { region.max };
            }
        });
    let get_statistics = |&Intensities { area, sum, min, max }: &Intensities| match area {
        0 => [0.0; 3],
        _ => [(sum / area as f64) as f32, min, max],
    };
    (0..3)
        .flat_map(|index| regions.iter().map(move |region| get_statistics(region)[index]))
        .collect()
}

fn measure_rotated_boxes(labels: TensorView, plan: &RegionPlan) -> Vec<f32> {
    // For each row of a region: its y, and its first and last column.
    let initial = Vec::<[u32; 3]>::new();
    let (regions, _) = accumulate_regions(labels, plan, initial, |rows, _, [_, y], run| match rows
        .last_mut()
        .filter(|row| row[0] == y as u32)
    {
        Some(row) => row[2] = run.end - 1,
        None => rows.push([y as u32, run.start, run.end - 1]),
    });
    let mut table = vec![0.0; 5 * regions.len()];
    for (index, rows) in regions.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
        let encode_side = |side: usize| rows.iter().map(move |row| encode_point(row[0], row[side]));
        let mut points: Vec<u32> = encode_side(1).chain(encode_side(2)).collect();
        fit_rectangle(&mut points, 0, rows.len(), &mut table, 5 * index);
    }
    table
}
