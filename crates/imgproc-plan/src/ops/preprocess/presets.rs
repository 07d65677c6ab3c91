//! The preprocessing of model families that have no config file.

use super::frame_steps::FramePadding;
use super::normalization::{IMAGENET_MEAN, IMAGENET_STD};
use super::options::{Align, Canvas, Fill, PreprocessOptions};
use super::size_rule::{SideLimit, SideRounding, SizeRule};
use crate::ops::resize::{Convention, ResizeOptions};

/// The stride of PaddleOCR's detector.
pub(super) const PADDLE_DETECTOR_MULTIPLE: usize = 32;

/// The default of PaddleOCR's `max_side_limit`.
const PADDLE_DETECTOR_MAX_SIDE: usize = 4000;

impl PreprocessOptions {
    /// The input of PaddleOCR's text detector: scaled by `limit` and to at most 4000, rounded to a
    /// multiple of 32, in BGR order, and normalized with ImageNet's statistics.
    pub fn paddle_detector(limit: SideLimit) -> Self {
        let (rounding, max_side) = (SideRounding::Down, Some(PADDLE_DETECTOR_MAX_SIDE));
        Self {
            frame_padding: Some(FramePadding::MinSide(PADDLE_DETECTOR_MULTIPLE)),
            size_rule: Some(SizeRule::Side { limit, rounding, min_side: 1, max_side }),
            resize: ResizeOptions {
                like: Convention::OpenCv,
                multiple: Some(PADDLE_DETECTOR_MULTIPLE),
                ..Default::default()
            },
            align: Align::TopLeft,
            swap_channels: true,
            // PaddleOCR applies them in this order to blue, green and red.
            mean: IMAGENET_MEAN,
            std: IMAGENET_STD,
            ..Self::default()
        }
    }

    /// The input of PaddleOCR's text recognizer: each line has the height of `size` and keeps its
    /// aspect ratio, in BGR order and scaled to -1..1. Lines are padded on the right with zeros to the
    /// widest one, and at least to the width of `size`.
    pub fn paddle_recognizer(size: [usize; 2]) -> Self {
        Self {
            size_rule: Some(SizeRule::TextLine { size, max_width: None, follows_widest: false }),
            resize: ResizeOptions { like: Convention::OpenCv, ..Default::default() },
            canvas: Canvas::PadToAtLeast(size),
            align: Align::TopLeft,
            fill: Fill::Zero,
            swap_channels: true,
            mean: [0.5; 3],
            std: [0.5; 3],
            ..Self::default()
        }
    }
}
