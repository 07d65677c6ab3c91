//! Exact quantiles, by quickselect on a copy of the selected pixels of each image.

use bytemuck::Pod;
use imgproc_plan::ops::reduce::QuantilePlan;
use imgproc_plan::with_size;
use rayon::prelude::*;

use crate::dispatch_storage;
use crate::primitives::image::SingleImage;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The `[.., 1, Q]` quantiles of the pixels of `image` where `mask`, of the same shape, is nonzero.
/// They are f64 for an image of f64, and otherwise f32.
pub fn compute_quantiles(
    image: TensorView,
    mask: Option<TensorView>,
    plan: &QuantilePlan,
) -> OwnedTensor {
    let (layout, mask_layout) =
        (&image.get_layout().to_planar(), mask.map(|mask| mask.get_layout().to_planar()));
    let (size @ [_, width], shape) = (
        [layout.rows.len, layout.columns.len],
        with_size(image.shape, [1, plan.probabilities.len()]),
    );
    let compute_image = |index| {
        let mask = mask
            .zip(mask_layout.as_ref())
            .map(|(mask, layout)| mask.as_image(layout).get_image(index));
        if image.dtype == DataType::F64 {
            let image = image.as_image::<f64>(layout).get_image(index);
            return select_quantiles(
                collect_pixels(size, mask, |y, buffer| {
                    buffer
                        .iter_mut()
                        .enumerate()
                        .for_each(|(x, value)| *value = image.get_value(y, x, 0));
                }),
                plan,
            );
        }
        let values = dispatch_storage!(image.dtype, |T| {
            let (image, scratch) =
                (image.as_image::<T>(layout).get_image(index), &mut vec![0.0; width]);
            collect_pixels(size, mask, |y, buffer| {
                buffer.copy_from_slice(image.read_row(y, 0..width, scratch))
            })
        });
        select_quantiles(values, plan)
    };
    let quantiles = (0..layout.image_count()).into_par_iter().flat_map_iter(compute_image);
    match image.dtype {
        DataType::F64 => OwnedTensor::from_row_major(quantiles.collect::<Vec<f64>>(), shape),
        _ => OwnedTensor::from_row_major(quantiles.map(|value| value as f32).collect(), shape),
    }
}

/// The pixels that `mask` selects. `read_row` fills a buffer with one row.
fn collect_pixels<T: Pod>(
    [height, width]: [usize; 2],
    mask: Option<SingleImage<u8>>,
    mut read_row: impl FnMut(usize, &mut [T]),
) -> Vec<T> {
    let (mut values, mut row) = (Vec::with_capacity(height * width), vec![T::zeroed(); width]);
    for y in 0..height {
        read_row(y, &mut row);
        match &mask {
            None => values.extend_from_slice(&row),
            Some(mask) => {
                values.extend((0..width).filter(|&x| mask.get_value(y, x, 0) != 0).map(|x| row[x]))
            }
        }
    }
    values
}

fn select_quantiles<T: Copy + PartialOrd + Into<f64>>(
    mut values: Vec<T>,
    plan: &QuantilePlan,
) -> Vec<f64> {
    if values.is_empty() || values.iter().any(|&value| value.into().is_nan()) {
        return vec![f64::NAN; plan.probabilities.len()];
    }
    let last = (values.len() - 1) as f64;
    let positions = || plan.probabilities.iter().map(|probability| probability * last);
    let mut ranks: Vec<_> =
        positions().flat_map(|position| [position as usize, position.ceil() as usize]).collect();
    ranks.sort_unstable();
    ranks.dedup();
    partition_at_ranks(&mut values, 0, &ranks);
    let interpolate = |position: f64| {
        let [low, high]: [f64; 2] =
            [position, position.ceil()].map(|rank| values[rank as usize].into());
        if low == high { low } else { low * (1.0 - position.fract()) + high * position.fract() }
    };
    positions().map(interpolate).collect()
}

/// Moves the value of each of the ascending `ranks` to its sorted position. `values` has the ranks from
/// `first_rank` on, and no NaN.
fn partition_at_ranks<T: PartialOrd>(values: &mut [T], first_rank: usize, ranks: &[usize]) {
    let (lower_ranks, [rank, higher_ranks @ ..]) = ranks.split_at(ranks.len() / 2) else { return };
    let compare = |a: &T, b: &T| if a < b { std::cmp::Ordering::Less } else { (a > b).cmp(&false) };
    let (lower, _, higher) = values.select_nth_unstable_by(rank - first_rank, compare);
    partition_at_ranks(lower, first_rank, lower_ranks);
    partition_at_ranks(higher, rank + 1, higher_ranks);
}
