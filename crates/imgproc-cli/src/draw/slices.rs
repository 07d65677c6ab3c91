//! Draws a mask's outline on three orthogonal slices of its volume.

use image::{Rgb, RgbImage, imageops};
use ndarray::{ArrayView2, ArrayView3, Axis};

use super::canvas::draw_outline;
use crate::files::Volume;

/// The allowed lengths of the volume's longest side, in pixels.
const SIDE_RANGE: std::ops::RangeInclusive<usize> = 512..=4096;
/// The pixels between two panels.
const PANEL_SPACING: u32 = 8;

/// The slices intersect at the median of the mask, and have the aspect ratio of the voxel spacing.
pub fn draw_slices(volume: &Volume, mask: ArrayView3<u8>) -> RgbImage {
    let size: [usize; 3] = mask.dim().into();
    let extents = [0, 1, 2].map(|axis| size[axis] as f64 * volume.spacing[axis]);
    let longest = size.into_iter().fold(*SIDE_RANGE.start(), usize::max).min(*SIDE_RANGE.end());
    let extended_axes = (0..3).filter(|&axis| size[axis] > 1);
    let zoom = longest as f64 / extended_axes.map(|axis| extents[axis]).fold(0.0, f64::max);

    let draw_panel = |axis: usize| {
        let [row_axis, column_axis] = [[1, 2], [0, 2], [0, 1]][axis];
        let [height, width] =
            [row_axis, column_axis].map(|axis| (extents[axis] * zoom).round() as u32);
        let index = find_median_slice(mask, Axis(axis));
        let (mut values, mut mask) =
            (volume.voxels.index_axis(Axis(axis), index), mask.index_axis(Axis(axis), index));
        if volume.is_anatomical() {
            values.invert_axis(Axis(0));
            mask.invert_axis(Axis(0));
        }
        draw_slice(values, mask, [height, width].map(|side| side.clamp(1, longest as u32)))
    };
    let panels: Vec<_> = match size.iter().position(|&len| len == 1) {
        Some(flat_axis) => vec![draw_panel(flat_axis)],
        None => (0..3).map(draw_panel).collect(),
    };
    let width =
        panels.iter().map(|panel| panel.width() + PANEL_SPACING).sum::<u32>() - PANEL_SPACING;
    let mut image = RgbImage::new(width, panels.iter().map(RgbImage::height).fold(0, u32::max));
    let mut left = 0;
    for panel in &panels {
        let top = (image.height() - panel.height()) / 2;
        imageops::replace(&mut image, panel, left.into(), top.into());
        left += panel.width() + PANEL_SPACING;
    }
    image
}

/// Returns the index of the slice that has half of the mask's voxels before it.
fn find_median_slice(mask: ArrayView3<u8>, axis: Axis) -> usize {
    let counts =
        mask.axis_iter(axis).map(|slice| slice.fold(0, |count, &set| count + set as usize));
    let totals = counts.scan(0, |total, count| {
        *total += count;
        Some(*total)
    });
    match totals.collect::<Vec<_>>() {
        totals if totals.last() == Some(&0) => totals.len() / 2,
        totals => totals.partition_point(|total| 2 * total <= totals[totals.len() - 1]),
    }
}

fn draw_slice(
    values: ArrayView2<f32>,
    mask: ArrayView2<u8>,
    [height, width]: [u32; 2],
) -> RgbImage {
    let (low, high) =
        values.fold((f32::MAX, f32::MIN), |(low, high), &v| (v.min(low), v.max(high)));
    let get_source_index = |x: u32, y: u32| {
        [
            y as usize * values.nrows() / height as usize,
            x as usize * values.ncols() / width as usize,
        ]
    };
    let get_gray =
        |x, y| Rgb([(255.0 * (values[get_source_index(x, y)] - low) / (high - low)) as u8; 3]);
    let mut image = RgbImage::from_fn(width, height, get_gray);
    draw_outline(&mut image, |x, y| mask[get_source_index(x, y)] != 0);
    image
}
