//! Bilinear crops in f64.

use burn_imgproc::{CropOptions, Fit};

use crate::support::Host;

/// The intensity of one output for the box `[left, top, right, bottom]`, or `None` in the padding.
pub fn compute_crop_value(
    frame: &Host,
    corners: [f64; 4],
    options: CropOptions,
    [c, y, x]: [usize; 3],
) -> Option<f64> {
    let margin = if options.unclipped { frame.shape[2].max(frame.shape[3]) as f64 } else { 0.0 };
    let bounds = [0, 1].map(|axis| {
        [1, 3].map(|index| {
            corners[index - axis].clamp(-margin, frame.shape[2 + axis] as f64 + margin)
        })
    });
    let extents = bounds.map(|[start, end]| end - start);
    let ratio = (extents[0] / options.size[0] as f64).max(extents[1] / options.size[1] as f64);
    let compute_weights = |axis: usize, output: usize| {
        let side = options.size[axis] as f64;
        let len = match options.fit {
            Fit::Stretch => side,
            _ => (extents[axis] / ratio).round().max(1.0),
        };
        let padding = if options.fit == Fit::Centre { ((side - len) / 2.0).floor() } else { 0.0 };
        let (index, step) = (output as f64 - padding, extents[axis] / len);
        let center = bounds[axis][0] + (index + 0.5) * step;
        let radius = if options.antialias == Some(false) { 1.0 } else { step.max(1.0) };
        let get_weight = |tap: usize| (1.0 - (tap as f64 + 0.5 - center).abs() / radius).max(0.0);
        let is_in_frame = (0.0..frame.shape[2 + axis] as f64).contains(&center);
        (extents[axis] > 0.0 && (0.0..len).contains(&index) && is_in_frame)
            .then(|| (0..frame.shape[2 + axis]).map(get_weight).collect::<Vec<_>>())
    };
    let (vertical, horizontal) = (compute_weights(0, y)?, compute_weights(1, x)?);
    let sum_row =
        |y| horizontal.iter().enumerate().map(|(x, w)| w * frame.get([0, c, y, x])).sum::<f64>();
    let sum: f64 =
        vertical.iter().enumerate().filter(|(_, w)| **w > 0.0).map(|(y, w)| w * sum_row(y)).sum();
    Some(sum / vertical.iter().sum::<f64>() / horizontal.iter().sum::<f64>())
}
