//! Localizes the most probable class of an image with its class activation map (CAM).

use burn::prelude::*;
use burn_imgproc::prelude::*;
use burn_imgproc::{Canvas, PreprocessOptions, ResizeOptions, Target};

use crate::classifier::Classifier;
use crate::error::Error;

/// The shorter side of the network's input.
const SHORT_SIDE: usize = 224;
/// Bounds the cost of panoramas.
const MAX_LONG_SIDE: usize = 8 * SHORT_SIDE;

/// The ratio of the input size to the size of the feature map.
const OUTPUT_STRIDE: usize = 32;

/// A pixel is in the region if its activation exceeds this fraction of the maximum.
const RELATIVE_THRESHOLD: f32 = 0.3;

/// The opening's radius is the frame's shorter side divided by this, so it removes structures
/// thinner than 1/50 of that side.
const OPENING_RADIUS_DIVISOR: usize = 100;
/// The largest disc radius for which the opening is fast.
const MAX_OPENING_RADIUS: usize = 15;

/// The result of [`Classifier::locate`]. The tensors stay on the device.
#[derive(Clone, Debug)]
pub struct Location {
    /// `[1]`: the index of the most probable class, or -1 if the network's output is not finite.
    pub class: Tensor<1, Int>,
    /// `[H, W]`: the mask of that class's region.
    pub region: Tensor<2, Bool>,
    /// The bounding box `[y, x, height, width]` of `region`, or zeros if `region` is empty.
    pub bounds: Tensor<1, Int>,
}

impl Classifier {
    /// Localizes the most probable class in one uncropped frame, without synchronizing the device.
    ///
    /// # Errors
    ///
    /// `frame` does not hold exactly one frame, or the frame exceeds the size limits.
    pub fn locate(&self, frame: Frames) -> Result<Location, Error> {
        let [size @ [height, width]] = frame.sizes()[..] else {
            return Err(burn_imgproc::Error::new(
                "the frame count of `frame`",
                frame.sizes().len(),
                1,
            )
            .into());
        };
        let scale = SHORT_SIDE as f64 / height.min(width) as f64;
        let input_size = size.map(|side| {
            ((side as f64 * scale / OUTPUT_STRIDE as f64).round() as usize * OUTPUT_STRIDE)
                .min(MAX_LONG_SIDE)
        });
        let Preprocess { options, dtype } = self.preprocess;
        let resize = ResizeOptions { target: Target::Size(input_size), ..options.resize };
        let options =
            PreprocessOptions { resize, size_rule: None, canvas: Canvas::Exact, ..options };
        let features =
            self.network.features(Preprocess { options, dtype }.try_forward(frame)?.images);

        let logits = self.network.logits(features.clone());
        let class = logits.clone().argmax(1).reshape([1]).clamp(0, self.labels.len() as i32 - 1);
        let map = self.network.activation_map(features, class.clone()).squeeze_dims::<2>(&[0, 1]);
        let class = class.mask_fill(logits.is_finite().all().bool_not(), -1);
        let map = Resize::to(size).try_forward(map)?;
        let region = map.clone().greater(map.image_max() * RELATIVE_THRESHOLD);
        let radius = (height.min(width) / OPENING_RADIUS_DIVISOR).min(MAX_OPENING_RADIUS);
        let region = region.open(Element::disc(radius));

        let projections = [
            region.clone().reduce_to_column(Reduction::Max).reshape([1, height]),
            region.clone().reduce_to_row(Reduction::Max).reshape([1, width]),
        ];
        let [(top, box_height), (left, box_width)] = projections.map(find_nonzero_extent);
        let bounds = Tensor::cat(vec![top, left, box_height, box_width], 0);
        Ok(Location { class, region, bounds })
    }
}

/// Returns the index of the first 1 in the binary `row` `[1, L]`, and the length of the range from
/// the first 1 to the last. Both are 0 if `row` is all zeros.
fn find_nonzero_extent(row: Tensor<2>) -> (Tensor<1, Int>, Tensor<1, Int>) {
    let length = row.dims()[1] as i32;
    let find_first_maximum = |row: Tensor<2>| {
        let [_, (maximum, coordinates)] = row.min_max_at();
        (maximum.reshape([1]).int(), coordinates.reshape([2]).narrow(0, 1, 1))
    };
    let (has_nonzero, start) = find_first_maximum(row.clone());
    let (_, trailing_zero_count) = find_first_maximum(row.flip([1]));
    let extent = (start.clone() + trailing_zero_count).neg() + length;
    (start, extent * has_nonzero.cast(burn::tensor::DType::I32))
}
