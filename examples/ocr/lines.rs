//! The post-processing of a DBNet text detector, as in PaddleOCR. Nothing here synchronizes.

use burn::prelude::*;
use burn_imgproc::prelude::*;
use burn_imgproc::{BoxOrientation, Fit, Frames, Result};

/// A pixel is text if its probability is above this.
const PIXEL_THRESHOLD: f32 = 0.3;
/// The minimum of a line's mean probability.
const MIN_SCORE: f32 = 0.5;
/// The minimum of a line's shorter side, before it is expanded.
const MIN_SIDE: f32 = 3.0;
/// The detector marks shrunken lines. A box grows on each side by this times its area, divided by
/// its perimeter.
const UNCLIP_RATIO: f32 = 1.6;

/// The number of components of a page that are examined.
const MAX_CANDIDATE_COUNT: usize = 1000;
/// The `[height, width]` of the recognizer's input. A line keeps its aspect ratio.
const CROP_SIZE: [usize; 2] = [48, 960];

/// Up to `K` lines of each of `N` pages, in the raster order of their first pixels.
pub struct TextLines {
    /// The number of lines that were found on each page, which may exceed `K`: `[N]`.
    pub counts: Tensor<1, Int>,
    /// `[N, K, 5]`: center x, center y, width, height and angle. The rows past a count are zero.
    pub boxes: Tensor<3>,
    /// The recognizer's batch: `[N * K, 3, H, W]`, from -1 to 1.
    pub crops: Tensor<4>,
}

/// Finds and crops up to `capacity` lines of each page. `probabilities` is the detector's output,
/// `[N, 1, H, W]`, with the size of the pages.
pub fn extract_lines(
    pages: Frames,
    probabilities: Tensor<4>,
    capacity: usize,
) -> Result<TextLines> {
    let mask = probabilities.clone().greater_elem(PIXEL_THRESHOLD).dilate(Element::rect([2, 2]));
    let regions = mask.connected_components(Connectivity::Eight).regions(MAX_CANDIDATE_COUNT);
    let scores = regions.intensities(probabilities)?.mean.unsqueeze_dim::<3>(2);
    let boxes = regions.rotated_boxes()?;

    let [x, y, width, height, angle] =
        [0, 1, 2, 3, 4].map(|index| boxes.clone().narrow(2, index, 1));
    let is_large = width.clone().min_pair(height.clone()).greater_equal_elem(MIN_SIDE);
    let is_line = is_large.bool_and(scores.greater_equal_elem(MIN_SCORE));
    let growth = width.clone() * height.clone() * UNCLIP_RATIO
        / (width.clone() + height.clone()).clamp_min(1.0);
    let boxes = Tensor::cat(vec![x, y, width + growth.clone(), height + growth, angle], 2);

    // The selection is stable, so it moves the lines to the front in their order.
    let flags = is_line.int();
    let selected = flags.clone().top_k(capacity, 1);
    let indices = selected.indices.expand([boxes.dims()[0], capacity, 5]);
    let boxes = boxes.gather(1, indices) * selected.values.float();

    let (crops, _) = WarpCrops::new(CROP_SIZE)
        .values(&Preprocess::new(CROP_SIZE).normalize([0.5; 3], [0.5; 3]))
        .orientation(BoxOrientation::Landscape)
        .fit(Fit::TopLeft)
        .try_forward(pages, CropRegions::RotatedBoxes(boxes.clone()))?;
    Ok(TextLines { counts: flags.sum_dim(1).flatten(0, 2), boxes, crops })
}
